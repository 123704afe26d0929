//! One of the series that are merged.

use core::ops::RangeInclusive;

use super::{PowerSample, PowerSource};
use crate::stats::{Joiner, Segment, Span, Step};
use crate::{MILLISECOND, Reading, Time};

/// An idle RTX 30 or A10 fills its buffer once a second.
const IDLE_SPACING_US: RangeInclusive<i64> = 500 * MILLISECOND..=1500 * MILLISECOND;
/// A busy GPU fills it every 20 ms.
const MAX_BUSY_SPACING_US: i64 = 50 * MILLISECOND;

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

    /// Whether the next sample must wait for the one after it, which tells whether the GPU has just woken.
    #[inline]
    pub(super) fn needs_next(&self, complete: Time) -> bool {
        let is_undecided = |(time, reading): (Time, Reading)| {
            self.may_be_waking(time, reading) && complete.since(time) <= MAX_BUSY_SPACING_US
        };
        self.waiting() == 1 && self.backlog.front().is_some_and(is_undecided)
    }

    /// Whether power has risen by a fifth since a sample that was taken at the idle rate.
    #[inline]
    fn may_be_waking(&self, time: Time, reading: Reading) -> bool {
        let (Some((then, before)), Ok(value)) = (self.joiner.latest(), reading) else { return false };
        value.saturating_sub(before) > before / 5
            && (MAX_BUSY_SPACING_US..=*IDLE_SPACING_US.end()).contains(&time.since(then))
            && self.spacing_us.is_none_or(|spacing_us| IDLE_SPACING_US.contains(&spacing_us))
    }

    /// Takes the next sample, with the segment that leads to it in this series.
    #[inline]
    pub(super) fn take(&mut self, source: PowerSource) -> Option<PowerSample> {
        let (time, reading) = self.backlog.pop()?;
        let is_soon = |next: Time| (1..=MAX_BUSY_SPACING_US).contains(&next.since(time));
        let has_woken = self.may_be_waking(time, reading) && self.next_time().is_some_and(is_soon);
        let segment = match self.joiner.push(time, reading) {
            // The buffer speeds up as soon as the GPU wakes, so it was idle until this sample.
            Step::Joined(line) if has_woken => Some(Segment { last: line.first, ..line }),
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
        Some(PowerSample { time, source, reading, segment })
    }
}
