//! What one cell holds. A value, the reason that there is none, and other text stay distinct.

use gpulse_core::{Absence, Unit};
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_until};
use nom::character::complete::{char, hex_digit1, multispace0, one_of, u8 as level};
use nom::combinator::{all_consuming, eof, rest, value, verify};
use nom::sequence::{delimited, preceded};

use super::grammar::Parsed;
use super::number::{Notation, Number};

/// The spellings of each measure, with the usual one first.
const SYMBOLS: &[(&[&str], Unit, u32)] = &[
    (&["%", "pct", "percent"], Unit::Percent, 1000),
    (&["ratio"], Unit::Percent, 100_000),
    (&["B", "bytes"], Unit::Bytes, 1),
    (&["KiB", "KB"], Unit::Bytes, 1 << 10),
    (&["MiB", "MB"], Unit::Bytes, 1 << 20),
    (&["GiB", "GB"], Unit::Bytes, 1 << 30),
    (&["mW"], Unit::Watts, 1),
    (&["W", "watt", "watts"], Unit::Watts, 1000),
    (&["kW"], Unit::Watts, 1_000_000),
    (&["mJ"], Unit::Joules, 1),
    (&["J"], Unit::Joules, 1000),
    (&["°C", "C", "℃", "celsius", "degC"], Unit::Celsius, 1000),
    (&["MHz"], Unit::Megahertz, 1000),
    (&["GHz"], Unit::Megahertz, 1_000_000),
    (&["B/s"], Unit::BytesPerSecond, 1),
    (&["KiB/s", "KB/s"], Unit::BytesPerSecond, 1 << 10),
    (&["MiB/s", "MB/s"], Unit::BytesPerSecond, 1 << 20),
    (&["GiB/s", "GB/s"], Unit::BytesPerSecond, 1 << 30),
    (&["ns", "us", "ms", "s", "mV", "V", "A", "W/s", "RPM", "x"], Unit::Number, 1000),
];

/// A unit as it is printed, such as `MiB`, and how it converts to a sample's integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measure {
    unit: Unit,
    steps: u32,
}

impl Measure {
    pub(crate) const MEBIBYTES: Self = Self { unit: Unit::Bytes, steps: 1 << 20 };
    pub(super) const MEBIBYTES_A_SECOND: Self = Self { unit: Unit::BytesPerSecond, steps: 1 << 20 };

    /// The unit itself, with no prefix.
    #[inline]
    pub const fn of(unit: Unit) -> Self {
        Self { unit, steps: unit.scale() as u32 }
    }

    /// The measure with this symbol. As in `nvidia-smi`, `MB` is 2<sup>20</sup> bytes.
    pub fn parse(symbol: &str) -> Option<Self> {
        match Self::usual(symbol.as_bytes()) {
            Some((measure, [])) => Some(measure),
            _ => Self::parse_rare(symbol),
        }
    }

    /// One of the symbols that `--query-gpu` prints, and what follows it.
    #[inline]
    pub(crate) fn usual(text: &[u8]) -> Option<(Self, &[u8])> {
        Some(match text {
            [b'%', rest @ ..] => (Self::of(Unit::Percent), rest),
            [b'W', rest @ ..] => (Self::of(Unit::Watts), rest),
            [b'M', b'i', b'B', rest @ ..] => (Self::MEBIBYTES, rest),
            [b'M', b'H', b'z', rest @ ..] => (Self::of(Unit::Megahertz), rest),
            _ => return None,
        })
    }

    fn parse_rare(symbol: &str) -> Option<Self> {
        let symbol = symbol.strip_prefix("GPM:").unwrap_or(symbol);
        let row = SYMBOLS.iter().find(|(names, ..)| names.iter().any(|name| name.eq_ignore_ascii_case(symbol)))?;
        Some(Self { unit: row.1, steps: row.2 })
    }

    /// How it is usually spelt; `None` for a bare number.
    #[cfg(feature = "alloc")]
    pub(crate) fn symbol(self) -> Option<&'static str> {
        let row = SYMBOLS.iter().find(|&&(_, unit, steps)| Self { unit, steps } == self && unit != Unit::Number)?;
        row.0.first().copied()
    }

    /// What it is a multiple of.
    #[inline]
    pub const fn unit(self) -> Unit {
        self.unit
    }

    /// So many of this measure as a sample's integer; `None` if that overflows.
    #[inline]
    pub fn steps(self, number: Number) -> Option<i64> {
        number.times(self.steps.into())
    }

    /// The same for a whole number that is too small to overflow.
    #[inline]
    pub(crate) fn steps_in(self, count: u32) -> i64 {
        i64::from(count) * i64::from(self.steps)
    }

    /// Whether `nvidia-smi` prints only whole numbers of it.
    pub const fn is_whole(self) -> bool {
        match self.unit {
            Unit::Bytes | Unit::BytesPerSecond => self.steps <= 1 << 20,
            Unit::Megahertz => self.steps == 1000,
            unit => matches!(unit, Unit::Whole),
        }
    }
}

