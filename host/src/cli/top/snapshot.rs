//! All that one frame shows.

use gpulse_core::{Clock, Event, Metric, MetricSet, Time};
use gpulse_report::ProcessOwner;

use super::history::History;
use crate::GpuInfo;
use crate::session::{GpuState, Values};

#[derive(Debug)]
pub(super) struct Snapshot<'a> {
    pub(super) clock: Clock,
    pub(super) host: &'a str,
    pub(super) driver: &'a str,
    pub(super) is_replay: bool,
    /// Whether a replay has run out.
    pub(super) has_ended: bool,
    /// What is being sampled.
    pub(super) metrics: MetricSet,
    /// The latest fault, recovery or Xid error.
    pub(super) event: Option<Event>,
    /// The whole GPUs.
    pub(super) gpus: Vec<GpuRow<'a>>,
    pub(super) processes: Vec<ProcessRow<'a>>,
}

/// A GPU or a partition.
#[derive(Debug)]
pub(super) struct GpuRow<'a> {
    pub(super) state: &'a GpuState,
    /// The time by which its values are judged to be stale.
    pub(super) judged_at: Time,
    pub(super) history: Option<&'a History>,
    /// The number of its latest Xid error.
    pub(super) xid: Option<u32>,
    pub(super) partitions: Vec<Self>,
}

impl GpuRow<'_> {
    pub(super) fn info(&self) -> &GpuInfo {
        &self.state.info
    }

    pub(super) fn status(&self) -> &'static str {
        self.state.status(self.judged_at)
    }

    /// The latest value, in raw steps, unless it is stale.
    pub(super) fn raw(&self, metric: Metric) -> Option<i64> {
        self.state.fresh(metric, self.judged_at)
    }

    /// The same, in its unit.
    pub(super) fn value(&self, metric: Metric) -> Option<f64> {
        quantity(metric, self.raw(metric))
    }
}

/// A process on one GPU or partition.
#[derive(Debug)]
pub(super) struct ProcessRow<'a> {
    pub(super) gpu: &'a GpuInfo,
    pub(super) pid: u32,
    pub(super) owner: &'a ProcessOwner,
    /// Its command line or, failing that, its label.
    pub(super) command: &'a str,
    pub(super) values: &'a Values,
    /// The time by which its values are judged to be stale.
    pub(super) judged_at: Time,
    pub(super) cpu_percent: Option<f64>,
    pub(super) age_us: Option<i64>,
    /// For how long it has held memory and done nothing, once that is more than a pause.
    pub(super) idle_us: Option<i64>,
}

impl ProcessRow<'_> {
    /// The latest value, in raw steps, unless it is stale.
    pub(super) fn raw(&self, metric: Metric) -> Option<i64> {
        self.values.fresh(metric, self.judged_at)
    }

    /// The same, in its unit.
    pub(super) fn value(&self, metric: Metric) -> Option<f64> {
        quantity(metric, self.raw(metric))
    }

    /// Whether it is on this GPU, or on a partition of it.
    pub(super) fn is_on(&self, gpu: u16) -> bool {
        self.gpu.index == gpu || self.gpu.parent == Some(gpu)
    }

    /// What tells it from the other rows.
    pub(super) fn key(&self) -> (u16, u32) {
        (self.gpu.index, self.pid)
    }
}

fn quantity(metric: Metric, raw: Option<i64>) -> Option<f64> {
    Some(metric.info()?.unit.quantity(raw?))
}

/// `3` for a GPU, and `3.1` for its partition 1.
pub(super) fn gpu_label(gpu: &GpuInfo) -> String {
    match gpu.parent.zip(gpu.instance) {
        Some((parent, instance)) => format!("{parent}.{instance}"),
        None => gpu.index.to_string(),
    }
}
