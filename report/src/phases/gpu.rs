//! One GPU: its samples that wait for the marks, and its meter.

use std::collections::VecDeque;

use gpulse_core::phase::{MarkSlot, Meter, NameSlot, Sensor, SetSlot, Slots, Storage, fit_cells};
use gpulse_core::stats::Span;
use gpulse_core::{MILLISECOND, Meaning, Metric, Reading, SECOND, Series, Time};

use super::curve::PowerCurve;
use super::grow::get_or_grow;
use super::names::{FIRST_NAME, OUTSIDE};
use super::timeline::Change;
use super::usage::Usage;
use crate::power::{PowerItem, PowerMerge, PowerSample, PowerSource};

/// Past this many GPUs in one stream, the rest are left out of the phases.
const MAX_GPUS: usize = 256;
const SETS: usize = 64;
/// 200 ms of marks at 40,000 phases a second.
const MARKS: usize = 16_384;
/// The spacing of the driver's buffer on a busy GPU.
const BUFFER_SPACING_US: i64 = 20 * MILLISECOND;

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
    /// What the meter takes its samples for: the best series at the start, or a worse one that has stood in for it.
    pub(super) meaning: Option<Meaning>,
    /// For how long worse series have stood in.
    stand_in_us: i64,
    merge: PowerMerge,
    limit_mw: Option<i64>,
    power: VecDeque<PowerSample>,
}

impl GpuMeter {
    fn new(index: u16, keeps_curves: bool, window: Span) -> Self {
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
                PowerCurve::new(keeps_curves, window),
            ),
            usage: Usage::new(window),
            meaning: None,
            stand_in_us: 0,
            merge: PowerMerge::default(),
            limit_mw: None,
            power: VecDeque::new(),
        }
    }

    pub(super) fn queue(&mut self, time: Time, series: Series, reading: Reading) {
        match (series.metric, reading) {
            (Metric::POWER, _) => {
                let source = PowerSource::of(series.metric, series.meaning).unwrap_or(PowerSource::Mean);
                self.merge.push(time, source, reading, &mut |item| queue_power(&mut self.power, item));
            }
            (Metric::GPU_UTIL, _) => self.usage.queue_util(time, reading),
            (Metric::MEM_USED, Ok(bytes)) => self.usage.queue_memory(time, bytes),
            (Metric::POWER_LIMIT, Ok(mw)) => self.limit_mw = self.limit_mw.max(Some(mw)),
            _ => {}
        }
    }

    /// Says that all samples before `time` have been queued.
    pub(super) fn complete_before(&mut self, time: Time) {
        let out = &mut |item| queue_power(&mut self.power, item);
        if time == Time::MAX { self.merge.finish(out) } else { self.merge.complete_before(time, out) }
    }

    pub(super) fn sensor(&self) -> Option<Sensor> {
        let sensor = Sensor::of(&self.model, self.meaning?);
        Some(self.limit_mw.map_or(sensor, |limit_mw| sensor.with_limit(limit_mw)))
    }

    /// Takes the samples that wait, up to `until`.
    pub(super) fn advance(&mut self, until: Time) {
        while let Some(&sample) = self.power.front().filter(|sample| sample.time <= until) {
            self.choose_sensor(sample);
            self.power.pop_front();
            let PowerSample { time, reading, segment, .. } = sample;
            // The meter joins its samples by lines, so a value that held is given once more, just before this one.
            if let Some(held) = segment.filter(|segment| reading.is_ok_and(|mw| mw != segment.last)) {
                self.meter.power(time.plus(-BUFFER_SPACING_US), Ok(held.last));
            }
            self.meter.power(time, reading);
            self.usage.advance(time);
            if let Ok(mw) = reading {
                self.usage.push_power(mw);
            }
        }
        self.usage.advance(until);
    }

    #[inline]
    fn choose_sensor(&mut self, next: PowerSample) {
        let used = self.meaning.and_then(|meaning| PowerSource::of(Metric::POWER, meaning));
        let source = match used {
            _ if next.reading.is_err() => return,
            // A polled sample may come just before the buffer's first.
            None => self.power.iter().filter(|sample| sample.reading.is_ok()).map(|sample| sample.source).min(),
            Some(used) if next.source > used => {
                self.stand_in_us += next.segment.map_or(0, |segment| segment.span.duration_us());
                Some(next.source).filter(|_| self.stand_in_us > SECOND)
            }
            Some(_) => None,
        };
        if let Some(source) = source {
            self.meaning = Some(source.meaning());
            self.sensor().into_iter().for_each(|sensor| self.meter.set_sensor(sensor));
        }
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

fn queue_power(queue: &mut VecDeque<PowerSample>, item: PowerItem) {
    if let PowerItem::Sample(sample) = item {
        queue.push_back(sample);
    }
}

/// The meters of one stream.
#[derive(Debug)]
pub(super) struct GpuMeters {
    pub(super) all: Vec<GpuMeter>,
    /// For each GPU index, its position in `all`.
    positions: Vec<Option<u8>>,
    keeps_curves: bool,
    window: Span,
}

impl GpuMeters {
    pub(super) fn new(keeps_curves: bool, window: Span) -> Self {
        Self { all: Vec::new(), positions: Vec::new(), keeps_curves, window }
    }

    #[inline]
    pub(super) fn position(&self, index: u16) -> Option<usize> {
        self.positions.get(usize::from(index)).copied().flatten().map(usize::from)
    }

    /// Adds a meter for a GPU that has none, if there is room, and returns its position.
    pub(super) fn add(&mut self, index: u16) -> Option<usize> {
        let position = Some(self.all.len()).filter(|&position| position < MAX_GPUS)?;
        self.all.push(GpuMeter::new(index, self.keeps_curves, self.window));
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
