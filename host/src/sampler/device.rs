//! One GPU or partition: which of its metrics are read how, and when.

use std::time::Duration;

use gpulse_core::schedule::Schedule;
use gpulse_core::{
    Absence, Clock, Kind, MILLISECOND, Meaning, Metric, MetricInfo, MetricSet, Record, SECOND, Sink, Time, Watermark,
};

use super::memory::{self, RisingMemory};
use crate::source::{Lost, Output, OutputState, ReadMode, Request, Source};
use crate::{Config, GpuInfo, clock};

/// How far a watermark is behind at the least, since marks that wait for a GPU's own timestamps come late.
pub(crate) const MIN_LAG_US: i64 = 3 * SECOND;

/// As many as a [`MetricSet`] has members, so that a schedule always has room.
const MAX_PERIODS: usize = 64;

/// What all devices of a sampler share.
pub(super) struct Context {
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
    fn new(metric: Metric, info: &MetricInfo, mode: ReadMode, period: Option<Duration>, config: &Config) -> Self {
        let at_interval = |interval| clock::micros(interval).max(shortest_period_us(info));
        let fixed_us = period.map(clock::micros).or(config.interval.map(at_interval));
        let wants_history = metric == Metric::POWER || (fixed_us.is_none() && !config.is_live);
        match mode {
            ReadMode::Buffered { drain_us } if wants_history => Self { poll_us: fixed_us, drain_us: Some(drain_us) },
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
        // These are expensive to read, or change slowly.
        long_us if long_us > SECOND => long_us,
        _ if info.is_of_process() || info.on_request => 100 * MILLISECOND,
        _ => 0,
    }
}

/// Whether memory is to be read faster while it rises. Outputs that show the present have no use for that.
fn follows_memory(config: &Config) -> bool {
    !config.is_live && config.interval.is_none() && config.metrics.contains(&(Metric::MEM_USED, None))
}

pub(super) struct DeviceSampler {
    pub(super) info: GpuInfo,
    slot: usize,
    partition: Option<usize>,
    /// The periods asked for at run time, over those of the configuration.
    requests: Vec<(Metric, Duration)>,
    /// By metric id; `None` until probed.
    modes: Vec<Option<Result<ReadMode, Absence>>>,
    polled: Schedule<MAX_PERIODS>,
    drained: Schedule<MAX_PERIODS>,
    /// Metrics to read at once, such as newly scheduled ones, whose ticks before that were not missed.
    immediate: MetricSet,
    /// `None` if memory is read at a period that someone chose, or not at all.
    rising_memory: Option<RisingMemory>,
    shortest_drain_us: i64,
    lag_us: i64,
    watermark: Time,
    residents: OutputState,
}

impl DeviceSampler {
    pub(super) fn new(slot: usize, partition: Option<usize>, context: &Context) -> Self {
        Self {
            info: GpuInfo::default(),
            slot,
            partition,
            requests: Vec::new(),
            modes: vec![None; Metric::table().count()],
            polled: Schedule::new(context.start),
            drained: Schedule::new(context.start),
            immediate: MetricSet::EMPTY,
            rising_memory: follows_memory(&context.config).then(RisingMemory::new),
            shortest_drain_us: 0,
            lag_us: MIN_LAG_US,
            watermark: Time::MIN,
            residents: OutputState::new(),
        }
    }

    /// Probes and schedules the wanted metrics afresh, after an attach.
    pub(super) fn prepare(&mut self, source: &mut dyn Source, context: &Context) {
        self.modes.fill(None);
        Metric::table().for_each(|(metric, _)| self.schedule(metric, source, context));
    }

    pub(super) fn read_mode(&mut self, metric: Metric, source: &mut dyn Source) -> Result<ReadMode, Absence> {
        let known = self.modes.get_mut(usize::from(metric.id())).ok_or(Absence::Unsupported)?;
        *known.get_or_insert_with(|| source.probe(self.slot, self.partition, metric))
    }

