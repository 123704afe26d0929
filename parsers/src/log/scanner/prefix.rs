//! What a CI runner, `srun --label` or a logger puts before every line.
//!
//! A prefix is learnt from a line that begins a log once its first few tokens are gone. Later lines lose as many
//! tokens, if those are of the same kinds.

use alloc::string::String;
use alloc::vec::Vec;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1};
use nom::character::complete::char;
use nom::combinator::{opt, recognize};

use crate::line::Timestamp;
use crate::line::grammar::Parsed;

const LEVELS: &[&str] = &["TRACE", "DEBUG", "INFO", "NOTICE", "WARNING", "WARN", "ERROR", "CRITICAL"];

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Time,
    /// `INFO`, or Python's `INFO:root:`.
    Level,
    /// `[step]`, `(pid 7)`, or mpirun's `<stdout>:`.
    Tag,
    /// `0:`, `node-a:`.
    Label,
    /// `|` or `-`.
    Mark,
    /// Any other word, without its digits.
    Word(String),
}

#[derive(Debug)]
struct Token<'a> {
    kind: Kind,
    text: &'a str,
    stamp: Option<Timestamp>,
    /// The line after it.
    rest: &'a str,
}

/// A line without its prefix.
#[derive(Debug)]
pub(super) struct Stripped<'a> {
    pub(super) text: &'a str,
    pub(super) stamp: Option<Timestamp>,
    /// The part of the prefix that says who wrote the line.
    pub(super) writer: String,
}

/// The shapes of the prefixes that a log has shown, longest first.
#[derive(Debug, Default)]
pub(super) struct Prefixes(Vec<Vec<Kind>>);

impl Prefixes {
    const MAX_SHAPES: usize = 16;

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn strip<'a>(&self, line: &'a str) -> Option<Stripped<'a>> {
        let tokens: Vec<Token<'_>> = leading_tokens(line).take(self.0.first()?.len()).collect();
        let fits = |shape: &&Vec<Kind>| tokens.iter().take(shape.len()).map(|token| &token.kind).eq(*shape);
        let prefix = &tokens[..self.0.iter().find(fits)?.len()];
        let names: Vec<&str> = prefix.iter().filter_map(Token::name).collect();
        Some(Stripped {
            text: prefix.last()?.rest,
            stamp: prefix.iter().find_map(|token| token.stamp),
            writer: names.join(" "),
        })
    }

    /// Learns the shortest prefix that leaves a line that `begins_log`, and says whether it was new.
    ///
    /// `begins_log` is also told whether the prefix ends as prefixes do, and not with a mere word.
    pub(super) fn learn_shortest(&mut self, line: &str, begins_log: impl Fn(&str, bool) -> bool) -> bool {
        let tokens: Vec<Token<'_>> = leading_tokens(line).collect();
        let last = tokens.iter().position(|token| begins_log(token.rest, token.ends_prefix()));
        last.is_some_and(|last| self.learn(&tokens[..=last]))
    }

    /// Learns the longest prefix that cannot be part of a header, if `is_header` holds for the rest.
    pub(super) fn learn_before_header(&mut self, line: &str, is_header: impl FnOnce(&str) -> bool) -> bool {
        let mut opening = leading_tokens(line);
        let opens_prefix = opening.next().is_some_and(|first| {
            first.ends_prefix() || opening.next().is_some_and(|second| matches!(second.kind, Kind::Mark | Kind::Time))
        });
        if !opens_prefix {
            return false;
        }
        let is_cell =
            |token: &Token<'_>| matches!(token.kind, Kind::Word(_) | Kind::Label) && token.text.contains([',', ';']);
        let tokens: Vec<Token<'_>> = leading_tokens(line).take_while(|token| !is_cell(token)).collect();
        // A tag after a word is a unit, as in `0: power.draw [W] , fan.speed`.
        let is_unit = |position: usize| {
            position > 0 && tokens[position].kind == Kind::Tag && matches!(tokens[position - 1].kind, Kind::Word(_))
        };
        let last = (0..tokens.len()).rfind(|&position| tokens[position].ends_prefix() && !is_unit(position));
        last.is_some_and(|last| is_header(tokens[last].rest) && self.learn(&tokens[..=last]))
    }

    fn learn(&mut self, prefix: &[Token<'_>]) -> bool {
        let shape: Vec<Kind> = prefix.iter().map(|token| token.kind.clone()).collect();
        // A timestamp alone is a script's, which the scanner reads.
        let is_new = shape != [Kind::Time] && self.0.len() < Self::MAX_SHAPES && !self.0.contains(&shape);
        if is_new {
            self.0.insert(self.0.partition_point(|known| known.len() >= shape.len()), shape);
        }
        is_new
    }
}

