//! `rocm-smi`: its table, and the labelled values that `--show…` prints as text or JSON. None has a time.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::Metric;
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_till1, take_until};
use nom::character::complete::{char, space0, space1, u16 as index};
use nom::combinator::{all_consuming, opt, recognize, rest};
use nom::multi::{many0_count, separated_list1};
use nom::sequence::{delimited, preceded, terminated};
use serde_json::value::RawValue;

use super::output::check_count;
use super::{Grammar, Output, Rejection};
use crate::line::grammar::Parsed;
use crate::line::split_off_unit;
use crate::log::labels::{Labels, is_same_label};
use crate::log::lines::Line;
use crate::log::outcome::{Flaw, Format, Limit};
use crate::log::row::{Row, push_identity};

const COLUMNS: Labels = Labels(&[
    ("Temp", Metric::TEMPERATURE, "C"),
    ("Power", Metric::POWER, "W"),
    ("AvgPwr", Metric::POWER, "W"),
    ("PwrCap", Metric::POWER_LIMIT, "W"),
    ("SCLK", Metric::GRAPHICS_CLOCK, "MHz"),
    ("MCLK", Metric::MEM_CLOCK, "MHz"),
    ("Fan", Metric::FAN, "%"),
    ("GPU%", Metric::GPU_UTIL, "%"),
]);

/// Those of its CSV too, which is read as any other CSV is.
pub(in crate::log) const LABELS: Labels = Labels(&[
    ("Temperature (Sensor edge)", Metric::TEMPERATURE, "C"),
    ("Temperature (Sensor junction)", Metric::TEMPERATURE, "C"),
    ("Temperature (Sensor memory)", Metric::MEM_TEMPERATURE, "C"),
    ("Average Graphics Package Power", Metric::POWER, "W"),
    ("Current Socket Graphics Package Power", Metric::POWER, "W"),
    ("Max Graphics Package Power", Metric::POWER_LIMIT, "W"),
    ("GPU use", Metric::GPU_UTIL, "%"),
    ("GPU Memory Read/Write Activity", Metric::MEM_UTIL, "%"),
    ("VRAM Total Memory", Metric::MEM_TOTAL, "B"),
    ("VRAM Total Used Memory", Metric::MEM_USED, "B"),
    ("sclk clock speed", Metric::GRAPHICS_CLOCK, "MHz"),
    ("mclk clock speed", Metric::MEM_CLOCK, "MHz"),
    ("Fan speed", Metric::FAN, "%"),
]);

/// The table under `Concise Info`.
///
/// ```text
/// Device  Node  IDs              Temp        Power     Partitions          SCLK     MCLK     Fan  Perf  PwrCap  VRAM%  GPU%
///               (DID,     GUID)  (Junction)  (Socket)  (Mem, Compute, ID)
/// 0       2     0x74a1,   11111  71.0°C      688.0W    NPS1, SPX, 0        1840Mhz  1300Mhz  0%   auto  750.0W  83%    100%
/// ```
#[derive(Debug, Default)]
pub(super) struct Concise {
    names: Vec<String>,
    /// Whether the next line is the name of a GPU, which one version prints below each row.
    expects_name: bool,
}

impl Grammar for Concise {
    fn detect(text: &str) -> bool {
        is_header(text) || bar(text).is_ok_and(|(_, title)| title == "Concise Info")
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        let text = line.text;
        let is_name = core::mem::take(&mut self.expects_name) && !text.starts_with(|c: char| c.is_ascii_digit());
        if is_header(text) {
            // `Temp (DieEdge)` and `SCLK OD` are one column each.
            let names = cells(text)?.1.into_iter().filter(|name| !name.starts_with('(') && *name != "OD");
            self.names = names.map(Into::into).collect();
            out.context.open_undated_sample();
            return Ok(Limit::Columns.check(self.names.len())?);
        }
        if is_name || bar(text).is_ok() || !self.names.is_empty() && text.contains("(Mem, Compute") {
            return Ok(());
        }
        let (_, cells) = cells(text)?;
        let index = cells[0].parse().ok().filter(|_| text.contains('%') || !line.is_terminated);
        let index = index.filter(|_| !self.names.is_empty()).ok_or(Flaw::Foreign)?;
        check_count(cells.len(), self.names.len())?;
        if !line.is_terminated && text.ends_with(|c: char| c.is_ascii_digit()) {
            return Err(Rejection::CUT);
        }
        let mut row = out.begin(Format::RocmSmi, Some(index));
        for ((position, name), cell) in
            (1..).zip(&self.names).zip(cells).skip(1).filter(|((_, name), _)| *name != "Node")
        {
            out.add(&mut row, COLUMNS, position, name, cell)?;
        }
        out.push(row);
        self.expects_name = self.names.iter().any(|name| name.starts_with("[Model"));
        Ok(())
    }
}

fn is_header(text: &str) -> bool {
    (text.starts_with("GPU ") || text.starts_with("Device ")) && text.contains(" SCLK ") && text.contains(" Perf ")
}

/// A line of `=`, and the title in it.
fn bar(text: &str) -> Parsed<'_, &str> {
    let equals = || many0_count(char('='));
    let title = opt(is_not("=")).map(|title: Option<&str>| title.unwrap_or("").trim_ascii());
    all_consuming(delimited((tag("==="), equals()), title, equals())).parse(text)
}

