//! Telling a last row that was cut inside its last cell from one that only lacks its line end.

use alloc::string::String;

use super::lines::Line;
use super::outcome::Flaw;
use crate::line::{Cell, Notation, Separator};

/// The ends of the latest rows.
#[derive(Debug, Default)]
pub(super) struct RecentRows {
    ends: [String; 8],
    next: usize,
}

impl RecentRows {
    /// Enough for the last cell of any row that ends with a number.
    const KEPT_BYTES: usize = 40;

    #[inline]
    pub(super) fn remember(&mut self, row: &str) {
        let end = &mut self.ends[self.next];
        end.clear();
        end.push_str(row.get(row.len().saturating_sub(Self::KEPT_BYTES)..).unwrap_or(""));
        self.next = (self.next + 1) % self.ends.len();
    }

    /// Remembers a whole row, and refuses one that has been cut.
    pub(super) fn check(&mut self, line: Line<'_>, separator: Separator) -> Result<(), Flaw> {
        if !line.is_terminated && self.is_cut(line.text, separator) {
            return Err(Flaw::Cut);
        }
        self.remember(line.text);
        Ok(())
    }

    pub(super) fn forget(&mut self) {
        self.ends.iter_mut().for_each(String::clear);
    }

    /// Whether the last cell of a row lacks something that those before it all had.
    pub(super) fn is_cut(&self, row: &str, separator: Separator) -> bool {
        let last = |row| separator.cells(row).last().unwrap_or("");
        let cell = last(row);
        let earlier = || self.ends.iter().filter(|end| !end.is_empty()).map(|end| last(end));
        let is_shortened =
            earlier().all(|other| other.len() > cell.len()) && earlier().any(|other| other.starts_with(cell));
        // No longer number starts with a 0 that has no point after it.
        let is_whole_zero = cell == "0" && !earlier().any(|other| other.starts_with("0x") || other.contains('.'));

        let shapes = || earlier().filter_map(Shape::of);
        let lacks = |has: fn(Shape) -> bool| {
            Shape::of(cell).is_some_and(|shape| !has(shape)) && shapes().next().is_some() && shapes().all(has)
        };
        // A spreadsheet drops trailing zeros, so a lack of decimals counts only in nvidia-smi's own spacing.
        let lacks_decimals = row.contains(", ") && lacks(|shape| shape.has_two_decimals);
        is_shortened && !is_whole_zero || lacks(|shape| shape.has_unit) || lacks_decimals
    }
}

/// How a number is printed.
#[derive(Clone, Copy)]
struct Shape {
    has_unit: bool,
    has_two_decimals: bool,
}

impl Shape {
    fn of(cell: &str) -> Option<Self> {
        let Cell::Number(_, measure) = Cell::parse(cell, Notation::Decimal) else { return None };
        let has_two_decimals = cell.split_once('.').is_some_and(|(_, fraction)| fraction.len() >= 2);
        Some(Self { has_unit: measure.is_some(), has_two_decimals })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_last_cell_is_judged_by_those_before_it() {
        for (earlier, last, is_cut) in [
            (["0, 840 MiB", "0, [N/A]"], "0, 91", true),
            (["0, 61.20", "0, 288.05"], "0, 301.4", true),
            (["0, 10546", "0, 10544"], "0, 105", true),
            (["0, 10546", "0, 10544"], "0, 3", false),
            (["0, 100", "0, 97"], "0, 0", false),
            (["0, 100", "0, 7"], "0, 1", false),
            (["0,11.87", "0,64.36"], "0,33.2", false),
        ] {
            let mut recent = RecentRows::default();
            earlier.iter().for_each(|row| recent.remember(row));
            assert_eq!(recent.is_cut(last, Separator::Comma), is_cut, "{last}");
        }
    }
}
