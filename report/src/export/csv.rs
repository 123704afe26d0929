//! gpulse's own CSV, which it also reads.

use std::collections::HashSet;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use gpulse_core::{Absence, Boundary, Gpu, Meaning, Metric, MetricSet, Reading, Record, Sample, Sink, Time, Unit};

use super::context::{Names, OWNER_FIELDS, ProcessNames, Times};
use super::layout::Layout;
use super::order::InOrder;
use crate::options::SummaryOptions;
use crate::output::{Output, csv_cell};
use crate::power::PowerPlan;

/// A row for each instant of each GPU, and of each process on it, with a column for each metric.
#[derive(Debug)]
pub struct Csv<W> {
    table: CsvTable<W>,
    times: Times,
    names: Names,
    /// `None` for a live stream, whose rows cannot wait.
    order: Option<InOrder<Cell>>,
    is_recording: bool,
    second_power: SecondPower,
    /// The GPUs and metrics whose absent samples are written, so that no outage is read back as a line.
    interrupted: HashSet<(u16, (Metric, bool))>,
}

/// Which samples of power go in a column of their own.
#[derive(Debug)]
enum SecondPower {
    Nothing,
    /// In a live stream under `--interval`, the driver's buffer.
    Buffered,
    /// Those for whose time a better series counts.
    PassedOver(PowerPlan),
}

impl<W: Write> Csv<W> {
    /// Writes the stream that `layout` has seen, within the window of `options`. A recording's rows are put in order.
    pub fn new(writer: W, layout: &Layout, options: &SummaryOptions) -> Self {
        let mut table = CsvTable::new(writer, layout.has_processes, layout.has_uuids, layout.has_partitions);
        table.has_owners = layout.has_owners && layout.has_processes;
        table.host = layout.has_hosts.then(String::new);
        for &(metric, of_process) in layout.gpus.iter().flat_map(|gpu| &gpu.metrics) {
            table.add_column(Key { of_process, metric, is_secondary: false }, &layout.names);
        }
        let has_second_power = layout.gpus.iter().any(|gpu| gpu.has_second_power);
        if has_second_power {
            table.add_column(Key { of_process: false, metric: Metric::POWER, is_secondary: true }, &layout.names);
        }
        let second_power =
            if has_second_power { SecondPower::PassedOver(layout.power_plan()) } else { SecondPower::Nothing };
        let interrupted = layout.interrupted();
        table.has_absences = !interrupted.is_empty();
        Self { interrupted, ..Self::start(table, options, Some(InOrder::new()), second_power) }
    }

    /// Writes a live stream of `metrics`, each row as soon as it is whole, so that buffered samples come late.
    ///
    /// If power `is_polled` at a fixed rate, the driver's buffered samples get a column of their own.
    pub fn live(writer: W, metrics: MetricSet, is_polled: bool) -> Self {
        let mut table = CsvTable::new(writer, metrics.intersects(MetricSet::PROCESS), false, false);
        let names = Names::new(csv_cell);
        table.second_suffix = "_buffered";
        for metric in metrics.iter() {
            table.add_column(
                Key { of_process: MetricSet::PROCESS.contains(metric), metric, is_secondary: false },
                &names,
            );
        }
        if is_polled && metrics.contains(Metric::POWER) {
            table.add_column(Key { of_process: false, metric: Metric::POWER, is_secondary: true }, &names);
        }
        let second_power = if is_polled { SecondPower::Buffered } else { SecondPower::Nothing };
        Self::start(table, &SummaryOptions::default(), None, second_power)
    }

    fn start(
        mut table: CsvTable<W>,
        options: &SummaryOptions,
        order: Option<InOrder<Cell>>,
        second_power: SecondPower,
    ) -> Self {
        table.write_header();
        Self {
            table,
            times: Times::new(options),
            names: Names::new(csv_cell),
            order,
            is_recording: false,
            second_power,
            interrupted: HashSet::new(),
        }
    }

    /// Whether a write has failed, so that there is no point in going on.
    pub fn has_failed(&self) -> bool {
        self.table.output.has_failed()
    }

    /// Writes what is left, and returns the first error.
    pub fn finish(mut self) -> io::Result<()> {
        self.drain();
        self.table.output.finish()
    }

    /// Writes the rows that wait for their turn.
    fn drain(&mut self) {
        if let Some(order) = &mut self.order {
            order.drain(|time, cell| self.table.put(Some(time), cell));
        }
        self.table.end_row();
    }
}

