//! Tables that fit their width by leaving columns out.

use ratatui::text::{Line, Span};

use super::theme::{Theme, Tone};
use crate::cli::terminal;

/// The last column takes what is left, and this much is kept for it.
const LEAST_FOR_LAST: usize = 14;
/// No other column is wider, so that one long name cannot crowd the rest out.
const MAX_WIDTH: usize = 24;

/// Text and its meaning; `None` for what is not known.
pub(super) type Cell = Option<(String, Tone)>;

pub(super) fn plain(text: Option<String>) -> Cell {
    text.map(|text| (text, Tone::Plain))
}

pub(super) fn percent(value: Option<f64>) -> Cell {
    plain(value.map(|percent| format!("{percent:.0}%")))
}

pub(super) struct Column {
    heading: Span<'static>,
    cells: Vec<Span<'static>>,
    width: usize,
    is_right_aligned: bool,
    /// Of two columns, the one with the lower priority is left out first.
    priority: u8,
}

pub(super) struct Table {
    theme: Theme,
    columns: Vec<Column>,
}

/// How a column is laid out.
#[derive(Clone, Copy)]
pub(super) enum Align {
    Left,
    /// With room for so many characters at least, so that the table holds still as figures change.
    Right(usize),
}

impl Table {
    pub(super) fn new(theme: Theme) -> Self {
        Self { theme, columns: Vec::new() }
    }

    /// Adds a column, unless nothing in it is known.
    pub(super) fn column(&mut self, heading: &str, align: Align, priority: u8, cells: impl Iterator<Item = Cell>) {
        let cells: Vec<_> = cells.collect();
        if cells.iter().all(Option::is_none) {
            return;
        }
        let span = |cell: &Cell| match cell {
            Some((text, tone)) => self.theme.span(text, *tone),
            None => self.theme.span("-", Tone::Faint),
        };
        let (heading, cells): (_, Vec<_>) = (self.theme.span(heading, Tone::Heading), cells.iter().map(span).collect());
        let (is_right_aligned, least) = if let Align::Right(least) = align { (true, least) } else { (false, 0) };
        let width = cells.iter().chain([&heading]).map(Span::width).fold(least, usize::max);
        self.columns.push(Column { heading, cells, width, is_right_aligned, priority });
    }

    /// The headings, and then the rows.
    pub(super) fn lines(mut self, width: usize) -> Vec<Line<'static>> {
        let Some(mut last) = self.columns.pop() else { return Vec::new() };
        for column in &mut self.columns {
            column.width = column.width.min(MAX_WIDTH);
        }
        let used = |columns: &[Column], gap: usize| columns.iter().map(|column| column.width + gap).sum::<usize>();
        while used(&self.columns, 1) + LEAST_FOR_LAST > width
            && let Some((least, _)) = self.columns.iter().enumerate().min_by_key(|(_, column)| column.priority)
        {
            self.columns.remove(least);
        }
        let gap = if used(&self.columns, 2) + 2 * LEAST_FOR_LAST <= width { 2 } else { 1 };
        last.width = last.width.min(width - used(&self.columns, gap));

        let mut lines = vec![Line::default(); 1 + last.cells.len()];
        let count = self.columns.len();
        for (position, column) in self.columns.into_iter().chain([last]).enumerate() {
            for (line, cell) in lines.iter_mut().zip([column.heading].into_iter().chain(column.cells)) {
                let cell = Span::styled(terminal::cut(&cell.content, column.width).into_owned(), cell.style);
                let spare = column.width.saturating_sub(cell.width());
                let (before, after) = if column.is_right_aligned { (spare, gap) } else { (0, spare + gap) };
                let after = if position == count { 0 } else { after };
                line.spans.extend([" ".repeat(before).into(), cell, " ".repeat(after).into()]);
            }
        }
        lines
    }
}
