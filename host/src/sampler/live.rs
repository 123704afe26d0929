//! Samples real GPUs, and divides the stream into chunks: each has a clock and watermarks, and ends with a flush.

use std::sync::Arc;
use std::time::Duration;

use gpulse_core::schedule::Grid;
use gpulse_core::{Clock, Dropped, Loss, MILLISECOND, Metric, MetricSet, Record, SECOND, Sink, Time};

use super::config::SamplerConfig;
use super::device::{Context, Missed, Part, RoundClock};
use super::discovery::{Discovery, discover};
use super::gpu::GpuSampler;
use super::memory;
use super::origin::Provenance;
use super::selection::whole;
use crate::inventory::no_such_gpu;
use crate::source::Source;
use crate::sys::{Activity, Heartbeat};
use crate::{Error, Inventory};

const DECLARATION_PERIOD_US: i64 = 30 * SECOND;

/// The chunk period when one GPU's power buffer is all there is to read. It leaves 0.5 s of the buffer to spare, and
/// keeps what `kill -9` can cost under 2 s. With several GPUs the spare time is needed to get round one that hangs.
const LONG_CHUNK_PERIOD_US: i64 = 1900 * MILLISECOND;

/// How long the first readings wait for the probes. Those that a slow driver has not answered by then take their turn.
const PROBING_US: i64 = 500 * MILLISECOND;
/// How long a round goes on, before commands are heard and power is looked at again.
const ROUND_US: i64 = 200 * MILLISECOND;
/// The same for a round that is to read everything.
const FULL_ROUND_US: i64 = 700 * MILLISECOND;
/// So many rounds in a row run out of time only if the driver is slow. One may because the sampler was not running.
const SLOW_ROUNDS: u32 = 2;

/// How much to read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Due,
    Everything,
    Last,
}

pub(super) struct Live {
    sources: Vec<Box<dyn Source>>,
    gpus: Vec<GpuSampler>,
    context: Context,
    /// Without its GPUs.
    inventory: Inventory,
    provenance: Provenance,
    heartbeat: Option<Arc<Heartbeat>>,
    /// Each tick ends a chunk.
    chunks: Grid,
    declare_at: Time,
    /// Since the last chunk.
    missed: Missed,
    /// The GPU whose turn is next.
    turn: usize,
    /// How many rounds in a row have run out of time.
    unfinished_rounds: u32,
}

impl Live {
    pub(super) fn open(
        sampler: &SamplerConfig,
        heartbeat: Option<Arc<Heartbeat>>,
        clock: &mut dyn FnMut() -> Clock,
    ) -> Result<Self, Error> {
        let Discovery { mut sources, found, inventory } = discover(sampler, heartbeat.as_ref())?;
        let context =
            Context { config: sampler.config.clone(), since: Time::from_us(sampler.since_us), start: clock().time };
        let gpus = found.into_iter().map(|gpu| {
            let (source, activity) = (&mut *sources[gpu.source], Activity::Attaching(gpu.index));
            Heartbeat::during(heartbeat.as_deref(), activity, || GpuSampler::new(gpu, source, &context))
        });
        let mut gpus: Vec<_> = gpus.collect();
        let mut is_probing = true;
        while std::mem::take(&mut is_probing) {
            for gpu in gpus.iter_mut().take_while(|_| clock().time < context.start.plus(PROBING_US)) {
                let (source, activity) = (&mut *sources[gpu.source], Activity::Attaching(gpu.index));
                is_probing |= Heartbeat::during(heartbeat.as_deref(), activity, || gpu.probe_next(source, &context));
            }
        }
        let mut chunk_period_us = context.config.in_frames(SECOND);
        if let [GpuSampler { devices, .. }] = &mut gpus[..]
            && let [device] = &mut devices[..]
            && device.only_drains_power()
            && !context.config.is_live
        {
            chunk_period_us = LONG_CHUNK_PERIOD_US;
            device.drain_no_more_than_every(chunk_period_us);
        }
        Ok(Self {
            gpus,
            sources,
            chunks: Grid::new(context.start, chunk_period_us),
            context,
            inventory,
            provenance: Provenance::here(),
            heartbeat,
            declare_at: Time::MIN,
            missed: Missed::default(),
            turn: 0,
            unfinished_rounds: 0,
        })
    }

    pub(super) fn chunk_period_us(&self) -> i64 {
        self.chunks.period_us()
    }

    pub(super) fn slots(&self) -> usize {
        self.sources.iter().map(|source| source.slots()).sum()
    }

    pub(super) fn inventory(&mut self, with_support: bool) -> Inventory {
        let mut inventory = self.inventory.clone();
        for gpu in &mut self.gpus {
            if with_support {
                let (source, activity) = (&mut *self.sources[gpu.source], Activity::Attaching(gpu.index));
                inventory.gpus.extend(Heartbeat::during(self.heartbeat.as_deref(), activity, || gpu.probe_all(source)));
            } else {
                inventory.gpus.extend(gpu.devices.iter().map(|device| device.info.clone()));
            }
        }
        inventory
    }

    pub(super) fn set_period(&mut self, index: u16, metric: Metric, period: Option<Duration>) -> Result<(), Error> {
        let gpu = self.gpus.iter_mut().find(|gpu| gpu.index == whole(index)).ok_or_else(|| no_such_gpu(index))?;
        Heartbeat::during(self.heartbeat.as_deref(), Activity::Reading(gpu.index), || {
            gpu.set_period(index, metric, period, &mut *self.sources[gpu.source], &self.context)
        })
    }

