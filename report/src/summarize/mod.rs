//! From records to a [`Summary`].
//!
//! This module routes each record; the others keep one kind of thing each. Times become Unix time on the way in, so
//! that inputs from different machines can be laid side by side.

mod activity;
mod assemble;
mod batch;
mod bins;
mod boundaries;
mod bounds;
mod causes;
mod columns;
mod coverage;
mod device;
mod distribution;
mod energy;
mod events;
mod idleness;
mod input;
mod job;
mod ledger;
mod losses;
mod machines;
mod memory;
mod offsets;
mod parts;
mod plausible;
mod process;
mod recoveries;
mod registry;
mod rise;
mod runs;
mod series;
mod shares;
mod task;
mod totals;
mod usage_times;

use gpulse_core::stats::{Cadence, Span};
use gpulse_core::{
    Boundary, Column, Event, EventKind, Job, Metric, Observation, Origin, Record, Sample, Sink, Time, Watermark,
};

use self::bounds::Bounds;
use self::causes::JobContext;
use self::input::{Input, Recording};
use self::ledger::Ledger;
pub use self::parts::SummaryPart;
pub use self::process::first_mean;
use self::series::SeriesStats;
use self::shares::Claim;
use self::task::Task;
use self::totals::Totals;
use crate::input::InputInfo;
use crate::options::SummaryOptions;
use crate::summary::Summary;
use crate::words::non_empty;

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
/// Several inputs are one job: a GPU, a process or a stretch of time that two of them hold counts once, by the first
/// that holds it. They may come in any order, but a phase runs on through rotated files only if those come in theirs.
#[derive(Debug)]
pub struct Summarizer {
    options: SummaryOptions,
    bounds: Bounds,
    input: Input,
    recording: Recording,
    totals: Totals,
}

impl Summarizer {
    /// A summarizer that has seen nothing.
    pub fn new(options: SummaryOptions) -> Self {
        let mut totals = Totals::default();
        totals.registry.machines = options.machines;
        totals.ledger = options.usage_by.map(|by| Ledger::new(by, options.window()));
        Self {
            bounds: Bounds { window: options.window(), job: options.window() },
            options,
            input: Input::default(),
            recording: Recording::default(),
            totals,
        }
    }

    /// Ends the input called `name`, with what its reader says of it. Any more records are of another input.
    ///
    /// A single live stream needs no such call.
    pub fn end_input(&mut self, name: &str, info: &InputInfo) {
        for part in self.totals.inputs.iter_mut().rev().take_while(|input| input.is_unnamed_part) {
            part.is_unnamed_part = false;
            part.summary.name = Some(name.to_owned());
            part.summary.info.format = info.format;
        }
        self.input.summary.name = Some(name.to_owned());
        self.input.summary.cut = info.format == "recording" && !self.input.is_closed;
        self.input.summary.info = info.clone();
        self.close_input();
    }

    /// Works out the summary and its findings.
    pub fn finish(mut self) -> Summary {
        self.end_all();
        self.totals.assemble(&self.options)
    }

    #[inline]
    fn unix(&self, time: Time) -> Time {
        time.plus(self.recording.offset_us)
    }

    /// Notes that a GPU was sampled, and returns the Unix time and the GPU's position.
    #[inline]
    fn locate(&mut self, time: Option<Time>, gpu: u16) -> (Option<Time>, usize) {
        if !self.input.has_begun {
            self.begin_input(None);
        }
        let time = time.map(|time| self.unix(time));
        if let Some(time) = time {
            self.input.include(time);
        }
        (time, self.totals.registry.register(gpu, time))
    }

    #[inline]
    fn push_of_gpu(&mut self, device: usize, time: Option<Time>, mut observation: Observation) {
        let Totals { columns, registry, ledger, tasks, .. } = &mut self.totals;
        let Some(metric) = columns.locals.resolve(observation.metric) else { return };
        observation.metric = metric;
        self.input.has_gpu_samples = true;
        registry.devices[device].catch_up(&self.bounds);
        let segment = registry.devices[device].push(time, observation, &self.bounds, &mut columns.series_left);
        if let (Some(ledger), Some(segment)) = (ledger, segment) {
            ledger.add_of_gpu(registry, device, metric, &segment);
        }
        if let Some(task) = self.recording.task {
            let idle = registry.devices[device].energy.totals.idle.get_or_insert_default();
            if let (Metric::GPU_UTIL, Some(segment)) = (metric, segment) {
                let loads = &self.recording.loads;
                idle.add_utilisation(
                    segment,
                    JobContext { loads, span: tasks[task].life(), window: self.bounds.window },
                );
            }
        }
    }

