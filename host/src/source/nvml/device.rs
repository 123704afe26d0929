//! A GPU or a MIG instance: which metrics it has, and which module reads each.

use std::sync::Arc;

use gpulse_core::{Absence, Metric, MetricSet};

use super::abi::Handle;
use super::calls::{Calls, Health};
use super::error::Error;
use super::gauges::{self, Gauges};
use super::gpm::{self, Gpm};
use super::history::{BUFFERS, History};
use super::library::Session;
use super::processes::{Processes, Workspace};
use crate::source::{Lost, Output, ReadMode, Request};

/// What the driver stops giving for a GPU once MIG is on.
const NON_MIG_METRICS: MetricSet =
    MetricSet::of(&[Metric::GPU_UTIL, Metric::MEM_UTIL, Metric::ENC_UTIL, Metric::DEC_UTIL]);

#[derive(Clone, Copy)]
pub(super) enum MigRole {
    /// A GPU with MIG off.
    Plain,
    /// A GPU with MIG on. Its processes are given once, on their instances.
    Parent,
    /// A MIG instance. Power, energy and all else that it shares are given once, on its parent.
    Instance { parent: Handle, id: Option<u32> },
}

pub(super) struct NvmlDevice {
    pub(super) handle: Handle,
    role: MigRole,
    gauges: Gauges,
    histories: [History; BUFFERS.len()],
    processes: Processes,
    gpm: Option<Result<Gpm, Error>>,
    health: Health,
}

impl NvmlDevice {
    pub(super) fn new(handle: Handle, role: MigRole) -> Self {
        Self {
            handle,
            role,
            gauges: Gauges::default(),
            histories: BUFFERS.each_ref().map(History::new),
            processes: Processes::new(),
            gpm: None,
            health: Health::default(),
        }
    }

    pub(super) fn probe(
        &mut self,
        session: &Arc<Session>,
        workspace: &mut Workspace,
        metric: Metric,
    ) -> Result<ReadMode, Absence> {
        if self.hidden_by_mig().contains(metric) {
            return Err(Absence::Partitioned);
        }
        let calls = Calls::new(session, self.handle);
        if let Some(drain_us) = self.probe_buffer(&calls, workspace, metric) {
            return Ok(ReadMode::Buffered { drain_us });
        }
        let outcome = if gpm::METRICS.contains(metric) {
            self.start_gpm(session).map_err(|error| error.for_id_argument().absence())?.probe(metric)
        } else if MetricSet::PROCESS.contains(metric) {
            self.processes.probe(&calls, workspace, metric)
        } else {
            let mut poll = self.gauges.poll(session, self.handle);
            match metric {
                // There is one counter, and it must not be taken for the GPU's where it includes a CPU.
                Metric::ENERGY if poll.is_on_a_module() => Err(Error::UNSUPPORTED),
                Metric::MODULE_ENERGY if !poll.is_on_a_module() => Err(Error::UNSUPPORTED),
                _ => poll.value(metric).map(drop),
            }
        };
        match outcome.map_err(Error::for_id_argument) {
            Err(error) if error.is_permanent() => Err(error.absence()),
            // Anything else may pass, or is a fault for `read` to find.
            _ => Ok(ReadMode::Polled),
        }
    }

    pub(super) fn read(
        &mut self,
        session: &Session,
        workspace: &mut Workspace,
        request: &Request,
        out: &mut Output<'_>,
    ) -> Result<(), Lost> {
        let mut calls = Calls::new(session, self.handle);
        // First, so that its window is as long as the request's clock says.
        if let Some(Ok(gpm)) = self.gpm.as_mut().filter(|_| request.polled.intersects(gpm::METRICS)) {
            gpm.read(&mut calls, request, out)?;
        }
        let mut poll = self.gauges.poll(session, self.handle);
        for metric in (request.polled - gpm::METRICS - MetricSet::PROCESS).iter() {
            let value = calls.classify(poll.value(metric))?;
            out.value(metric, poll.meaning(metric), value);
        }
        for history in self.histories.iter_mut().filter(|history| request.drained.contains(history.buffer.metric)) {
            history.drain(&mut calls, &mut workspace.scratch, &mut poll, request, out)?;
        }
        if request.polled.intersects(MetricSet::PROCESS) {
            self.processes.read(&mut calls, workspace, &mut poll, request, out)?;
        }
        if self.health.is_failing(&calls, request.clock.time) {
            // The few metrics that were asked for may be all that is broken.
            self.check_alive(session)?;
            self.health = Health::default();
        }
        Ok(())
    }

    /// Fails if the GPU has a handle but does not answer, as one that needs a reset may.
    pub(super) fn check_alive(&mut self, session: &Session) -> Result<(), Lost> {
        let mut calls = Calls::new(session, self.handle);
        let mut poll = self.gauges.poll(session, self.handle);
        for metric in [Metric::MEM_USED, Metric::GPU_UTIL, Metric::TEMPERATURE, Metric::POWER] {
            calls.classify(poll.value(metric))?.ok();
        }
        if calls.have_all_failed() { Err(Lost) } else { Ok(()) }
    }

    fn hidden_by_mig(&self) -> MetricSet {
        match self.role {
            MigRole::Plain => MetricSet::EMPTY,
            MigRole::Parent => NON_MIG_METRICS | MetricSet::PROCESS,
            MigRole::Instance { id, .. } => {
                let counters = if id.is_some() { gpm::METRICS } else { MetricSet::EMPTY };
                MetricSet::ALL - gauges::MEMORY - MetricSet::of(&[Metric::PROCESS_MEM_USED]) - counters
            }
        }
    }

    /// How often to drain the metric's buffer, if the GPU has one.
    fn probe_buffer(&mut self, calls: &Calls<'_>, workspace: &mut Workspace, metric: Metric) -> Option<i64> {
        let history = self.histories.iter_mut().find(|history| history.buffer.metric == metric)?;
        let epoch = &mut self.processes.util.epoch;
        match history.probe(calls, &mut workspace.scratch) {
            Ok(Some(seen)) => *epoch = Some(seen),
            Err(error) if error.is_permanent() => return None,
            // With no sample to show, it may be the metric itself that the GPU lacks.
            _ if self.gauges.poll(calls.api, self.handle).value(metric).is_err_and(Error::is_permanent) => return None,
            _ => {}
        }
        Some(history.buffer.drain_us)
    }

    fn start_gpm(&mut self, session: &Arc<Session>) -> Result<&Gpm, Error> {
        let (gpu, instance) = match self.role {
            MigRole::Instance { parent, id } => (parent, id),
            MigRole::Plain | MigRole::Parent => (self.handle, None),
        };
        self.gpm.get_or_insert_with(|| Gpm::start(session, gpu, instance)).as_ref().map_err(|error| *error)
    }
}
