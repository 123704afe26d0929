//! From the bytes of a log or a phase file to text.
//!
//! UTF-16, which Windows PowerShell's `>` writes, is converted. Anything else is read by [`characters`], which is the
//! log parser's own rule.

use std::io;

use encoding_rs::{CoderResult, Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use gpulse_parsers::line::characters;

use super::gzip::gunzip;

/// Converts UTF-16 to UTF-8, and passes any other text through.
#[derive(Debug)]
pub(super) struct Transcoder(Option<Decoder>);

impl Transcoder {
    pub(super) fn new(start: &[u8]) -> Self {
        Self(utf16(start).map(Encoding::new_decoder))
    }

    pub(super) fn feed<E>(&mut self, mut bytes: &[u8], mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let Some(decoder) = &mut self.0 else { return take(bytes) };
        let mut utf8 = [0; 4096];
        loop {
            let (result, read, written, _) = decoder.decode_to_utf8(bytes, &mut utf8, false);
            take(&utf8[..written])?;
            bytes = &bytes[read..];
            if result == CoderResult::InputEmpty {
                return Ok(());
            }
        }
    }
}

/// The kind of UTF-16 that opens with these bytes, if any does.
pub(super) fn utf16(start: &[u8]) -> Option<&'static Encoding> {
    // With no byte-order mark, every second byte of a header is NUL.
    let (pairs, _) = start[..start.len().min(256)].as_chunks::<2>();
    let is_ascii = |unit| matches!(unit, 0x09..=0x0d | 0x20..=0x7e);
    let fits =
        |unit: fn([u8; 2]) -> u16| 5 * pairs.iter().filter(|&&pair| is_ascii(unit(pair))).count() > 4 * pairs.len();
    match Encoding::for_bom(start) {
        Some((encoding, _)) => (encoding != UTF_8).then_some(encoding),
        None if fits(u16::from_le_bytes) => Some(UTF_16LE),
        None => fits(u16::from_be_bytes).then_some(UTF_16BE),
    }
}

/// The text of a whole file, which may be gzipped.
pub(crate) fn decode_text(bytes: &[u8]) -> io::Result<String> {
    let bytes = gunzip(bytes)?;
    let mut utf8 = Vec::new();
    Transcoder::new(&bytes).feed(&bytes, |piece| io::Write::write_all(&mut utf8, piece))?;
    Ok(characters(&utf8).skip_while(|&character| character == '\u{feff}').collect())
}
