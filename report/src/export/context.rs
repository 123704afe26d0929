//! What a stream's declarations have said, for the exports to look up.

use std::collections::HashMap;
use std::sync::Arc;

use gpulse_core::stats::Span;
use gpulse_core::{Boundary, Metric, Record, Time, Unit};

use crate::options::SummaryOptions;

/// Past this many pids, those not declared again are forgotten. Live ones are declared every 30 s.
const MAX_COMMANDS: usize = 50_000;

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

/// The names of processes and of local metrics, already spelt for one format.
#[derive(Debug)]
pub(super) struct Names {
    spell: fn(&str) -> String,
    commands: HashMap<u32, Arc<str>>,
    older_commands: HashMap<u32, Arc<str>>,
    columns: HashMap<Metric, (String, Unit)>,
}

impl Names {
    pub(super) fn new(spell: fn(&str) -> String) -> Self {
        Self { spell, commands: HashMap::new(), older_commands: HashMap::new(), columns: HashMap::new() }
    }

    pub(super) fn note(&mut self, record: &Record<'_>) {
        match record {
            // One that has just ended may be declared once more, without its name.
            Record::Process(process) if !process.command.is_empty() => {
                if self.commands.len() >= MAX_COMMANDS {
                    self.older_commands = std::mem::take(&mut self.commands);
                }
                self.commands.insert(process.pid, (self.spell)(process.command).into());
            }
            Record::Column(column) => _ = self.columns.insert(column.metric, ((self.spell)(column.name), column.unit)),
            _ => {}
        }
    }

    pub(super) fn command(&self, pid: u32) -> Option<&Arc<str>> {
        self.commands.get(&pid).or_else(|| self.older_commands.get(&pid))
    }

    pub(super) fn column(&self, metric: Metric) -> Option<(&str, Unit)> {
        self.columns.get(&metric).map(|(name, unit)| (name.as_str(), *unit))
    }
}
