//! What a report says. This is also its JSON, which scripts rely on: fields may be added, and never changed.
//!
//! Quantities are in the units of the metric table, and one that is not known is `None`.

mod finding;
mod gpu;
mod idle;
mod job;
mod owner;
mod stats;

use serde::Serialize;

pub use self::finding::{Finding, Severity};
pub(crate) use self::gpu::Charts;
pub use self::gpu::{Activity, EnergySummary, GpuSummary, MemoryPeak};
pub(crate) use self::idle::{Cause, Evidence};
pub use self::idle::{IdleShare, IdleTime, Stalls};
pub use self::job::{JobOnGpu, JobSummary, TaskSummary};
pub use self::owner::ProcessOwner;
pub(crate) use self::stats::{CHART_STEPS, Chart, Implausible};
pub use self::stats::{Metrics, Named, Stats};
use crate::input::InputInfo;
use crate::output::pretty_json;
use crate::page::{listed, shorten};
use crate::phases::PhaseTable;
use crate::usage::Usage;

/// How many pairs of a process and a GPU are kept: about 1 kB each. The samples of any more are counted.
pub(crate) const MAX_PROCESSES: usize = 20_000;
/// In a longer input than this, the text gives times by the wall clock.
pub(crate) const LONG_INPUT_US: i64 = 3600 * gpulse_core::SECOND;

/// The summary of one or more inputs. It serializes as the report's JSON.
///
/// It displays as one screen of text. The alternate form, `{:#}`, is that of `--verbose`.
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
    /// That energy over the time in which any GPU has energy. With no energy, the sum of the GPUs' mean power.
    pub mean_w: Option<f64>,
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
    /// Who held the GPUs, if the options ask for that.
    #[doc(hidden)]
    #[serde(skip)]
    pub usage: Option<Usage>,
    /// Samples of processes that came after the table of processes was full.
    #[serde(skip)]
    pub(crate) unlisted_samples: u64,
    /// Readings that were left out because the driver was slow.
    #[serde(skip)]
    pub(crate) skipped_readings: u64,
    /// The same as `start_us`, unless a log steps back to before its first row. The text starts here.
    #[serde(skip)]
    pub(crate) earliest_us: Option<i64>,
    /// Whether it is of a part of the input only.
    #[serde(skip)]
    pub(crate) is_windowed: bool,
    /// From the start of the whole input to the start of that part.
    #[serde(skip)]
    pub(crate) offset_s: f64,
    /// Whether some of the inputs' own columns were left out for want of room.
    #[serde(skip)]
    pub(crate) has_too_many_columns: bool,
    #[serde(skip)]
    pub(crate) assumptions: Vec<Assumption>,
    /// The local zone's offset from UTC at the start.
    #[serde(skip)]
    pub(crate) utc_offset_s: i32,
}

/// What was taken for true of two inputs that do not say which machine they are of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Assumption {
    /// Their positions in [`Summary::inputs`].
    pub(crate) inputs: [usize; 2],
    pub(crate) is_one_machine: bool,
}

impl Summary {
    /// What its shares of time are shares of.
    pub(crate) fn scope(&self) -> &'static str {
        if self.is_windowed { "this span" } else { "the run" }
    }

    /// Whether the driver hid the SM use of the job's processes, although it listed them.
    pub(crate) fn hides_sm_use(&self) -> bool {
        let is_hidden = |process: &ProcessSummary| {
            process.metrics.get("sm_util").is_some_and(|stats| stats.status == Some("unattributable"))
        };
        self.job.as_ref().is_some_and(|job| job.peak_sm_util.is_none()) && self.processes.iter().any(is_hidden)
    }

    /// The JSON, indented and ending in a newline, with nothing in it that could steer a terminal.
    pub fn to_json(&self) -> String {
        pretty_json(self)
    }

    /// Whether it is of logs, such as pmon's, that say nothing of the GPUs themselves.
    pub(crate) fn has_only_processes(&self) -> bool {
        let lists_processes = |input: &InputSummary| matches!(input.info.format, "pmon" | "query-compute-apps");
        !self.inputs.is_empty()
            && self.inputs.iter().all(lists_processes)
            && self.gpus.iter().all(|gpu| gpu.metrics.0.is_empty())
    }

    /// Whether some of the inputs' GPUs were left out of it.
    pub(crate) fn has_other_gpus(&self) -> bool {
        self.inputs.iter().any(|input| input.info.has_other_gpus)
    }

    pub(crate) fn has_many_hosts(&self) -> bool {
        self.gpus.windows(2).any(|pair| pair[0].host != pair[1].host)
    }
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
    /// Whose it is.
    #[serde(flatten)]
    pub owner: ProcessOwner,
    /// When it was first seen, in Unix microseconds.
    pub first_us: Option<i64>,
    /// When it was last seen.
    pub last_us: Option<i64>,
    /// The longest time for which it is known to have held a GiB or more and not used the GPU.
    pub longest_idle_s: Option<f64>,
    /// The statistics of each metric.
    pub metrics: Metrics,
    /// The position in `gpus` of the whole GPU.
    #[serde(skip)]
    pub(crate) position: usize,
    /// Whether it was there while the job ran.
    #[serde(skip)]
    pub(crate) was_present_in_job: bool,
    #[serde(skip)]
    pub(crate) sm_chart: Chart,
    /// What it held at the end of `longest_idle_s`.
    #[serde(skip)]
    pub(crate) idle_bytes: i64,
}

impl ProcessSummary {
    /// Its label, or failing that its program.
    pub(crate) fn name(&self) -> &str {
        self.owner.label.as_deref().unwrap_or(&self.command)
    }

    /// `python3 train.py (pid 614, user ada, job 4242)`, with `detail` last.
    pub(crate) fn introduction(&self, detail: Option<String>) -> String {
        let ProcessOwner { user, job_id, container, .. } = &self.owner;
        let named = |noun: &str, name: &Option<String>| Some(format!("{noun} {}", shorten(name.as_ref()?, 24)));
        let place = named("job", job_id).or_else(|| named("container", container));
        let details = listed([Some(format!("pid {}", self.pid)), named("user", user), place, detail]);
        match self.name() {
            "" => format!("a process ({details})"),
            name => format!("{} ({details})", shorten(name, 24)),
        }
    }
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
    /// Microseconds since the start of the whole input, whatever the window.
    #[serde(skip)]
    pub(crate) after_us: Option<i64>,
    /// The local date and time, in an input so long that the text gives those.
    #[serde(skip)]
    pub(crate) local_time: Option<jiff::civil::DateTime>,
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
    /// Each index that it has for a GPU, and that GPU's position in a list of `gpus` with the partitions of each after it.
    #[doc(hidden)]
    #[serde(skip)]
    pub gpus: Vec<(u16, usize)>,
    /// What its reader says of it.
    #[serde(flatten)]
    pub info: InputInfo,
}
