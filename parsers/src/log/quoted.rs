//! Rows of a CSV in which a quoted cell holds a line break.

use alloc::string::String;
use alloc::vec::Vec;

use super::lines::OwnedLine;
use crate::rows::header::is_data;

/// The lines of a row whose quote is still open. A row that is read as it stands never gets here.
#[derive(Debug, Default)]
pub(super) struct OpenRow(pub(super) Vec<OwnedLine>);

impl OpenRow {
    const MAX_LINES: usize = 16;

    /// Whether a line ends inside a quoted cell.
    pub(super) fn begins_with(text: &str) -> bool {
        let (before, _) = text.rsplit_once('"').unwrap_or_default();
        count_quotes(text) % 2 == 1 && before.trim_ascii_end().ends_with([',', ';', '\t'])
    }

    /// Whether there is no point in waiting for more lines.
    pub(super) fn is_complete(&self) -> bool {
        self.0.len() == Self::MAX_LINES || self.0.iter().map(|line| count_quotes(&line.text)).sum::<usize>() % 2 == 0
    }

    /// The row as one line; `None` if its quote was never closed.
    pub(super) fn joined(&self) -> Option<OwnedLine> {
        let (first, last) = (self.0.first()?, self.0.last()?);
        let text = self.0.iter().map(|line| line.text.as_str()).collect::<Vec<_>>().join("\n");
        let parts = text.split('"').enumerate().map(|(position, part)| {
            let mut lines = part.lines().map(str::trim_ascii).filter(|line| !line.is_empty());
            // Several numbers in one cell are no reading, and must not run together into one.
            let has_several = position % 2 == 1 && lines.next().is_some_and(is_data) && lines.next().is_some();
            if has_several { String::from("ERR!") } else { part.replace('\n', " ") }
        });
        let joined = parts.collect::<Vec<_>>().join("\"");
        let line = OwnedLine { text: joined, number: first.number, is_terminated: last.is_terminated };
        count_quotes(&text).is_multiple_of(2).then_some(line)
    }
}

fn count_quotes(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'"').count()
}
