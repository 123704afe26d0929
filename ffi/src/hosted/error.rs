//! From the hosted library's errors to a status and a message.

use std::fmt::Display;
use std::io;
use std::path::Path;

use gpulse::ErrorKind;
use gpulse::watch::WatcherError;

use crate::boundary::Failure;
use crate::status::{self, gpulse_status};

/// A failure with a message of its own.
pub(crate) fn because(status: gpulse_status, detail: impl Display) -> Failure {
    Failure { status, detail: Some(detail.to_string()) }
}

pub(super) fn of_file(verb: &str, path: &Path, error: &io::Error) -> Failure {
    let is_taken = error.kind() == io::ErrorKind::AlreadyExists;
    let hint = if is_taken { "\nhint: gpulse overwrites nothing; remove it, or choose another name" } else { "" };
    because(status::GPULSE_IO, format_args!("cannot {verb} {}: {error}{hint}", path.display()))
}

impl From<gpulse::Error> for Failure {
    fn from(error: gpulse::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NoGpu => status::GPULSE_NO_SOURCE,
            ErrorKind::InvalidRequest => status::GPULSE_BAD_VALUE,
            ErrorKind::Unsupported => status::GPULSE_UNSUPPORTED,
            ErrorKind::Unresponsive => status::GPULSE_TIMEOUT,
            _ => status::GPULSE_IO,
        };
        because(status, error)
    }
}

impl From<WatcherError> for Failure {
    fn from(error: WatcherError) -> Self {
        let status = match error {
            WatcherError::Sampler(error) => return error.into(),
            WatcherError::Watch(error) => status::of_watch_error(error),
            WatcherError::NoSuchGpu(_) => status::GPULSE_NOT_FOUND,
            WatcherError::Unsupported(_, reason) => status::of_absence(reason),
            WatcherError::TimedOut => status::GPULSE_TIMEOUT,
            _ => status::GPULSE_WRONG_STATE,
        };
        because(status, error)
    }
}
