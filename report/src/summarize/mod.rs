//! From records to a [`Summary`].
//!
//! This module routes each record; the others keep one kind of thing each. Times become Unix time on the way in, so
//! that inputs from different machines can be laid side by side.

mod assemble;
mod batch;
mod columns;
mod covered;
mod device;
mod during;
mod energy;
mod events;
mod input;
mod job;
mod process;
mod roster;
mod task;
mod timeline;
mod track;

use std::collections::HashMap;

use gpulse_core::stats::{Cadence, Span};
use gpulse_core::{Dropped, Event, EventKind, Job, Loss, Meaning, Observation, Record, Sample, Sink, Time};
pub(crate) use process::MAX_PROCESSES;
pub(crate) use timeline::CHART_STEPS;

use self::columns::Columns;
use self::events::EventLog;
use self::input::{Input, Recording};
use self::process::Processes;
use self::roster::Roster;
use self::task::Task;
use self::track::Track;
use crate::input::InputInfo;
use crate::{Summary, SummaryOptions};

/// Summarises one stream of records, or several in turn, in memory that does not grow with their length.
///
/// ```
/// use gpulse_core::{Meaning, Metric, SECOND, Sample, Series, Sink, Time};
/// use gpulse_report::{Summarizer, SummaryOptions};
///
/// let mut summarizer = Summarizer::new(SummaryOptions::default());
/// for second in 0..=10 {
///     let power = Series::new(0, Metric::POWER, Meaning::Point);
///     summarizer.sample(Sample::new(Time::from_us(second * SECOND), power, Ok(250_000)));
/// }
/// let summary = summarizer.finish();
/// assert_eq!(summary.gpus[0].energy_j, Some(2500.0));
/// assert!(summary.to_string().contains("2.50 kJ"));
/// ```
///
/// Several inputs are one job: a GPU, a process or a stretch of time that two of them hold counts once. They may come
/// in any order, but the rotated files of one recorder join seamlessly only if they come in theirs, with none between.
#[derive(Debug)]
pub struct Summarizer {
    options: SummaryOptions,
    frame: Frame,
    input: Input,
    recording: Recording,
    inputs: Vec<Input>,
    roster: Roster,
    columns: Columns,
    processes: Processes,
    events: EventLog,
    tasks: Vec<Task>,
    /// From a host, a pid and a start on that host's clock to the place in `tasks`.
    task_places: HashMap<(String, u32, Time), usize>,
    /// The losses and the phases so far.
    summary: Summary,
}

/// The times that count.
#[derive(Clone, Copy, Debug)]
struct Frame {
    window: Span,
    /// The part of the window in which the job ran: all of it, until a job is declared.
    job: Span,
}

impl Summarizer {
    /// A summarizer that has seen nothing.
    pub fn new(options: SummaryOptions) -> Self {
        Self {
            frame: Frame { window: options.window(), job: options.window() },
            options,
            input: Input::default(),
            recording: Recording::default(),
            inputs: Vec::new(),
            roster: Roster::default(),
            columns: Columns::default(),
            processes: Processes::default(),
            events: EventLog::default(),
            tasks: Vec::new(),
            task_places: HashMap::new(),
            summary: Summary::default(),
        }
    }

    /// Ends the input called `name`, with what its reader says of it. Any more records are of another input.
    ///
    /// A single live stream needs no such call.
    pub fn end_input(&mut self, name: &str, info: &InputInfo) {
        self.input.summary.name = Some(name.to_owned());
        self.input.summary.cut = info.format == "recording" && !self.input.is_closed;
        self.input.summary.info = info.clone();
        self.close_input();
    }

    /// Works out the summary and its findings.
    pub fn finish(mut self) -> Summary {
        if self.input.has_begun {
            self.close_input();
        }
        self.end_recording();
        self.assemble()
    }

    #[inline]
    fn unix(&self, time: Time) -> Time {
        time.plus(self.recording.offset_us)
    }

