//! Where an export's text goes, and how its cells are spelt.

use std::io::{self, Write};

use gpulse_core::Unit;

use crate::numbers::rounded;
use crate::words::printable;

const BUFFER_BYTES: usize = 64 * 1024;

/// A buffered writer of lines that keeps its first error for later.
#[derive(Debug)]
pub(crate) struct Output<W> {
    writer: W,
    buffer: Vec<u8>,
    error: Option<io::Error>,
}

impl<W: Write> Output<W> {
    pub(crate) fn new(writer: W) -> Self {
        Self { writer, buffer: Vec::new(), error: None }
    }

    #[inline]
    pub(crate) fn text(&mut self, text: &str) -> &mut Self {
        self.buffer.extend_from_slice(text.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn commas(&mut self, count: usize) -> &mut Self {
        self.buffer.resize(self.buffer.len() + count, b',');
        self
    }

    #[inline]
    pub(crate) fn integer(&mut self, value: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(value))
    }

    /// Unix microseconds, as nanoseconds.
    pub(crate) fn nanoseconds(&mut self, unix_us: i64) -> &mut Self {
        self.integer(unix_us).text(if unix_us == 0 { "" } else { "000" })
    }

    /// A sample's integer as a quantity of `unit`: exactly, and with no trailing zeros.
    pub(crate) fn quantity(&mut self, raw: i64, unit: Unit) -> &mut Self {
        let scale = unit.scale().unsigned_abs();
        self.text(if raw < 0 { "-" } else { "" }).integer(raw.unsigned_abs() / scale);
        match raw.unsigned_abs() % scale {
            0 => self,
            // Adding the scale keeps the fraction's leading zeros, behind a 1 that is cut off.
            fraction => self.text(".").text(itoa::Buffer::new().format(scale + fraction)[1..].trim_end_matches('0')),
        }
    }

    /// A sample's integer as the nearest whole number of `unit`.
    pub(crate) fn whole(&mut self, raw: i64, unit: Unit) -> &mut Self {
        self.integer(raw.saturating_add(unit.scale() / 2).div_euclid(unit.scale()))
    }

    pub(crate) fn end_line(&mut self) {
        self.buffer.push(b'\n');
        if self.buffer.len() >= BUFFER_BYTES {
            self.flush();
        }
    }

    pub(crate) fn flush(&mut self) {
        if self.error.is_none() {
            self.error = self.writer.write_all(&self.buffer).and_then(|()| self.writer.flush()).err();
        }
        self.buffer.clear();
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.flush();
        self.error.map_or(Ok(()), Err)
    }
}

/// `text` as a cell of a CSV file that a spreadsheet will not take for a formula.
pub(crate) fn csv_cell(text: &str) -> String {
    let text = printable(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@', '\'']) { "'" } else { "" };
    // Some spreadsheets split at semicolons.
    if text.contains([',', ';', '"']) || text.trim() != text {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}

/// Joules to the microjoule, with no exponent and no trailing zeros.
pub(crate) fn joules(joules: f64) -> String {
    rounded(joules).to_string()
}

/// Indented JSON that ends in a newline, with nothing in it that could steer a terminal.
pub(crate) fn pretty_json(value: &impl serde::Serialize) -> String {
    // Nothing of ours can fail to serialize. Newlines within strings are escaped, so these are the layout's.
    let json = serde_json::to_string_pretty(value).unwrap_or_default();
    json.lines().map(|line| printable(line).into_owned() + "\n").collect()
}

/// `text` as a JSON string that is also safe on a terminal.
pub(crate) fn json_string(text: &str) -> String {
    serde_json::to_string(&printable(text)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact_and_short() {
        let mut text = Vec::new();
        let mut output = Output::new(&mut text);
        for raw in [81_980, 5, 700_000, -1_050, 0, i64::MIN] {
            output.quantity(raw, Unit::Watts).text(" ");
        }
        output.finish().unwrap();
        assert_eq!(text, b"81.98 0.005 700 -1.05 0 -9223372036854775.808 ");
    }

    #[test]
    fn text_stays_text_in_a_spreadsheet() {
        let cells = ["python", "=cmd|' /C calc'!A0", " +1", "@a,\"b\"", "\t=1", "a;=1"].map(csv_cell);
        assert_eq!(cells, ["python", "'=cmd|' /C calc'!A0", "\"' +1\"", "\"'@a,\"\"b\"\"\"", "?=1", "\"a;=1\""]);
    }
}
