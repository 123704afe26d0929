//! The text that a Jupyter notebook's cells have printed, from its JSON as it comes.

use gpulse_parsers::log::Limit;
use json_event_parser::{JsonEvent, LowLevelJsonParser};

use super::info::ReadError;

/// A string is held whole, and a picture is one string.
const MAX_STRING_BYTES: usize = 32 << 20;

/// Whether a text opens as a notebook does. Programs differ in which key they put first.
pub(super) fn is_notebook(start: &str) -> bool {
    let first_key = start.trim_start().strip_prefix('{').map(str::trim_start).and_then(|rest| rest.split('"').nth(1));
    matches!(first_key, Some("cells" | "metadata" | "nbformat" | "nbformat_minor"))
}

pub(super) struct Notebook {
    parser: LowLevelJsonParser,
    /// What has come and not been parsed, and how long that must grow before it is worth another try.
    pending: Vec<u8>,
    retry_at: usize,
    /// For each object or array that is open, the key that it is at.
    path: Vec<Key>,
    line: u64,
    is_in_mid_line: bool,
    is_damaged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Key {
    Cells,
    Outputs,
    Text,
    Item,
    Other,
}

impl std::fmt::Debug for Notebook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Notebook").field("line", &self.line).field("path", &self.path).finish_non_exhaustive()
    }
}

impl Notebook {
    pub(super) fn new() -> Self {
        let (parser, pending, path) = (LowLevelJsonParser::new(), Vec::new(), Vec::new());
        Self { parser, pending, retry_at: 0, path, line: 1, is_in_mid_line: false, is_damaged: false }
    }

    pub(super) fn feed(
        &mut self,
        bytes: &[u8],
        take: impl FnMut(&[u8]) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        if !self.is_damaged {
            self.pending.extend_from_slice(bytes);
        }
        if self.pending.len() < self.retry_at { Ok(()) } else { self.parse(false, take) }
    }

    /// Gives the last text, and says whether the JSON was whole.
    pub(super) fn finish(mut self, take: impl FnMut(&[u8]) -> Result<(), ReadError>) -> Result<bool, ReadError> {
        self.parse(true, take)?;
        Ok(!self.is_damaged)
    }

    fn parse(&mut self, is_last: bool, mut take: impl FnMut(&[u8]) -> Result<(), ReadError>) -> Result<(), ReadError> {
        let mut pending = std::mem::take(&mut self.pending);
        let mut rest = &pending[..];
        while !self.is_damaged {
            let parsed = self.parser.parse_next(rest, is_last);
            let (consumed, after) = rest.split_at(parsed.consumed_bytes);
            self.line += consumed.iter().filter(|&&byte| byte == b'\n').count() as u64;
            rest = after;
            if consumed.len().max(if parsed.event.is_none() { rest.len() } else { 0 }) > MAX_STRING_BYTES {
                return Err(ReadError::TooMuch {
                    line: self.line,
                    limit: format!("{MAX_STRING_BYTES} bytes in a string"),
                });
            }
            match parsed.event {
                Some(Ok(event)) => self.take_event(event, &mut take)?,
                Some(Err(_)) => self.is_damaged = true,
                None => break,
            }
        }
        // The parser starts a string afresh each time, so doubling keeps a long one linear.
        self.retry_at = 2 * rest.len();
        pending.drain(..pending.len() - rest.len());
        self.pending = pending;
        Ok(())
    }

    fn take_event(
        &mut self,
        event: JsonEvent<'_>,
        take: &mut impl FnMut(&[u8]) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        use Key::{Cells, Item, Other, Outputs, Text};
        match (event, &mut self.path[..]) {
            (JsonEvent::StartArray | JsonEvent::StartObject, path) if path.len() == Limit::Depth.most() => {
                return Err(ReadError::TooMuch { line: self.line, limit: Limit::Depth.to_string() });
            }
            (JsonEvent::StartArray | JsonEvent::StartObject, _) => self.path.push(Item),
            (JsonEvent::EndArray | JsonEvent::EndObject, path) => {
                // One line may run over several outputs, but not into the next cell.
                if matches!(path, [Cells, Item, Outputs, Item]) && std::mem::take(&mut self.is_in_mid_line) {
                    take(b"\n")?;
                }
                self.path.pop();
            }
            (JsonEvent::ObjectKey(name), [.., key]) => {
                *key = match &*name {
                    "cells" => Cells,
                    "outputs" => Outputs,
                    "text" => Text,
                    _ => Other,
                };
            }
            (
                JsonEvent::String(text),
                [Cells, Item, Outputs, Item, Text] | [Cells, Item, Outputs, Item, Text, Item],
            ) => {
                self.is_in_mid_line = !text.ends_with('\n');
                take(text.as_bytes())?;
            }
            _ => {}
        }
        Ok(())
    }
}
