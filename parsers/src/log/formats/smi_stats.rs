//! `nvidia-smi stats`: a line for each value, with no header.
//!
//! ```text
//! 0, pwrDraw , 1720000000020000, 118
//! ```

use gpulse_core::{Meaning, Metric};
use nom::Parser;
use nom::bytes::complete::is_a;
use nom::character::complete::{alpha1, char, i64 as microseconds, u16 as index};
use nom::combinator::{opt, rest, verify};
use nom::sequence::{delimited, terminated};

use super::{Grammar, Output, Rejection};
use crate::line::grammar::Parsed;
use crate::line::{Separator, Timestamp};
use crate::log::labels::Labels;
use crate::log::lines::Line;
use crate::log::outcome::Format;
use crate::log::truncation::RecentRows;

const LABELS: Labels = Labels(&[
    ("pwrDraw", Metric::POWER, "W"),
    ("temp", Metric::TEMPERATURE, "C"),
    ("gpuUtil", Metric::GPU_UTIL, "%"),
    ("memUtil", Metric::MEM_UTIL, "%"),
    ("encUtil", Metric::ENC_UTIL, "%"),
    ("decUtil", Metric::DEC_UTIL, "%"),
    ("procClk", Metric::SM_CLOCK, "MHz"),
    ("memClk", Metric::MEM_CLOCK, "MHz"),
]);

#[derive(Debug, Default)]
pub(super) struct Stats(RecentRows);

impl Grammar for Stats {
    fn detect(text: &str) -> bool {
        sample(text).is_ok_and(|(_, (_, label, ..))| LABELS.find(label).is_some() || label.starts_with("viol"))
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        let (_, (index, label, time_us, value)) = sample(line.text)?;
        self.0.check(line, Separator::Comma)?;
        let mut row = out.begin(Format::Stats, Some(index));
        row.set_stamp(Some(Timestamp::Unix(time_us)));
        out.add(&mut row, LABELS, 4, label, value)?;
        // These are the driver's own readings, and not the mean over a second that a query gives.
        for power in row.values.iter_mut().filter(|value| value.metric == Metric::POWER) {
            power.meaning = Meaning::Point;
        }
        out.push(row);
        Ok(())
    }
}

/// A spreadsheet may have changed the separator, and put quotes around the cells.
fn sample(text: &str) -> Parsed<'_, (u16, &str, i64, &str)> {
    const UNIX_US: core::ops::Range<i64> = 1_000_000_000_000_000..4_000_000_000_000_000;
    let separator = || verify(is_a(",;\t\" "), |marks: &str| marks.contains([',', ';', '\t']));
    let index = delimited(opt(char('"')), index, separator());
    let time = verify(microseconds, |us| UNIX_US.contains(us));
    let value = rest.map(|value: &str| value.trim_end_matches([',', ';', '"']));
    (index, terminated(alpha1, separator()), terminated(time, separator()), value).parse(text)
}
