//! From a file's bytes to text, and which character splits its cells.

use std::io::{self, Read};

use crate::phases::gzip::gunzipped;

pub(super) fn read(mut input: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    let bytes = gunzipped(bytes)?;
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
    };
    let mut text = match bytes[..] {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        // What is not UTF-8 is most likely a spreadsheet's Latin-1.
        _ => {
            String::from_utf8(bytes).unwrap_or_else(|error| error.as_bytes().iter().map(|&it| char::from(it)).collect())
        }
    };
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// The first of tab, semicolon and comma that comes twice outside quotes in the first row.
pub(super) fn delimiter(text: &str) -> u8 {
    let is_row = |line: &&str| !line.trim().is_empty() && !line.starts_with('#') && !line.starts_with("sep=");
    let row = text.split(['\r', '\n']).find(is_row).unwrap_or("");
    let count =
        |delimiter: u8| row.split('"').step_by(2).flat_map(str::bytes).filter(|&byte| byte == delimiter).count();
    [b'\t', b';'].into_iter().find(|&delimiter| count(delimiter) >= 2).unwrap_or(b',')
}

/// The number of the first line that is not blank from `byte` on.
pub(super) fn line_at(text: &str, byte: u64) -> u64 {
    let rest = text.get(byte as usize..).unwrap_or("").trim_start_matches(['\r', '\n']);
    let before = &text[..text.len() - rest.len()];
    1 + before.matches('\n').count().max(before.matches('\r').count()) as u64
}
