//! Whether a metric is polled or drained, and how often.

use std::time::Duration;

use gpulse_core::{MILLISECOND, Metric, MetricInfo, SECOND};

use crate::source::ReadMode;
use crate::{Config, clock};

/// How one metric is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) poll_us: Option<i64>,
    pub(super) drain_us: Option<i64>,
}

impl Plan {
    pub(super) fn new(
        metric: Metric,
        info: &MetricInfo,
        mode: ReadMode,
        period: Option<Duration>,
        config: &Config,
    ) -> Self {
        let at_interval = |interval| clock::micros(interval).max(shortest_period_us(info));
        let fixed_us = period.map(clock::micros).or(config.interval.map(at_interval));
        let wants_history = metric == Metric::POWER || (fixed_us.is_none() && !config.is_live);
        match mode {
            ReadMode::Buffered { drain_us } if wants_history => Self { poll_us: fixed_us, drain_us: Some(drain_us) },
            _ => Self { poll_us: fixed_us.or(Some(config.in_frames(info.period_us))), drain_us: None },
        }
    }

    /// This plan, with polling at least every `period_us`.
    pub(super) fn overlaid(self, metric: Metric, info: &MetricInfo, period_us: i64) -> Self {
        // Only power has a series for its history apart from the polled one.
        let drain_us = self.drain_us.filter(|_| metric == Metric::POWER);
        let own_us = self.poll_us.or((drain_us != self.drain_us).then_some(info.period_us));
        Self { poll_us: Some(own_us.map_or(period_us, |own_us| own_us.min(period_us))), drain_us }
    }
}

/// How far a general interval may speed a metric up.
fn shortest_period_us(info: &MetricInfo) -> i64 {
    match info.period_us {
        // These are expensive to read, or change slowly.
        long_us if long_us > SECOND => long_us,
        _ if info.is_of_process() || info.on_request => 100 * MILLISECOND,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(metric: Metric, mode: ReadMode, config: &Config) -> (Option<i64>, Option<i64>) {
        let plan = Plan::new(metric, metric.info().unwrap(), mode, None, config);
        (plan.poll_us, plan.drain_us)
    }

    #[test]
    fn an_interval_speeds_up_the_cheap_metrics_and_keeps_the_power_buffer() {
        let config = Config { interval: Some(Duration::from_millis(1)), ..Config::default() };
        let buffered = ReadMode::Buffered { drain_us: 7 };
        assert_eq!(plan(Metric::POWER, buffered, &config), (Some(1000), Some(7)));
        assert_eq!(plan(Metric::GPU_UTIL, buffered, &config), (Some(1000), None));
        assert_eq!(plan(Metric::PROCESS_MEM_USED, ReadMode::Polled, &config), (Some(100_000), None));
        assert_eq!(plan(Metric::ENERGY, ReadMode::Polled, &config), (Some(60 * SECOND), None));
    }

    #[test]
    fn utilisation_is_drained_unless_the_present_is_wanted() {
        let buffered = ReadMode::Buffered { drain_us: 7 };
        assert_eq!(plan(Metric::GPU_UTIL, buffered, &Config::default()), (None, Some(7)));
        assert_eq!(
            plan(Metric::GPU_UTIL, buffered, &Config { is_live: true, ..Config::default() }),
            (Some(SECOND), None)
        );
    }
}
