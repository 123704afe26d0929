//! Quantities on the command line.

use std::time::Duration;

pub(super) use crate::quantity::duration;
use crate::quantity::split;

/// A [`duration`] that is more than zero.
pub(super) fn period(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|period| !period.is_zero()).ok_or_else(|| "it must be more than zero".to_owned())
}

/// Parses `4096`, `500k`, `10MB`, `1GiB` and the like. Only the units with an `i` are powers of 1024.
pub(super) fn bytes(text: &str) -> Result<u64, String> {
    let expected = || "expected a size, such as 500kB, 10MB or 1GiB".to_owned();
    let (number, unit) = split(text).ok_or_else(expected)?;
    let factor: i64 = match unit.to_ascii_lowercase().trim_end_matches('b') {
        "" => 1,
        "k" => 1_000,
        "m" => 1_000_000,
        "g" => 1_000_000_000,
        "ki" => 1 << 10,
        "mi" => 1 << 20,
        "gi" => 1 << 30,
        _ => return Err(expected()),
    };
    number.times(factor).map(i64::unsigned_abs).filter(|&bytes| bytes > 0).ok_or_else(expected)
}

/// Parses a number and one of `units`, each of which comes with its size.
pub(super) fn scaled(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) = split(text)?;
    let (_, size) = units.iter().find(|(name, _)| *name == unit)?;
    Some(number.times(1_000_000)? as f64 / 1e6 * size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_units_and_fractions() {
        assert_eq!(duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("1ms"), Ok(Duration::from_millis(1)));
        assert_eq!(duration("2"), Ok(Duration::from_secs(2)));
        for (text, micros) in [
            ("2h30m", 9_000_000_000),
            ("1.5d", 129_600_000_000),
            ("1d 12h", 129_600_000_000),
            (".5 sec", 500_000),
            ("7µs", 7),
            ("2min", 120_000_000),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_micros(micros)), "{text}");
        }
        for bad in ["", "s", "-1s", "1e3", "5 parsecs", "1.2.3s", "1h ago", "1mo", "1,500ms", "01:30:00"] {
            assert!(duration(bad).is_err(), "{bad}");
        }
        assert!(period("0s").is_err());
    }

    #[test]
    fn sizes_are_decimal_or_binary() {
        assert_eq!((bytes("10MB"), bytes("2KiB"), bytes("7")), (Ok(10_000_000), Ok(2048), Ok(7)));
        assert!(bytes("0").is_err() && bytes("1TBsp").is_err());
    }
}
