//! `tegrastats`, on a Jetson: a line for each sample. Its memory is the whole system's, so it is not the GPU's.
//!
//! ```text
//! 03-04-2025 10:20:30 RAM 9100/30697MB (lfb 12x4MB) GR3D_FREQ 18%@[305,305] gpu@44.25C VDD_GPU_SOC 2400mW/2400mW
//! ```

use gpulse_core::{Absence, Metric};
use nom::Parser;
use nom::bytes::complete::{tag, take_while_m_n, take_while1};
use nom::character::complete::{char, digit1, space1};
use nom::combinator::{all_consuming, opt, recognize};
use nom::sequence::{preceded, terminated};

use super::{Grammar, Output, Rejection};
use crate::line::grammar::Parsed;
use crate::line::{DateOrder, Timestamp};
use crate::log::labels::Labels;
use crate::log::lines::Line;
use crate::log::outcome::Format;
use crate::log::row::Row;

/// Only a rail that feeds the GPU alone is its power. The others, such as `VDD_GPU_SOC`, keep their names.
const LABELS: Labels = Labels(&[
    ("GR3D_FREQ", Metric::GPU_UTIL, "%"),
    ("GR3D_FREQ clock", Metric::GRAPHICS_CLOCK, "MHz"),
    ("GPU temperature", Metric::TEMPERATURE, "C"),
    ("POM_5V_GPU", Metric::POWER, "mW"),
    ("VDD_GPU", Metric::POWER, "mW"),
    ("VDD_SYS_GPU", Metric::POWER, "mW"),
    ("GPU", Metric::POWER, "mW"),
]);
/// What the sensor of a GPU that is powered down reads.
const NO_TEMPERATURE: &str = "-256C";

#[derive(Debug, Default)]
pub(super) struct Tegrastats {
    /// How many words the last line had.
    words: usize,
}

impl Grammar for Tegrastats {
    fn detect(text: &str) -> bool {
        opening(text).is_ok()
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        let (fields, date) = opening(line.text)?;
        let words = || fields.split_ascii_whitespace();
        let earlier = core::mem::replace(&mut self.words, words().count());
        let ends_in_clock = words().next_back().is_some_and(|last| last.contains('@') && !last.ends_with([']', 'C']));
        // A second `RAM` is the next sample, written after a torn one.
        if !line.is_terminated && (self.words < earlier || ends_in_clock) || words().any(|word| word == "RAM") {
            return Err(Rejection::CUT);
        }
        let mut row = out.begin(Format::Tegrastats, Some(0));
        row.set_stamp(date.and_then(Timestamp::parse).map(|stamp| stamp.in_order(DateOrder::MonthFirst)));
        for ((position, word), next) in (1..).zip(words()).zip(words().skip(1).chain([""])) {
            take_field(&mut row, position, word, next, out)?;
        }
        out.push(row);
        Ok(())
    }
}

fn take_field(row: &mut Row, position: usize, word: &str, next: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
    if matches!(word, "GR3D_FREQ" | "GR3D") {
        let (load, clocks) = next.split_once('@').unwrap_or((next, ""));
        if load.ends_with('%') {
            out.add(row, LABELS, position, "GR3D_FREQ", load)?;
        }
        // There is a clock for each cluster, and those that are off have 0.
        if let Some(clock) = clocks.trim_start_matches('[').split([',', ']']).next().filter(|clock| !clock.is_empty()) {
            out.add(row, LABELS, position, "GR3D_FREQ clock", clock)?;
        }
    } else if let Some((_, degrees)) = word.split_once('@').filter(|(zone, _)| zone.eq_ignore_ascii_case("GPU")) {
        match degrees {
            NO_TEMPERATURE => row.put(Metric::TEMPERATURE, Err(Absence::NotAvailable)),
            _ if degrees.ends_with('C') => out.add(row, LABELS, position, "GPU temperature", degrees)?,
            _ => return Err(Rejection::CUT),
        }
    } else if let Ok((_, milliwatts)) = rail(next)
        && (word.contains("GPU") || word.ends_with("_IN"))
    {
        out.add(row, LABELS, position, &[word, " [mW]"].concat(), milliwatts)?;
    }
    Ok(())
}

/// All up to the memory in use, and the date if there is one.
fn opening(text: &str) -> Parsed<'_, Option<&str>> {
    let time = take_while1(|c: char| c.is_ascii_digit() || c == ':');
    let month = take_while_m_n(2, 2, |c: char| c.is_ascii_digit());
    let date = recognize((month, char('-'), digit1, char('-'), digit1, space1, time));
    let memory = (tag("RAM"), space1, digit1, char('/'), digit1, tag("MB"));
    terminated(opt(terminated(date, space1)), memory).parse(text)
}

/// The power now, before the mean since the start: `2400mW/2400mW`, or `2400/2400`.
fn rail(text: &str) -> Parsed<'_, &str> {
    let milliwatts = || terminated(digit1, opt(tag("mW")));
    let later = || preceded(char('/'), milliwatts());
    all_consuming(terminated(milliwatts(), (later(), opt(later())))).parse(text)
}
