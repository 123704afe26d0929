//! The columns under one header, and the reading of a row by them.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Absence, Metric, MetricSet, Observation};

use super::columns::{ColumnRegistry, LocalColumn, local_index, printable};
use super::header::{self, Header};
use super::labels::is_same_label;
use super::outcome::{ColumnNote, Flaw, Format, Limit};
use super::row::{Row, push_cell};
use crate::line::{Dialect, Field, Measure, Separator, Timestamp, absence_named};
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
    pub(super) notes: Vec<ColumnNote>,
    /// The GPU of each column, in a log that has a column for each; else empty.
    gpus: Vec<u16>,
    /// In gpulse's CSV, the position of the column that says which of a row's samples have no value.
    absences: Option<usize>,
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
        Limit::Columns.check(header.columns.len())?;
        let format = header.format;
        let fields = fields_of(header);
        let (mut columns, mut notes) = (Vec::new(), Vec::new());
        for (position, (column, &field)) in header.columns.iter().zip(&fields).enumerate() {
            let name = own_name(column, &header.columns[..position]);
            columns.push(Column::new(&column.heading, field, |measure| {
                Ok((registry.local_metric(&name, measure.unit(), format.lists_processes())?, measure))
            })?);
            notes.push(ColumnNote {
                name: printable(if name == column.heading.name { column.text } else { &name }),
                read_as: field_name(field).filter(|_| !column.is_left_out),
                unit: column.heading.measure.and_then(Measure::symbol),
                is_unit_assumed: column.is_unit_assumed,
                gpu: column.gpu,
            });
        }
        let first_gpu = header.columns.iter().filter_map(|column| column.gpu).min();
        Ok(Self {
            format,
            separator: header.separator,
            columns,
            notes,
            gpus: header.columns.iter().filter_map(|column| column.gpu.or(first_gpu)).collect(),
            absences: header.columns.iter().position(|column| format == Format::Csv && column.text == "no_value"),
            named: header.columns.iter().rposition(|column| !column.text.is_empty()).map_or(0, |last| last + 1),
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
        matches!(self.columns.first(), Some(Column::Field(Field::Time | Field::Elapsed(_))))
    }

    /// Fills in `row`, which has been reset, from a line that has a cell for every column from `first` on.
    pub(super) fn read(&mut self, line: &str, separator: Separator, first: usize, row: &mut Row) -> Result<(), Flaw> {
        let mut collector = RowCollector { row, line };
        match self.gpus.get(first..).filter(|_| !self.gpus.is_empty()) {
            Some(gpus) => grammar::row(self.columns(), separator, first, line, &mut WideCollector(collector, gpus))?,
            None => grammar::row(self.columns(), separator, first, line, &mut collector)?,
        }
        if !self.has_rows {
            self.settle_device_column(separator.cells(line), first);
        }
        if let Some(cell) = self.absences.and_then(|position| separator.cells(line).nth(position.checked_sub(first)?)) {
            self.take_absences(cell, row);
        }
        self.complete(row)?;
        self.separator = separator;
        row.has_semicolons = separator == Separator::Semicolon;
        Ok(())
    }

    /// Does what [`read`](Self::read) would with the last row's separator, or gives up and leaves `row` to be reset.
    #[inline]
    pub(super) fn read_fast(&mut self, line: &str, row: &mut Row) -> Option<()> {
        if !self.gpus.is_empty() || self.absences.is_some() && line.contains('=') {
            return None;
        }
        shortcut::row(self.columns(), self.separator, line, &mut RowCollector { row, line })?;
        self.complete(row).ok()
    }

    /// Takes a cell such as `gpu_util=lost|power=lost`.
    fn take_absences(&self, cell: &str, row: &mut Row) {
        for (name, reason) in cell.split('|').filter_map(|entry| entry.rsplit_once('=')) {
            let position = self.notes.iter().position(|note| note.name == name);
            if let Some(Column::Readings(readings)) = position.map(|position| &self.columns[position]) {
                row.put_observation(readings.observation(Err(absence_named(reason).unwrap_or(Absence::Failed))));
            }
        }
    }

    /// A column that opens with a bare index holds nothing else, so a footer such as `Mean` is no GPU.
    fn settle_device_column<'a>(&mut self, cells: impl Iterator<Item = &'a str>, first: usize) {
        for (column, cell) in self.columns.iter_mut().skip(first).zip(cells) {
            if matches!(column, Column::Field(Field::Device)) && cell.parse::<u16>().is_ok() {
                *column = Column::Field(Field::Index);
            }
        }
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
            Field::Device => return self.take_device(text),
            Field::Host => &mut self.row.host,
            Field::Name => &mut self.row.name,
            Field::Uuid => &mut self.row.uuid,
            Field::BusId => &mut self.row.bus_id,
            Field::Serial => &mut self.row.serial,
            Field::Driver => &mut self.row.driver,
            _ => &mut self.row.command,
        };
        if field == Field::Name {
            to.clear();
        }
        push_cell(to, text, self.line);
    }

    /// `cuda:0`, `GPU 0` and `card0` are indices.
    fn take_device(&mut self, text: &str) {
        let word = text.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_numbered = ["gpu", "cuda", "card", "nvidia", "device"].iter().any(|known| is_same_label(known, word));
        match text[word.len()..].parse() {
            Ok(index) if is_numbered => self.row.index = Some(index),
            _ if text.starts_with("GPU-") && self.row.uuid.is_empty() => self.take_text(Field::Uuid, text),
            _ if text.matches(':').count() == 2 && self.row.bus_id.is_empty() => self.take_text(Field::BusId, text),
            _ if self.row.name.is_empty() => self.take_text(Field::Name, text),
            _ => {}
        }
    }
}

