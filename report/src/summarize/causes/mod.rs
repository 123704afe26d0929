//! Accounts for the time of a job in which a GPU ran no kernel, and for its energy.
//!
//! A GPU's utilisation, its power and the job's own series come at different times, so each waits here for the others.

mod host;
mod stages;
mod tally;

use std::collections::VecDeque;

use gpulse_core::stats::{Segment, Span, TimeMean};
use gpulse_core::{SECOND, Time, Unit};

pub(super) use self::host::HostLoads;
use self::stages::{Piece, Stages};
use self::tally::Tally;
use crate::idle::is_idle_throughout;
use crate::numbers::seconds;
use crate::spans::SpanSet;
use crate::summary::{Evidence, IdleTime};

/// Polled utilisation may be this far ahead of buffered power, and of the job's series.
const WAIT_US: i64 = 5 * SECOND;
/// Power is kept for buffered utilisation, which may come 15 s late.
const POWER_KEPT_US: i64 = 30 * SECOND;

/// What the account of one GPU needs to know of the job.
#[derive(Clone, Copy, Debug)]
pub(super) struct JobContext<'a> {
    pub(super) loads: &'a HostLoads,
    /// When it ran. This ends at [`Time::MAX`] until the job has ended.
    pub(super) span: Span,
    pub(super) window: Span,
}

#[derive(Debug, Default)]
pub(super) struct IdleAccount {
    utilisation: VecDeque<Segment>,
    power: VecDeque<Segment>,
    /// The time that this recording has been accounted for, and that earlier ones have.
    done: Span,
    done_earlier: SpanSet,
    stages: Stages,
}

impl IdleAccount {
    #[inline]
    pub(super) fn add_power(&mut self, segment: Segment) {
        while self.power.front().is_some_and(|old| segment.span.end.since(old.span.end).abs() > POWER_KEPT_US) {
            self.power.pop_front();
        }
        self.power.push_back(segment);
    }

    pub(super) fn add_utilisation(&mut self, segment: Segment, job: JobContext<'_>) {
        let newest = self.utilisation.back().map_or(self.done.end, |last| last.span.end);
        self.utilisation.extend(segment.within(Span { start: newest, end: Time::MAX }));
        self.account_until(segment.span.end.plus(-WAIT_US), job);
    }

    pub(super) fn end_recording(&mut self, job: JobContext<'_>) {
        self.account_until(Time::MAX, job);
        self.stages.end_recording(job.span.end < Time::MAX);
        self.done_earlier.insert(std::mem::take(&mut self.done).overlap(job.span));
        self.power.clear();
    }

    pub(super) fn summary(&self) -> Option<IdleTime> {
        self.stages.summary()
    }

    fn account_until(&mut self, horizon: Time, job: JobContext<'_>) {
        while let Some(first) = self.utilisation.front() {
            let start = first.span.start.max(self.done.end);
            // A segment of hours needs no step for each second: the job's series reach back only a minute.
            let end = job.loads.step_end(start).max(first.span.end.plus(-2 * POWER_KEPT_US));
            if end > horizon {
                return;
            }
            self.account(Span { start, end }, job);
            self.done = self.done.hull(Span { start, end });
            self.utilisation.drain(..self.utilisation.partition_point(|segment| segment.span.end <= end));
        }
    }

    fn account(&mut self, step: Span, job: JobContext<'_>) {
        let within = self.utilisation.iter().take_while(|segment| segment.span.start < step.end);
        let parts = within.filter_map(|segment| segment.within(step.overlap(job.span)));
        let (cause, evidence) = job.loads.explain(step.start, percent(parts.clone()));
        for part in parts {
            let counted =
                || self.done_earlier.free_within(part.span.overlap(job.window)).filter_map(|it| part.within(it));
            let counted_us = counted().map(|part| part.span.duration_us()).sum();
            let idle_s = seconds(counted_us) * (1.0 - percent(counted()) / 100.0);
            let watts = idle_w(&self.power, &part);
            let idle = Tally {
                seconds: idle_s,
                stopped_s: if is_idle_throughout(&part) { idle_s } else { 0.0 },
                measured_s: watts.map_or(0.0, |_| idle_s),
                measured_j: watts.map_or(0.0, |watts| watts * idle_s),
                evidence: Evidence::default().plus(evidence, idle_s),
            };
            self.stages.add(&Piece { span: part.span, percent: percent([part]), cause, counted_us, idle });
        }
    }
}

fn mean(segments: impl IntoIterator<Item = Segment>) -> Option<f64> {
    let mut mean = TimeMean::new();
    segments.into_iter().for_each(|segment| mean.add(&segment));
    mean.mean()
}

fn percent(utilisation: impl IntoIterator<Item = Segment>) -> f64 {
    (mean(utilisation).unwrap_or(0.0) / Unit::Percent.scale() as f64).clamp(0.0, 100.0)
}

/// The power of the idle time in a segment of utilisation. Between kernels, that is taken to be the lowest that was seen.
fn idle_w(power: &VecDeque<Segment>, utilisation: &Segment) -> Option<f64> {
    let span = utilisation.span;
    let later = power.range(power.partition_point(|segment| segment.span.end <= span.start)..);
    let parts = later.take_while(|segment| segment.span.start < span.end).filter_map(|segment| segment.within(span));
    let milliwatts = match is_idle_throughout(utilisation) {
        true => mean(parts),
        false => parts.map(|part| part.first.min(part.last)).min().map(|least| least as f64),
    };
    milliwatts.map(|milliwatts| milliwatts / Unit::Watts.scale() as f64)
}
