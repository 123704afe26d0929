//! The latest few power samples, and what two of them tell of the time between.

use super::math::{self, float_us};
use super::sensor::{self, FILTER_US, PERIOD_US, Sensor};
use crate::stats::{Joiner, Span, Step};
use crate::{MILLISECOND, Reading, Time};

/// How many samples are awaited before an interval is charged, to see how long its last stretch goes on.
const AHEAD: usize = 3;
/// A stretch this long is read from the samples inside it rather than fitted.
pub(super) const LONG_US: i64 = 50 * MILLISECOND;
/// How far to either side of an interval some model looks.
pub(super) const MARGIN_US: i64 = 5_600;
/// A sample that comes this much after its turn was held up in the driver between its reading and its stamp.
const LATE_US: i64 = 1_500;
/// It was held up for about as long as it is overdue, but seldom for more than this.
const HELD_UP_US: i64 = 4 * MILLISECOND;

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    /// When the sensor was read, as near as is known.
    pub(super) time: Time,
    pub(super) watts: f32,
    /// Whether power is known since the point before.
    pub(super) joined: bool,
    /// Whether `time` is good to a fraction of a millisecond.
    pub(super) on_time: bool,
}

/// The time from one sample to a later one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub(super) first: Point,
    pub(super) last: Point,
}

impl Interval {
    pub(super) fn span(&self) -> Span {
        Span { start: self.first.time, end: self.last.time }
    }

    pub(super) fn duration_us(&self) -> i64 {
        self.last.time.since(self.first.time)
    }

    /// Whether the filter can be undone: closer samples would give only noise, and further ones miss too much.
    pub(super) fn is_sharp(&self) -> bool {
        self.last.joined && (2 * MILLISECOND..=3 * PERIOD_US).contains(&self.duration_us())
    }

    /// The share of the first sample that is left in the last.
    pub(super) fn decay(&self, filter_us: f32) -> f32 {
        math::exp(-float_us(self.duration_us()) / filter_us)
    }

    /// The mean of the true power, weighted as the filter weighs it.
    pub(super) fn unfiltered_w(&self, filter_us: f32) -> f32 {
        let decay = self.decay(filter_us);
        (self.last.watts - decay * self.first.watts) / (1.0 - decay)
    }

    /// [`unfiltered_w`](Self::unfiltered_w) as a power to charge, which noise must not take to 0.
    pub(super) fn level_w(&self) -> f32 {
        self.unfiltered_w(FILTER_US).max(0.25 * self.last.watts)
    }

    /// The mean over `part` of the straight line between the samples.
    pub(super) fn line_w(&self, part: Span) -> f32 {
        let middle_us = float_us(part.start.since(self.first.time)) + 0.5 * float_us(part.duration_us());
        let share = (middle_us / float_us(self.duration_us())).min(1.0);
        self.first.watts + (self.last.watts - self.first.watts) * share
    }
}

#[derive(Debug)]
pub(super) struct Readings {
    /// The newest is last.
    points: [Point; 2 * AHEAD + 2],
    /// How many of the newest end an interval that has not been charged.
    waiting: usize,
    joiner: Joiner,
    stamp: Time,
}

impl Readings {
    pub(super) const fn new() -> Self {
        let nothing = Point { time: Time::MIN, watts: 0.0, joined: false, on_time: true };
        Self { points: [nothing; _], waiting: 0, joiner: Joiner::new(), stamp: Time::MIN }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn push(&mut self, stamp: Time, reading: Reading, sensor: Sensor) {
        let overdue_us = stamp.since(self.stamp) - PERIOD_US;
        if stamp <= self.stamp {
            return;
        }
        self.stamp = stamp;
        let (joined, mw) = match (self.joiner.push(stamp, reading), reading) {
            (Step::Joined(segment), _) => (true, segment.last),
            (_, Ok(mw)) => (false, mw),
            (_, Err(_)) => return,
        };
        let is_late = sensor.is_measured() && joined && overdue_us > LATE_US && self.newest().on_time;
        let time = stamp.plus(-sensor.delay_us() - if is_late { overdue_us.min(HELD_UP_US) } else { 0 });
        let point = Point { time, watts: sensor::watts(mw), joined, on_time: reading.is_ok() && !is_late };
        self.points.copy_within(1.., 0);
        let [.., newest] = &mut self.points;
        *newest = point;
        self.waiting += 1;
    }

    pub(super) fn newest(&self) -> Point {
        let [.., newest] = self.points;
        newest
    }

    /// The time and power of the newest sample, if that would still hold at `time`.
    pub(super) fn held(&self, time: Time) -> Option<(Time, f32)> {
        self.joiner.value_at(time).map(|_| (self.newest().time, self.newest().watts))
    }

    /// The time between the newest two samples, if they are joined.
    pub(super) fn spacing_us(&self) -> i64 {
        let [.., first, last] = self.points;
        if last.joined { last.time.since(first.time) } else { 0 }
    }

    pub(super) fn is_due(&self) -> bool {
        self.waiting > AHEAD
    }

    /// The oldest interval that has not been charged.
    pub(super) fn current(&self) -> Option<Interval> {
        self.near(0)
    }

    pub(super) fn advance(&mut self) {
        self.waiting = self.waiting.saturating_sub(1);
    }

    /// The current interval, drawn back to a punctual sample, if it then says something exact.
    pub(super) fn exact(&self) -> Option<Interval> {
        let current = self.current().filter(|current| current.last.on_time && current.is_sharp())?;
        if current.first.on_time {
            return Some(current);
        }
        let before = self.near(-1).filter(|before| before.first.on_time && before.is_sharp())?;
        Some(Interval { first: before.first, last: current.last })
    }

    /// The part of `stretch` that the samples have reached. The marks may be further ahead, or not: looking only this
    /// far gives the same result either way.
    pub(super) fn seen(&self, stretch: Span) -> Span {
        Span { end: stretch.end.min(self.newest().time), ..stretch }
    }

    /// The power of a long stretch, from the nearest interval that lies well inside it.
    pub(super) fn level_w(&self, stretch: Span) -> Option<f32> {
        let stretch = self.seen(stretch);
        if stretch.duration_us() < LONG_US {
            return None;
        }
        let inside = Span { start: stretch.start.plus(MARGIN_US), end: stretch.end.plus(-MARGIN_US) };
        let mut nearby = [0, 1, -1, 2, -2, -3].into_iter().filter_map(|offset| self.near(offset));
        let found = nearby.find(|it| it.is_sharp() && inside.contains(it.first.time) && inside.contains(it.last.time));
        found.map(|interval| interval.level_w())
    }

    fn near(&self, offset: isize) -> Option<Interval> {
        let last = self.points.len().checked_sub(self.waiting)?.checked_add_signed(offset)?;
        Some(Interval { first: *self.points.get(last.checked_sub(1)?)?, last: *self.points.get(last)? })
    }
}
