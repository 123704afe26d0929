//! The way from a sampler to the outputs: marks join the stream, processes are attributed, and all outputs get both.

use std::io;
use std::time::Duration;

use gpulse_core::{Event, EventKind, JobEnd, MILLISECOND, Record, Sample, Sink, Tee, Time};
use gpulse_report::{Summarizer, Summary, SummaryOptions};

use super::latest::LatestValues;
use super::spares::WithoutSpares;
use crate::job::{AttachedTree, TrackedJob, WithOwners};
use crate::marks::Collector;
use crate::{Config, Recorder, clock, sampler};

/// The power sensor lags, and is sampled every 20 ms: the end of some work shows only in the samples after it.
pub(crate) const SENSOR_LAG: Duration = Duration::from_millis(80);
/// Marks are drained with each second's watermarks. When none come, this is how long they wait.
const LONGEST_DRAIN_US: i64 = 1200 * MILLISECOND;

/// A [`Sink`] that turns a sampler's records into a job's recording and summary, as `gpulse run` does.
///
/// It adds the job's phase marks and its use of CPU, memory and IO to the stream, and says whose each process is.
/// So the job and its phases are charged with only the GPUs that it used.
///
/// ```no_run
/// use gpulse::report::SummaryOptions;
/// use gpulse::{Config, Isolation, Monitor, Recorder, Session};
///
/// let session = Session::of_this_process(Some(Recorder::create("job.gpulse")?), Some(SummaryOptions::default()))?;
/// let monitor = Monitor::start(Config::default(), Isolation::Thread, session)?;
/// drop(gpulse::marks::phase("work"));
/// let finished = monitor.finish();
/// finished.recorded?;
/// println!("{}", finished.summary.expect("one was asked for"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Session<S = Tee<Option<Recorder>, Option<Summarizer>>> {
    marks: Option<Collector>,
    drained_at: Time,
    job: Option<TrackedJob>,
    /// The first GPU that was declared, for a job that starts later.
    first_gpu: Option<u16>,
    job_ended_at: Option<Time>,
    is_closed: bool,
    latest: Option<LatestValues>,
    outputs: WithoutSpares<WithOwners<S>>,
}

/// What a [`Session`] leaves.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The summary, if one was asked for. It is whole even if the recording is not.
    pub summary: Option<Summary>,
    /// Why the recording is not whole, if there is one and it is not.
    pub recorded: io::Result<()>,
}

impl Session {
    /// A session whose job is this process and its descendants, from now on.
    ///
    /// It fails if there is no shared memory for phase marks.
    pub fn of_this_process(recorder: Option<Recorder>, summary: Option<SummaryOptions>) -> io::Result<Self> {
        let outputs = Tee(recorder, summary.map(Summarizer::new));
        let mut session = Self::new(Some(Collector::for_this_process()?), outputs);
        // The job is declared after the sampler's origin.
        session.job = Some(TrackedJob::this_process());
        Ok(session)
    }

    /// Also keeps the latest value of each metric that `config` samples.
    #[doc(hidden)]
    #[must_use]
    pub fn keeping_latest(self, config: &Config) -> Self {
        Self { latest: Some(LatestValues::new(config)), ..self }
    }

    pub(crate) fn latest(&self) -> Option<&LatestValues> {
        self.latest.as_ref()
    }

    /// Takes the marks made so far, and waits until the recording holds every record that has come.
    pub fn sync(&mut self) -> io::Result<()> {
        self.flush();
        let Tee(recorder, _) = self.outputs();
        recorder.as_mut().map_or(Ok(()), Recorder::sync)
    }

    /// Takes the last marks, ends the stream if the sampler has not, and completes the recording and the summary.
    pub fn finish(self) -> Finished {
        let Tee(recorder, summarizer) = self.close();
        Finished { recorded: recorder.map_or(Ok(()), Recorder::finish), summary: summarizer.map(Summarizer::finish) }
    }
}

