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

#[derive(Debug, Default)]
pub(super) struct Lines {
    /// The start of a line whose end has not come, without its NULs: a sparse file may hold gigabytes of them.
    partial: Vec<u8>,
    cleaned: String,
    finished: u64,
    /// Whether the last line ended with a CR, to which the next LF belongs.
    follows_cr: bool,
}

impl Lines {
    #[inline]
    pub(super) fn feed(
        &mut self,
        bytes: &[u8],
        mut take: impl FnMut(Line<'_>) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        let (mut start, plain) = (0, plain(bytes));
        for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            let (mut raw, mut text) = (&bytes[start..end], plain.and_then(|plain| plain.get(start..end)));
            start = end + 1;
            if !self.partial.is_empty() || raw.len() > Limit::LineBytes.most() || raw.first() == Some(&0) {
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
        for piece in bytes.split(|&byte| byte == 0).filter(|piece| !piece.is_empty()) {
            let length = self.partial.len() + piece.len();
            Limit::LineBytes.check(length).map_err(|limit| limit.passed_at(self.finished + 1))?;
            self.partial.extend_from_slice(piece);
        }
        Ok(())
    }
}
