//! One frame as JSON. Like a recording, it holds no process's arguments.

use std::collections::BTreeMap;

use gpulse_core::{Metric, MetricSet};
use gpulse_report::{ProcessOwner, ThrottleCause};
use serde::Serialize;
use serde_json::Value;

use super::snapshot::{GpuRow, ProcessRow, Snapshot};

type Metrics = BTreeMap<&'static str, Value>;

#[derive(Serialize)]
struct Frame<'a> {
    time_us: i64,
    host: Option<&'a str>,
    driver: Option<&'a str>,
    replay: bool,
    gpus: Vec<Gpu<'a>>,
    processes: Vec<Process<'a>>,
}

#[derive(Serialize)]
struct Gpu<'a> {
    index: u16,
    name: Option<&'a str>,
    uuid: Option<&'a str>,
    status: &'static str,
    throttled_by: Option<Vec<&'static str>>,
    metrics: Metrics,
    partitions: Vec<Self>,
}

#[derive(Serialize)]
struct Process<'a> {
    gpu: u16,
    pid: u32,
    #[serde(flatten)]
    owner: &'a ProcessOwner,
    cpu_percent: Option<f64>,
    age_s: Option<i64>,
    metrics: Metrics,
}

pub(super) fn write(snapshot: &Snapshot<'_>) -> String {
    let frame = Frame {
        time_us: snapshot.clock.unix_us,
        host: known(snapshot.host),
        driver: known(snapshot.driver),
        replay: snapshot.is_replay,
        gpus: snapshot.gpus.iter().map(|row| gpu(row, snapshot.metrics - MetricSet::PROCESS)).collect(),
        processes: snapshot.processes.iter().map(|row| process(row, snapshot.metrics & MetricSet::PROCESS)).collect(),
    };
    serde_json::to_string_pretty(&frame).expect("every key is a string") + "\n"
}

fn gpu<'a>(row: &'a GpuRow<'_>, sampled: MetricSet) -> Gpu<'a> {
    let causes = |reasons| ThrottleCause::all_in(reasons).map(|cause| cause.name).collect();
    Gpu {
        index: row.info().index,
        name: known(&row.info().name),
        uuid: known(&row.info().uuid),
        status: row.status(),
        throttled_by: row.raw(Metric::THROTTLE_REASONS).map(causes),
        metrics: metrics(sampled, |metric| row.raw(metric)),
        partitions: row.partitions.iter().map(|partition| gpu(partition, sampled)).collect(),
    }
}

fn process<'a>(row: &ProcessRow<'a>, sampled: MetricSet) -> Process<'a> {
    Process {
        gpu: row.gpu.index,
        pid: row.pid,
        owner: row.owner,
        cpu_percent: row.cpu_percent.map(f64::round),
        age_s: row.age_us.map(|age_us| age_us / gpulse_core::SECOND),
        metrics: metrics(sampled, |metric| row.raw(metric)),
    }
}

fn metrics(sampled: MetricSet, raw_of: impl Fn(Metric) -> Option<i64>) -> Metrics {
    let entry = |metric: Metric| {
        let info = metric.info()?;
        let number = |raw| if info.unit.scale() == 1 { Value::from(raw) } else { info.unit.quantity(raw).into() };
        Some((info.short_name(), raw_of(metric).map_or(Value::Null, number)))
    };
    sampled.iter().filter_map(entry).collect()
}

fn known(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
