//! `amd-smi metric` and `amd-smi static`. A value belongs to the last heading above it.
//!
//! ```text
//! GPU: 0
//!     POWER:
//!         SOCKET_POWER: 140 W
//! ```

use alloc::string::String;

use gpulse_core::Metric;
use nom::Parser;
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{char, space0, space1, u16 as index};
use nom::combinator::{all_consuming, rest};
use nom::sequence::{preceded, separated_pair};

use super::{Grammar, Output, Rejection};
use crate::line::grammar::Parsed;
use crate::log::labels::{Labels, reading};
use crate::log::lines::Line;
use crate::log::outcome::{Flaw, Format};
use crate::log::row::{Row, push_identity};

const SECTIONS: &[(&str, Labels)] = &[
    ("USAGE", Labels(&[("GFX_ACTIVITY", Metric::GPU_UTIL, "%"), ("UMC_ACTIVITY", Metric::MEM_UTIL, "%")])),
    ("POWER", Labels(&[("SOCKET_POWER", Metric::POWER, "W")])),
    ("LIMIT", Labels(&[("SOCKET_POWER", Metric::POWER_LIMIT, "W")])),
    ("GFX_0", Labels(&[("CLK", Metric::GRAPHICS_CLOCK, "MHz")])),
    ("MEM_0", Labels(&[("CLK", Metric::MEM_CLOCK, "MHz")])),
    ("TEMPERATURE", TEMPERATURES),
    ("MEM_USAGE", MEMORY),
];
const TEMPERATURES: Labels = Labels(&[
    ("EDGE", Metric::TEMPERATURE, "C"),
    ("HOTSPOT", Metric::TEMPERATURE, "C"),
    ("MEM", Metric::MEM_TEMPERATURE, "C"),
]);
const MEMORY: Labels = Labels(&[
    ("TOTAL_VRAM", Metric::MEM_TOTAL, "MB"),
    ("USED_VRAM", Metric::MEM_USED, "MB"),
    ("FREE_VRAM", Metric::MEM_FREE, "MB"),
]);

#[derive(Debug, Default)]
pub(super) struct Sections {
    /// `None` among the values of a CPU.
    index: Option<u16>,
    heading: String,
    row: Option<Row>,
    /// Whether a list in brackets goes on in the next line.
    is_in_list: bool,
}

impl Grammar for Sections {
    fn detect(text: &str) -> bool {
        gpu(text).is_ok()
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        let was_in_list = core::mem::take(&mut self.is_in_list);
        match entry(line.text) {
            Ok((_, ("GPU" | "CPU" | "CORE", _))) => {
                self.flush(out);
                self.index = gpu(line.text).ok().map(|(_, index)| index);
            }
            Ok((_, (heading, ""))) => self.heading.replace_range(.., heading),
            Ok((_, (label, value))) if !self.heading.is_empty() => {
                self.is_in_list = value.starts_with('[') && !value.ends_with(']');
                self.take_value(label, value, line.is_terminated, out)?;
            }
            _ if was_in_list => self.is_in_list = !line.text.ends_with(']'),
            _ => return Err(Rejection::FOREIGN),
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<'_>) {
        out.rows.extend(core::mem::take(self).row);
    }
}

impl Sections {
    fn take_value(&mut self, label: &str, text: &str, is_whole: bool, out: &mut Output<'_>) -> Result<(), Flaw> {
        let labels = SECTIONS.iter().find(|(heading, _)| *heading == self.heading);
        let entry = labels.and_then(|(_, labels)| labels.find(label));
        if self.index.is_none() || entry.is_none() && label != "MARKET_NAME" {
            return Ok(());
        }
        let row = self.row.get_or_insert_with(|| out.begin(Format::AmdSmi, self.index));
        match entry {
            // Every quantity has a unit.
            Some(_) if !is_whole && !text.contains(' ') && text != "N/A" => return Err(Flaw::Cut),
            Some(entry) => {
                let value = reading(if text.starts_with("N/A") { "N/A" } else { text }, entry.measure);
                row.put(entry.metric, value.ok_or(Flaw::BadCell { cell: 2, expected: "a number" })?);
            }
            None if row.name.is_empty() => push_identity(&mut row.name, text),
            None => {}
        }
        Ok(())
    }
}

fn gpu(text: &str) -> Parsed<'_, u16> {
    all_consuming(preceded((tag("GPU:"), space1), index)).parse(text)
}

/// A label and its value. A heading has none.
fn entry(text: &str) -> Parsed<'_, (&str, &str)> {
    let label = take_while1(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || matches!(c, '_' | ' '));
    separated_pair(label, (char(':'), space0), rest).parse(text)
}
