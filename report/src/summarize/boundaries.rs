//! Where inputs and recordings begin and end. A recording is several inputs if its recorder rotated its files.

use std::mem::take;

use gpulse_core::stats::Span;
use gpulse_core::{Boundary, Origin, Record, Sink, Time};

use super::Summarizer;
use super::causes::JobContext;
use crate::input::is_next_file;
use crate::phases::Phases;

impl Summarizer {
    pub(super) fn end_all(&mut self) {
        if self.input.has_begun {
            self.close_input();
        }
        self.end_recording();
    }

    pub(super) fn close_input(&mut self) {
        if !self.input.has_begun {
            self.begin_input(None);
        }
        // A recording of processes alone lasts as long as its watermarks, as the log of its rows would.
        if !self.input.has_gpu_samples && self.recording.task.is_none() {
            self.input.span = self.input.span.hull(self.input.watermarked);
        }
        let bounds = self.bounds;
        self.each_series(|series| series.end_input(&bounds));
        self.input.devices = self.totals.registry.end_input(self.input.span);
        self.recording.devices.extend(self.input.devices.iter().copied());
        self.totals.columns.locals.end_input();
        self.totals.processes.end_input();
        if let Some(task) = self.running_task() {
            self.totals.tasks[task].span.end = self.totals.tasks[task].span.end.max(self.input.span.end);
        }
        self.totals.inputs.push(take(&mut self.input));
    }

    fn running_task(&self) -> Option<usize> {
        self.recording.task.filter(|&task| self.totals.tasks[task].end.is_none())
    }

    /// Settles whether the input that starts with `origin` is the next file of the recording, or a new one.
    #[cold]
    pub(super) fn begin_input(&mut self, origin: Option<&Origin<'_>>) {
        self.input.has_begun = true;
        if self.continues(origin) {
            self.recording.phases.boundary(Boundary::NewFile);
        } else {
            self.end_recording();
            self.recording.offset_us = self.input.clock.map_or(0, |clock| clock.to_unix_us(Time::ZERO));
            self.recording.phases = self.totals.ledger.is_none().then(|| Phases::new(&self.options.for_phases()));
        }
        self.totals.registry.origin.is_recording = self.input.clock.is_some();
        if let Some(clock) = self.input.clock {
            self.input.clocked.include(self.unix(clock.time));
            self.recording.phases.record(Record::Clock(clock));
        }
    }

    fn continues(&self, origin: Option<&Origin<'_>>) -> bool {
        let (Some(origin), Some(clock), Some(last)) = (origin, self.input.clock, self.totals.inputs.last()) else {
            return false;
        };
        let is_same_recorder = last.clock.is_some()
            && (origin.host, origin.job_id, origin.rank) == (last.host(), last.job_id.as_str(), last.rank);
        let is_next = is_next_file(last.span.hull(last.clocked), self.unix(clock.time))
            && self.recording.task == self.running_task();
        let is_copy = last.clock == Some(clock);
        is_same_recorder && (is_next || is_copy)
    }

    pub(super) fn end_recording(&mut self) {
        if let Some(ledger) = &mut self.totals.ledger {
            ledger.end_recording(&mut self.totals.registry);
        }
        let recording = take(&mut self.recording);
        let job = recording.task.map_or(Span::EMPTY, |task| self.totals.tasks[task].span);
        for &position in recording.devices.values() {
            let device = &mut self.totals.registry.devices[position];
            device.end_recording(&self.bounds, job);
            if let Some((idle, task)) = device.energy.totals.idle.as_mut().zip(recording.task) {
                let span = self.totals.tasks[task].life();
                idle.end_recording(JobContext { loads: &recording.loads, span, window: self.bounds.window });
            }
        }
        if let Some(mut table) = recording.phases.map(Phases::finish) {
            table.identify(recording.task, |index| recording.devices.get(&index).copied());
            self.totals.phases.push(table);
        }
        self.bounds.job = self.bounds.window;
    }
}