    #[inline(never)]
    fn accumulate_row(&mut self, time: Time, gpu: u16, row: &[Observation]) {
        row.iter().for_each(|observation| self.accumulate_any(observation.at(time, gpu)));
        let is_usual = !row.is_empty() && row.iter().all(|observation| observation.metric.info().is_some());
        if let Some(device) = self.roster.place(gpu).filter(|_| is_usual) {
            self.roster.devices[device].expect(row);
        }
    }

    #[inline(always)]
    fn accumulate_any(&mut self, sample: Sample) {
        if self.try_accumulate(sample).is_none() {
            self.accumulate(sample);
        }
    }

    /// The short way, for a GPU's value in a series that is under way. `None` if the sample must go the long one.
    #[inline(always)]
    fn try_accumulate(&mut self, Sample { time, series, value, .. }: Sample) -> Option<()> {
        let (time, value) = (self.unix(time?), value.ok().filter(|_| series.pid.is_none())?);
        let (device, metric) = (self.roster.place(series.gpu)?, self.columns.resolve(series.metric)?);
        self.input.span.end = self.input.span.end.max(time);
        self.roster.devices[device].try_push(metric, series.meaning, time, value).then_some(())
    }

    #[inline(never)]
    fn accumulate(&mut self, Sample { time, series, value, .. }: Sample) {
        if !self.input.has_begun {
            self.begin_input(None);
        }
        let time = time.map(|time| self.unix(time));
        if let Some(time) = time {
            self.input.include(time);
        }
        let device = self.roster.admit(series.gpu, time);
        let Some(metric) = self.columns.resolve(series.metric) else { return };
        let Some(pid) = series.pid else {
            return self.roster.devices[device].push(metric, series.meaning, time, value, &self.frame);
        };
        let Some((tenant, is_of_job)) = self.processes.find(device, pid) else { return };
        let job_start = self.recording.task.map(|task| self.tasks[task].span.start.max(self.input.span.start));
        let since = time.zip(job_start).filter(|_| series.meaning == Meaning::Mean).map(|(time, job_start)| {
            time.plus(-metric.info().map_or(0, |info| info.period_us)).max(job_start.min(time))
        });
        tenant.push(metric, time, value, since, &self.frame);
        if let Some((task, time)) = self.recording.task.zip(time).filter(|_| is_of_job) {
            self.tasks[task].push(&mut tenant.shares, metric, time, value, self.frame.window);
        }
    }

    fn note_job(&mut self, job: Job<'_>) {
        let start = self.unix(job.start);
        // The first declaration may come before the host is named.
        if self.recording.task.is_some_and(|task| self.tasks[task].span.start == start) {
            return;
        }
        let key = (self.input.host().to_owned(), job.pid, job.start);
        let place = *self.task_places.entry(key).or_insert(self.tasks.len());
        if place == self.tasks.len() {
            let (input, command) = (self.inputs.len(), job.command.to_owned());
            self.tasks.push(Task { input, command, span: Span { start, end: start }, ..Task::default() });
        }
        if self.recording.task.replace(place) == Some(place) {
            return;
        }
        self.frame.job = self.frame.window.overlap(Span { start, end: Time::MAX });
        self.each_track(Track::unsettle);
        // If the first declaration was lost to damage, what came before this one is mostly the job's, and is kept.
        let seen = self.input.span;
        if self.recording.job_end.is_some() {
            self.end_job();
        } else if seen.end.since(start) <= start.since(seen.start).max(Cadence::MIN_GAP_US) {
            self.each_track(Track::forget_lead);
            self.processes.each_present(|tenant| tenant.met_job = false);
        }
    }

    fn end_job(&mut self) {
        let Some((time, end)) = self.recording.job_end else { return };
        self.frame.job.end = self.frame.job.end.min(time);
        self.each_track(Track::unsettle);
        if let Some(task) = self.recording.task {
            (self.tasks[task].span.end, self.tasks[task].end) = (time, Some(end));
            self.recording.job_end = None;
        }
    }

    /// Visits every series of this input.
    fn each_track(&mut self, visit: impl Fn(&mut Track) + Copy) {
        self.roster
            .present
            .iter()
            .for_each(|&place| self.roster.devices[place].tracks_mut().iter_mut().for_each(visit));
        self.processes.each_present(|tenant| tenant.tracks.iter_mut().for_each(visit));
    }

