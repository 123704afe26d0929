//! Puts every series on one grid of times, by the report's rules for what lies between samples.

use std::collections::{BTreeMap, HashMap};

use gpulse_core::stats::{Joiner, Segment, Shape, Span, Step, TimeMean};
use gpulse_core::{
    Boundary, Clock, Column, Kind, Meaning, Metric, Reading, Record, SECOND, Sample, Series, Sink, Time, Unit,
};

use super::context::Times;
use super::order::LAG_US;
use crate::input::is_next_file;
use crate::options::SummaryOptions;
use crate::power::{PowerItem, PowerMerge, source_of};
use crate::spans::SpanSet;

/// The energy that a GPU used in a step. No input has so many columns of its own as to reach this id.
pub(crate) const STEP_ENERGY: Column<'_> = Column::new(Metric::local(0x7fff), "step_energy_j", Unit::Number);
/// The energy counter is read once a minute, and only then says what a gap in power held.
const FIRST_WAIT_US: i64 = 60 * SECOND + LAG_US;
/// Bounds the memory. Past this, a step is written early, and may then get a second row.
const MAX_CELLS: usize = 1 << 21;

/// A GPU, a process on it, and a metric.
type Key = (u16, Option<u32>, Metric);

/// Gives one sample for each step of each series: its mean over the part of the step in which it is known.
///
/// The samples are stamped with the step's start, in Unix time. A counter gives its last reading in the step, and flags
/// give every bit that was set.
#[derive(Debug)]
pub(super) struct Resampler {
    times: Times,
    joiners: HashMap<Key, Joiner>,
    power: BTreeMap<u16, PowerMerge>,
    grid: Grid,
    /// The times of this file's samples and clocks or, until it has some, of the last file's.
    recorded: Span,
    is_new_file: bool,
    host: String,
    uuids: HashMap<u16, String>,
}

#[derive(Debug)]
struct Grid {
    step_us: i64,
    window: Span,
    /// What each series has given, so that no instant counts twice.
    covered: HashMap<Key, SpanSet>,
    cells: BTreeMap<(Time, Key), Cell>,
    /// A step is complete once the stream is this far past it.
    wait_us: i64,
    has_declared_energy: bool,
}

#[derive(Clone, Copy, Debug)]
enum Cell {
    Mean(TimeMean),
    Exact(i64),
}

impl Resampler {
    /// The grid starts with the window, or at a multiple of `step_us` if that has no start.
    pub(super) fn new(step_us: i64, window: Span) -> Self {
        let (covered, cells) = Default::default();
        Self {
            times: Times::new(&SummaryOptions::default()),
            joiners: HashMap::new(),
            power: BTreeMap::new(),
            grid: Grid { step_us, window, covered, cells, wait_us: FIRST_WAIT_US, has_declared_energy: false },
            recorded: Span::EMPTY,
            is_new_file: false,
            host: String::new(),
            uuids: HashMap::new(),
        }
    }

    pub(super) fn record(&mut self, record: Record<'_>, out: &mut impl Sink) {
        self.times.note(&record);
        match record {
            Record::Clock(clock) => {
                self.reach(self.times.unix(clock.time), out);
                return out.record(Record::Clock(Clock { time: Time::ZERO, unix_us: 0 }));
            }
            Record::Watermark(watermark) => {
                if let Some(merge) = self.power.get_mut(&watermark.gpu) {
                    let time = self.times.unix(watermark.time);
                    merge.complete_before(time, &mut |item| self.grid.add_power(watermark.gpu, item, out));
                }
                return;
            }
            Record::Origin(origin) if origin.host != self.host => {
                self.finish(out);
                origin.host.clone_into(&mut self.host);
            }
            Record::Gpu(gpu) if self.uuids.get(&gpu.index).is_none_or(|uuid| uuid != gpu.uuid) => {
                if self.uuids.contains_key(&gpu.index) {
                    self.finish(out);
                }
                self.uuids.insert(gpu.index, gpu.uuid.to_owned());
            }
            _ => {}
        }
        out.record(record);
    }

    pub(super) fn sample(&mut self, sample: Sample, out: &mut impl Sink) {
        let Some(time) = sample.time.map(|time| self.times.unix(time)) else { return };
        self.reach(time, out);
        let Series { gpu, pid, metric, meaning, .. } = sample.series;
        if let Some(source) = source_of(&sample) {
            let merge = self.power.entry(gpu).or_default();
            merge.push(time, source, sample.value, &mut |item| self.grid.add_power(gpu, item, out));
        }
        match kind(metric) {
            Kind::Counter => self.grid.add_reading((gpu, pid, metric), time, sample.value),
            _ if source_of(&sample).is_some() => {}
            _ => {
                let joiner = self.joiners.entry((gpu, pid, metric)).or_default();
                if let Step::Joined(line) = joiner.push(time, sample.value) {
                    self.grid.add((gpu, pid, metric), &Shape::of(metric, meaning).apply(line), out);
                }
            }
        }
        self.grid.write_before(time.plus(-self.grid.wait_us).plus(-self.grid.step_us), out);
    }

