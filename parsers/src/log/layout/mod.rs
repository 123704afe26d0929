//! The columns under one header, and the reading of a row by them.

mod fast;
mod names;

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Absence, Meaning, Metric, MetricSet, Observation, Reading, Unit};

pub(super) use self::names::{LocalColumn, local_index};
use self::names::{distinct_fields, local_metric};
use super::header::Header;
use super::outcome::{Flaw, Format, Limit};
use super::row::{Row, is_identity, push_cell};
use crate::line::{Cell, Dialect, Field, Measure, Notation, Number, Separator, Timestamp};

#[derive(Clone, Copy, Debug)]
enum Column {
    /// Anything but readings.
    Field(Field),
    Readings(Readings),
}

#[derive(Clone, Copy, Debug)]
struct Readings {
    metric: Metric,
    meaning: Meaning,
    /// That of cells with no unit of their own.
    measure: Measure,
}

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) format: Format,
    /// That of its last row, or else of its header.
    pub(super) separator: Separator,
    columns: Vec<Column>,
    /// A row needs no cells for the nameless columns that a spreadsheet leaves at the end.
    named: usize,
    /// Whether a bit of the throttle reasons comes from each of several columns.
    has_throttle_words: bool,
    has_command: bool,
    /// See [`Row::has_usual_values`].
    has_usual_values: bool,
    pub(super) has_rows: bool,
    /// Once a row has named its day, a timestamp without one has been cut.
    has_days: bool,
}

impl Layout {
    pub(super) fn new(header: &Header<'_>, locals: &mut Vec<LocalColumn>) -> Result<Self, Limit> {
        Limit::Columns.check(header.headings.len())?;
        let format = match header.dialect {
            Dialect::Query => Format::QueryGpu,
            Dialect::Apps => Format::QueryComputeApps,
            Dialect::Dmon => Format::Dmon,
            Dialect::Pmon => Format::Pmon,
            Dialect::Gpulse => Format::Csv,
        };
        let fields = distinct_fields(&header.headings);
        let columns = header.headings.iter().zip(&fields).map(|(heading, &field)| {
            let measure = heading.measure.unwrap_or(Measure::of(Unit::Number));
            Ok(Column::Readings(match field {
                Field::Metric { metric, meaning, .. } => Readings { metric, meaning, measure },
                Field::Other => {
                    let metric = local_metric(heading.name, measure.unit(), format.lists_processes(), locals)?;
                    Readings { metric, meaning: Meaning::Point, measure }
                }
                field => return Ok(Column::Field(field)),
            }))
        });
        Ok(Self {
            format,
            separator: header.separator,
            columns: columns.collect::<Result<_, Limit>>()?,
            named: header.headings.iter().rposition(|heading| !heading.name.is_empty()).map_or(0, |last| last + 1),
            has_throttle_words: fields.iter().any(|field| matches!(field, Field::ThrottleReason(_))),
            has_command: fields.contains(&Field::Command),
            has_usual_values: !fields.iter().any(|field| match field {
                Field::Metric { metric, .. } => MetricSet::PROCESS.contains(*metric),
                field => matches!(field, Field::Other | Field::Pid),
            }),
            has_rows: false,
            has_days: false,
        })
    }

