//! `gpustat`.
//!
//! ```text
//! node7                       Mon Apr 15 13:00:00 2024  550.54.14
//! [0] NVIDIA GeForce RTX 3090 | 67°C,  58 %,  91 %,  312 / 350 W | 20110 / 24576 MB | bob:python/5150(20100M)
//! ```

use alloc::string::String;

use gpulse_core::{Absence, Metric, Reading, Unit};
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_while1};
use nom::character::complete::{alpha1, char, digit1, one_of, space0, space1, u16 as index};
use nom::combinator::{all_consuming, opt, recognize, rest, value};
use nom::sequence::{delimited, preceded, separated_pair, terminated};

use super::{Grammar, Output, Rejection};
use crate::line::grammar::Parsed;
use crate::line::{Measure, Timestamp};
use crate::log::labels::reading;
use crate::log::lines::Line;
use crate::log::outcome::{Flaw, Format};
use crate::log::row::{Row, push_identity, push_name};

#[derive(Debug, Default)]
pub(super) struct Gpustat {
    host: String,
    driver: String,
    stamp: Option<Timestamp>,
}

/// The line above the GPUs.
struct Title<'a> {
    host: &'a str,
    /// Whether it has more than a word and a date, which any script may print.
    is_certain: bool,
    stamp: Timestamp,
    driver: &'a str,
}

impl Grammar for Gpustat {
    fn detect(text: &str) -> bool {
        (opening, temperature).parse(text).is_ok() || title(text).is_ok_and(|(_, title)| title.is_certain)
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        if let Ok((_, title)) = title(line.text) {
            *self = Self { stamp: Some(title.stamp), ..Self::default() };
            push_name(&mut self.host, title.host);
            push_name(&mut self.driver, title.driver);
            out.context.opens_sample = true;
            return Ok(());
        }
        // `-f` puts each process's whole command on a line of its own.
        if line.text.starts_with(['├', '└']) {
            return Ok(());
        }
        let (text, (index, name)) = opening(line.text)?;
        let mut row = out.begin(Format::Gpustat, Some(index));
        row.set_stamp(self.stamp);
        row.driver.clone_from(&self.driver);
        if !self.host.is_empty() {
            row.host.clone_from(&self.host);
        }
        push_identity(&mut row.name, name.trim_ascii());
        let (processes, ()) = readings(text, &mut row).map_err(|_| Flaw::Cut)?;
        out.push(row.clone());
        out.rows.extend(processes.split_ascii_whitespace().filter_map(|text| process(text, &row)));
        Ok(())
    }
}

fn title(text: &str) -> Parsed<'_, Title<'_>> {
    let host = take_while1(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let clock = (digit1, char(':'), digit1, char(':'), digit1);
    let date = recognize((alpha1, space1, alpha1, space1, digit1, space1, clock, space1, digit1));
    let driver = opt(preceded(space1, take_while1(|c: char| c.is_ascii_digit() || c == '.')));
    all_consuming((host, space1, date.map_opt(Timestamp::parse), driver))
        .map(|(host, gap, stamp, driver): (_, &str, _, Option<&str>)| Title {
            host,
            is_certain: gap.len() > 1 || driver.is_some(),
            stamp,
            driver: driver.unwrap_or(""),
        })
        .parse(text)
}

/// `[0] name |`.
fn opening(text: &str) -> Parsed<'_, (u16, &str)> {
    (delimited(char('['), index, char(']')), terminated(is_not("|"), char('|'))).parse(text)
}

/// Everything between the name and the processes. The fan, if it is there, comes before the utilisation.
fn readings<'a>(text: &'a str, row: &mut Row) -> Parsed<'a, ()> {
    let percent = || terminated(figure(Measure::of(Unit::Percent)), (space0, char('%')));
    let next = || preceded(char(','), percent());
    let codec = |letter| opt(preceded((space0, char(letter), char(':')), percent()));
    let codecs = delimited((space0, char('(')), (codec('E'), codec('D')), char(')'));
    let watts = || figure(Measure::of(Unit::Watts));
    let power = delimited(char(','), (watts(), opt(preceded((space0, char('/')), watts()))), (space0, opt(char('W'))));
    let memory = separated_pair(figure(Measure::MEBIBYTES), (space0, char('/')), figure(Measure::MEBIBYTES));
    let memory = delimited((space0, char('|')), memory, (space0, tag("MB"), space0, opt(char('|'))));

    let (rest, (degrees, first, second, codecs, power, (used, total))) =
        (temperature, next(), opt(next()), opt(codecs), opt(power), memory).parse(text)?;
    let (encoder, decoder) = codecs.unwrap_or_default();
    let values = [
        (Metric::TEMPERATURE, Some(degrees)),
        (Metric::FAN, second.and(Some(first))),
        (Metric::GPU_UTIL, second.or(Some(first))),
        (Metric::ENC_UTIL, encoder),
        (Metric::DEC_UTIL, decoder),
        (Metric::POWER, power.map(|(draw, _)| draw)),
        (Metric::POWER_LIMIT, power.and_then(|(_, limit)| limit)),
        (Metric::MEM_USED, Some(used)),
        (Metric::MEM_TOTAL, Some(total)),
    ];
    for (metric, value) in values.into_iter().filter_map(|(metric, value)| Some((metric, value?))) {
        row.put(metric, value);
    }
    Ok((rest, ()))
}

fn temperature(text: &str) -> Parsed<'_, Reading> {
    terminated(figure(Measure::of(Unit::Celsius)), (opt(one_of("°'")), char('C'))).parse(text)
}

/// A whole number, or question marks in its place.
fn figure<'a>(measure: Measure) -> impl Parser<&'a str, Output = Reading, Error = ()> {
    let unknown = value(Err(Absence::NotAvailable), take_while1(|c| c == '?'));
    preceded(space0, alt((digit1.map_opt(move |digits| reading(digits, measure)), unknown)))
}

/// `user:command/pid(20100M)`. Without `-p` there is no pid, and so no process to charge.
fn process(text: &str, gpu: &Row) -> Option<Row> {
    let (name, memory) = text.rsplit_once('(')?;
    let (name, pid) = name.rsplit_once('/')?;
    let (_, mem_used) = terminated(figure(Measure::MEBIBYTES), (tag("M)"), rest)).parse(memory).ok()?;
    let mut row = gpu.of_process(pid.parse().ok()?);
    push_name(&mut row.command, name.split_once(':').map_or("", |(_, command)| command));
    row.put(Metric::PROCESS_MEM_USED, mem_used);
    Some(row)
}
