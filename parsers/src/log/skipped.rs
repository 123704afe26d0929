//! Counting the lines that gave no values.

use alloc::string::String;
use alloc::vec::Vec;

use super::lines::Line;
use super::outcome::{Flaw, LogError, Skipped};

#[derive(Debug, Default)]
pub(super) struct SkippedLines {
    pub(super) count: u64,
    pub(super) first: Vec<Skipped>,
    /// The first of those that would best explain a log with no rows.
    best_explanation: Option<Skipped>,
}

impl SkippedLines {
    const KEPT: usize = 5;

    #[cold]
    pub(super) fn add(&mut self, line: Line<'_>, flaw: Flaw) {
        self.count += 1;
        if self.first.len() < Self::KEPT {
            self.first.push(Skipped::new(line, flaw));
        }
        if self.best_explanation.as_ref().is_none_or(|skipped| weight(flaw) > weight(skipped.flaw)) {
            self.best_explanation = Some(Skipped::new(line, flaw));
        }
    }

    /// Whether some line was meant as a row.
    pub(super) fn has_rows(&self) -> bool {
        self.best_explanation.as_ref().is_some_and(|skipped| !matches!(skipped.flaw, Flaw::Foreign | Flaw::Error))
    }

    pub(super) fn into_error(self) -> LogError {
        self.best_explanation.map_or(LogError::Empty, LogError::Unreadable)
    }
}

fn weight(flaw: Flaw) -> u8 {
    match flaw {
        Flaw::Foreign => 0,
        Flaw::Error => 1,
        Flaw::Cut => 2,
        Flaw::NoHeader { .. } => 3,
        Flaw::CellCount { .. } | Flaw::BadCell { .. } => 4,
    }
}

impl Skipped {
    fn new(line: Line<'_>, flaw: Flaw) -> Self {
        const MAX_CHARS: usize = 100;
        let mut characters = line.text.trim_ascii().chars().map(|c| if c == '\t' { ' ' } else { c });
        let mut text: String = characters.by_ref().take(MAX_CHARS).collect();
        text.extend(characters.next().map(|_| '…'));
        Self { line: line.number, flaw, text }
    }
}
