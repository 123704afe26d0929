//! From samples to the stretches of time between them.

use super::cadence::Cadence;
use crate::{Reading, Time};

/// A stretch of time, both ends included. It is empty if it ends before it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first instant.
    pub start: Time,
    /// The last instant.
    pub end: Time,
}

impl Span {
    /// Every instant.
    pub const ALL: Self = Self { start: Time::MIN, end: Time::MAX };
    /// No instant. [`include`](Self::include) grows it.
    pub const EMPTY: Self = Self { start: Time::MAX, end: Time::MIN };

    /// Whether it holds no instant at all.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.end < self.start
    }

    /// Its length; 0 if it is empty.
    #[inline]
    pub fn duration_us(self) -> i64 {
        self.end.since(self.start).max(0)
    }

    /// Whether it holds `time`.
    #[inline]
    pub fn contains(self, time: Time) -> bool {
        self.start <= time && time <= self.end
    }

    /// Grows it to hold `time`.
    #[inline]
    pub fn include(&mut self, time: Time) {
        *self = self.hull(Self { start: time, end: time });
    }

    /// The shortest span that holds both.
    #[inline]
    #[must_use]
    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// The instants that are in both.
    #[inline]
    #[must_use]
    pub fn overlap(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }
}

impl Default for Span {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// The straight line from one sample to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    /// From when to when.
    pub span: Span,
    /// The value at the start.
    pub first: i64,
    /// The value at the end.
    pub last: i64,
}

impl Segment {
    /// The area under it: its mean value times its microseconds.
    #[inline]
    pub fn area(&self) -> f64 {
        (self.first as f64 + self.last as f64) * 0.5 * self.span.duration_us() as f64
    }

    /// The part that lies within `window`, if that lasts any time.
    #[inline]
    pub fn within(&self, window: Span) -> Option<Self> {
        let span = self.span.overlap(window);
        if span.end <= span.start {
            None
        } else if span == self.span {
            Some(*self)
        } else {
            Some(Self { span, first: self.value_at(span.start), last: self.value_at(span.end) })
        }
    }

    fn value_at(&self, time: Time) -> i64 {
        let share = time.since(self.span.start) as f64 / self.span.duration_us() as f64;
        let value = self.first as f64 + (self.last as f64 - self.first as f64) * share;
        // Rounding must not carry a large value past either end.
        (value as i64).max(self.first.min(self.last)).min(self.first.max(self.last))
    }
}

/// The time-weighted mean of any segments.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeMean {
    /// A float cannot overflow, and over a month of samples it loses less than one part in 10^8.
    area: f64,
    covered_us: i64,
}

impl TimeMean {
    /// The mean of nothing.
    pub const fn new() -> Self {
        Self { area: 0.0, covered_us: 0 }
    }

    /// Adds a segment.
    #[inline]
    pub fn add(&mut self, segment: &Segment) {
        self.merge(Self { area: segment.area(), covered_us: segment.span.duration_us() });
    }

    /// Adds all that `other` holds.
    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.area += other.area;
        self.covered_us = self.covered_us.saturating_add(other.covered_us);
    }

    /// How much time the segments cover.
    pub const fn covered_us(&self) -> i64 {
        self.covered_us
    }

    /// The mean value; `None` if no time is covered.
    pub fn mean(&self) -> Option<f64> {
        (self.covered_us > 0).then(|| self.area / self.covered_us as f64)
    }

    /// The value integrated over seconds, so that milliwatts give millijoules; `None` if no time is covered.
    pub fn integral(&self) -> Option<f64> {
        (self.covered_us > 0).then_some(self.area / 1e6)
    }
}

/// What lies between a sample and the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// No time that had a value: it is the first sample, follows an absent one, or is no later than the last.
    Nothing,
    /// The series is known throughout.
    Joined(Segment),
    /// The samples are too far apart to say what happened between them.
    Gap(Span),
}

/// Joins the samples of one series into [`Segment`]s.
///
/// - Two values are joined by a straight line, unless the [`Cadence`] finds a gap between them.
/// - A value holds until an absent sample, and nothing is known from then until the next value.
/// - A small step back in time, as in a torn log, covers no time twice. After a large one the series starts afresh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Joiner {
    time: Time,
    value: i64,
    state: State,
    cadence: Cadence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Unstarted,
    Absent,
    Present,
}