/// A space ends a cell, unless it follows a comma or stands in brackets.
fn cells(text: &str) -> Parsed<'_, Vec<&str>> {
    let word = || take_till1(|c| matches!(c, ' ' | '\t' | ','));
    let list = recognize((word(), many0_count((char(','), space0, word()))));
    let bracketed = recognize((char('['), take_until("]"), char(']')));
    all_consuming(separated_list1(space1, alt((bracketed, list)))).parse(text)
}

/// Values with the same labels, in either of two spellings.
///
/// ```text
/// GPU[0]      : GPU use (%): 87
///
/// {"card0": {"GPU use (%)": "87"}}
/// ```
#[derive(Debug, Default)]
pub(super) struct Labelled {
    /// The text gives one value of every GPU before the next value, so its rows fill up side by side.
    rows: BTreeMap<u16, Row>,
    /// The card whose object is open, in JSON that has a line for each value.
    card: Option<u16>,
}

impl Grammar for Labelled {
    fn detect(text: &str) -> bool {
        let is_title = |(_, title)| title == "ROCm System Management Interface";
        let is_known = |label| LABELS.find(split_off_unit(label).0).is_some();
        bar(text).is_ok_and(is_title)
            || json_card(text.strip_prefix('{').unwrap_or(text)).is_ok()
            || text_value(text).is_ok_and(|(_, (_, label, _))| is_known(label))
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        let text = line.text;
        if let Ok((_, title)) = bar(text) {
            if title.contains("ROCm") {
                self.flush(out);
            }
        } else if let Ok((_, (index, label, value))) = text_value(text) {
            if !line.is_terminated {
                return Err(Rejection::CUT);
            }
            self.add(index, label, value, out)?;
        } else if text.starts_with("{\"") {
            scan_json(text, out)?;
        } else {
            self.scan_line_of_json(text, out)?;
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<'_>) {
        out.rows.extend(core::mem::take(&mut self.rows).into_values());
    }
}

impl Labelled {
    fn add(&mut self, index: u16, label: &str, value: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
        // With its banners filtered out, a sample ends where a date line comes.
        if out.context.opens_sample {
            self.flush(out);
        }
        Limit::Gpus.check(self.rows.len())?;
        let row = self.rows.entry(index).or_insert_with(|| out.begin(Format::RocmSmi, Some(index)));
        add(row, 2, label, value, out)
    }

    /// JSON that has been indented, as by `jq`.
    fn scan_line_of_json(&mut self, text: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
        let member = alloc::format!("{{{}}}", text.trim_end_matches(','));
        if let Ok((_, index)) = json_card(text) {
            self.card = Some(index);
        } else if matches!(text, "{" | "}" | "}," | "\"system\": {") {
            self.card = None;
            self.flush(out);
        } else {
            let values: BTreeMap<String, String> = serde_json::from_str(&member).map_err(|_| Flaw::Foreign)?;
            for (index, (label, value)) in self.card.into_iter().zip(&values) {
                self.add(index, label, value, out)?;
            }
        }
        Ok(())
    }
}

fn scan_json(text: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
    json_card(&text[1..])?;
    let objects: BTreeMap<&str, BTreeMap<String, &RawValue>> = serde_json::from_str(text).map_err(|_| Flaw::Cut)?;
    let cards = objects.iter().filter_map(|(key, values)| Some((all_consuming(card).parse(key).ok()?.1, values)));
    out.context.open_undated_sample();
    for (index, values) in cards.collect::<BTreeMap<_, _>>() {
        let mut row = out.begin(Format::RocmSmi, Some(index));
        for (position, (label, value)) in (1..).zip(values) {
            add(&mut row, position, label, value.get().trim_matches('"'), out)?;
        }
        out.push(row);
    }
    Ok(())
}

fn add(row: &mut Row, position: usize, label: &str, value: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
    let identities = [("Card Series", &mut row.name), ("PCI Bus", &mut row.bus_id)];
    if let Some((_, to)) = identities.into_iter().find(|(name, _)| is_same_label(name, label)) {
        to.clear();
        push_identity(to, value);
        return Ok(());
    }
    // A clock is `(1300Mhz)`. In the text that follows its level, under the level's label.
    match (value.split_once('('), label.strip_suffix("level")) {
        (Some((_, clock)), Some(name)) if value.ends_with("hz)") => {
            out.add(row, LABELS, position, &[name, "speed"].concat(), clock.trim_end_matches(')'))
        }
        _ => out.add(row, LABELS, position, label, value),
    }
}

fn card(text: &str) -> Parsed<'_, u16> {
    preceded(tag("card"), index).parse(text)
}

/// `"card0": {`.
fn json_card(text: &str) -> Parsed<'_, u16> {
    delimited(char('"'), card, (tag("\":"), space0, char('{'))).parse(text)
}

/// `GPU[0] : label: value`.
fn text_value(text: &str) -> Parsed<'_, (u16, &str, &str)> {
    let gpu = delimited(tag("GPU["), index, (char(']'), space0, char(':'), space0));
    (gpu, terminated(is_not(":"), (char(':'), space0)), rest).parse(text)
}
