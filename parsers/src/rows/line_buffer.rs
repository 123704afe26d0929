//! From pieces of any size to lines, in fixed space.

/// The start of a line whose end has not come. A line ends with LF, CRLF or CR.
#[derive(Debug)]
pub(super) struct LineBuffer<const N: usize> {
    bytes: heapless::Vec<u8, N>,
    has_overflowed: bool,
    /// Whether the last line ended with a CR, to which the next LF belongs.
    follows_cr: bool,
    finished: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Line<'a> {
    pub(super) number: u64,
    pub(super) text: &'a str,
    /// The capacity that it is longer than, if any. Then `text` is only its start.
    pub(super) exceeds: Option<usize>,
}

impl<const N: usize> LineBuffer<N> {
    pub(super) const fn new() -> Self {
        Self { bytes: heapless::Vec::new(), has_overflowed: false, follows_cr: false, finished: 0 }
    }

    pub(super) fn feed(&mut self, mut bytes: &[u8], mut take: impl FnMut(Line<'_>)) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            self.append(&bytes[..end]);
            if !(self.follows_cr && self.bytes.is_empty()) {
                self.end_line(&mut take);
            }
            self.follows_cr = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        self.append(bytes);
    }

    /// Gives `take` what has come since the last line end.
    pub(super) fn end_line<T>(&mut self, take: impl FnOnce(Line<'_>) -> T) -> T {
        self.finished += 1;
        let exceeds = core::mem::take(&mut self.has_overflowed).then_some(N);
        let taken = take(Line { number: self.finished, text: printable(&mut self.bytes), exceeds });
        self.bytes.clear();
        taken
    }

    fn append(&mut self, bytes: &[u8]) {
        let fitting = bytes.len().min(N - self.bytes.len());
        self.has_overflowed |= fitting < bytes.len();
        _ = self.bytes.extend_from_slice(&bytes[..fitting]);
    }
}

/// A line as text, with `?` for control characters and for what is not UTF-8, as when pmon cuts a name short.
fn printable(bytes: &mut [u8]) -> &str {
    for byte in bytes.iter_mut() {
        *byte = if byte.is_ascii_control() && *byte != b'\t' { b'?' } else { *byte };
    }
    if !bytes.is_ascii() {
        let mut start = 0;
        while let Err(error) = str::from_utf8(&bytes[start..]) {
            start += error.valid_up_to();
            bytes[start] = b'?';
        }
    }
    str::from_utf8(bytes).unwrap_or_default().trim_start_matches('\u{feff}')
}