impl<S: Sink> Session<S> {
    /// A session with no job yet.
    pub(crate) fn new(marks: Option<Collector>, outputs: S) -> Self {
        let mut outputs = WithoutSpares::new(WithOwners::new(outputs));
        let anchor = clock::anchor();
        outputs.record(Record::Clock(anchor));
        Self {
            marks,
            drained_at: anchor.time,
            job: None,
            first_gpu: None,
            job_ended_at: None,
            is_closed: false,
            latest: None,
            outputs,
        }
    }

    /// The name and value of the variable that leads here the marks of a child that is not forked.
    pub fn environment(&self) -> Option<(&'static str, String)> {
        self.marks.as_ref().map(Collector::environment)
    }

    /// Says that the job ends now, unless that has been said. Sample until the time that is returned: only then has
    /// the power sensor shown the job's last work.
    pub fn end_job(&mut self) -> Time {
        self.end_job_with(JobEnd::default())
    }

    /// Takes the last marks, ends the stream if the sampler has not, and hands the outputs back.
    pub(crate) fn close(self) -> S {
        let Self { marks, is_closed, mut outputs, .. } = self;
        if let Some(marks) = marks {
            marks.finish(&mut outputs);
        }
        if !is_closed {
            sampler::close(clock::now(), &mut outputs);
        }
        outputs.sink.sink
    }

    /// As [`end_job`](Self::end_job), for a caller that knows how it ended.
    pub(crate) fn end_job_with(&mut self, end: JobEnd) -> Time {
        let ended_at = *self.job_ended_at.get_or_insert_with(|| {
            // A recording that has just been rotated, or that has no origin yet, must name the job that ends.
            if let Some(job) = &mut self.job {
                job.end();
                job.declare(&mut self.outputs);
            }
            let now = clock::now();
            self.outputs.record(Record::Event(Event::new(now, None, EventKind::JobEnd(end))));
            now
        });
        ended_at.plus(clock::micros(SENSOR_LAG))
    }

    fn drain_marks(&mut self) {
        self.drained_at = clock::now();
        if let Some(marks) = &mut self.marks {
            marks.drain(&mut self.outputs);
        }
    }

    pub(crate) fn start_job(&mut self, mut job: TrackedJob) {
        if let Some(index) = self.first_gpu {
            job.note_gpu(index);
        }
        job.declare(&mut self.outputs);
        self.job = Some(job);
    }

    /// The job's processes, if it was running before we were.
    pub(crate) fn attached_tree(&mut self) -> Option<&mut AttachedTree> {
        self.job.as_mut()?.attached_tree()
    }

    /// Waits up to `timeout` for what is still being looked up of the processes' owners.
    pub(crate) fn wait_for_owners(&mut self, timeout: Duration) {
        self.outputs.sink.settle(timeout);
    }

    pub(crate) fn sink(&self) -> &S {
        &self.outputs.sink.sink
    }

    pub(crate) fn outputs(&mut self) -> &mut S {
        &mut self.outputs.sink.sink
    }

    /// Drains the marks if no sampler has prompted that lately, and returns when to call again.
    pub(crate) fn poll(&mut self) -> Time {
        if clock::now() >= self.drained_at.plus(LONGEST_DRAIN_US) {
            self.flush();
        }
        self.drained_at.plus(LONGEST_DRAIN_US)
    }
}

impl<S: Sink> Sink for Session<S> {
    fn record(&mut self, record: Record<'_>) {
        self.latest.record(record);
        if let Some(marks) = &mut self.marks {
            marks.observe(record);
        }
        match record {
            // A watermark promises that the marks before it have come.
            Record::Watermark(_) => self.drain_marks(),
            Record::Gpu(gpu) if !gpu.is_spare => _ = self.first_gpu.get_or_insert(gpu.index),
            Record::Event(Event { kind: EventKind::Closed, .. }) => {
                self.drain_marks();
                self.is_closed = true;
            }
            _ => {}
        }
        match &mut self.job {
            Some(job) => job.pass(record, &mut self.outputs),
            None => self.outputs.record(record),
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.latest.sample(sample);
        self.outputs.sample(sample);
    }

    fn flush(&mut self) {
        self.drain_marks();
        if let Some(job) = self.job.as_mut().filter(|_| !self.is_closed) {
            job.sample_usage(&mut self.outputs);
        }
        self.outputs.flush();
    }
}
