//! The grammar of a data row. It is the reference: the [short cut](super::shortcut) may only agree with it or give up.
//!
//! ```text
//! row     = field { separator field } { separator empty }
//! field   = command | cell
//! command = cell { separator cell }    as many as the later columns leave
//! cell    = reading | throttle word | timestamp | microseconds | index | pid | identity | label    by its column
//! ```
//!
//! Where a cell ends is in `line::cells`. How numbers, units, markers and times are spelt is in the rest of `line`.

use gpulse_core::{Absence, Meaning, Metric, Observation, Reading, Unit};
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::combinator::{all_consuming, cond, rest, success, value, verify};
use nom::error::context;
use nom::multi::many0_count;
use nom::sequence::preceded;

use super::columns::{Column, Columns, Readings};
use super::error::Flaw;
use crate::line::grammar::Parsed;
use crate::line::{Cell, Dialect, Field, Notation, Separator, Timestamp};

/// What one cell says.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Item<'a> {
    Value(Observation),
    /// A timestamp, or the date or the time of one.
    Time(Timestamp),
    Index(u16),
    Parent(#[cfg_attr(not(feature = "alloc"), expect(dead_code, reason = "only `log` reads it"))] u16),
    Pid(u32),
    /// A command, or a name of the GPU or of its driver.
    Text(Field, &'a str),
    /// One bit of the throttle reasons: itself if it is set, and otherwise 0.
    Throttle(Reading),
    Nothing,
}

/// Whatever a row is read into.
pub(crate) trait Collector<'a> {
    /// Takes each item in turn, but for [`Item::Throttle`]: those come last, as one value.
    fn take(&mut self, item: Item<'a>);
}

/// The throttle reasons of a row that has a column for each.
#[derive(Debug, Default)]
pub(super) struct ThrottleBits(Option<Reading>);

impl ThrottleBits {
    /// Keeps a bit, and passes any other item on.
    #[inline]
    pub(super) fn filter<'a>(&mut self, item: Item<'a>, row: &mut impl Collector<'a>) {
        let Item::Throttle(bit) = item else { return row.take(item) };
        self.0 = Some(match (self.0, bit) {
            (Some(Ok(bits)), _) => Ok(bits | bit.unwrap_or(0)),
            _ => bit,
        });
    }

    #[inline]
    pub(super) fn finish<'a>(self, row: &mut impl Collector<'a>) {
        if let Some(reasons) = self.0 {
            row.take(Item::Value(Observation::new(Metric::THROTTLE_REASONS, Meaning::Point, reasons)));
        }
    }
}

/// What a cell should have been.
#[derive(Clone, Copy, Debug)]
pub(super) struct Expected(&'static str);

impl nom::error::ParseError<&str> for Expected {
    fn from_error_kind(_: &str, _: nom::error::ErrorKind) -> Self {
        Self("")
    }

    fn append(_: &str, _: nom::error::ErrorKind, other: Self) -> Self {
        other
    }
}

/// The innermost context stands.
impl nom::error::ContextError<&str> for Expected {
    fn add_context(_: &str, outer: &'static str, inner: Self) -> Self {
        if inner.0.is_empty() { Self(outer) } else { inner }
    }
}

type Matched<'a, T> = nom::IResult<&'a str, T, Expected>;

/// A line that has a cell for every column from `first` on. After a flaw, `out` holds part of it.
pub(crate) fn row<'a>(
    columns: Columns<'_>,
    separator: Separator,
    first: usize,
    line: &'a str,
    out: &mut impl Collector<'a>,
) -> Result<(), Flaw> {
    let wrong_count = || Flaw::CellCount { found: separator.cells(line).count(), expected: columns.named };
    let mut text = if separator == Separator::Spaces { line.trim_ascii() } else { line };
    let mut throttle = ThrottleBits::default();
    for (position, column) in columns.all.iter().enumerate().skip(first) {
        let lead = cond(position > first, |text| separator.mark(text));
        let Ok((after, cell)) = preceded(lead, |text| field(columns, position, separator, text)).parse(text) else {
            // pmon prints no name for a process that it may not look at.
            if position >= columns.named || is_command(column) && columns.dialect == Dialect::Pmon {
                continue;
            }
            return Err(wrong_count());
        };
        text = after;
        match content(columns.dialect, column, separator, cell) {
            Ok((_, item)) => throttle.filter(item, out),
            Err(error) => return Err(bad_cell(columns, position, error, wrong_count())),
        }
    }
    empty_cells(separator, text).map_err(|_| wrong_count())?;
    throttle.finish(out);
    Ok(())
}

