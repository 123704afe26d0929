//! Writes a recording, and never waits for the disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

use gpulse_core::buffer::Spool;
use gpulse_core::codec::{HEADER, MAX_FRAME};
use gpulse_core::{Record, Sample, Sink};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

/// Hours of the default recording, or a second of 20,000 phases with the longest names. Pages that are never used cost
/// no memory.
const SPOOL_BYTES: usize = 8 << 20;
/// The most that is written in one call, so that slow progress can be told from none.
const SLICE_BYTES: usize = 1 << 20;
/// How long [`Recorder::finish`] waits for an output that takes nothing.
const TIMEOUT: Duration = Duration::from_secs(3);

/// A [`Sink`] that writes a recording from a thread of its own.
///
/// Each [`flush`](Sink::flush) hands over what has gathered. While the output stalls or fails, 8 to 16 MiB wait and
/// are tried again; past that, the newest chunks are dropped, and the recording says how many samples they held.
#[derive(Debug)]
pub struct Recorder {
    spool: Spool<Vec<u8>, Vec<u8>>,
    /// The one buffer that goes to the thread and back, while it is here. It holds what is still to be written.
    buffer: Option<Vec<u8>>,
    to_thread: SyncSender<Vec<u8>>,
    from_thread: Receiver<(Vec<u8>, io::Result<()>)>,
    thread: JoinHandle<()>,
    /// How many writes the thread has got through.
    writes: Arc<AtomicUsize>,
    error: Option<io::Error>,
    len: u64,
}

impl Recorder {
    /// Records to a new file. It is an error if there is one at `path` already.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::new(claim(File::create_new(path)?)?)
    }

    /// Records to any output.
    pub fn new(mut output: impl Write + Send + 'static) -> io::Result<Self> {
        let (to_thread, full) = sync_channel::<Vec<u8>>(1);
        let (replies, from_thread) = sync_channel(1);
        let writes = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&writes);
        let thread = std::thread::Builder::new().name("gpulse-writer".into()).spawn(move || {
            for mut buffer in full {
                let outcome = write_some(&mut output, &mut buffer, &counter);
                replies.send((buffer, outcome)).ok();
            }
        })?;
        let mut buffer = Vec::with_capacity(HEADER.len() + SPOOL_BYTES);
        buffer.extend(HEADER);
        let spool = Spool::new(vec![0; MAX_FRAME], vec![0; SPOOL_BYTES]);
        Ok(Self {
            spool,
            buffer: Some(buffer),
            to_thread,
            from_thread,
            thread,
            writes,
            error: None,
            len: HEADER.len() as u64,
        })
    }

    /// Why the latest write failed, if it did.
    pub fn error(&self) -> Option<&io::Error> {
        self.error.as_ref()
    }

    /// How many bytes have been handed to the output.
    pub fn bytes(&self) -> u64 {
        self.len
    }

    /// Writes what is left. It gives up on an output that fails, or that takes nothing for three seconds.
    pub fn finish(mut self) -> io::Result<()> {
        self.sync()?;
        drop(self.to_thread);
        self.thread.join().map_err(|_| io::Error::other("the output panicked"))
    }

    /// Waits until the output has every record so far. It gives up as [`finish`](Self::finish) does.
    pub(crate) fn sync(&mut self) -> io::Result<()> {
        let mut may_retry = true;
        loop {
            self.flush();
            if self.buffer.is_some() {
                return Ok(());
            }
            let writes = self.writes.load(Ordering::Relaxed);
            let (buffer, outcome) = match self.from_thread.recv_timeout(TIMEOUT) {
                Ok(reply) => reply,
                Err(_) if self.writes.load(Ordering::Relaxed) != writes => continue,
                Err(_) => return Err(io::Error::new(io::ErrorKind::TimedOut, "the output has stalled")),
            };
            self.buffer = Some(buffer);
            // The first failure may be an old one, from before there was room again.
            if outcome.is_err() && !std::mem::take(&mut may_retry) {
                return outcome;
            }
        }
    }
}

