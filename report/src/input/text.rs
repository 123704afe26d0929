//! From the bytes of a log or a phase file to text.
//!
//! UTF-16, which Windows PowerShell's `>` writes, is converted. Anything else is read by [`characters`], which is the
//! log parser's own rule.

use std::io;

use gpulse_parsers::line::characters;

use super::gzip::gunzip;

/// Makes a code unit of UTF-16 from its two bytes.
type ByteOrder = fn([u8; 2]) -> u16;

/// Converts UTF-16 to UTF-8, and passes any other text through.
///
/// `encoding_rs` would add its tables of other encodings, 130 kB, to the viewer's page.
#[derive(Debug)]
pub(super) struct Transcoder {
    order: Option<ByteOrder>,
    /// The start of a character that the next piece ends.
    waiting: Vec<u8>,
}

impl Transcoder {
    pub(super) fn new(start: &[u8]) -> Self {
        Self { order: utf16(start), waiting: Vec::new() }
    }

    pub(super) fn feed<E>(&mut self, bytes: &[u8], take: impl FnOnce(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let Some(order) = self.order else { return take(bytes) };
        self.waiting.extend_from_slice(bytes);
        let mut units: Vec<u16> = self.waiting.as_chunks().0.iter().copied().map(order).collect();
        units.pop_if(|unit| (0xd800..0xdc00).contains(unit));
        self.waiting.drain(..2 * units.len());
        take(String::from_utf16_lossy(&units).as_bytes())
    }
}

/// The byte order of the UTF-16 that opens with these bytes, if any does.
pub(super) fn utf16(start: &[u8]) -> Option<ByteOrder> {
    // With no byte-order mark, every second byte of a header is NUL.
    let (pairs, _) = start[..start.len().min(256)].as_chunks::<2>();
    let is_ascii = |unit| matches!(unit, 0x09..=0x0d | 0x20..=0x7e);
    let is_marked = |order: &ByteOrder| pairs.first().is_some_and(|&pair| order(pair) == 0xfeff);
    let fits = |order: &ByteOrder| 5 * pairs.iter().filter(|&&pair| is_ascii(order(pair))).count() > 4 * pairs.len();
    let orders: [ByteOrder; 2] = [u16::from_le_bytes, u16::from_be_bytes];
    orders.into_iter().find(is_marked).or_else(|| orders.into_iter().find(fits))
}

/// The text of a whole file, which may be gzipped.
pub(crate) fn decode_text(bytes: &[u8]) -> io::Result<String> {
    let bytes = gunzip(bytes)?;
    let mut utf8 = Vec::new();
    Transcoder::new(&bytes).feed(&bytes, |piece| io::Write::write_all(&mut utf8, piece))?;
    Ok(characters(&utf8).skip_while(|&character| character == '\u{feff}').collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf16_may_be_cut_anywhere() {
        let text = "\u{feff}power °C 🐍\n";
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for length in 1..6 {
            let (mut transcoder, mut utf8) = (Transcoder::new(&bytes), Vec::new());
            for piece in bytes.chunks(length) {
                transcoder.feed(piece, |piece| io::Write::write_all(&mut utf8, piece)).unwrap();
            }
            assert_eq!(utf8, text.as_bytes());
        }
    }
}