/// A wrong count of cells is the likelier cause of a cell that does not suit its column.
fn bad_cell(columns: Columns<'_>, position: usize, error: nom::Err<Expected>, count: Flaw) -> Flaw {
    let is_count_right = matches!(count, Flaw::CellCount { found, expected } if found == expected);
    match error {
        nom::Err::Error(Expected(expected)) if is_count_right || columns.all.iter().any(is_command) => {
            Flaw::BadCell { cell: position + 1, expected }
        }
        _ => count,
    }
}

fn is_command(column: &Column) -> bool {
    matches!(column, Column::Field(Field::Command))
}

/// The text of the column at `position`. Only gpulse's own CSV quotes a command that holds the separator.
fn field<'a>(columns: Columns<'_>, position: usize, separator: Separator, text: &'a str) -> Parsed<'a, &'a str> {
    match columns.all.get(position..) {
        Some([column, later @ ..]) if is_command(column) && columns.dialect != Dialect::Gpulse => {
            separator.cells_leaving(later.len(), text)
        }
        _ => separator.cell(text),
    }
}

/// All that may follow the last column.
fn empty_cells(separator: Separator, text: &str) -> Parsed<'_, usize> {
    let empty = verify(|text| separator.cell(text), str::is_empty);
    all_consuming(many0_count(preceded(|text| separator.mark(text), empty))).parse(text)
}

/// What a cell says, as one of `column`.
pub(super) fn content<'a>(
    dialect: Dialect,
    column: &Column,
    separator: Separator,
    cell: &'a str,
) -> Matched<'a, Item<'a>> {
    match *column {
        Column::Readings(ref readings) => {
            context("a number", |cell| reading(dialect, readings, separator, cell)).parse(cell)
        }
        Column::Field(Field::ThrottleReason(bit)) => context("Active or Not Active", throttle_word(bit)).parse(cell),
        Column::Field(Field::Time) => context("a timestamp", timestamp).parse(cell),
        Column::Field(Field::Elapsed(unit_ns)) => context("a time", alt((elapsed(unit_ns), timestamp))).parse(cell),
        Column::Field(Field::Device) => context("a GPU", alt((whole(Item::Index), device_name))).parse(cell),
        Column::Field(Field::Host) => rest.map(|host| Item::Text(Field::Host, host)).parse(cell),
        Column::Field(Field::Microseconds) => context("a time in microseconds", microseconds).parse(cell),
        Column::Field(Field::Index) => context("the index of a GPU", whole(Item::Index)).parse(cell),
        Column::Field(Field::Parent) => context("the index of a GPU", whole(Item::Parent)).parse(cell),
        Column::Field(Field::Pid) => context("a pid", pid).parse(cell),
        Column::Field(Field::Command) => rest.map(|command| Item::Text(Field::Command, command)).parse(cell),
        Column::Field(field @ (Field::Name | Field::Uuid | Field::BusId | Field::Serial | Field::Driver)) => {
            alt((verify(rest, is_identity).map(|name| Item::Text(field, name)), label)).parse(cell)
        }
        Column::Field(_) => label(cell),
    }
}

/// The whole of a cell, by its kind.
fn typed<'a>(notation: Notation) -> impl Parser<&'a str, Output = Cell, Error = Expected> {
    rest.map(move |text| Cell::parse(text, notation))
}

/// A quantity, or the reason that there is none.
fn reading<'a>(dialect: Dialect, of: &Readings, separator: Separator, text: &'a str) -> Matched<'a, Item<'a>> {
    let (text, cell) = typed(notation(of, separator)).parse(text)?;
    let item = |reading| Item::Value(of.observation(reading));
    let is_monitor = matches!(dialect, Dialect::Pmon | Dialect::Dmon);
    let matched = match cell {
        Cell::Number(number, own) => of.convert(number, own).map(item).ok_or("in the unit of its column"),
        Cell::Absent(absence) => Ok(item(Err(absence))),
        Cell::Empty if dialect == Dialect::Gpulse => Ok(Item::Nothing),
        Cell::Empty => Ok(item(Err(Absence::NotAvailable))),
        Cell::Mask(bits) if of.metric == Metric::THROTTLE_REASONS => Ok(item(Ok(bits as i64))),
        Cell::State(level) if of.metric == Metric::PSTATE => Ok(item(Ok(level.into()))),
        // Nothing says that a column with no metric is numeric, except that all of a monitor's are.
        _ if of.metric.is_local() && !is_monitor => Ok(Item::Nothing),
        _ => Err(""),
    };
    matched.map(|item| (text, item)).map_err(|expected| nom::Err::Error(Expected(expected)))
}

