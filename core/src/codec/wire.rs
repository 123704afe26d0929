//! Postcard values, one after another, in a slice. Running out of bytes gives `None`.

use serde::Deserialize;

/// The longest text that is written, in bytes. It keeps every record well inside a frame.
const MAX_TEXT: usize = 1024;

/// Writes from an offset in a buffer onwards.
pub(super) struct WireWriter<'a> {
    pub(super) buffer: &'a mut [u8],
    pub(super) at: usize,
}

impl WireWriter<'_> {
    #[inline]
    fn byte(&mut self, byte: u8) -> Option<()> {
        *self.buffer.get_mut(self.at)? = byte;
        self.at += 1;
        Some(())
    }

    /// All widths of integer are the same varint on the wire.
    #[inline]
    pub(super) fn unsigned(&mut self, number: impl Into<u64>) -> Option<()> {
        self.varint(number.into())
    }

    #[inline]
    pub(super) fn signed(&mut self, number: i64) -> Option<()> {
        self.varint(zigzag(number))
    }

    // Out of line where flash is scarce; it has some forty callers.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn varint(&mut self, mut number: u64) -> Option<()> {
        // postcard's own writer keeps a panic path when it is optimised for size.
        while number >= 0x80 {
            self.byte(number as u8 | 0x80)?;
            number >>= 7;
        }
        self.byte(number as u8)
    }

    pub(super) fn optional(&mut self, number: Option<impl Into<u64>>) -> Option<()> {
        self.unsigned(number.is_some())?;
        number.map_or(Some(()), |number| self.unsigned(number))
    }

    pub(super) fn optional_signed(&mut self, number: Option<i64>) -> Option<()> {
        self.optional(number.map(zigzag))
    }

    pub(super) fn text(&mut self, text: &str) -> Option<()> {
        let text = crate::slices::prefix(text, MAX_TEXT);
        self.varint(text.len() as u64)?;
        text.bytes().try_for_each(|byte| self.byte(byte))
    }
}

/// Reads from the front of a slice.
pub(super) struct WireReader<'a>(pub(super) &'a [u8]);

impl<'a> WireReader<'a> {
    #[inline]
    pub(super) fn next<T: Deserialize<'a>>(&mut self) -> Option<T> {
        let (value, rest) = postcard::take_from_bytes(self.0).ok()?;
        self.0 = rest;
        Some(value)
    }
}

#[inline]
pub(super) const fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline]
pub(super) const fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}
