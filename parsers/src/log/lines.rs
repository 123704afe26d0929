//! From pieces of any size to whole, clean lines. A line ends with LF, CRLF or CR.

use alloc::string::String;
use alloc::vec::Vec;

use super::clean::{clean, plain};
use super::outcome::{Limit, LogError};

#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub(super) text: &'a str,
    pub(super) number: u64,
    /// False for a last line that has no line end, and so may have been cut.
    pub(super) is_terminated: bool,
}

/// A [`Line`] that is kept for later.
#[derive(Debug)]
pub(super) struct OwnedLine {
    pub(super) text: String,
    pub(super) number: u64,
    pub(super) is_terminated: bool,
}

impl From<Line<'_>> for OwnedLine {
    fn from(Line { text, number, is_terminated }: Line<'_>) -> Self {
        Self { text: text.into(), number, is_terminated }
    }
}

impl OwnedLine {
    pub(super) fn as_line(&self) -> Line<'_> {
        Line { text: &self.text, number: self.number, is_terminated: self.is_terminated }
    }
}

#[derive(Debug, Default)]
pub(super) struct Lines {
    /// The start of a line whose end has not come, without its NULs: a sparse file may hold gigabytes of them.
    partial: Vec<u8>,
    cleaned: String,
    finished: u64,
    /// Whether the last line ended with a CR, to which the next LF belongs.
    follows_cr: bool,
    /// How many NULs have come since the last other byte.
    nuls: usize,
}

impl Lines {
    /// So many NULs are what a crash leaves in place of a line's end. Fewer are UTF-16 that was appended.
    const NULS_THAT_END_A_LINE: usize = 4;

    #[inline]
    pub(super) fn feed(
        &mut self,
        bytes: &[u8],
        mut take: impl FnMut(Line<'_>) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        let mut rest = bytes;
        while !rest.is_empty() {
            let (text, after) = rest.split_at(memchr::memchr(0, rest).unwrap_or(rest.len()));
            if let Some(first) = text.first() {
                let follows_hole = core::mem::take(&mut self.nuls) >= Self::NULS_THAT_END_A_LINE;
                if follows_hole && !self.partial.is_empty() && !b"\r\n".contains(first) {
                    self.finish(&mut take)?;
                    self.partial.clear();
                }
                self.feed_text(text, &mut take)?;
            }
            let nuls = after.iter().take_while(|&&byte| byte == 0).count();
            self.nuls = self.nuls.saturating_add(nuls);
            rest = &after[nuls..];
        }
        Ok(())
    }

    /// Takes bytes that hold no NUL.
    #[inline]
    fn feed_text(
        &mut self,
        bytes: &[u8],
        take: &mut impl FnMut(Line<'_>) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        let (mut start, plain) = (0, plain(bytes));
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let (mut raw, mut text) = (&bytes[start..end], plain.and_then(|plain| plain.get(start..end)));
            start = end + 1;
            if !self.partial.is_empty() || raw.len() > Limit::LineBytes.most() {
                self.hold(raw)?;
                raw = &self.partial;
                text = None;
            }
            // CR CR LF is what Python's csv module writes on Windows, and still one line end.
            if !(self.follows_cr && raw.is_empty()) {
                self.finished += 1;
                let text = text.unwrap_or_else(|| clean(raw, &mut self.cleaned));
                take(Line { text, number: self.finished, is_terminated: true })?;
            }
            self.follows_cr = bytes[end] == b'\r';
            self.partial.clear();
        }
        self.hold(&bytes[start..])
    }

    pub(super) fn finish(&mut self, take: impl FnOnce(Line<'_>) -> Result<(), LogError>) -> Result<(), LogError> {
        take(Line { text: clean(&self.partial, &mut self.cleaned), number: self.finished + 1, is_terminated: false })
    }

    fn hold(&mut self, bytes: &[u8]) -> Result<(), LogError> {
        Limit::LineBytes.check(self.partial.len() + bytes.len()).map_err(|limit| limit.passed_at(self.finished + 1))?;
        self.partial.extend_from_slice(bytes);
        Ok(())
    }
}