/// The content of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cell {
    /// A number, with the unit that follows it.
    Number(Number, Option<Measure>),
    /// A hexadecimal mask, such as `0x0000000000000004`.
    Mask(u64),
    /// A performance state, such as `P8`.
    State(u8),
    /// A marker such as `[N/A]`.
    Absent(Absence),
    /// Nothing.
    Empty,
    /// Anything else.
    Text,
}

impl Cell {
    /// Reads a cell that has been trimmed.
    pub fn parse(text: &str, notation: Notation) -> Self {
        let quantity = |text| quantity(text, notation);
        // rocm-smi prints a clock as `(300Mhz)`.
        let clock = all_consuming(delimited(char('('), take_until(")").and_then(quantity), char(')')));
        let clock =
            verify(clock, |cell| matches!(cell, Self::Number(_, Some(measure)) if measure.unit == Unit::Megahertz));
        let marker = rest.map_opt(absence).map(Self::Absent);
        let mut cell =
            alt((value(Self::Empty, eof), all_consuming(mask), quantity, all_consuming(state), clock, marker));
        cell.parse(text).map_or(Self::Text, |(_, cell)| cell)
    }
}

/// `0x0000000000000004`.
fn mask(text: &str) -> Parsed<'_, Cell> {
    preceded(tag("0x"), hex_digit1).map_opt(|digits| u64::from_str_radix(digits, 16).ok()).map(Cell::Mask).parse(text)
}

/// A number, and then its unit or the end of the cell.
fn quantity(text: &str, notation: Notation) -> Parsed<'_, Cell> {
    let number = |text| Number::any(text, notation).map(|(number, rest)| (rest, number)).ok_or(nom::Err::Error(()));
    let unit = preceded(multispace0, rest.map_opt(Measure::parse));
    (number, alt((value(None, eof), unit.map(Some)))).map(|(number, unit)| Cell::Number(number, unit)).parse(text)
}

/// `P8`.
fn state(text: &str) -> Parsed<'_, Cell> {
    preceded(one_of("Pp"), level).map(Cell::State).parse(text)
}

/// The reason that a marker gives. Whatever stands in brackets is a marker.
fn absence(text: &str) -> Option<Absence> {
    const MARKERS: &[(&[&str], Absence)] = &[
        (
            &["-", "N/A", "NA", "#N/A", "NaN", "null", "None", "--", "–", "—", "Not Available", "No data"],
            Absence::NotAvailable,
        ),
        (
            &["Not Supported", "Unsupported", "Function Not Found", "Requested functionality has been deprecated"],
            Absence::Unsupported,
        ),
        (&["Insufficient Permissions", "No Permission"], Absence::NoPermission),
        (&["GPU is lost", "GPU requires reset"], Absence::Lost),
        (&["Timeout"], Absence::TimedOut),
        (&["ERR!", "Unknown Error", "Unknown", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!"], Absence::Failed),
    ];
    let bracketed = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let words = bracketed.unwrap_or(text);
    let marker = MARKERS.iter().find(|(markers, _)| markers.iter().any(|marker| marker.eq_ignore_ascii_case(words)));
    marker.map(|&(_, absence)| absence).or_else(|| Some(absence_named(bracketed?).unwrap_or(Absence::Failed)))
}

/// The reason that gpulse's own exports call by this name.
pub(crate) fn absence_named(name: &str) -> Option<Absence> {
    (0..).map_while(Absence::from_code).find(|absence| absence.name() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_converts_to_the_steps_of_a_sample() {
        for (text, unit, steps) in [
            ("81.98 W", Unit::Watts, 81_980),
            ("11,87 W", Unit::Watts, 11_870),
            ("7%", Unit::Percent, 7000),
            ("11MB", Unit::Bytes, 11 << 20),
            ("1.5 GiB", Unit::Bytes, 3 << 29),
            ("1 980 MHz", Unit::Megahertz, 1_980_000),
        ] {
            let Cell::Number(number, Some(measure)) = Cell::parse(text, Notation::Decimal) else { panic!("{text}") };
            assert_eq!((measure.unit(), measure.steps(number)), (unit, Some(steps)), "{text}");
        }
    }

    #[test]
    fn markers_keep_their_reasons_and_text_is_not_a_marker() {
        for (text, cell) in [
            ("-", Cell::Absent(Absence::NotAvailable)),
            ("[Not Supported]", Cell::Absent(Absence::Unsupported)),
            ("[Insufficient Permissions]", Cell::Absent(Absence::NoPermission)),
            ("[GPU requires reset]", Cell::Absent(Absence::Lost)),
            ("[timed_out]", Cell::Absent(Absence::TimedOut)),
            ("[Something New]", Cell::Absent(Absence::Failed)),
            ("0x0000000000000004", Cell::Mask(4)),
            ("P12", Cell::State(12)),
            ("[N/", Cell::Text),
            ("250 Mi", Cell::Text),
        ] {
            assert_eq!(Cell::parse(text, Notation::Decimal), cell, "{text}");
        }
    }
}
