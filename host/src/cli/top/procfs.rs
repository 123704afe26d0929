//! What the screen shows of a process and a recording never holds: its command line, its CPU use and its age.

use std::collections::HashMap;

use gpulse_core::{MILLISECOND, Time};

use crate::clock;
use crate::sys::Lookups;
use crate::sys::procfs::{self, Stat};

/// The kernel counts CPU time in ticks of 10 ms, so a shorter window says little.
const SHORTEST_WINDOW_US: i64 = 100 * MILLISECOND;

/// A pid, and the ticks from boot to its start.
pub(super) type ProcessId = (u32, u64);

#[derive(Debug)]
pub(super) struct Details {
    /// `None` until it has been read, which can take any time if the process is stuck in the driver.
    pub(super) command_line: Option<String>,
    /// One core is 100.
    pub(super) cpu_percent: Option<f64>,
    pub(super) started: Time,
    /// Its CPU time so far, and when that was read.
    cpu: Option<(Time, i64)>,
}

impl Details {
    fn read_cpu(&mut self, (pid, start): ProcessId) {
        let now = clock::now();
        if self.cpu.is_some_and(|(then, _)| now.since(then) < SHORTEST_WINDOW_US) {
            return;
        }
        let stat = Stat::of(pid).filter(|stat| stat.start == start);
        let cpu = stat.map(|stat| (now, procfs::ticks_to_us(stat.own_ticks)));
        let share = |((then, before_us), (now, after_us)): ((Time, i64), (Time, i64))| {
            100.0 * (after_us - before_us) as f64 / now.since(then) as f64
        };
        self.cpu_percent = self.cpu.zip(cpu).map(share);
        self.cpu = cpu;
    }
}

#[derive(Debug)]
pub(super) struct ProcessReader {
    details: HashMap<ProcessId, Details>,
    command_lines: Lookups<(ProcessId, String)>,
}

impl ProcessReader {
    pub(super) fn new() -> Self {
        Self { details: HashMap::new(), command_lines: Lookups::new("gpulse-command") }
    }

    pub(super) fn get(&self, id: ProcessId) -> Option<&Details> {
        self.details.get(&id)
    }

    /// Reads these processes and forgets all others. It waits until `deadline` for the command lines of new ones.
    pub(super) fn read(&mut self, ids: impl Iterator<Item = ProcessId>, deadline: Time) {
        let mut before = std::mem::take(&mut self.details);
        for id in ids {
            if !self.details.contains_key(&id) {
                let mut details = before.remove(&id).unwrap_or_else(|| self.start_reading(id));
                details.read_cpu(id);
                self.details.insert(id, details);
            }
        }
        self.take_command_lines(deadline);
    }

    pub(super) fn take_command_lines(&mut self, deadline: Time) {
        while let Some((id, line)) = self.command_lines.next(deadline) {
            if let Some(details) = self.details.get_mut(&id) {
                details.command_line = Some(line).filter(|line| !line.is_empty());
            }
        }
    }

    fn start_reading(&mut self, id @ (pid, start): ProcessId) -> Details {
        self.command_lines.start(move || (id, procfs::strings(pid, "cmdline").join(" ").trim_end().to_owned()));
        let age_us = clock::since_boot_us() - procfs::ticks_to_us(start);
        Details { command_line: None, cpu_percent: None, started: clock::now().plus(-age_us), cpu: None }
    }
}
