//! The text of `nvidia-smi -q`.
//!
//! ```text
//! ==============NVSMI LOG==============
//! Timestamp                 : Fri Dec 25 19:43:16 2026
//! GPU 00000000:00:06.0
//!     FB Memory Usage
//!         Used              : 3763 MiB
//! ```
//!
//! Pastes lose indentation, so it is not relied on. A value belongs to the last heading above it.

use alloc::string::String;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_while, take_while_m_n, take_while1};
use nom::character::complete::{char, hex_digit1, satisfy, space0, space1};
use nom::combinator::{all_consuming, eof, opt, recognize, rest};
use nom::sequence::{delimited, preceded, terminated};

use super::tree::{Tree, is_one_of};
use crate::line::Notice;
use crate::line::grammar::Parsed;
use crate::log::formats::{Grammar, Output, Rejection};
use crate::log::lines::Line;
use crate::log::outcome::Format;

/// Headings inside the power readings, whose values still belong to those.
const SUBHEADINGS: &[&str] = &["GPU Ceiling Power Limit", "GPU Base Power"];
/// The headings inside a MIG device, but for its memory.
const OF_MIG_DEVICE: &[&str] =
    &["Device Attributes", "Shared", "ECC Errors", "Volatile", "BAR1 Memory", "BAR1 Memory Usage"];

#[derive(Debug, Default)]
pub(in crate::log::formats) struct Text {
    tree: Tree,
    section: String,
    place: Place,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Place {
    /// Another format has come since the last report.
    #[default]
    Outside,
    Report,
    /// A MIG device has one `FB Memory Usage`. The next is its GPU's.
    MigDevice {
        has_memory: bool,
    },
    /// The rest of a GPU in `nvidia-smi vgpu -q`, where the same labels are those of virtual machines.
    VirtualGpus,
}

impl Grammar for Text {
    fn detect(text: &str) -> bool {
        banner(text).is_ok() || gpu(text).is_ok()
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        if banner(line.text).is_ok() {
            self.tree.begin_report(out);
            self.enter_report();
        } else if let Ok((_, bus_id)) = gpu(line.text) {
            self.tree.begin_gpu(Format::Report, bus_id, out);
            self.enter_report();
        } else if self.place == Place::Outside || Notice::parse(line.text).is_some() {
            return Err(Rejection::FOREIGN);
        } else {
            match entry(line.text)?.1 {
                (heading, None) => self.take_heading(heading),
                (label, Some(value)) => self.take_value(label, value, out)?,
            }
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<'_>) {
        self.tree.end_report(out);
        self.place = Place::Outside;
    }
}

impl Text {
    fn enter_report(&mut self) {
        self.place = Place::Report;
        self.section.clear();
    }

    fn take_heading(&mut self, heading: &str) {
        self.place = match (self.place, heading) {
            (Place::VirtualGpus, _) => Place::VirtualGpus,
            (_, "MIG Device") => Place::MigDevice { has_memory: false },
            (Place::MigDevice { has_memory: false }, "FB Memory Usage") => Place::MigDevice { has_memory: true },
            (place, _) if is_one_of(heading, OF_MIG_DEVICE) => place,
            _ => Place::Report,
        };
        if !is_one_of(heading, SUBHEADINGS) {
            self.section.replace_range(.., heading);
        }
    }

    fn take_value(&mut self, label: &str, value: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
        match label {
            "vGPU ID" => self.place = Place::VirtualGpus,
            "Accounting Mode" | "Timestamp" => self.place = Place::Report,
            _ => {}
        }
        match self.place {
            Place::Report => self.tree.take(&self.section, label, value, out),
            Place::MigDevice { .. } => self.tree.take_of_mig_device(&self.section, label, value),
            Place::Outside | Place::VirtualGpus => Ok(()),
        }
    }
}

fn banner(text: &str) -> Parsed<'_, &str> {
    let bar = || take_while1(|c| c == '=');
    all_consuming(delimited(bar(), tag("NVSMI LOG"), bar())).parse(text)
}

/// `GPU 00000000:00:06.0`.
fn gpu(text: &str) -> Parsed<'_, &str> {
    let digits = |count| take_while_m_n(1, count, |c: char| c.is_ascii_hexdigit());
    let address = recognize((hex_digit1, char(':'), digits(2), char(':'), digits(2), char('.'), digits(1)));
    all_consuming(preceded((tag("GPU"), space1), address)).parse(text)
}

/// A heading, or a label and its value. A long label touches its colon, and a value may hold colons.
fn entry(text: &str) -> Parsed<'_, (&str, Option<&str>)> {
    let is_of_label = |c: char| c.is_ascii_alphanumeric() || " \t.-_/()".contains(c);
    let label = recognize((satisfy(|c| c.is_ascii_uppercase() || c == 'v'), take_while(is_of_label)));
    let value = preceded((char(':'), alt((space1, eof))), rest);
    all_consuming((terminated(label.map(str::trim_ascii_end), space0), opt(value))).parse(text)
}
