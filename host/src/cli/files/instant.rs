//! The instants that `--from` and `--to` take.

use gpulse_parsers::line::{Notation, Number};
use jiff::{Timestamp, ToSpan, Zoned, civil};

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
    BeforeNowUs(i64),
    /// A time of day, today or so many days ago.
    DaysAgo(i8, civil::Time),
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
            .or_else(|| duration_us(text.trim_start_matches('+')).map(Self::AfterStartUs))
            .or_else(|| Self::from_now(&text.to_lowercase()))
            .or_else(|| dated.parse().ok().map(|instant: Timestamp| Self::UnixUs(instant.as_microsecond())))
            .or_else(|| dated.parse().ok().map(Self::Local))
            .or_else(|| time_of_day(text).map(Self::TimeOfDay))
            .ok_or_else(|| {
                "expected a time from the start (90s) or before now (-1h), a time of day (14:05, 'yesterday 02:10'), \
                 a date and time (2026-12-25T14:05:00) or Unix time"
                    .to_owned()
            })
    }

    /// `-1h`, `1h ago`, `now`, `today` and `yesterday 02:10`.
    fn from_now(text: &str) -> Option<Self> {
        if let Some(duration) = text.strip_prefix('-').or(text.strip_suffix("ago")) {
            return duration_us(duration.trim()).map(Self::BeforeNowUs);
        }
        let on_day = |name, days| match text.strip_prefix(name)?.trim() {
            "" => Some(Self::DaysAgo(days, civil::Time::midnight())),
            time => time_of_day(time).map(|time| Self::DaysAgo(days, time)),
        };
        (text == "now")
            .then_some(Self::BeforeNowUs(0))
            .or_else(|| on_day("today", 0))
            .or_else(|| on_day("yesterday", 1))
    }

    /// Places it for an input that starts at `start_us`. A time of day is on the next day if it would otherwise come
    /// before `after_us`, or over half a day before the start.
    pub(super) fn to_unix_us(self, start_us: i64, after_us: Option<i64>, now: &Zoned) -> Result<i64, jiff::Error> {
        const HALF_A_DAY_US: i64 = 12 * 3600 * gpulse_core::SECOND;
        let zone = now.time_zone();
        let local = |time: civil::DateTime| zone.to_timestamp(time).map(|instant| instant.as_microsecond());
        match self {
            Self::AfterStartUs(offset_us) => Ok(start_us.saturating_add(offset_us)),
            Self::BeforeNowUs(offset_us) => Ok(now.timestamp().as_microsecond().saturating_sub(offset_us)),
            Self::DaysAgo(days, time) => local(now.date().checked_sub(days.days())?.to_datetime(time)),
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

fn duration_us(text: &str) -> Option<i64> {
    units::duration(text).ok().map(micros)
}

/// The hour may have one digit.
fn time_of_day(text: &str) -> Option<civil::Time> {
    format!("{}{text}", if text.find(':') == Some(1) { "0" } else { "" }).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-12-25 23:00:00 in a zone two hours ahead of UTC.
    const START_US: i64 = 1_798_232_400_000_000;

    fn seconds_after_start(text: &str) -> f64 {
        let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(2));
        // Two hours after the start, and past midnight.
        let now = Timestamp::from_microsecond(START_US + 7_200_000_000).unwrap().to_zoned(zone);
        (Instant::parse(text).unwrap().to_unix_us(START_US, None, &now).unwrap() - START_US) as f64 / 1e6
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
            "-1h58m30s",
            "7110s ago",
            "Yesterday 23:01:30",
            "1798232490",
            "1798232490000",
            "1798232490000000",
            "1798232490000000000",
        ];
        assert_eq!(spellings.map(seconds_after_start), [90.0; 13]);
        assert_eq!(["today", "today 0:30", "now"].map(seconds_after_start), [3600.0, 5400.0, 7200.0]);
    }

    #[test]
    fn a_time_of_day_may_lie_past_midnight() {
        assert_eq!(["0:30", "22:30"].map(seconds_after_start), [5400.0, -1800.0]);
    }

    #[test]
    fn nonsense_is_refused() {
        assert!(
            ["", "soon", "25:00", "--5s", "ago", "yesterday noon", "NaN"]
                .iter()
                .all(|text| Instant::parse(text).is_err())
        );
    }
}
