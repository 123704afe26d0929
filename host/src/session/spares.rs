//! Keeps a [spare](Gpu::is_spare) GPU out of the stream until the job uses it.

use std::collections::HashSet;

use gpulse_core::{Event, Gpu, Mark, Record, Role, Sample, Sink, Watermark};

use crate::GpuInfo;

/// A [`Sink`] for a stream whose processes have been attributed.
#[derive(Debug)]
pub(super) struct WithoutSpares<S> {
    pub(super) sink: S,
    unused: Vec<GpuInfo>,
    used: Vec<u16>,
    /// The job's processes that were declared while a spare was unused.
    job_pids: HashSet<u32>,
}

impl<S: Sink> WithoutSpares<S> {
    pub(super) fn new(sink: S) -> Self {
        Self { sink, unused: Vec::new(), used: Vec::new(), job_pids: HashSet::new() }
    }

    fn is_unused(&self, index: u16) -> bool {
        self.unused.iter().any(|gpu| gpu.index == index)
    }

    fn admit(&mut self, index: u16) {
        for gpu in self.unused.extract_if(.., |gpu| gpu.index == index) {
            self.sink.record(Record::Gpu(gpu.declaration()));
            self.used.push(index);
        }
    }
}

impl<S: Sink> Sink for WithoutSpares<S> {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => return self.sample(sample),
            Record::Gpu(gpu @ Gpu { is_spare: true, .. }) if !self.used.contains(&gpu.index) => {
                if !self.is_unused(gpu.index) {
                    self.unused.push(gpu.into());
                }
                return;
            }
            Record::Watermark(Watermark { gpu, .. }) | Record::Event(Event { gpu: Some(gpu), .. })
                if self.is_unused(gpu) =>
            {
                return;
            }
            Record::Mark(Mark { gpu: Some(gpu), .. }) => self.admit(gpu),
            // Those that still live are declared again after it.
            Record::Origin(_) => self.job_pids.clear(),
            Record::Process(process) if process.role == Role::Job && !self.unused.is_empty() => {
                self.job_pids.insert(process.pid);
            }
            _ => {}
        }
        self.sink.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        if self.is_unused(sample.series.gpu) {
            if !sample.series.pid.is_some_and(|pid| self.job_pids.contains(&pid)) {
                return;
            }
            self.admit(sample.series.gpu);
        }
        self.sink.sample(sample);
    }

    fn flush(&mut self) {
        self.sink.flush();
    }
}
