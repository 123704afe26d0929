//! Messages to the user. Only the commands print: the library never does.

use std::fmt::Display;
use std::io::{self, Write};

use gpulse_core::Event;

/// Prints a line on stderr, in one write. Unlike `eprintln!`, it survives a stderr that has been closed.
pub(crate) fn say(message: impl Display) {
    io::stderr().write_all(format!("{message}\n").as_bytes()).ok();
}

pub(crate) fn warn(message: impl Display) {
    say(format_args!("gpulse: warning: {message}"));
}

/// Warns of a fault, a recovery or an Xid error. Other events pass in silence.
pub(crate) fn mention(event: &Event) {
    if let Some(what) = gpulse_report::describe_event(event.kind) {
        warn(event.gpu.map_or_else(|| format!("the driver {what}"), |gpu| format!("GPU {gpu} {what}")));
    }
}
