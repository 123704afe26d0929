//! The part of a series that the findings judge.

use gpulse_core::stats::{Segment, Span, TimeMean};
use gpulse_core::{Metric, Unit, throttle};

use crate::numbers::rounded;
use crate::words::ThrottleCause;

/// Utilisation under this is idleness: 1%.
const IDLE_BELOW: i64 = Unit::Percent.scale();

/// What a series did while the job ran.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ActivityStats {
    pub(super) mean: TimeMean,
    /// These count each segment once for each of its two ends, so they are twice the time.
    idle: i64,
    throttled: i64,
    throttled_by: [i64; ThrottleCause::ALL.len()],
}

impl ActivityStats {
    pub(super) fn idle_percent(&self) -> Option<f64> {
        self.percent(self.idle)
    }

    pub(super) fn throttled_s(&self) -> Option<f64> {
        (self.mean.covered_us() > 0).then(|| self.throttled as f64 / 2e6)
    }

    pub(super) fn throttled_percents(&self) -> impl Iterator<Item = (String, f64)> {
        let causes = ThrottleCause::ALL.iter().zip(self.throttled_by).filter(|&(_, twice_us)| twice_us > 0);
        causes.filter_map(|(cause, twice_us)| Some((cause.name.to_owned(), self.percent(twice_us)?)))
    }

    fn percent(&self, twice_us: i64) -> Option<f64> {
        (self.mean.covered_us() > 0).then(|| rounded(50.0 * twice_us as f64 / self.mean.covered_us() as f64))
    }

    #[inline]
    pub(super) fn add(&mut self, metric: Metric, segment: &Segment) {
        let Segment { span, first, last } = *segment;
        self.mean.add(segment);
        match metric {
            Metric::GPU_UTIL => {
                let idle_ends = i64::from(first < IDLE_BELOW) + i64::from(last < IDLE_BELOW);
                self.idle = self.idle.saturating_add(idle_ends * span.duration_us());
            }
            Metric::THROTTLE_REASONS if (first | last) & !throttle::IDLE != 0 => self.add_reasons(span, [first, last]),
            _ => {}
        }
    }

    fn add_reasons(&mut self, span: Span, ends: [i64; 2]) {
        for reasons in ends {
            let mut throttled_us = 0;
            for (_, total) in ThrottleCause::ALL.iter().zip(&mut self.throttled_by).filter(|(c, _)| c.is_in(reasons)) {
                throttled_us = span.duration_us();
                *total = total.saturating_add(throttled_us);
            }
            self.throttled = self.throttled.saturating_add(throttled_us);
        }
    }
}
