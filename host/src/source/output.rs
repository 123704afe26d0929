//! How a source hands over its readings, with the book-keeping that all sources share.

use gpulse_core::{
    Absence, Dropped, Event, EventKind, Loss, Meaning, Metric, MetricSet, Process, Reading, Record, Sample, Series,
    Sink, Time,
};

use crate::procfs::{self, Stat};

/// The processes on one GPU, in order of pid.
#[derive(Debug)]
pub(crate) struct Residents(Vec<Resident>);

#[derive(Debug)]
struct Resident {
    pid: u32,
    /// The metrics that have had a sample, and so need one that says it has gone.
    metrics: MetricSet,
    /// Whether it has been mentioned since the last complete list.
    is_present: bool,
    needs_declaring: bool,
}

impl Residents {
    /// Samples of further processes are counted as dropped. Pages that are never used cost no memory.
    const CAPACITY: usize = 4096;

    pub(crate) fn new() -> Self {
        Self(Vec::with_capacity(Self::CAPACITY))
    }

    /// Has each process looked up and declared again, with its next sample.
    pub(crate) fn redeclare(&mut self) {
        self.0.iter_mut().for_each(|resident| resident.needs_declaring = true);
    }

    fn admit(&mut self, pid: u32) -> Option<&mut Resident> {
        let place = match self.0.binary_search_by_key(&pid, |resident| resident.pid) {
            Ok(place) => place,
            Err(_) if self.0.len() == Self::CAPACITY => return None,
            Err(place) => {
                let newcomer = Resident { pid, metrics: MetricSet::EMPTY, is_present: true, needs_declaring: true };
                self.0.insert(place, newcomer);
                place
            }
        };
        self.0.get_mut(place)
    }
}

/// Takes what one [`read`](super::Source::read) of one GPU finds.
pub(crate) struct Output<'a> {
    sink: &'a mut dyn Sink,
    residents: &'a mut Residents,
    gpu: u16,
    now: Time,
    dropped: u64,
}

impl<'a> Output<'a> {
    pub(crate) fn new(sink: &'a mut dyn Sink, residents: &'a mut Residents, gpu: u16, now: Time) -> Self {
        Self { sink, residents, gpu, now, dropped: 0 }
    }

    /// A polled value.
    pub(crate) fn value(&mut self, metric: Metric, meaning: Meaning, value: Reading) {
        self.value_at(self.now, metric, meaning, value);
    }

    /// A value from the driver's history.
    pub(crate) fn value_at(&mut self, time: Time, metric: Metric, meaning: Meaning, value: Reading) {
        self.sink.sample(Sample::new(time, Series::new(self.gpu, metric, meaning), value));
    }

    /// A value of one process. `command` is the source's name for it, if it has one, for when `/proc` has none.
    ///
    /// When the processes cannot be listed at all, give the reason through [`value`](Self::value) instead.
    pub(crate) fn process(&mut self, pid: u32, command: &str, metric: Metric, value: Reading) {
        let Some(resident) = self.residents.admit(pid) else { return self.dropped(1) };
        resident.is_present = true;
        resident.metrics.insert(metric);
        if std::mem::take(&mut resident.needs_declaring) {
            declare(pid, command, self.sink);
        }
        self.sink.sample(Sample::new(self.now, process_series(self.gpu, pid, metric), value));
    }

    /// Says that every process on the GPU has been mentioned since the last call. The others have gone.
    pub(crate) fn end_of_processes(&mut self) {
        self.close_series_of_the_missing(Absence::Gone);
    }

    /// Ends the series of all processes, for when the GPU cannot be asked about them any more.
    pub(crate) fn forget_processes(&mut self, reason: Absence) {
        self.residents.0.iter_mut().for_each(|resident| resident.is_present = false);
        self.close_series_of_the_missing(reason);
    }

    fn close_series_of_the_missing(&mut self, reason: Absence) {
        self.residents.0.retain_mut(|resident| {
            let is_present = std::mem::take(&mut resident.is_present);
            for metric in resident.metrics.iter().filter(|_| !is_present) {
                self.sink.sample(Sample::new(self.now, process_series(self.gpu, resident.pid, metric), Err(reason)));
            }
            is_present
        });
    }

    /// Something that happened to the GPU, noticed now.
    pub(crate) fn event(&mut self, kind: EventKind) {
        self.sink.record(Record::Event(Event::new(self.now, Some(self.gpu), kind)));
    }

    /// Counts samples that a full buffer lost, ours or the driver's.
    pub(crate) fn dropped(&mut self, samples: u64) {
        self.dropped = self.dropped.saturating_add(samples);
    }
}

impl Drop for Output<'_> {
    fn drop(&mut self) {
        if self.dropped > 0 {
            self.sink.record(Record::Loss(Loss::new(self.now, Dropped::Samples, self.dropped)));
        }
    }
}

fn process_series(gpu: u16, pid: u32, metric: Metric) -> Series {
    let meaning = if metric == Metric::PROCESS_MEM_USED { Meaning::Point } else { Meaning::Mean };
    Series::new(gpu, metric, meaning).of_process(pid)
}

fn declare(pid: u32, fallback_command: &str, sink: &mut dyn Sink) {
    let stat = Stat::of(pid);
    let fallback = procfs::cut::<64>(fallback_command.rsplit('/').next().unwrap_or_default());
    let mut process = Process::new(pid, stat.as_ref().map_or(&fallback, |stat| &stat.command));
    process.start = stat.as_ref().map(|stat| stat.start);
    sink.record(Record::Process(process));
}
