//! What reading an input comes to: a description of it, or the reason that it cannot be read.

use gpulse_core::codec::{Tally, VERSION};
use gpulse_parsers::line::DateOrder;
use gpulse_parsers::log::{ColumnNote, Flaw, GpuHost, Limit, LogError, Outcome, Skipped, Unsupported, Warning};
use serde::Serialize;

use super::options::ReadOptions;

/// What an input turned out to be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct InputInfo {
    /// `recording`, or the [name](gpulse_parsers::log::Format::name) of a log's format, such as `query-gpu`.
    /// A log that mixes formats goes by its first.
    pub format: &'static str,
    /// What people call a log's format, such as `nvidia-smi -q`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format_title: Option<&'static str>,
    /// How many lines of a log, or chunks of a recording, could not be read.
    pub skipped: u64,
    /// The first few lines that could not be read.
    pub first_skipped: Vec<SkippedLine>,
    /// Whether the records' times are made up, from a row period or from times of day with no date. Durations then
    /// hold, but no instant is known.
    pub has_relative_times: bool,
    /// What else the user should know, as sentences that are safe to print.
    pub warnings: Vec<String>,
    /// How each of a log's columns was understood.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnInfo>,
    /// Where each GPU is, in a log that names hosts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<HostInfo>,
    /// Whether it has GPUs that [`ReadOptions::gpus`] left out.
    #[serde(skip)]
    pub has_other_gpus: bool,
    /// Those of [`ReadOptions::gpus`] that it does not have.
    #[serde(skip)]
    pub missing_gpus: Vec<String>,
}

/// How a column of a log was understood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name in the log, without control characters.
    pub name: String,
    /// A metric's name, or a word such as `time`, `index` or `host`. `None` if it was not understood.
    pub read_as: Option<&'static str>,
    /// The unit of its bare numbers.
    pub unit: Option<&'static str>,
    /// Whether nothing in the header says so, and that is only the usual unit.
    pub unit_is_assumed: bool,
    /// The GPU that it is of, in a log with a column for each.
    pub gpu: Option<u16>,
}

/// Where one of a log's GPUs is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HostInfo {
    /// Its index in the report and the exports, which no other GPU of the log has.
    pub gpu: u16,
    /// Its host's name, or the prefix of its lines.
    pub host: String,
    /// Its index on that host.
    pub index: u16,
}

impl InputInfo {
    pub(super) fn of_log(outcome: Outcome) -> Self {
        let columns =
            outcome.columns.into_iter().map(|ColumnNote { name, read_as, unit, is_unit_assumed, gpu, .. }| {
                ColumnInfo { name, read_as, unit, unit_is_assumed: is_unit_assumed, gpu }
            });
        let hosts = outcome.hosts.into_iter().map(|GpuHost { gpu, host, index, .. }| HostInfo { gpu, host, index });
        Self {
            format: outcome.format.name(),
            format_title: Some(outcome.format.title()),
            columns: columns.collect(),
            hosts: hosts.collect(),
            has_other_gpus: false,
            missing_gpus: Vec::new(),
            skipped: outcome.skipped,
            first_skipped: outcome.first_skipped.into_iter().map(SkippedLine::of).collect(),
            has_relative_times: outcome.has_relative_times,
            warnings: outcome.warnings.into_iter().filter_map(sentence).collect(),
        }
    }

    pub(super) fn of_recording(tally: Tally) -> Result<Self, ReadError> {
        if tally.chunks == 0 {
            return Err(ReadError::NoChunks);
        }
        let is_newer = tally.unknown > 0 || tally.version.is_some_and(|version| version > VERSION);
        let warning = is_newer.then(|| {
            format!("a later gpulse wrote it, and {} of its records are new to this one: upgrade", tally.unknown)
        });
        Ok(Self { format: "recording", skipped: tally.damaged, warnings: Vec::from_iter(warning), ..Self::default() })
    }

    pub(super) fn with_damaged_gzip(mut self) -> Self {
        // The line or chunk in which the stream breaks off has usually been counted already.
        self.skipped = self.skipped.max(1);
        self.warnings.push("its gzip stream is cut short or damaged; what came before that was read".into());
        self
    }
}