/// Whether `1,024` is a thousand and more, in this column and between these separators.
fn notation(of: &Readings, separator: Separator) -> Notation {
    match separator {
        Separator::Semicolon if of.measure.is_whole() => Notation::AnyGroups,
        Separator::Comma if of.measure.unit() == Unit::Number => Notation::CommaGroups,
        _ if of.measure.is_whole() => Notation::CommaGroups,
        _ => Notation::Decimal,
    }
}

/// `Active`, `Not Active`, or a marker.
fn throttle_word<'a>(bit: i64) -> impl Parser<&'a str, Output = Item<'a>, Error = Expected> {
    all_consuming(alt((value(Ok(bit), tag("Active")), value(Ok(0), tag("Not Active")), marker.map(Err))))
        .map(Item::Throttle)
}

/// A cell such as `[N/A]`, `-` or an empty one.
fn marker(text: &str) -> Matched<'_, Absence> {
    let absence = |cell| match cell {
        Cell::Absent(absence) => Some(absence),
        Cell::Empty => Some(Absence::NotAvailable),
        _ => None,
    };
    typed(Notation::Decimal).map_opt(absence).parse(text)
}

fn timestamp(text: &str) -> Matched<'_, Item<'_>> {
    rest.map_opt(Timestamp::parse).map(Item::Time).parse(text)
}

/// A count of some unit since a start. One that reaches the year 2001 is a Unix time.
fn elapsed<'a>(unit_ns: i64) -> impl Parser<&'a str, Output = Item<'a>, Error = Expected> {
    typed(Notation::Decimal).map_opt(move |cell| {
        let Cell::Number(number, _) = cell else { return None };
        let us = number.times(unit_ns)? / 1000;
        (0..1_000_000_000_000_000).contains(&us).then_some(Item::Time(Timestamp::Elapsed(us)))
    })
}

fn device_name(text: &str) -> Matched<'_, Item<'_>> {
    let is_text = |text: &str| Cell::parse(text, Notation::Decimal) == Cell::Text;
    // A spreadsheet's last row may sum up the others.
    let is_summary =
        |text: &str| ["total", "sum", "mean", "average"].iter().any(|word| word.eq_ignore_ascii_case(text));
    verify(rest, |text| is_text(text) && !is_summary(text)).map(|name| Item::Text(Field::Device, name)).parse(text)
}

/// Unix microseconds, or nothing.
fn microseconds(text: &str) -> Matched<'_, Item<'_>> {
    let is_exact = |cell: &Cell| !matches!(cell, Cell::Number(number, _) if number.is_rounded());
    let item = |cell| match cell {
        Cell::Number(number, None) => number.times(1).map(|us| Item::Time(Timestamp::Unix(us))),
        Cell::Empty => Some(Item::Nothing),
        _ => None,
    };
    let exact = context("exact, since a spreadsheet has rounded it", verify(typed(Notation::AnyGroups), is_exact));
    exact.map_opt(item).parse(text)
}

/// A whole number that fits, or a marker.
fn whole<'a, T: TryFrom<i64>>(item: fn(T) -> Item<'a>) -> impl Parser<&'a str, Output = Item<'a>, Error = Expected> {
    let integer = |cell| {
        let Cell::Number(number, None) = cell else { return None };
        let thousandths = number.times(1000).filter(|thousandths| thousandths % 1000 == 0)?;
        T::try_from(thousandths / 1000).ok()
    };
    alt((typed(Notation::AnyGroups).map_opt(integer).map(item), value(Item::Nothing, marker)))
}

/// No system has pids as large as Unix times, which a script may have put before the row.
fn pid(text: &str) -> Matched<'_, Item<'_>> {
    verify(whole(Item::Pid), |item| !matches!(item, Item::Pid(1_000_000_000..))).parse(text)
}

/// Any text, which says nothing.
fn label(text: &str) -> Matched<'_, Item<'_>> {
    preceded(rest, success(Item::Nothing)).parse(text)
}

/// Whether a cell names something, rather than being a marker, or the `GPU-` or the zeros that stand for no identity.
#[inline]
pub(crate) fn is_identity(text: &str) -> bool {
    !text.starts_with('[') && !matches!(text, "" | "-" | "N/A" | "ERR!" | "GPU-" | "0")
}
