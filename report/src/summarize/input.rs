//! Where inputs begin and end, and which of them are the rotated files of one recording.

use std::mem::take;

use gpulse_core::stats::{Cadence, Span};
use gpulse_core::{Clock, JobEnd, Origin, Record, Sink, Time};

use super::{Summarizer, non_empty};
use crate::InputSummary;
use crate::phases::Phases;

/// One file or live stream.
#[derive(Debug, Default)]
pub(super) struct Input {
    pub(super) summary: InputSummary,
    pub(super) job_id: String,
    pub(super) rank: Option<u32>,
    pub(super) clock: Option<Clock>,
    /// Whether anything but a clock has come, so that it has been settled which recording this belongs to.
    pub(super) has_begun: bool,
    pub(super) is_closed: bool,
    pub(super) is_replay: bool,
    /// Once it has ended, each of its GPU indices and the place of that device.
    pub(super) devices: Vec<(u16, usize)>,
    pub(super) first_time: Option<Time>,
    pub(super) span: Span,
}

impl Input {
    #[inline]
    pub(super) fn include(&mut self, time: Time) {
        self.first_time.get_or_insert(time);
        self.span.include(time);
    }

    pub(super) fn host(&self) -> &str {
        self.summary.host.as_deref().unwrap_or("")
    }
}

/// One run of one recorder: an input, or several if it rotated its files.
#[derive(Debug, Default)]
pub(super) struct Recording {
    /// Unix time less the stream's, by the first clock, so that a step of the wall clock bends nothing.
    pub(super) offset_us: i64,
    pub(super) phases: Option<Phases>,
    pub(super) task: Option<usize>,
    /// The job's end. If damage took its first declaration, this comes before the next.
    pub(super) job_end: Option<(Time, JobEnd)>,
    pub(super) devices: Vec<usize>,
}

impl Summarizer {
    pub(super) fn close_input(&mut self) {
        if !self.input.has_begun {
            self.begin_input(None);
        }
        let job = self.frame.job;
        self.each_track(|track| track.end_input(job));
        self.input.devices = self.roster.end_input();
        self.recording.devices = self.input.devices.iter().map(|&(_, place)| place).collect();
        self.columns.end_input();
        self.processes.end_input();
        if let Some(task) = self.running_task() {
            self.tasks[task].span.end = self.tasks[task].span.end.max(self.input.span.end);
        }
        self.inputs.push(take(&mut self.input));
    }

    fn running_task(&self) -> Option<usize> {
        self.recording.task.filter(|&task| self.tasks[task].end.is_none())
    }

    /// Settles whether the input that starts with `origin` is the next file of the recording, or a new one.
    #[cold]
    pub(super) fn begin_input(&mut self, origin: Option<&Origin<'_>>) {
        self.input.has_begun = true;
        if !self.continues(origin) {
            self.end_recording();
            self.recording.offset_us = self.input.clock.map_or(0, |clock| clock.to_unix_us(Time::ZERO));
            self.recording.phases = Some(Phases::new(&self.options.for_phases()));
        }
        if let Some((clock, phases)) = self.input.clock.zip(self.recording.phases.as_mut()) {
            phases.record(Record::Clock(clock));
        }
    }

    fn continues(&self, origin: Option<&Origin<'_>>) -> bool {
        let (Some(origin), Some(clock), Some(last)) = (origin, self.input.clock, self.inputs.last()) else {
            return false;
        };
        let is_same_recorder = last.clock.is_some()
            && (origin.host, origin.job_id, origin.rank) == (last.host(), last.job_id.as_str(), last.rank);
        let since_end_us = self.unix(clock.time).since(last.span.end);
        let is_next = since_end_us.abs() <= Cadence::MIN_GAP_US && -since_end_us < last.span.duration_us() / 2;
        is_same_recorder && is_next && self.recording.task == self.running_task()
    }

    pub(super) fn end_recording(&mut self) {
        let recording = take(&mut self.recording);
        for place in recording.devices {
            self.roster.devices[place].end_recording(self.frame.job);
        }
        if let Some(phases) = recording.phases {
            self.summary.phases.merge(phases.finish());
        }
        self.frame.job = self.frame.window;
    }

    pub(super) fn note_origin(&mut self, origin: Origin<'_>) {
        let input = &mut self.input;
        input.is_replay |= origin.replay;
        input.rank = origin.rank;
        origin.job_id.clone_into(&mut input.job_id);
        origin.host.clone_into(&mut self.roster.host);
        input.summary.source = non_empty(origin.source.trim_end_matches("+relative")).or(input.summary.source.take());
        input.summary.driver = non_empty(origin.driver).or(input.summary.driver.take());
        input.summary.host = non_empty(origin.host);
    }
}
