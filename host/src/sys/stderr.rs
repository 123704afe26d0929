//! Messages to the user. Only the commands print: the library never does.

use std::fmt::Display;
use std::io::{self, Write};

use gpulse_core::{Record, Sink};
use gpulse_report::printable;

/// Prints a line on stderr, in one write. Unlike `eprintln!`, it survives a stderr that has been closed.
///
/// Messages quote file names and commands, so characters that would steer the terminal are replaced.
pub(crate) fn say(message: impl Display) {
    let text: String = message.to_string().split('\n').map(|line| format!("{}\n", printable(line))).collect();
    io::stderr().write_all(text.as_bytes()).ok();
}

pub(crate) fn warn(message: impl Display) {
    say(format_args!("gpulse: warning: {message}"));
}

/// A [`Sink`] that warns of each fault, recovery and Xid error.
pub(crate) struct EventWarnings;

impl Sink for EventWarnings {
    fn record(&mut self, record: Record<'_>) {
        if let Record::Event(event) = record
            && let Some(what) = gpulse_report::describe_event(event.kind)
        {
            warn(event.gpu.map_or_else(|| format!("the driver {what}"), |gpu| format!("GPU {gpu} {what}")));
        }
    }
}
