//! All that is kept of the inputs that have been read.

use std::collections::HashMap;

use gpulse_core::Time;

use super::columns::Columns;
use super::events::EventLog;
use super::input::Input;
use super::ledger::Ledger;
use super::losses::Losses;
use super::process::Processes;
use super::registry::GpuRegistry;
use super::task::Task;
use crate::phases::PhaseTable;
use crate::summary::InputSummary;

#[derive(Debug, Default)]
pub(super) struct Totals {
    pub(super) inputs: Vec<Input>,
    pub(super) registry: GpuRegistry,
    pub(super) columns: Columns,
    pub(super) processes: Processes,
    /// It takes the place of `processes`, if usage is asked for.
    pub(super) ledger: Option<Ledger>,
    pub(super) events: EventLog,
    pub(super) tasks: Vec<Task>,
    /// From a host, a pid and a start on that host's clock to the position in `tasks`.
    pub(super) task_positions: HashMap<(String, u32, Time), usize>,
    /// Those of each recording.
    pub(super) phases: Vec<PhaseTable>,
    pub(super) losses: Losses,
}

impl Totals {
    /// What to call the machine of an input's GPUs.
    pub(super) fn host(&self, input: usize) -> Option<String> {
        let InputSummary { host, name, .. } = &self.inputs.get(input)?.summary;
        let is_ambiguous = self.registry.has_many_machines;
        host.as_ref().or(name.as_ref().filter(|_| is_ambiguous)).cloned()
    }

    /// The part of its GPU's energy that falls to the process at this position, by its use of the SMs.
    pub(super) fn energy_share_j(&self, process: usize) -> Option<f64> {
        let device = self.registry.whole(self.processes.entries[process].device);
        Some(self.registry.devices[device].energy.totals.shares.as_ref()?.of(process)? / 1000.0)
    }

    pub(super) fn is_recorded(&self, device: usize) -> bool {
        self.inputs[self.registry.devices[device].input].clock.is_some()
    }
}