/// Fills in a row that has a column for each GPU. It holds the GPUs of the columns that are still to come.
struct WideCollector<'r, 'a>(RowCollector<'r, 'a>, &'r [u16]);

impl<'a> Collector<'a> for WideCollector<'_, 'a> {
    fn take(&mut self, item: Item<'a>) {
        let gpu = self.1.split_off_first();
        match item {
            // W&B logs its sensors at different times, and leaves the other cells of a row empty.
            Item::Value(value) if value.value.is_err() && self.0.row.format == Format::Wandb => return,
            Item::Value(_) => self.0.row.value_gpus.extend(gpu),
            _ => {}
        }
        self.0.take(item);
    }
}

/// What each column supplies. No two of one GPU supply the same, and a reading that loses out keeps its own name.
fn fields_of(header: &Header<'_>) -> Vec<Field> {
    let mut by_gpu = BTreeMap::<_, Vec<usize>>::new();
    for (position, column) in header.columns.iter().enumerate() {
        by_gpu.entry(column.gpu).or_default().push(position);
    }
    let is_wide = by_gpu.keys().any(Option::is_some);
    let mut fields = alloc::vec![Field::Label; header.columns.len()];
    for positions in by_gpu.values() {
        let headings: Vec<_> = positions.iter().map(|&position| header.columns[position].heading).collect();
        for ((&position, heading), field) in positions.iter().zip(&headings).zip(distinct_fields(&headings)) {
            fields[position] = match (heading.field, field) {
                (Field::Metric { .. }, Field::Label) => Field::Other,
                (_, Field::ThrottleReason(_)) if is_wide => Field::Label,
                (_, field) => field,
            };
        }
    }
    fields
}

/// A column's name, with a number after it if one of the `earlier` columns of its GPU has the same.
fn own_name(column: &header::Column<'_>, earlier: &[header::Column<'_>]) -> String {
    let name = column.heading.name;
    match earlier.iter().filter(|other| (other.heading.name, other.gpu) == (name, column.gpu)).count() {
        repeats if repeats == 0 || name.is_empty() => name.into(),
        repeats => alloc::format!("{name} ({})", repeats + 1),
    }
}

/// The word for a field in a [`ColumnNote`].
fn field_name(field: Field) -> Option<&'static str> {
    Some(match field {
        Field::Metric { metric, .. } => metric.info()?.short_name(),
        Field::ThrottleReason(_) => "throttle_reasons",
        Field::Time | Field::Microseconds | Field::Elapsed(_) => "time",
        Field::Index => "index",
        Field::Device => "gpu",
        Field::Parent => "parent",
        Field::Uuid => "uuid",
        Field::BusId => "bus_id",
        Field::Serial => "serial",
        Field::Name => "name",
        Field::Driver => "driver",
        Field::Host => "host",
        Field::Pid => "pid",
        Field::Command => "command",
        Field::Label => "label",
        Field::Other => return None,
    })
}

/// Whether a column refuses a cell of text.
fn is_strict(column: &Column) -> bool {
    match column {
        Column::Field(field) => {
            matches!(field, Field::Time | Field::Elapsed(_) | Field::Microseconds | Field::Index | Field::Pid)
        }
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
