//! What each format implements.

use core::fmt::Debug;

use super::output::{Output, Rejection};
use crate::log::lines::Line;

/// One format's reader. Its lines are trimmed, and never blank.
pub(super) trait Grammar: Debug + Send {
    /// Whether a line can begin this format, and no other. Most lines are asked, so it should fail fast.
    fn detect(text: &str) -> bool
    where
        Self: Sized;

    /// Reads a line. `Flaw::Foreign` leaves it to the other formats.
    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection>;

    /// Gives the rows that it has held back, since the log has ended or gone on in another format.
    fn flush(&mut self, _out: &mut Output<'_>) {}
}
