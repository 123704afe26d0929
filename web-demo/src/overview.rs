//! What a run holds, whatever span is in view: its GPUs, metrics and events, and where each input lies on its axis.

use gpulse_core::stats::Span;
use gpulse_core::{EventKind, Kind, Metric, Record, Time, Unit};
use gpulse_report::{GpuSummary, Summary, describe_event, printable};
use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::store::Track;

/// A failing GPU can raise thousands of events. The report counts them all.
const MAX_MARKERS: usize = 2_000;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Overview {
    /// Second 0 as the report's options name it, which is in Unix time if there are dates.
    pub(crate) zero_us: i64,
    pub(crate) has_dates: bool,
    pub(crate) span_s: f64,
    /// Without times, one "second" is one round of readings.
    pub(crate) has_times: bool,
    /// Each of the summary's GPUs, followed by its partitions. Everything else names a GPU by its index here.
    pub(crate) gpus: Vec<Gpu>,
    pub(crate) metrics: Vec<ChartMetric>,
    pub(crate) markers: Vec<Marker>,
    pub(crate) throttled_gpus: Vec<usize>,
    pub(crate) phase_names: Vec<String>,
    pub(crate) phase_rows: usize,
}

#[derive(Debug, Serialize)]
pub(crate) struct Gpu {
    pub(crate) label: String,
    host: Option<String>,
    index: u16,
    name: Option<String>,
}

/// A metric that can be charted.
#[derive(Debug, Serialize)]
pub(crate) struct ChartMetric {
    pub(crate) name: String,
    description: &'static str,
    unit: &'static str,
    /// `gpu`, `process` or `job`.
    owner: &'static str,
    /// Those that have a value for it.
    gpus: Vec<usize>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Marker {
    pub(crate) at_s: f64,
    pub(crate) gpu: Option<usize>,
    pub(crate) text: String,
    is_fault: bool,
}

/// One line of a chart. Several files may each hold a part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct LineKey {
    pub(crate) gpu: usize,
    pub(crate) metric: String,
    pub(crate) pid: Option<u32>,
}

/// Where one input's records go in the charts.
#[derive(Debug)]
pub(crate) struct Placement {
    /// The instant on this input's clock that is second 0 of the run.
    zero: Time,
    /// For each track of its store, the line that it is drawn in, if any.
    pub(crate) tracks: Vec<Option<(LineKey, Unit)>>,
}

impl Placement {
    pub(crate) fn seconds(&self, time: Time) -> f64 {
        time.since(self.zero) as f64 / 1e6
    }

    pub(crate) fn span_of(&self, from_s: f64, to_s: f64) -> Span {
        Span { start: self.zero.plus(microseconds(from_s)), end: self.zero.plus(microseconds(to_s)) }
    }
}

pub(crate) fn microseconds(seconds: f64) -> i64 {
    (seconds * 1e6).round() as i64
}

/// An input, with the map from its own GPU indices to those of [`Overview::gpus`].
struct MappedInput<'a> {
    input: &'a Input,
    gpus: &'a [(u16, usize)],
}

impl MappedInput<'_> {
    fn gpu_index(&self, index: u16) -> Option<usize> {
        self.gpus.iter().find_map(|&(own, in_run)| (own == index).then_some(in_run))
    }

    fn line_of(&self, track: &Track) -> Option<(LineKey, Unit)> {
        let (metric, pid) = (track.series.metric, track.series.pid);
        let (name, unit) = match metric.info() {
            Some(info) => (info.name.to_owned(), info.unit),
            None => {
                let (name, unit) = self.input.columns.get(&metric)?;
                (format!("{}{}", if pid.is_some() { "process " } else { "" }, printable(name)), *unit)
            }
        };
        let key = LineKey { gpu: self.gpu_index(track.series.gpu)?, metric: name, pid };
        (track.values > 0 && track.is_timed == self.input.is_timed).then_some((key, unit))
    }

    fn lines(&self) -> Vec<Option<(LineKey, Unit)>> {
        self.input.store.tracks().iter().map(|track| self.line_of(track)).collect()
    }

    fn add_markers(&self, placement: &Placement, with_job: bool, markers: &mut Vec<Marker>) {
        let mut add = |time: Time, gpu: Option<u16>, text: String, is_fault: bool| {
            let gpu = gpu.and_then(|index| self.gpu_index(index));
            if markers.len() < MAX_MARKERS {
                markers.push(Marker { at_s: placement.seconds(time), gpu, text, is_fault });
            }
        };
        self.input.store.scan_others(|record| {
            let Record::Event(event) = record else { return };
            match (event.time, describe_event(event.kind), event.kind) {
                (Some(time), Some(text), kind) => add(time, event.gpu, text, kind != EventKind::Recovered),
                (Some(time), _, EventKind::JobEnd(_)) if with_job => add(time, None, "the job ends".into(), false),
                _ => {}
            }
        });
        if let Some(start) = self.input.job_start.filter(|&start| with_job && self.input.span.contains(start)) {
            add(start, None, "the job starts".into(), false);
        }
    }
}

