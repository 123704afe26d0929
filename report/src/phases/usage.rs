//! What one GPU's slow series say of each name: utilisation, peak memory, and the job's share of a shared GPU.

use std::collections::VecDeque;

use gpulse_core::stats::Span;
use gpulse_core::{MILLISECOND, Reading, Time, Unit};

use super::grow::get_or_grow;
use super::names::UNMARKED;
use crate::idle::STALLED_PERCENT;

/// The driver averages utilisation over this long, however often it is asked.
const UTIL_WINDOW_US: i64 = 200 * MILLISECOND;
/// A sample of utilisation counts for a name that was open for this share of its window,
const UTIL_PURITY: f64 = 0.9;
/// and such samples stand for the name if they cover this share of its time.
const UTIL_COVERAGE: f64 = 0.25;
/// The samples of one listing of processes lie no further apart than this.
const ROUND_US: i64 = 100 * MILLISECOND;

/// For how long each name has been open since that was last asked.
#[derive(Debug, Default)]
struct OpenTimes {
    names: Vec<OpenTime>,
    /// The names that are open, or have been since then.
    active: Vec<u16>,
}

#[derive(Clone, Copy, Debug, Default)]
struct OpenTime {
    since: Option<Time>,
    time_us: i64,
    is_active: bool,
}

impl OpenTimes {
    fn set(&mut self, name: u16, time: Time, is_open: bool) {
        let open = get_or_grow(&mut self.names, name);
        open.time_us += open.since.map_or(0, |since| time.since(since).max(0));
        open.since = is_open.then_some(time);
        if !std::mem::replace(&mut open.is_active, true) {
            self.active.push(name);
        }
    }

    fn take(&mut self, time: Time, mut each: impl FnMut(u16, i64)) {
        self.active.retain(|&name| {
            let open = &mut self.names[usize::from(name)];
            each(name, open.time_us + open.since.map_or(0, |since| time.since(since).max(0)));
            let since = open.since.map(|since| since.max(time));
            *open = OpenTime { since, time_us: 0, is_active: since.is_some() };
            open.is_active
        });
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    open: u32,
    is_overlapped: bool,
    util: Weighted,
    /// With the time at which it was first reached.
    peak_memory: Option<(i64, Time)>,
    stalled_us: i64,
    share: Weighted,
}

#[derive(Clone, Copy, Debug, Default)]
struct Weighted {
    sum: f64,
    weight: f64,
}

impl Weighted {
    fn add(&mut self, value: f64, weight: f64) {
        self.sum += value * weight;
        self.weight += weight;
    }

    fn mean(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }
}

/// One listing of the processes' use of the SMs since the one before.
#[derive(Clone, Copy, Debug)]
struct Round {
    time: Time,
    own: f64,
    all: f64,
}

#[derive(Debug, Default)]
pub(super) struct Usage {
    window: Span,
    util: VecDeque<(Time, Reading)>,
    util_since: Option<Time>,
    open_since_util: OpenTimes,
    memory: VecDeque<(Time, i64)>,
    rounds: VecDeque<Round>,
    open_since_round: OpenTimes,
    /// The job's share in the latest round, and the power since then.
    share: f64,
    power: Weighted,
    latest_mw: f64,
    names: Vec<Sums>,
    open_names: Vec<u16>,
}

impl Usage {
    pub(super) fn new(window: Span) -> Self {
        let mut usage = Self { window, share: 1.0, latest_mw: 1.0, ..Self::default() };
        usage.set(UNMARKED, Time::MIN, true);
        usage
    }

    pub(super) fn queue_util(&mut self, time: Time, reading: Reading) {
        if self.window.contains(time) {
            self.util.push_back((time, reading));
        }
    }

    pub(super) fn queue_memory(&mut self, time: Time, bytes: i64) {
        if self.window.contains(time) {
            self.memory.push_back((time, bytes));
        }
    }

    pub(super) fn queue_sm_use(&mut self, time: Time, is_own: bool, used: i64) {
        if self.rounds.back().is_none_or(|round| time.since(round.time).abs() > ROUND_US) {
            self.rounds.push_back(Round { time, own: 0.0, all: 0.0 });
        }
        if let Some(round) = self.rounds.back_mut() {
            round.all += used.max(0) as f64;
            round.own += if is_own { used.max(0) as f64 } else { 0.0 };
        }
    }

    pub(super) fn push_power(&mut self, mw: i64) {
        self.latest_mw = mw.max(1) as f64;
        self.power.add(self.latest_mw, 1.0);
    }