impl<W: Write> Sink for Csv<W> {
    fn record(&mut self, record: Record<'_>) {
        self.times.note(&record);
        self.names.note(&record);
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Clock(_) => self.is_recording = true,
            Record::Origin(origin) if self.table.host.as_ref().is_some_and(|host| *host != csv_cell(origin.host)) => {
                self.drain();
                self.table.host = Some(csv_cell(origin.host));
            }
            Record::Gpu(gpu) => _ = self.table.declare(gpu),
            _ => {}
        }
    }

    fn sample(&mut self, sample: Sample) {
        let Sample { time, series, value, .. } = sample;
        let time = time.map(|time| self.times.unix(time));
        // A log's row of dashes still says that the GPU or the process was there.
        let is_interruption =
            value.is_err() && self.interrupted.contains(&(series.gpu, (series.metric, series.pid.is_some())));
        let is_void = value.is_err_and(|absence| self.is_recording && !is_interruption || absence == Absence::Gone);
        if is_void || !self.times.wants(time) {
            return;
        }
        let process = series.pid.and_then(|pid| self.names.process(pid).cloned());
        let is_secondary = match &self.second_power {
            SecondPower::Nothing => false,
            SecondPower::Buffered => series.meaning == Meaning::Filtered,
            SecondPower::PassedOver(plan) => plan.passes_over(&sample),
        };
        let value = Some(value).filter(|value| value.is_ok() || is_interruption);
        let key = Key { of_process: series.pid.is_some(), metric: series.metric, is_secondary };
        let cell = Cell { gpu: series.gpu, pid: series.pid, key, shows_time: !self.times.are_relative, value, process };
        match self.order.as_mut().zip(time).filter(|_| self.is_recording) {
            Some((order, time)) => order.push(time, cell, |time, cell| self.table.put(Some(time), cell)),
            None => self.table.put(time, cell),
        }
    }

    fn flush(&mut self) {
        if self.order.is_none() {
            self.table.end_row();
        }
        self.table.output.flush();
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.times.boundary(boundary);
        self.names.boundary(boundary);
    }
}

/// A sample without its time, with all else that its row needs to know. It is small, since thousands wait for their turn.
#[derive(Debug)]
struct Cell {
    gpu: u16,
    pid: Option<u32>,
    key: Key,
    shows_time: bool,
    /// `None` if it is absent and that need not be said.
    value: Option<Reading>,
    process: Option<Arc<ProcessNames>>,
}

/// What a column holds. Columns are in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    of_process: bool,
    metric: Metric,
    /// Whether it is for a [second series](SecondPower) of power.
    is_secondary: bool,
}

#[derive(Debug)]
struct Column {
    key: Key,
    /// Not yet spelt for a cell.
    heading: String,
    unit: Unit,
    /// In the open row: whether a sample has come, and its value.
    cell: Option<Option<Reading>>,
}

/// The text that is the same in all the rows of a GPU.
#[derive(Debug)]
struct GpuCells {
    index: u16,
    /// Its index and its name, which follow the time.
    start: String,
    ending: String,
}

#[derive(Debug)]
struct CsvTable<W> {
    output: Output<W>,
    columns: Vec<Column>,
    /// How many of them are of a GPU. Those of a process follow.
    gpu_columns: usize,
    /// What ends the name of the second column of power.
    second_suffix: &'static str,
    has_processes: bool,
    has_uuids: bool,
    has_partitions: bool,
    has_owners: bool,
    has_absences: bool,
    /// The cell that ends each row, if the rows are of several hosts.
    host: Option<String>,
    /// In order of index.
    gpus: Vec<GpuCells>,
    /// The time of the open row, and its first cell.
    row: Option<(Option<Time>, Cell)>,
    /// The positions of the columns that have a cell in it. Most rows have one.
    filled: Vec<usize>,
}

impl<W: Write> CsvTable<W> {
    fn new(writer: W, has_processes: bool, has_uuids: bool, has_partitions: bool) -> Self {
        Self {
            output: Output::new(writer),
            columns: Vec::new(),
            gpu_columns: 0,
            second_suffix: "_polled",
            has_processes,
            has_uuids,
            has_partitions,
            has_owners: false,
            has_absences: false,
            host: None,
            gpus: Vec::new(),
            row: None,
            filled: Vec::new(),
        }
    }

    fn add_column(&mut self, key: Key, names: &Names) {
        let Err(position) = self.columns.binary_search_by_key(&key, |column| column.key) else { return };
        let (name, unit) = match (key.metric.info(), names.column(key.metric)) {
            (Some(info), _) if key.of_process => (format!("process_{}", info.short_name()), info.unit),
            (Some(info), _) => (info.name.to_owned(), info.unit),
            (None, Some((name, unit))) if unit.name().is_empty() => (name.to_owned(), unit),
            (None, Some((name, unit))) => (format!("{name} [{}]", unit.name()), unit),
            (None, None) => return,
        };
        let heading = if key.is_secondary { name + self.second_suffix } else { name };
        self.columns.insert(position, Column { key, heading, unit, cell: None });
        self.gpu_columns += usize::from(!key.of_process);
    }