    /// Notes a period, or takes it back. It counts from the next [`schedule`](Self::schedule).
    pub(super) fn request(&mut self, metric: Metric, period: Option<Duration>) {
        self.requests.retain(|&(other, _)| other != metric);
        self.requests.extend(period.map(|period| (metric, period)));
    }

    pub(super) fn schedule(&mut self, metric: Metric, source: &mut dyn Source, context: &Context) {
        self.polled.unset(metric);
        self.drained.unset(metric);
        let Some(plan) = self.plan(metric, source, &context.config) else { return };
        self.immediate.insert(metric);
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
        let plan = Plan::new(metric, info, self.read_mode(metric, source).ok()?, period, config);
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

    /// Has those of `metrics` that are wanted read by the next poll, due or not.
    pub(super) fn read_next(&mut self, metrics: MetricSet) {
        self.immediate = self.immediate | metrics;
    }

    pub(super) fn next_tick(&self) -> Time {
        let scheduled = self.polled.next_tick().min(self.drained.next_tick());
        if self.immediate.is_empty() { scheduled.min(self.next_memory_read()) } else { Time::MIN }
    }

    fn next_memory_read(&self) -> Time {
        self.rising_memory.as_ref().map_or(Time::MAX, RisingMemory::next_read)
    }

    /// Names the device, and says which of the wanted metrics it lacks.
    pub(super) fn declare(&mut self, now: Time, config: &Config, sink: &mut dyn Sink) {
        sink.record(Record::Gpu(self.info.declaration()));
        self.residents.redeclare();
        let mut out = Output::new(sink, &mut self.residents, self.info.index, now);
        for &(metric, _) in &config.metrics {
            if let Some(&Some(Err(reason))) = self.modes.get(usize::from(metric.id())) {
                let is_counter = metric.info().is_some_and(|info| info.kind == Kind::Counter);
                out.value(metric, if is_counter { Meaning::Counter } else { Meaning::Point }, Err(reason));
            }
        }
    }

    /// Reads what is due, or everything, and returns how many ticks were missed.
    pub(super) fn read(
        &mut self,
        source: &mut dyn Source,
        clock: Clock,
        since: Time,
        is_everything: bool,
        sink: &mut dyn Sink,
    ) -> Result<u64, Lost> {
        let immediate = std::mem::take(&mut self.immediate);
        let rising = if self.next_memory_read() <= clock.time { memory::METRICS } else { MetricSet::EMPTY };
        let undue = if is_everything { MetricSet::ALL } else { immediate | rising };
        let due = self.polled.poll(clock.time);
        let polled = due.metrics | (undue & self.polled.metrics());
        let drained = self.drained.poll(clock.time).metrics | (undue & self.drained.metrics());
        if !(polled | drained).is_empty() {
            let request = Request { slot: self.slot, partition: self.partition, clock, polled, drained, since };
            source.read(&request, &mut self.output(clock.time, sink))?;
        }
        if let Some(memory) = self.rising_memory.as_mut().filter(|_| (polled | rising).contains(Metric::MEM_USED)) {
            memory.observe(clock.time, self.residents.mem_used.take());
        }
        if !self.residents.drain_changes.is_empty() {
            for (metric, drain_us) in std::mem::take(&mut self.residents.drain_changes) {
                self.drain_every(metric, drain_us);
            }
            // A new grid's ticks up to now stand for the drain that has just been made.
            self.drained.poll(clock.time);
        }
        Ok(if immediate.is_empty() { due.missed } else { 0 })
    }

    pub(super) fn output<'a>(&'a mut self, now: Time, sink: &'a mut dyn Sink) -> Output<'a> {
        Output::new(sink, &mut self.residents, self.info.index, now)
    }

    /// Whether a process has been declared since the last call.
    pub(super) fn take_new_processes(&mut self) -> bool {
        std::mem::take(&mut self.residents.has_new_processes)
    }

    pub(super) fn watermark(&mut self, now: Time, is_last: bool) -> Watermark {
        self.watermark = self.watermark.max(if is_last { now } else { now.plus(-self.lag_us) });
        Watermark { gpu: self.info.index, time: self.watermark }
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
