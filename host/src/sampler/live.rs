//! Samples real GPUs, and gives the stream its rhythm: a clock, watermarks and a flush at each beat.

use std::sync::Arc;
use std::time::Duration;

use gpulse_core::schedule::Grid;
use gpulse_core::{Absence, Clock, Dropped, Loss, MILLISECOND, Metric, MetricSet, Record, SECOND, Sink, Time};

use super::discovery::{Discovery, Orders, discover};
use super::origin::Provenance;
use super::station::Station;
use super::unit::{Setting, Unit};
use crate::inventory::{no_such_gpu, no_such_metric};
use crate::source::Source;
use crate::sys::{Activity, Heartbeat};
use crate::{Error, Inventory};

const DECLARATION_PERIOD_US: i64 = 30 * SECOND;

/// The beat when one GPU's power buffer is all there is to read. It leaves 0.5 s of the buffer to spare, and keeps
/// what `kill -9` can cost under 2 s. With several GPUs the spare time is needed to get round one that hangs.
const SLOW_BEAT_US: i64 = 1900 * MILLISECOND;

/// How much to read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Due,
    Everything,
    Last,
}

pub(super) struct Live {
    sources: Vec<Box<dyn Source>>,
    stations: Vec<Station>,
    setting: Setting,
    /// Without its GPUs, which the stations know.
    inventory: Inventory,
    provenance: Provenance,
    heartbeat: Option<Arc<Heartbeat>>,
    /// Each tick ends a chunk.
    beat: Grid,
    declare_at: Time,
    missed_ticks: u64,
}

impl Live {
    pub(super) fn open(
        orders: &Orders,
        heartbeat: Option<Arc<Heartbeat>>,
        clock: &mut dyn FnMut() -> Clock,
    ) -> Result<Self, Error> {
        let Discovery { mut sources, found, inventory } = discover(orders, heartbeat.as_deref())?;
        let setting =
            Setting { config: orders.config.clone(), since: Time::from_us(orders.since_us), start: clock().time };
        let stations = found.into_iter().map(|gpu| {
            let (source, activity) = (&mut *sources[gpu.source], Activity::Attaching(gpu.index));
            Heartbeat::during(heartbeat.as_deref(), activity, || Station::new(gpu, source, &setting))
        });
        let mut stations: Vec<_> = stations.collect();
        let mut beat_us = SECOND;
        if let [Station { units, .. }] = &mut stations[..]
            && let [unit] = &mut units[..]
            && unit.only_drains_power()
            && !setting.config.is_live
        {
            beat_us = SLOW_BEAT_US;
            unit.drain_no_more_than_every(beat_us);
        }
        Ok(Self {
            stations,
            sources,
            beat: Grid::new(setting.start, beat_us),
            setting,
            inventory,
            provenance: Provenance::here(),
            heartbeat,
            declare_at: Time::MIN,
            missed_ticks: 0,
        })
    }

    pub(super) fn beat_us(&self) -> i64 {
        self.beat.period_us()
    }

    pub(super) fn slots(&self) -> usize {
        self.sources.iter().map(|source| source.slots()).sum()
    }

    pub(super) fn inventory(&mut self, is_thorough: bool) -> Inventory {
        let mut inventory = self.inventory.clone();
        for station in &mut self.stations {
            let (source, is_attached) = (&mut *self.sources[station.source], station.is_attached());
            for unit in &mut station.units {
                let mut info = unit.info.clone();
                let support =
                    |metric| if is_attached { unit.supply(metric, source).map(drop) } else { Err(Absence::Lost) };
                if is_thorough {
                    Heartbeat::during(self.heartbeat.as_deref(), Activity::Attaching(station.index), || {
                        info.set_support(support)
                    });
                }
                inventory.gpus.push(info);
            }
        }
        inventory
    }

