//! Tables from a program's own labels to our metrics.

use gpulse_core::{Metric, Reading, Unit};

use crate::line::{Cell, Measure, Notation};

/// Labels, each with its metric and the symbol of its unit. Of two labels for one metric, the better comes first.
///
/// Case, spaces and punctuation make no difference to a label.
#[derive(Clone, Copy, Debug)]
pub(super) struct Labels(pub(super) &'static [(&'static str, Metric, &'static str)]);

/// What a table says of a label.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub(super) metric: Metric,
    /// That of a number with no unit after it.
    pub(super) measure: Measure,
    /// Its position in the table.
    pub(super) rank: u8,
}

impl Labels {
    pub(super) fn find(self, label: &str) -> Option<Entry> {
        let (rank, &(_, metric, symbol)) = (0..).zip(self.0).find(|(_, (known, ..))| is_same_label(known, label))?;
        Some(Entry { metric, measure: Measure::parse(symbol).unwrap_or(Measure::of(Unit::Whole)), rank })
    }
}

pub(super) fn is_same_label(one: &str, other: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

/// A number in a unit of the same kind as `measure`, or the reason that there is none. `None` for any other text.
pub(super) fn reading(text: &str, measure: Measure) -> Option<Reading> {
    match Cell::parse(text, Notation::Decimal) {
        Cell::Number(number, None) => measure.steps(number).map(Ok),
        Cell::Number(number, Some(own)) if own.unit() == measure.unit() => own.steps(number).map(Ok),
        Cell::State(level) if measure.unit() == Unit::Whole => Some(Ok(level.into())),
        Cell::Absent(absence) => Some(Err(absence)),
        _ => None,
    }
}
