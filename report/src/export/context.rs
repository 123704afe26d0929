//! What a stream's declarations have said, for the exports to look up.

use std::collections::HashMap;
use std::sync::Arc;

use gpulse_core::stats::Span;
use gpulse_core::{Boundary, Metric, Owner, Process, Record, Time, Unit};

use crate::options::SummaryOptions;
use crate::summary::ProcessOwner;

/// Past this many pids, those not declared again are forgotten. Live ones are declared every 30 s.
const MAX_PROCESSES: usize = 50_000;

/// From a stream's clock to Unix time, and which times are wanted.
#[derive(Debug)]
pub(super) struct Times {
    /// By the first clock, so that a step of the wall clock bends nothing.
    offset_us: Option<i64>,
    window: Span,
    /// Whether the times are made up, so that no instant is known.
    pub(super) are_relative: bool,
}

impl Times {
    pub(super) fn new(options: &SummaryOptions) -> Self {
        Self { offset_us: None, window: options.window(), are_relative: false }
    }

    pub(super) fn note(&mut self, record: &Record<'_>) {
        match record {
            Record::Clock(clock) => _ = self.offset_us.get_or_insert(clock.to_unix_us(Time::ZERO)),
            Record::Origin(origin) => self.are_relative = origin.has_relative_times(),
            _ => {}
        }
    }

    /// Another file has its own clock.
    pub(super) fn boundary(&mut self, boundary: Boundary) {
        self.offset_us.take_if(|_| boundary == Boundary::NewFile);
    }

    #[inline]
    pub(super) fn unix(&self, time: Time) -> Time {
        time.plus(self.offset_us.unwrap_or(0))
    }

    /// Whether a sample at this Unix time, or at none, is to be written.
    #[inline]
    pub(super) fn wants(&self, unix: Option<Time>) -> bool {
        unix.is_none_or(|time| self.window.contains(time))
    }

    /// The cell for a Unix time.
    #[inline]
    pub(super) fn known_us(&self, unix: Option<Time>) -> Option<i64> {
        unix.filter(|_| !self.are_relative).map(Time::as_us)
    }
}

/// The names under which an export gives a process's owner, in the order of [`ProcessNames::owner`].
pub(super) const OWNER_FIELDS: [&str; 4] = ["user", "label", "job_id", "container"];

/// What a process is called, and whose it is.
#[derive(Clone, Debug, Default)]
pub(super) struct ProcessNames {
    start: Option<u64>,
    pub(super) command: String,
    pub(super) owner: [Option<String>; 4],
}

/// The names of processes and of local metrics, already spelt for one format.
#[derive(Debug)]
pub(super) struct Names {
    spell: fn(&str) -> String,
    processes: HashMap<u32, Arc<ProcessNames>>,
    older_processes: HashMap<u32, Arc<ProcessNames>>,
    columns: HashMap<Metric, (String, Unit)>,
}

impl Names {
    pub(super) fn new(spell: fn(&str) -> String) -> Self {
        Self { spell, processes: HashMap::new(), older_processes: HashMap::new(), columns: HashMap::new() }
    }

    pub(super) fn note(&mut self, record: &Record<'_>) {
        match record {
            // One that has just ended may be declared once more, without its name.
            Record::Process(process) if !process.command.is_empty() => self.declare(process),
            Record::Column(column) => _ = self.columns.insert(column.metric, ((self.spell)(column.name), column.unit)),
            _ => {}
        }
    }

    fn declare(&mut self, &Process { pid, start, command, owner, .. }: &Process<'_>) {
        // A declaration with no owner leaves the last one standing.
        let known = self.process(pid).filter(|known| start.is_none() || known.start == start);
        let owner = if owner == Owner::UNKNOWN {
            known.map(|known| known.owner.clone()).unwrap_or_default()
        } else {
            let ProcessOwner { user, label, job_id, container, .. } = owner.into();
            [user, label, job_id, container].map(|text| text.as_deref().map(self.spell))
        };
        if self.processes.len() >= MAX_PROCESSES {
            self.older_processes = std::mem::take(&mut self.processes);
        }
        self.processes.insert(pid, Arc::new(ProcessNames { start, command: (self.spell)(command), owner }));
    }

    /// Another file's pids are its own.
    pub(super) fn boundary(&mut self, boundary: Boundary) {
        if boundary == Boundary::NewFile {
            self.processes.clear();
            self.older_processes.clear();
        }
    }

    pub(super) fn process(&self, pid: u32) -> Option<&Arc<ProcessNames>> {
        self.processes.get(&pid).or_else(|| self.older_processes.get(&pid))
    }

    pub(super) fn column(&self, metric: Metric) -> Option<(&str, Unit)> {
        self.columns.get(&metric).map(|(name, unit)| (name.as_str(), *unit))
    }
}
