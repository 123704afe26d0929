use super::frame::{self, CRC_LEN, HEAD_LEN, MAX_FRAME};
use super::records::{self, SAMPLES};
use super::samples::Predictor;
use super::wire::WireWriter;
use crate::{Clock, Record, Sample, Sink, Time};

/// A record's kind, and its length as a varint that always takes two bytes, so that it can be filled in afterwards.
const PREFIX_LEN: usize = 3;

/// Whatever takes the frames of a [`Writer`]. Any closure over a `&[u8]` is one.
pub trait FrameSink {
    /// Takes one whole frame.
    fn frame(&mut self, frame: &[u8]);
}

impl<F: FnMut(&[u8])> FrameSink for F {
    fn frame(&mut self, frame: &[u8]) {
        self(frame);
    }
}

/// A [`Sink`] that packs records into frames, in the caller's buffer.
///
/// A frame goes out when the buffer is full and on [`flush`](Self::flush), which is best called about once a second.
/// Each starts with the latest [`Clock`]. Text is cut to 1,024 bytes. [`HEADER`](super::HEADER) is the caller's to write.
#[derive(Debug)]
pub struct Writer<B, O> {
    buffer: B,
    output: O,
    /// Where the chunk ends so far; [`HEAD_LEN`] when it is empty.
    end: usize,
    /// Where the last record begins, if it holds samples and so can take more.
    open_samples: Option<usize>,
    predictor: Predictor,
    clock: Option<Clock>,
    refused: u64,
}

impl<B: AsMut<[u8]>, O: FrameSink> Writer<B, O> {
    /// A writer whose frames are as large as `buffer`, or [`MAX_FRAME`]. 256 bytes do for records with short names.
    pub const fn new(buffer: B, output: O) -> Self {
        Self { buffer, output, end: HEAD_LEN, open_samples: None, predictor: Predictor::START, clock: None, refused: 0 }
    }

    /// Sends what has been written, if anything, as one frame.
    pub fn flush(&mut self) {
        if self.end > HEAD_LEN
            && let Some(frame) = frame::seal(self.buffer.as_mut(), self.end)
        {
            self.output.frame(frame);
        }
        self.clear();
    }

    /// Where the frames go.
    pub const fn output(&mut self) -> &mut O {
        &mut self.output
    }

    /// How many records were dropped because even an empty buffer was too small for them.
    pub const fn refused(&self) -> u64 {
        self.refused
    }

    fn clear(&mut self) {
        self.end = HEAD_LEN;
        self.open_samples = None;
        self.predictor = Predictor::START;
    }

    /// Writes a record at the start of a new chunk.
    #[cold]
    fn put_first(&mut self, record: &Record<'_>) {
        self.flush();
        let clock = self.clock.filter(|_| !matches!(record, Record::Clock(_)));
        if clock.map_or(Some(()), |clock| self.put(&Record::Clock(clock))).and_then(|()| self.put(record)).is_none() {
            self.refused = self.refused.saturating_add(1);
            self.clear();
        }
    }

    /// Appends a record, or returns `None` and leaves the chunk as it was, fit only to be flushed.
    fn put(&mut self, record: &Record<'_>) -> Option<()> {
        if let Record::Sample(sample) = record { self.put_sample(sample) } else { self.put_other(record) }
    }

    #[inline(never)] // So that its locals do not lie under a sample's.
    fn put_other(&mut self, record: &Record<'_>) -> Option<()> {
        let base = self.clock.map_or(Time::ZERO, |clock| clock.time);
        let mut out = room(self.buffer.as_mut(), self.end + PREFIX_LEN)?;
        let kind = records::put(record, base, &mut out)?;
        self.end = close_record(out, self.end, kind)?;
        self.open_samples = None;
        if let Record::Clock(clock) = record {
            self.clock = Some(*clock);
            self.predictor.set_time(clock.time);
        }
        Some(())
    }

    #[inline]
    fn put_sample(&mut self, sample: &Sample) -> Option<()> {
        let (start, at) = self.open_samples.map_or((self.end, self.end + PREFIX_LEN), |start| (start, self.end));
        let mut out = room(self.buffer.as_mut(), at)?;
        self.predictor.put(sample, &mut out)?;
        self.end = close_record(out, start, SAMPLES)?;
        self.open_samples = Some(start);
        Some(())
    }
}

/// The part of `buffer` that a chunk may fill.
#[inline]
fn room(buffer: &mut [u8], at: usize) -> Option<WireWriter<'_>> {
    let limit = buffer.len().min(MAX_FRAME).checked_sub(CRC_LEN)?;
    Some(WireWriter { buffer: buffer.get_mut(..limit)?, at })
}

/// Fills in the prefix of the record that begins at `start`, and returns where it ends.
#[inline]
fn close_record(out: WireWriter<'_>, start: usize, kind: u8) -> Option<usize> {
    let (prefix, fields) = out.buffer.get_mut(start..out.at)?.split_first_chunk_mut::<PREFIX_LEN>()?;
    *prefix = [kind, fields.len() as u8 | 0x80, (fields.len() >> 7) as u8];
    Some(out.at)
}

impl<B: AsMut<[u8]>, O: FrameSink> Sink for Writer<B, O> {
    fn record(&mut self, record: Record<'_>) {
        if self.end == HEAD_LEN || self.put(&record).is_none() {
            self.put_first(&record);
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        if self.end == HEAD_LEN || self.put_sample(&sample).is_none() {
            self.put_first(&Record::Sample(sample));
        }
    }

    fn flush(&mut self) {
        Self::flush(self);
    }
}
