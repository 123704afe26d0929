//! `dcgmi dmon`. It has no times, and its second header line has too few units to be of use.
//!
//! ```text
//! #Entity   SMACT   POWER
//! ID                 W
//! GPU 1     0.812   512.750
//! ```

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::Metric;
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case};
use nom::character::complete::{char, space0, space1, u16 as index};
use nom::combinator::{eof, rest};
use nom::sequence::{delimited, preceded};

use super::output::check_count;
use super::{Grammar, Output, Rejection};
use crate::line::Separator;
use crate::line::grammar::Parsed;
use crate::log::labels::Labels;
use crate::log::lines::Line;
use crate::log::outcome::{Format, Limit};
use crate::log::truncation::RecentRows;

const LABELS: Labels = Labels(&[
    ("POWER", Metric::POWER, "W"),
    ("POWINST", Metric::POWER, "W"),
    ("PMLMT", Metric::POWER_LIMIT, "W"),
    ("EPLMT", Metric::POWER_LIMIT, "W"),
    ("TOTEC", Metric::ENERGY, "mJ"),
    ("GPUTL", Metric::GPU_UTIL, "%"),
    ("MCUTL", Metric::MEM_UTIL, "%"),
    ("ECUTL", Metric::ENC_UTIL, "%"),
    ("DCUTL", Metric::DEC_UTIL, "%"),
    ("FBUSD", Metric::MEM_USED, "MiB"),
    ("FBFRE", Metric::MEM_FREE, "MiB"),
    ("FBTTL", Metric::MEM_TOTAL, "MiB"),
    ("TMPTR", Metric::TEMPERATURE, "C"),
    ("MMTMP", Metric::MEM_TEMPERATURE, "C"),
    ("SMCLK", Metric::SM_CLOCK, "MHz"),
    ("MMCLK", Metric::MEM_CLOCK, "MHz"),
    ("SMACT", Metric::SM_ACTIVITY, "ratio"),
    ("SMOCC", Metric::SM_OCCUPANCY, "ratio"),
    ("TENSO", Metric::TENSOR_ACTIVITY, "ratio"),
    ("DRAMA", Metric::DRAM_ACTIVITY, "ratio"),
    ("PCITX", Metric::PCIE_TX, "B/s"),
    ("PCIRX", Metric::PCIE_RX, "B/s"),
    ("NVLTX", Metric::NVLINK_TX, "B/s"),
    ("NVLRX", Metric::NVLINK_RX, "B/s"),
]);

#[derive(Debug, Default)]
pub(super) struct Dmon {
    names: Vec<String>,
    recent: RecentRows,
}

impl Grammar for Dmon {
    fn detect(text: &str) -> bool {
        header(text).is_ok_and(|(_, names)| names.bytes().all(|byte| !byte.is_ascii_lowercase()))
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        if let Ok((_, names)) = header(line.text) {
            self.names = names.split_ascii_whitespace().map(Into::into).collect();
            return Ok(Limit::Columns.check(self.names.len())?);
        }
        if units(line.text).is_ok() {
            return Ok(());
        }
        if ["GPU-I ", "GPU-CI "].iter().any(|entity| line.text.starts_with(entity)) {
            out.pass_over_partition();
            return Ok(());
        }
        let (cells, index) = gpu(line.text)?;
        check_count(cells.split_ascii_whitespace().count() + 1, self.names.len() + 1)?;
        self.recent.check(line, Separator::Spaces)?;
        let mut row = out.begin(Format::Dcgmi, Some(index));
        for ((position, name), cell) in (2..).zip(&self.names).zip(cells.split_ascii_whitespace()) {
            out.add(&mut row, LABELS, position, name, cell)?;
        }
        out.push(row);
        Ok(())
    }
}

/// The names after the entity's.
fn header(text: &str) -> Parsed<'_, &str> {
    preceded((char('#'), space0, alt((tag("Entity"), tag("GPU/Sw"))), space1), rest).parse(text)
}

fn units(text: &str) -> Parsed<'_, &str> {
    preceded(tag_no_case("ID"), alt((space1, eof))).parse(text)
}

fn gpu(text: &str) -> Parsed<'_, u16> {
    delimited((tag("GPU"), space1), index, space1).parse(text)
}
