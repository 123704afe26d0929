//! Calendar dates, in the spellings of `nvidia-smi`, `date` and spreadsheets.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{take_while, take_while_m_n, take_while1};
use nom::character::complete::{char, one_of, space0};
use nom::combinator::{not, opt};
use nom::sequence::{preceded, terminated};

use super::grammar::Parsed;

/// Which way round a date such as `01/02/2026` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The 1st of February.
    DayFirst,
    /// January the 2nd.
    MonthFirst,
}

/// A date, in both the ways that it may be read. At least one of them exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    day_first: Option<i32>,
    month_first: Option<i32>,
}

impl Date {
    /// Days since 1970; `None` if there is no such date in that order.
    pub const fn days(self, order: DateOrder) -> Option<i32> {
        match order {
            DateOrder::DayFirst => self.day_first,
            DateOrder::MonthFirst => self.month_first,
        }
    }

    /// Days since 1970, in the other order if there is no such date in this one.
    pub fn days_preferring(self, order: DateOrder) -> i32 {
        self.days(order).or(self.day_first).or(self.month_first).unwrap_or(0)
    }

    /// Whether the order makes no difference.
    pub fn is_certain(self) -> bool {
        self.day_first == self.month_first
    }

    pub(super) const fn from_days(days: i32) -> Self {
        Self { day_first: Some(days), month_first: Some(days) }
    }

    #[inline]
    pub(crate) fn new(year: u32, month: u32, day: u32) -> Option<Self> {
        days_since_1970(year, month, day).map(Self::from_days)
    }
}

#[inline(always)]
fn days_since_1970(year: u32, month: u32, day: u32) -> Option<i32> {
    const DAYS_BEFORE: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    // Between these years, every fourth is a leap year.
    if !(1970..2100).contains(&year) {
        return None;
    }
    let start_of = |month: u32| {
        let leap_day = u32::from(year.is_multiple_of(4) && month > 2);
        Some(DAYS_BEFORE.get(month.checked_sub(1)? as usize)? + leap_day)
    };
    let day_of_year = start_of(month)? + day.checked_sub(1)?;
    (day_of_year < start_of(month + 1)?).then_some(((year - 1970) * 365 + (year - 1969) / 4 + day_of_year) as i32)
}

/// A number of `fewest` to `most` digits.
pub(super) fn digits<'a>(fewest: usize, most: usize) -> impl Parser<&'a str, Output = u32, Error = ()> {
    take_while_m_n(fewest, most, |c: char| c.is_ascii_digit()).map_opt(|digits: &str| digits.parse().ok())
}

/// `2026`, or `26`.
pub(super) fn year(text: &str) -> Parsed<'_, u32> {
    terminated(alt((digits(4, 4), digits(2, 2).map(|year| 2000 + year))), not(one_of("0123456789:"))).parse(text)
}

/// A date that is all digits and marks.
pub(super) fn numeric_date(text: &str) -> Parsed<'_, Date> {
    alt((year_first, year_last, compact_date)).parse(text)
}

/// `2026/12/25`, `2026-12-25`, `2026年12月25日` or `2026. 12. 25.`.
fn year_first(text: &str) -> Parsed<'_, Date> {
    let mark = |marks| (one_of(marks), space0);
    (digits(4, 4), mark("/-._年년"), digits(1, 2), mark("/-._月월"), digits(1, 2), opt(one_of(".日일")))
        .map_opt(|(year, _, month, _, day, _)| Date::new(year, month, day))
        .parse(text)
}

/// `20261225`.
pub(super) fn compact_date(text: &str) -> Parsed<'_, Date> {
    (digits(4, 4), digits(2, 2), digits(2, 2)).map_opt(|(year, month, day)| Date::new(year, month, day)).parse(text)
}

/// `12/25/2026`, `25/12/26` or `25.12.2026`. Nobody who writes points puts the month first.
fn year_last(text: &str) -> Parsed<'_, Date> {
    (digits(1, 2), one_of("/-."), digits(1, 2), one_of("/-."), year)
        .map_opt(|(first, mark, second, _, year)| {
            let day_first = days_since_1970(year, second, first);
            let month_first = if mark == '.' { day_first } else { days_since_1970(year, first, second) };
            day_first.or(month_first).map(|_| Date { day_first, month_first })
        })
        .parse(text)
}

/// The month and day of `Fri Dec 25`, `Friday, December 25,`, `25-Dec` or `Fr 25. Dez`.
pub(super) fn named_day(text: &str) -> Parsed<'_, (u32, u32)> {
    alt((month_and_day, preceded(word, month_and_day))).parse(text)
}

fn month_and_day(text: &str) -> Parsed<'_, (u32, u32)> {
    let month = || word.map_opt(month_number);
    let day = || terminated(digits(1, 2), (not(one_of("0123456789:")), padding));
    // "mar. 3 mars" is a Tuesday: a month's name after the day outranks one before it.
    alt(((day(), month()).map(|(day, month)| (month, day)), terminated((month(), day()), not(month())))).parse(text)
}

fn word(text: &str) -> Parsed<'_, &str> {
    terminated(take_while1(char::is_alphabetic), padding).parse(text)
}

fn padding(text: &str) -> Parsed<'_, ()> {
    (opt(char('.')), take_while(|c| matches!(c, ' ' | ',' | '-' | '/'))).map(drop).parse(text)
}

/// English, and the abbreviations of `date` in German, French, Spanish, Italian and Portuguese.
fn month_number(word: &str) -> Option<u32> {
    const MONTHS: [&[&str]; 12] = [
        &["january", "janv", "ene", "gen"],
        &["february", "févr", "fev"],
        &["march", "mär", "mars"],
        &["april", "avril", "abr"],
        &["may", "mai", "mag"],
        &["june", "juin", "giu"],
        &["july", "juil", "lug"],
        &["august", "août", "ago"],
        &["september", "set"],
        &["october", "okt", "ott", "out"],
        &["november"],
        &["december", "dez", "déc", "dic"],
    ];
    let begins = |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    (1..).zip(MONTHS).find(|(_, names)| word.len() >= 3 && names.iter().any(begins)).map(|(month, _)| month)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_follows_the_one_before() {
        let dates =
            (1970..2100).flat_map(|y| (0..14).flat_map(move |m| (0..33).map(move |d| days_since_1970(y, m, d))));
        assert!(dates.flatten().eq(0..47_482));
        assert_eq!(days_since_1970(2024, 2, 29), Some(19_782));
    }

    #[test]
    fn only_a_date_with_the_year_last_can_be_in_doubt() {
        let read = |text| {
            let date = numeric_date(text).unwrap().1;
            [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| date.days(order))
        };
        assert_eq!(read("01/02/1970"), [Some(31), Some(1)]);
        assert_eq!(read("13/01/1970"), [Some(12), None]);
        assert_eq!(read("01.02.1970"), [Some(31); 2]);
        assert_eq!(read("1970-01-02"), [Some(1); 2]);
    }
}
