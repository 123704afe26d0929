//! One whole GPU with its partitions: attached and read, or lost and tried again.

use std::time::Duration;

use gpulse_core::{Absence, EventKind, Fault, Metric, MetricSet, SECOND, Sink, Time};

use super::device::{Context, DeviceSampler, Missed, Part, RoundClock};
use super::discovery::FoundGpu;
use super::selection::{MAX_GPUS, partition_index};
use crate::inventory::{no_such_gpu, no_such_metric};
use crate::source::{GpuIdentity, Lost, Source};
use crate::sys::BackOff;
use crate::{Error, GpuInfo};

pub(super) struct GpuSampler {
    pub(super) index: u16,
    /// Its source's index among the sampler's.
    pub(super) source: usize,
    slot: usize,
    /// The whole GPU, and then its partitions.
    pub(super) devices: Vec<DeviceSampler>,
    /// When to attach again; `None` while it is attached.
    retry_at: Option<Time>,
    back_off: BackOff,
}

impl GpuSampler {
    pub(super) fn new(found: FoundGpu, source: &mut dyn Source, context: &Context) -> Self {
        let FoundGpu { index, slot, .. } = found;
        let mut whole = DeviceSampler::new(slot, None, context);
        whole.info.index = index;
        whole.info.is_spare = found.is_spare;
        let back_off = BackOff::new(SECOND, 16 * SECOND);
        let mut gpu = Self { index, source: found.source, slot, devices: vec![whole], retry_at: None, back_off };
        match found.identity {
            Ok(identity) => gpu.prepare(&identity, source, context),
            Err(_) => gpu.retry_at = Some(Time::MIN),
        }
        gpu
    }

    /// Names and schedules the GPU and its partitions, after an attach.
    fn prepare(&mut self, identity: &GpuIdentity, source: &mut dyn Source, context: &Context) {
        let partitions = identity.partitions.len().min(MAX_GPUS.into());
        self.devices.truncate(1 + partitions);
        let added = self.devices.len() - 1..partitions;
        self.devices.extend(added.map(|nth| DeviceSampler::new(self.slot, Some(nth), context)));
        for (position, device) in self.devices.iter_mut().enumerate() {
            let info = &mut device.info;
            info.bus_id.clone_from(&identity.bus_id);
            info.minor = identity.minor;
            if let Some(nth) = position.checked_sub(1) {
                let partition = &identity.partitions[nth];
                info.index = partition_index(self.index, nth as u16);
                info.parent = Some(self.index);
                info.instance = partition.instance;
                info.uuid.clone_from(&partition.uuid);
                info.name.clone_from(&partition.name);
            } else {
                info.uuid.clone_from(&identity.uuid);
                info.name.clone_from(&identity.name);
            }
            device.prepare(source, context);
        }
    }

    /// Probes every metric of the GPU and its partitions, for their [`GpuInfo::support`].
    pub(super) fn probe_all(&mut self, source: &mut dyn Source) -> Vec<GpuInfo> {
        let is_attached = self.retry_at.is_none();
        let probe = |device: &mut DeviceSampler| {
            let mut info = device.info.clone();
            info.set_support(
                |metric| if is_attached { device.read_mode(metric, source).map(drop) } else { Err(Absence::Lost) },
            );
            info
        };
        self.devices.iter_mut().map(probe).collect()
    }

    /// Sets a period for the GPU or partition with this index. While the GPU is lost, it is only noted.
    pub(super) fn set_period(
        &mut self,
        index: u16,
        metric: Metric,
        period: Option<Duration>,
        source: &mut dyn Source,
        context: &Context,
    ) -> Result<(), Error> {
        let device = self.devices.iter_mut().find(|device| device.info.index == index);
        let device = device.ok_or_else(|| no_such_gpu(index))?;
        if self.retry_at.is_none() && period.is_some() {
            device.read_mode(metric, source).map_err(|reason| no_such_metric(index, metric, reason))?;
        }
        device.request(metric, period);
        if self.retry_at.is_none() {
            device.schedule(metric, source, context);
        }
        Ok(())
    }

