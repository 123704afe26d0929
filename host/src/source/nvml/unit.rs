//! One thing that has metrics, a GPU or a MIG instance: which it has, and which part of this module reads each.

use std::sync::Arc;

use gpulse_core::{Absence, Metric, MetricSet};

use super::abi::Handle;
use super::error::Error;
use super::gauges::{self, Gauges};
use super::gpm::{self, Gpm};
use super::history::{BUFFERS, History};
use super::library::Session;
use super::link::{Health, Link};
use super::processes::{Processes, Room};
use crate::source::{Lost, Output, Request, Supply};

/// What the driver stops giving for a GPU once MIG is on.
const UNDIVIDED_ONLY: MetricSet =
    MetricSet::of(&[Metric::GPU_UTIL, Metric::MEM_UTIL, Metric::ENC_UTIL, Metric::DEC_UTIL]);

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Whole,
    /// A GPU with MIG on. Its processes are given once, on their instances.
    Divided,
    /// A MIG instance. Power, energy and all else that it shares are given once, on its parent.
    Instance {
        parent: Handle,
        id: Option<u32>,
    },
}

pub(super) struct Unit {
    pub(super) handle: Handle,
    shape: Shape,
    gauges: Gauges,
    histories: [History; BUFFERS.len()],
    processes: Processes,
    gpm: Option<Result<Gpm, Error>>,
    health: Health,
}

impl Unit {
    pub(super) fn new(handle: Handle, shape: Shape) -> Self {
        Self {
            handle,
            shape,
            gauges: Gauges::default(),
            histories: BUFFERS.each_ref().map(History::new),
            processes: Processes::new(),
            gpm: None,
            health: Health::default(),
        }
    }

    pub(super) fn probe(&mut self, session: &Arc<Session>, room: &mut Room, metric: Metric) -> Result<Supply, Absence> {
        if self.hidden_by_mig().contains(metric) {
            return Err(Absence::Partitioned);
        }
        let link = Link::new(session, self.handle);
        if let Some(drain_us) = self.probe_buffer(&link, room, metric) {
            return Ok(Supply::Buffered { drain_us });
        }
        let outcome = if gpm::METRICS.contains(metric) {
            self.start_gpm(session).map_err(|error| error.of_an_id().absence())?.probe(metric)
        } else if MetricSet::PROCESS.contains(metric) {
            self.processes.probe(&link, room, metric)
        } else {
            let mut poll = self.gauges.poll(session, self.handle);
            match metric {
                // There is one counter, and it must not be taken for the GPU's where it includes a CPU.
                Metric::ENERGY if poll.is_on_a_module() => Err(Error::UNSUPPORTED),
                Metric::MODULE_ENERGY if !poll.is_on_a_module() => Err(Error::UNSUPPORTED),
                _ => poll.value(metric).map(drop),
            }
        };
        match outcome.map_err(Error::of_an_id) {
            Err(error) if error.is_permanent() => Err(error.absence()),
            // Anything else may pass, or is a fault for `read` to find.
            _ => Ok(Supply::Polled),
        }
    }

    pub(super) fn read(
        &mut self,
        session: &Session,
        room: &mut Room,
        request: &Request,
        out: &mut Output<'_>,
    ) -> Result<(), Lost> {
        let mut link = Link::new(session, self.handle);
        // First, so that its window is as long as the request's clock says.
        if let Some(Ok(gpm)) = self.gpm.as_mut().filter(|_| request.polled.intersects(gpm::METRICS)) {
            gpm.read(&mut link, request, out)?;
        }
        let mut poll = self.gauges.poll(session, self.handle);
        for metric in (request.polled - gpm::METRICS - MetricSet::PROCESS).iter() {
            let value = link.judge(poll.value(metric))?;
            out.value(metric, poll.meaning(metric), value);
        }
        for history in self.histories.iter_mut().filter(|history| request.drained.contains(history.buffer.metric)) {
            history.drain(&mut link, &mut room.scratch, &mut poll, request, out)?;
        }
        if request.polled.intersects(MetricSet::PROCESS) {
            self.processes.read(&mut link, room, &mut poll, request, out)?;
        }
        if self.health.is_failing(&link, request.clock.time) {
            // The few metrics that were asked for may be all that is broken.
            self.check_pulse(session)?;
            self.health = Health::default();
        }
        Ok(())
    }

    /// Fails if the GPU has a handle but does not answer, as one that needs a reset may.
    pub(super) fn check_pulse(&mut self, session: &Session) -> Result<(), Lost> {
        let mut link = Link::new(session, self.handle);
        let mut poll = self.gauges.poll(session, self.handle);
        for metric in [Metric::MEM_USED, Metric::GPU_UTIL, Metric::TEMPERATURE, Metric::POWER] {
            link.judge(poll.value(metric))?.ok();
        }
        if link.is_mute() { Err(Lost) } else { Ok(()) }
    }

    fn hidden_by_mig(&self) -> MetricSet {
        match self.shape {
            Shape::Whole => MetricSet::EMPTY,
            Shape::Divided => UNDIVIDED_ONLY | MetricSet::PROCESS,
            Shape::Instance { id, .. } => {
                let counters = if id.is_some() { gpm::METRICS } else { MetricSet::EMPTY };
                MetricSet::ALL - gauges::MEMORY - MetricSet::of(&[Metric::PROCESS_MEM_USED]) - counters
            }
        }
    }

    /// How often to drain the metric's buffer, if the GPU has one.
    fn probe_buffer(&mut self, link: &Link<'_>, room: &mut Room, metric: Metric) -> Option<i64> {
        let history = self.histories.iter_mut().find(|history| history.buffer.metric == metric)?;
        let epoch = &mut self.processes.attribution.epoch;
        match history.probe(link, &mut room.scratch) {
            Ok(Some(seen)) => *epoch = Some(seen),
            Err(error) if error.is_permanent() => return None,
            // With no sample to show, it may be the metric itself that the GPU lacks.
            _ if self.gauges.poll(link.api, self.handle).value(metric).is_err_and(Error::is_permanent) => return None,
            _ => {}
        }
        Some(history.buffer.drain_us)
    }

    fn start_gpm(&mut self, session: &Arc<Session>) -> Result<&Gpm, Error> {
        let (gpu, instance) = match self.shape {
            Shape::Instance { parent, id } => (parent, id),
            Shape::Whole | Shape::Divided => (self.handle, None),
        };
        self.gpm.get_or_insert_with(|| Gpm::start(session, gpu, instance)).as_ref().map_err(|error| *error)
    }
}
