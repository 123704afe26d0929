//! The reading side: from a ring to a stream of records.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use gpulse_core::{Dropped, Edge, Loss, Mark, Record, Sample, Sink, Time};

use super::device::Directory;
use super::entry::Entry;
use super::ring::{Reader, Ring, TIMEOUT_US};
use super::{PhaseId, process};
use crate::clock;

/// Takes marks from shared memory, and gives them to a [`Sink`].
///
/// It has no thread, and costs one page of memory until someone marks. Nothing of it outlives its users, even after
/// `kill -9`. Drain it about once a second, or let [`WithMarks`] do that.
///
/// ```
/// use gpulse::marks::{self, Collector};
/// use gpulse_core::Record;
///
/// let collector = Collector::for_this_process()?;
/// drop(marks::phase("load"));
///
/// let mut marks = 0;
/// collector.finish(&mut |record: Record<'_>| marks += usize::from(matches!(record, Record::Mark(_))));
/// assert_eq!(marks, 2);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Collector {
    ring: Arc<Ring>,
    reader: Reader,
    gpus: Directory,
    by_name: ByName,
    started: Time,
    pid: u32,
}

impl Collector {
    /// Collects from the processes that are given its [`environment`](Self::environment).
    pub fn new() -> io::Result<Self> {
        Ok(Self::of(Arc::new(Ring::create()?)))
    }

    /// Also collects from this process, and from those that it forks. Other collectors still get those marks.
    pub fn for_this_process() -> io::Result<Self> {
        process::own_ring().map(Self::of)
    }

    fn of(ring: Arc<Ring>) -> Self {
        Self {
            reader: Reader::open(&ring),
            ring,
            gpus: Directory::new(),
            by_name: ByName::default(),
            started: clock::now(),
            pid: std::process::id(),
        }
    }

    /// The name and value of the variable that leads a job's marks here, and on to any recorder around this one.
    pub fn environment(&self) -> (&'static str, String) {
        let address = self.ring.address();
        let inherited = std::env::var(process::VARIABLE).unwrap_or_default();
        let others = inherited.split(',').filter(|other| !other.is_empty() && *other != address);
        (process::VARIABLE, others.chain([&*address]).collect::<Vec<_>>().join(","))
    }

    /// Learns from the stream that the marks will join: a phase's GPU is looked up among those declared so far.
    pub fn observe(&mut self, record: Record<'_>) {
        match record {
            Record::Origin(origin) if !origin.replay => self.gpus.note_sources(origin.source),
            Record::Gpu(gpu) => self.gpus.declare(&gpu),
            _ => {}
        }
    }

    /// Says where sysfs is, from which ROCm's order of the GPUs is read.
    pub(crate) fn with_sysfs(mut self, sysfs: std::path::PathBuf) -> Self {
        self.gpus.sysfs = sysfs;
        self
    }

    /// Gives `sink` the marks made since the last call, and a [`Loss`] if any were dropped. It never waits.
    pub fn drain(&mut self, sink: &mut impl Sink) {
        self.drain_as_of(clock::now(), sink);
    }

    /// Drains for the last time. If a writer is in the middle of a mark, it waits a moment for that.
    pub fn finish(mut self, sink: &mut impl Sink) {
        self.drain(sink);
        if self.reader.is_waiting() {
            std::thread::sleep(Duration::from_millis(20));
        }
        // One turn may wait behind another, and each has its own timeout.
        for share in 1..=2 {
            if self.reader.is_waiting() {
                self.drain_as_of(clock::now().plus(share * TIMEOUT_US), sink);
            }
        }
    }

    fn drain_as_of(&mut self, now: Time, sink: &mut impl Sink) {
        let mut latest = self.started;
        let lost = self.reader.read(&self.ring, now, |entry| {
            if entry.time > latest {
                latest = latest.max(clock::now());
            }
            let gpu = self.gpus.find(entry.device);
            let id = if entry.id == PhaseId::NONE { self.by_name.pair(&entry, gpu) } else { entry.id.serial() };
            // A time that cannot be true must not stretch the recording.
            let mut mark = Mark::begin(entry.time.clamp(self.started, latest), entry.id.pid(), id, entry.name);
            mark.edge = entry.edge;
            mark.items = entry.items;
            mark.gpu = gpu.filter(|_| entry.edge == Edge::Begin);
            sink.record(Record::Mark(mark));
        });
        if lost > 0 {
            sink.record(Record::Loss(Loss::new(clock::now(), Dropped::Marks, lost)));
        }
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        // A forked child's copy must leave the parent's ring open.
        if self.pid == std::process::id() {
            self.ring.close();
        }
    }
}

/// The open phases of `gpulse mark`, whose ends know only a name. Their writer is 0.
#[derive(Debug, Default)]
struct ByName {
    open: VecDeque<(String, Option<u16>, u64)>,
    serial: u64,
}

impl ByName {
    /// Past this many, the oldest is left open for good.
    const CAPACITY: usize = 4096;

    /// The id for a mark. An end takes that of the latest begin of its name, on its GPU if it gives one.
    fn pair(&mut self, entry: &Entry<'_>, gpu: Option<u16>) -> u64 {
        self.serial += 1;
        if entry.edge == Edge::Begin {
            if self.open.len() == Self::CAPACITY {
                self.open.pop_front();
            }
            self.open.push_back((entry.name.to_owned(), gpu, self.serial));
            return self.serial;
        }
        let exact = self.open.iter().rposition(|(name, tie, _)| name == entry.name && *tie == gpu);
        let loose = || self.open.iter().rposition(|(name, tie, _)| name == entry.name && tie.and(gpu).is_none());
        exact.or_else(loose).and_then(|index| self.open.remove(index)).map_or(self.serial, |(_, _, id)| id)
    }
}

/// A [`Sink`] that adds a [`Collector`]'s marks to the stream that passes through it, ahead of each watermark and flush.
#[derive(Debug)]
pub struct WithMarks<S> {
    collector: Collector,
    sink: S,
}

impl<S: Sink> WithMarks<S> {
    /// Wraps `sink`.
    pub fn new(collector: Collector, sink: S) -> Self {
        Self { collector, sink }
    }

    /// The sink inside, once it has been given the marks made so far.
    pub fn drained(&mut self) -> &mut S {
        self.collector.drain(&mut self.sink);
        &mut self.sink
    }

    /// Takes the last marks, and hands the sink back.
    pub fn finish(mut self) -> S {
        self.collector.finish(&mut self.sink);
        self.sink
    }
}

impl<S: Sink> Sink for WithMarks<S> {
    fn record(&mut self, record: Record<'_>) {
        self.collector.observe(record);
        if matches!(record, Record::Watermark(_)) {
            self.collector.drain(&mut self.sink);
        }
        self.sink.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.sink.sample(sample);
    }

    fn flush(&mut self) {
        self.drained().flush();
    }
}