fn sentence(warning: Warning) -> Option<String> {
    Some(match warning {
        Warning::NoRows => "it has a header and no rows".into(),
        Warning::GuessedDateOrder(order) => {
            let (first, other) = if order == DateOrder::DayFirst { ("day", "mdy") } else { ("month", "dmy") };
            format!(
                "its dates are ambiguous, and were read with the {first} first; if that is wrong, give --dates {other}"
            )
        }
        Warning::TimesTooCoarse => {
            "many samples share each of its timestamps, so they cannot time it; --row-period gives their spacing".into()
        }
        Warning::GpusNotToldApart => {
            "no column tells GPUs apart, so its rows were read as one GPU's; if there were more, query index too".into()
        }
        Warning::IndexReused(index) => {
            format!(
                "GPU {index} has more than one UUID, and was read as one GPU; keep each machine's log in its own file"
            )
        }
        Warning::PartitionsLeftOut => "its rows of partitions, such as MIG instances, were left out".into(),
        Warning::IndexMayNotBeGpu => {
            "its GPUs have unlikely numbers; if that column counts rows or is a reading, rename it with --columns".into()
        }
        Warning::RowsShareGpuAndTime => {
            "many of its rows repeat a GPU and a time; if a column tells their machines apart, call it host in --columns"
                .into()
        }
        Warning::RowsMayBeRuns => {
            "its rows were read as samples; if each is a whole run, as its columns suggest, the figures are wrong".into()
        }
        Warning::NoReadings => "it names GPUs, and has no reading of them".into(),
        Warning::Sorted => "its rows are not in order of time, so they were sorted".into(),
        Warning::UtilisationMayBeRatio => {
            "its utilisation never passes 1, and was read as a percentage; if it runs from 0 to 1, \
             call that column 'gpu_util [ratio]' in --columns"
                .into()
        }
        _ => return None,
    })
}

/// A line of a log that gave no values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkippedLine {
    /// Its number, from 1.
    pub number: u64,
    /// Why it was skipped.
    pub reason: String,
    /// Its start, without control characters.
    pub text: String,
    /// All its cells, if it is a row or a header whose columns need names.
    #[doc(hidden)]
    #[serde(skip)]
    pub cells: Vec<String>,
}

impl SkippedLine {
    fn of(skipped: Skipped) -> Self {
        let remedy = if matches!(skipped.flaw, Flaw::NoHeader { .. }) { "; --columns names its cells" } else { "" };
        Self {
            number: skipped.line,
            reason: format!("{}{remedy}", skipped.flaw),
            text: skipped.text,
            cells: skipped.cells,
        }
    }
}