/// Locks a file against other recorders for as long as it is open. A file system that has no locks lets all through.
pub(crate) fn claim(file: File) -> io::Result<File> {
    match flock(&file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::WOULDBLOCK) => Err(io::Error::new(io::ErrorKind::AlreadyExists, "another recorder is writing it")),
        _ => Ok(file),
    }
}

/// Writes from the front of `bytes` until they are gone or the output fails, and leaves the rest.
fn write_some(output: &mut impl Write, bytes: &mut Vec<u8>, writes: &AtomicUsize) -> io::Result<()> {
    while !bytes.is_empty() {
        match output.write(&bytes[..bytes.len().min(SLICE_BYTES)]) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => {
                bytes.drain(..written);
                writes.fetch_add(1, Ordering::Relaxed);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    output.flush()
}

impl Sink for Recorder {
    fn record(&mut self, record: Record<'_>) {
        self.spool.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.spool.sample(sample);
    }

    fn flush(&mut self) {
        self.spool.flush();
        if let Ok((buffer, outcome)) = self.from_thread.try_recv() {
            self.buffer = Some(buffer);
            self.error = outcome.err();
        }
        let Some(buffer) = &mut self.buffer else { return };
        let pending = self.spool.pending();
        let taken = pending.len().min(buffer.capacity() - buffer.len());
        buffer.extend(&pending[..taken]);
        self.spool.consume(taken);
        self.len += taken as u64;
        if let Some(buffer) = self.buffer.take_if(|buffer| !buffer.is_empty()) {
            self.to_thread.send(buffer).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use gpulse_core::codec::Decoder;
    use gpulse_core::{Mark, Meaning, Metric, Series, Time};

    use super::*;

    /// A disk with this much room, and what it holds.
    #[derive(Clone, Default)]
    struct Disk(Arc<Mutex<(usize, Vec<u8>)>>);

    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let (room, content) = &mut *self.0.lock().unwrap();
            let taken = bytes.len().min(*room - content.len());
            content.extend(&bytes[..taken]);
            if taken == 0 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(taken) }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    fn record_a_hundred(disk: &Disk) -> Recorder {
        let mut recorder = Recorder::new(disk.clone()).unwrap();
        for n in 0..100 {
            recorder.sample(Sample::new(Time::from_us(n), Series::new(0, Metric::POWER, Meaning::Point), Ok(n)));
            recorder.flush();
        }
        recorder
    }

    #[test]
    fn nothing_is_lost_to_a_disk_that_was_full_for_a_while() {
        let disk = Disk(Arc::new(Mutex::new((25, Vec::new()))));
        let mut recorder = record_a_hundred(&disk);
        while recorder.error().is_none() {
            std::thread::yield_now();
            recorder.flush();
        }
        disk.0.lock().unwrap().0 = usize::MAX;
        recorder.finish().unwrap();

        let mut samples = 0;
        Decoder::new([0; 64]).feed(&disk.0.lock().unwrap().1, &mut |_: Record<'_>| samples += 1);
        assert_eq!(samples, 100);
    }

    #[test]
    fn one_flush_a_second_carries_20_000_phases_with_the_longest_names() {
        let disk = Disk(Arc::new(Mutex::new((usize::MAX, Vec::new()))));
        let (mut recorder, name) = (Recorder::new(disk.clone()).unwrap(), "x".repeat(255));
        for _second in 0..4 {
            (0..20_000).for_each(|id| recorder.record(Record::Mark(Mark::begin(Time::ZERO, 1, id, &name))));
            recorder.flush();
            recorder.buffer = Some(recorder.from_thread.recv().unwrap().0);
            assert_eq!(recorder.spool.pending().len(), 0);
        }
        assert!(disk.0.lock().unwrap().1.len() > 4 * 20_000 * name.len());
    }

    #[test]
    fn a_disk_that_stays_full_is_an_error() {
        assert_eq!(record_a_hundred(&Disk::default()).finish().unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
