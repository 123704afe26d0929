//! What reading a log comes to: what was skipped and why, or the reason that nothing can be read.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::unsupported::Unsupported;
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
    /// gpulse's own JSON lines.
    Jsonl,
    /// `nvidia-smi -q`.
    Report,
    /// `nvidia-smi -q -x`.
    Xml,
    /// `nvidia-smi stats`.
    Stats,
    /// `dcgmi dmon`.
    Dcgmi,
    /// `rocm-smi`, in any of its spellings.
    RocmSmi,
    /// `amd-smi`: plain, `monitor`, `metric` or `static`.
    AmdSmi,
    /// `tegrastats`.
    Tegrastats,
    /// `gpustat`.
    Gpustat,
    /// A CSV with a script's own names.
    Script,
    /// GPU-Z's sensor log.
    GpuZ,
    /// HWiNFO's sensor log.
    HwInfo,
    /// A run's history from Weights & Biases, as CSV.
    Wandb,
}

impl Format {
    pub(super) const fn is_monitor(self) -> bool {
        matches!(self, Self::Pmon | Self::Dmon)
    }

    pub(super) const fn lists_processes(self) -> bool {
        matches!(self, Self::Pmon | Self::QueryComputeApps)
    }

    /// Whether a GPU may rightly have no readings in it.
    pub(super) const fn is_list(self) -> bool {
        self.lists_processes() || matches!(self, Self::List | Self::QueryGpu)
    }

    /// Whether it has a row for each GPU, and need not say which.
    pub(super) const fn is_query(self) -> bool {
        matches!(self, Self::QueryGpu | Self::Script)
    }

    /// Whether it is one of gpulse's own exports.
    pub(super) const fn is_export(self) -> bool {
        matches!(self, Self::Csv | Self::Jsonl)
    }

    /// Whether only each series is in order of time, since samples from the driver's buffers come late.
    pub(super) const fn is_unordered(self) -> bool {
        self.is_export() || matches!(self, Self::Stats)
    }

    /// The word that stands for it in JSON. It never changes.
    pub const fn name(self) -> &'static str {
        self.names().0
    }

    /// What its users call it, such as `nvidia-smi -q`.
    pub const fn title(self) -> &'static str {
        self.names().1
    }

    const fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::QueryGpu => ("query-gpu", "nvidia-smi --query-gpu"),
            Self::QueryComputeApps => ("query-compute-apps", "nvidia-smi --query-compute-apps"),
            Self::Pmon => ("pmon", "nvidia-smi pmon"),
            Self::Dmon => ("dmon", "nvidia-smi dmon"),
            Self::Table => ("table", "nvidia-smi"),
            Self::List => ("list", "nvidia-smi -L"),
            Self::Csv => ("csv", "gpulse's CSV"),
            Self::Jsonl => ("jsonl", "gpulse's JSON lines"),
            Self::Report => ("q", "nvidia-smi -q"),
            Self::Xml => ("q-xml", "nvidia-smi -q -x"),
            Self::Stats => ("stats", "nvidia-smi stats"),
            Self::Dcgmi => ("dcgmi-dmon", "dcgmi dmon"),
            Self::RocmSmi => ("rocm-smi", "rocm-smi"),
            Self::AmdSmi => ("amd-smi", "amd-smi"),
            Self::Tegrastats => ("tegrastats", "tegrastats"),
            Self::Gpustat => ("gpustat", "gpustat"),
            Self::Script => ("script-csv", "a script's CSV"),
            Self::GpuZ => ("gpu-z", "GPU-Z"),
            Self::HwInfo => ("hwinfo", "HWiNFO"),
            Self::Wandb => ("wandb", "Weights & Biases"),
        }
    }
}

/// How a column was understood.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ColumnNote {
    /// Its name in the log. It has no control characters.
    pub name: String,
    /// A metric's name, or a word such as `time`, `index` or `host`. `None` if it was not understood.
    pub read_as: Option<&'static str>,
    /// The unit of its bare numbers.
    pub unit: Option<&'static str>,
    /// Whether nothing in the header says so, and that is only the usual unit.
    pub is_unit_assumed: bool,
    /// The GPU that it is of, in a log with a column for each.
    pub gpu: Option<u16>,
}

/// Where a GPU is, in a log that names hosts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuHost {
    /// Its index in the records, which no other GPU of the log has.
    pub gpu: u16,
    /// Its host's name, or the prefix of its lines.
    pub host: String,
    /// Its index on that host.
    pub index: u16,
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
    /// How each column was understood, in the formats that name their columns.
    pub columns: Vec<ColumnNote>,
    /// The GPUs whose host is named.
    pub hosts: Vec<GpuHost>,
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
    /// All its cells, if it is a row or a header whose columns need names.
    #[doc(hidden)]
    pub cells: Vec<String>,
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
    /// The rows of partitions, such as MIG instances, were left out.
    PartitionsLeftOut,
    /// The rows were not in order of time, and were sorted.
    Sorted,
    /// Utilisation has fractions and never passes 1, so it may be a ratio. It was read as a percentage.
    UtilisationMayBeRatio,
    /// The GPUs' indices are high, and sparse or new in each row. Their column may be a counter or a reading.
    IndexMayNotBeGpu,
    /// Many rows have the GPU and the time of another, and a column that was not understood may tell them apart.
    RowsShareGpuAndTime,
    /// The columns are those of a table of results, in which a row is a whole run. The rows were read as samples.
    RowsMayBeRuns,
    /// It names GPUs, and has no reading of them.
    NoReadings,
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
    /// Levels of nesting in XML or JSON.
    Depth,
    /// Hosts, or different prefixes.
    Hosts,
    /// GPUs times columns that have no metric.
    Series,
    /// Rows of a log that has to be sorted.
    UnorderedRows,
}

impl Limit {
    /// The most that is allowed.
    pub const fn most(self) -> usize {
        match self {
            Self::LineBytes => 256 << 10,
            Self::Columns => 2048,
            Self::Headers => 128,
            Self::Gpus | Self::Hosts => 1024,
            Self::Processes => 250_000,
            Self::Depth => 64,
            Self::Series | Self::UnorderedRows => 100_000,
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
            Self::Hosts => "hosts or prefixes",
            Self::Series => "series (GPUs times columns)",
            Self::UnorderedRows => "rows that are not in order of time",
            Self::Depth => "levels of nesting",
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
    /// It has a header, and none of the names is that of a reading.
    #[error("its header names no reading of a GPU; see line {}: {}", header.line, header.text)]
    #[non_exhaustive]
    UnknownHeader {
        /// The cells of the first row.
        row: Vec<String>,
        /// The header.
        header: Skipped,
        /// How many names it has.
        cells: usize,
    },
    /// It is in a format that we know and do not read.
    #[error("it is {0}")]
    Unsupported(Unsupported),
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
    /// It has only dates, titles and the like.
    #[error("it has no rows")]
    NoRows,
}
