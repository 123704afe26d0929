//! What an input is, going by its first bytes. Which kind of log a text is, the log's parser finds out line by line.

use gpulse_core::codec::{MAX_FRAME, looks_like_recording};

use super::{gzip, text};

/// This many bytes always settle it: they hold a whole frame of a recording whose beginning is lost.
pub(super) const ENOUGH: usize = 2 * MAX_FRAME;

/// This many settle it for most inputs, so that a log that is still being written to a pipe is not held up.
pub(super) const SHORT_PREFIX: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Container {
    Gzip,
    Recording,
    Text,
    Tar,
    /// Something that we know by this name, and do not open.
    Foreign(&'static str),
    /// Anything else that is not text.
    Binary,
}

/// What an input is that starts with these bytes, if more of them could not change the answer.
pub(super) fn early(start: &[u8]) -> Option<Container> {
    by_short_prefix(start.get(..SHORT_PREFIX)?).or_else(|| (start.len() >= ENOUGH).then(|| container(start)))
}

/// What an input is, given [`ENOUGH`] of it or all that there is.
pub(super) fn container(start: &[u8]) -> Container {
    // A terminal's transcript has NULs, backspaces and escapes, but hardly any other controls.
    let is_strange = |byte: &&u8| matches!(byte, 0x01..=0x06 | 0x0e..=0x1a | 0x1c..=0x1f);
    match by_short_prefix(start.get(..SHORT_PREFIX).unwrap_or(start)) {
        Some(container) => container,
        None if start.get(257..262) == Some(b"ustar") => Container::Tar,
        None if looks_like_recording(start) => Container::Recording,
        None if 20 * start.iter().filter(is_strange).count() > start.len() => Container::Binary,
        None => Container::Text,
    }
}

fn by_short_prefix(start: &[u8]) -> Option<Container> {
    Some(match start {
        _ if start.starts_with(gzip::MAGIC) => Container::Gzip,
        [b'P', b'K', 3, 4, ..] => Container::Foreign("a zip archive or a spreadsheet's workbook"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Container::Foreign("an Excel workbook"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Container::Foreign("compressed with zstd"),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Container::Foreign("compressed with xz"),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', ..] => Container::Foreign("compressed with bzip2"),
        _ if start.iter().all(is_text) || text::utf16(start).is_some() => Container::Text,
        _ if looks_like_recording(start) => Container::Recording,
        _ => return None,
    })
}

fn is_text(byte: &u8) -> bool {
    !byte.is_ascii_control() || byte.is_ascii_whitespace()
}