    /// Notes the time of a sample or a clock. The first of a file tells whether it carries on from the last.
    fn reach(&mut self, time: Time, out: &mut impl Sink) {
        if std::mem::take(&mut self.is_new_file) && !is_next_file(std::mem::take(&mut self.recorded), time) {
            self.end_recording(out);
        }
        self.recorded.include(time);
    }

    /// The sink is not told: its stream is one, in Unix time.
    pub(super) fn boundary(&mut self, boundary: Boundary) {
        self.times.boundary(boundary);
        self.is_new_file |= boundary == Boundary::NewFile;
    }

    /// Writes all that is left. What follows is of other GPUs.
    pub(super) fn finish(&mut self, out: &mut impl Sink) {
        self.end_recording(out);
        self.grid.write_before(Time::MAX, out);
        self.grid.covered.clear();
        self.joiners.clear();
        self.uuids.clear();
    }

    /// The same resampler, for another pass.
    pub(super) fn restarted(&self) -> Self {
        Self::new(self.grid.step_us, self.grid.window)
    }

    /// What the counter rose by between two recordings belongs to neither.
    fn end_recording(&mut self, out: &mut impl Sink) {
        for (&gpu, merge) in &mut self.power {
            merge.finish(&mut |item| self.grid.add_power(gpu, item, out));
        }
    }
}

fn kind(metric: Metric) -> Kind {
    metric.info().map_or(Kind::Gauge, |info| info.kind)
}

impl Grid {
    fn step_at(&self, time: Time) -> Span {
        let origin = if self.window.start == Time::MIN { Time::ZERO } else { self.window.start };
        let start = time.plus(-time.since(origin).rem_euclid(self.step_us));
        Span { start, end: start.plus(self.step_us) }
    }

    fn add_power(&mut self, gpu: u16, item: PowerItem, out: &mut impl Sink) {
        if let Some(segment) = item.segment() {
            self.add((gpu, None, Metric::POWER), &segment, out);
        }
    }

    fn add_reading(&mut self, key: Key, time: Time, reading: Reading) {
        if let (Ok(value), true) = (reading, self.window.contains(time)) {
            self.cells.insert((self.step_at(time).start, key), Cell::Exact(value));
        }
    }

    fn add(&mut self, key: Key, segment: &Segment, out: &mut impl Sink) {
        self.wait_us = self.wait_us.max(segment.span.duration_us().saturating_mul(2));
        let covered = self.covered.entry(key).or_default();
        let new: Vec<_> = covered.free_within(segment.span.overlap(self.window)).collect();
        covered.insert(segment.span);
        for span in new {
            let mut step = self.step_at(span.start);
            while let Some(part) = segment.within(span.overlap(step)) {
                self.add_to_step(step.start, key, &part);
                self.write_before(Time::MIN, out);
                step = Span { start: step.end, end: step.end.plus(self.step_us) };
            }
        }
    }

    fn add_to_step(&mut self, start: Time, key: Key, part: &Segment) {
        let empty = if kind(key.2) == Kind::Flags { Cell::Exact(0) } else { Cell::Mean(TimeMean::new()) };
        match self.cells.entry((start, key)).or_insert(empty) {
            Cell::Mean(mean) => mean.add(part),
            Cell::Exact(bits) => *bits |= part.first,
        }
    }

    /// Writes the steps that start before `time`, and any more for which there is no room.
    fn write_before(&mut self, time: Time, out: &mut impl Sink) {
        while self.cells.len() > MAX_CELLS || self.cells.first_key_value().is_some_and(|((start, _), _)| *start < time)
        {
            let Some(((start, (gpu, pid, metric)), cell)) = self.cells.pop_first() else { break };
            if metric == Metric::POWER && !std::mem::replace(&mut self.has_declared_energy, true) {
                out.record(Record::Column(STEP_ENERGY));
            }
            let mut write = |metric, value: Option<f64>| {
                let series = Series::new(gpu, metric, Meaning::Point);
                if let Some(value) = value {
                    out.sample(Sample::new(
                        start,
                        pid.map_or(series, |pid| series.of_process(pid)),
                        Ok(value.round() as i64),
                    ));
                }
            };
            match cell {
                Cell::Exact(value) => write(metric, Some(value as f64)),
                Cell::Mean(mean) => {
                    write(metric, mean.mean());
                    write(STEP_ENERGY.metric, mean.integral().filter(|_| metric == Metric::POWER));
                }
            }
        }
    }
}
