//! `amd-smi monitor`, and the table that plain `amd-smi` prints from version 26.

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::Metric;
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1, take_while1};
use nom::character::complete::{char, space0, space1, u16 as index, u32 as pid};
use nom::combinator::{all_consuming, opt, recognize, verify};
use nom::multi::separated_list1;
use nom::sequence::preceded;

use super::output::check_count;
use super::{Grammar, Output, Rejection};
use crate::line::grammar::Parsed;
use crate::line::{Measure, Timestamp, usual_log_measure};
use crate::log::labels::{Labels, reading};
use crate::log::lines::Line;
use crate::log::outcome::{Flaw, Format, Limit};
use crate::log::row::{Row, push_identity, push_name};

const LABELS: Labels = Labels(&[
    ("POWER", Metric::POWER, "W"),
    ("PWR_CAP", Metric::POWER_LIMIT, "W"),
    ("GPU_TEMP", Metric::TEMPERATURE, "C"),
    ("GPU_T", Metric::TEMPERATURE, "C"),
    ("MEM_TEMP", Metric::MEM_TEMPERATURE, "C"),
    ("MEM_T", Metric::MEM_TEMPERATURE, "C"),
    ("GFX_UTIL", Metric::GPU_UTIL, "%"),
    ("GFX%", Metric::GPU_UTIL, "%"),
    ("MEM_UTIL", Metric::MEM_UTIL, "%"),
    ("MEM%", Metric::MEM_UTIL, "%"),
    ("ENC_UTIL", Metric::ENC_UTIL, "%"),
    ("ENC%", Metric::ENC_UTIL, "%"),
    ("DEC_UTIL", Metric::DEC_UTIL, "%"),
    ("DEC%", Metric::DEC_UTIL, "%"),
    ("GFX_CLOCK", Metric::GRAPHICS_CLOCK, "MHz"),
    ("GFX_CLK", Metric::GRAPHICS_CLOCK, "MHz"),
    ("MEM_CLOCK", Metric::MEM_CLOCK, "MHz"),
    ("MEM_CLK", Metric::MEM_CLOCK, "MHz"),
    ("VRAM_USED", Metric::MEM_USED, "MB"),
    ("VRAM_FREE", Metric::MEM_FREE, "MB"),
    ("VRAM_TOTAL", Metric::MEM_TOTAL, "MB"),
    ("SINGLE_ECC", Metric::ECC_CORRECTED, ""),
    ("DOUBLE_ECC", Metric::ECC_UNCORRECTED, ""),
]);
const MEMORY: [Metric; 2] = [Metric::MEM_USED, Metric::MEM_TOTAL];

/// ```text
///  TIMESTAMP  GPU  POWER   GPU_T   GFX%   ENC%      VRAM_USAGE
/// 1755000000    0  702 W   72 °C  100 %    N/A   60.9/ 96.0 GB
/// ```
#[derive(Debug, Default)]
pub(super) struct Monitor {
    names: Vec<String>,
}

impl Grammar for Monitor {
    fn detect(text: &str) -> bool {
        let is_of_name = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b"_% \t".contains(&byte);
        (text.starts_with("GPU ") || text.starts_with("TIMESTAMP "))
            && text.bytes().all(is_of_name)
            && text.split_ascii_whitespace().any(|name| name == "GPU")
            && text.split_ascii_whitespace().any(|name| name.contains(['_', '%']) && LABELS.find(name).is_some())
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        if Self::detect(line.text) {
            self.names = line.text.split_ascii_whitespace().map(Into::into).collect();
            out.context.open_undated_sample();
            return Ok(Limit::Columns.check(self.names.len())?);
        }
        let (_, cells) = cells(line.text)?;
        let gpu = self.names.iter().position(|name| name == "GPU").and_then(|position| cells.get(position));
        let index = gpu.and_then(|cell| cell.parse().ok()).ok_or(Flaw::Foreign)?;
        check_count(cells.len(), self.names.len())?;
        let mut row = out.begin(Format::AmdSmi, Some(index));
        for ((position, name), cell) in (1..).zip(&self.names).zip(cells) {
            let is_bare = cell.ends_with(|c: char| c.is_ascii_digit() || c == '.');
            match name.as_str() {
                "GPU" => {}
                "XCP" if matches!(cell, "0" | "N/A") => {}
                "XCP" => {
                    out.pass_over_partition();
                    return Ok(());
                }
                "TIMESTAMP" => {
                    let stamp = Timestamp::parse(cell).filter(|stamp| stamp.names_a_day());
                    row.set_stamp(Some(stamp.ok_or(Flaw::BadCell { cell: position, expected: "a timestamp" })?));
                }
                _ if is_bare && position == self.names.len() && !line.is_terminated => return Err(Rejection::CUT),
                "VRAM_USAGE" => put_pair(&mut row, MEMORY, position, cell)?,
                _ => out.add(&mut row, LABELS, position, name, cell)?,
            }
        }
        out.push(row);
        Ok(())
    }
}

/// ```text
/// | 0000:1b:00.0    AMD Instinct MI325X | 27 %     68 °C   0          811/1000 W |
/// |   0       1       4        SPX/NPS1 | 94 %       N/A        120400/262128 MB |
/// ```
#[derive(Debug, Default)]
pub(super) struct Table {
    /// False once another format has come.
    is_open: bool,
    driver: String,
    /// The GPU whose second line is due.
    awaited: Option<Row>,
}

