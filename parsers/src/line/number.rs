//! Decimal numbers, as `nvidia-smi` prints them and as spreadsheets save them again. No floating point is involved.

use nom::Parser;
use nom::character::complete::{i8 as exponent, one_of};
use nom::combinator::opt;
use nom::sequence::preceded;

use super::grammar::Parsed;

/// How to read the one spelling that can mean two things: a single mark before exactly three digits, as in `1,024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notation {
    /// The mark is a decimal point or comma.
    Decimal,
    /// A comma groups thousands.
    CommaGroups,
    /// A comma or a point groups thousands.
    AnyGroups,
}

/// An exact decimal number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number {
    digits: i64,
    /// The power of ten that the digits are multiplied by.
    exponent: i32,
}

/// This many digits always fit an `i64`.
const MAX_DIGITS: usize = 18;

impl Number {
    /// Reads text that is a number and nothing else, with any sign, decimal mark, grouping or exponent.
    pub fn parse(text: &str, notation: Notation) -> Option<Self> {
        Self::any(text, notation).and_then(|(number, rest)| rest.is_empty().then_some(number))
    }

    /// The number times ten to the `power`.
    #[doc(hidden)]
    #[must_use]
    pub fn shifted(self, power: i32) -> Self {
        Self { exponent: self.exponent.saturating_add(power), ..self }
    }

    /// The number times `factor`, to the nearest integer; `None` if that overflows.
    #[inline]
    pub fn times(self, factor: i64) -> Option<i64> {
        // Not `checked_mul`, which is a call in WASM.
        let is_small = i32::try_from(self.digits).is_ok() && i32::try_from(factor).is_ok();
        match self.exponent {
            0 if is_small => Some(self.digits * factor),
            -2 if is_small && factor == 1000 => Some(self.digits * 10),
            _ => self.times_widely(factor),
        }
    }

    fn times_widely(self, factor: i64) -> Option<i64> {
        let product = i128::from(self.digits) * i128::from(factor);
        let scaled = match (10_i128.checked_pow(self.exponent.unsigned_abs()), self.exponent < 0) {
            (Some(power), true) => (product + product.signum() * (power / 2)) / power,
            (None, true) => 0,
            (power, false) => product.checked_mul(power?)?,
        };
        scaled.try_into().ok()
    }

    /// Whether it is all that a spreadsheet has left of a long number, as in `1.79819E+15`.
    pub fn is_rounded(self) -> bool {
        self.exponent > 0 && self.digits.unsigned_abs() < 10_000_000
    }

    /// The power of ten of the last digit that was printed: -2 for `81.98`.
    #[doc(hidden)]
    pub fn precision(self) -> i32 {
        self.exponent
    }

    /// Digits and at most one point, which is all that `nvidia-smi` prints. Gives what follows them too.
    #[inline]
    pub(crate) fn plain(text: &[u8]) -> Option<(Self, &[u8])> {
        let (digits, rest) = append_digits(0, text);
        let (digits, rest, places) = match rest {
            _ if rest.len() == text.len() => return None,
            [b'.', fraction @ ..] => {
                let (digits, rest) = append_digits(digits, fraction);
                (digits, rest, fraction.len() - rest.len())
            }
            _ => (digits, rest, 0),
        };
        (text.len() - rest.len() <= MAX_DIGITS).then_some((Self { digits, exponent: -(places as i32) }, rest))
    }

    /// Any spelling: with a sign, a decimal comma, grouped thousands or an exponent. Gives what follows it too.
    pub(super) fn any(text: &str, notation: Notation) -> Option<(Self, &str)> {
        let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
        let body = unsigned.split(|c: char| !c.is_ascii_digit() && !is_mark(c)).next()?.trim_end_matches(' ');
        let (whole, fraction) = split_at_decimal_mark(body, notation);
        if !is_well_grouped(whole) || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let mut number = Self::from_digits(whole, fraction)?;
        let (rest, power) = power_of_ten(unsigned.get(body.len()..)?).ok()?;
        number.exponent = number.exponent.checked_add(power.unwrap_or(0).into())?;
        if text.starts_with(['-', '−']) {
            number.digits = -number.digits;
        }
        Some((number, rest))
    }

