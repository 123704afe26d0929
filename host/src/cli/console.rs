//! What the commands say on stderr, and how they fail.

use std::fmt::Display;
use std::io::{self, Write};

use gpulse_core::Event;

use crate::ErrorKind;

/// An error in how the command was called. It exits with 2, where any other exits with 1.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Usage(pub(super) String);

/// An error with an exit status of its own.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub(super) struct Exit(pub(super) u8, pub(super) String);

/// Prints a line on stderr, in one write. Unlike `eprintln!`, it survives a stderr that has been closed.
pub(super) fn say(message: impl Display) {
    io::stderr().write_all(format!("{message}\n").as_bytes()).ok();
}

pub(super) fn warn(message: impl Display) {
    say(format_args!("gpulse: warning: {message}"));
}

/// Warns of a fault, a recovery or an Xid error. Other events pass in silence.
pub(super) fn mention(event: &Event) {
    if let Some(what) = gpulse_report::describe_event(event.kind) {
        warn(event.gpu.map_or_else(|| format!("the driver {what}"), |gpu| format!("GPU {gpu} {what}")));
    }
}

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