    pub(super) fn redeclare(&mut self) {
        self.declare_at = Time::MIN;
        self.read_next(MetricSet::ALL);
    }

    pub(super) fn read_memory_next(&mut self) {
        self.read_next(memory::METRICS);
    }

    fn read_next(&mut self, metrics: MetricSet) {
        self.gpus.iter_mut().flat_map(|gpu| &mut gpu.devices).for_each(|device| device.read_next(metrics));
    }

    pub(super) fn poll(&mut self, clock: &mut dyn FnMut() -> Clock, sink: &mut dyn Sink) -> Time {
        let clock = &mut RoundClock::new(clock);
        self.round(Round::Due, clock, sink);
        if self.unfinished_rounds > 0 {
            return clock.now.time;
        }
        self.gpus.iter().map(GpuSampler::next_tick).fold(self.chunks.next_tick(), Time::min)
    }

    pub(super) fn read_all(&mut self, is_last: bool, clock: &mut dyn FnMut() -> Clock, sink: &mut dyn Sink) {
        self.round(if is_last { Round::Last } else { Round::Everything }, &mut RoundClock::new(clock), sink);
    }

    fn round(&mut self, round: Round, clock: &mut RoundClock<'_>, sink: &mut dyn Sink) {
        let start = clock.now;
        let ends_chunk = self.chunks.poll(start.time).is_some() || round != Round::Due;
        if ends_chunk {
            sink.record(Record::Clock(start));
        }
        // With the last round too, or damage to its first chunk would leave a short recording with no names.
        if start.time >= self.declare_at || round == Round::Last {
            self.declare(start.time, sink);
        }

        self.read_power(round != Round::Due, clock, sink);
        if round == Round::Last && self.unfinished_rounds > 0 {
            // Whoever waits for a slow driver's last readings may give up.
            sink.flush();
        }
        self.read_rest(start.time.plus(if round == Round::Due { ROUND_US } else { FULL_ROUND_US }), clock, sink);
        if round == Round::Last {
            self.missed.readings +=
                self.gpus.iter_mut().map(|gpu| gpu.abandon_backlog(clock.now.time, sink)).sum::<u64>();
        }

        let devices = self.gpus.iter_mut().flat_map(|gpu| &mut gpu.devices);
        let has_new_processes = devices.fold(false, |any, device| device.take_new_processes() | any);
        if ends_chunk {
            self.end_chunk(start.time, round == Round::Last, sink);
        }
        // Whose a new process is can be found out only while it lives.
        if ends_chunk || has_new_processes {
            sink.flush();
        }
    }

    /// Finds what is due, and drains every GPU's power before anything else can hold that up.
    fn read_power(&mut self, is_everything: bool, clock: &mut RoundClock<'_>, sink: &mut dyn Sink) {
        let mut missed_ticks = 0;
        for gpu in &mut self.gpus {
            let source = &mut *self.sources[gpu.source];
            let missed = Heartbeat::during(self.heartbeat.as_deref(), Activity::Reading(gpu.index), || {
                let missed = gpu.collect(source, clock, &self.context, is_everything, sink);
                gpu.read(Part::Power, source, clock, &self.context, sink);
                missed
            });
            missed_ticks = missed_ticks.max(missed.ticks);
            if self.unfinished_rounds >= SLOW_ROUNDS {
                self.missed.readings += missed.readings;
            }
        }
        self.missed.ticks += missed_ticks;
    }

    /// Gives the GPUs turns until all is read or `deadline` has passed, and one turn at least.
    fn read_rest(&mut self, deadline: Time, clock: &mut RoundClock<'_>, sink: &mut dyn Sink) {
        let mut may_go_on = true;
        while let Some(next) = (self.turn..self.gpus.len()).chain(0..self.turn).find(|&n| self.gpus[n].has_backlog()) {
            if !may_go_on {
                self.unfinished_rounds = self.unfinished_rounds.saturating_add(1);
                return;
            }
            let gpu = &mut self.gpus[next];
            let source = &mut *self.sources[gpu.source];
            Heartbeat::during(self.heartbeat.as_deref(), Activity::Reading(gpu.index), || {
                gpu.read(Part::NextTurn, source, clock, &self.context, sink);
            });
            self.turn = next + 1;
            may_go_on = clock.now.time < deadline;
        }
        self.turn = 0;
        self.unfinished_rounds = 0;
    }

    fn declare(&mut self, now: Time, sink: &mut dyn Sink) {
        self.declare_at = now.plus(DECLARATION_PERIOD_US);
        sink.record(Record::Origin(self.provenance.origin(&self.inventory)));
        self.gpus.iter_mut().for_each(|gpu| gpu.declare(now, &self.context, sink));
    }

    fn end_chunk(&mut self, now: Time, is_last: bool, sink: &mut dyn Sink) {
        let Missed { ticks, readings } = std::mem::take(&mut self.missed);
        for (what, count) in [(Dropped::Ticks, ticks), (Dropped::Readings, readings)] {
            if count > 0 {
                sink.record(Record::Loss(Loss::new(now, what, count)));
            }
        }
        for device in self.gpus.iter_mut().flat_map(|gpu| &mut gpu.devices) {
            sink.record(Record::Watermark(device.watermark(now, is_last)));
        }
    }
}
