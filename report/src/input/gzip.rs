//! Inflating gzip as it comes. What lies before a cut or a damaged byte is kept.

use std::borrow::Cow;
use std::io::{self, Write};

use flate2::write::MultiGzDecoder;

pub(super) const MAGIC: &[u8] = &[0x1f, 0x8b];

/// A whole file, inflated if it is gzipped. A damaged one is an error.
pub(crate) fn gunzip(bytes: &[u8]) -> io::Result<Cow<'_, [u8]>> {
    if !bytes.starts_with(MAGIC) {
        return Ok(bytes.into());
    }
    let mut decoder = MultiGzDecoder::new(Vec::new());
    decoder.write_all(bytes)?;
    decoder.finish().map(Cow::Owned)
}

#[derive(Debug)]
pub(super) struct Gzip {
    decoder: MultiGzDecoder<Vec<u8>>,
    /// The decoder drops what it has inflated in a call that fails. So that the same is lost however the input is
    /// split, and little of it, it is always given blocks of one size.
    block: Vec<u8>,
    is_damaged: bool,
}

impl Gzip {
    const BLOCK_BYTES: usize = 4096;

    pub(super) fn new() -> Self {
        Self { decoder: MultiGzDecoder::new(Vec::new()), block: Vec::new(), is_damaged: false }
    }

    pub(super) fn feed<E>(&mut self, mut bytes: &[u8], mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        while let Some((head, rest)) = bytes.split_at_checked(Self::BLOCK_BYTES - self.block.len()) {
            self.block.extend_from_slice(head);
            self.inflate_block(&mut take)?;
            bytes = rest;
        }
        self.block.extend_from_slice(bytes);
        Ok(())
    }

    /// Gives the last bytes, and says whether the stream was whole.
    pub(super) fn finish<E>(mut self, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<bool, E> {
        self.inflate_block(&mut take)?;
        let is_whole = self.decoder.try_finish().is_ok() && !self.is_damaged;
        take(self.decoder.get_ref())?;
        Ok(is_whole)
    }

    fn inflate_block<E>(&mut self, take: &mut impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let mut rest = &self.block[..];
        while !rest.is_empty() && !self.is_damaged {
            // Each write gives a bounded amount, however well the stream is compressed.
            match self.decoder.write(rest) {
                Ok(taken @ 1..) => rest = &rest[taken..],
                _ => self.is_damaged = true,
            }
            take(self.decoder.get_ref())?;
            self.decoder.get_mut().clear();
        }
        self.block.clear();
        Ok(())
    }
}
