//! One of the series that are merged.

use super::waking::{self, MAX_BUSY_SPACING_US};
use super::{PowerSample, PowerSource};
use crate::stats::{Joiner, Segment, Span, Step};
use crate::{Reading, Time};

/// A first-in, first-out queue of samples. This crate has no heap, so the caller gives it.
pub trait Backlog: Default {
    /// Adds a sample at the back.
    fn push(&mut self, sample: (Time, Reading));
    /// Removes the sample at the front.
    fn pop(&mut self) -> Option<(Time, Reading)>;
    /// The sample at the front.
    fn front(&self) -> Option<(Time, Reading)>;
    /// How many samples it holds.
    fn count(&self) -> usize;
}

#[derive(Clone, Debug, Default)]
pub(super) struct Lane<B> {
    backlog: B,
    newest: Option<Time>,
    /// Has had the samples that have left the backlog.
    joiner: Joiner,
    /// The time that those samples cover with no gap, up to the latest.
    covered: Span,
    /// The interval that ends at the latest.
    spacing_us: Option<i64>,
}

impl<B: Backlog> Lane<B> {
    #[inline]
    pub(super) fn push(&mut self, time: Time, reading: Reading) {
        self.newest = self.newest.max(Some(time));
        self.backlog.push((time, reading));
    }

    #[inline]
    pub(super) fn newest(&self) -> Option<Time> {
        self.newest
    }

    #[inline]
    pub(super) fn next_time(&self) -> Option<Time> {
        self.backlog.front().map(|(time, _)| time)
    }

    #[inline]
    pub(super) fn waiting(&self) -> usize {
        self.backlog.count()
    }

    pub(super) fn value_at(&self, time: Time) -> Option<i64> {
        self.joiner.value_at(time)
    }

    /// Whether it covers `time`, which is before any sample that waits. `None` if that turns on one from `complete` on.
    pub(super) fn covers(&self, time: Time, complete: Time) -> Option<bool> {
        if self.covered.contains(time) {
            return Some(true);
        }
        let mut joiner = self.joiner;
        match self.backlog.front() {
            Some((next, reading)) => {
                Some(matches!(joiner.push(next, reading), Step::Joined(segment) if segment.span.contains(time)))
            }
            None => (time <= complete && joiner.value_at(complete).is_none()).then_some(false),
        }
    }

    /// Whether the next sample must wait for the one after it, which tells whether the GPU has woken since the latest
    /// sample of the series `before`.
    #[inline]
    pub(super) fn needs_next(&self, before: &Self, complete: Time) -> bool {
        let is_undecided = |(time, reading): (Time, Reading)| {
            before.may_be_waking(time, reading) && complete.since(time) <= MAX_BUSY_SPACING_US
        };
        self.waiting() == 1 && self.backlog.front().is_some_and(is_undecided)
    }

    /// Whether power has risen by a fifth since a sample that was taken at the idle rate.
    #[inline]
    pub(super) fn may_be_waking(&self, time: Time, reading: Reading) -> bool {
        let (Some((start, first)), Ok(last)) = (self.joiner.latest(), reading) else { return false };
        waking::is_slow_rise(&Segment { span: Span { start, end: time }, first, last })
            && self.spacing_us.is_none_or(waking::is_idle_spacing)
    }

    /// The power during such a rise, which ends at the sample that was taken last.
    pub(super) fn settle(&self, line: Segment) -> Segment {
        waking::settle(line, self.next_time().unwrap_or(Time::MAX))
    }

    /// Takes the next sample, with the segment that leads to it in this series.
    #[inline]
    pub(super) fn take(&mut self, source: PowerSource) -> Option<PowerSample> {
        let (time, reading) = self.backlog.pop()?;
        let segment = self.join(time, reading, self.may_be_waking(time, reading));
        Some(PowerSample { time, source, reading, segment })
    }

    /// The same for a sample that does not enter the backlog. That must be empty, and the GPU must not be waking.
    #[inline(always)]
    pub(super) fn pass(&mut self, time: Time, reading: Reading) -> Option<Segment> {
        self.newest = self.newest.max(Some(time));
        self.join(time, reading, false)
    }

    #[inline(always)]
    fn join(&mut self, time: Time, reading: Reading, may_be_waking: bool) -> Option<Segment> {
        let segment = match self.joiner.push(time, reading) {
            Step::Joined(line) if may_be_waking => Some(self.settle(line)),
            Step::Joined(line) => Some(line),
            Step::Gap(_) | Step::Nothing => None,
        };
        match segment {
            Some(Segment { span, .. }) => {
                self.covered = self.covered.hull(span);
                self.spacing_us = Some(span.duration_us());
            }
            None if time > self.covered.end => self.covered = Span::EMPTY,
            None => {}
        }
        if reading.is_ok() {
            self.covered.include(time);
        }
        segment
    }
}
