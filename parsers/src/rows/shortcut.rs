//! The one hand-tuned way through a row: for those that are spelt just as `nvidia-smi` and gpulse print them.
//!
//! It gives what the [grammar](super::grammar) would, or gives up. Debug builds and fuzzing builds check that.

use gpulse_core::{Absence, Metric, Unit};

use super::columns::{Column, Columns, Readings};
use super::grammar::{Collector, Item, ThrottleBits, content, is_identity};
use crate::line::{Date, Dialect, Field, Measure, Number, Separator, TimeOfDay, Timestamp, swar};

/// Whether each row that the short cut reads is read by the grammar too.
pub(crate) const IS_CHECKED: bool = cfg!(any(debug_assertions, fuzzing));

/// The cells that follow one; `None` after the last.
type Rest<'a> = Option<&'a [u8]>;

/// Reads a row. After `None`, `out` holds part of it.
#[inline]
pub(crate) fn row<'a>(
    columns: Columns<'_>,
    separator: Separator,
    line: &'a str,
    out: &mut impl Collector<'a>,
) -> Option<()> {
    match separator {
        Separator::Comma => row_with_commas(columns, line, out),
        Separator::Spaces => row_with_spaces(columns, line, out),
        _ => None,
    }
}

#[inline(never)]
fn row_with_commas<'a>(columns: Columns<'_>, line: &'a str, out: &mut impl Collector<'a>) -> Option<()> {
    let mut throttle = ThrottleBits::default();
    let mut rest = Some(line.as_bytes());
    for column in columns.all {
        let text = rest?;
        if let Some(after) = plain_before_comma(columns.dialect, column, text, out) {
            rest = after;
            continue;
        }
        let end = swar::find([b',', b'"', b'\t'], text).unwrap_or(text.len());
        let (cell, after) = line.get(line.len() - text.len()..)?.split_at_checked(end)?;
        rest = past_comma(after.as_bytes())?;
        match (column, cell.trim_ascii()) {
            (Column::Field(Field::Name), name) if is_identity(name) => out.take(Item::Text(Field::Name, name)),
            (_, cell) => throttle.filter(content(columns.dialect, column, Separator::Comma, cell).ok()?.1, out),
        }
    }
    rest.is_none().then(|| throttle.finish(out))
}

/// Takes the cell that opens `text`, if it is one of the usual ones.
#[inline(always)]
fn plain_before_comma<'t, 'a>(
    dialect: Dialect,
    column: &Column,
    text: &'t [u8],
    out: &mut impl Collector<'a>,
) -> Option<Rest<'t>> {
    let (item, after) = match column {
        Column::Readings(readings) => {
            if let Some((steps, after)) = usual_quantity(readings.measure, text) {
                out.take(Item::Value(readings.observation(Ok(steps))));
                return Some(after);
            }
            let (item, rest) = quantity(readings, text).or_else(|| word(dialect, readings, text))?;
            (item, past_comma(rest)?)
        }
        Column::Field(Field::Index) => {
            let (index, rest) = count(text)?;
            (Item::Index(index.try_into().ok()?), past_comma(rest)?)
        }
        Column::Field(Field::Pid) => count(text).and_then(|(pid, rest)| Some((Item::Pid(pid), past_comma(rest)?)))?,
        Column::Field(Field::Time) => {
            let (stamp, rest) = text.split_first_chunk()?;
            (Item::Time(date_and_time(stamp)?), past_comma(rest)?)
        }
        Column::Field(Field::Microseconds) => {
            let (number, rest) = Number::plain(text).filter(|(number, _)| number.precision() == 0)?;
            (Item::Time(Timestamp::Unix(number.times(1)?)), past_comma(rest)?)
        }
        Column::Field(_) => return None,
    };
    out.take(item);
    Some(after)
}

/// `7`, `7 %` or `81.98 W` in the measure of its column, and the cells that follow.
#[inline(always)]
fn usual_quantity(measure: Measure, text: &[u8]) -> Option<(i64, Rest<'_>)> {
    let (count, rest) = count(text)?;
    let (steps, rest) = match rest {
        [b',', b' ', rest @ ..] => return Some((measure.steps_in(count), Some(rest))),
        [b'.', tenths @ b'0'..=b'9', hundredths @ b'0'..=b'9', rest @ ..] if measure == Measure::of(Unit::Watts) => {
            (measure.steps_in(count) + i64::from(tenths - b'0') * 100 + i64::from(hundredths - b'0') * 10, rest)
        }
        _ => (measure.steps_in(count), rest),
    };
    let rest = match rest {
        [b' ', symbol @ ..] => Measure::usual(symbol).filter(|&(own, _)| own == measure)?.1,
        _ => rest,
    };
    Some((steps, past_comma(rest)?))
}

/// Any other number with no sign, and any unit that `--query-gpu` prints.
#[inline(always)]
fn quantity<'t, 'a>(readings: &Readings, text: &'t [u8]) -> Option<(Item<'a>, &'t [u8])> {
    let (number, rest) = Number::plain(text)?;
    let (measure, rest) = match rest {
        [b' ', symbol @ ..] => Measure::usual(symbol).map(|(measure, rest)| (Some(measure), rest))?,
        _ => (None, rest),
    };
    Some((Item::Value(readings.observation(readings.convert(number, measure)?)), rest))
}

