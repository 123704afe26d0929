//! Who held the GPUs, for how much of that time they were idle, and what it cost in energy.
//!
//! A [`Summarizer`](crate::Summarizer) works this out if [`SummaryOptions::usage_by`](crate::SummaryOptions) asks.

use serde::Serialize;

/// The key of the time in which a GPU had no process.
pub(crate) const NOBODY: &str = "(nobody held it)";
/// The key of processes whose owners were not recorded, and of use by processes that were not listed.
pub(crate) const UNKNOWN: &str = "(unknown)";

/// What the rows stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Grouping {
    /// Each user.
    User,
    /// Each job of the scheduler.
    Job,
    /// Each container or pod.
    Container,
}

/// It serializes as the JSON of `gpulse usage`, and displays as its text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// What the rows stand for.
    pub by: Grouping,
    /// The first timestamp, in Unix microseconds.
    pub start_us: Option<i64>,
    /// From the earliest timestamp to the latest.
    pub duration_s: Option<f64>,
    /// How many whole GPUs were recorded.
    pub gpus: usize,
    /// For how long they were recorded, summed over them.
    pub recorded_gpu_hours: f64,
    /// For how much of that their energy is known.
    pub metered_gpu_hours: f64,
    /// Their energy, which is the sum of the rows'.
    pub energy_j: Option<f64>,
    /// Whether any samples were played back, and so say nothing of a live GPU.
    pub replay: bool,
    /// The most idle first, and nobody last.
    pub rows: Vec<UsageRow>,
    #[serde(skip)]
    pub(crate) utc_offset_s: i32,
}

impl Usage {
    /// The JSON, in the same form as the report's.
    pub fn to_json(&self) -> String {
        crate::output::pretty_json(self)
    }
}

/// One user, job or container.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct UsageRow {
    /// Its name.
    pub key: String,
    /// For how long it had a process on a GPU, summed over the GPUs.
    pub gpu_hours: f64,
    /// The part of that in which none of its processes there used the GPU; `None` if that could never be told.
    pub idle_gpu_hours: Option<f64>,
    /// Its share of the GPUs' energy.
    pub energy_j: Option<f64>,
    /// The peak of its processes' summed memory, on one machine.
    pub peak_mem_used: Option<i64>,
}
