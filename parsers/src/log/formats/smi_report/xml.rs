//! The XML of `nvidia-smi -q -x`: any number of documents, a line at a time.
//!
//! A DOCTYPE is passed over. So no DTD is loaded, and an entity that one defines stays as it is written.

use alloc::string::String;
use alloc::vec::Vec;
use core::mem::take;

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag};
use nom::character::complete::{char, space0};
use nom::multi::many0_count;
use xmlparser::{ElementEnd, Reference, Stream, Token, Tokenizer};

use super::tree::Tree;
use crate::line::grammar::Parsed;
use crate::log::formats::{Grammar, Output, Rejection};
use crate::log::lines::Line;
use crate::log::outcome::{Flaw, Format, Limit};
use crate::log::row::{MAX_NAME_BYTES, push_name};

const ROOT: &str = "nvidia_smi_log";
/// Parts of a GPU in which its own labels stand for something else.
const PASSED_OVER: &[&str] = &["accounted_processes", "vgpus", "supported_clocks"];

#[derive(Debug, Default)]
pub(in crate::log::formats) struct Xml {
    tree: Tree,
    /// The elements that are open, from the root.
    path: Vec<String>,
    /// The text since the last tag, and the `id` of that tag.
    text: String,
    id: String,
}

impl Grammar for Xml {
    fn detect(text: &str) -> bool {
        text.starts_with('<') && prolog(text).is_ok_and(|(rest, _)| rest.is_empty() || is_root(rest))
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        let (text, _) = prolog(line.text)?;
        // The only text that stands on a line of its own is the `None` of an empty list.
        let is_inside = !self.path.is_empty() && (text.starts_with('<') || text == "None");
        if !(is_inside || is_root(text) || text.is_empty()) {
            return Err(Rejection::FOREIGN);
        }
        let mut name = "";
        let mut outcome = Ok(());
        for token in Tokenizer::from_fragment(text, 0..text.len()) {
            match token.map_err(|_| Flaw::Cut)? {
                Token::ElementStart { local, .. } => {
                    name = local.as_str();
                    self.id.clear();
                }
                Token::Attribute { local, value, .. } if local == "id" => push_decoded(&mut self.id, &value),
                Token::ElementEnd { end: ElementEnd::Open, .. } => self.open(take(&mut name), out)?,
                Token::ElementEnd { end: ElementEnd::Close(_, local), .. } => {
                    outcome = outcome.and(self.close(&local, out));
                }
                Token::ElementEnd { end: ElementEnd::Empty, .. } => name = "",
                Token::Text { text } => push_decoded(&mut self.text, &text),
                _ => {}
            }
        }
        let is_cut = !name.is_empty() || !line.is_terminated && !self.path.is_empty();
        if is_cut { Err(Rejection::CUT) } else { outcome }
    }

    fn flush(&mut self, out: &mut Output<'_>) {
        self.tree.end_report(out);
        self.path.clear();
    }
}

impl Xml {
    /// The root and a GPU have one place each, so a document that was torn does not swallow the next.
    fn open(&mut self, name: &str, out: &mut Output<'_>) -> Result<(), Limit> {
        if name == ROOT {
            self.path.clear();
            self.tree.begin_report(out);
        } else if name == "gpu" && (self.path.len() == 1 || !self.id.is_empty()) {
            self.path.truncate(1);
            self.tree.begin_gpu(Format::Xml, &self.id, out);
        }
        Limit::Depth.check(self.path.len() + 1)?;
        self.path.push(name.into());
        self.text.clear();
        Ok(())
    }

    fn close(&mut self, name: &str, out: &mut Output<'_>) -> Result<(), Rejection> {
        let depth = self.path.iter().rposition(|open| open == name).ok_or(Flaw::Cut)?;
        self.path.truncate(depth);
        let text = take(&mut self.text);
        let is_in = |names: &[&str]| self.path.iter().any(|open| names.contains(&open.as_str()));
        match (self.path.last(), text.trim_ascii()) {
            (None, _) => self.tree.end_report(out),
            (Some(_), _) if name == "gpu" && depth == 1 => self.tree.end_gpu(out),
            (Some(_), text) if text.is_empty() || is_in(PASSED_OVER) => {}
            (Some(section), text) if is_in(&["mig_device"]) => self.tree.take_of_mig_device(section, name, text)?,
            (Some(_), text) if is_in(&["gpu_power_readings"]) => self.tree.take("power_readings", name, text, out)?,
            (Some(section), text) => self.tree.take(section, name, text, out)?,
        }
        Ok(())
    }
}

/// Any XML declarations and DOCTYPEs.
fn prolog(text: &str) -> Parsed<'_, usize> {
    many0_count((alt((tag("<?xml"), tag("<!DOCTYPE nvidia_smi_log"))), is_not(">"), char('>'), space0)).parse(text)
}

fn is_root(text: &str) -> bool {
    text.strip_prefix('<').is_some_and(|name| name.starts_with(ROOT))
}

/// Appends text with its character references and XML's own five entities decoded.
fn push_decoded(to: &mut String, mut text: &str) {
    while to.len() < MAX_NAME_BYTES {
        let Some(start) = text.find('&') else { return push_name(to, text) };
        push_name(to, &text[..start]);
        let mut stream = Stream::from(&text[start..]);
        let (character, length) = match stream.try_consume_reference() {
            Some(Reference::Char(character)) => (character, stream.pos()),
            _ => ('&', 1),
        };
        push_name(to, character.encode_utf8(&mut [0; 4]));
        text = &text[start + length..];
    }
}
