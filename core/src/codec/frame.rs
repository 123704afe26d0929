//! The envelope of a chunk: sync bytes, a length that checks itself, and a CRC.

use crc::{CRC_32_ISO_HDLC, Crc, Table};

/// The format version that this release writes. It reads every version up to this.
pub const VERSION: u16 = 1;

/// The first bytes of a recording: the magic and [`VERSION`]. A stream that is joined midway can do without.
pub const HEADER: [u8; 10] = {
    let ([a, b, c, d, e, f, g, h], [low, high]) = (MAGIC, VERSION.to_le_bytes());
    [a, b, c, d, e, f, g, h, low, high]
};

/// The size of the largest frame, envelope included.
pub const MAX_FRAME: usize = 16 * 1024;

const MAGIC: [u8; 8] = *b"\x89GPULSE\n";
/// Bytes that UTF-8 never holds, so that no log is taken for a recording.
const SYNC: [u8; 2] = [0xF7, 0xC1];
pub(super) const HEAD_LEN: usize = 6;
pub(super) const CRC_LEN: usize = 4;

/// Sixteen tables are several times faster than one, and take 16 KiB, which only a large machine has to spare.
/// Their loop keeps a panic path, which the freestanding library must not have. Firmware does without any.
const CRC_TABLES: usize = if cfg!(target_os = "none") {
    0
} else if usize::BITS >= 64 && cfg!(panic = "unwind") {
    16
} else {
    1
};
static CRC: Crc<u32, Table<CRC_TABLES>> = Crc::<u32, Table<CRC_TABLES>>::new(&CRC_32_ISO_HDLC);

/// What some bytes begin with.
pub(super) enum Front<'a> {
    /// The file's header.
    Header { version: u16 },
    /// A sound frame, which takes `len` bytes.
    Frame { chunk: &'a [u8], len: usize },
    /// A sound head, with a chunk that fails its CRC.
    Damaged,
    /// Too few bytes to tell.
    Incomplete,
    /// None of these.
    Noise,
}

pub(super) fn front(bytes: &[u8]) -> Front<'_> {
    let could_start_with = |prefix: &[u8]| bytes.iter().zip(prefix).all(|(byte, wanted)| byte == wanted);
    if could_start_with(&SYNC) {
        frame_at(bytes).unwrap_or(Front::Incomplete)
    } else if could_start_with(&MAGIC) {
        let header = bytes.first_chunk::<{ HEADER.len() }>();
        header.map_or(Front::Incomplete, |&[.., low, high]| Front::Header { version: u16::from_le_bytes([low, high]) })
    } else {
        Front::Noise
    }
}

fn frame_at(bytes: &[u8]) -> Option<Front<'_>> {
    let (&[_, _, low, high, not_low, not_high], rest) = bytes.split_first_chunk::<HEAD_LEN>()?;
    let chunk_len = usize::from(u16::from_le_bytes([low, high]));
    let len = HEAD_LEN + chunk_len + CRC_LEN;
    if [low, high] != [!not_low, !not_high] || len > MAX_FRAME {
        return Some(Front::Noise);
    }
    let (chunk, rest) = rest.split_at_checked(chunk_len)?;
    let is_sound = u32::from_le_bytes(*rest.first_chunk()?) == CRC.checksum(chunk);
    Some(if is_sound { Front::Frame { chunk, len } } else { Front::Damaged })
}

/// Puts the envelope round the chunk that lies in `buffer` from [`HEAD_LEN`] to `end`, and returns the frame.
pub(super) fn seal(buffer: &mut [u8], end: usize) -> Option<&[u8]> {
    let frame = buffer.get_mut(..end.checked_add(CRC_LEN)?)?;
    let (head, rest) = frame.split_first_chunk_mut::<HEAD_LEN>()?;
    let (chunk, crc) = rest.split_last_chunk_mut::<CRC_LEN>()?;
    let [low, high] = u16::try_from(chunk.len()).ok()?.to_le_bytes();
    *head = [SYNC[0], SYNC[1], low, high, !low, !high];
    *crc = CRC.checksum(chunk).to_le_bytes();
    Some(frame)
}

/// Whether `start` begins with a recording's magic, or holds a sound frame anywhere, as when its beginning is lost.
///
/// Twice [`MAX_FRAME`] bytes are enough to find a frame behind a damaged one.
pub fn looks_like_recording(start: &[u8]) -> bool {
    let mut tails = (0..start.len()).filter_map(|at| start.get(at..));
    start.starts_with(&MAGIC) || tails.any(|tail| matches!(front(tail), Front::Frame { .. }))
}
