//! How a source hands over its readings, with the bookkeeping that all sources share.

use gpulse_core::buffer::{Mention, ProcessTable};
use gpulse_core::{
    Absence, Dropped, Event, EventKind, Loss, Meaning, Metric, MetricSet, Process, Reading, Record, Sample, Series,
    Sink, Time,
};

use super::last_samples::LastSamples;
use crate::sys::procfs::{self, Stat};

/// Samples of further processes on one GPU are counted as dropped.
const MAX_PROCESSES: usize = 2048;

/// What must be remembered of one GPU from one read to the next.
#[derive(Debug)]
pub(crate) struct OutputState {
    last_samples: LastSamples,
    processes: Box<ProcessTable<MAX_PROCESSES>>,
    /// Set when a process is declared, for the sampler to take.
    pub(crate) has_new_processes: bool,
    /// The latest reading of the memory in use, for the sampler to take.
    pub(crate) mem_used: Option<i64>,
    /// The drain periods that the source has asked for, for the sampler to take.
    pub(crate) drain_changes: heapless::Vec<(Metric, i64), 8>,
}

impl OutputState {
    pub(crate) fn new() -> Self {
        Self {
            last_samples: LastSamples::new(),
            processes: Box::default(),
            has_new_processes: false,
            mem_used: None,
            drain_changes: Default::default(),
        }
    }

    /// Has each process looked up and declared again, with its next sample.
    pub(crate) fn redeclare(&mut self) {
        self.processes.redeclare();
    }
}

/// Takes what one [`read`](super::Source::read) of one GPU finds.
pub(crate) struct Output<'a> {
    sink: &'a mut dyn Sink,
    state: &'a mut OutputState,
    gpu: u16,
    now: Time,
    dropped: u64,
}

impl<'a> Output<'a> {
    pub(crate) fn new(sink: &'a mut dyn Sink, state: &'a mut OutputState, gpu: u16, now: Time) -> Self {
        Self { sink, state, gpu, now, dropped: 0 }
    }

    /// A polled value.
    pub(crate) fn value(&mut self, metric: Metric, meaning: Meaning, value: Reading) {
        self.value_at(self.now, metric, meaning, value);
    }

    /// A value from the driver's history. It is left out unless it is later than the one before it.
    pub(crate) fn value_at(&mut self, time: Time, metric: Metric, meaning: Meaning, value: Reading) {
        let sample = Sample::new(time, Series::new(self.gpu, metric, meaning), value);
        if self.state.last_samples.admit(&sample, 0) {
            if metric == Metric::MEM_USED {
                self.state.mem_used = value.ok();
            }
            self.sink.sample(sample);
        }
    }

    /// A value of one process. `command` is the source's name for it, if it has one, for when `/proc` has none.
    ///
    /// When the processes cannot be listed at all, call [`processes_unknown`](Self::processes_unknown) instead.
    pub(crate) fn process(&mut self, pid: u32, command: &str, metric: Metric, value: Reading) {
        match self.state.processes.mention(pid, metric) {
            Mention::Full => return self.dropped(1),
            Mention::Undeclared => self.declare(pid, command),
            Mention::Declared => {}
        }
        self.sink.sample(Sample::new(self.now, process_series(self.gpu, pid, metric), value));
    }

    /// A value of a process that was listed at the last read, and has left since.
    pub(crate) fn last_of_process(&mut self, pid: u32, metric: Metric, value: i64) {
        // Its series is ended at the present.
        self.sink.sample(Sample::new(self.now.plus(-1), process_series(self.gpu, pid, metric), Ok(value)));
    }

    fn declare(&mut self, pid: u32, fallback_command: &str) {
        let stat = Stat::of(pid);
        let fallback = procfs::cut::<64>(fallback_command.rsplit('/').next().unwrap_or_default());
        let mut process = Process::new(pid, stat.as_ref().map_or(&fallback, |stat| &stat.command));
        process.start = stat.as_ref().map(|stat| stat.start);
        self.sink.record(Record::Process(process));
        self.state.has_new_processes = true;
    }

    /// Says that every process on the GPU has been mentioned since the last call. The others have gone.
    pub(crate) fn end_of_processes(&mut self) {
        self.sweep(Absence::Gone);
    }

    /// Says why the processes cannot be listed, and ends their series.
    pub(crate) fn processes_unknown(&mut self, metrics: MetricSet, reason: Absence) {
        self.forget_processes(reason);
        metrics.iter().for_each(|metric| self.value(metric, process_meaning(metric), Err(reason)));
    }

    fn forget_processes(&mut self, reason: Absence) {
        // The first sweep only takes the mentions away.
        self.sweep(reason);
        self.sweep(reason);
    }

    /// Ends every series, for when the GPU is lost.
    pub(crate) fn forget_all(&mut self, reason: Absence) {
        self.state.last_samples.close(self.gpu, reason, self.sink);
        self.forget_processes(reason);
    }

    fn sweep(&mut self, reason: Absence) {
        self.state.processes.sweep(|pid, metric| {
            self.sink.sample(Sample::new(self.now, process_series(self.gpu, pid, metric), Err(reason)));
        });
    }

    /// Changes how often a buffered metric is drained from now on.
    pub(crate) fn drain_every(&mut self, metric: Metric, drain_us: i64) {
        self.state.drain_changes.push((metric, drain_us)).ok();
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
    Series::new(gpu, metric, process_meaning(metric)).of_process(pid)
}

fn process_meaning(metric: Metric) -> Meaning {
    if metric == Metric::PROCESS_MEM_USED { Meaning::Point } else { Meaning::Mean }
}
