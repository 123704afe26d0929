//! What a report says of a job.

use serde::Serialize;

use super::idle::IdleTime;
use super::stats::{Chart, Metrics};

/// What a job did on one GPU.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct JobOnGpu {
    /// Whether it used this GPU; `None` if that cannot be told.
    pub used: Option<bool>,
    /// The GPU's whole energy while the job ran.
    pub energy_j: Option<f64>,
    /// For how long the job ran with no samples of the GPU's power.
    pub uncovered_s: f64,
    /// If other processes were busy on it too: the job's share of all SM use.
    pub sm_share_percent: Option<f64>,
    /// The time in which it ran no kernel, and why.
    pub idle: Option<IdleTime>,
    /// For how long the job ran while this GPU was followed.
    #[serde(skip)]
    pub(crate) ran_s: f64,
}

/// A job, or all the tasks of one.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct JobSummary {
    /// Its exit code, or 128 plus the signal that ended it. Of several tasks, the first that is not 0.
    pub exit_code: Option<i32>,
    /// How many whole GPUs it used; `None` if that cannot be told.
    pub gpus_used: Option<u32>,
    /// The energy of those GPUs, or of all if they are not known, without lead and tail.
    pub energy_j: Option<f64>,
    /// That energy, over the time in which any of those GPUs had it counted.
    pub mean_w: Option<f64>,
    /// The peak of its processes' summed GPU memory.
    pub peak_mem_used: Option<i64>,
    /// The mean of that sum.
    pub mean_mem_used: Option<f64>,
    /// The peak of its processes' summed SM use, where 100 is one whole GPU.
    pub peak_sm_util: Option<f64>,
    /// The mean of that sum.
    pub mean_sm_util: Option<f64>,
    /// If it shared a GPU: an estimate of its own part of `energy_j`, by its share of SM use at each time.
    pub estimated_energy_share_j: Option<f64>,
    /// Why its use of the GPUs cannot be told from that of others, if so.
    pub cannot_attribute: Option<&'static str>,
    /// What its user called this run.
    pub name: Option<String>,
    /// The command line of its first task.
    pub command: String,
    /// The scheduler's id for it.
    pub id: Option<String>,
    /// Whether it was given no GPUs of its own, and simply saw the machine's.
    #[serde(skip)]
    pub(crate) is_unallocated: bool,
    /// Whether its tasks are plainly separate runs, and no parts of one job.
    #[serde(skip)]
    pub(crate) has_separate_runs: bool,
    /// When it started, in Unix microseconds.
    pub start_us: i64,
    /// From its start to its end, or to the end of the input.
    pub wall_s: f64,
    /// User and system CPU time of all its processes.
    pub cpu_s: Option<f64>,
    /// The peak resident memory of its largest process.
    pub peak_rss: Option<i64>,
    /// Each separately recorded task.
    pub tasks: Vec<TaskSummary>,
}

/// One task of a job.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TaskSummary {
    /// Its machine.
    pub host: Option<String>,
    /// Its rank within the job.
    pub rank: Option<u32>,
    /// When it started, in Unix microseconds.
    pub start_us: i64,
    /// How long it ran.
    pub wall_s: f64,
    /// Its exit code.
    pub exit_code: Option<i32>,
    /// The statistics of its own use of CPU, memory and IO.
    pub metrics: Metrics,
    #[serde(skip)]
    pub(crate) cpu_chart: Chart,
    #[serde(skip)]
    pub(crate) io_charts: [Chart; 2],
}
