//! What a table must know of a stream before its first row.

use std::collections::HashSet;

use gpulse_core::{Meaning, Metric, Record, Sample, Series, Sink};

use super::context::Names;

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
    pub(super) has_uuids: bool,
    pub(super) has_partitions: bool,
    pub(super) phase_numbers: HashSet<i64>,
}

#[derive(Debug)]
pub(super) struct GpuLayout {
    pub(super) index: u16,
    /// Each series that has a value, and how many. All processes count as one, with pid 0.
    pub(super) series: Vec<(Series, u64)>,
}

impl GpuLayout {
    /// Of a metric's series, the one that stands for it: the driver's buffered power, or that with the most values.
    pub(super) fn main_series(&self, metric: Metric) -> Option<Series> {
        let candidates = self.series.iter().filter(|(series, _)| series.metric == metric && series.pid.is_none());
        candidates
            .max_by_key(|&&(series, count)| (series.meaning == Meaning::Filtered, count))
            .map(|&(series, _)| series)
    }
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            gpus: Vec::new(),
            names: Names::new(str::to_owned),
            has_times: false,
            has_processes: false,
            has_uuids: false,
            has_partitions: false,
            phase_numbers: HashSet::new(),
        }
    }
}

impl Sink for Layout {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Column(_) => self.names.note(&record),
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

    fn sample(&mut self, Sample { time, mut series, value, .. }: Sample) {
        self.has_times |= time.is_some();
        self.has_processes |= series.pid.is_some();
        if value.is_err() {
            return;
        }
        series.pid = series.pid.map(|_| 0);
        let position = self.gpus.binary_search_by_key(&series.gpu, |gpu| gpu.index).unwrap_or_else(|position| {
            self.gpus.insert(position, GpuLayout { index: series.gpu, series: Vec::new() });
            position
        });
        let known = &mut self.gpus[position].series;
        match known.iter_mut().find(|(known, _)| *known == series) {
            Some((_, count)) => *count += 1,
            None => known.push((series, 1)),
        }
    }
}
