//! Numbers with units, as people type them.

use std::time::Duration;

/// Parses `250ms`, `1.5s`, `2m`, `1h` and the like. A bare number is seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let expected = || "expected a time with a unit, such as 500ms, 10s, 5m, 2h or 1d".to_owned();
    let (number, unit) = split(text).ok_or_else(expected)?;
    let seconds = match unit {
        "us" | "µs" => 1e-6,
        "ms" => 1e-3,
        "s" | "sec" | "" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        "d" => 86400.0,
        _ => return Err(expected()),
    };
    Ok(Duration::from_micros((number * seconds * 1e6).round() as u64))
}

/// The number at the start, and the unit after it.
pub(crate) fn split(text: &str) -> Option<(f64, &str)> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse().ok()?, unit.trim()))
}