    fn push_of_job(&mut self, time: Option<Time>, observation: Observation) {
        let Some((task, time)) = self.recording.task.zip(time.map(|time| self.unix(time))) else { return };
        let task = &mut self.totals.tasks[task];
        task.push_own(time, observation, &self.bounds);
        self.recording.loads.push(task.span.start, time, observation.metric, observation.value);
    }

    fn push_of_process(&mut self, device: usize, pid: u32, time: Option<Time>, mut observation: Observation) {
        let Totals { columns, registry, processes, ledger, tasks, .. } = &mut self.totals;
        if let (Some(ledger), Some(time)) = (ledger, time) {
            return ledger.push_of_process(registry, device, pid, time, observation);
        }
        let Some(metric) = columns.locals.resolve(observation.metric) else { return };
        observation.metric = metric;
        let Some((position, is_of_job)) = processes.find(device, pid) else { return };
        let process = &mut processes.entries[position];
        let job_start = self.recording.task.map(|task| tasks[task].span.start.max(self.input.span.start));
        registry.devices[device].catch_up(&self.bounds);
        let segment = process.push(time, observation, job_start, registry.devices[device].usage.idle, &self.bounds);
        if let Some((task, time)) = self.recording.task.zip(time).filter(|_| is_of_job) {
            tasks[task].push(&mut process.contributions, metric, time, observation.value, self.bounds.window);
        }
        let whole = registry.whole(device);
        if let (Metric::PROCESS_SM_UTIL, Some(sm_use), Some(shares)) =
            (metric, segment, &mut registry.devices[whole].energy.totals.shares)
        {
            shares.claim(position, Claim::SmUse, sm_use);
        }
    }

    fn note_column(&mut self, column: Column<'_>) {
        let Totals { registry, columns, .. } = &mut self.totals;
        registry.present.iter().for_each(|&device| registry.devices[device].end_batch(&self.bounds));
        columns.locals.declare(column);
    }

    fn note_job(&mut self, job: Job<'_>) {
        let start = self.unix(job.start);
        // The first declaration may come before the host is named.
        if self.recording.task.is_some_and(|task| self.totals.tasks[task].span.start == start) {
            return;
        }
        let key = (self.input.host().to_owned(), job.pid, job.start);
        let position = *self.totals.task_positions.entry(key).or_insert(self.totals.tasks.len());
        if position == self.totals.tasks.len() {
            self.totals.tasks.push(Task {
                input: self.totals.inputs.len(),
                command: job.command.to_owned(),
                name: job.name.to_owned(),
                span: Span { start, end: start },
                ..Task::default()
            });
        }
        if self.recording.task.replace(position) == Some(position) {
            return;
        }
        self.bounds.job = self.bounds.window.overlap(Span { start, ..self.totals.tasks[position].life() });
        self.each_series(SeriesStats::leave_fast_path);
        // If the first declaration was lost to damage, what came before this one is mostly the job's, and is kept.
        let seen = self.input.span;
        if self.recording.job_end.is_some() {
            self.end_job();
        } else if seen.end.since(start) <= start.since(seen.start).max(Cadence::MIN_GAP_US) {
            self.each_series(SeriesStats::forget_lead);
            let registry = &mut self.totals.registry;
            registry.present.iter().for_each(|&device| registry.devices[device].energy.forget_lead());
            self.totals.processes.each_present(|process| process.was_present_in_job = false);
        }
    }

    fn end_job(&mut self) {
        let Some((time, end)) = self.recording.job_end else { return };
        self.bounds.job.end = self.bounds.job.end.min(time);
        self.each_series(SeriesStats::leave_fast_path);
        if let Some(task) = self.recording.task {
            self.totals.tasks[task].span.end = time;
            self.totals.tasks[task].end = Some(end);
            self.recording.job_end = None;
        }
    }

    /// Visits every series of this input.
    fn each_series(&mut self, visit: impl Fn(&mut SeriesStats) + Copy) {
        for &device in &self.totals.registry.present {
            self.totals.registry.devices[device].end_batch(&self.bounds);
            self.totals.registry.devices[device].all_series_mut().for_each(visit);
        }
        self.totals.processes.each_present(|process| process.series.iter_mut().for_each(visit));
        if let Some(task) = self.recording.task {
            self.totals.tasks[task].series.iter_mut().for_each(visit);
        }
    }

