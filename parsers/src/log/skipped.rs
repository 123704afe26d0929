//! Counting the lines that gave no values.

use alloc::collections::VecDeque;
use alloc::string::String;
use alloc::vec::Vec;

use super::header;
use super::lines::{Line, OwnedLine};
use super::outcome::{Flaw, Format, LogError, Skipped};
use super::unsupported::Unsupported;
use crate::line::Separator;

#[derive(Debug, Default)]
pub(super) struct SkippedLines {
    pub(super) count: u64,
    pub(super) first: Vec<Skipped>,
    /// The format that a line has shown, which would best explain a log with no rows.
    pub(super) unsupported: Option<Unsupported>,
    /// The first of the lines that would otherwise explain it best.
    best_explanation: Option<Skipped>,
    /// The line of words above that one, if it is a row with no known header.
    unknown_header: Option<Skipped>,
    last_foreign: Option<OwnedLine>,
    /// The latest lines, which are not counted yet: a later line may show that they have a prefix.
    recent: VecDeque<(OwnedLine, Flaw)>,
    recent_bytes: usize,
}

impl SkippedLines {
    const KEPT: usize = 5;
    const MAX_RECENT_BYTES: usize = 16 << 10;

    pub(super) fn add(&mut self, line: Line<'_>, flaw: Flaw) {
        self.recent_bytes += line.text.len();
        self.recent.push_back((line.into(), flaw));
        self.count_down_to(Self::MAX_RECENT_BYTES);
    }

    /// Returns the recent lines after the one with this number, as if they had never been skipped.
    pub(super) fn take_back_after(&mut self, number: u64) -> Vec<OwnedLine> {
        let earlier = self.recent.partition_point(|(line, _)| line.number <= number);
        let lines: Vec<OwnedLine> = self.recent.drain(earlier..).map(|(line, _)| line).collect();
        self.recent_bytes -= lines.iter().map(|line| line.text.len()).sum::<usize>();
        lines
    }

    /// Counts the recent lines too.
    pub(super) fn count_all(&mut self) {
        self.count_down_to(0);
    }

    fn count_down_to(&mut self, bytes: usize) {
        while self.recent_bytes > bytes
            && let Some((line, flaw)) = self.recent.pop_front()
        {
            self.recent_bytes -= line.text.len();
            self.count_one(line, flaw);
        }
    }

    fn count_one(&mut self, line: OwnedLine, flaw: Flaw) {
        self.count += 1;
        if self.first.len() < Self::KEPT {
            self.first.push(Skipped::new(line.as_line(), flaw, None));
        }
        if self.best_explanation.as_ref().is_none_or(|skipped| weight(flaw) > weight(skipped.flaw)) {
            let separator =
                matches!(flaw, Flaw::NoHeader { .. }).then(|| header::separator_of_row(line.text.trim_ascii()));
            self.best_explanation = Some(Skipped::new(line.as_line(), flaw, separator));
            let header = self
                .last_foreign
                .as_ref()
                .filter(|above| header::could_head(above.text.trim_ascii(), line.text.trim_ascii()));
            self.unknown_header = header.map(|header| Skipped::new(header.as_line(), Flaw::Foreign, separator));
        }
        if flaw == Flaw::Foreign {
            self.last_foreign = Some(line);
        }
    }

    /// Whether a header of this format, with no rows, is an empty log. It is not if some line was meant as a row, and a
    /// script's names among other text may be mere words.
    pub(super) fn allow_no_rows(&self, format: Format) -> bool {
        let is_harmless =
            |skipped: &Skipped| matches!(skipped.flaw, Flaw::Foreign | Flaw::Error) && format != Format::Script;
        self.unsupported.is_none() && self.best_explanation.as_ref().is_none_or(is_harmless)
    }

    /// Why a log has no rows, if some line shows that.
    pub(super) fn into_error(self) -> Option<LogError> {
        match (self.unsupported, self.unknown_header, self.best_explanation) {
            (Some(format), ..) => Some(LogError::Unsupported(format)),
            (_, Some(header), Some(Skipped { flaw: Flaw::NoHeader { cells }, cells: row, .. })) => {
                Some(LogError::UnknownHeader { header, row, cells })
            }
            (.., explanation) => explanation.map(LogError::Unreadable),
        }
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
    /// With a `separator`, the line's cells are kept too.
    fn new(line: Line<'_>, flaw: Flaw, separator: Option<Separator>) -> Self {
        const MAX_CHARS: usize = 100;
        let mut characters = line.text.trim_ascii().chars().map(|c| if c == '\t' { ' ' } else { c });
        let mut text: String = characters.by_ref().take(MAX_CHARS).collect();
        text.extend(characters.next().map(|_| '…'));
        let cells = separator.into_iter().flat_map(|it| it.cells(line.text.trim_ascii())).map(String::from).collect();
        Self { line: line.number, flaw, text, cells }
    }
}
