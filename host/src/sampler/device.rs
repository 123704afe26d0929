//! One GPU or partition: which of its metrics are read how, and when.

use std::time::Duration;

use gpulse_core::schedule::Schedule;
use gpulse_core::{Absence, Clock, Kind, Meaning, Metric, MetricSet, Record, SECOND, Sink, Time, Watermark};

use super::backlog::{self, Backlog, Reads};
use super::memory::{self, RisingMemory};
use super::plan::Plan;
use crate::source::{Deferral, Lost, Output, OutputState, ReadMode, Request, SHARES, Source};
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

/// The time in one round. It is read again after each visit to the driver, which may have taken long.
pub(super) struct RoundClock<'a> {
    pub(super) now: Clock,
    read: &'a mut dyn FnMut() -> Clock,
}

impl<'a> RoundClock<'a> {
    pub(super) fn new(read: &'a mut dyn FnMut() -> Clock) -> Self {
        Self { now: read(), read }
    }

    pub(super) fn advance(&mut self) -> Time {
        self.now = (self.read)();
        self.now.time
    }
}

/// Whether nobody has chosen how often a metric is read.
fn has_free_rate(metric: Metric, config: &Config) -> bool {
    config.interval.is_none() && config.metrics.contains(&(metric, None))
}

/// What has not been read in time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Missed {
    /// Ticks that had passed before the sampler ran.
    pub(super) ticks: u64,
    /// Metrics that fell due while they still waited to be read.
    pub(super) readings: u64,
}

