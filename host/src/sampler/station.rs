//! One whole GPU with its partitions: attached and read, or lost and tried again.

use gpulse_core::{Absence, Clock, EventKind, Fault, SECOND, Sink, Time};

use super::discovery::{Found, MAX_GPUS};
use super::selection::partition_index;
use super::unit::{Setting, Unit};
use crate::source::{Device, Lost, Source};

const LONGEST_BACKOFF_US: i64 = 16 * SECOND;

pub(super) struct Station {
    pub(super) index: u16,
    /// Its source's place among the sampler's.
    pub(super) source: usize,
    slot: usize,
    /// The whole GPU, and then its partitions.
    pub(super) units: Vec<Unit>,
    /// When to attach again; `None` while it is attached.
    retry_at: Option<Time>,
    /// The next wait after a failure; `None` while all is well.
    backoff_us: Option<i64>,
}

impl Station {
    pub(super) fn new(found: Found, source: &mut dyn Source, setting: &Setting) -> Self {
        let Found { index, slot, .. } = found;
        let mut whole = Unit::new(slot, None, setting);
        whole.info.index = index;
        let mut station =
            Self { index, source: found.source, slot, units: vec![whole], retry_at: None, backoff_us: None };
        match found.device {
            Ok(device) => station.adopt(device, source, setting),
            Err(_) => station.retry_at = Some(Time::MIN),
        }
        station
    }

    pub(super) fn is_attached(&self) -> bool {
        self.retry_at.is_none()
    }

    fn adopt(&mut self, device: Device, source: &mut dyn Source, setting: &Setting) {
        let partitions = device.partitions.len().min(MAX_GPUS.into());
        self.units.truncate(1 + partitions);
        self.units.extend((self.units.len() - 1..partitions).map(|place| Unit::new(self.slot, Some(place), setting)));
        for ((place, unit), partition) in (0..).zip(&mut self.units[1..]).zip(device.partitions) {
            let info = &mut unit.info;
            (info.index, info.parent) = (partition_index(self.index, place), Some(self.index));
            (info.uuid, info.name, info.instance) = (partition.uuid, partition.name, partition.instance);
            (info.bus_id, info.minor) = (device.bus_id.clone(), device.minor);
        }
        let info = &mut self.units[0].info;
        (info.uuid, info.name, info.bus_id, info.minor) = (device.uuid, device.name, device.bus_id, device.minor);
        self.units.iter_mut().for_each(|unit| unit.prepare(source, setting));
    }

    pub(super) fn next_tick(&self) -> Time {
        self.retry_at.unwrap_or_else(|| self.units.iter().map(Unit::next_tick).fold(Time::MAX, Time::min))
    }

    /// Reads what is due, or everything, and returns how many ticks were missed.
    pub(super) fn poll(
        &mut self,
        source: &mut dyn Source,
        (clock, setting): (Clock, &Setting),
        is_everything: bool,
        sink: &mut dyn Sink,
    ) -> u64 {
        if self.retry_at.is_some_and(|retry_at| clock.time < retry_at) {
            return 0;
        }
        let outcome = self.reattach(source, (clock.time, setting), sink).and_then(|()| {
            let read = |unit: &mut Unit| unit.read(source, (clock, setting.since), is_everything, sink);
            self.units.iter_mut().map(read).try_fold(0, |most, missed| Ok(missed?.max(most)))
        });
        match outcome {
            Ok(_) if self.backoff_us.take().is_some() => {
                self.units[0].output(clock.time, sink).event(EventKind::Recovered)
            }
            Ok(_) => {}
            Err(Lost) => self.lose(clock.time, sink),
        }
        outcome.unwrap_or(0)
    }

    fn reattach(
        &mut self,
        source: &mut dyn Source,
        (now, setting): (Time, &Setting),
        sink: &mut dyn Sink,
    ) -> Result<(), Lost> {
        if self.retry_at.take().is_some() {
            let device = source.attach(self.slot).map_err(|_| Lost)?;
            self.adopt(device, source, setting);
            self.declare(now, setting, sink);
        }
        Ok(())
    }

    fn lose(&mut self, now: Time, sink: &mut dyn Sink) {
        if self.backoff_us.is_none() {
            self.units[0].output(now, sink).event(EventKind::Fault(Fault::Lost));
        }
        self.units.iter_mut().for_each(|unit| unit.output(now, sink).forget_all(Absence::Lost));
        let wait_us = self.backoff_us.unwrap_or(SECOND);
        self.retry_at = Some(now.plus(wait_us));
        self.backoff_us = Some((2 * wait_us).min(LONGEST_BACKOFF_US));
    }

    pub(super) fn declare(&mut self, now: Time, setting: &Setting, sink: &mut dyn Sink) {
        self.units.iter_mut().for_each(|unit| unit.declare(now, &setting.config, sink));
    }
}