fn list_gpus(summary: &Summary, overview: &mut Overview) {
    let has_many_hosts = summary.gpus.iter().any(|gpu| gpu.host != summary.gpus[0].host);
    let mut add = |gpu: &GpuSummary, name: String| {
        if gpu.activity.throttled_percent.iter().any(|(_, &percent)| percent > 0.0) {
            overview.throttled_gpus.push(overview.gpus.len());
        }
        let label = gpu.host.as_ref().filter(|_| has_many_hosts).map_or(name.clone(), |host| format!("{host} {name}"));
        overview.gpus.push(Gpu { label, host: gpu.host.clone(), index: gpu.index, name: gpu.name.clone() });
    };
    for gpu in &summary.gpus {
        add(gpu, format!("GPU {}", gpu.index));
        for (number, partition) in gpu.partitions.iter().enumerate() {
            add(partition, format!("MIG {}/{number}", gpu.index));
        }
    }
}

fn owner_of(key: &LineKey) -> &'static str {
    match key.pid {
        Some(_) => "process",
        None if Metric::from_name(&key.metric).is_some_and(Metric::is_of_job) => "job",
        None => "gpu",
    }
}

fn list_metrics(placements: &[Placement]) -> Vec<ChartMetric> {
    let mut metrics: Vec<ChartMetric> = Vec::new();
    for (key, unit) in placements.iter().flat_map(|placement| placement.tracks.iter().flatten()) {
        let info = Metric::from_name(&key.metric).and_then(Metric::info);
        if info.is_some_and(|info| info.kind == Kind::Flags) {
            continue;
        }
        match metrics.iter_mut().find(|known| known.name == key.metric) {
            Some(known) if known.gpus.contains(&key.gpu) => {}
            Some(known) => known.gpus.push(key.gpu),
            None => metrics.push(ChartMetric {
                name: key.metric.clone(),
                description: info.map_or("A column of the log", |info| info.description),
                unit: unit.name(),
                owner: owner_of(key),
                gpus: vec![key.gpu],
            }),
        }
    }
    metrics
}

/// Lays the inputs on one axis, given the summary of all of them.
pub(crate) fn build(inputs: &[Input], summary: &Summary) -> (Overview, Vec<Placement>) {
    let has_dates = inputs.iter().any(Input::is_dated);
    // Beside inputs that have dates, one without starts when they do.
    let is_on_axis = |input: &Input| input.is_timed && input.is_dated() == has_dates;
    let zero_us = inputs.iter().filter(|input| is_on_axis(input)).filter_map(Input::start_us).min().unwrap_or(0);
    let has_times = inputs.iter().any(|input| input.is_timed);
    let mut overview = Overview { zero_us, has_dates, has_times, ..Overview::default() };
    list_gpus(summary, &mut overview);

    // The starts and ends of many tasks would only be clutter.
    let with_job = summary.job.as_ref().is_some_and(|job| job.tasks.len() == 1);
    let mut placements = Vec::new();
    for (input, read) in inputs.iter().zip(&summary.inputs) {
        let mapped = MappedInput { input, gpus: &read.gpus };
        let zero = if is_on_axis(input) { input.clock.to_time(zero_us) } else { input.span.start };
        let placement = Placement { zero, tracks: mapped.lines() };
        overview.span_s = overview.span_s.max(placement.seconds(input.span.end));
        mapped.add_markers(&placement, with_job, &mut overview.markers);
        placements.push(placement);
    }
    overview.metrics = list_metrics(&placements);
    (overview, placements)
}
