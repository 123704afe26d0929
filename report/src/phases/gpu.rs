//! One GPU: its samples that wait for the marks, and its meter.

use std::collections::VecDeque;

use gpulse_core::phase::{MarkSlot, Meter, NameSlot, Sensor, SetSlot, Slots, Storage, fit_cells};
use gpulse_core::{Meaning, Metric, Reading, Series, Time};

use super::curve::PowerCurve;
use super::grow::get_or_grow;
use super::names::{FIRST_NAME, OUTSIDE};
use super::timeline::Change;
use super::usage::Usage;

/// Past this many GPUs in one stream, the rest are left out of the phases.
const MAX_GPUS: usize = 256;
const SETS: usize = 64;
/// 200 ms of marks at 40,000 phases a second.
const MARKS: usize = 16_384;

/// The storage of a [`Meter`], which grows with the names.
#[derive(Debug)]
pub(super) struct HeapStorage {
    names: Vec<NameSlot>,
    sets: Vec<SetSlot>,
    cells: Vec<f32>,
    marks: Vec<MarkSlot>,
}

impl HeapStorage {
    /// Most streams have no phases, and need no more than this.
    fn small() -> Self {
        Self { names: vec![NameSlot::default(); FIRST_NAME.into()], sets: vec![], cells: vec![], marks: vec![] }
    }

    fn reserve(&mut self, name: u16) {
        get_or_grow(&mut self.names, name);
        if self.marks.is_empty() {
            self.marks = vec![MarkSlot::default(); MARKS];
        }
        if self.sets.is_empty() && name != OUTSIDE {
            self.sets = vec![SetSlot::default(); SETS];
            self.cells = vec![0.0; fit_cells(SETS)];
        }
    }
}

impl Storage for HeapStorage {
    fn slots(&mut self) -> Slots<'_> {
        Slots { names: &mut self.names, sets: &mut self.sets, cells: &mut self.cells, marks: &mut self.marks }
    }
}

#[derive(Debug)]
pub(super) struct GpuMeter {
    pub(super) index: u16,
    pub(super) model: String,
    pub(super) parent: Option<u16>,
    pub(super) watermark: Time,
    /// Whether one of the job's processes was seen on it, and whether a phase was tied to it.
    pub(super) has_job: bool,
    pub(super) has_tie: bool,
    /// Whether a process that is not the job's has used its SMs.
    pub(super) has_others: bool,
    pub(super) meter: Meter<HeapStorage, PowerCurve>,
    pub(super) usage: Usage,
    /// The series of power that is used. The driver's buffer takes over from a polled one until the meter has begun.
    pub(super) meaning: Option<Meaning>,
    has_begun: bool,
    limit_mw: Option<i64>,
    power: VecDeque<(Time, Reading)>,
}

impl GpuMeter {
    fn new(index: u16, keeps_curves: bool) -> Self {
        Self {
            index,
            model: String::new(),
            parent: None,
            watermark: Time::MIN,
            has_job: false,
            has_tie: false,
            has_others: false,
            meter: Meter::with_observer(
                Sensor::of("", Meaning::Mean),
                HeapStorage::small(),
                PowerCurve::new(keeps_curves),
            ),
            usage: Usage::new(),
            meaning: None,
            has_begun: false,
            limit_mw: None,
            power: VecDeque::new(),
        }
    }

    pub(super) fn queue(&mut self, time: Time, series: Series, reading: Reading) {
        match (series.metric, reading) {
            (Metric::POWER, _) => self.queue_power(time, series.meaning, reading),
            (Metric::GPU_UTIL, _) => self.usage.queue_util(time, series.meaning, reading),
            (Metric::MEM_USED, Ok(bytes)) => self.usage.queue_memory(time, bytes),
            (Metric::POWER_LIMIT, Ok(mw)) => self.limit_mw = self.limit_mw.max(Some(mw)),
            _ => {}
        }
    }

    fn queue_power(&mut self, time: Time, meaning: Meaning, reading: Reading) {
        let is_better = self.meaning.is_none_or(|used| used != meaning && meaning == Meaning::Filtered);
        if is_better && reading.is_ok() && !self.has_begun {
            self.meaning = Some(meaning);
            self.power.clear();
        }
        if self.meaning == Some(meaning) {
            self.power.push_back((time, reading));
        }
    }

    pub(super) fn sensor(&self) -> Option<Sensor> {
        let sensor = Sensor::of(&self.model, self.meaning?);
        Some(self.limit_mw.map_or(sensor, |limit_mw| sensor.with_limit(limit_mw)))
    }

    /// Takes the samples that wait, up to `until`.
    pub(super) fn advance(&mut self, until: Time) {
        while let Some(&(time, reading)) = self.power.front().filter(|(time, _)| *time <= until) {
            if !std::mem::replace(&mut self.has_begun, true)
                && let Some(sensor) = self.sensor()
            {
                self.meter.set_sensor(sensor);
            }
            self.power.pop_front();
            self.meter.power(time, reading);
            self.usage.advance(time);
            if let Ok(mw) = reading {
                self.usage.push_power(mw);
            }
        }
        self.usage.advance(until);
    }

    /// Whether a phase that is tied to `gpu`, a whole one, runs here.
    pub(super) fn runs(&self, gpu: Option<u16>) -> bool {
        self.parent.is_none() && gpu.is_none_or(|index| index == self.index)
    }

    pub(super) fn change(&mut self, change: &Change) {
        let Change { time, name, .. } = *change;
        if !self.runs(change.gpu) {
            return;
        }
        self.advance(time);
        self.has_tie |= change.gpu.is_some();
        self.meter.storage_mut().reserve(name);
        // There is room for every name, and the timeline ends only what it has begun.
        _ = if change.ending.is_none() { self.meter.begin(time, name) } else { self.meter.end(time, name) };
        self.usage.change(time, name, change.ending.is_none());
    }

    pub(super) fn finish(&mut self) {
        self.advance(Time::MAX);
        self.usage.finish();
        self.meter.finish();
    }
}

/// The meters of one stream.
#[derive(Debug)]
pub(super) struct GpuMeters {
    pub(super) all: Vec<GpuMeter>,
    /// For each GPU index, its position in `all`.
    positions: Vec<Option<u8>>,
    keeps_curves: bool,
}

impl GpuMeters {
    pub(super) fn new(keeps_curves: bool) -> Self {
        Self { all: Vec::new(), positions: Vec::new(), keeps_curves }
    }

    #[inline]
    pub(super) fn position(&self, index: u16) -> Option<usize> {
        self.positions.get(usize::from(index)).copied().flatten().map(usize::from)
    }

    /// Adds a meter for a GPU that has none, if there is room, and returns its position.
    pub(super) fn add(&mut self, index: u16) -> Option<usize> {
        let position = Some(self.all.len()).filter(|&position| position < MAX_GPUS)?;
        self.all.push(GpuMeter::new(index, self.keeps_curves));
        *get_or_grow(&mut self.positions, index) = Some(position as u8);
        Some(position)
    }

    /// The GPU on which the power of `index` is counted.
    pub(super) fn whole(&self, index: u16) -> u16 {
        self.position(index).and_then(|position| self.all[position].parent).unwrap_or(index)
    }

    /// For each meter, whether it is one of the GPUs that the job used. If that is not known, all are.
    pub(super) fn counted(&self) -> Vec<bool> {
        let is_known = self.all.iter().any(|gpu| gpu.has_job);
        self.all.iter().map(|gpu| gpu.parent.is_none() && (!is_known || gpu.has_job || gpu.has_tie)).collect()
    }
}