    /// Takes the samples that wait, up to `until`.
    pub(super) fn advance(&mut self, until: Time) {
        while let Some(&(time, reading)) = self.util.front().filter(|(time, _)| *time <= until) {
            self.util.pop_front();
            self.take_util(time, reading);
        }
        while let Some(&(time, bytes)) = self.memory.front().filter(|(time, _)| *time <= until) {
            self.memory.pop_front();
            for &name in if self.open_names.is_empty() { &[UNMARKED] } else { self.open_names.as_slice() } {
                let peak = &mut get_or_grow(&mut self.names, name).peak_memory;
                *peak = peak.filter(|&(most, _)| most >= bytes).or(Some((bytes, time)));
            }
        }
        while let Some(&round) = self.rounds.front().filter(|round| round.time <= until) {
            self.rounds.pop_front();
            self.share = if round.all > 0.0 { round.own / round.all } else { 1.0 };
            self.take_share(self.within_window(round.time));
        }
    }

    pub(super) fn change(&mut self, time: Time, name: u16, begins: bool) {
        let sums = get_or_grow(&mut self.names, name);
        let before = sums.open;
        sums.open = if begins { before + 1 } else { before.saturating_sub(1) };
        sums.is_overlapped |= sums.open > 1;
        if (before == 0) == (sums.open == 0) {
            return;
        }
        if begins {
            self.open_names.push(name);
        } else if let Some(position) = self.open_names.iter().rposition(|&open| open == name) {
            self.open_names.swap_remove(position);
        }
        self.set(name, time, begins);
        if self.open_names.len() == usize::from(begins) {
            self.set(UNMARKED, time, !begins);
        }
    }

    /// Gives the time since the last round the share that it found.
    pub(super) fn finish(&mut self) {
        self.advance(Time::MAX);
        self.take_share(Time::MIN);
    }

    /// Whether occurrences of the name have overlapped.
    pub(super) fn is_overlapped(&self, name: u16) -> bool {
        self.sums(name).is_overlapped
    }

    /// The mean utilisation in steps of its unit, if the samples resolve a name that was open for `time_us`.
    pub(super) fn util(&self, name: u16, time_us: i64) -> Option<f64> {
        Some(self.sums(name).util).filter(|util| util.weight >= UTIL_COVERAGE * time_us as f64)?.mean()
    }

    pub(super) fn peak_memory(&self, name: u16) -> Option<(i64, Time)> {
        self.sums(name).peak_memory
    }

    /// For how long the name was open with the GPU stalled.
    pub(super) fn stalled_us(&self, name: u16) -> i64 {
        self.sums(name).stalled_us
    }

    /// The job's share of the name's energy.
    pub(super) fn share(&self, name: u16) -> f64 {
        self.sums(name).share.mean().unwrap_or(self.share)
    }

    fn sums(&self, name: u16) -> Sums {
        self.names.get(usize::from(name)).copied().unwrap_or_default()
    }

    fn set(&mut self, name: u16, time: Time, is_open: bool) {
        let time = self.within_window(time);
        self.open_since_util.set(name, time, is_open);
        self.open_since_round.set(name, time, is_open);
    }

    /// Time outside the window passes as none.
    fn within_window(&self, time: Time) -> Time {
        time.min(self.window.end).max(self.window.start)
    }

    fn take_util(&mut self, time: Time, reading: Reading) {
        let window_us = self.util_since.map(|since| time.since(since));
        // The buffer's samples come a little early at times.
        if reading.is_ok() && window_us.is_some_and(|window_us| window_us < UTIL_WINDOW_US * 3 / 4) {
            return;
        }
        self.util_since = reading.is_ok().then_some(time);
        let is_stalled =
            window_us.is_some() && reading.is_ok_and(|util| Unit::Percent.quantity(util) < STALLED_PERCENT);
        self.open_since_util.take(time, |name, time_us| {
            if is_stalled {
                let stalled_us = &mut get_or_grow(&mut self.names, name).stalled_us;
                *stalled_us = stalled_us.saturating_add(time_us);
            }
            if let (Ok(util), Some(window_us)) = (reading, window_us)
                && time_us as f64 >= UTIL_PURITY * window_us as f64
            {
                get_or_grow(&mut self.names, name).util.add(util as f64, time_us as f64);
            }
        });
    }

    fn take_share(&mut self, time: Time) {
        let power = std::mem::take(&mut self.power).mean().unwrap_or(self.latest_mw);
        self.open_since_round
            .take(time, |name, us| get_or_grow(&mut self.names, name).share.add(self.share, power * us as f64));
    }
}