impl Grammar for Table {
    fn detect(text: &str) -> bool {
        text.strip_prefix('|').is_some_and(|inside| inside.trim_ascii_start().starts_with("AMD-SMI "))
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        if Self::detect(line.text) {
            let version = line.text.split_once("amdgpu version:").and_then(|(_, rest)| rest.split_whitespace().next());
            *self = Self { is_open: true, ..Self::default() };
            push_identity(&mut self.driver, version.unwrap_or(""));
            out.context.open_undated_sample();
            return Ok(());
        }
        let inside = line.text.strip_prefix('|').filter(|inside| self.is_open && !inside.contains("NVIDIA-SMI"));
        let inside = inside.ok_or(Flaw::Foreign)?.strip_suffix('|').ok_or(Flaw::Cut)?.trim_ascii();
        let first_word = inside.split_ascii_whitespace().next().unwrap_or("");
        match inside.split_once('|') {
            Some((left, right)) if first_word.contains(':') => self.take_first_line(left, right, out),
            Some((_, right)) if first_word.parse::<u16>().is_ok() => self.take_second_line(first_word, right, out),
            None if first_word.parse::<u16>().is_ok() => take_process(inside, out),
            _ => Ok(()),
        }
    }

    fn flush(&mut self, _: &mut Output<'_>) {
        self.is_open = false;
    }
}

impl Table {
    fn take_first_line(&mut self, left: &str, right: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
        self.awaited = None;
        let (bus_id, name) = left.split_once(' ').unwrap_or((left, ""));
        let [mem_util, temperature, ecc, power] = exactly(right)?;
        let mut row = out.begin(Format::AmdSmi, None);
        row.driver.clone_from(&self.driver);
        push_identity(&mut row.bus_id, bus_id);
        push_identity(&mut row.name, name.trim_ascii());
        put(&mut row, Metric::MEM_UTIL, 1, mem_util)?;
        put(&mut row, Metric::TEMPERATURE, 2, temperature)?;
        put(&mut row, Metric::ECC_UNCORRECTED, 3, ecc)?;
        put_pair(&mut row, [Metric::POWER, Metric::POWER_LIMIT], 4, power)?;
        self.awaited = Some(row);
        Ok(())
    }

    fn take_second_line(&mut self, index: &str, right: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
        let mut row = self.awaited.take().ok_or(Flaw::Cut)?;
        let [gpu_util, fan, memory] = exactly(right)?;
        row.index = index.parse().ok();
        put(&mut row, Metric::GPU_UTIL, 1, gpu_util)?;
        put(&mut row, Metric::FAN, 2, fan)?;
        put_pair(&mut row, MEMORY, 3, memory)?;
        out.push(row);
        Ok(())
    }
}

/// `GPU  PID  Process Name  GTT_MEM  VRAM_MEM  MEM_USAGE  CU %`.
fn take_process(text: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
    let ids: Parsed<'_, _> = (index, preceded(space1, pid)).parse(text);
    let (rest, (index, pid)) = ids?;
    let (_, cells) = cells(rest)?;
    let is_bytes = |cell: &&str| cell.ends_with('B') && reading(cell, Measure::MEBIBYTES).is_some();
    let name_length = cells.iter().position(is_bytes).ok_or(Flaw::Cut)?;
    let mut row = out.begin(Format::AmdSmi, Some(index)).of_process(pid);
    push_name(&mut row.command, &cells[..name_length].join(" "));
    put(&mut row, Metric::PROCESS_MEM_USED, name_length + 4, cells.get(name_length + 1).ok_or(Flaw::Cut)?)?;
    out.push(row);
    Ok(())
}

fn put(row: &mut Row, metric: Metric, position: usize, cell: &str) -> Result<(), Flaw> {
    let value = usual_log_measure(metric).and_then(|measure| reading(cell, measure));
    row.put(metric, value.ok_or(Flaw::BadCell { cell: position, expected: "a number" })?);
    Ok(())
}

/// `60.9/ 96.0 GB`, where the unit is that of both; or one marker for both.
fn put_pair(row: &mut Row, metrics: [Metric; 2], position: usize, cell: &str) -> Result<(), Flaw> {
    let parsed = (figure, preceded((char('/'), space0), figure), opt(preceded(space0, unit))).parse(cell);
    let (first, second, unit) = match parsed {
        Ok(("", pair)) => pair,
        _ if cell == "N/A" => (cell, cell, None),
        _ => return Err(Flaw::BadCell { cell: position, expected: "two numbers" }),
    };
    for (metric, figure) in metrics.into_iter().zip([first, second]) {
        let unit = unit.filter(|_| figure != "N/A").unwrap_or("");
        put(row, metric, position, &[figure, unit].concat())?;
    }
    Ok(())
}

fn exactly<const N: usize>(text: &str) -> Result<[&str; N], Rejection> {
    let (_, cells) = cells(text)?;
    cells.try_into().map_err(|cells: Vec<_>| Flaw::CellCount { found: cells.len(), expected: N }.into())
}

/// Cells are right-aligned, and a unit has a space before it.
fn cells(text: &str) -> Parsed<'_, Vec<&str>> {
    let pair = recognize((figure, char('/'), space0, figure));
    let cell = recognize((alt((pair, word)), opt((space1, unit))));
    all_consuming(separated_list1(space1, cell)).parse(text.trim_ascii())
}

fn figure(text: &str) -> Parsed<'_, &str> {
    alt((tag("N/A"), take_while1(|c: char| c.is_ascii_digit() || c == '.'))).parse(text)
}

fn unit(text: &str) -> Parsed<'_, &str> {
    verify(word, |symbol: &str| Measure::parse(symbol).is_some()).parse(text)
}

fn word(text: &str) -> Parsed<'_, &str> {
    take_till1(|c: char| c.is_ascii_whitespace()).parse(text)
}
