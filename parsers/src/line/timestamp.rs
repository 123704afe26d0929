//! Timestamps as they are printed. What instant one stands for depends on the zone and on the rows around it.

use gpulse_core::{MILLISECOND, SECOND};
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_while1};
use nom::character::complete::{char, digit1, one_of, satisfy, space0, space1};
use nom::combinator::{all_consuming, not, opt, recognize, value, verify};
use nom::sequence::{preceded, terminated};

use super::date::{Date, DateOrder, compact_date, digits, named_day, numeric_date, year};
use super::grammar::Parsed;
use super::number::{Notation, Number};

const HOUR: i64 = 3600 * SECOND;
const DAY: i64 = 24 * HOUR;

/// A reading of a wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimeOfDay {
    /// Microseconds since midnight.
    pub us: i64,
    /// How far the clock is ahead of UTC, if it says. An abbreviation such as `EST` does not: several zones share it.
    pub offset_s: Option<i32>,
    /// Whether the seconds were printed.
    pub has_seconds: bool,
}

impl TimeOfDay {
    pub(crate) const MIDNIGHT: Self = Self { us: 0, offset_s: None, has_seconds: false };

    #[inline]
    pub(crate) fn new(hour: u32, minute: u32, second: Option<u32>, fraction_us: u32) -> Option<Self> {
        let seconds = second.unwrap_or(0);
        let us = i64::from(hour * 3600 + minute * 60 + seconds) * SECOND + i64::from(fraction_us);
        let time = Self { us, offset_s: None, has_seconds: second.is_some() };
        (hour < 24 && minute < 60 && seconds <= 60).then_some(time)
    }
}

/// A timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timestamp {
    /// A date and a time. A date alone has midnight, without seconds.
    Civil(Date, TimeOfDay),
    /// Unix microseconds.
    Unix(i64),
    /// A time with no date.
    Time(TimeOfDay),
    /// Microseconds into an hour that is not named: `45:27.1`, which is what Excel leaves of a timestamp.
    PastTheHour(i64),
    /// Microseconds since an instant that is not named.
    Elapsed(i64),
}

impl Timestamp {
    /// Reads a cell that holds a timestamp and nothing else.
    pub fn parse(text: &str) -> Option<Self> {
        if !text.bytes().any(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let date_alone = windows_date.map(|date| Self::Civil(date, TimeOfDay::MIDNIGHT));
        let mut spelt = alt((all_consuming(past_the_hour), all_consuming(spelt(".,:")), all_consuming(date_alone)));
        spelt.parse(text).ok().map(|(_, stamp)| stamp).or_else(|| from_number(Number::parse(text, Notation::Decimal)?))
    }

    /// The timestamp that a script has put before a line, and the rest of the line.
    ///
    /// There are two readings where a comma could begin either a fraction of a second or the next cell.
    pub fn split_off(line: &str) -> impl Iterator<Item = (Self, &str)> {
        let mut previous = None;
        [".", ".,"].into_iter().map_while(move |fraction_marks| {
            let unix = recognize((digit1, opt((char('.'), digit1))))
                .map_opt(|text| from_number(Number::parse(text, Notation::Decimal)?))
                .map_opt(|stamp| matches!(stamp, Self::Unix(_)).then_some(stamp));
            let end = alt((recognize((space0, one_of(",;:\t"))), tag(" - "), space1, nom::combinator::eof));
            let stamp = (opt(one_of("[(\"")), alt((spelt(fraction_marks), unix)), opt(one_of("])\"")), end);
            let (rest, stamp) = stamp.map(|(_, stamp, ..)| stamp).parse(line).ok()?;
            (previous.replace(rest.len()) != Some(rest.len())).then_some((stamp, rest))
        })
    }

    /// Joins the cells of a date column and a time column, in either order. Of two others, the fuller one stands.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Civil(date, coarse), Self::Time(time)) | (Self::Time(time), Self::Civil(date, coarse))
                if !coarse.has_seconds =>
            {
                Self::Civil(date, time)
            }
            _ if other.names_a_day() && !self.names_a_day() => other,
            _ => self,
        }
    }

    /// The same with its date read in this order, for a program that is known to print no other.
    #[cfg(feature = "alloc")]
    pub(crate) fn in_order(self, order: DateOrder) -> Self {
        match self {
            Self::Civil(date, time) => Self::Civil(Date::from_days(date.days_preferring(order)), time),
            other => other,
        }
    }

    /// Whether it says which day it is.
    pub const fn names_a_day(self) -> bool {
        matches!(self, Self::Civil(..) | Self::Unix(_))
    }

    /// Whether it stops short of the seconds.
    pub const fn is_coarse(self) -> bool {
        matches!(self, Self::Civil(_, time) | Self::Time(time) if !time.has_seconds)
    }

    /// Microseconds on its own clock, with no regard to zones.
    pub fn face_value_us(self, order: DateOrder) -> i64 {
        match self {
            Self::Civil(date, time) => i64::from(date.days_preferring(order)) * DAY + time.us,
            Self::Time(TimeOfDay { us, .. }) | Self::Unix(us) | Self::PastTheHour(us) | Self::Elapsed(us) => us,
        }
    }
}

