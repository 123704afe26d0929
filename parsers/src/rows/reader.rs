//! The reader: which header is in force, and what each line is.

use core::convert::Infallible;

use gpulse_core::{Meaning, Metric, Observation, Unit};
use heapless::Vec;

use super::columns::{Column, Columns, distinct_fields};
use super::error::{Flaw, RowError};
use super::grammar::{self, Collector, Item};
use super::line_buffer::{Line, LineBuffer};
use super::row::Row;
use super::{header, shortcut};
use crate::line::{Dialect, Field, Heading, Measure, Notice, Separator};

/// Stands for a column that has no metric and that the caller has not asked for. Its cells are checked, and dropped.
const UNWANTED: Metric = Metric::local(0x7fff);

/// Reads lines of up to `LINE` bytes, under headers of up to `COLUMNS` columns. How the bytes are split makes no difference.
///
/// A header may repeat or change at any line. For a stream that has none, feed it the names first, as one line.
#[derive(Debug)]
pub struct RowReader<const LINE: usize = 512, const COLUMNS: usize = 32> {
    lines: LineBuffer<LINE>,
    table: Table<COLUMNS>,
}

/// The header in force.
#[derive(Debug)]
struct Table<const COLUMNS: usize> {
    dialect: Dialect,
    separator: Separator,
    /// Empty if no header is in force.
    columns: Vec<Column, COLUMNS>,
    own_metrics: &'static [(&'static str, Unit)],
}

impl<const LINE: usize, const COLUMNS: usize> RowReader<LINE, COLUMNS> {
    /// A reader at the start of a stream.
    pub const fn new() -> Self {
        const { assert!(LINE > 0 && COLUMNS > 0, "a RowReader needs room for a line and a column") };
        let table =
            Table { dialect: Dialect::Query, separator: Separator::Comma, columns: Vec::new(), own_metrics: &[] };
        Self { lines: LineBuffer::new(), table }
    }

    /// Also reads the columns of these names, for which gpulse has no metric. The `n`th is [`Metric::local(n)`](Metric::local).
    #[must_use]
    pub const fn with_metrics(mut self, metrics: &'static [(&'static str, Unit)]) -> Self {
        self.table.own_metrics = metrics;
        self
    }

    /// Takes the next bytes, and gives `take` each row that they complete. An error costs only its own line.
    pub fn feed(&mut self, bytes: &[u8], mut take: impl FnMut(Result<Row<'_>, RowError>)) {
        self.lines.feed(bytes, |line| match self.table.classify(line) {
            Ok(Content::Row) => self.table.read(line, &mut take),
            Ok(Content::Nothing) => {}
            Err(error) => take(Err(error)),
        });
    }

    /// Ends the stream. `nvidia-smi` ends every line, so a last one with no line end has been [cut](Flaw::Cut).
    pub fn finish(&mut self) -> Result<(), RowError> {
        self.table.columns.clear();
        let last = self.lines.end_line(|line| (!line.text.trim_ascii().is_empty()).then_some(line.number));
        self.lines = LineBuffer::new();
        last.map_or(Ok(()), |line| Err(RowError::Skipped { line, flaw: Flaw::Cut }))
    }
}

impl<const LINE: usize, const COLUMNS: usize> Default for RowReader<LINE, COLUMNS> {
    fn default() -> Self {
        Self::new()
    }
}

enum Content {
    Row,
    /// A header or a blank.
    Nothing,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// Says whether a line should be a row. If it is a header, it comes into force.
    fn classify(&mut self, line: Line<'_>) -> Result<Content, RowError> {
        let text = line.text.trim_ascii();
        let is_digit_first = text.starts_with(|first: char| first.is_ascii_digit());
        let separator = if text.starts_with('#') && !text.contains(',') { Separator::Spaces } else { Separator::Comma };
        let may_be_header = !is_digit_first && !header::has_data(text, separator);
        if let Some(capacity) = line.exceeds {
            // The rows below a header that was lost must not be read by the one before it.
            if may_be_header {
                self.columns.clear();
            }
            return Err(RowError::LineTooLong { line: line.number, capacity });
        }
        if !is_digit_first && Notice::parse(text).is_some() {
            return Err(RowError::Skipped { line: line.number, flaw: Flaw::Error });
        }
        let is_header = may_be_header && (text.is_empty() || self.take_header(text, separator, line.number)?);
        Ok(if is_header { Content::Nothing } else { Content::Row })
    }

