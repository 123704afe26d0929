//! The formats, and why an export can fail.

use std::fmt;
use std::io;
use std::str::FromStr;

use gpulse_core::Metric;

/// What an export writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// One sample a line, as JSON.
    Jsonl,
    /// A column for each metric.
    Csv,
    /// A row for each occurrence of a phase.
    Phases,
    /// Chrome's trace JSON, for Perfetto.
    Trace,
    /// Two files: `gpu_util` and `mem_util`, each with a column for each GPU.
    UtilMatrix,
    /// One GPU's temperature, power and utilisations, and the phase that is open.
    StateLog,
}

impl Format {
    /// Every format.
    pub const ALL: &'static [Self] =
        &[Self::Jsonl, Self::Csv, Self::Phases, Self::Trace, Self::UtilMatrix, Self::StateLog];

    /// Its name, as `--format` takes it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Jsonl => "jsonl",
            Self::Csv => "csv",
            Self::Phases => "phases",
            Self::Trace => "trace",
            Self::UtilMatrix => "util-matrix",
            Self::StateLog => "state-log",
        }
    }

    /// For each file that it writes, what to add to the name that the user gave.
    pub const fn suffixes(self) -> &'static [&'static str] {
        if matches!(self, Self::UtilMatrix) { &["_gpu.csv", "_mem.csv"] } else { &[""] }
    }

    /// Whether it takes two passes over the input.
    pub const fn reads_twice(self) -> bool {
        matches!(self, Self::Csv | Self::UtilMatrix | Self::StateLog)
    }
}

impl FromStr for Format {
    type Err = ExportError;

    fn from_str(name: &str) -> Result<Self, ExportError> {
        Self::ALL.iter().copied().find(|format| format.name() == name).ok_or(ExportError::UnknownFormat)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Why an export cannot be made. The message says what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ExportError {
    /// No [`Format`] has that name.
    #[error("no such format\nhint: the formats are {}", Format::ALL.iter().map(|format| format.name()).collect::<Vec<_>>().join(", "))]
    UnknownFormat,
    /// The writers are not one for each of the format's [`suffixes`](Format::suffixes).
    #[error("this format writes {0} file(s)")]
    WriterCount(usize),
    /// The format needs times, and the input has none.
    #[error("the input has no times\nhint: give the spacing of its samples, as in --row-period 1s")]
    NoTimes,
    /// The format needs a metric that the input has no value of.
    #[error("the input has no {0}, and this format has no empty cells\nhint: --format csv gives whatever there is")]
    MissingMetric(Metric),
    /// The format holds one GPU, and the input has this many.
    #[error("the input has {0} GPUs, and this format holds one\nhint: choose it with --gpu, as in --gpu 0")]
    ManyGpus(usize),
    /// The input has no values of the GPU that was asked for.
    #[error("the input has no GPU {0}\nhint: `gpulse report` lists its GPUs")]
    NoSuchGpu(u16),
    /// The format cannot tell one machine's GPUs from another's.
    #[error("the files are of several machines, and this format holds one\nhint: jsonl and csv name each row's host")]
    ManyHosts,
    /// Some of the files are recordings and some are logs, whose GPUs no export could match.
    #[error("recordings and logs cannot go in one export\nhint: export each by itself")]
    RecordingsAndLogs,
    /// The files are logs that are said to be of separate machines, and they name no hosts.
    #[error("logs of separate machines cannot go in one export\nhint: export each by itself")]
    SeparateMachines,
    /// The format has times of its own, and cannot be put on a grid.
    #[error("only csv and jsonl can be resampled")]
    NotResampled,
    /// A write failed.
    #[error("cannot write the output")]
    Write(#[from] io::Error),
}