/// Which part of the backlog to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Power,
    NextTurn,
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
    backlog: Backlog,
    /// Whether the next read of the processes' utilisation was asked for, and is not merely due.
    needs_shares: bool,
    /// How often the processes have been listed.
    listings: u64,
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
            backlog: Backlog::new(MetricSet::EMPTY),
            needs_shares: false,
            listings: 0,
            rising_memory: (!context.config.is_live && has_free_rate(Metric::MEM_USED, &context.config))
                .then(RisingMemory::new),
            shortest_drain_us: context.config.frame_us.unwrap_or(0),
            lag_us: MIN_LAG_US,
            watermark: Time::MIN,
            residents: OutputState::new(),
        }
    }

    /// Starts afresh after an attach, with power. The other metrics wait to be probed.
    pub(super) fn prepare(&mut self, source: &mut dyn Source, context: &Context) {
        self.modes.fill(None);
        self.polled = Schedule::new(context.start);
        self.drained = Schedule::new(context.start);
        let configured = context.config.metrics.iter().map(|&(metric, _)| metric);
        self.backlog = Backlog::new(configured.chain(self.requests.iter().map(|&(metric, _)| metric)).collect());
        self.schedule(Metric::POWER, source, context);
    }

    /// Probes and schedules those of `metrics` that wait for it, and returns them.
    pub(super) fn probe(&mut self, metrics: MetricSet, source: &mut dyn Source, context: &Context) -> MetricSet {
        let unprobed = self.backlog.unprobed & metrics;
        unprobed.iter().for_each(|metric| self.schedule(metric, source, context));
        unprobed
    }

    /// Probes the group that matters most of those that wait for it, and says whether there was one.
    pub(super) fn probe_next(&mut self, source: &mut dyn Source, context: &Context) -> bool {
        !self.probe(backlog::first_group(self.backlog.unprobed), source, context).is_empty()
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
        self.backlog.unprobed.remove(metric);
        self.backlog.take(MetricSet::of(&[metric]));
        self.polled.unset(metric);
        self.drained.unset(metric);
        let Some(plan) = self.plan(metric, source, &context.config) else { return };
        self.immediate.insert(metric);
        if let Some(poll_us) = plan.poll_us {
            self.polled.set(metric, poll_us).ok();
            source.expect_polls(metric, poll_us);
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
        self.backlog.unprobed.is_empty()
            && self.polled.metrics().is_empty()
            && self.drained.metrics() == MetricSet::of(&[Metric::POWER])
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
        self.declare_absent(config.metrics.iter().map(|&(metric, _)| metric).collect(), now, sink);
    }

    /// Says, at the end, if a slow driver let the processes be listed once at most. That must not pass for none.
    pub(super) fn declare_unlisted(&mut self, now: Time, sink: &mut dyn Sink) {
        let unlisted = self.waiting() & MetricSet::PROCESS;
        if self.listings < 2 && !unlisted.is_empty() {
            self.output(now, sink).processes_unknown(unlisted, Absence::TimedOut);
        }
    }

    fn declare_absent(&mut self, metrics: MetricSet, now: Time, sink: &mut dyn Sink) {
        let mut out = Output::new(sink, &mut self.residents, self.info.index, now);
        for metric in metrics.iter() {
            if let Some(&Some(Err(reason))) = self.modes.get(usize::from(metric.id())) {
                let is_counter = metric.info().is_some_and(|info| info.kind == Kind::Counter);
                out.value(metric, if is_counter { Meaning::Counter } else { Meaning::Point }, Err(reason));
            }
        }
    }

    /// The metrics that wait to be probed or read.
    pub(super) fn waiting(&self) -> MetricSet {
        self.backlog.metrics()
    }

    /// Adds what is due, or everything, to the backlog.
    pub(super) fn collect(&mut self, now: Time, is_everything: bool) -> Missed {
        let immediate = std::mem::take(&mut self.immediate);
        let mut undue = if is_everything { MetricSet::ALL } else { immediate };
        if let Some(memory) = self.rising_memory.as_mut().filter(|memory| memory.next_read() <= now) {
            memory.observe(now, None);
            undue = undue | memory::METRICS;
        }
        self.needs_shares |= undue.intersects(SHARES);
        let polled = self.polled.poll(now);
        let drained = self.drained.poll(now);
        let skipped = (polled.metrics | drained.metrics) & self.waiting();
        self.backlog.add(Reads {
            polled: polled.metrics | (undue & self.polled.metrics()),
            drained: drained.metrics | (undue & self.drained.metrics()),
        });
        Missed { ticks: if immediate.is_empty() { polled.missed } else { 0 }, readings: skipped.iter().count() as u64 }
    }

    /// Reads a part of the backlog.
    pub(super) fn read(
        &mut self,
        part: Part,
        source: &mut dyn Source,
        clock: &mut RoundClock<'_>,
        context: &Context,
        sink: &mut dyn Sink,
    ) -> Result<(), Lost> {
        let reads = match part {
            Part::Power => self.backlog.take_power(clock.now.time),
            Part::NextTurn if self.waiting().is_empty() => return Ok(()),
            Part::NextTurn => {
                let turn = self.backlog.next_turn(clock.now.time);
                let probed = self.probe(turn, source, context);
                if !probed.is_empty() {
                    clock.advance();
                    self.declare_absent(probed, clock.now.time, sink);
                    self.collect(clock.now.time, false);
                }
                self.backlog.take(turn)
            }
        };
        if !reads.metrics().is_empty() {
            let start = clock.now;
            let outcome = self.ask(reads, source, start, context, sink);
            self.backlog.note_duration(reads.metrics(), start.time, clock.advance());
            return outcome;
        }
        Ok(())
    }

    fn ask(
        &mut self,
        Reads { polled, drained }: Reads,
        source: &mut dyn Source,
        clock: Clock,
        context: &Context,
        sink: &mut dyn Sink,
    ) -> Result<(), Lost> {
        self.listings += u64::from(polled.intersects(MetricSet::PROCESS));
        let shares = polled & SHARES;
        let may_put_off_shares = !shares.is_empty()
            && !std::mem::take(&mut self.needs_shares)
            && self.requests.iter().all(|&(metric, _)| !SHARES.contains(metric))
            && shares.iter().all(|metric| has_free_rate(metric, &context.config));
        let deferral = match &context.config {
            Config { frame_us: Some(_), .. } if may_put_off_shares => Deferral::WhileSteady,
            Config { is_live: false, .. } if may_put_off_shares => Deferral::WhileAlone,
            _ => Deferral::Never,
        };
        let Self { slot, partition, .. } = *self;
        let request = Request { slot, partition, clock, polled, drained, since: context.since, deferral };
        source.read(&request, &mut self.output(clock.time, sink))?;
        if let Some(memory) = self.rising_memory.as_mut().filter(|_| polled.contains(Metric::MEM_USED)) {
            memory.observe(clock.time, self.residents.mem_used.take());
        }
        if !self.residents.drain_changes.is_empty() {
            for (metric, drain_us) in std::mem::take(&mut self.residents.drain_changes) {
                self.drain_every(metric, drain_us);
            }
            // A new grid's ticks up to now stand for the drain that has just been made.
            let due = self.drained.poll(clock.time).metrics;
            self.backlog.add(Reads { polled: MetricSet::EMPTY, drained: due - drained });
        }
        Ok(())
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
