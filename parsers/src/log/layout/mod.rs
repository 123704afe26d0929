//! The columns under one header, and the reading of a row by them.

use alloc::vec::Vec;

use gpulse_core::{Metric, MetricSet, Observation};

use super::columns::{ColumnRegistry, LocalColumn, local_index};
use super::header::Header;
use super::outcome::{Flaw, Format, Limit};
use super::row::{Row, push_cell};
use crate::line::{Dialect, Field, Measure, Separator, Timestamp};
use crate::rows::columns::{Column, Columns, distinct_fields};
use crate::rows::grammar::{self, Collector, Item};
use crate::rows::shortcut;

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) format: Format,
    /// That of its last row, or else of its header.
    pub(super) separator: Separator,
    dialect: Dialect,
    columns: Vec<Column>,
    /// See [`Columns::named`].
    named: usize,
    /// See [`Row::has_usual_values`].
    has_usual_values: bool,
    pub(super) has_rows: bool,
    /// Once a row has named its day, a timestamp without one has been cut.
    has_days: bool,
}

impl Layout {
    pub(super) fn new(header: &Header<'_>, registry: &mut ColumnRegistry) -> Result<Self, Limit> {
        Limit::Columns.check(header.headings.len())?;
        let format = match header.dialect {
            Dialect::Query => Format::QueryGpu,
            Dialect::Apps => Format::QueryComputeApps,
            Dialect::Dmon => Format::Dmon,
            Dialect::Pmon => Format::Pmon,
            Dialect::Gpulse => Format::Csv,
        };
        let fields: Vec<Field> = distinct_fields(&header.headings).collect();
        let columns = header.headings.iter().zip(&fields).map(|(heading, &field)| {
            Column::new(heading, field, |measure| {
                Ok((registry.local_metric(heading.name, measure.unit(), format.lists_processes())?, measure))
            })
        });
        Ok(Self {
            format,
            separator: header.separator,
            columns: columns.collect::<Result<_, Limit>>()?,
            named: header.headings.iter().rposition(|heading| !heading.name.is_empty()).map_or(0, |last| last + 1),
            dialect: header.dialect,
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
        self.named < 2 && line.len() >= 10 && !line.contains(' ') || !self.columns.iter().any(is_strict)
    }

    /// Whether a date before a row would pass for part of its first cell.
    pub(super) fn opens_with_text(&self) -> bool {
        !self.columns.first().is_some_and(is_strict)
    }

    pub(super) fn opens_with_time(&self) -> bool {
        matches!(self.columns.first(), Some(Column::Field(Field::Time)))
    }

    /// Fills in `row`, which has been reset, from a line that has a cell for every column from `first` on.
    pub(super) fn read(&mut self, line: &str, separator: Separator, first: usize, row: &mut Row) -> Result<(), Flaw> {
        let mut collector = RowCollector { row, line };
        grammar::row(self.columns(), separator, first, line, &mut collector)?;
        self.complete(row)?;
        self.separator = separator;
        row.has_semicolons = separator == Separator::Semicolon;
        Ok(())
    }

    /// Does what [`read`](Self::read) would with the last row's separator, or gives up and leaves `row` to be reset.
    #[inline]
    pub(super) fn read_fast(&mut self, line: &str, row: &mut Row) -> Option<()> {
        shortcut::row(self.columns(), self.separator, line, &mut RowCollector { row, line })?;
        self.complete(row).ok()
    }

    #[inline]
    fn columns(&self) -> Columns<'_> {
        Columns { dialect: self.dialect, all: &self.columns, named: self.named }
    }

    #[inline]
    fn complete(&mut self, row: &mut Row) -> Result<(), Flaw> {
        match row.stamp.map(Timestamp::names_a_day) {
            Some(true) => self.has_days = true,
            Some(false) if self.has_days => self.refuse_cut_stamp()?,
            _ => {}
        }
        if self.format == Format::Csv && row.pid.is_some() {
            row.values.iter_mut().for_each(give_to_process);
        }
        self.has_rows = true;
        row.has_usual_values = self.has_usual_values;
        Ok(())
    }

    #[cold]
    fn refuse_cut_stamp(&self) -> Result<(), Flaw> {
        let mut times = (1..).zip(&self.columns).filter(|(_, column)| matches!(column, Column::Field(Field::Time)));
        match (times.next(), times.next()) {
            (Some((cell, _)), None) => Err(Flaw::BadCell { cell, expected: "a timestamp" }),
            _ => Ok(()),
        }
    }
}

/// Fills in a row from the cells of `line`.
struct RowCollector<'r, 'a> {
    row: &'r mut Row,
    line: &'a str,
}

impl<'a> Collector<'a> for RowCollector<'_, 'a> {
    #[inline(always)]
    fn take(&mut self, item: Item<'a>) {
        let row = &mut *self.row;
        match item {
            Item::Value(value) => row.values.push(value),
            Item::Time(stamp) => match &mut row.stamp {
                Some(earlier) => *earlier = earlier.join(stamp),
                none => *none = Some(stamp),
            },
            Item::Index(index) => row.index = Some(index),
            Item::Parent(index) => row.parent = Some(index),
            Item::Pid(pid) => row.pid = Some(pid),
            Item::Text(field, text) => self.take_text(field, text),
            Item::Throttle(_) | Item::Nothing => {}
        }
    }
}

impl RowCollector<'_, '_> {
    #[inline]
    fn take_text(&mut self, field: Field, text: &str) {
        // gpulse's CSV puts an apostrophe before text that a spreadsheet would take for a formula.
        let text = text.strip_prefix('\'').filter(|_| self.row.format == Format::Csv).unwrap_or(text);
        let to = match field {
            Field::Name => &mut self.row.name,
            Field::Uuid => &mut self.row.uuid,
            Field::BusId => &mut self.row.bus_id,
            Field::Serial => &mut self.row.serial,
            Field::Driver => &mut self.row.driver,
            _ => &mut self.row.command,
        };
        push_cell(to, text, self.line);
    }
}

/// Whether a column refuses a cell of text.
fn is_strict(column: &Column) -> bool {
    match column {
        Column::Field(field) => matches!(field, Field::Time | Field::Microseconds | Field::Index | Field::Pid),
        Column::Readings(readings) => !readings.metric.is_local(),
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
