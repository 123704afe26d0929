//! Single occurrences. They wait until the fit has settled their time on every GPU.

use std::collections::VecDeque;

use gpulse_core::Time;

use super::account::Balance;
use super::lane::{Lane, Lanes};
use super::names::Names;
use super::timeline::{Change, Ending};
use super::{grown, seconds};

/// Up to this many changes, or steps of one GPU's power, wait for the end: only then is it sure which GPUs the job used.
const PATIENCE: usize = 1 << 17;
/// The share of an occurrence's energy that is in doubt however long it is.
const LEAST_ERROR: f64 = 0.02;

/// One occurrence of a phase, cut to the time that counts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occurrence<'a> {
    /// The phase's name.
    pub name: &'a str,
    /// When it began, in Unix microseconds.
    pub start_us: i64,
    /// When it ended.
    pub end_us: i64,
    /// The index of the whole GPU that it is tied to.
    pub gpu: Option<u16>,
    /// The lowest number that no other open occurrence had when it began. For nested phases, that is their depth.
    pub depth: u32,
    /// Its items of work.
    pub items: u64,
    /// Its energy, if any sample tells of it.
    pub energy_j: Option<f64>,
    /// The bound on that.
    pub energy_error_j: Option<f64>,
    /// Whether it overlapped others of its name. Its energy is then an equal share of theirs: an estimate.
    pub is_shared: bool,
    /// Whether it never ended, and is taken to last until the end of the stream.
    pub is_left_open: bool,
}

pub(super) type Each<'a> = &'a mut dyn FnMut(&Occurrence<'_>);

#[derive(Debug, Default)]
pub(super) struct Ledger {
    changes: VecDeque<Change>,
    /// For each track, when its occurrence began, and its balance then on each GPU.
    begun: Vec<(Time, Vec<Option<Balance>>)>,
}

impl Ledger {
    pub(super) fn push(&mut self, change: Change) {
        self.changes.push_back(change);
    }

    /// Gives out what has been settled, if too much waits. `now` is the time before which no more changes will come.
    pub(super) fn relieve(&mut self, now: Time, lanes: &mut Lanes, names: &Names, each: Each<'_>) {
        let accounts = lanes.all.iter_mut().filter(|lane| lane.meaning.is_some()).map(|lane| lane.meter.observer_mut());
        let (settled, backlog) =
            accounts.fold((now, self.changes.len()), |(time, most), it| (time.min(it.settled), most.max(it.backlog())));
        if backlog > 8 * PATIENCE {
            // Some GPU's power has stopped. The others can wait no longer for it.
            let furthest = lanes.all.iter_mut().map(|lane| lane.meter.observer_mut().settled).max();
            self.give_out(furthest.unwrap_or(now).min(now), lanes, names, each);
        } else if backlog > PATIENCE {
            self.give_out(settled, lanes, names, each);
        }
    }

    pub(super) fn give_out(&mut self, until: Time, lanes: &mut Lanes, names: &Names, each: Each<'_>) {
        let counted = lanes.counted();
        while let Some(&change) = self.changes.front().filter(|change| change.time <= until) {
            self.changes.pop_front();
            let (start, balances) = grown(&mut self.begun, change.track as usize);
            let now = |lane: &mut Lane| {
                let runs = lane.runs(change.gpu);
                runs.then(|| lane.meter.observer_mut().mark(change.time, change.name, change.ending.is_none()))
            };
            let Some(Ending { items, is_left_open }) = change.ending else {
                *start = change.time;
                balances.clear();
                balances.extend(lanes.all.iter_mut().map(now));
                continue;
            };
            let mut occurrence = Occurrence {
                name: names.text(change.name),
                start_us: start.as_us(),
                end_us: change.time.as_us(),
                gpu: change.gpu,
                depth: change.track,
                items,
                energy_j: None,
                energy_error_j: None,
                is_shared: false,
                is_left_open,
            };
            for ((lane, before), &is_counted) in lanes.all.iter_mut().zip(&*balances).zip(&counted) {
                if let Some((before, after)) = before.and_then(|before| Some((before, now(lane)?)))
                    && is_counted
                {
                    occurrence.add(lane, before, after);
                }
            }
            each(&occurrence);
        }
        lanes.all.iter_mut().for_each(|lane| lane.meter.observer_mut().advance(until));
    }
}

impl Occurrence<'_> {
    fn add(&mut self, lane: &Lane, before: Balance, after: Balance) {
        let (time_us, covered_us) = (self.end_us - self.start_us, after.covered_us - before.covered_us);
        self.is_shared |= after.crowded_us > before.crowded_us;
        if lane.meaning.is_none() || (covered_us == 0 && time_us > 0) {
            return;
        }
        let energy_j = (after.energy_j - before.energy_j).max(0.0);
        let error_j = (after.error_j - before.error_j).max(0.0)
            + LEAST_ERROR * energy_j
            + lane.meter.blur_error_j(time_us, [before.blur_us, after.blur_us])
            // Marks are rounded to microseconds.
            + lane.meter.ceiling_w() * seconds(time_us - covered_us + 1);
        *self.energy_j.get_or_insert(0.0) += energy_j;
        *self.energy_error_j.get_or_insert(0.0) += error_j;
    }
}