impl Joiner {
    /// A joiner before the first sample.
    pub const fn new() -> Self {
        Self { time: Time::ZERO, value: 0, state: State::Unstarted, cadence: Cadence::new() }
    }

    /// Takes the next sample.
    #[inline]
    pub fn push(&mut self, time: Time, reading: Reading) -> Step {
        let Self { time: start, value: first, state, .. } = *self;
        self.state = if reading.is_ok() { State::Present } else { State::Absent };
        self.value = reading.unwrap_or(first);
        let interval_us = time.since(start);
        if state == State::Unstarted || interval_us <= 0 {
            if state == State::Unstarted || -interval_us > self.cadence.limit_us() {
                self.time = time;
            }
            return Step::Nothing;
        }
        self.time = time;
        let span = Span { start, end: time };
        match (state, self.cadence.is_gap(interval_us)) {
            (State::Present, false) => Step::Joined(Segment { span, first, last: self.value }),
            (State::Present, true) => Step::Gap(span),
            _ => Step::Nothing,
        }
    }

    /// [`push`](Self::push), if that gives a segment within `span` that is too short to be a gap. Returns whether it does.
    #[doc(hidden)]
    #[inline]
    pub fn push_soon_after(&mut self, time: Time, value: i64, span: Span) -> bool {
        let is_within = self.state == State::Present && span.start <= self.time && time <= span.end;
        let is_taken = is_within && self.cadence.take_short(time.since(self.time));
        if is_taken {
            self.time = time;
            self.value = value;
        }
        is_taken
    }

    /// The latest value and its time, unless the latest sample was absent.
    #[inline]
    pub fn latest(&self) -> Option<(Time, i64)> {
        (self.state == State::Present).then_some((self.time, self.value))
    }

    /// The latest value, if a sample at `time` could still be joined to it. After that it is stale.
    #[inline]
    pub fn value_at(&self, time: Time) -> Option<i64> {
        self.latest().filter(|&(then, _)| time.since(then) <= self.cadence.limit_us()).map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Absence, SECOND};

    fn span(start_s: i64, end_s: i64) -> Span {
        Span { start: Time::from_us(start_s * SECOND), end: Time::from_us(end_s * SECOND) }
    }

    fn joined(start_s: i64, end_s: i64, first: i64, last: i64) -> Step {
        Step::Joined(Segment { span: span(start_s, end_s), first, last })
    }

    fn steps<const N: usize>(samples: [(i64, Reading); N]) -> [Step; N] {
        let mut joiner = Joiner::new();
        samples.map(|(seconds, reading)| joiner.push(Time::from_us(seconds * SECOND), reading))
    }

    #[test]
    fn a_value_holds_until_an_absent_sample_and_no_longer() {
        let steps = steps([(0, Ok(5)), (1, Err(Absence::Lost)), (2, Ok(7)), (3, Ok(9))]);
        assert_eq!(steps, [Step::Nothing, joined(0, 1, 5, 5), Step::Nothing, joined(2, 3, 7, 9)]);
    }

    #[test]
    fn a_small_step_back_covers_no_time_twice() {
        let steps = steps([(0, Ok(1)), (2, Ok(1)), (1, Ok(3)), (3, Ok(3))]);
        assert_eq!(steps[2..], [Step::Nothing, joined(2, 3, 3, 3)]);
    }

    #[test]
    fn a_large_step_back_starts_afresh() {
        let steps = steps([(3600, Ok(1)), (3601, Ok(1)), (0, Ok(3)), (1, Ok(3)), (100, Ok(3))]);
        assert_eq!(steps[2..], [Step::Nothing, joined(0, 1, 3, 3), Step::Gap(span(1, 100))]);
    }

    #[test]
    fn a_cut_segment_keeps_to_its_line() {
        let segment = Segment { span: span(0, 10), first: 100, last: 200 };
        assert_eq!(segment.within(span(2, 5)), Some(Segment { span: span(2, 5), first: 120, last: 150 }));
        assert_eq!(segment.within(span(10, 20)), None);
    }
}
