//! One whole GPU with its partitions: attached and read, or lost and tried again.

use std::time::Duration;

use gpulse_core::{Absence, Clock, EventKind, Fault, Metric, SECOND, Sink, Time};

use super::device::{Context, DeviceSampler};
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

    /// Reads what is due, or everything, and returns how many ticks were missed.
    pub(super) fn poll(
        &mut self,
        source: &mut dyn Source,
        clock: Clock,
        context: &Context,
        is_everything: bool,
        sink: &mut dyn Sink,
    ) -> u64 {
        let now = clock.time;
        if self.retry_at.is_some_and(|retry_at| now < retry_at) {
            return 0;
        }
        let outcome = self.reattach(source, now, context, sink).and_then(|()| {
            let read = |device: &mut DeviceSampler| device.read(source, clock, context.since, is_everything, sink);
            self.devices.iter_mut().map(read).try_fold(0, |most, missed| Ok(missed?.max(most)))
        });
        if outcome.is_err() {
            self.mark_lost(now, sink);
        } else if self.back_off.has_failed() {
            self.back_off.reset();
            self.devices[0].output(now, sink).event(EventKind::Recovered);
        }
        outcome.unwrap_or(0)
    }

    fn reattach(
        &mut self,
        source: &mut dyn Source,
        now: Time,
        context: &Context,
        sink: &mut dyn Sink,
    ) -> Result<(), Lost> {
        if self.retry_at.take().is_some() {
            let identity = source.attach(self.slot).map_err(|_| Lost)?;
            self.prepare(&identity, source, context);
            self.declare(now, context, sink);
        }
        Ok(())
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
