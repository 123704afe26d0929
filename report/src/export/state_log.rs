//! One GPU's temperature, power and utilisations, beside the number of the phase that is open.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use gpulse_core::{Boundary, Edge, Mark, Metric, Reading, Record, Sink, Time, Unit};

use super::context::Times;
use super::current::CurrentValues;
use super::format::ExportError;
use super::layout::{GpuLayout, Layout};
use super::order::InOrder;
use crate::options::SummaryOptions;
use crate::output::Output;
use crate::phases::PhaseList;
use crate::power::PowerPlan;
use crate::words::printable;

/// The columns, and the unit to write each as a whole number of. Power stays in its samples' own milliwatts.
const COLUMNS: [(Metric, Unit); 4] = [
    (Metric::TEMPERATURE, Unit::Celsius),
    (Metric::POWER, Unit::Whole),
    (Metric::GPU_UTIL, Unit::Percent),
    (Metric::MEM_UTIL, Unit::Percent),
];
/// Past this many open phases the oldest is forgotten, as most likely left open by a crash.
const MAX_OPEN: usize = 4096;
const MAX_NAMES: usize = 100_000;
const MAX_NAMES_IN_LEGEND: usize = 20;

#[derive(Debug)]
enum Change {
    Value(usize, Reading),
    Begin { writer: u32, id: u64, state: i64 },
    End { writer: u32, id: u64 },
}

impl Change {
    /// What a mark does to the log of the GPU `logged`.
    fn of(Mark { edge, writer, id, name, gpu, .. }: Mark<'_>, logged: u16, numbering: &mut Numbering) -> Option<Self> {
        match edge {
            Edge::Begin if gpu.is_some_and(|gpu| gpu != logged) => None,
            Edge::Begin => Some(Self::Begin { writer, id, state: numbering.number(name) }),
            Edge::End => Some(Self::End { writer, id }),
        }
    }
}

#[derive(Debug)]
pub(super) struct StateLog<W> {
    gpu: u16,
    power: PowerPlan,
    order: InOrder<Change>,
    numbering: Numbering,
    /// Phases from a file, and how many of their marks have been taken.
    list: PhaseList,
    listed: usize,
    rows: Rows<W>,
}

#[derive(Debug)]
struct Rows<W> {
    output: Output<W>,
    times: Times,
    current: CurrentValues,
    /// The open phases, the latest last: writer, id and state.
    open: Vec<(u32, u64, i64)>,
}

/// Gives each phase its number: its name if that is one, and otherwise the least from 1 that is free.
#[derive(Debug, Default)]
struct Numbering {
    taken: HashSet<i64>,
    given: HashMap<String, i64>,
    last: i64,
    legend: Vec<String>,
}

impl Numbering {
    fn number(&mut self, name: &str) -> i64 {
        if let Some(number) = name.parse().ok().or_else(|| self.given.get(name).copied()) {
            return number;
        }
        self.last += 1;
        while self.taken.contains(&self.last) {
            self.last += 1;
        }
        if self.given.len() < MAX_NAMES {
            self.given.insert(name.to_owned(), self.last);
        }
        if self.legend.len() < MAX_NAMES_IN_LEGEND {
            self.legend.push(format!("State {} is the phase {}.", self.last, printable(name)));
        }
        self.last
    }
}

impl<W: Write> StateLog<W> {
    pub(super) fn new(writer: W, layout: &Layout, options: &SummaryOptions) -> Result<Self, ExportError> {
        let has_any = |gpu: &&GpuLayout| COLUMNS.iter().any(|&(metric, _)| gpu.has(metric));
        let candidates = layout.gpus.iter().filter(has_any);
        let gpu = match candidates.collect::<Vec<_>>()[..] {
            [] => return Err(ExportError::MissingMetric(Metric::POWER)),
            [gpu] => gpu,
            ref many => return Err(ExportError::ManyGpus(many.len())),
        };
        let series = COLUMNS.iter().map(|&(metric, _)| {
            gpu.has(metric).then_some((gpu.index, metric)).ok_or(ExportError::MissingMetric(metric))
        });
        let current = CurrentValues::new(series.collect::<Result<_, _>>()?, 0);
        let mut taken = layout.phase_numbers.clone();
        taken.extend(
            (0..)
                .map_while(|position| options.phases.nth_mark(position))
                .filter_map(|mark| mark.name.parse::<i64>().ok()),
        );
        Ok(Self {
            gpu: gpu.index,
            power: layout.power_plan(),
            list: options.phases.clone(),
            listed: 0,
            order: InOrder::new(),
            numbering: Numbering { taken, ..Numbering::default() },
            rows: Rows { output: Output::new(writer), times: Times::new(options), current, open: Vec::new() },
        })
    }

    pub(super) fn has_failed(&self) -> bool {
        self.rows.output.has_failed()
    }

    /// Returns which number stands for which phase, a sentence for each.
    pub(super) fn finish(mut self) -> io::Result<Vec<String>> {
        self.order.drain(|time, change| self.rows.apply(time, change));
        self.rows.close_before(Time::MAX, None);
        self.rows.output.finish().map(|()| self.numbering.legend)
    }

    /// Queues a change at a Unix time, after the list's marks up to then.
    fn queue(&mut self, time: Time, change: Change) {
        while let Some(mark) = self.list.nth_mark(self.listed).filter(|mark| mark.time <= time) {
            self.listed += 1;
            if let Some(listed) = Change::of(mark, self.gpu, &mut self.numbering) {
                self.order.push(mark.time, listed, |time, change| self.rows.apply(time, change));
            }
        }
        self.order.push(time, change, |time, change| self.rows.apply(time, change));
    }
}

impl<W: Write> Rows<W> {
    fn apply(&mut self, time: Time, change: Change) {
        self.close_before(time, if let Change::Value(column, _) = change { Some(column) } else { None });
        match change {
            Change::Value(column, reading) => self.current.put(time, column, reading),
            Change::Begin { writer, id, state } => {
                if self.open.len() == MAX_OPEN {
                    self.open.remove(0);
                }
                self.open.push((writer, id, state));
            }
            Change::End { writer, id } => {
                if let Some(position) = self.open.iter().rposition(|open| (open.0, open.1) == (writer, id)) {
                    self.open.remove(position);
                }
            }
        }
    }

    /// Writes the open row, unless what comes next, at `time` and in `column`, belongs to it.
    fn close_before(&mut self, time: Time, column: Option<usize>) {
        let row = self.current.close_before(time, column);
        let Some((time, values)) = row.filter(|&(time, _)| self.times.wants(Some(time))) else { return };
        self.output.nanoseconds(time.as_us());
        values.iter().zip(COLUMNS).for_each(|(&value, (_, unit))| _ = self.output.text(", ").whole(value, unit));
        self.output.text(", ").integer(self.open.last().map_or(0, |&(.., state)| state)).end_line();
    }
}

impl<W: Write> Sink for StateLog<W> {
    #[inline]
    fn record(&mut self, record: Record<'_>) {
        let change = match record {
            Record::Sample(sample) if self.power.passes_over(&sample) => None,
            Record::Sample(sample) => sample
                .time
                .zip(self.rows.current.column(sample.series).map(|column| Change::Value(column, sample.value))),
            Record::Mark(mark) => Change::of(mark, self.gpu, &mut self.numbering).map(|change| (mark.time, change)),
            _ => return self.rows.times.note(&record),
        };
        if let Some((time, change)) = change {
            self.queue(self.rows.times.unix(time), change);
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.rows.times.boundary(boundary);
    }
}