    /// Returns its position.
    fn declare(&mut self, Gpu { index, name, uuid, parent, .. }: Gpu<'_>) -> usize {
        let ending = self.ending(&csv_cell(uuid), &parent.map(|parent| parent.to_string()).unwrap_or_default());
        let position = self.gpus.partition_point(|known| known.index < index);
        let cells = GpuCells { index, start: format!(",{index},{}", csv_cell(name)), ending };
        match self.gpus.get_mut(position).filter(|known| known.index == index) {
            Some(known) => *known = cells,
            None => self.gpus.insert(position, cells),
        }
        position
    }

    fn ending(&self, uuid: &str, parent: &str) -> String {
        let cells = [(self.has_uuids, uuid), (self.has_partitions, parent)];
        cells.iter().filter(|(is_column, _)| *is_column).flat_map(|(_, cell)| [",", cell]).collect()
    }

    fn write_header(&mut self) {
        let ending = self.ending("uuid", "parent");
        let (of_gpu, of_process) = self.columns.split_at(self.gpu_columns);
        self.output.text("time_us,gpu,name");
        of_gpu.iter().for_each(|column| _ = self.output.text(",").text(&csv_cell(&column.heading)));
        self.output.text(if self.has_processes { ",pid,command" } else { "" });
        of_process.iter().for_each(|column| _ = self.output.text(",").text(&csv_cell(&column.heading)));
        self.output.text(&ending);
        let last = [self.host.as_ref().map(|_| "host"), self.has_absences.then_some("no_value")];
        for heading in OWNER_FIELDS.into_iter().filter(|_| self.has_owners).chain(last.into_iter().flatten()) {
            self.output.text(",").text(heading);
        }
        self.output.end_line();
    }

    fn put(&mut self, time: Option<Time>, cell: Cell) {
        let position = self.columns.binary_search_by_key(&cell.key, |column| column.key).ok();
        let fits = |(start, first): &(_, Cell)| (*start, first.gpu, first.pid) == (time, cell.gpu, cell.pid);
        if !self.row.as_ref().is_some_and(fits)
            || position.is_some_and(|position| self.columns[position].cell.is_some())
        {
            self.end_row();
        }
        if let Some(position) = position {
            self.columns[position].cell = Some(cell.value);
            self.filled.push(position);
        }
        self.row.get_or_insert((time, cell));
    }

    fn end_row(&mut self) {
        let Some((time, Cell { gpu, pid, shows_time, process, .. })) = self.row.take() else { return };
        let position = self.gpus.binary_search_by_key(&gpu, |known| known.index);
        let position = position.unwrap_or_else(|_| self.declare(Gpu::new(gpu)));
        let (GpuCells { start, ending, .. }, line) = (&self.gpus[position], &mut self.output);
        if let Some(time) = time.filter(|_| shows_time) {
            line.integer(time.as_us());
        }
        line.text(start);
        let absences = self.has_absences.then(|| absences(&self.columns));
        self.filled.sort_unstable();
        let (of_gpu, of_process) = self.filled.split_at(self.filled.partition_point(|&it| it < self.gpu_columns));
        let count = self.columns.len();
        write_cells(line, &mut self.columns, 0..self.gpu_columns, of_gpu);
        match pid {
            Some(pid) => line.text(",").integer(pid).text(",").text(process.as_ref().map_or("", |it| &it.command)),
            None => line.text(if self.has_processes { ",," } else { "" }),
        };
        write_cells(line, &mut self.columns, self.gpu_columns..count, of_process);
        self.filled.clear();
        line.text(ending);
        for field in (0..OWNER_FIELDS.len()).filter(|_| self.has_owners) {
            line.text(",").text(process.as_ref().and_then(|it| it.owner[field].as_deref()).unwrap_or(""));
        }
        for cell in self.host.iter().chain(&absences) {
            line.text(",").text(cell);
        }
        line.end_line();
    }
}

/// The cell that says why samples of the open row have no value, such as `gpu_util=lost|power=lost`.
fn absences(columns: &[Column]) -> String {
    let entry = |column: &Column| Some(format!("{}={}", column.heading, column.cell??.err()?.name()));
    csv_cell(&columns.iter().filter_map(entry).collect::<Vec<_>>().join("|"))
}

/// Writes and empties the cells of the columns in `range`, of which only those that are `filled` have any.
fn write_cells(line: &mut Output<impl Write>, columns: &mut [Column], range: Range<usize>, filled: &[usize]) {
    let mut next = range.start;
    for &position in filled {
        if let Some(Ok(value)) = columns[position].cell.take().flatten() {
            line.commas(position + 1 - next).quantity(value, columns[position].unit);
            next = position + 1;
        }
    }
    line.commas(range.end - next);
}