/// Why an input cannot be read. The message says what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// There is nothing in it.
    #[error("it is empty")]
    Empty,
    /// It has rows, and nothing says what their cells are.
    #[error(
        "it has no header: name its {cells} columns with --columns, as they were given to nvidia-smi, \
         such as --columns timestamp,index,power.draw; line {} is: {}", row.number, row.text
    )]
    #[non_exhaustive]
    NoHeader {
        /// The first row.
        row: SkippedLine,
        /// How many cells that has.
        cells: usize,
    },
    /// It has a header, and none of the names is that of a reading.
    #[error(
        "no name in its header is known as a reading of a GPU: if it is a log of one, name its {cells} columns \
         with --columns, such as --columns timestamp,index,power.draw; line {} is: {}", header.number, header.text
    )]
    #[non_exhaustive]
    UnknownHeader {
        /// The header.
        header: SkippedLine,
        /// The cells of the first row.
        row: Vec<String>,
        /// How many names it has.
        cells: usize,
    },
    /// It is in a format that we know and do not read.
    #[error("it is {what}; {remedy}")]
    #[non_exhaustive]
    Unsupported {
        /// The format, and why it is not read.
        what: String,
        /// How to get a log that is.
        remedy: &'static str,
    },
    /// Its rows are not in order of time, and too many to sort.
    #[error("its rows are not in order of time, and line {line} passes the limit of {most} such rows: sort it by time")]
    #[non_exhaustive]
    Unordered {
        /// The line's number.
        line: u64,
        /// How many rows can be sorted.
        most: usize,
    },
    /// No row fits the columns that were given. This is the first.
    #[error("no row fits the names given to --columns; see line {} ({}): {}", .0.number, .0.reason, .0.text)]
    WrongColumns(SkippedLine),
    /// No row fits the header. This is the first.
    #[error("no row fits its header; see line {} ({}): {}", .0.number, .0.reason, .0.text)]
    NoRowFits(SkippedLine),
    /// `nvidia-smi` printed this error and no readings.
    #[error("it holds an error from nvidia-smi and no readings; line {} is: {}", .0.number, .0.text)]
    OnlyErrors(SkippedLine),
    /// It is in no format that we know. This is its first line.
    #[error(
        "it is not a gpulse recording or export, nor the output of nvidia-smi, dcgmi dmon, rocm-smi, amd-smi, \
         tegrastats or gpustat, nor a CSV of a GPU's readings; line {} is: {}", .0.number, .0.text
    )]
    Unrecognised(SkippedLine),
    /// It is neither text nor a recording.
    #[error("it is neither a gpulse recording nor text, such as a log of nvidia-smi")]
    Binary,
    /// It is packed in a way that we do not open.
    #[error("it is {0}: unpack it, or save it as CSV")]
    Packed(&'static str),
    /// Its gzip stream breaks off before it gives anything.
    #[error("its gzip stream is cut short or damaged, and nothing in it can be read")]
    DamagedGzip,
    /// It is a recording without one sound chunk.
    #[error(
        "it is a recording with no whole chunk: it was cut short or damaged, or its recorder has only just started"
    )]
    NoChunks,
    /// It passes one of the limits on a log.
    #[error("line {line} passes the limit of {limit}: check that it is a log, or split it")]
    #[non_exhaustive]
    TooMuch {
        /// The line's number.
        line: u64,
        /// The limit, such as `1024 GPUs`.
        limit: String,
    },
    /// A date shows that those before it were read with day and month the wrong way round.
    #[error("the date on line {line} shows that day and month were read the wrong way round: give --dates dmy or mdy")]
    #[non_exhaustive]
    DateOrder {
        /// The line's number.
        line: u64,
    },
    /// It has only dates, titles and the like.
    #[error("it has only dates or headings, and no reading of a GPU")]
    NoRows,
}

impl ReadError {
    pub(super) fn of(error: LogError, options: &ReadOptions) -> Self {
        match error {
            LogError::UnknownHeader { header, row, cells, .. } => {
                Self::UnknownHeader { header: SkippedLine::of(header), row, cells }
            }
            LogError::Unsupported(format) => Self::Unsupported { what: format.to_string(), remedy: remedy(format) },
            LogError::TooMuch { line, limit: limit @ Limit::UnorderedRows } => {
                Self::Unordered { line, most: limit.most() }
            }
            LogError::TooMuch { line, limit } => Self::TooMuch { line, limit: limit.to_string() },
            LogError::DateOrder { line } => Self::DateOrder { line },
            LogError::Unreadable(skipped) => match (skipped.flaw, SkippedLine::of(skipped)) {
                (Flaw::NoHeader { cells }, row) => Self::NoHeader { row, cells },
                (Flaw::Error, line) => Self::OnlyErrors(line),
                (_, row) if options.columns.is_some() => Self::WrongColumns(row),
                (Flaw::Foreign, line) => Self::Unrecognised(line),
                (_, row) => Self::NoRowFits(row),
            },
            LogError::NoRows => Self::NoRows,
            _ => Self::Empty,
        }
    }
}

fn remedy(format: Unsupported) -> &'static str {
    match format {
        Unsupported::WandbEvents => "save its samples as CSV with: run.history(stream=\"events\").to_csv(\"gpu.csv\")",
        Unsupported::Report => {
            "give the recording or log that it was made from, or record with: gpulse record -o gpu.gpulse"
        }
        Unsupported::DcgmExporter => {
            "for a log, run: dcgmi dmon -e 155,203,252 > gpu.txt, or: gpulse record -o gpu.gpulse"
        }
        _ => "for a log of samples, run: gpulse run -o job.gpulse -- COMMAND",
    }
}
