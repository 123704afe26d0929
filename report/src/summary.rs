//! What a report says. This is also its JSON, which scripts rely on: fields may be added, and never changed.
//!
//! Quantities are in the units of the metric table, and one that is not known is `None`.

use serde::{Serialize, Serializer};

use crate::Finding;
use crate::input::InputInfo;
use crate::phases::PhaseTable;

/// The summary of one or more inputs. It serializes as the report's JSON, and displays as its text.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of this shape: 1.
    pub schema: u32,
    /// The first timestamp, in Unix microseconds.
    pub start_us: Option<i64>,
    /// From the earliest timestamp to the latest.
    pub duration_s: Option<f64>,
    /// Lines or chunks that could not be read.
    pub skipped: u64,
    /// Samples lost to a full buffer.
    pub dropped: u64,
    /// Phase marks lost to a full buffer.
    pub dropped_marks: u64,
    /// Ticks that had passed before the sampler could run.
    pub missed_ticks: u64,
    /// Whether any samples were played back, and so say nothing of a live GPU.
    pub replay: bool,
    /// Whether no series has more than one sample, so that nothing can be said over time.
    pub snapshot: bool,
    /// The energy of all the GPUs, with lead and tail.
    pub energy_j: Option<f64>,
    /// Every whole GPU seen, each once.
    pub gpus: Vec<GpuSummary>,
    /// The job, if one was followed.
    pub job: Option<JobSummary>,
    /// The job's processes or, with no job, all of them: one entry for each GPU that a process used.
    pub processes: Vec<ProcessSummary>,
    /// Beside a job, the processes that are not known to be its own.
    pub other_processes: Vec<ProcessSummary>,
    /// The phases, if any were marked.
    #[serde(flatten)]
    pub phases: PhaseTable,
    /// What stands out, the gravest first.
    pub findings: Vec<Finding>,
    /// Faults, recoveries and Xid errors: the first few of each kind on each GPU.
    pub events: Vec<EventSummary>,
    /// What was read.
    pub inputs: Vec<InputSummary>,
    /// Samples of processes that came after the table of processes was full.
    #[serde(skip)]
    pub(crate) unlisted_samples: u64,
    /// The local zone's offset from UTC at the start.
    #[serde(skip)]
    pub(crate) utc_offset_s: i32,
}

impl Summary {
    /// Whether the driver hid the SM use of the job's processes, although it listed them.
    pub(crate) fn hides_sm_use(&self) -> bool {
        let is_hidden = |process: &ProcessSummary| {
            process.metrics.get("sm_util").is_some_and(|stats| stats.status == Some("unattributable"))
        };
        self.job.as_ref().is_some_and(|job| job.peak_sm_util.is_none()) && self.processes.iter().any(is_hidden)
    }

    /// The JSON, indented and ending in a newline, with nothing in it that could steer a terminal.
    pub fn to_json(&self) -> String {
        // Nothing in a summary can fail to serialize. Newlines within strings are escaped, so these are the layout's.
        let json = serde_json::to_string_pretty(self).unwrap_or_default();
        json.lines().map(|line| crate::printable(line).into_owned() + "\n").collect()
    }

    /// Whether it is of logs, such as pmon's, that say nothing of the GPUs themselves.
    pub(crate) fn has_only_processes(&self) -> bool {
        let lists_processes = |input: &InputSummary| matches!(input.info.format, "pmon" | "query-compute-apps");
        !self.inputs.is_empty()
            && self.inputs.iter().all(lists_processes)
            && self.gpus.iter().all(|gpu| gpu.metrics.0.is_empty())
    }

    pub(crate) fn has_many_hosts(&self) -> bool {
        self.gpus.windows(2).any(|pair| pair[0].host != pair[1].host)
    }
}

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
    /// `ok`, or the fault that it was left in: `lost`, `hung` or `crashed`.
    pub status: &'static str,
    /// The energy that it used, with lead and tail.
    pub energy_j: Option<f64>,
    /// How that energy was arrived at.
    pub energy: EnergySummary,
    /// The statistics of each metric, with lead and tail.
    pub metrics: Metrics,
    /// What it did during the job or, with no job, throughout.
    pub activity: Activity,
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
    pub(crate) span: gpulse_core::stats::Span,
}

impl GpuSummary {
    /// The memory installed, or failing that the sum of what is used and what is free.
    pub(crate) fn mem_total(&self) -> Option<f64> {
        let metrics = &self.metrics;
        let sum = || Some(metrics.max("mem_used")? + metrics.get("mem_free")?.min?);
        metrics.max("mem_total").or_else(sum).filter(|&total| total > 0.0)
    }

    /// Whether the job is known to have stayed off it.
    pub(crate) fn is_outside_job(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.used == Some(false))
    }
}

/// The mean of a metric in each of some equal steps over the whole report; empty if it has no values over time.
pub(crate) type Chart = Vec<Option<f32>>;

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
    /// The rise of the driver's counter over the times when power was known too.
    pub counter_j: Option<f64>,
    /// Integrated power over those same times, to compare with `counter_j`.
    pub integrated_j: Option<f64>,
    /// The energy of a module that holds a CPU beside the GPU. It is never part of `energy_j`.
    pub module_j: Option<f64>,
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
}