impl<'a> Token<'a> {
    fn ends_prefix(&self) -> bool {
        !matches!(self.kind, Kind::Word(_))
    }

    /// Its text, if that may name a host or a task. Clocks, counters and a daemon's pid change from line to line.
    fn name(&self) -> Option<&'a str> {
        let text = self.text.trim_matches(['[', ']', '(', ')', ':', ' ']);
        let is_figure = text.trim_end_matches('s').parse::<f64>().is_ok();
        let has_clock = text.as_bytes().windows(3).any(|three| matches!(three, [b'0'..=b'9', b':', b'0'..=b'9']));
        match self.kind {
            _ if has_clock
                || is_figure && text.contains('.')
                || LEVELS.iter().any(|level| level.eq_ignore_ascii_case(text)) =>
            {
                None
            }
            Kind::Label => text.split('[').next(),
            Kind::Tag => Some(text).filter(|text| !text.starts_with("<std")),
            Kind::Word(_) => Some(text).filter(|text| !is_figure && !text.contains(':')),
            Kind::Time | Kind::Level | Kind::Mark => None,
        }
    }
}

/// The tokens that could be a line's prefix. A line of a table has none, and a key of JSON is none.
fn leading_tokens(line: &str) -> impl Iterator<Item = Token<'_>> {
    const MAX_TOKENS: usize = 12;
    let is_json = line.trim_ascii_start().starts_with(['{', '"']) && line.contains("\":");
    let mut rest = if is_json || line.starts_with(['|', '+']) { "" } else { line };
    core::iter::from_fn(move || token(rest).inspect(|token| rest = token.rest)).take(MAX_TOKENS)
}

fn token(text: &str) -> Option<Token<'_>> {
    let text = text.trim_ascii_start();
    let word = text.split_ascii_whitespace().next()?;
    let of_length = |kind, length: usize, stamp| {
        let (text, rest) = text.split_at(length);
        Some(Token { kind, text, stamp, rest: rest.trim_ascii_start() })
    };
    // A comma after a timestamp makes it the first cell of a row.
    let is_not_cell = |(_, rest): &(Timestamp, &str)| !text[..text.len() - rest.len()].ends_with([',', ';']);
    if let Some((stamp, rest)) = Timestamp::split_off(text).filter(is_not_cell).last() {
        return of_length(Kind::Time, text.len() - rest.len(), Some(stamp));
    }
    if let Some(length) = tag_length(text) {
        let inside = text[1..length].trim_end_matches([']', ')', ':']);
        let stamp = Timestamp::split_off(inside).last().map(|(stamp, _)| stamp);
        return of_length(Kind::Tag, length, stamp);
    }
    if let Ok((_, level)) = python_level(text) {
        return of_length(Kind::Level, level.len(), None);
    }
    let kind = match word {
        "|" | "-" => Kind::Mark,
        _ if LEVELS.contains(&word.trim_end_matches(':')) => Kind::Level,
        _ if word.ends_with(':') => Kind::Label,
        _ => Kind::Word(word.chars().filter(|c| !c.is_ascii_digit()).collect()),
    };
    of_length(kind, word.len(), None)
}

/// The length of the brackets that open a text, with any that they hold and any colon after them.
fn tag_length(text: &str) -> Option<usize> {
    let (open, close) = match text.as_bytes() {
        [b'[', ..] => (b'[', b']'),
        [b'(', ..] => (b'(', b')'),
        [b'<', b's', b't', b'd', ..] => (b'<', b'>'),
        _ => return None,
    };
    let mut depth = 0;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        depth == 0
    })?;
    Some(end + 1 + usize::from(text[end + 1..].starts_with(':')))
}

/// `INFO:root:`, which has no space after it.
fn python_level(text: &str) -> Parsed<'_, &str> {
    let level = alt((tag("DEBUG"), tag("INFO"), tag("WARNING"), tag("ERROR")));
    recognize((level, char(':'), opt((take_till1(|c| matches!(c, ':' | ' ')), char(':'))))).parse(text)
}