    pub(super) fn next_tick(&self) -> Time {
        self.retry_at.unwrap_or_else(|| self.devices.iter().map(DeviceSampler::next_tick).fold(Time::MAX, Time::min))
    }

    /// Probes the next group of each device's metrics, and says whether there was any.
    pub(super) fn probe_next(&mut self, source: &mut dyn Source, context: &Context) -> bool {
        self.devices.iter_mut().fold(false, |any, device| device.probe_next(source, context) | any)
    }

    /// Gives up on the backlog at the end, and returns how many metrics it held.
    pub(super) fn abandon_backlog(&mut self, now: Time, sink: &mut dyn Sink) -> u64 {
        let abandon = |device: &mut DeviceSampler| {
            device.declare_unlisted(now, sink);
            device.waiting().iter().count() as u64
        };
        if self.retry_at.is_none() { self.devices.iter_mut().map(abandon).sum() } else { 0 }
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.retry_at.is_none() && self.devices.iter().any(|device| !device.waiting().is_empty())
    }

    /// Adds what is due, or everything, to the backlog. A lost GPU is attached again first, if it is time to try.
    pub(super) fn collect(
        &mut self,
        source: &mut dyn Source,
        clock: &mut RoundClock<'_>,
        context: &Context,
        is_everything: bool,
        sink: &mut dyn Sink,
    ) -> Missed {
        if self.retry_at.take_if(|retry_at| clock.now.time >= *retry_at).is_some() {
            self.reattach(source, clock, context, sink);
        }
        let mut all = Missed::default();
        if self.retry_at.is_none() {
            for device in &mut self.devices {
                let missed = device.collect(clock.now.time, is_everything);
                all = Missed { ticks: all.ticks.max(missed.ticks), readings: all.readings + missed.readings };
            }
        }
        all
    }

    /// Reads a part of each device's backlog.
    pub(super) fn read(
        &mut self,
        part: Part,
        source: &mut dyn Source,
        clock: &mut RoundClock<'_>,
        context: &Context,
        sink: &mut dyn Sink,
    ) {
        if self.retry_at.is_some() {
            return;
        }
        let now = clock.now.time;
        let outcome = self.devices.iter_mut().try_for_each(|device| device.read(part, source, clock, context, sink));
        if outcome == Err(Lost) {
            self.mark_lost(now, sink);
        } else if self.back_off.has_failed() && (part == Part::NextTurn || !self.has_backlog()) {
            self.back_off.reset();
            self.devices[0].output(now, sink).event(EventKind::Recovered);
        }
    }

    fn reattach(
        &mut self,
        source: &mut dyn Source,
        clock: &mut RoundClock<'_>,
        context: &Context,
        sink: &mut dyn Sink,
    ) {
        let now = clock.now.time;
        if let Ok(identity) = source.attach(self.slot) {
            self.prepare(&identity, source, context);
            self.devices.iter_mut().for_each(|device| _ = device.probe(MetricSet::ALL, source, context));
            self.declare(now, context, sink);
        } else {
            self.mark_lost(now, sink);
        }
        clock.advance();
    }

    fn mark_lost(&mut self, now: Time, sink: &mut dyn Sink) {
        if !self.back_off.has_failed() {
            self.devices[0].output(now, sink).event(EventKind::Fault(Fault::Lost));
        }
        self.devices.iter_mut().for_each(|device| device.output(now, sink).forget_all(Absence::Lost));
        self.retry_at = Some(now.plus(self.back_off.next_wait_us()));
    }

    pub(super) fn declare(&mut self, now: Time, context: &Context, sink: &mut dyn Sink) {
        self.devices.iter_mut().for_each(|device| device.declare(now, &context.config, sink));
    }
}