/// What a job did on one GPU.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct JobOnGpu {
    /// Whether it used this GPU; `None` if that cannot be told.
    pub used: Option<bool>,
    /// The GPU's whole energy while the job ran.
    pub energy_j: Option<f64>,
    /// If other processes were busy on it too: the job's share of all SM use.
    pub sm_share_percent: Option<f64>,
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
    /// The peak of its processes' summed GPU memory.
    pub peak_mem_used: Option<i64>,
    /// The mean of that sum.
    pub mean_mem_used: Option<f64>,
    /// The peak of its processes' summed SM use, where 100 is one whole GPU.
    pub peak_sm_util: Option<f64>,
    /// The mean of that sum.
    pub mean_sm_util: Option<f64>,
    /// If it shared a GPU: an estimate of its own part of `energy_j`, by its share of SM use.
    pub estimated_energy_share_j: Option<f64>,
    /// Why its use of the GPUs cannot be told from that of others, if so.
    pub cannot_attribute: Option<&'static str>,
    /// The command line of its first task.
    pub command: String,
    /// The scheduler's id for it.
    pub id: Option<String>,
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
}

/// One process on one GPU.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ProcessSummary {
    /// The index of the GPU or partition.
    pub gpu: u16,
    /// Its pid, as the driver gives it.
    pub pid: u32,
    /// The program's name.
    pub command: String,
    /// As its GPU's `host`.
    pub host: Option<String>,
    /// `job`, `other` or `unknown`.
    pub role: &'static str,
    /// The statistics of each metric.
    pub metrics: Metrics,
    /// The place in `gpus` of the whole GPU.
    #[serde(skip)]
    pub(crate) place: usize,
    /// Whether it was there while the job ran.
    #[serde(skip)]
    pub(crate) met_job: bool,
    #[serde(skip)]
    pub(crate) sm_chart: Chart,
}

/// A fault, a recovery or an Xid error.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct EventSummary {
    /// When, in Unix microseconds.
    pub time_us: Option<i64>,
    /// The index of the GPU; `None` for the driver as a whole.
    pub gpu: Option<u16>,
    /// As a GPU's `host`.
    pub host: Option<String>,
    /// `lost`, `hung`, `crashed`, `recovered` or `xid`.
    pub kind: &'static str,
    /// The Xid's number.
    pub xid: Option<u32>,
    /// It, in words.
    pub text: String,
    /// 1, or more if later ones of its kind were folded into it.
    pub count: u64,
    /// Microseconds since the start of the report.
    #[serde(skip)]
    pub(crate) after_us: Option<i64>,
}

/// One input.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct InputSummary {
    /// The file's name; `None` for a live stream.
    pub name: Option<String>,
    /// What was sampled, such as `nvml`.
    pub source: Option<String>,
    /// The GPU driver's version.
    pub driver: Option<String>,
    /// The machine.
    pub host: Option<String>,
    /// Whether it is a recording that was never closed.
    pub cut: bool,
    /// Each index that it has for a GPU, and that GPU's place in a list of `gpus` with the partitions of each after it.
    #[serde(skip)]
    pub gpus: Vec<(u16, usize)>,
    /// What its reader says of it.
    #[serde(flatten)]
    pub info: InputInfo,
}

/// The statistics of one series.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// How many samples had a value.
    pub count: u64,
    /// The least value.
    #[serde(serialize_with = "whole_if_possible")]
    pub min: Option<f64>,
    /// The mean, weighted by time where there are times.
    pub mean: Option<f64>,
    /// The greatest value.
    #[serde(serialize_with = "whole_if_possible")]
    pub max: Option<f64>,
    /// The median of the samples. Processes and counters have none.
    #[serde(serialize_with = "whole_if_possible", skip_serializing_if = "Option::is_none")]
    pub p50: Option<f64>,
    /// Their 95th percentile.
    #[serde(serialize_with = "whole_if_possible", skip_serializing_if = "Option::is_none")]
    pub p95: Option<f64>,
    /// For a counter, how far it rose.
    #[serde(serialize_with = "whole_if_possible", skip_serializing_if = "Option::is_none")]
    pub increase: Option<f64>,
    /// If there is no value at all, the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<&'static str>,
    #[serde(skip)]
    pub(crate) unit: Option<gpulse_core::Unit>,
}

/// Bytes and counts stay integers in JSON.
fn whole_if_possible<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *value {
        Some(value) if value as i64 as f64 == value => serializer.serialize_i64(value as i64),
        other => other.serialize(serializer),
    }
}

/// Statistics by the name of their metric.
pub type Metrics = Named<Stats>;

/// Values by name, in a fixed order. In JSON, an object.
#[derive(Clone, Debug, Default)]
pub struct Named<T>(pub(crate) Vec<(String, T)>);

impl<T> Named<T> {
    /// The value with this name.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.iter().find_map(|(known, value)| (known == name).then_some(value))
    }

    /// Each name and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }
}

impl Metrics {
    pub(crate) fn mean(&self, name: &str) -> Option<f64> {
        self.get(name)?.mean
    }

    pub(crate) fn max(&self, name: &str) -> Option<f64> {
        self.get(name)?.max
    }
}

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
