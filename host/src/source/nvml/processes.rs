//! The metrics of the processes on one GPU or MIG instance.

use gpulse_core::{Absence, Metric, MetricSet};

use super::calls::Calls;
use super::error::Error;
use super::gauges::Poll;
use super::lone_process::LoneProcess;
use super::process_lists::{GpuProcess, MAX_PROCESSES, ProcessLists};
use super::process_util::{ProcessUtil, Validity};
use super::scratch::Scratch;
use crate::source::{Deferral, Lost, Output, Request, SHARES};

/// The buffers that all GPUs share, since they are read one at a time.
pub(super) struct Workspace {
    pub(super) scratch: Scratch,
    /// Those that are listed, with room for one that has just left.
    processes: Vec<GpuProcess>,
}

impl Workspace {
    pub(super) fn new() -> Self {
        Self { scratch: Scratch::new(), processes: Vec::with_capacity(MAX_PROCESSES + 1) }
    }
}

pub(super) struct Processes {
    lists: ProcessLists,
    pub(super) util: ProcessUtil,
    lone: Option<LoneProcess>,
}

impl Processes {
    pub(super) fn new() -> Self {
        Self { lists: ProcessLists::new(), util: ProcessUtil::new(), lone: None }
    }

    pub(super) fn probe(&mut self, calls: &Calls<'_>, workspace: &mut Workspace, metric: Metric) -> Result<(), Error> {
        self.lists.list(calls, &mut workspace.scratch, &mut workspace.processes)?;
        if SHARES.contains(metric) { self.util.probe(calls) } else { Ok(()) }
    }

    pub(super) fn read(
        &mut self,
        calls: &mut Calls<'_>,
        workspace: &mut Workspace,
        poll: &mut Poll<'_>,
        request: &Request,
        out: &mut Output<'_>,
    ) -> Result<(), Lost> {
        let Workspace { scratch, processes } = workspace;
        let now = request.clock.time;
        let mut wanted = request.polled & MetricSet::PROCESS;
        let listed = self.lists.list(calls, scratch, processes);
        if let Err(reason) = calls.classify(listed)? {
            out.processes_unknown(wanted, reason);
            return Ok(());
        }
        self.util.remember(processes);
        let was_alone = LoneProcess::follow(&mut self.lone, processes, now).filter(|lone| !lone.put_off.is_empty());
        let mut shares = wanted & SHARES | was_alone.map_or(MetricSet::EMPTY, |lone| lone.put_off);
        let gpu_util = || poll.value(Metric::GPU_UTIL).ok();
        if let Some(lone) = self.lone.as_mut().filter(|lone| lone.can_wait(now, request.deferral, gpu_util)) {
            lone.put_off = lone.put_off | std::mem::take(&mut shares);
            if request.deferral == Deferral::WhileSteady {
                self.util.skip_to(now);
            }
        }
        wanted = (wanted - SHARES) | shares;
        let mut measured = Ok(true);
        if !shares.is_empty() {
            // The driver still has the last window of a process that has left.
            let left = was_alone.and_then(|lone| insert_if_missing(lone.pid, processes));
            let result = self.util.measure(calls, scratch, poll, request.clock, processes);
            measured = calls.classify(result)?;
            if let Some(GpuProcess { pid, percents: Some(percents), .. }) = left.map(|index| processes.remove(index)) {
                let values = SHARES.iter().zip(percents).filter(|&(metric, _)| shares.contains(metric));
                values.for_each(|(metric, percent)| out.last_of_process(pid, metric, i64::from(percent) * 1000));
            }
            if let (Some(lone), [process], Ok(true)) = (&mut self.lone, &processes[..], measured) {
                lone.note_measured(now, process);
            }
        }
        match measured {
            Ok(false) => wanted = wanted - shares,
            Ok(true) if self.util.validity == Validity::Refuted => measured = Err(Absence::Unattributable),
            _ => {}
        }
        for (process, metric) in processes.iter().flat_map(|process| wanted.iter().map(move |metric| (process, metric)))
        {
            let value = match SHARES.iter().position(|share| share == metric) {
                Some(share) => measured.map(|_| i64::from(process.percents.unwrap_or_default()[share]) * 1000),
                // A driver that cannot match a container's pid finds no memory under it.
                None if process.bytes == Some(0) && self.util.validity != Validity::Confirmed => {
                    Err(Absence::Unattributable)
                }
                None => process.bytes.ok_or(Absence::NotAvailable),
            };
            out.process(process.pid, "", metric, value);
        }
        if !wanted.is_empty() {
            out.end_of_processes();
        }
        Ok(())
    }
}

/// Adds a process to a list that is in order of pid, and returns its position; `None` if it was there.
fn insert_if_missing(pid: u32, processes: &mut Vec<GpuProcess>) -> Option<usize> {
    let index = processes.binary_search_by_key(&pid, |process| process.pid).err()?;
    processes.insert(index, GpuProcess { pid, bytes: None, percents: None });
    Some(index)
}
