//! The lines of the table that plain `nvidia-smi` prints. Widths vary with the driver, so lines go by their shape.

use gpulse_core::{Absence, Metric, Reading, Unit};
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_until, take_while1};
use nom::character::complete::{char, digit1, space0, space1, u16 as index, u32 as pid};
use nom::combinator::{all_consuming, opt, recognize, rest};
use nom::sequence::{preceded, separated_pair, terminated};

use super::cell::Cell;
use super::grammar::Parsed;
use super::number::Notation;

/// The values on the second line of a GPU.
pub type TableReadings = [(Metric, Reading); 8];

/// A line of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableLine<'a> {
    /// The first line of a table, with the driver's version.
    Banner(&'a str),
    /// The first line of a GPU.
    #[non_exhaustive]
    Gpu {
        /// Its index.
        index: u16,
        /// Its model, which may be cut with `...`.
        name: &'a str,
        /// Its PCI address.
        bus_id: &'a str,
        /// Its count of uncorrected memory errors, if it keeps one.
        ecc_uncorrected: Option<i64>,
    },
    /// The second line of a GPU.
    Readings(TableReadings),
    /// A row of the process box.
    #[non_exhaustive]
    Process {
        /// The index of its GPU.
        gpu: u16,
        /// Its id.
        pid: u32,
        /// Its name, which may be cut at the front.
        command: &'a str,
        /// The bytes that it holds.
        mem_used: Reading,
    },
    /// A rule, a caption, or a row of the box of MIG devices.
    Frame,
}

impl<'a> TableLine<'a> {
    /// Reads a line, however it is indented. One that is cut short is refused.
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim_ascii();
        if line.starts_with(['+', '|']) && line.chars().all(|c| matches!(c, '+' | '-' | '=' | '|' | ' ' | '–' | '—'))
        {
            return Some(Self::Frame);
        }
        let inside = line.strip_prefix('|')?.strip_suffix('|')?.trim_ascii();
        let mut boxes = inside.split('|').map(str::trim_ascii);
        let known = match [boxes.next()?, boxes.next().unwrap_or(""), boxes.next().unwrap_or("")] {
            [_, middle, _] if boxes.next().is_some() && middle.contains('/') => Some(Self::Frame),
            [left, middle, right] => gpu(left, middle, right).or_else(|| readings(left, middle, right)),
        };
        known.or_else(|| process(inside)).or_else(|| banner(inside)).or(is_caption(inside).then_some(Self::Frame))
    }
}

fn banner(inside: &str) -> Option<TableLine<'_>> {
    let versions = inside.strip_prefix("NVIDIA-SMI")?;
    let driver = ["Driver Version:", "KMD Version:"].iter().find_map(|label| versions.split_once(label));
    Some(TableLine::Banner(driver.and_then(|(_, after)| after.split_ascii_whitespace().next()).unwrap_or("")))
}

fn is_caption(inside: &str) -> bool {
    const OPENINGS: &[&str] =
        &["GPU ", "Fan ", "Nb.", "ID ", "Processes", "Compute proc", "MIG ", "No running", "No MIG"];
    // The third line of a GPU, and of the headings, has only its last boxes filled.
    let continues = inside.starts_with('|');
    continues || inside.ends_with("Not Supported") || OPENINGS.iter().any(|opening| inside.starts_with(opening))
}

/// `0  Tesla K20m  Off | 0000:03:00.0  Off | 0`.
fn gpu<'a>(left: &'a str, middle: &'a str, right: &str) -> Option<TableLine<'a>> {
    let (name, index) = gpu_index(left).ok()?;
    let bus_id = middle.split_ascii_whitespace().next().filter(|word| word.contains(':') || is_marker(word))?;
    let mode = ["On", "Off", "N/A", "ERR!", "WDDM", "TCC", "MCDM"].iter().find_map(|mode| name.strip_suffix(mode));
    let name = mode.filter(|name| name.ends_with([' ', '.'])).unwrap_or(name).trim_ascii_end();
    Some(TableLine::Gpu { index, name, bus_id, ecc_uncorrected: right.parse().ok() })
}

fn gpu_index(text: &str) -> Parsed<'_, u16> {
    terminated(index, (opt(char('.')), space1)).parse(text)
}

fn is_marker(word: &str) -> bool {
    matches!(Cell::parse(word, Notation::Decimal), Cell::Absent(_))
}