/// A bare number is known by its size: no two of these kinds overlap between 2001 and 2096.
fn from_number(number: Number) -> Option<Timestamp> {
    const SPREADSHEET_1970: i64 = 25_569;
    let unix = |divisor: i64| Some(Timestamp::Unix(number.times(SECOND / divisor)?));
    match number.times(1)? {
        _ if number.is_rounded() => None,
        37_000..72_000 if number.precision() < -3 => {
            let ms = number.times(DAY / MILLISECOND)? - SPREADSHEET_1970 * (DAY / MILLISECOND);
            let time = TimeOfDay { us: ms * MILLISECOND % DAY, offset_s: None, has_seconds: true };
            Some(Timestamp::Civil(Date::from_days((ms * MILLISECOND / DAY) as i32), time))
        }
        0..1_000_000_000 => Some(Timestamp::Elapsed(number.times(SECOND)?)),
        1_000_000_000..4_000_000_000 => unix(1),
        1_000_000_000_000..4_000_000_000_000 => unix(1000),
        1_000_000_000_000_000..4_000_000_000_000_000 => unix(1_000_000),
        ns @ 1_000_000_000_000_000_000..4_000_000_000_000_000_000 => Some(Timestamp::Unix(ns / 1000)),
        _ => None,
    }
}

/// A time of day, with or without a date.
fn spelt<'a>(fraction_marks: &'static str) -> impl Parser<&'a str, Output = Timestamp, Error = ()> {
    let time = move |text| time_of_day(text, fraction_marks);
    let numeric = (windows_date, date_time_separator, time).map(|(date, (), time)| Timestamp::Civil(date, time));
    let compact = (compact_date, opt(one_of("T_- ")), digits(2, 2), digits(2, 2), digits(2, 2)).map_opt(
        |(date, _, hour, minute, second)| Some(Timestamp::Civil(date, TimeOfDay::new(hour, minute, Some(second), 0)?)),
    );
    let named =
        (named_day, opt((year, date_time_separator)), time, opt(preceded(space1, terminated(digits(4, 4), word_end))))
            .map_opt(|((month, day), before, time, after)| match before.map(|(year, ())| year).or(after) {
                Some(year) => Some(Timestamp::Civil(Date::new(year, month, day)?, time)),
                None => Some(Timestamp::Time(time)),
            });
    alt((numeric, compact, named, time.map(Timestamp::Time)))
}

/// A date in digits, which Windows prints after the day of the week.
fn windows_date(text: &str) -> Parsed<'_, Date> {
    let weekday = alt((tag("Mon"), tag("Tue"), tag("Wed"), tag("Thu"), tag("Fri"), tag("Sat"), tag("Sun")));
    preceded(opt((weekday, space1)), numeric_date).parse(text)
}

/// What stands between a date and its time, including a weekday in a script that writes it there.
fn date_time_separator(text: &str) -> Parsed<'_, ()> {
    let spaced = (opt(char(',')), space1, opt((take_while1(|c: char| !c.is_ascii()), space1)), opt(tag("at ")));
    alt((spaced.map(drop), one_of("T_-").map(drop))).parse(text)
}

fn time_of_day<'a>(text: &'a str, fraction_marks: &'static str) -> Parsed<'a, TimeOfDay> {
    let seconds = (preceded(one_of(":-"), digits(2, 2)), opt(preceded(one_of(fraction_marks), fraction_us)));
    let half_of_day = alt((value(0, tag_no_case("am")), value(12, tag_no_case("pm"))));
    let clock = (digits(1, 2), one_of(":-"), digits(2, 2), opt(seconds), opt((space0, half_of_day, word_end)));
    let clock = clock.map_opt(|(hour, mark, minute, seconds, half)| {
        let hour = half.map_or(hour, |(_, start, ())| hour % 12 + start);
        let (second, fraction_us) = seconds.unzip();
        TimeOfDay::new(hour, minute, second, fraction_us.flatten().unwrap_or(0))
            .filter(|t| t.has_seconds || mark == ':')
    });
    // HWiNFO prints no leading zeros. Its fraction shows that the seconds have not been cut.
    let unpadded =
        (digits(1, 2), char(':'), digits(1, 2), char(':'), digits(1, 2), one_of(fraction_marks), fraction_us)
            .map_opt(|(hour, _, minute, _, second, _, us)| TimeOfDay::new(hour, minute, Some(second), us));
    let clock = alt((terminated(clock, not((char(':'), digit1, one_of(fraction_marks)))), unpadded));
    (clock, opt(zone)).map(|(time, offset_s)| TimeOfDay { offset_s: offset_s.flatten(), ..time }).parse(text)
}

