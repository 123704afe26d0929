use crate::codec::{FrameSink, Writer};
use crate::{Dropped, Loss, Record, Sample, Sink, Time};

/// A [`Sink`] that holds frames until a slow output, such as a disk or a serial line, can take them.
///
/// When it is full it drops the newest frame whole. The samples and marks in it are counted, and the counts go into
/// the stream as [`Loss`] records once there is room.
///
/// ```
/// use gpulse_core::buffer::Spool;
/// use gpulse_core::{Meaning, Metric, Sample, Series, Sink, Time};
///
/// let mut spool = Spool::new([0; 64], [0; 256]);
/// spool.sample(Sample::new(Time::ZERO, Series::new(0, Metric::POWER, Meaning::Point), Ok(81_980)));
/// spool.flush();
/// let sent = spool.pending().len();
/// spool.consume(sent);
/// assert!(sent > 0 && spool.pending().is_empty());
/// ```
#[derive(Debug)]
pub struct Spool<C, Q> {
    writer: Writer<C, FrameQueue<Q>>,
    /// The time of the latest clock record, to date a loss by.
    time: Time,
}

#[derive(Debug)]
struct FrameQueue<Q> {
    bytes: Q,
    len: usize,
    /// What the chunk that is being written stands for, earlier losses included.
    in_chunk: Count,
    unreported: Count,
}

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    samples: u64,
    marks: u64,
}

impl Count {
    fn add(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.marks = self.marks.saturating_add(other.marks);
    }

    fn of(record: &Record<'_>) -> Self {
        let (samples, marks) = match *record {
            Record::Sample(_) => (1, 0),
            Record::Mark(_) => (0, 1),
            Record::Loss(Loss { what: Dropped::Samples, count, .. }) => (count, 0),
            Record::Loss(Loss { what: Dropped::Marks, count, .. }) => (0, count),
            _ => (0, 0),
        };
        Self { samples, marks }
    }
}

impl<Q: AsMut<[u8]>> FrameSink for FrameQueue<Q> {
    fn frame(&mut self, frame: &[u8]) {
        let count = core::mem::take(&mut self.in_chunk);
        match self.bytes.as_mut().get_mut(self.len..).and_then(|free| free.get_mut(..frame.len())) {
            Some(room) => {
                room.copy_from_slice(frame);
                self.len += frame.len();
            }
            None => self.unreported.add(count),
        }
    }
}

impl<C: AsMut<[u8]>, Q: AsMut<[u8]>> Spool<C, Q> {
    /// A spool that builds each frame in `chunk`, as a [`Writer`] does, and keeps whole frames in `queue`.
    pub fn new(chunk: C, queue: Q) -> Self {
        let queue = FrameQueue { bytes: queue, len: 0, in_chunk: Count::default(), unreported: Count::default() };
        Self { writer: Writer::new(chunk, queue), time: Time::ZERO }
    }

    /// The bytes that wait to be sent.
    pub fn pending(&mut self) -> &[u8] {
        let queue = self.writer.output();
        queue.bytes.as_mut().get(..queue.len).unwrap_or_default()
    }

    /// Lets go of the first `sent` of the [`pending`](Self::pending) bytes.
    pub fn consume(&mut self, sent: usize) {
        let queue = self.writer.output();
        if let Some(pending) = queue.bytes.as_mut().get_mut(..queue.len) {
            let sent = sent.min(pending.len());
            crate::slices::drop_front(pending, sent);
            queue.len -= sent;
        }
    }
}

impl<C: AsMut<[u8]>, Q: AsMut<[u8]>> Sink for Spool<C, Q> {
    fn record(&mut self, record: Record<'_>) {
        if let Record::Clock(clock) = record {
            self.time = clock.time;
        }
        self.writer.record(record);
        self.writer.output().in_chunk.add(Count::of(&record));
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.writer.sample(sample);
        self.writer.output().in_chunk.samples += 1;
    }

    fn flush(&mut self) {
        let Count { samples, marks } = core::mem::take(&mut self.writer.output().unreported);
        for (what, count) in [(Dropped::Samples, samples), (Dropped::Marks, marks)] {
            if count > 0 {
                self.record(Record::Loss(Loss::new(self.time, what, count)));
            }
        }
        self.writer.flush();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::Decoder;
    use crate::{Meaning, Metric, Series};

    #[test]
    fn samples_offered_are_those_read_plus_those_counted_as_lost() {
        let (mut spool, mut sent) = (Spool::new([0; 64], [0; 200]), Vec::new());
        let mut send = |spool: &mut Spool<_, _>| {
            sent.extend_from_slice(spool.pending());
            spool.consume(usize::MAX);
        };
        for n in 0..1000 {
            spool.sample(Sample::new(Time::from_us(n * n), Series::new(0, Metric::POWER, Meaning::Point), Ok(n * 77)));
            if n % 30 == 0 {
                spool.flush();
            }
            if n % 300 == 0 {
                send(&mut spool);
            }
        }
        send(&mut spool);
        spool.flush();
        send(&mut spool);

        let (mut read, mut lost) = (0, 0);
        let mut count = |record: Record<'_>| match record {
            Record::Loss(loss) => lost += loss.count,
            _ => read += 1,
        };
        let mut decoder = Decoder::new([0; 64]);
        decoder.feed(&sent, &mut count);
        assert_eq!(decoder.finish(&mut count).damaged, 0);
        assert!(lost > 0 && read > 0);
        assert_eq!(read + lost, 1000);
    }
}
