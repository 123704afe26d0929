//! One GPU: its samples that wait for the marks, and its meter.

use std::collections::VecDeque;

use gpulse_core::phase::{MarkSlot, Meter, NameSlot, Sensor, SetSlot, Slots, Storage, fit_cells};
use gpulse_core::{Meaning, Metric, Reading, Series, Time};

use super::account::Account;
use super::grown;
use super::names::{FIRST_NAME, OUTSIDE};
use super::timeline::Change;
use super::usage::Usage;

/// Past this many GPUs in one stream, the rest are left out of the phases.
const MAX_LANES: usize = 256;
const SETS: usize = 64;
/// 200 ms of marks at 40,000 phases a second.
const MARKS: usize = 16_384;

#[derive(Debug)]
pub(super) struct Room {
    names: Vec<NameSlot>,
    sets: Vec<SetSlot>,
    cells: Vec<f32>,
    marks: Vec<MarkSlot>,
}

impl Room {
    /// Most streams have no phases, and need no more than this.
    fn small() -> Self {
        Self { names: vec![NameSlot::default(); FIRST_NAME.into()], sets: vec![], cells: vec![], marks: vec![] }
    }

    fn admit(&mut self, name: u16) {
        grown(&mut self.names, name);
        if self.marks.is_empty() {
            self.marks = vec![MarkSlot::default(); MARKS];
        }
        if self.sets.is_empty() && name != OUTSIDE {
            (self.sets, self.cells) = (vec![SetSlot::default(); SETS], vec![0.0; fit_cells(SETS)]);
        }
    }
}

impl Storage for Room {
    fn slots(&mut self) -> Slots<'_> {
        Slots { names: &mut self.names, sets: &mut self.sets, cells: &mut self.cells, marks: &mut self.marks }
    }
}

#[derive(Debug)]
pub(super) struct Lane {
    pub(super) index: u16,
    pub(super) model: String,
    pub(super) parent: Option<u16>,
    pub(super) watermark: Time,
    /// Whether one of the job's processes was seen on it, and whether a phase was tied to it.
    pub(super) has_job: bool,
    pub(super) has_tie: bool,
    /// Whether a process that is not the job's has used its SMs.
    pub(super) has_others: bool,
    pub(super) meter: Meter<Room, Account>,
    pub(super) usage: Usage,
    /// The series of power that is used. The driver's buffer takes over from a polled one until the meter has begun.
    pub(super) meaning: Option<Meaning>,
    has_begun: bool,
    limit_mw: Option<i64>,
    power: VecDeque<(Time, Reading)>,
}

impl Lane {
    fn new(index: u16, keeps_account: bool) -> Self {
        Self {
            index,
            model: String::new(),
            parent: None,
            watermark: Time::MIN,
            has_job: false,
            has_tie: false,
            has_others: false,
            meter: Meter::with_observer(Sensor::of("", Meaning::Mean), Room::small(), Account::new(keeps_account)),
            usage: Usage::new(),
            meaning: None,
            has_begun: false,
            limit_mw: None,
            power: VecDeque::new(),
        }
    }

    pub(super) fn hold(&mut self, time: Time, series: Series, reading: Reading) {
        match (series.metric, reading) {
            (Metric::POWER, _) => self.hold_power(time, series.meaning, reading),
            (Metric::GPU_UTIL, _) => self.usage.hold_util(time, series.meaning, reading),
            (Metric::MEM_USED, Ok(bytes)) => self.usage.hold_memory(time, bytes),
            (Metric::POWER_LIMIT, Ok(mw)) => self.limit_mw = self.limit_mw.max(Some(mw)),
            _ => {}
        }
    }

    fn hold_power(&mut self, time: Time, meaning: Meaning, reading: Reading) {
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
            if !std::mem::replace(&mut self.has_begun, true) {
                self.sensor().into_iter().for_each(|sensor| self.meter.set_sensor(sensor));
            }
            self.power.pop_front();
            self.meter.power(time, reading);
            self.usage.advance(time);
            reading.into_iter().for_each(|mw| self.usage.see_power(mw));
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
        self.meter.storage_mut().admit(name);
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

/// The lanes of one stream.
#[derive(Debug)]
pub(super) struct Lanes {
    pub(super) all: Vec<Lane>,
    /// For each GPU index, its place in `all`.
    places: Vec<Option<u8>>,
    keeps_accounts: bool,
}

impl Lanes {
    pub(super) fn new(keeps_accounts: bool) -> Self {
        Self { all: Vec::new(), places: Vec::new(), keeps_accounts }
    }

    #[inline]
    pub(super) fn place(&self, index: u16) -> Option<usize> {
        self.places.get(usize::from(index)).copied().flatten().map(usize::from)
    }

    /// Adds a lane for a GPU that has none, if there is room, and returns its place.
    pub(super) fn add(&mut self, index: u16) -> Option<usize> {
        let place = Some(self.all.len()).filter(|&place| place < MAX_LANES)?;
        self.all.push(Lane::new(index, self.keeps_accounts));
        *grown(&mut self.places, index) = Some(place as u8);
        Some(place)
    }

    /// The GPU on which the power of `index` is counted.
    pub(super) fn whole(&self, index: u16) -> u16 {
        self.place(index).and_then(|place| self.all[place].parent).unwrap_or(index)
    }

    /// For each lane, whether it is one of the GPUs that the job used. If that is not known, all are.
    pub(super) fn counted(&self) -> Vec<bool> {
        let is_known = self.all.iter().any(|lane| lane.has_job);
        self.all.iter().map(|lane| lane.parent.is_none() && (!is_known || lane.has_job || lane.has_tie)).collect()
    }
}
