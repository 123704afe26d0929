use super::frame::{self, Front, HEADER};
use super::records::{self, SAMPLES};
use super::samples::Predictor;
use super::wire::WireReader;
use crate::{Boundary, Clock, Record, Sink, Time};

/// What a [`Decoder`] has met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Chunks that were read whole.
    pub chunks: u64,
    /// Chunks that were damaged or cut. A stretch of bytes in which none can be made out counts as one.
    pub damaged: u64,
    /// Records and samples from a later release, which were skipped.
    pub unknown: u64,
    /// The format version, if there was a header.
    pub version: Option<u16>,
}

/// Turns a recording's bytes, in pieces of any size, into records. After damage it finds the next sound frame.
#[derive(Debug)]
pub struct Decoder<B> {
    buffer: B,
    /// How many bytes wait at the start of the buffer.
    held: usize,
    scanner: Scanner,
}

impl<B: AsMut<[u8]>> Decoder<B> {
    /// A decoder that gathers frames in `buffer`. With less than [`MAX_FRAME`](super::MAX_FRAME) bytes of it, a frame
    /// that does not fit counts as damaged.
    pub fn new(buffer: B) -> Self {
        Self { buffer, held: 0, scanner: Scanner::default() }
    }

    /// Takes the next bytes, and gives `sink` the records of each frame that they complete.
    pub fn feed(&mut self, mut bytes: &[u8], sink: &mut (impl Sink + ?Sized)) {
        while let Some(free) = self.buffer.as_mut().get_mut(self.held..) {
            let taken = free.iter_mut().zip(bytes).map(|(to, &byte)| *to = byte).count();
            if taken == 0 {
                break;
            }
            bytes = bytes.get(taken..).unwrap_or_default();
            self.held += taken;
            self.scan(false, sink);
        }
    }

    /// Says that no more bytes will come, and returns the totals. The decoder can then start on another stream.
    pub fn finish(&mut self, sink: &mut (impl Sink + ?Sized)) -> Tally {
        self.scan(true, sink);
        core::mem::take(&mut self.scanner).tally
    }

    fn scan(&mut self, is_last: bool, sink: &mut (impl Sink + ?Sized)) {
        let buffer = self.buffer.as_mut();
        let capacity = buffer.len();
        let Some(held) = buffer.get_mut(..self.held) else { return };
        // Nothing is worth waiting for once the stream has ended, or when it fills the buffer.
        let left = self.scanner.scan(held, if is_last { 0 } else { capacity }, sink).len();
        if let Some(used) = held.len().checked_sub(left).filter(|&used| used > 0) {
            crate::slices::drop_front(held, used);
        }
        self.held = left;
    }
}

#[derive(Debug, Default)]
struct Scanner {
    tally: Tally,
    is_in_damage: bool,
}

impl Scanner {
    /// Reads all that it can, and returns the start of an incomplete frame, which is shorter than `wait_below`.
    fn scan<'a>(&mut self, mut bytes: &'a [u8], wait_below: usize, sink: &mut (impl Sink + ?Sized)) -> &'a [u8] {
        while !bytes.is_empty() {
            let was_in_damage = core::mem::take(&mut self.is_in_damage);
            let used = match frame::front(bytes) {
                Front::Header { version } => {
                    if self.tally.chunks > 0 {
                        sink.boundary(Boundary::NewFile);
                    }
                    self.tally.version = Some(version);
                    HEADER.len()
                }
                Front::Frame { chunk, len } => {
                    match read_chunk(chunk, &mut self.tally.unknown, sink) {
                        Some(()) => self.tally.chunks += 1,
                        None => self.note_damage(sink),
                    }
                    len
                }
                Front::Incomplete if bytes.len() < wait_below => {
                    self.is_in_damage = was_in_damage;
                    break;
                }
                front => {
                    if !was_in_damage || matches!(front, Front::Damaged) {
                        self.note_damage(sink);
                    }
                    self.is_in_damage = true;
                    1
                }
            };
            bytes = bytes.get(used..).unwrap_or_default();
        }
        bytes
    }

    fn note_damage(&mut self, sink: &mut (impl Sink + ?Sized)) {
        self.tally.damaged += 1;
        sink.boundary(Boundary::Damage);
    }
}

/// The offset of the first sound frame in `bytes` that starts with a clock, and that clock.
#[doc(hidden)]
pub fn find_clock(bytes: &[u8]) -> Option<(usize, Clock)> {
    (0..bytes.len()).find_map(|offset| {
        let Front::Frame { chunk, .. } = frame::front(bytes.get(offset..)?) else { return None };
        let mut input = WireReader(chunk);
        let (kind, mut fields) = (input.next()?, WireReader(input.next()?));
        let Record::Clock(clock) = records::take(kind, Time::ZERO, &mut fields)?? else { return None };
        Some((offset, clock))
    })
}

/// Gives `sink` the records of one chunk, up to the first that is malformed.
fn read_chunk(chunk: &[u8], unknown: &mut u64, sink: &mut (impl Sink + ?Sized)) -> Option<()> {
    let (mut input, mut predictor, mut base) = (WireReader(chunk), Predictor::START, Time::ZERO);
    while !input.0.is_empty() {
        let (kind, mut fields) = (input.next()?, WireReader(input.next()?));
        if kind == SAMPLES {
            while !fields.0.is_empty() {
                match predictor.take(&mut fields)? {
                    Some(sample) => sink.sample(sample),
                    None => *unknown += 1,
                }
            }
        } else if let Some(record) = records::take(kind, base, &mut fields)? {
            if let Record::Clock(clock) = record {
                base = clock.time;
                predictor.set_time(base);
            }
            sink.record(record);
        } else {
            *unknown += 1;
        }
    }
    Some(())
}
