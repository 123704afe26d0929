//! The fast path through a row that is spelt as `nvidia-smi --query-gpu` prints it, which reads most bytes once.

use gpulse_core::Absence;

use super::{Column, Layout};
use crate::line::{Field, Measure, Number, Separator, Timestamp, swar};
use crate::log::outcome::Format;
use crate::log::row::{MAX_NAME_BYTES, Row, is_identity};

/// The cells that follow one; `None` after the last.
type Rest<'a> = Option<&'a [u8]>;

impl Layout {
    /// Whether its rows may be given to [`read_fast`](Self::read_fast).
    #[inline]
    pub(in crate::log) fn has_fast_path(&self) -> bool {
        self.format == Format::QueryGpu && self.separator == Separator::Comma && !self.has_command
    }

    /// Does what [`read`](Self::read) would, or gives up with `None` and leaves `row` to be reset.
    #[inline(never)]
    pub(in crate::log) fn read_fast(&mut self, line: &str, row: &mut Row) -> Option<()> {
        let mut throttle = Err(Absence::NotAvailable);
        let mut rest = Some(line.as_bytes());
        for column in &self.columns {
            let text = rest?;
            if let Some(after) = self.read_plain(text, column, row) {
                rest = after;
                continue;
            }
            let (cell, after) = bare_cell(line.get(line.len() - text.len()..)?)?;
            rest = after;
            match column {
                Column::Field(Field::Name) if is_identity(cell) && cell.len() <= MAX_NAME_BYTES => {
                    row.name.push_str(cell);
                }
                _ => self.read_cell(cell, column, line, Separator::Comma, &mut throttle, row).ok()?,
            }
        }
        rest.is_none().then(|| self.complete(row, throttle))
    }

    /// Takes the cell that opens `text`, if it is a plain number or time.
    #[inline(always)]
    fn read_plain<'a>(&self, text: &'a [u8], column: &Column, row: &mut Row) -> Option<Rest<'a>> {
        match column {
            Column::Readings(readings) => {
                if let Some((count, rest)) = swar::short_cell(text) {
                    readings.push(Ok(readings.measure.steps_in(count)), row);
                    return Some(Some(rest));
                }
                let (number, rest) = Number::plain(text)?;
                let (measure, rest) = match rest {
                    [b' ', symbol @ ..] => Measure::usual(symbol).map(|(measure, rest)| (Some(measure), rest))?,
                    _ => (None, rest),
                };
                past_comma(rest).filter(|_| readings.read_number(number, measure, row).is_ok())
            }
            Column::Field(Field::Index) => {
                let (index, rest) = swar::short_cell(text)?;
                row.index = Some(index.try_into().ok()?);
                Some(Some(rest))
            }
            Column::Field(Field::Time) => {
                let (stamp, rest) = text.split_first_chunk()?;
                let (stamp, after) = (Timestamp::native(stamp)?, past_comma(rest)?);
                self.read_time(Some(stamp), row).is_ok().then_some(after)
            }
            Column::Field(_) => None,
        }
    }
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

/// The cell that opens `text`, trimmed, unless it holds a quote or a tab.
#[inline(always)]
fn bare_cell(text: &str) -> Option<(&str, Rest<'_>)> {
    let end = swar::find([b',', b'"', b'\t'], text.as_bytes()).unwrap_or(text.len());
    let (cell, rest) = text.split_at_checked(end)?;
    Some((cell.trim_ascii(), past_comma(rest.as_bytes())?))
}
