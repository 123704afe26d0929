//! What reading an input comes to: a description of it, or the reason that it cannot be read.

use serde::Serialize;

/// What an input turned out to be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InputInfo {
    /// `recording`, `csv` (gpulse's own), `query-gpu`, `query-compute-apps`, `pmon`, `dmon`, `table` or `list`.
    /// A log that mixes formats goes by its first.
    pub format: &'static str,
    /// How many lines of a log, or chunks of a recording, could not be read.
    pub skipped: u64,
    /// The first few lines that could not be read.
    pub first_skipped: Vec<SkippedLine>,
    /// Whether the records' times are made up, from a row period or from times of day with no date. Durations then
    /// hold, but no instant is known.
    pub has_relative_times: bool,
    /// What else the user should know, as sentences that are safe to print.
    pub warnings: Vec<String>,
}

/// A line of a log that gave no values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkippedLine {
    /// Its number, from 1.
    pub number: u64,
    /// Why it was skipped.
    pub reason: String,
    /// Its start, with control characters replaced.
    pub text: String,
}

/// Why an input cannot be read. The message says what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// There is nothing in it.
    #[error("it is empty")]
    Empty,
}
