//! Quantities as people like to read them: about three figures, and a unit that fits.

use gpulse_core::Unit;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// Three significant figures, with no exponent.
fn figures(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 99.95 || size == 0.0 => 0,
        size if size >= 9.995 => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

/// `value` in the largest of `units`, each `step` times the last, that leaves it at 1 or more.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= 999.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    format!("{} {}", figures(value), units[unit])
}

/// `635 J`, `13.1 kJ`.
pub fn energy(joules: f64) -> String {
    scaled(joules, 1000.0, &["J", "kJ", "MJ", "GJ", "TJ"])
}

/// Energy, and once there is a watt-hour of it, the same as an electricity bill would have it.
pub(crate) fn energy_and_watt_hours(joules: f64) -> String {
    match joules / 3600.0 {
        watt_hours if watt_hours < 1.0 => energy(joules),
        watt_hours => format!("{} ({})", energy(joules), scaled(watt_hours, 1000.0, &["Wh", "kWh", "MWh", "GWh"])),
    }
}

/// `7.5 W`, `395 W`.
pub fn watts(watts: f64) -> String {
    match watts.abs() {
        ..9.95 => format!("{watts:.1} W"),
        ..9999.5 => format!("{watts:.0} W"),
        _ => scaled(watts, 1000.0, &["W", "kW", "MW"]),
    }
}

/// `14 MiB`, `79.6 GiB`.
pub fn bytes(bytes: f64) -> String {
    match bytes / f64::from(1 << 20) {
        mebibytes if mebibytes.abs() < 999.5 => format!("{mebibytes:.0} MiB"),
        mebibytes => scaled(mebibytes / 1024.0, 1024.0, &["GiB", "TiB", "PiB"]),
    }
}

pub(crate) fn byte_rate(bytes_per_second: f64) -> String {
    scaled(bytes_per_second / 1e6, 1000.0, &["MB/s", "GB/s", "TB/s"])
}

/// Whole percents, except that a little is never shown as none, nor nearly all as all.
pub(crate) fn percent(percent: f64) -> String {
    match percent {
        1e-6..=0.5 => "<1%".to_owned(),
        99.5..99.999 => ">99%".to_owned(),
        _ => format!("{percent:.0}%"),
    }
}

pub(crate) fn celsius(degrees: f64) -> String {
    format!("{degrees:.0} °C")
}

pub(crate) fn megahertz(megahertz: f64) -> String {
    format!("{megahertz:.0} MHz")
}

/// A value in any unit.
pub(crate) fn quantity(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Percent => percent(value),
        Unit::Bytes => bytes(value),
        Unit::BytesPerSecond => byte_rate(value),
        Unit::Watts => watts(value),
        Unit::Number | Unit::Whole if value.abs() < 100.0 && value.fract() != 0.0 => format!("{value:.2}"),
        unit => format!("{value:.0} {}", unit.name()).trim_end().to_owned(),
    }
}

/// `200 ms`, `12.5 s`, `1 h 2 min`.
pub fn duration(seconds: f64) -> String {
    let (whole, minutes, hours) =
        (seconds.round() as u64, (seconds / 60.0).round() as u64, (seconds / 3600.0).round() as u64);
    let pair = |large: u64, large_unit: &str, small: u64, small_unit: &str| match small {
        0 => format!("{large} {large_unit}"),
        _ => format!("{large} {large_unit} {small} {small_unit}"),
    };
    match seconds {
        0.0 => "0 s".to_owned(),
        ..0.9995 => format!("{:.0} ms", (seconds * 1000.0).max(1.0)),
        ..59.95 => format!("{seconds:.1} s"),
        ..3599.5 => pair(whole / 60, "min", whole % 60, "s"),
        ..172_770.0 => pair(minutes / 60, "h", minutes % 60, "min"),
        _ => pair(hours / 24, "d", hours % 24, "h"),
    }
}

/// A [`duration`] that may be far under a millisecond, as a phase's is.
pub(crate) fn fine_duration(seconds: f64) -> String {
    match seconds {
        0.0 => "<1 µs".to_owned(),
        ..0.000_999_5 => format!("{:.0} µs", seconds * 1e6),
        ..0.009_95 => format!("{:.1} ms", seconds * 1e3),
        _ => duration(seconds),
    }
}

/// An [`energy`] that may be far under a joule.
pub(crate) fn fine_energy(joules: f64) -> String {
    let small = |scale: f64, prefix: &str| energy(joules * scale).replace('J', prefix);
    match joules {
        0.0 | 0.9995.. => energy(joules),
        0.000_999_5.. => small(1e3, "mJ"),
        _ => small(1e6, "µJ"),
    }
}

/// An error bound as a share of the energy, unless that is too small to hold it.
pub(crate) fn bound(energy_j: f64, error_j: f64) -> String {
    match 100.0 * error_j / energy_j {
        percent @ ..9.95 => format!("±{percent:.1}%"),
        percent @ ..999.5 => format!("±{percent:.0}%"),
        _ => format!("±{}", fine_energy(error_j)),
    }
}

/// A change in percent, with its sign: `+7.2%`, `-35%`.
pub(crate) fn change(percent: f64) -> String {
    match percent.abs() {
        ..0.05 => "0.0%".to_owned(),
        ..9.95 => format!("{percent:+.1}%"),
        _ => format!("{percent:+.0}%"),
    }
}

pub(crate) fn local_time(unix_us: i64, utc_offset_s: i32) -> Option<DateTime> {
    Some(Offset::from_seconds(utc_offset_s).ok()?.to_datetime(Timestamp::from_microsecond(unix_us).ok()?))
}

/// `2026-12-25 14:53:35`.
pub(crate) fn date_and_time(time: DateTime) -> String {
    format!("{} {}", time.date(), time_of_day(time))
}

pub(crate) fn time_of_day(time: DateTime) -> String {
    format!("{:02}:{:02}:{:02}", time.hour(), time.minute(), time.second())
}

/// A number with commas between its thousands.
pub(crate) fn number(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

/// `1 gap`, `2 gaps`, `3 processes`.
pub(crate) fn count(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", number(count))
}

/// `0, 1, 4-7`.
pub(crate) fn ranges(mut indices: Vec<u16>) -> String {
    indices.sort_unstable();
    let spell = |run: &[u16]| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        few => few.iter().map(u16::to_string).collect::<Vec<_>>().join(", "),
    };
    indices.chunk_by(|a, b| b - a == 1).map(spell).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_spills_into_a_fourth_figure() {
        assert_eq!([0.0, 9.996, 999.4, 999.6, 4410.2].map(energy), ["0 J", "10.0 J", "999 J", "1.00 kJ", "4.41 kJ"]);
        assert_eq!([14_680_064.0, 85_520_809_984.0].map(bytes), ["14 MiB", "79.6 GiB"]);
    }

    #[test]
    fn durations_take_the_two_units_that_matter() {
        let spelt = [0.2, 12.54, 119.7, 3725.0, 604_800.0].map(duration);
        assert_eq!(spelt, ["200 ms", "12.5 s", "2 min", "1 h 2 min", "7 d"]);
    }

    #[test]
    fn runs_of_three_or_more_become_ranges() {
        assert_eq!(ranges(vec![7, 0, 1, 4, 5, 6, 9]), "0, 1, 4-7, 9");
    }

    #[test]
    fn counts_agree_with_their_nouns() {
        assert_eq!([count(1, "gap"), count(1_002_003, "process")], ["1 gap", "1,002,003 processes"]);
    }
}
