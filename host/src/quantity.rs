//! Numbers with units, as people type them.

use std::time::Duration;

use gpulse_parsers::line::{Notation, Number};
use jiff::{Span, SpanRelativeTo};

/// Parses `250ms`, `1.5d`, `1h30m` and the like, to the microsecond. A bare number is seconds, and a day is 24 hours.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let micros = match split(text) {
        // jiff wants a unit, and takes neither `.5s` nor a fraction of a day.
        Some((number, unit)) if unit.chars().all(char::is_alphabetic) => {
            let unit = if unit.is_empty() { "s" } else { unit };
            span_micros(&format!("1{unit}")).filter(|&micros| micros > 0).and_then(|micros| number.times(micros))
        }
        // `14:05:00` is a time of day.
        Some(_) if !text.contains([':', ',']) => span_micros(text),
        _ => None,
    };
    (micros.and_then(|micros| micros.try_into().ok()).map(Duration::from_micros))
        .ok_or_else(|| "expected a time with a unit, such as 500ms, 10s, 5m, 1h30m or 1d".to_owned())
}

fn span_micros(text: &str) -> Option<i64> {
    let duration = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    duration.as_micros().try_into().ok()
}

/// The number at the start, and the unit after it.
pub(crate) fn split(text: &str) -> Option<(Number, &str)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((Number::parse(number, Notation::Decimal)?, unit.trim()))
}