    fn note_event(&mut self, mut event: Event) {
        event.time = event.time.map(|time| self.unix(time));
        match (event.kind, event.time) {
            (EventKind::Closed, _) => self.input.is_closed = true,
            (EventKind::JobEnd(end), Some(time)) => {
                self.recording.job_end = Some((time, end));
                self.end_job();
            }
            (_, time) if time.is_none_or(|time| time <= self.bounds.window.end) => self.note_incident(event),
            _ => {}
        }
    }

    fn note_incident(&mut self, event: Event) {
        // A GPU that a log names only in an error message is not among its GPUs.
        let index = event.gpu.filter(|&index| self.input.clock.is_some() || self.totals.registry.is_declared(index));
        let device = index.map(|index| self.totals.registry.register(index, event.time));
        let fault = match event.kind {
            EventKind::Fault(fault) => Some(Some(fault)),
            EventKind::Recovered => Some(None),
            _ => None,
        };
        if let Some(fault) = fault {
            if event.gpu.is_none() {
                self.totals.registry.register_waiting();
            }
            let is_concerned = |&&position: &&usize| event.gpu.is_none() || device == Some(position);
            self.totals
                .registry
                .present
                .iter()
                .filter(is_concerned)
                .for_each(|&position| self.totals.registry.devices[position].note_fault(event.time, fault));
        }
        if event.time.is_none_or(|time| self.bounds.window.contains(time)) {
            self.totals.events.push(event, device, self.totals.inputs.len());
        }
    }

    fn note_watermark(&mut self, Watermark { gpu, time }: Watermark) {
        // A row may have a time and no sample, as pmon's has for an idle GPU.
        match self.input.clock {
            None => self.input.include(time),
            Some(_) => self.input.watermarked.include(self.unix(time)),
        }
        if let Some(device) = self.totals.registry.position(gpu) {
            let time = self.unix(time);
            self.totals.registry.devices[device].energy.complete_before(time, &self.bounds);
        }
    }

    fn note_origin(&mut self, origin: Origin<'_>) {
        let input = &mut self.input;
        input.is_replay |= origin.replay;
        input.rank = origin.rank;
        origin.job_id.clone_into(&mut input.job_id);
        input.is_unallocated = origin.is_unallocated;
        self.totals.registry.origin.note(&origin);
        input.summary.source = non_empty(origin.source_name()).or(input.summary.source.take());
        input.summary.driver = non_empty(origin.driver).or(input.summary.driver.take());
        input.summary.host = non_empty(origin.host);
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
            Record::Clock(clock) => self.input.clocked.include(self.unix(clock.time)),
            Record::Origin(origin) => self.note_origin(origin),
            Record::Gpu(gpu) => self.totals.registry.declare(gpu),
            Record::Process(process) => match &mut self.totals.ledger {
                Some(ledger) => ledger.declare(process, self.input.host()),
                None => self.totals.processes.declare(process),
            },
            // Usage is of all that was recorded, whether or not a job was followed.
            Record::Job(_) | Record::Event(Event { kind: EventKind::JobEnd(_), .. })
                if self.totals.ledger.is_some() => {}
            Record::Column(column) => self.note_column(column),
            Record::Job(job) => self.note_job(job),
            Record::Event(event) => self.note_event(event),
            Record::Loss(loss) if self.bounds.window.contains(self.unix(loss.time)) => self.totals.losses.add(loss),
            Record::Watermark(watermark) => self.note_watermark(watermark),
            _ => {}
        }
        self.recording.phases.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        let Sample { series, value, .. } = sample;
        let observation = Observation::new(series.metric, series.meaning, value);
        if series.metric.is_of_job() {
            return self.push_of_job(sample.time, observation);
        }
        let (time, device) = self.locate(sample.time, series.gpu);
        match series.pid {
            None => self.push_of_gpu(device, time, observation),
            Some(pid) => self.push_of_process(device, pid, time, observation),
        }
        self.recording.phases.sample(sample);
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        if !observations.is_empty() {
            let (unix, device) = self.locate(Some(time), gpu);
            // A job's idle time and the ledger follow all the series together.
            let may_defer = self.recording.task.is_none() && self.totals.ledger.is_none();
            let (stats, locals) = (&mut self.totals.registry.devices[device], &self.totals.columns.locals);
            if !unix.is_some_and(|time| may_defer && stats.defer_row(time, observations, locals, &self.bounds)) {
                observations.iter().for_each(|&observation| self.push_of_gpu(device, unix, observation));
            }
            self.recording.phases.row(time, gpu, observations);
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        if boundary != Boundary::NewFile {
            self.recording.phases.boundary(boundary);
        } else if self.input.has_begun {
            self.input.is_unnamed_part = true;
            self.input.summary.cut = !self.input.is_closed;
            self.close_input();
        }
    }
}