    /// Whether the line is a header, or the line of units below a monitor's.
    fn take_header(&mut self, text: &str, separator: Separator, line: u64) -> Result<bool, RowError> {
        if let Some(symbols) = header::units(text).filter(|_| text.starts_with('#')) {
            self.take_units(symbols);
            return Ok(true);
        }
        let names = header::names(text.trim_start_matches('#'), separator);
        let dialect = header::dialect(names.clone());
        let all = names.map(|name| Heading::parse(name, dialect));
        if !header::is_convincing(dialect, all.clone()) {
            return Ok(false);
        }
        self.columns.clear();
        let found = all.clone().count();
        if found > COLUMNS {
            return Err(RowError::TooManyColumns { line, found, capacity: COLUMNS });
        }
        let headings: Vec<Heading<'_>, COLUMNS> = all.collect();
        let columns = headings.iter().zip(distinct_fields(&headings)).map(|(heading, field)| {
            let Ok(column) =
                Column::new(heading, field, |stated| Ok::<_, Infallible>(self.own_metric(heading.name, stated)));
            column
        });
        self.columns = columns.collect();
        self.dialect = dialect;
        self.separator = separator;
        Ok(true)
    }

    /// A number that is not printed in a multiple of the caller's unit is taken to be in that unit itself.
    fn own_metric(&self, name: &str, stated: Measure) -> (Metric, Measure) {
        match (0..).zip(self.own_metrics).find(|(_, (own, _))| *own == name) {
            Some((index, &(_, unit))) => {
                (Metric::local(index), if stated.unit() == unit { stated } else { Measure::of(unit) })
            }
            None => (UNWANTED, stated),
        }
    }

    fn take_units<'a>(&mut self, symbols: impl Iterator<Item = &'a str>) {
        for (column, symbol) in self.columns.iter_mut().zip(symbols) {
            if let (Column::Readings(readings), Some(measure)) = (column, Measure::parse(symbol))
                && readings.metric.is_local()
                && readings.measure.unit() == measure.unit()
            {
                readings.measure = measure;
            }
        }
    }

    fn read(&self, line: Line<'_>, take: &mut impl FnMut(Result<Row<'_>, RowError>)) {
        let mut cells = RowCells::<COLUMNS>::new(self.dialect);
        take(match self.read_cells(line.text, &mut cells) {
            Ok(()) => {
                cells.correct_power();
                Ok(cells.row())
            }
            Err(flaw) => Err(RowError::Skipped { line: line.number, flaw }),
        });
    }

    fn read_cells<'a>(&self, text: &'a str, cells: &mut RowCells<'a, COLUMNS>) -> Result<(), Flaw> {
        if self.columns.is_empty() {
            let separator = if text.contains(',') { Separator::Comma } else { Separator::Spaces };
            let is_row = header::has_data(text, separator);
            return Err(if is_row { Flaw::NoHeader { cells: separator.cells(text).count() } } else { Flaw::Foreign });
        }
        let columns = Columns { dialect: self.dialect, all: &self.columns, named: self.columns.len() };
        let by_grammar = |cells: &mut RowCells<'a, COLUMNS>| {
            *cells = RowCells::new(self.dialect);
            grammar::row(columns, self.separator, 0, text, cells)
        };
        if shortcut::row(columns, self.separator, text, cells).is_none() {
            return by_grammar(cells);
        }
        if shortcut::IS_CHECKED {
            let mut reference = RowCells::new(self.dialect);
            assert!(by_grammar(&mut reference).is_ok() && reference.row() == cells.row());
        }
        Ok(())
    }
}

/// A row while it is being read.
struct RowCells<'a, const COLUMNS: usize> {
    row: Row<'a>,
    values: Vec<Observation, COLUMNS>,
}

impl<const COLUMNS: usize> RowCells<'_, COLUMNS> {
    const fn new(dialect: Dialect) -> Self {
        Self { row: Row::empty(dialect), values: Vec::new() }
    }

    /// What `power.draw` stands for depends on the model. gpulse's own CSV names no such column.
    fn correct_power(&mut self) {
        if let Some(power) = self.values.iter_mut().find(|value| value.metric == Metric::POWER)
            && self.row.dialect != Dialect::Gpulse
            && crate::power_draw_meaning(self.row.name) == Meaning::Point
        {
            power.meaning = Meaning::Point;
        }
    }

    fn row(&self) -> Row<'_> {
        Row { values: &self.values, command: if self.row.command == "-" { "" } else { self.row.command }, ..self.row }
    }
}

impl<'a, const COLUMNS: usize> Collector<'a> for RowCells<'a, COLUMNS> {
    #[inline]
    fn take(&mut self, item: Item<'a>) {
        let row = &mut self.row;
        match item {
            // No column gives more than one value, so there is room.
            Item::Value(value) if value.metric != UNWANTED => _ = self.values.push(value),
            Item::Time(stamp) => row.stamp = Some(row.stamp.map_or(stamp, |earlier| earlier.join(stamp))),
            Item::Index(index) => row.index = Some(index),
            Item::Pid(pid) => row.pid = Some(pid),
            Item::Text(Field::Name, text) => row.name = text,
            Item::Text(Field::Uuid, text) => row.uuid = text,
            Item::Text(Field::BusId, text) => row.bus_id = text,
            Item::Text(Field::Command, text) => row.command = text,
            _ => {}
        }
    }
}
