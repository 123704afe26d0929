//! Telling a header from other lines, and whose it is.

use crate::line::{Cell, Dialect, Field, Heading, Notation, Separator, Timestamp};

/// The names in a header, without the `#` that a monitor puts before the first.
pub(crate) fn names(line: &str, separator: Separator) -> impl Iterator<Item = &str> + Clone {
    separator.cells(line).map(|name| name.trim_start_matches(['#', ' ']))
}

/// The program that prints a header with these names.
pub(crate) fn dialect<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Dialect {
    let has = |wanted: &[&str]| names.clone().any(|name| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(name)));
    if has(&["time_us", "time us"]) {
        Dialect::Gpulse
    } else if has(&["pid"]) {
        if has(&["sm", "fb"]) { Dialect::Pmon } else { Dialect::Apps }
    } else if has(&["gpu"]) && has(&["pwr", "sm", "mclk", "pviol", "fb", "sbecc", "rxpci", "gract", "smutil"]) {
        Dialect::Dmon
    } else {
        Dialect::Query
    }
}

/// A title or a line of prose may hold a known word too, so it takes a column of readings, or mostly known names.
pub(crate) fn is_convincing<'a>(dialect: Dialect, headings: impl Iterator<Item = Heading<'a>> + Clone) -> bool {
    let count = |wanted: fn(&Heading<'_>) -> bool| headings.clone().filter(wanted).count();
    let (named, known) = (count(|heading| !heading.name.is_empty()), count(|heading| heading.is_known()));
    let has_readings = count(|heading| match heading.field {
        Field::Metric { .. } | Field::ThrottleReason(_) | Field::Microseconds => true,
        field => field == Field::Other && heading.is_known(),
    }) > 0;
    let names_gpus =
        count(|heading| matches!(heading.field, Field::Name | Field::Uuid | Field::BusId | Field::Pid)) > 0;
    match dialect {
        Dialect::Dmon | Dialect::Pmon => known >= 2 && count(|heading| heading.field == Field::Index) > 0,
        _ if named == 1 => count(|heading| heading.is_known() && is_typed(heading.name)) > 0,
        _ => has_readings || 2 * known > named && (names_gpus || known > 1),
    }
}

/// Whether a name that stands alone is spelt as `nvidia-smi` would, rather than being a caption such as `Power`.
fn is_typed(name: &str) -> bool {
    name.contains(['.', '_']) && !name.ends_with('.') || matches!(name, "name" | "uuid" | "index" | "pstate" | "pid")
}

/// Whether a line has a cell that no header would. A unit in brackets is not one.
pub(crate) fn has_data(line: &str, separator: Separator) -> bool {
    separator.cells(line).any(|cell| !cell.starts_with('[') && is_data(cell))
}

/// Whether a cell is a number, a marker or a time.
pub(crate) fn is_data(cell: &str) -> bool {
    !matches!(Cell::parse(cell, Notation::Decimal), Cell::Text | Cell::Empty) || Timestamp::parse(cell).is_some()
}

/// The cells of the second header line of `pmon` and `dmon`, which gives the units.
pub(crate) fn units(line: &str) -> Option<impl Iterator<Item = &str>> {
    let cells = line.trim_start_matches(['"', '#']).split([' ', '\t', ',', ';', '"']).filter(|cell| !cell.is_empty());
    cells.clone().take(3).any(|cell| cell.eq_ignore_ascii_case("Idx")).then_some(cells)
}
