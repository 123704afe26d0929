//! Where the records of a run go: joined by its marks and attributed to its job, to the recording and the report.

use std::path::{Path, PathBuf};

use gpulse_core::{MILLISECOND, Origin, Record, Sample, Sink, Time};
use gpulse_report::input::TimeZone;
use gpulse_report::{Summarizer, Summary, SummaryOptions};

use crate::cli::console;
use crate::cli::destination::{self, Destination, IfTaken};
use crate::job::{Attribution, ChildFilter};
use crate::marks::Collector;
use crate::{Recorder, clock, sampler};

/// Marks are drained with each second's watermarks. When none come, this is how long they wait.
const LONGEST_DRAIN_US: i64 = 1200 * MILLISECOND;

pub(super) struct Recording {
    path: PathBuf,
    recorder: Recorder,
    has_warned: bool,
}

impl Recording {
    pub(super) fn create(path: &Path, if_taken: IfTaken) -> anyhow::Result<Self> {
        let file = destination::without_stalling(path, move |path| Destination::open(path, if_taken))?;
        mention_renaming(path, &file.path);
        Ok(Self { recorder: Recorder::new(file.writer)?, path: file.path, has_warned: false })
    }
}

pub(super) fn mention_renaming(asked: &Path, taken: &Path) {
    if asked != taken {
        console::say(format_args!(
            "gpulse: {} exists, so writing {} (--force overwrites)",
            asked.display(),
            taken.display()
        ));
    }
}

/// The recording and the report, which get the same records.
struct Both {
    recording: Option<Recording>,
    summarizer: Summarizer,
}

impl Sink for Both {
    fn record(&mut self, record: Record<'_>) {
        self.recording.iter_mut().for_each(|recording| recording.recorder.record(record));
        self.summarizer.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.recording.iter_mut().for_each(|recording| recording.recorder.sample(sample));
        self.summarizer.sample(sample);
    }
}

pub(super) struct Outputs {
    both: Both,
    marks: Option<Collector>,
    drained_at: Time,
    job: Option<(Attribution, ChildFilter)>,
}

impl Outputs {
    pub(super) fn new(recording: Option<Recording>, origin: Origin<'_>) -> Self {
        let mut options = SummaryOptions::default();
        options.zone = TimeZone::system();
        let mut both = Both { recording, summarizer: Summarizer::new(options) };
        let anchor = clock::anchor();
        both.record(Record::Clock(anchor));
        both.record(Record::Origin(origin));
        let marks =
            Collector::new().inspect_err(|error| console::warn(format_args!("phase marks will be ignored: {error}")));
        Self { both, marks: marks.ok(), drained_at: anchor.time, job: None }
    }

    /// The variable that leads the job's marks here.
    pub(super) fn environment(&self) -> Option<(&'static str, String)> {
        self.marks.as_ref().map(Collector::environment)
    }

    pub(super) fn follow(&mut self, job: Attribution, filter: ChildFilter) {
        job.declare(&mut self.both);
        self.job = Some((job, filter));
    }

    /// Drains the marks if no sampler has prompted that lately, and returns when to call again.
    pub(super) fn tend(&mut self) -> Time {
        if clock::now() >= self.drained_at.plus(LONGEST_DRAIN_US) {
            self.drain_marks();
            self.flush();
        }
        self.drained_at.plus(LONGEST_DRAIN_US)
    }

    fn drain_marks(&mut self) {
        self.drained_at = clock::now();
        self.marks.iter_mut().for_each(|marks| marks.drain(&mut self.both));
    }

    /// Removes the recording of a job that never started.
    pub(super) fn discard(self) {
        if let Some(Recording { path, .. }) = self.both.recording
            && path.symlink_metadata().is_ok_and(|found| found.is_file())
            && path != Path::new("-")
        {
            std::fs::remove_file(path).ok();
        }
    }

    /// Ends the stream. Returns the report, and the recording's path if that is whole.
    pub(super) fn finish(self) -> (Summary, Option<PathBuf>) {
        let Self { mut both, marks, .. } = self;
        marks.into_iter().for_each(|marks| marks.finish(&mut both));
        sampler::close(clock::now(), &mut both);
        let recorded = both.recording.and_then(|Recording { path, recorder, has_warned }| match recorder.finish() {
            Ok(()) => Some(path),
            Err(error) if !has_warned => {
                warn_of_failure(&path, &error);
                None
            }
            Err(_) => None,
        });
        (both.summarizer.finish(), recorded)
    }
}

fn warn_of_failure(path: &Path, error: &std::io::Error) {
    let hint = "hint: make room, or record elsewhere with -o; the job and its report are not affected";
    console::warn(format_args!("cannot write {}: {error}\n{hint}", path.display()));
}

impl Sink for Outputs {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Watermark(_) => self.drain_marks(),
            _ => self.marks.iter_mut().for_each(|marks| marks.observe(record)),
        }
        match &self.job {
            Some((job, filter)) => job.pass(record, |pid, stat| filter.includes(pid, stat), &mut self.both),
            None => self.both.record(record),
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.both.sample(sample);
    }

    fn flush(&mut self) {
        let Some(Recording { path, recorder, has_warned }) = &mut self.both.recording else { return };
        recorder.flush();
        if let Some(error) = recorder.error().filter(|_| !*has_warned) {
            warn_of_failure(path, error);
            *has_warned = true;
        }
    }
}
