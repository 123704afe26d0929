use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// Why sampling cannot start, or cannot be changed as asked. It displays as its cause, and then a line of remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    cause: String,
    remedy: String,
}

/// The sorts of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No source has a GPU to offer.
    NoGpu,
    /// What was asked for names no source, GPU or metric, or is past a limit.
    InvalidRequest,
    /// The GPU does not have the metric.
    Unsupported,
    /// The driver has not answered, or has crashed.
    Unresponsive,
    /// A file, a thread or a process could not be had.
    System,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), remedy: remedy.into() }
    }

    pub(crate) fn system(failed_to: &str, error: impl Into<io::Error>) -> Self {
        Self::new(ErrorKind::System, format!("cannot {failed_to}: {}", error.into()), "")
    }

    pub(crate) fn unresponsive(cause: &str) -> Self {
        Self::new(
            ErrorKind::Unresponsive,
            cause,
            "see whether `nvidia-smi` answers, and look for Xid errors in `dmesg`",
        )
    }

    /// Which sort it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What happened.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// What to do about it; empty if there is no advice.
    pub fn remedy(&self) -> &str {
        &self.remedy
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        if self.remedy.is_empty() { Ok(()) } else { write!(f, "\nhint: {}", self.remedy) }
    }
}

impl std::error::Error for Error {}
