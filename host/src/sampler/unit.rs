//! One GPU or partition: which of its metrics are read how, and when.

use std::time::Duration;

use gpulse_core::schedule::Schedule;
use gpulse_core::{
    Absence, Clock, Kind, MILLISECOND, Meaning, Metric, MetricInfo, MetricSet, Record, SECOND, Sink, Time, Watermark,
};

use super::MIN_LAG_US;
use crate::source::{Lost, Output, Request, Residents, Source, Supply};
use crate::{Config, GpuInfo, clock};

/// As many as a [`MetricSet`] has members, so that a schedule always has room.
const MAX_PERIODS: usize = 64;

/// What all units of a sampler share.
pub(super) struct Setting {
    pub(super) config: Config,
    /// How far back the driver's history is wanted.
    pub(super) since: Time,
    /// Where the grids begin.
    pub(super) start: Time,
}

/// How one metric is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Plan {
    poll_us: Option<i64>,
    drain_us: Option<i64>,
}

impl Plan {
    fn new(metric: Metric, info: &MetricInfo, supply: Supply, period: Option<Duration>, config: &Config) -> Self {
        let at_interval = |interval| clock::micros(interval).max(shortest_period_us(info));
        let fixed_us = period.map(clock::micros).or(config.interval.map(at_interval));
        let wants_history = metric == Metric::POWER || (fixed_us.is_none() && !config.is_live);
        match supply {
            Supply::Buffered { drain_us } if wants_history => Self { poll_us: fixed_us, drain_us: Some(drain_us) },
            _ => Self { poll_us: fixed_us.or(Some(info.period_us)), drain_us: None },
        }
    }

    /// This plan, with polling at least every `period_us`.
    fn overlaid(self, metric: Metric, info: &MetricInfo, period_us: i64) -> Self {
        // Only power has a series for its history apart from the polled one.
        let drain_us = self.drain_us.filter(|_| metric == Metric::POWER);
        let own_us = self.poll_us.or((drain_us != self.drain_us).then_some(info.period_us));
        Self { poll_us: Some(own_us.map_or(period_us, |own_us| own_us.min(period_us))), drain_us }
    }
}

/// How far a general interval may speed a metric up.
fn shortest_period_us(info: &MetricInfo) -> i64 {
    match info.period_us {
        dear_or_slow if dear_or_slow > SECOND => dear_or_slow,
        _ if info.is_of_process() || info.on_request => 100 * MILLISECOND,
        _ => 0,
    }
}

pub(super) struct Unit {
    pub(super) info: GpuInfo,
    slot: usize,
    partition: Option<usize>,
    /// The periods asked for at run time, over those of the configuration.
    requests: Vec<(Metric, Duration)>,
    /// By metric id; `None` until probed.
    supplies: Vec<Option<Result<Supply, Absence>>>,
    polled: Schedule<MAX_PERIODS>,
    drained: Schedule<MAX_PERIODS>,
    /// Metrics to read at once, such as newly scheduled ones, whose ticks before that were not missed.
    fresh: MetricSet,
    shortest_drain_us: i64,
    lag_us: i64,
    watermark: Time,
    residents: Residents,
}

impl Unit {
    pub(super) fn new(slot: usize, partition: Option<usize>, setting: &Setting) -> Self {
        Self {
            info: GpuInfo::default(),
            slot,
            partition,
            requests: Vec::new(),
            supplies: vec![None; Metric::table().count()],
            polled: Schedule::new(setting.start),
            drained: Schedule::new(setting.start),
            fresh: MetricSet::EMPTY,
            shortest_drain_us: 0,
            lag_us: MIN_LAG_US,
            watermark: Time::MIN,
            residents: Residents::new(),
        }
    }

    /// Probes and schedules the wanted metrics afresh, after an attach.
    pub(super) fn prepare(&mut self, source: &mut dyn Source, setting: &Setting) {
        self.supplies.fill(None);
        Metric::table().for_each(|(metric, _)| self.schedule(metric, source, setting));
    }

    pub(super) fn supply(&mut self, metric: Metric, source: &mut dyn Source) -> Result<Supply, Absence> {
        let known = self.supplies.get_mut(usize::from(metric.id())).ok_or(Absence::Unsupported)?;
        *known.get_or_insert_with(|| source.probe(self.slot, self.partition, metric))
    }

    /// Notes a period, or takes it back. It counts from the next [`schedule`](Self::schedule).
    pub(super) fn request(&mut self, metric: Metric, period: Option<Duration>) {
        self.requests.retain(|&(other, _)| other != metric);
        self.requests.extend(period.map(|period| (metric, period)));
    }

    pub(super) fn schedule(&mut self, metric: Metric, source: &mut dyn Source, setting: &Setting) {
        self.polled.unset(metric);
        self.drained.unset(metric);
        let Some(plan) = self.plan(metric, source, &setting.config) else { return };
        self.fresh.insert(metric);
        if let Some(poll_us) = plan.poll_us {
            self.polled.set(metric, poll_us).ok();
        }
        if let Some(drain_us) = plan.drain_us {
            self.drain_every(metric, drain_us);
        }
    }

