//! What the commands say on stderr, and how they fail.

use std::io;

use crate::ErrorKind;
pub(super) use crate::sys::stderr::{say, warn};

/// An error in how the command was called. It exits with 2, where any other exits with 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Usage(pub(super) String);

/// An error with an exit status of its own.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub(super) struct Exit(pub(super) u8, pub(super) String);

/// Prints an error, and returns the exit status for it. By custom, a remedy follows on a line that starts `hint: `.
pub(super) fn fail(error: &anyhow::Error) -> u8 {
    let is_broken_pipe = |cause: &(dyn std::error::Error + 'static)| {
        cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    // A reader such as `head` has had all that it wants.
    if error.chain().any(is_broken_pipe) {
        return 0;
    }
    say(format_args!("gpulse: error: {error:#}"));
    let is_invalid =
        error.downcast_ref::<crate::Error>().is_some_and(|error| error.kind() == ErrorKind::InvalidRequest);
    match error.downcast_ref() {
        Some(&Exit(status, _)) => status,
        None if is_invalid || error.is::<Usage>() => 2,
        None => 1,
    }
}