    /// Takes the units of columns that have no metric from the second header line of a monitor.
    pub(super) fn take_units<'a>(&mut self, units: impl Iterator<Item = &'a str>, locals: &mut [LocalColumn]) {
        for (column, symbol) in self.columns.iter_mut().zip(units).filter(|_| !self.has_rows) {
            if let (Column::Readings(readings), Some(measure)) = (column, Measure::parse(symbol))
                && let Some(local) = local_index(readings.metric).and_then(|index| locals.get_mut(index))
            {
                readings.measure = measure;
                local.unit = measure.unit();
            }
        }
    }

    /// Whether a line could pass for one of its rows and be none: any text may, or Unix seconds for a lone number.
    pub(super) fn might_misread(&self, line: &str) -> bool {
        self.named < 2 && line.len() >= 10 && !line.contains(' ') || !self.columns.iter().any(Column::is_strict)
    }

    /// Whether a date before a row would pass for part of its first cell.
    pub(super) fn opens_with_text(&self) -> bool {
        !self.columns.first().is_some_and(Column::is_strict)
    }

    pub(super) fn opens_with_time(&self) -> bool {
        matches!(self.columns.first(), Some(Column::Field(Field::Time)))
    }

    /// Fills in `row`, which has been reset, from a line that has a cell for every column from `first` on.
    pub(super) fn read(&mut self, line: &str, separator: Separator, first: usize, row: &mut Row) -> Result<(), Flaw> {
        let mut cells = separator.cells(line);
        let mut throttle = Err(Absence::NotAvailable);
        for (index, column) in self.columns.iter().enumerate().skip(first) {
            let cell = match column {
                Column::Field(Field::Command) if self.format != Format::Csv => {
                    // pmon prints no name for a process that it may not look at.
                    let blank = (self.format == Format::Pmon).then_some("");
                    cells.next_leaving(self.columns.len() - index - 1).or(blank)
                }
                _ => cells.next(),
            };
            let read = cell.map(|cell| self.read_cell(cell, column, line, separator, &mut throttle, row));
            match read {
                Some(Ok(())) => {}
                None if index >= self.named => {}
                None => return Err(self.flaw(line, separator, None)),
                Some(Err(expected)) => {
                    return Err(self.flaw(line, separator, Some(Flaw::BadCell { cell: index + 1, expected })));
                }
            }
        }
        if cells.any(|cell| !cell.is_empty()) {
            return Err(self.flaw(line, separator, None));
        }
        self.complete(row, throttle);
        self.separator = separator;
        row.has_semicolons = separator == Separator::Semicolon;
        Ok(())
    }

    /// On failure, says what the cell should have been.
    #[inline]
    fn read_cell(
        &self,
        cell: &str,
        column: &Column,
        line: &str,
        separator: Separator,
        throttle: &mut Reading,
        row: &mut Row,
    ) -> Result<(), &'static str> {
        match *column {
            Column::Readings(ref readings) => self.read_value(cell, readings, separator, row),
            Column::Field(Field::ThrottleReason(bit)) => read_throttle(cell, bit, throttle),
            Column::Field(field) => self.read_field(cell, field, line, row),
        }
    }

    /// A wrong count of cells is the likelier cause of a cell that does not suit its column.
    #[cold]
    fn flaw(&self, line: &str, separator: Separator, bad_cell: Option<Flaw>) -> Flaw {
        let found = separator.cells(line).count();
        let count = Flaw::CellCount { found, expected: self.named };
        bad_cell.filter(|_| found == self.named || self.has_command).unwrap_or(count)
    }

    #[inline]
    fn complete(&mut self, row: &mut Row, throttle: Reading) {
        if self.has_throttle_words {
            row.values.push(Observation::new(Metric::THROTTLE_REASONS, Meaning::Point, throttle));
        }
        if self.format == Format::Csv && row.pid.is_some() {
            row.values.iter_mut().for_each(give_to_process);
        }
        self.has_rows = true;
        row.has_usual_values = self.has_usual_values;
        self.has_days |= row.stamp.is_some_and(Timestamp::names_a_day);
    }

    fn read_value(&self, cell: &str, of: &Readings, separator: Separator, row: &mut Row) -> Result<(), &'static str> {
        let unit = of.measure.unit();
        let notation = match separator {
            Separator::Semicolon if of.measure.is_whole() => Notation::AnyGroups,
            Separator::Comma if unit == Unit::Number => Notation::CommaGroups,
            _ if of.measure.is_whole() => Notation::CommaGroups,
            _ => Notation::Decimal,
        };
        let reading = match Cell::parse(cell, notation) {
            Cell::Number(number, measure) => return of.read_number(number, measure, row),
            Cell::Absent(absence) => Err(absence),
            Cell::Empty if self.format == Format::Csv => return Ok(()),
            Cell::Empty => Err(Absence::NotAvailable),
            Cell::Mask(bits) if of.metric == Metric::THROTTLE_REASONS => Ok(bits as i64),
            Cell::State(level) if of.metric == Metric::PSTATE => Ok(level.into()),
            // Nothing says that a column with no metric is numeric, except that all of a monitor's are.
            _ if of.metric.is_local() && !self.format.is_monitor() => return Ok(()),
            _ => return Err("a number"),
        };
        of.push(reading, row);
        Ok(())
    }

    #[inline]
    fn read_field(&self, cell: &str, field: Field, line: &str, row: &mut Row) -> Result<(), &'static str> {
        match field {
            Field::Time => self.read_time(Timestamp::parse(cell), row)?,
            Field::Index => row.index = whole(cell).ok_or("the index of a GPU")?,
            Field::Microseconds if cell.is_empty() => {}
            Field::Microseconds => row.stamp = Some(Timestamp::Unix(microseconds(cell)?)),
            Field::Parent => row.parent = whole(cell).ok_or("the index of a GPU")?,
            // No system has pids as large as Unix times, which a script may have put before the row.
            Field::Pid => row.pid = whole(cell).filter(|pid| *pid < Some(1_000_000_000)).ok_or("a pid")?,
            Field::Command => self.read_text(cell, line, &mut row.command),
            _ if !is_identity(cell) => {}
            Field::Name => self.read_text(cell, line, &mut row.name),
            Field::Uuid => self.read_text(cell, line, &mut row.uuid),
            Field::BusId => self.read_text(cell, line, &mut row.bus_id),
            Field::Serial => self.read_text(cell, line, &mut row.serial),
            Field::Driver => self.read_text(cell, line, &mut row.driver),
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn read_time(&self, stamp: Option<Timestamp>, row: &mut Row) -> Result<(), &'static str> {
        let is_cut = |stamp: &Timestamp| !stamp.names_a_day() && self.has_days && self.time_columns() == 1;
        let stamp = stamp.filter(|stamp| !is_cut(stamp)).ok_or("a timestamp")?;
        match &mut row.stamp {
            Some(earlier) => *earlier = earlier.join(stamp),
            none => *none = Some(stamp),
        }
        Ok(())
    }

    fn time_columns(&self) -> usize {
        self.columns.iter().filter(|column| matches!(column, Column::Field(Field::Time))).count()
    }

    /// gpulse's CSV puts an apostrophe before text that a spreadsheet would take for a formula.
    #[inline]
    fn read_text(&self, cell: &str, line: &str, to: &mut String) {
        push_cell(to, cell.strip_prefix('\'').filter(|_| self.format == Format::Csv).unwrap_or(cell), line);
    }
}

