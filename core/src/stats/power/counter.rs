//! The driver's energy counter beside the power samples. It checks their integral, and bridges their gaps.

use super::PowerItem;
use crate::stats::{Counter, Segment, Span, TimeMean};
use crate::{Absence, Reading, SECOND, Time};

/// With less of an interval uncovered than this, the counter's own steps of 100 ms would add more error than they mend.
const WORTH_BRIDGING_US: i64 = SECOND;
/// Any more gaps between two readings stay gaps.
const MAX_GAPS: usize = 16;
/// A counter is young if its total is under this many times what the interval is likely to have added.
const YOUNG_FACTOR: f64 = 2.0;
/// A young counter is believed if its power in a gap is this share of the power around the gap, or more.
const LEAST_SHARE: f64 = 0.05;
/// The same if the GPU was lost meanwhile, which makes a reset likely.
const LEAST_SHARE_WHEN_LOST: f64 = 0.8;

/// Compares the counter with power over each interval between two of its readings.
#[derive(Clone, Debug, Default)]
pub(super) struct CounterCheck {
    counter: Counter,
    /// The time of the latest reading, until power has passed it.
    due: Option<Time>,
    /// The reading with which the interval began.
    start: Option<(Time, Counter)>,
    /// How far the interval has been followed, and what it has held so far.
    reached: Option<Time>,
    power: TimeMean,
    gaps: heapless::Vec<Span, MAX_GAPS>,
    was_lost: bool,
    /// The mean power of the latest interval that had samples.
    sampled_mw: f64,
}

impl CounterCheck {
    /// Takes a reading. If power `is_covered` there, the segment that covers it may be yet to come.
    pub(super) fn take_reading(
        &mut self,
        time: Time,
        reading: Reading,
        is_covered: bool,
        out: &mut impl FnMut(PowerItem),
    ) {
        self.was_lost |= reading == Err(Absence::Lost);
        // The next reading makes up for one that is absent, or that came too late.
        if reading.is_ok() && Some(time) >= self.reached {
            self.counter.push(reading);
            self.due = Some(time);
            if !is_covered || Some(time) == self.reached {
                self.close_interval(time, out);
            }
        }
    }

    /// Takes the next segment of power, and returns the part of it that the counter has not already accounted for.
    #[inline(always)]
    pub(super) fn take_segment(&mut self, segment: Segment, out: &mut impl FnMut(PowerItem)) -> Option<Segment> {
        if self.due.is_some() || self.reached != Some(segment.span.start) || segment.span.end <= segment.span.start {
            return self.cut_segment(segment, out);
        }
        self.power.add(&segment);
        self.reached = Some(segment.span.end);
        Some(segment)
    }

    /// The same for one that does not simply carry on from the last, or that may hold a reading of the counter.
    #[cold]
    fn cut_segment(&mut self, segment: Segment, out: &mut impl FnMut(PowerItem)) -> Option<Segment> {
        let fresh = segment.within(Span { start: self.reached.unwrap_or(Time::MIN), end: Time::MAX })?;
        let mut rest = Some(fresh);
        if let Some(due) = self.due.filter(|&due| due <= fresh.span.end) {
            self.add(fresh.within(Span { start: Time::MIN, end: due }));
            self.close_interval(due, out);
            rest = fresh.within(Span { start: due, end: Time::MAX });
        }
        self.add(rest);
        Some(fresh)
    }

    #[inline]
    fn add(&mut self, segment: Option<Segment>) {
        if let Some(segment) = segment {
            self.skip_to(segment.span.start);
            self.power.add(&segment);
            self.reached = Some(segment.span.end);
        }
    }

    #[inline]
    fn skip_to(&mut self, time: Time) {
        if let Some(start) = self.reached.replace(time).filter(|&start| start < time) {
            self.gaps.push(Span { start, end: time }).ok();
        }
    }

    /// Whether the counter may have counted its whole total within this time. A reset then need not show as a fall.
    fn is_young(&self, interval_us: i64) -> bool {
        let likely_mj = self.sampled_mw * interval_us as f64 * 1e-6;
        self.counter.current().is_some_and(|total_mj| (total_mj as f64) < YOUNG_FACTOR * likely_mj)
    }

    fn close_interval(&mut self, end: Time, out: &mut impl FnMut(PowerItem)) {
        self.skip_to(end);
        self.due = None;
        let (power, gaps) = (core::mem::take(&mut self.power), core::mem::take(&mut self.gaps));
        let least_share = if core::mem::take(&mut self.was_lost) { LEAST_SHARE_WHEN_LOST } else { LEAST_SHARE };
        self.sampled_mw = power.mean().unwrap_or(self.sampled_mw);
        let Some((start, before)) = self.start.replace((end, self.counter)) else { return };
        // A counter that was reset has lost what it had counted until then.
        if start == end || before.resets() != self.counter.resets() {
            return;
        }
        let counter_mj = (self.counter.increase().unwrap_or(0) - before.increase().unwrap_or(0)) as f64;
        let integrated_mj = power.integral().unwrap_or(0.0);
        let uncovered_us = end.since(start) - power.covered_us();
        if power.covered_us() > 0 && uncovered_us <= WORTH_BRIDGING_US {
            out(PowerItem::Compared { span: Span { start, end }, counter_mj, integrated_mj });
        } else if counter_mj >= integrated_mj && self.counter.increase() > Some(0) {
            let mean_mw = ((counter_mj - integrated_mj) * 1e6 / uncovered_us as f64 + 0.5) as i64;
            if self.is_young(end.since(start)) && (mean_mw as f64) < least_share * self.sampled_mw {
                return;
            }
            for span in gaps {
                out(PowerItem::Bridged(Segment { span, first: mean_mw, last: mean_mw }));
            }
        }
    }
}