/// `[N/A]`, `P0`, or the empty cell of gpulse's own CSV.
#[inline(always)]
fn word<'t, 'a>(dialect: Dialect, readings: &Readings, text: &'t [u8]) -> Option<(Item<'a>, &'t [u8])> {
    let (reading, rest) = match text {
        [b'[', b'N', b'/', b'A', b']', rest @ ..] => (Err(Absence::NotAvailable), rest),
        [b'P', level @ b'0'..=b'9', rest @ ..] if readings.metric == Metric::PSTATE => {
            (Ok((level - b'0').into()), rest)
        }
        _ => return (dialect == Dialect::Gpulse).then_some((Item::Nothing, text)),
    };
    Some((Item::Value(readings.observation(reading)), rest))
}

/// `None` unless a cell ends where `text` begins.
#[inline(always)]
fn past_comma(text: &[u8]) -> Option<Rest<'_>> {
    match text {
        [b',', b' ', rest @ ..] | [b',', rest @ ..] => Some(Some(rest)),
        [] => Some(None),
        _ => None,
    }
}

#[inline(never)]
fn row_with_spaces<'a>(columns: Columns<'_>, line: &'a str, out: &mut impl Collector<'a>) -> Option<()> {
    let mut text = line.as_bytes();
    for (position, column) in columns.all.iter().enumerate() {
        text = swar::skip(b' ', text);
        text = match column {
            Column::Readings(readings) => {
                let (reading, rest) = match text {
                    [b'-', rest @ ..] => (Err(Absence::NotAvailable), rest),
                    _ => count(text).map(|(count, rest)| (Ok(readings.measure.steps_in(count)), rest))?,
                };
                out.take(Item::Value(readings.observation(reading)));
                rest
            }
            Column::Field(Field::Command) if position + 1 == columns.all.len() && columns.dialect == Dialect::Pmon => {
                let command = line.get(line.len() - text.len()..).filter(|_| swar::find([b'"'], text).is_none())?;
                out.take(Item::Text(Field::Command, command.trim_ascii()));
                return Some(());
            }
            Column::Field(field) => {
                let (item, rest) = field_before_space(*field, text)?;
                out.take(item);
                rest
            }
        };
        if text.first().is_some_and(|&byte| byte != b' ') {
            return None;
        }
    }
    swar::skip(b' ', text).is_empty().then_some(())
}

#[inline(always)]
fn field_before_space<'a>(field: Field, text: &[u8]) -> Option<(Item<'a>, &[u8])> {
    match (field, text) {
        (Field::Pid | Field::Label, [b'-', rest @ ..]) => Some((Item::Nothing, rest)),
        (Field::Label, [b'C', b'+', b'G', rest @ ..] | [b'C' | b'G', rest @ ..]) => Some((Item::Nothing, rest)),
        (Field::Index, _) => count(text).and_then(|(index, rest)| Some((Item::Index(index.try_into().ok()?), rest))),
        (Field::Pid, _) => count(text).map(|(pid, rest)| (Item::Pid(pid), rest)),
        (Field::Time, _) => Some((Item::Time(date(text).or_else(|| time(text))?), text.get(8..)?)),
        _ => None,
    }
}

/// A number of one to nine digits, and what follows it.
#[inline(always)]
fn count(text: &[u8]) -> Option<(u32, &[u8])> {
    let [first @ b'0'..=b'9', rest @ ..] = text else { return None };
    let (mut number, mut rest) = (u32::from(first - b'0'), rest);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
        rest = after;
    }
    (text.len() - rest.len() <= 9).then_some((number, rest))
}

/// `2026/12/25 09:45:27.130`.
#[inline(always)]
fn date_and_time(text: &[u8; 23]) -> Option<Timestamp> {
    let [century, _, year, _, _, month, ..] = swar::digit_pairs(b"0000/00/", text)?;
    let [day, _, _, hour, _, _, minute, _] = swar::digit_pairs(b"00 00:00", &text[8..])?;
    let [_, _, second, _, _, hundredths, _, ms_times_10] = swar::digit_pairs(b"0:00.000", &text[15..])?;
    let time = TimeOfDay::new(hour, minute, Some(second), hundredths * 10_000 + ms_times_10 * 100)?;
    Some(Timestamp::Civil(Date::new(century * 100 + year, month, day)?, time))
}

/// `20261225`.
#[inline(always)]
fn date(text: &[u8]) -> Option<Timestamp> {
    let [century, _, year, _, month, _, day, _] = swar::digit_pairs(b"00000000", text)?;
    Some(Timestamp::Civil(Date::new(century * 100 + year, month, day)?, TimeOfDay::MIDNIGHT))
}

/// `09:45:27`.
#[inline(always)]
fn time(text: &[u8]) -> Option<Timestamp> {
    let [hour, _, _, minute, _, _, second, _] = swar::digit_pairs(b"00:00:00", text)?;
    TimeOfDay::new(hour, minute, Some(second), 0).map(Timestamp::Time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_usual_quantity_is_in_the_measure_of_its_column_or_is_left_to_the_rest() {
        let read = |unit, text: &'static str| usual_quantity(Measure::of(unit), text.as_bytes());
        assert_eq!(read(Unit::Watts, "81.98 W, 7"), Some((81_980, Some(&b"7"[..]))));
        assert_eq!(read(Unit::Watts, "81.98"), Some((81_980, None)));
        assert_eq!(read(Unit::Percent, "7 %"), Some((7000, None)));
        assert_eq!(read(Unit::Percent, "7, 8"), Some((7000, Some(&b"8"[..]))));
        for text in ["7 W", "7.25 %", "-7 %", "7 %x", ""] {
            assert_eq!(read(Unit::Percent, text), None, "{text}");
        }
        assert_eq!(read(Unit::Watts, "81.987 W"), None);
    }
}
