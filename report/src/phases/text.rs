//! The table as text.

use std::fmt;

use super::notes::SHARED;
use super::row::PhaseRow;
use super::table::PhaseTable;
use crate::page::{Page, TextTable, WIDTH, shorten};
use crate::units;

const MAX_ROWS: usize = 20;
const MAX_NAME_WIDTH: usize = 22;

const HEADINGS: &[&str] = &[
    "<phase",
    ">count",
    ">time",
    ">energy",
    ">bound",
    ">power",
    "<method",
    ">per item",
    ">util",
    ">peak mem",
    ">job's share",
];
/// Where they do not fit side by side, the columns from here on get a table of their own.
const MAIN_COLUMNS: usize = 7;
const METHOD_COLUMN: usize = 6;

impl fmt::Display for PhaseTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(false))
    }
}

impl PhaseTable {
    /// The brief form is one table, of the columns that fit.
    pub(crate) fn text(&self, is_brief: bool) -> String {
        let shown = self.largest_rows();
        let columns = |wanted: &dyn Fn(usize) -> bool| table(&shown, wanted);
        let fits = |text: &String| text.lines().all(|line| line.chars().count() <= WIDTH);
        let text = if is_brief {
            // A name whose energy is only a guess has a note that says so.
            let up_to = |end: usize| columns(&|column| column < end && column != METHOD_COLUMN);
            (MAIN_COLUMNS + 1..HEADINGS.len()).rev().map(up_to).find(fits).unwrap_or_else(|| up_to(MAIN_COLUMNS))
        } else {
            Some(columns(&|_| true)).filter(fits).unwrap_or_else(|| {
                let (main, rest) = (columns(&|it| it < MAIN_COLUMNS), columns(&|it| it == 0 || it >= MAIN_COLUMNS));
                if rest.is_empty() { main } else { format!("{main}\n{rest}") }
            })
        };
        let mut page = Page::default();
        if shown.len() < self.rows.len() {
            let hidden = units::count((self.rows.len() - shown.len()) as u64, "smaller phase");
            page.line(&format!("  and {hidden}, which the JSON has"));
        }
        let notes = self.notes.iter().filter(|note| !is_brief || *note != SHARED);
        notes.for_each(|note| page.paragraph("  ", note, " "));
        text + &page.into_text()
    }

    /// The rows with the most energy, or else time, in their own order.
    fn largest_rows(&self) -> Vec<&PhaseRow> {
        let size = |row: &PhaseRow| if row.is_unmarked() { f64::INFINITY } else { row.energy_j.unwrap_or(row.seconds) };
        let mut rows: Vec<_> = self.rows.iter().enumerate().collect();
        rows.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)));
        rows.truncate(MAX_ROWS);
        rows.sort_by_key(|&(position, _)| position);
        rows.into_iter().map(|(_, row)| row).collect()
    }
}

/// The `wanted` columns, for the rows that have more than a name in them.
fn table(rows: &[&PhaseRow], wanted: &dyn Fn(usize) -> bool) -> String {
    let (mut table, mut page) = (TextTable::new(HEADINGS), Page::default());
    for row in rows {
        let cells: Vec<_> = (0..).zip(cells(row)).map(|(column, cell)| cell.filter(|_| wanted(column))).collect();
        if cells.iter().flatten().count() > 1 {
            table.row(cells);
        }
    }
    table.write(&mut page);
    page.into_text()
}

fn cells(row: &PhaseRow) -> [Option<String>; HEADINGS.len()] {
    [
        Some(shorten(&row.name, MAX_NAME_WIDTH)),
        Some(units::number(row.count)),
        Some(units::fine_duration(row.seconds)),
        row.energy_j.map(units::fine_energy),
        row.energy_j.zip(row.energy_error_j).map(|(energy_j, error_j)| units::bound(energy_j, error_j)),
        row.mean_w.map(units::watts),
        row.method.map(|method| method.name().to_owned()),
        row.energy_per_item_j.map(units::fine_energy),
        row.gpu_util.map(units::percent),
        row.peak_mem_used.map(|bytes| units::bytes(bytes as f64)),
        row.estimated_energy_share_j.map(|share_j| format!("~{}", units::fine_energy(share_j))),
    ]
}