/// `40%  45C  P0  34W / 225W | 11MiB / 4799MiB | 0%  Default`.
fn readings(left: &str, middle: &str, right: &str) -> Option<TableLine<'static>> {
    let thermal = (reading(Unit::Percent), reading(Unit::Celsius), reading(Unit::Whole), pair(Unit::Watts));
    let (_, (fan, temperature, pstate, (power, limit))) = all_consuming(thermal).parse(left).ok()?;
    // The oldest drivers put the share of memory in use first.
    let memory = alt((preceded((digit1, char('%')), pair(Unit::Bytes)), pair(Unit::Bytes)));
    let (_, (used, total)) = all_consuming(memory).parse(middle).ok()?;
    let (_, gpu_util) = reading(Unit::Percent).parse(right).ok()?;
    Some(TableLine::Readings([
        (Metric::FAN, fan),
        (Metric::TEMPERATURE, temperature),
        (Metric::PSTATE, pstate),
        (Metric::POWER, power),
        (Metric::POWER_LIMIT, limit),
        (Metric::MEM_USED, used),
        (Metric::MEM_TOTAL, total),
        (Metric::GPU_UTIL, gpu_util),
    ]))
}

/// `34W / 225W`, or one marker in place of both.
fn pair<'a>(unit: Unit) -> impl Parser<&'a str, Output = (Reading, Reading), Error = ()> {
    let both = separated_pair(reading(unit), (space0, char('/')), reading(unit));
    alt((both, reading(unit).map_opt(|marker| marker.is_err().then_some((marker, marker)))))
}

fn reading<'a>(unit: Unit) -> impl Parser<&'a str, Output = Reading, Error = ()> {
    let word = || take_while1(|c: char| c.is_ascii_alphanumeric() || matches!(c, '%' | '!' | '.'));
    let bracketed = recognize((char('['), take_until("]"), char(']')));
    let spaced = alt((tag("N/A"), tag("Not Supported"), tag("Unknown Error"), tag("Insufficient Permissions")));
    preceded(space0, alt((spaced, bracketed, recognize((digit1, tag(" C"))), word()))).map_opt(move |text| {
        match Cell::parse(text, Notation::Decimal) {
            Cell::Number(number, Some(measure)) if measure.unit() == unit => measure.steps(number).map(Ok),
            Cell::State(level) if unit == Unit::Whole => Some(Ok(level.into())),
            Cell::Absent(absence) => Some(Err(absence)),
            _ if text == "Off" => Some(Err(Absence::NotAvailable)),
            _ => None,
        }
    })
}

/// `GPU [GI CI] PID [Type] name memory`.
fn process(inside: &str) -> Option<TableLine<'_>> {
    const SPACED_MARKERS: [&str; 2] = ["Not Supported", "Insufficient Permissions"];
    let marker_length = SPACED_MARKERS.iter().find(|marker| inside.ends_with(*marker)).map(|marker| marker.len());
    let memory_start = marker_length.map(|length| inside.len() - length).or_else(|| inside.rfind(' '))?;
    let (start, memory) = inside.split_at_checked(memory_start)?;
    let (_, mem_used) = all_consuming(reading(Unit::Bytes)).parse(memory).ok()?;

    let instance = || (alt((digit1, tag("N/A"), tag("-"))), space1);
    let kind = || (take_while1(|c| matches!(c, 'C' | 'G' | 'M' | 'O' | '+')), alt((space1, nom::combinator::eof)));
    let id = || terminated(pid, space1);
    let ids = alt(((instance(), instance(), id(), kind()).map(|(_, _, pid, _)| pid), terminated(id(), opt(kind()))));
    let (_, (gpu, pid, command)) = (gpu_index, ids, rest).parse(start).ok()?;
    Some(TableLine::Process { gpu, pid, command: command.trim_ascii(), mem_used })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_may_touch_the_frame_and_be_missing_alone() {
        let Some(TableLine::Readings(readings)) =
            TableLine::parse("|ERR!  57C  P2  21W /  N/A|  6MB / 8MB | 7% E. Process |")
        else {
            panic!("not readings")
        };
        let (failed, missing) = (Err(Absence::Failed), Err(Absence::NotAvailable));
        let expected = [failed, Ok(57_000), Ok(2), Ok(21_000), missing, Ok(6 << 20), Ok(8 << 20), Ok(7000)];
        assert_eq!(readings.map(|(_, value)| value), expected);
    }

    #[test]
    fn each_generation_of_process_row_gives_the_same_process() {
        for ids in ["1  77", "1  77  C", "1  N/A  N/A  77  C+G", "1  2  0  77  M+C"] {
            let process = TableLine::Process { gpu: 1, pid: 77, command: "...a b|c.exe", mem_used: Ok(4 << 20) };
            assert_eq!(TableLine::parse(&format!("|  {ids}   ...a b|c.exe   4MiB |")), Some(process), "{ids}");
        }
    }

    #[test]
    fn a_mig_device_is_not_a_gpu_and_a_cut_line_is_refused() {
        assert_eq!(TableLine::parse("|  0  2  0  0 | 11MiB / 40448MiB | 60  N/A | 3  0  3 |"), Some(TableLine::Frame));
        assert_eq!(TableLine::parse("| 30%  45C  P0  34W / 225W | 11MiB / 4799MiB |"), None);
    }
}
