//! The latest few power samples.

use super::math::float_us;
use super::response::REFRESH_US;
use super::sensor::{self, Sensor};
use crate::stats::{Joiner, Span, Step};
use crate::{MILLISECOND, Reading, Time};

/// How many samples are awaited before an interval is charged, to see how long its last stretch goes on.
const AHEAD: usize = 3;
/// The spacing of the samples in the driver's buffer.
const PERIOD_US: i64 = 20 * MILLISECOND;

#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    /// Its stamp, moved back by the sensor's shift.
    pub(super) time: Time,
    pub(super) watts: f32,
    /// Whether power is known since the point before.
    pub(super) joined: bool,
    /// Whether it is a new reading, rather than the one before it seen again.
    pub(super) is_fresh: bool,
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
    points: [Point; AHEAD + 2],
    /// How many of the newest end an interval that has not been charged.
    waiting: usize,
    joiner: Joiner,
    /// The stamps of the newest sample, and of the newest fresh one.
    stamp: Time,
    fresh_stamp: Time,
}

impl Readings {
    pub(super) const fn new() -> Self {
        let nothing = Point { time: Time::MIN, watts: 0.0, joined: false, is_fresh: false };
        Self { points: [nothing; _], waiting: 0, joiner: Joiner::new(), stamp: Time::MIN, fresh_stamp: Time::MIN }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn push(&mut self, stamp: Time, reading: Reading, sensor: Sensor) {
        if stamp <= self.stamp {
            return;
        }
        self.stamp = stamp;
        let (joined, mw) = match (self.joiner.push(stamp, reading), reading) {
            (Step::Joined(segment), _) => (true, segment.last),
            (_, Ok(mw)) => (false, mw),
            (_, Err(_)) => return,
        };
        let watts = sensor::watts(mw);
        let may_repeat = !sensor.is_measured() && stamp.since(self.fresh_stamp) < i64::from(REFRESH_US) + PERIOD_US;
        let is_fresh = reading.is_ok() && !(may_repeat && watts == self.newest().watts);
        if is_fresh {
            self.fresh_stamp = stamp;
        }
        let point = Point { time: stamp.plus((-sensor.shift_us()).into()), watts, joined, is_fresh };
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
        let [first, last] = *self.points.get(self.first_index()..)?.first_chunk()?;
        Some(Interval { first, last })
    }

    /// Moves the end of the current interval back to its turn, if its stamp is late.
    ///
    /// The driver reads its sensor on a regular grid, but stamps about one sample in five some milliseconds later. A stamp
    /// is late if the samples on both sides of it say so.
    pub(super) fn correct_late_stamp(&mut self) {
        let first_index = self.first_index();
        let Some([first, last, later @ ..]) = self.points.get_mut(first_index..) else { return };
        let by_later = later.iter().rev().fold(Time::MAX, |turn, point| turn.min(point.time).plus(-PERIOD_US));
        last.time = last.time.min(by_later.max(first.time.plus(PERIOD_US)));
    }

    pub(super) fn advance(&mut self) {
        self.waiting = self.waiting.saturating_sub(1);
    }

    fn first_index(&self) -> usize {
        (AHEAD + 1).saturating_sub(self.waiting)
    }
}
