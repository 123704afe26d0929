//! The part of a series that the findings judge.

use gpulse_core::stats::{Segment, Span, TimeMean};
use gpulse_core::{Metric, MetricSet, throttle};

use crate::idle::is_idle;
use crate::numbers::{rounded, seconds};
use crate::words::ThrottleCause;

/// What a series did while the job ran.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ActivityStats {
    pub(super) mean: TimeMean,
    /// Each half of a segment goes by the value at its own end. This is twice the time, so that a half is whole.
    idle_twice_us: i64,
    throttled_us: i64,
    throttled_by_us: [i64; ThrottleCause::ALL.len()],
}

impl ActivityStats {
    /// The metrics that [`add_times`](Self::add_times) has a use for.
    pub(super) const TIMED: MetricSet = MetricSet::of(&[Metric::GPU_UTIL, Metric::THROTTLE_REASONS]);

    pub(super) fn idle_percent(&self) -> Option<f64> {
        self.percent(self.idle_twice_us as f64 / 2.0)
    }

    pub(super) fn throttled_s(&self) -> Option<f64> {
        (self.mean.covered_us() > 0).then(|| seconds(self.throttled_us))
    }

    pub(super) fn throttled_percents(&self) -> impl Iterator<Item = (String, f64)> {
        let causes = ThrottleCause::ALL.iter().zip(self.throttled_by_us).filter(|&(_, time_us)| time_us > 0);
        causes.filter_map(|(cause, time_us)| Some((cause.name.to_owned(), self.percent(time_us as f64)?)))
    }

    fn percent(&self, time_us: f64) -> Option<f64> {
        (self.mean.covered_us() > 0).then(|| rounded(100.0 * time_us / self.mean.covered_us() as f64))
    }

    #[inline]
    pub(super) fn add(&mut self, metric: Metric, segment: &Segment) {
        self.mean.add(segment);
        self.add_times(metric, segment, segment.span);
    }

    /// Adds the part of a segment that lies in `span`.
    pub(super) fn add_part(&mut self, metric: Metric, whole: &Segment, span: Span) {
        if let Some(part) = whole.within(span) {
            self.mean.add(&part);
            self.add_times(metric, whole, part.span);
        }
    }

    #[inline]
    pub(super) fn add_times(&mut self, metric: Metric, whole: &Segment, span: Span) {
        match metric {
            Metric::GPU_UTIL if is_idle(whole.first.min(whole.last)) => self.add_idleness(whole, span),
            Metric::THROTTLE_REASONS if whole.first & !throttle::IDLE != 0 => self.add_reasons(whole.first, span),
            _ => {}
        }
    }

    #[inline]
    fn add_idleness(&mut self, whole: &Segment, span: Span) {
        let twice_us = 2 * span.duration_us();
        let early_twice_us = (whole.span.duration_us() - 2 * span.start.since(whole.span.start)).clamp(0, twice_us);
        for (value, twice_us) in [(whole.first, early_twice_us), (whole.last, twice_us - early_twice_us)] {
            self.idle_twice_us = self.idle_twice_us.saturating_add(if is_idle(value) { twice_us } else { 0 });
        }
    }

    fn add_reasons(&mut self, reasons: i64, span: Span) {
        let mut throttled_us = 0;
        for (_, total) in ThrottleCause::ALL.iter().zip(&mut self.throttled_by_us).filter(|(it, _)| it.is_in(reasons)) {
            throttled_us = span.duration_us();
            *total = total.saturating_add(throttled_us);
        }
        self.throttled_us = self.throttled_us.saturating_add(throttled_us);
    }
}
