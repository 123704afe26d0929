//! What every format needs in order to make rows.

use alloc::string::String;
use alloc::vec::Vec;
use core::mem::take;

use gpulse_core::{Metric, Observation, Reading, Unit};

use crate::line::{Cell, Measure, Notation, Timestamp, split_off_unit, usual_meaning};
use crate::log::columns::ColumnRegistry;
use crate::log::labels::{Labels, reading};
use crate::log::outcome::{Flaw, Format, Limit, Warning};
use crate::log::row::Row;

/// What the lines so far say about the next row.
#[derive(Debug, Default)]
pub(in crate::log) struct Context {
    pub(in crate::log) host: String,
    /// The timestamp before the line that is being read.
    pub(in crate::log) prefix: Option<Timestamp>,
    /// The latest date line or prefix, which stands for the rows that have no stamp of their own.
    pub(in crate::log) inherited: Option<Timestamp>,
    pub(in crate::log) opens_sample: bool,
}

impl Context {
    /// Fills in what a row does not say itself.
    #[inline]
    pub(in crate::log) fn complete(&mut self, row: &mut Row, line: u64) {
        row.line = line;
        row.opens_sample = !row.is_fault && take(&mut self.opens_sample);
        // A table's own date says more than a prefix that has only the time of day.
        let has_better =
            |prefix: &Timestamp| row.format == Format::Table && self.inherited.is_some() && !prefix.names_a_day();
        row.stamp = row.stamp.or(self.prefix.filter(|prefix| !has_better(prefix)));
        row.has_inherited_stamp = row.stamp.is_none();
        if row.has_inherited_stamp {
            row.stamp = self.inherited;
        }
        if row.host.is_empty() && !self.host.is_empty() {
            row.host.clone_from(&self.host);
        }
    }

    /// Begins a sample that has no date of its own. Unless a date line has just come, the date is an earlier sample's.
    pub(in crate::log) fn open_undated_sample(&mut self) {
        self.inherited = self.inherited.filter(|_| self.opens_sample);
        self.opens_sample = true;
    }
}

/// Why a format gives nothing for a line.
#[derive(Clone, Copy, Debug)]
pub(in crate::log) enum Rejection {
    Flaw(Flaw),
    Limit(Limit),
}

impl Rejection {
    pub(super) const FOREIGN: Self = Self::Flaw(Flaw::Foreign);
    pub(super) const CUT: Self = Self::Flaw(Flaw::Cut);
}

impl From<Flaw> for Rejection {
    fn from(flaw: Flaw) -> Self {
        Self::Flaw(flaw)
    }
}

impl From<Limit> for Rejection {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

/// A line that does not match a grammar is another format's.
impl From<nom::Err<()>> for Rejection {
    fn from(_: nom::Err<()>) -> Self {
        Self::FOREIGN
    }
}

/// Where a format puts what it reads.
#[derive(Debug)]
pub(in crate::log) struct Output<'a> {
    pub(in crate::log) line: u64,
    pub(in crate::log) rows: &'a mut Vec<Row>,
    pub(in crate::log) context: &'a mut Context,
    pub(in crate::log) columns: &'a mut ColumnRegistry,
    pub(in crate::log) warning: &'a mut Option<Warning>,
}

impl Output<'_> {
    /// A row with no values yet, at the time that the lines before it give.
    pub(super) fn begin(&mut self, format: Format, index: Option<u16>) -> Row {
        let mut row = Row { format, index, ..Row::default() };
        self.context.complete(&mut row, self.line);
        row
    }

    pub(super) fn push(&mut self, row: Row) {
        self.rows.push(row);
    }

    /// Adds a labelled value to a row, and notes how the label was understood. `position` counts cells from 1.
    ///
    /// A number is kept under its own label if that has no metric, or if the row has a value of the metric already.
    pub(super) fn add(
        &mut self,
        row: &mut Row,
        labels: Labels,
        position: usize,
        label: &str,
        text: &str,
    ) -> Result<(), Rejection> {
        let (name, stated) = match split_off_unit(label) {
            (name, Some(measure)) => (name, Some(measure)),
            _ => (label, label.ends_with('%').then_some(Measure::of(Unit::Percent))),
        };
        let entry = labels.find(name).filter(|entry| stated.is_none_or(|unit| unit.unit() == entry.measure.unit()));
        let measure = stated.or(entry.map(|entry| entry.measure));
        let metric = entry.map(|entry| entry.metric).filter(|&metric| !row.has_value(metric));
        self.columns.note(label, None, |note| {
            note.read_as = metric.and_then(Metric::info).map(|info| info.short_name());
            note.unit = measure.and_then(Measure::symbol);
        });
        if let Some((metric, measure)) = metric.zip(measure) {
            row.put(metric, reading(text, measure).ok_or(Flaw::BadCell { cell: position, expected: "a number" })?);
        } else if let Cell::Number(number, _) = Cell::parse(text, Notation::Decimal) {
            let measure = measure.unwrap_or(Measure::of(Unit::Number));
            if let Some(value) = reading(text, measure).or(measure.steps(number).map(Ok)) {
                self.add_local(row, name, measure.unit(), value)?;
            }
        }
        Ok(())
    }

    /// Adds a value that there is no metric for.
    pub(super) fn add_local(&mut self, row: &mut Row, name: &str, unit: Unit, value: Reading) -> Result<(), Limit> {
        let metric = self.columns.local_metric(name, unit, row.pid.is_some())?;
        if !row.values.iter().any(|known| known.metric == metric) {
            row.values.push(Observation::new(metric, usual_meaning(metric), value));
        }
        Ok(())
    }

    /// Says that a row of a partition was left out. Its power would count twice, and nothing names its GPU.
    pub(super) fn pass_over_partition(&mut self) {
        *self.warning = Some(Warning::PartitionsLeftOut);
    }
}

/// Refuses a row that does not have a cell for each column.
pub(super) fn check_count(found: usize, expected: usize) -> Result<(), Flaw> {
    if found == expected { Ok(()) } else { Err(Flaw::CellCount { found, expected }) }
}
