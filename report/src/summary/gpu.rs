//! What a report says of a GPU.

use gpulse_core::Time;
use gpulse_core::stats::Span;
use serde::Serialize;

use super::idle::IdleTime;
use super::job::JobOnGpu;
use super::stats::{Chart, Implausible, Metrics, Named};
use crate::numbers::seconds;

/// One GPU, or one partition of a GPU.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct GpuSummary {
    /// Its index on its machine.
    pub index: u16,
    /// The model.
    pub name: Option<String>,
    /// Its identity across machines.
    pub uuid: Option<String>,
    /// Its machine or, among several logs that name none, its file.
    pub host: Option<String>,
    /// `ok`, or the fault that it was left in: `lost`, `hung`, `crashed` or, in a log, `failed`.
    pub status: &'static str,
    /// The energy that it used, with lead and tail.
    pub energy_j: Option<f64>,
    /// How that energy was arrived at.
    pub energy: EnergySummary,
    /// The statistics of each metric, with lead and tail.
    pub metrics: Metrics,
    /// What it did during the job or, with no job, throughout.
    pub activity: Activity,
    /// When its memory was fullest.
    pub memory_peak: Option<MemoryPeak>,
    /// What the job did on it.
    pub job: Option<JobOnGpu>,
    /// Its MIG instances, whose power and energy are counted here and not on them.
    pub partitions: Vec<GpuSummary>,
    #[serde(skip)]
    pub(crate) is_partition: bool,
    #[serde(skip)]
    pub(crate) charts: Charts,
    /// The first and the last of its samples' times.
    #[serde(skip)]
    pub(crate) span: Span,
    /// How long the inputs that hold it ran, which is longer if its rows start late or stop early.
    #[serde(skip)]
    pub(crate) inputs_s: f64,
    /// How much of its time one input gave more than once.
    #[serde(skip)]
    pub(crate) repeated_s: f64,
}

impl GpuSummary {
    /// The memory installed, or failing that the sum of what is used and what is free.
    pub(crate) fn mem_total(&self) -> Option<f64> {
        let metrics = &self.metrics;
        let sum = || Some(metrics.max("mem_used")? + metrics.get("mem_free")?.min?);
        metrics.max("mem_total").or_else(sum).filter(|&total| total > 0.0)
    }

    /// How long it was followed: while the job ran or, with no job, from its first sample to its last.
    pub(crate) fn followed_s(&self) -> f64 {
        self.job.as_ref().map_or(seconds(self.span.duration_us()), |job| job.ran_s)
    }

    /// Whether its utilisation was read more than once, and was always 0.
    pub(crate) fn was_never_busy(&self) -> bool {
        self.metrics.get("gpu_util").is_some_and(|stats| stats.count > 1 && stats.max == Some(0.0))
    }

    /// The time of the job in which it ran no kernel, unless the job stayed off it.
    pub(crate) fn idle_time(&self) -> Option<&IdleTime> {
        self.job.as_ref()?.idle.as_ref().filter(|_| !self.is_outside_job())
    }

    /// Whether the job is known to have stayed off it.
    pub(crate) fn is_outside_job(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.used == Some(false))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Charts {
    pub(crate) utilisation: Chart,
    pub(crate) memory: Chart,
    pub(crate) power: Chart,
    pub(crate) temperature: Chart,
}

/// Where a GPU's energy comes from.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct EnergySummary {
    /// For how long power was known.
    pub covered_s: f64,
    /// How many gaps there were in its samples.
    pub gaps: u32,
    /// How long they lasted together.
    pub gap_s: f64,
    /// The part of `energy_j` that the driver's counter gave, for times without power samples.
    pub bridged_j: Option<f64>,
    /// How long those times lasted.
    pub bridged_s: f64,
    /// The rise of the driver's counter over the times when power was known too.
    pub counter_j: Option<f64>,
    /// Integrated power over those same times, to compare with `counter_j`.
    pub integrated_j: Option<f64>,
    /// The energy of a module that holds a CPU beside the GPU. It is never part of `energy_j`.
    pub module_j: Option<f64>,
    #[serde(skip)]
    pub(crate) implausible_counter: Option<Implausible>,
}

/// How a GPU spent its time, without lead and tail.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// The mean of `gpu_util`.
    pub gpu_util: Option<f64>,
    /// The mean of `sm_clock`, or failing that of `graphics_clock`.
    pub sm_clock: Option<f64>,
    /// The mean of `sm_activity`.
    pub sm_activity: Option<f64>,
    /// The mean of `tensor_activity`.
    pub tensor_activity: Option<f64>,
    /// The mean of `dram_activity`.
    pub dram_activity: Option<f64>,
    /// The share of the time with utilisation under 1%.
    pub idle_percent: Option<f64>,
    /// For how long power or heat held the clocks down.
    pub throttled_s: Option<f64>,
    /// The share of the time for each cause that did.
    pub throttled_percent: Named<f64>,
    /// The time for which utilisation was known, which is what `gpu_util` and `idle_percent` are over.
    pub covered_s: Option<f64>,
    /// The same, for `throttled_percent`.
    #[serde(skip)]
    pub(crate) throttle_covered_s: Option<f64>,
}

/// When a GPU's `mem_used` was highest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MemoryPeak {
    /// When it was first reached, in Unix microseconds.
    pub time_us: Option<i64>,
    /// The same, from the start of the whole input.
    pub after_s: f64,
    /// The innermost phase that was open then.
    pub phase: Option<String>,
    /// How far apart memory was read around then. A briefer peak may have been missed.
    pub interval_s: Option<f64>,
    /// When memory last rose to a new high, and when it was last near its peak.
    #[serde(skip)]
    pub(crate) rose_at: Option<Time>,
    #[serde(skip)]
    pub(crate) high_at: Time,
}
