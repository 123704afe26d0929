//! The formats that have no header of names: the default table, and `-L`.

use gpulse_core::{Metric, Observation, Reading};

use crate::line::{ListLine, TableLine, usual_meaning};
use crate::log::outcome::{Flaw, Format};
use crate::log::row::{Row, Scanned, push_identity, push_name};

#[derive(Debug, Default)]
pub(super) struct SmiTableScanner {
    /// The GPU whose second line is due, with its count of memory errors.
    awaited: Option<(u16, Option<i64>)>,
    pub(super) has_banner: bool,
}

impl SmiTableScanner {
    /// `None` for a line that belongs to neither format.
    pub(super) fn scan(&mut self, text: &str, row: &mut Row) -> Option<Scanned> {
        // `set -x` puts a plus and a space before a command.
        if !text.starts_with(['|', '+']) || text.starts_with("+ ") {
            return ListLine::parse(text).map(|line| take_list_line(line, row));
        }
        let Some(line) = TableLine::parse(text) else {
            self.awaited = None;
            let is_cut = self.has_banner && !text.ends_with('|');
            return Some(Scanned::Skipped(if is_cut { Flaw::Cut } else { Flaw::Foreign }));
        };
        Some(self.take_table_line(line, row))
    }

    fn take_table_line(&mut self, line: TableLine<'_>, row: &mut Row) -> Scanned {
        match line {
            TableLine::Banner(driver) => {
                self.has_banner = true;
                self.awaited = None;
                row.reset(Format::Table, None);
                push_name(&mut row.driver, driver);
            }
            TableLine::Gpu { index, name, bus_id, ecc_uncorrected } => {
                self.awaited = Some((index, ecc_uncorrected));
                begin(row, Format::Table, index);
                push_identity(&mut row.name, name);
                push_identity(&mut row.bus_id, bus_id);
            }
            TableLine::Readings(readings) => {
                let Some((index, ecc_uncorrected)) = self.awaited.take() else { return Scanned::Skipped(Flaw::Cut) };
                begin(row, Format::Table, index);
                let ecc = ecc_uncorrected.map(|count| (Metric::ECC_UNCORRECTED, Ok(count)));
                row.values
                    .extend(readings.into_iter().chain(ecc).map(|(metric, reading)| observation(metric, reading)));
            }
            TableLine::Process { gpu, pid, command, mem_used } => {
                begin(row, Format::Table, gpu);
                row.pid = Some(pid);
                push_name(&mut row.command, command);
                row.values.push(observation(Metric::PROCESS_MEM_USED, mem_used));
            }
            TableLine::Frame => return Scanned::Nothing,
        }
        Scanned::Row
    }
}

fn take_list_line(line: ListLine<'_>, row: &mut Row) -> Scanned {
    let ListLine::Gpu { index, name, uuid } = line else { return Scanned::Nothing };
    begin(row, Format::List, index);
    push_identity(&mut row.name, name);
    push_identity(&mut row.uuid, uuid);
    Scanned::Row
}

fn begin(row: &mut Row, format: Format, index: u16) {
    row.reset(format, None);
    row.index = Some(index);
}

fn observation(metric: Metric, reading: Reading) -> Observation {
    Observation::new(metric, usual_meaning(metric), reading)
}
