//! One row, as the reader gives it.

use gpulse_core::engine::Observations;
use gpulse_core::{Metric, Observation, Process, Reading, SECOND, Time};

use crate::line::{DateOrder, Dialect, Timestamp};

/// One line of data. Text that it does not have is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row<'a> {
    /// The program that printed it.
    pub dialect: Dialect,
    /// Its timestamp, as printed. See [`time`](Self::time).
    pub stamp: Option<Timestamp>,
    /// The GPU's index.
    pub index: Option<u16>,
    /// The GPU's model.
    pub name: &'a str,
    /// The GPU's UUID.
    pub uuid: &'a str,
    /// The GPU's PCI address.
    pub bus_id: &'a str,
    /// The process. pmon's row for an idle GPU has none.
    pub pid: Option<u32>,
    /// The process's name.
    pub command: &'a str,
    /// A value for each column that has a metric, in steps of its unit's [`scale`](gpulse_core::Unit::scale).
    pub values: &'a [Observation],
}

impl Row<'_> {
    pub(super) const fn empty(dialect: Dialect) -> Self {
        Self { dialect, stamp: None, index: None, name: "", uuid: "", bus_id: "", pid: None, command: "", values: &[] }
    }

    /// Its value of a metric, or the reason that it has none; `None` if there is no such column.
    pub fn get(&self, metric: Metric) -> Option<Reading> {
        self.values.iter().find(|value| value.metric == metric).map(|value| value.value)
    }

    /// Its timestamp as Unix time, if it names a day. `nvidia-smi` prints local time with no zone, which is taken as UTC.
    pub fn time(&self) -> Option<Time> {
        let offset_s = match self.stamp? {
            Timestamp::Civil(date, time) if date.is_certain() && time.has_seconds => time.offset_s.unwrap_or(0),
            Timestamp::Unix(_) => 0,
            _ => return None,
        };
        Some(Time::from_us(self.stamp?.face_value_us(DateOrder::DayFirst)).plus(-i64::from(offset_s) * SECOND))
    }
}

/// For [`OwnedEngine::push_row`](gpulse_core::engine::OwnedEngine::push_row).
impl<'a> From<Row<'a>> for Observations<'a> {
    fn from(row: Row<'a>) -> Self {
        let mut observations = Self::default();
        observations.index = row.index;
        observations.name = row.name;
        observations.uuid = row.uuid;
        observations.bus_id = row.bus_id;
        observations.process = row.pid.map(|pid| Process::new(pid, row.command));
        let is_idle = row.pid.is_none() && matches!(row.dialect, Dialect::Pmon | Dialect::Apps);
        observations.values = if is_idle { &[] } else { row.values };
        observations
    }
}