    /// Digits past what an `i64` holds are dropped: they are noise from a float, or nanoseconds.
    fn from_digits(whole: &str, fraction: &str) -> Option<Self> {
        let mut number = Self { digits: 0, exponent: -i32::try_from(fraction.len()).ok()? };
        let mut digits = whole.bytes().chain(fraction.bytes()).filter(u8::is_ascii_digit).peekable();
        digits.peek()?;
        for (index, digit) in digits.skip_while(|&digit| digit == b'0').enumerate() {
            if index < MAX_DIGITS {
                number.digits = number.digits * 10 + i64::from(digit - b'0');
            } else {
                number.exponent = number.exponent.checked_add(1)?;
            }
        }
        Some(number)
    }
}

/// The result has wrapped if there are more than [`MAX_DIGITS`] in all.
#[inline]
fn append_digits(mut number: i64, mut text: &[u8]) -> (i64, &[u8]) {
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
        text = rest;
    }
    (number, text)
}

fn power_of_ten(text: &str) -> Parsed<'_, Option<i8>> {
    opt(preceded(one_of("eE"), exponent)).parse(text)
}

fn is_mark(character: char) -> bool {
    matches!(character, '.' | ',' | ' ' | '\'' | '’')
}

fn split_at_decimal_mark(body: &str, notation: Notation) -> (&str, &str) {
    let Some((whole, fraction)) = body.rsplit_once(['.', ',']) else { return (body, "") };
    let is_comma = body.as_bytes().get(whole.len()) == Some(&b',');
    let could_group = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    let groups = whole.contains(if is_comma { ',' } else { '.' })
        || could_group && (notation == Notation::AnyGroups || notation == Notation::CommaGroups && is_comma);
    if groups { (body, "") } else { (whole, fraction) }
}

/// Whether any marks stand between groups of three digits, or of two before the last as in India.
fn is_well_grouped(whole: &str) -> bool {
    let Some((leading, last)) = whole.rsplit_once(is_mark) else { return true };
    let mut groups = leading.split(is_mark).map(str::len);
    last.len() == 3 && matches!(groups.next(), Some(1..=3)) && groups.all(|length| matches!(length, 2 | 3))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thousandths(text: &str, notation: Notation) -> Option<i64> {
        Number::parse(text, notation)?.times(1000)
    }

    #[test]
    fn every_spelling_of_a_number_is_the_same_number() {
        for text in ["1234.5", "1234,5", "1,234.50", "1.234,5", "1 234,5", "1'234.5", "+1234.5", "1.2345E+3"] {
            assert_eq!(thousandths(text, Notation::Decimal), Some(1_234_500), "{text}");
        }
        assert_eq!(thousandths("33.150000000000005684341886", Notation::Decimal), Some(33_150));
        assert_eq!(thousandths("−.0005", Notation::Decimal), Some(-1));
    }

    #[test]
    fn the_notation_settles_a_lone_mark_before_three_digits() {
        let read = |text| [Notation::Decimal, Notation::CommaGroups, Notation::AnyGroups].map(|n| thousandths(text, n));
        assert_eq!(read("81,559"), [81_559, 81_559_000, 81_559_000].map(Some));
        assert_eq!(read("81.559"), [81_559, 81_559, 81_559_000].map(Some));
        assert_eq!(read("0,559"), [Some(559); 3]);
    }

    #[test]
    fn versions_and_overflows_are_not_numbers() {
        for text in ["535.161.08", "1 2", "", ".", "-", "1e99", "99999999999999999999"] {
            assert_eq!(thousandths(text, Notation::Decimal), None, "{text}");
        }
    }
}
