//! The instants that `--from` and `--to` take.

use gpulse_parsers::line::{Notation, Number};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::cli::units;
use crate::clock::micros;

/// A bare number of seconds this large, over three years, is Unix time and not a time from the start.
const UNIX_FROM_S: i64 = 100_000_000;
const UNIX_FROM_MS: i64 = UNIX_FROM_S * 1000;
const UNIX_FROM_US: i64 = UNIX_FROM_MS * 1000;
const UNIX_FROM_NS: i64 = UNIX_FROM_US * 1000;

/// An instant as the user gave it. Most forms need the input's start, or the local zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Instant {
    AfterStartUs(i64),
    UnixUs(i64),
    Local(civil::DateTime),
    TimeOfDay(civil::Time),
}

impl Instant {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let unix_us = Number::parse(text, Notation::Decimal).and_then(|number| match number.times(1)? {
            UNIX_FROM_NS.. => number.shifted(-3).times(1),
            UNIX_FROM_US.. => number.times(1),
            UNIX_FROM_MS.. => number.times(1000),
            UNIX_FROM_S.. => number.times(1_000_000),
            _ => None,
        });
        // nvidia-smi writes dates with slashes.
        let dated = text.replace('/', "-");
        (unix_us.map(Self::UnixUs))
            .or_else(|| {
                units::duration(text.trim_start_matches('+')).ok().map(|after| Self::AfterStartUs(micros(after)))
            })
            .or_else(|| dated.parse().ok().map(|instant: Timestamp| Self::UnixUs(instant.as_microsecond())))
            .or_else(|| dated.parse().ok().map(Self::Local))
            .or_else(|| {
                format!("{}{text}", if text.find(':') == Some(1) { "0" } else { "" }).parse().ok().map(Self::TimeOfDay)
            })
            .ok_or_else(|| {
                "expected a time from the start (90s), a time of day (14:05:00), a date and time \
                 (2026-12-25T14:05:00) or Unix time"
                    .to_owned()
            })
    }

    /// Places it for an input that starts at `start_us`. A time of day is on the next day if it would otherwise come
    /// before `after_us`, or over half a day before the start.
    pub(super) fn to_unix_us(self, start_us: i64, after_us: Option<i64>, zone: &TimeZone) -> Result<i64, jiff::Error> {
        const HALF_A_DAY_US: i64 = 12 * 3600 * gpulse_core::SECOND;
        let local = |time: civil::DateTime| zone.to_timestamp(time).map(|instant| instant.as_microsecond());
        match self {
            Self::AfterStartUs(offset_us) => Ok(start_us.saturating_add(offset_us)),
            Self::UnixUs(unix_us) => Ok(unix_us),
            Self::Local(time) => local(time),
            Self::TimeOfDay(time) => {
                let day = zone.to_datetime(Timestamp::from_microsecond(after_us.unwrap_or(start_us))?).date();
                match local(day.to_datetime(time))? {
                    unix_us if unix_us >= after_us.unwrap_or(start_us - HALF_A_DAY_US) => Ok(unix_us),
                    _ => local(day.tomorrow()?.to_datetime(time)),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-12-25 23:00:00 in a zone two hours ahead of UTC.
    const START_US: i64 = 1_798_232_400_000_000;

    fn seconds_after_start(text: &str) -> f64 {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        (Instant::parse(text).unwrap().to_unix_us(START_US, None, &zone).unwrap() - START_US) as f64 / 1e6
    }

    #[test]
    fn every_spelling_names_the_same_instant() {
        let spellings = [
            "90",
            "+1.5m",
            "23:01:30",
            "2026-12-25 23:01:30",
            "2026/12/25 23:01:30.000",
            "2026-12-25T21:01:30Z",
            "1798232490",
            "1798232490000",
            "1798232490000000",
            "1798232490000000000",
        ];
        assert_eq!(spellings.map(seconds_after_start), [90.0; 10]);
    }

    #[test]
    fn a_time_of_day_may_lie_past_midnight() {
        assert_eq!(["0:30", "22:30"].map(seconds_after_start), [5400.0, -1800.0]);
    }

    #[test]
    fn nonsense_is_refused() {
        assert!(["", "soon", "25:00", "-5s", "NaN"].iter().all(|text| Instant::parse(text).is_err()));
    }
}
