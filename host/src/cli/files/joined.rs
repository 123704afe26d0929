//! Finds the recordings in a file that `cat` has made of several.

use std::io::{self, BufRead, BufReader, Read};

use gpulse_core::codec::HEADER;

/// How every recording starts, whatever its version.
pub(super) const MAGIC: &[u8] = HEADER.split_at(8).0;
/// A file of more recordings than this is read as it is.
const MAX_RECORDINGS: usize = 10_000;

/// The offset of each recording, if `bytes` start with one and hold several.
pub(super) fn starts(bytes: impl Read) -> io::Result<Option<Vec<u64>>> {
    let mut bytes = BufReader::with_capacity(64 << 10, bytes);
    if !bytes.fill_buf()?.starts_with(MAGIC) {
        return Ok(None);
    }
    let (mut starts, mut offset) = (Vec::new(), 0);
    while let skipped @ 1.. = bytes.skip_until(MAGIC[0])? {
        let mut matched = 1;
        while matched < MAGIC.len() && bytes.fill_buf()?.first() == Some(&MAGIC[matched]) {
            bytes.consume(1);
            matched += 1;
        }
        let start = offset + skipped as u64 - 1;
        starts.extend((matched == MAGIC.len()).then_some(start));
        offset = start + matched as u64;
        if starts.len() > MAX_RECORDINGS {
            return Ok(None);
        }
    }
    Ok(Some(starts).filter(|starts| starts.len() > 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_is_found_right_after_what_only_begins_like_one() {
        let bytes = [&HEADER[..], b"\x89GPU", &HEADER, b"\x89", &HEADER, b"\x89GPULSE"].concat();
        assert_eq!(starts(&bytes[..]).unwrap(), Some(vec![0, 14, 25]));
        assert_eq!(starts(&bytes[..14]).unwrap(), None);
        assert_eq!(starts(&bytes[1..]).unwrap(), None);
    }
}
