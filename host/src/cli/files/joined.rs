//! Finds the recordings in a file that `cat` has made of several.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use gpulse_core::codec::HEADER;
use gpulse_core::{Boundary, Observation, Record, Sample, Sink, Time};
use gpulse_report::input::{Head, HeadReader};

/// Enough of a file's start to tell its [`Packing`].
pub(super) const START_BYTES: u64 = 4096;
/// How every recording starts, whatever its version.
const MAGIC: &[u8] = HEADER.split_at(8).0;
/// A file of more recordings than this is read as it is.
const MAX_RECORDINGS: usize = 10_000;

/// How a file holds its recordings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    Plain,
    Gzip,
}

impl Packing {
    /// `None` if the file that has this `start` is no recording.
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        [Self::Plain, Self::Gzip].into_iter().find(|packing| {
            let mut magic = [0; MAGIC.len()];
            packing.unpack(start).read_exact(&mut magic).is_ok() && magic == MAGIC
        })
    }

    pub(super) fn unpack<'a>(self, bytes: impl BufRead + 'a) -> Box<dyn Read + 'a> {
        match self {
            Self::Plain => Box::new(bytes),
            Self::Gzip => Box::new(MultiGzDecoder::new(bytes)),
        }
    }
}

/// The offset of each recording, if `bytes` hold several.
pub(super) fn starts(bytes: impl Read) -> io::Result<Option<Vec<u64>>> {
    let mut bytes = BufReader::with_capacity(64 << 10, bytes);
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

/// A sink that sees whether the recordings of one file come in the order in which separate files are read.
#[derive(Debug, Default)]
pub(super) struct OrderCheck {
    previous: Option<Head>,
    current: HeadReader,
    is_out_of_order: bool,
}

impl OrderCheck {
    pub(super) fn warning(mut self) -> Option<String> {
        self.boundary(Boundary::NewFile);
        let warning = "it joins recordings out of order, so a phase or a gap that crosses from one to the next may \
                       have wrong figures; give the recordings as separate files";
        self.is_out_of_order.then(|| warning.to_owned())
    }
}

impl Sink for OrderCheck {
    fn record(&mut self, record: Record<'_>) {
        if let Record::Clock(_) | Record::Origin(_) = record {
            self.current.record(record);
        }
    }

    fn sample(&mut self, _: Sample) {}

    fn row(&mut self, _: Time, _: u16, _: &[Observation]) {}

    fn boundary(&mut self, boundary: Boundary) {
        if boundary == Boundary::NewFile {
            let head = std::mem::take(&mut self.current).finish();
            // One that was cut before its first chunk has no place in the order.
            if !head.is_log {
                self.is_out_of_order |= self.previous.as_ref().is_some_and(|previous| *previous > head);
                self.previous = Some(head);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_is_found_right_after_what_only_begins_like_one() {
        let bytes = [&HEADER[..], b"\x89GPU", &HEADER, b"\x89", &HEADER, b"\x89GPULSE"].concat();
        assert_eq!(starts(&bytes[..]).unwrap(), Some(vec![0, 14, 25]));
        assert_eq!(starts(&bytes[..14]).unwrap(), None);
        assert_eq!([&bytes[..], &bytes[1..]].map(Packing::of), [Some(Packing::Plain), None]);
    }
}
