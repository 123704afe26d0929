//! The file that a command records in. Trouble with it is told once, and never stops the sampling.

use std::io;
use std::path::PathBuf;

use anyhow::Context;
use gpulse_core::{Record, Sample, Sink};

use super::console;
use super::destination::Destination;
use crate::Recorder;

pub(super) struct RecordingFile {
    pub(super) path: PathBuf,
    pub(super) recorder: Recorder,
    /// Whether the latest write failed, which has been told.
    pub(super) is_failing: bool,
}

impl RecordingFile {
    pub(super) fn new(Destination { path, writer }: Destination) -> io::Result<Self> {
        Ok(Self { path, recorder: Recorder::new(writer)?, is_failing: false })
    }

    pub(super) fn has_no_reader(&self) -> bool {
        self.recorder.error().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Writes what is left, and returns the path.
    pub(super) fn finish(self) -> anyhow::Result<PathBuf> {
        let not_whole = || format!("the recording is not whole: cannot write {}", self.path.display());
        self.recorder.finish().with_context(not_whole)?;
        Ok(self.path)
    }
}

impl Sink for RecordingFile {
    fn record(&mut self, record: Record<'_>) {
        self.recorder.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.recorder.sample(sample);
    }

    fn flush(&mut self) {
        self.recorder.flush();
        let was_failing = std::mem::replace(&mut self.is_failing, self.recorder.error().is_some());
        if let Some(error) = self.recorder.error().filter(|_| !was_failing && !self.has_no_reader()) {
            let hint = "hint: make room; the samples wait in memory meanwhile, and the job is not affected";
            console::warn(format_args!("cannot write {}: {error}\n{hint}", self.path.display()));
        }
    }
}