    fn plan(&mut self, metric: Metric, source: &mut dyn Source, config: &Config) -> Option<Plan> {
        let configured = config.metrics.iter().find(|&&(other, _)| other == metric).map(|&(_, period)| period);
        let requested = self.requests.iter().find(|&&(other, _)| other == metric).map(|&(_, period)| period);
        let (info, period) = (metric.info()?, configured.or(requested.map(Some))?);
        let plan = Plan::new(metric, info, self.supply(metric, source).ok()?, period, config);
        Some(requested.map_or(plan, |period| plan.overlaid(metric, info, clock::micros(period))))
    }

    fn drain_every(&mut self, metric: Metric, drain_us: i64) {
        let drain_us = drain_us.max(self.shortest_drain_us);
        self.lag_us = self.lag_us.max(drain_us + SECOND).min(Watermark::MAX_LAG_US);
        self.drained.set(metric, drain_us).ok();
    }

    pub(super) fn only_drains_power(&self) -> bool {
        self.polled.metrics().is_empty() && self.drained.metrics() == MetricSet::of(&[Metric::POWER])
    }

    pub(super) fn drain_no_more_than_every(&mut self, drain_us: i64) {
        self.shortest_drain_us = drain_us;
        self.drain_every(Metric::POWER, drain_us);
    }

    /// Has those of `metrics` that are wanted read at once.
    pub(super) fn hasten(&mut self, metrics: MetricSet) {
        self.fresh = self.fresh | metrics;
    }

    pub(super) fn next_tick(&self) -> Time {
        if self.fresh.is_empty() { self.polled.next_tick().min(self.drained.next_tick()) } else { Time::MIN }
    }

    /// Names the unit, and says which of the wanted metrics it lacks.
    pub(super) fn declare(&mut self, now: Time, config: &Config, sink: &mut dyn Sink) {
        sink.record(Record::Gpu(self.info.declaration()));
        self.residents.redeclare();
        let mut out = Output::new(sink, &mut self.residents, self.info.index, now);
        for &(metric, _) in &config.metrics {
            if let (Some(info), Some(&Some(Err(reason)))) = (metric.info(), self.supplies.get(usize::from(metric.id())))
            {
                out.value(
                    metric,
                    if info.kind == Kind::Counter { Meaning::Counter } else { Meaning::Point },
                    Err(reason),
                );
            }
        }
    }

    /// Reads what is due, or everything, and returns how many ticks were missed.
    pub(super) fn read(
        &mut self,
        source: &mut dyn Source,
        (clock, since): (Clock, Time),
        is_everything: bool,
        sink: &mut dyn Sink,
    ) -> Result<u64, Lost> {
        let fresh = std::mem::take(&mut self.fresh);
        let early = if is_everything { MetricSet::ALL } else { fresh };
        let due = self.polled.poll(clock.time);
        let polled = due.metrics | (early & self.polled.metrics());
        let drained = self.drained.poll(clock.time).metrics | (early & self.drained.metrics());
        if !(polled | drained).is_empty() {
            let request = Request { slot: self.slot, partition: self.partition, clock, polled, drained, since };
            source.read(&request, &mut self.output(clock.time, sink))?;
        }
        if !self.residents.new_drains.is_empty() {
            for (metric, drain_us) in std::mem::take(&mut self.residents.new_drains) {
                self.drain_every(metric, drain_us);
            }
            // A new grid's ticks up to now stand for the drain that has just been made.
            self.drained.poll(clock.time);
        }
        Ok(if fresh.is_empty() { due.missed } else { 0 })
    }

    pub(super) fn output<'a>(&'a mut self, now: Time, sink: &'a mut dyn Sink) -> Output<'a> {
        Output::new(sink, &mut self.residents, self.info.index, now)
    }

    /// Whether a process has been declared since the last call.
    pub(super) fn take_newcomers(&mut self) -> bool {
        std::mem::take(&mut self.residents.has_newcomers)
    }

    pub(super) fn watermark(&mut self, now: Time, is_last: bool) -> Watermark {
        self.watermark = self.watermark.max(if is_last { now } else { now.plus(-self.lag_us) });
        Watermark { gpu: self.info.index, time: self.watermark }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(metric: Metric, supply: Supply, config: &Config) -> (Option<i64>, Option<i64>) {
        let plan = Plan::new(metric, metric.info().unwrap(), supply, None, config);
        (plan.poll_us, plan.drain_us)
    }

    #[test]
    fn an_interval_speeds_up_the_cheap_metrics_and_keeps_the_power_buffer() {
        let config = Config { interval: Some(Duration::from_millis(1)), ..Config::default() };
        let buffered = Supply::Buffered { drain_us: 7 };
        assert_eq!(plan(Metric::POWER, buffered, &config), (Some(1000), Some(7)));
        assert_eq!(plan(Metric::GPU_UTIL, buffered, &config), (Some(1000), None));
        assert_eq!(plan(Metric::PROCESS_MEM_USED, Supply::Polled, &config), (Some(100_000), None));
        assert_eq!(plan(Metric::ENERGY, Supply::Polled, &config), (Some(60 * SECOND), None));
    }

    #[test]
    fn utilisation_is_drained_unless_the_present_is_wanted() {
        let buffered = Supply::Buffered { drain_us: 7 };
        assert_eq!(plan(Metric::GPU_UTIL, buffered, &Config::default()), (None, Some(7)));
        assert_eq!(
            plan(Metric::GPU_UTIL, buffered, &Config { is_live: true, ..Config::default() }),
            (Some(SECOND), None)
        );
    }
}