impl Readings {
    #[inline]
    fn read_number(&self, number: Number, own: Option<Measure>, row: &mut Row) -> Result<(), &'static str> {
        let measure = match own {
            Some(own) if own.unit() == self.measure.unit() => own,
            Some(_) if !self.metric.is_local() => return Err("in the unit of its column"),
            _ => self.measure,
        };
        self.push(measure.steps(number).ok_or(Absence::Failed), row);
        Ok(())
    }

    #[inline]
    fn push(&self, reading: Reading, row: &mut Row) {
        row.values.push(Observation::new(self.metric, self.meaning, reading));
    }
}

impl Column {
    /// Whether it refuses a cell of text.
    fn is_strict(&self) -> bool {
        match self {
            Self::Field(field) => matches!(field, Field::Time | Field::Microseconds | Field::Index | Field::Pid),
            Self::Readings(readings) => !readings.metric.is_local(),
        }
    }
}

/// In gpulse's CSV, a row that has a pid may use the short names of a process's metrics.
fn give_to_process(value: &mut Observation) {
    value.metric = match value.metric {
        Metric::MEM_USED => Metric::PROCESS_MEM_USED,
        Metric::MEM_UTIL => Metric::PROCESS_MEM_UTIL,
        metric => metric,
    };
}

fn read_throttle(cell: &str, bit: i64, reasons: &mut Reading) -> Result<(), &'static str> {
    match (cell, Cell::parse(cell, Notation::Decimal)) {
        ("Active", _) => *reasons = Ok(reasons.unwrap_or(0) | bit),
        ("Not Active", _) => *reasons = Ok(reasons.unwrap_or(0)),
        (_, Cell::Absent(absence)) => *reasons = reasons.or(Err(absence)),
        (_, Cell::Empty) => {}
        _ => return Err("Active or Not Active"),
    }
    Ok(())
}

fn microseconds(cell: &str) -> Result<i64, &'static str> {
    match Cell::parse(cell, Notation::AnyGroups) {
        Cell::Number(number, _) if number.is_rounded() => Err("exact, since a spreadsheet has rounded it"),
        Cell::Number(number, None) => number.times(1).ok_or("a time in microseconds"),
        _ => Err("a time in microseconds"),
    }
}

/// A whole number that fits, or `Some(None)` for a marker.
fn whole<T: TryFrom<i64>>(cell: &str) -> Option<Option<T>> {
    match Cell::parse(cell, Notation::AnyGroups) {
        Cell::Number(number, None) => integer(number).map(Some),
        Cell::Absent(_) | Cell::Empty => Some(None),
        _ => None,
    }
}

#[inline]
fn integer<T: TryFrom<i64>>(number: Number) -> Option<T> {
    let thousandths = number.times(1000).filter(|thousandths| thousandths % 1000 == 0)?;
    (thousandths / 1000).try_into().ok()
}
