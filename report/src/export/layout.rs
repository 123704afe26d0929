//! What a table must know of a stream before its first row.

use std::collections::HashSet;

use gpulse_core::{Absence, Boundary, Meaning, Metric, Owner, Record, Sample, Sink};

use super::context::Names;
use crate::power::{PowerPlan, PowerPlanner};

/// Numbers that phases have as names are kept clear for them, up to this many.
const MAX_NUMBERED_PHASES: usize = 100_000;

/// A sink that learns which GPUs and series a stream has.
#[derive(Debug)]
pub struct Layout {
    /// In order of index.
    pub(super) gpus: Vec<GpuLayout>,
    pub(super) names: Names,
    pub(super) has_times: bool,
    pub(super) has_processes: bool,
    pub(super) has_owners: bool,
    pub(super) has_hosts: bool,
    pub(super) has_uuids: bool,
    pub(super) has_partitions: bool,
    pub(super) phase_numbers: HashSet<i64>,
    power: PowerPlanner,
    /// Each GPU and metric that has had no value at some time, unless that only says that a process had left.
    absent: HashSet<(u16, (Metric, bool))>,
}

#[derive(Debug)]
pub(super) struct GpuLayout {
    pub(super) index: u16,
    /// Each metric that has a value, and whether that is of a process.
    pub(super) metrics: Vec<(Metric, bool)>,
    /// The series of its first value of power, and whether another has had a value too.
    power: Option<Meaning>,
    pub(super) has_second_power: bool,
}

impl GpuLayout {
    pub(super) fn has(&self, metric: Metric) -> bool {
        self.metrics.contains(&(metric, false))
    }
}

impl Layout {
    /// Each GPU and metric that has a value at some times, and none at others.
    pub(super) fn interrupted(&self) -> HashSet<(u16, (Metric, bool))> {
        let with_values = self.gpus.iter().flat_map(|gpu| gpu.metrics.iter().map(|&metric| (gpu.index, metric)));
        with_values.filter(|series| self.absent.contains(series)).collect()
    }

    pub(super) fn power_plan(&self) -> PowerPlan {
        self.power.clone().finish()
    }
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            gpus: Vec::new(),
            names: Names::new(str::to_owned),
            has_times: false,
            has_processes: false,
            has_owners: false,
            has_hosts: false,
            has_uuids: false,
            has_partitions: false,
            phase_numbers: HashSet::new(),
            power: PowerPlanner::default(),
            absent: HashSet::new(),
        }
    }
}

impl Sink for Layout {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Watermark(_) => self.power.record(record),
            Record::Column(_) => self.names.note(&record),
            Record::Process(process) => self.has_owners |= process.owner != Owner::UNKNOWN,
            Record::Gpu(gpu) => {
                self.has_uuids |= !gpu.uuid.is_empty();
                self.has_partitions |= gpu.parent.is_some();
            }
            Record::Mark(mark) if self.phase_numbers.len() < MAX_NUMBERED_PHASES => {
                self.phase_numbers.extend(mark.name.parse::<i64>());
            }
            _ => {}
        }
    }

    fn sample(&mut self, sample: Sample) {
        let Sample { time, series, value, .. } = sample;
        self.has_times |= time.is_some();
        self.has_processes |= series.pid.is_some();
        self.power.sample(sample);
        let key = (series.metric, series.pid.is_some());
        if let Err(absence) = value {
            if absence != Absence::Gone && time.is_some() {
                self.absent.insert((series.gpu, key));
            }
            return;
        }
        let position = self.gpus.binary_search_by_key(&series.gpu, |gpu| gpu.index).unwrap_or_else(|position| {
            let gpu = GpuLayout { index: series.gpu, metrics: Vec::new(), power: None, has_second_power: false };
            self.gpus.insert(position, gpu);
            position
        });
        let gpu = &mut self.gpus[position];
        if !gpu.metrics.contains(&key) {
            gpu.metrics.push(key);
        }
        if key == (Metric::POWER, false) {
            gpu.has_second_power |= *gpu.power.get_or_insert(series.meaning) != series.meaning;
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.power.boundary(boundary);
    }
}