fn fraction_us(text: &str) -> Parsed<'_, u32> {
    let places = |digits: &str| digits.bytes().chain([b'0'; 6]).take(6).fold(0, |us, d| us * 10 + u32::from(d & 0xf));
    digit1.map(places).parse(text)
}

/// `45:27.1`.
fn past_the_hour(text: &str) -> Parsed<'_, Timestamp> {
    (digits(2, 2), char(':'), digits(2, 2), one_of(".,"), fraction_us)
        .map_opt(|(minute, _, second, _, us)| TimeOfDay::new(0, minute, Some(second), us))
        .map(|time| Timestamp::PastTheHour(time.us))
        .parse(text)
}

/// A zone, and its offset where that is certain.
fn zone(text: &str) -> Parsed<'_, Option<i32>> {
    let universal = (alt((tag("UTC"), tag("GMT"), tag("Z"))), opt(offset_s)).map(|(_, offset)| offset.unwrap_or(0));
    // Only these endings, or the first word of a row that follows a date would pass for a zone.
    let abbreviation = verify(take_while1(|c: char| c.is_ascii_uppercase()), |word: &str| {
        (3..=5).contains(&word.len()) && (word.ends_with('T') || matches!(word, "MSK" | "WIB" | "WITA"))
    });
    let zone = alt((offset_s.map(Some), universal.map(Some), abbreviation.map(|_| None)));
    preceded(space0, terminated(zone, word_end)).parse(text)
}

fn offset_s(text: &str) -> Parsed<'_, i32> {
    (one_of("+-"), digits(2, 2), opt(preceded(opt(char(':')), digits(2, 2))))
        .map_opt(|(sign, hours, minutes)| {
            let seconds = (hours * 3600 + minutes.unwrap_or(0) * 60) as i32;
            (hours <= 14).then_some(if sign == '-' { -seconds } else { seconds })
        })
        .parse(text)
}

fn word_end(text: &str) -> Parsed<'_, ()> {
    not(satisfy(|c| c.is_ascii_alphanumeric())).parse(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-12-25 21:45:27 UTC.
    const INSTANT_US: i64 = 1_798_235_127 * SECOND;

    fn utc_us(stamp: Timestamp) -> i64 {
        let offset_s = if let Timestamp::Civil(_, time) = stamp { time.offset_s.unwrap_or(0) } else { 0 };
        stamp.face_value_us(DateOrder::MonthFirst) - i64::from(offset_s) * SECOND
    }

    #[test]
    fn every_spelling_of_an_instant_is_the_same_instant() {
        for text in [
            "2026/12/25 21:45:27.000",
            "2026-12-25T21:45:27Z",
            "2026-12-25T23:15:27,000000000+01:30",
            "2026-12-25_21-45-27",
            "20261225    21:45:27",
            "20261225-214527",
            "12/25/2026 9:45:27 PM",
            "25/12/26 21:45:27",
            "25.12.2026, 21:45:27",
            "25-Dec-2026 21:45:27",
            "Fri Dec 25 21:45:27 2026",
            "Fri Dec 25 09:45:27 PM EST 2026",
            "Fri 25 Dec 2026 09:45:27 PM CET",
            "Fri, 25 Dec 2026 16:45:27 -0500",
            "Sat Dec 26 00:45:27 +03 2026",
            "Friday, December 25, 2026 9:45:27 PM",
            "Fr 25. Dez 21:45:27 CET 2026",
            "ven. 25 déc. 2026 21:45:27 CET",
            "2026年 12月 25日 星期五 21:45:27 CST",
            "1798235127",
            "1798235127000",
            "1798235127000000000",
            "46381.9065625",
        ] {
            assert_eq!(Timestamp::parse(text).map(utc_us), Some(INSTANT_US), "{text}");
        }
    }

    #[test]
    fn what_is_cut_or_impossible_is_refused() {
        for text in ["2025/027", "2026/02/30 10:00:00.000", "2026/12/25 24:00:00.000", "2026/12/25 21:4", "1.79819E+15"]
        {
            assert_eq!(Timestamp::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_prefix_leaves_the_row_whole() {
        for (line, rest) in [
            ("2026-12-25 21:45:27,100 %, 3", "100 %, 3"),
            ("[2026-12-25 21:45:27] GPU 0: A100", "GPU 0: A100"),
            ("Fri Dec 25 21:45:27 UTC 2026: 0, 3", " 0, 3"),
            ("1798235127 RTX A6000, 3", "RTX A6000, 3"),
        ] {
            let first = Timestamp::split_off(line).next().map(|(stamp, rest)| (utc_us(stamp), rest));
            assert_eq!(first, Some((INSTANT_US, rest)), "{line}");
        }
    }
}