    pub(super) fn set_period(&mut self, gpu: u16, metric: Metric, period: Option<Duration>) -> Result<(), Error> {
        let has_it = |unit: &Unit| unit.info.index == gpu;
        let station = self.stations.iter_mut().find(|station| station.units.iter().any(has_it));
        let station = station.ok_or_else(|| no_such_gpu(gpu))?;
        let (source, is_attached) = (&mut *self.sources[station.source], station.is_attached());
        let unit = station.units.iter_mut().find(|unit| has_it(unit)).ok_or_else(|| no_such_gpu(gpu))?;
        if !is_attached {
            unit.request(metric, period);
            return Ok(());
        }
        Heartbeat::during(self.heartbeat.as_deref(), Activity::Reading(station.index), || {
            if period.is_some() {
                unit.supply(metric, source).map_err(|reason| no_such_metric(gpu, metric, reason))?;
            }
            unit.request(metric, period);
            unit.schedule(metric, source, &self.setting);
            Ok(())
        })
    }

    pub(super) fn redeclare(&mut self) {
        self.declare_at = Time::MIN;
        self.hasten(MetricSet::ALL);
    }

    pub(super) fn glance(&mut self) {
        self.hasten(MetricSet::of(&[Metric::MEM_USED, Metric::MEM_FREE, Metric::PROCESS_MEM_USED]));
    }

    fn hasten(&mut self, metrics: MetricSet) {
        self.stations.iter_mut().flat_map(|station| &mut station.units).for_each(|unit| unit.hasten(metrics));
    }

    pub(super) fn poll(&mut self, clock: &mut dyn FnMut() -> Clock, sink: &mut dyn Sink) -> Time {
        self.round(Round::Due, clock, sink);
        self.stations.iter().map(Station::next_tick).fold(self.beat.next_tick(), Time::min)
    }

    pub(super) fn read_all(&mut self, is_last: bool, clock: &mut dyn FnMut() -> Clock, sink: &mut dyn Sink) {
        self.round(if is_last { Round::Last } else { Round::Everything }, clock, sink);
    }

    fn round(&mut self, round: Round, clock: &mut dyn FnMut() -> Clock, sink: &mut dyn Sink) {
        let start = clock();
        let ends_chunk = self.beat.poll(start.time).is_some() || round != Round::Due;
        if ends_chunk {
            sink.record(Record::Clock(start));
        }
        // With the last round too, or damage to its first chunk would leave a short recording with no names.
        if start.time >= self.declare_at || round == Round::Last {
            self.declare(start.time, sink);
        }

        let (mut missed, mut has_newcomers) = (0, false);
        for (place, station) in self.stations.iter_mut().enumerate() {
            // A dear call for one GPU must not date the readings of the next.
            let now = if place == 0 { start } else { clock() };
            let source = &mut *self.sources[station.source];
            let activity = Activity::Reading(station.index);
            let poll = || station.poll(source, (now, &self.setting), round != Round::Due, sink);
            missed = missed.max(Heartbeat::during(self.heartbeat.as_deref(), activity, poll));
            station.units.iter_mut().for_each(|unit| has_newcomers |= unit.take_newcomers());
        }
        self.missed_ticks += missed;

        if ends_chunk {
            self.end_chunk(start.time, round == Round::Last, sink);
        }
        // Whose a new process is can be found out only while it lives.
        if ends_chunk || has_newcomers {
            sink.flush();
        }
    }

    fn declare(&mut self, now: Time, sink: &mut dyn Sink) {
        self.declare_at = now.plus(DECLARATION_PERIOD_US);
        sink.record(Record::Origin(self.provenance.origin(&self.inventory)));
        self.stations.iter_mut().for_each(|station| station.declare(now, &self.setting, sink));
    }

    fn end_chunk(&mut self, now: Time, is_last: bool, sink: &mut dyn Sink) {
        if self.missed_ticks > 0 {
            sink.record(Record::Loss(Loss::new(now, Dropped::Ticks, std::mem::take(&mut self.missed_ticks))));
        }
        for unit in self.stations.iter_mut().flat_map(|station| &mut station.units) {
            sink.record(Record::Watermark(unit.watermark(now, is_last)));
        }
    }
}
