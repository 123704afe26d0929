//! What reading a log comes to: what was skipped and why, or the reason that nothing can be read.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::line::DateOrder;
pub use crate::rows::Flaw;

/// A kind of log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// `nvidia-smi --query-gpu`.
    #[default]
    QueryGpu,
    /// `nvidia-smi --query-compute-apps`.
    QueryComputeApps,
    /// `nvidia-smi pmon`.
    Pmon,
    /// `nvidia-smi dmon`.
    Dmon,
    /// Plain `nvidia-smi`.
    Table,
    /// `nvidia-smi -L`.
    List,
    /// gpulse's own CSV.
    Csv,
}

impl Format {
    pub(super) const fn is_monitor(self) -> bool {
        matches!(self, Self::Pmon | Self::Dmon)
    }

    pub(super) const fn lists_processes(self) -> bool {
        matches!(self, Self::Pmon | Self::QueryComputeApps)
    }

    /// The word that stands for it in JSON. It never changes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::QueryGpu => "query-gpu",
            Self::QueryComputeApps => "query-compute-apps",
            Self::Pmon => "pmon",
            Self::Dmon => "dmon",
            Self::Table => "table",
            Self::List => "list",
            Self::Csv => "csv",
        }
    }
}

/// What a log turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Its format. A log that mixes several goes by the first that has readings.
    pub format: Format,
    /// How many lines were neither data, header, frame nor blank.
    pub skipped: u64,
    /// The first few of them.
    pub first_skipped: Vec<Skipped>,
    /// Whether its times count from no known instant, so that only durations hold.
    pub has_relative_times: bool,
    /// What had to be assumed.
    pub warnings: Vec<Warning>,
}

/// A line that gave no values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Its number, from 1.
    pub line: u64,
    /// Why it was skipped.
    pub flaw: Flaw,
    /// Its start. It has no control characters.
    pub text: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} ({}): {}", self.line, self.flaw, self.text)
    }
}

/// Something that had to be assumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// There is a header, and nothing below it.
    NoRows,
    /// Nothing says whether the day or the month comes first, so this order was taken.
    GuessedDateOrder(DateOrder),
    /// Many samples share each timestamp, so the log was read as having no times.
    TimesTooCoarse,
    /// Nothing tells one GPU's rows from another's, so they were read as those of one.
    GpusNotToldApart,
    /// This index stands for several GPUs, as when the logs of two machines are joined. They were read as one.
    IndexReused(u16),
}

/// A limit on what one log may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Bytes in a line, without NULs.
    LineBytes,
    /// Columns in a header, and columns with no metric in all headers.
    Columns,
    /// Different headers.
    Headers,
    /// GPUs.
    Gpus,
    /// Different pids.
    Processes,
}

impl Limit {
    /// The most that is allowed.
    pub const fn most(self) -> usize {
        match self {
            Self::LineBytes => 256 << 10,
            Self::Columns => 2048,
            Self::Headers => 128,
            Self::Gpus => 1024,
            Self::Processes => 250_000,
        }
    }

    /// Refuses a count that is past the limit.
    pub(super) fn check(self, count: usize) -> Result<(), Self> {
        if count > self.most() { Err(self) } else { Ok(()) }
    }

    pub(super) fn passed_at(self, line: u64) -> LogError {
        LogError::TooMuch { line, limit: self }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let things = match self {
            Self::LineBytes => "bytes in a line",
            Self::Columns => "columns",
            Self::Headers => "different headers",
            Self::Gpus => "GPUs",
            Self::Processes => "processes",
        };
        write!(f, "{} {things}", self.most())
    }
}

/// Why a log cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// There is nothing in it.
    #[error("it is empty")]
    Empty,
    /// No line of it gives a value. This one says most about why.
    #[error("no line of it can be read; see {0}")]
    Unreadable(Skipped),
    /// It passes a limit.
    #[error("line {line} passes the limit of {limit}")]
    TooMuch {
        /// The line's number.
        line: u64,
        /// Which limit.
        limit: Limit,
    },
    /// The date on this line shows that the day and the month of those before it were read the wrong way round.
    #[error("the date on line {line} does not fit the order of day and month in which the earlier ones were read")]
    DateOrder {
        /// The line's number.
        line: u64,
    },
}
