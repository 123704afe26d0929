//! The table as text.

use std::fmt;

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

impl fmt::Display for PhaseTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.largest_rows();
        let columns = |wanted: &dyn Fn(usize) -> bool| table(&shown, wanted);
        let mut text = columns(&|_| true);
        if text.lines().any(|line| line.chars().count() > WIDTH) {
            text = columns(&|column| column < MAIN_COLUMNS);
            let rest = columns(&|column| column == 0 || column >= MAIN_COLUMNS);
            text += &if rest.is_empty() { rest } else { format!("\n{rest}") };
        }
        let mut page = Page::default();
        if shown.len() < self.rows.len() {
            let hidden = units::count((self.rows.len() - shown.len()) as u64, "smaller phase");
            page.line(&format!("  and {hidden}, which the JSON has"));
        }
        self.notes.iter().for_each(|note| page.paragraph("  ", note, " "));
        write!(f, "{text}{}", page.into_text())
    }
}

impl PhaseTable {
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
        Some(time(row.seconds)),
        row.energy_j.map(energy),
        row.energy_j.zip(row.energy_error_j).map(|(energy_j, error_j)| bound(energy_j, error_j)),
        row.mean_w.map(units::watts),
        row.method.map(|method| method.name().to_owned()),
        row.energy_per_item_j.map(energy),
        row.gpu_util.map(units::percent),
        row.peak_mem_used.map(|bytes| units::bytes(bytes as f64)),
        row.estimated_energy_share_j.map(|share_j| format!("~{}", energy(share_j))),
    ]
}

/// Phases are often far smaller than what the rest of the report speaks of.
fn time(seconds: f64) -> String {
    match seconds {
        0.0 => "<1 µs".to_owned(),
        ..0.000_999_5 => format!("{:.0} µs", seconds * 1e6),
        ..0.009_95 => format!("{:.1} ms", seconds * 1e3),
        _ => units::duration(seconds),
    }
}

fn energy(joules: f64) -> String {
    let small = |scale: f64, prefix: &str| units::energy(joules * scale).replace('J', prefix);
    match joules {
        0.0 | 0.9995.. => units::energy(joules),
        0.000_999_5.. => small(1e3, "mJ"),
        _ => small(1e6, "µJ"),
    }
}

/// As a share of the energy, unless that is too small to hold it.
fn bound(energy_j: f64, error_j: f64) -> String {
    match 100.0 * error_j / energy_j {
        percent @ ..9.95 => format!("±{percent:.1}%"),
        percent @ ..999.5 => format!("±{percent:.0}%"),
        _ => format!("±{}", energy(error_j)),
    }
}