    fn note_event(&mut self, mut event: Event) {
        event.time = event.time.map(|time| self.unix(time));
        match (event.kind, event.time) {
            (EventKind::Closed, _) => self.input.is_closed = true,
            (EventKind::JobEnd(end), Some(time)) => {
                self.recording.job_end = Some((time, end));
                self.end_job();
            }
            (_, time) if time.is_none_or(|time| time <= self.frame.window.end) => self.note_trouble(event),
            _ => {}
        }
    }

    fn note_trouble(&mut self, event: Event) {
        // A GPU that a log names only in an error message is not among its GPUs.
        let index = event.gpu.filter(|&index| self.input.clock.is_some() || self.roster.is_declared(index));
        let device = index.map(|index| self.roster.admit(index, event.time));
        let fault = match event.kind {
            EventKind::Fault(fault) => Some(Some(fault)),
            EventKind::Recovered => Some(None),
            _ => None,
        };
        if let Some(fault) = fault {
            if event.gpu.is_none() {
                self.roster.admit_waiting();
            }
            let is_concerned = |&&place: &&usize| event.gpu.is_none() || device == Some(place);
            self.roster.present.iter().filter(is_concerned).for_each(|&place| self.roster.devices[place].fault = fault);
        }
        if event.time.is_none_or(|time| self.frame.window.contains(time)) {
            self.events.push(event, device, self.inputs.len());
        }
    }

    fn note_loss(&mut self, loss: Loss) {
        let is_in_window = self.frame.window.contains(self.unix(loss.time));
        let total = match loss.what {
            Dropped::Marks => &mut self.summary.dropped_marks,
            Dropped::Ticks => &mut self.summary.missed_ticks,
            _ => &mut self.summary.dropped,
        };
        if is_in_window {
            *total = total.saturating_add(loss.count);
        }
    }
}

impl Sink for Summarizer {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => return self.sample(sample),
            Record::Clock(clock) if !self.input.has_begun => {
                self.input.clock.get_or_insert(clock);
                return;
            }
            Record::Origin(origin) if !self.input.has_begun => self.begin_input(Some(&origin)),
            _ if !self.input.has_begun => self.begin_input(None),
            _ => {}
        }
        match record {
            Record::Clock(clock) if self.input.clock.is_none() && self.input.span.is_empty() => {
                self.input.clock = Some(clock);
                self.recording.offset_us = clock.to_unix_us(Time::ZERO);
            }
            Record::Origin(origin) => self.note_origin(origin),
            Record::Gpu(gpu) => self.roster.declare(gpu),
            Record::Process(process) => self.processes.declare(process),
            Record::Column(column) => self.columns.declare(column),
            Record::Job(job) => self.note_job(job),
            Record::Event(event) => self.note_event(event),
            Record::Loss(loss) => self.note_loss(loss),
            // A log's row may have a time and no sample, as pmon's has for an idle GPU.
            Record::Watermark(watermark) if self.input.clock.is_none() => self.input.include(watermark.time),
            _ => {}
        }
        if let Some(phases) = &mut self.recording.phases {
            phases.record(record);
        }
    }

    #[inline(always)]
    fn sample(&mut self, sample: Sample) {
        self.accumulate_any(sample);
        if let Some(phases) = &mut self.recording.phases {
            phases.sample(sample);
        }
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        let (unix, device) = (self.unix(time), self.roster.place(gpu));
        if device.is_some_and(|device| self.roster.devices[device].try_push_row(unix, observations)) {
            self.input.span.end = self.input.span.end.max(unix);
        } else {
            self.accumulate_row(time, gpu, observations);
        }
        if let Some(phases) = &mut self.recording.phases {
            phases.row(time, gpu, observations);
        }
    }
}

fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// To six decimal places, which keeps the noise of floating point out of the JSON.
pub(crate) fn rounded(value: f64) -> f64 {
    if value.abs() < 1e9 { (value * 1e6).round() / 1e6 } else { value.round() }
}

/// The sum of those that are known; `None` if none is.
pub(crate) fn sum_known(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    values.into_iter().flatten().reduce(|sum, value| sum + value).map(rounded)
}
