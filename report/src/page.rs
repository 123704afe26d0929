//! Lines, paragraphs and tables. All text passes through here, and comes out safe for a terminal.

use crate::words::printable;

pub(crate) const WIDTH: usize = 80;
/// The width of the labels down the left side, with their indent.
const LABEL_WIDTH: usize = 15;

fn width(text: &str) -> usize {
    text.chars().count()
}

/// At most `limit` characters of `text`. A path keeps its end, and anything else its start.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    let excess = width(text).saturating_sub(limit);
    let is_path = text.contains(['/', '\\']) && (!text.contains(' ') || text.contains('\\'));
    match excess {
        0 => text.to_owned(),
        _ if is_path => std::iter::once('…').chain(text.chars().skip(excess + 1)).collect(),
        _ => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// Those of `parts` that are there, with commas between.
pub(crate) fn listed(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

#[derive(Debug, Default)]
pub(crate) struct Page(String);

impl Page {
    pub(crate) fn line(&mut self, text: &str) {
        self.0 += printable(text).trim_end();
        self.0.push('\n');
    }

    /// Leaves one blank line.
    pub(crate) fn section(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    /// Adds `text` as a section of its own, unless it is empty.
    pub(crate) fn append(&mut self, text: &str) {
        if !text.is_empty() {
            self.section();
            text.lines().for_each(|line| self.line(line));
        }
    }

    pub(crate) fn lines(&self) -> usize {
        self.0.lines().count()
    }

    /// `text` after `start`, broken after each `separator` that it must be, and hanging.
    pub(crate) fn paragraph(&mut self, start: &str, text: &str, separator: &str) {
        let mut line = start.to_owned();
        for word in text.split_inclusive(separator) {
            if width(&line) + width(word.trim_end()) > WIDTH && width(&line) > width(start) {
                self.line(&std::mem::replace(&mut line, " ".repeat(width(start))));
            }
            line += word;
        }
        self.line(&line);
    }

    /// A label and its figures; nothing if there are none.
    pub(crate) fn row(&mut self, label: &str, text: &str) {
        if !text.is_empty() {
            self.paragraph(&format!("  {label:0$}", LABEL_WIDTH - 2), text, ", ");
        }
    }

    pub(crate) fn into_text(self) -> String {
        self.0
    }
}

/// Columns that fit their cells. One with no cells at all is left out.
#[derive(Debug)]
pub(crate) struct TextTable {
    /// Each heading starts with `<` or `>`, for the side that its column keeps to.
    headings: &'static [&'static str],
    rows: Vec<Row>,
}

#[derive(Debug)]
enum Row {
    Cells(Vec<Option<String>>),
    /// Text across all the columns.
    Title(String),
}

impl TextTable {
    pub(crate) fn new(headings: &'static [&'static str]) -> Self {
        Self { headings, rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, cells: Vec<Option<String>>) {
        self.rows.push(Row::Cells(cells));
    }

    pub(crate) fn title(&mut self, text: String) {
        self.rows.push(Row::Title(text));
    }

    /// Writes it. A title in the first row goes above the headings.
    pub(crate) fn write(mut self, page: &mut Page) {
        let widths: Vec<_> = (0..self.headings.len()).map(|column| self.width(column)).collect();
        let headings = Row::Cells(self.headings.iter().map(|heading| Some(heading[1..].to_owned())).collect());
        let Some(first) = self.rows.iter().position(|row| matches!(row, Row::Cells(_))) else { return };
        self.rows.insert(first, headings);
        page.section();
        for row in &self.rows {
            match row {
                Row::Title(text) => page.paragraph("", text, ", "),
                Row::Cells(cells) => page.line(&self.line(cells, &widths)),
            }
        }
    }

    fn width(&self, column: usize) -> Option<usize> {
        let cells = self
            .rows
            .iter()
            .filter_map(|row| if let Row::Cells(cells) = row { cells[column].as_deref() } else { None });
        cells.map(width).max().map(|widest| widest.max(self.headings[column].len() - 1))
    }

    fn line(&self, cells: &[Option<String>], widths: &[Option<usize>]) -> String {
        let pad = |((cell, heading), width): ((&Option<String>, &&str), &Option<usize>)| {
            let (cell, width) = (cell.as_deref().unwrap_or("-"), (*width)?);
            Some(if heading.starts_with('>') { format!("  {cell:>width$}") } else { format!("  {cell:<width$}") })
        };
        cells.iter().zip(self.headings).zip(widths).filter_map(pad).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_telling_end() {
        assert_eq!(shorten("/opt/conda/bin/python3", 12), "…bin/python3");
        assert_eq!(shorten("python train.py --lr 3e-4", 12), "python trai…");
        assert_eq!(shorten("épée", 4), "épée");
    }
}
