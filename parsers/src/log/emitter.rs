//! From rows to records. Whatever a sample refers to is declared before it.

use alloc::borrow::ToOwned;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{
    Column, Event, EventKind, Fault, Meaning, Metric, Observation, Origin, Process, Record, SECOND, Sample, Sink, Time,
    Watermark,
};

use super::columns::{LocalColumn, local_index};
use super::gpus::{LogGpu, LogGpus};
use super::lookahead::Conventions;
use super::outcome::{ColumnNote, Format, GpuHost, Limit, LogError, Warning};
use super::row::Row;
use super::script_checks::ScriptChecks;
use super::timeline::Timeline;

#[derive(Debug, Default)]
pub(super) struct Emitter {
    gpus: LogGpus,
    timeline: Timeline,
    /// The format, and whether times were relative, as last declared.
    origin: Option<(Format, bool)>,
    driver: String,
    /// A hash of the command that each pid was last declared with.
    commands: BTreeMap<u32, u32>,
    columns: DeclaredColumns,
    /// Room for [`with_instant_power`].
    corrected: Vec<Observation>,
    has_values: bool,
    script_checks: ScriptChecks,
}

/// For each local metric, whether it has been declared. Until a column has had a number, it may be one of text.
#[derive(Debug, Default)]
struct DeclaredColumns(Vec<bool>);

impl DeclaredColumns {
    /// Whether a metric is known to the sink.
    #[inline]
    fn has(&self, metric: Metric) -> bool {
        local_index(metric).is_none_or(|index| self.0.get(index) == Some(&true))
    }

    /// Declares the column of a value that is its first number. Returns whether the column is known to the sink.
    fn declare<S: Sink + ?Sized>(&mut self, value: &Observation, locals: &[LocalColumn], sink: &mut S) -> bool {
        if let Some(index) = local_index(value.metric).filter(|_| value.value.is_ok() && !self.has(value.metric)) {
            self.0.resize(locals.len(), false);
            self.0[index] = true;
            sink.record(Record::Column(Column::new(value.metric, &locals[index].name, locals[index].unit)));
        }
        self.has(value.metric)
    }
}

impl Emitter {
    pub(super) fn new(timeline: Timeline) -> Self {
        Self { timeline, ..Self::default() }
    }

    /// `None` until there has been a row.
    pub(super) fn format(&self) -> Option<Format> {
        self.origin.map(|(format, _)| format)
    }

    pub(super) fn has_relative_times(&self) -> bool {
        self.timeline.is_relative()
    }

    pub(super) fn hosts(&self) -> Vec<GpuHost> {
        self.gpus.hosts()
    }

    #[inline]
    pub(super) fn take<S: Sink + ?Sized>(
        &mut self,
        row: &Row,
        conventions: &Conventions,
        locals: &[LocalColumn],
        sink: &mut S,
    ) -> Result<(), LogError> {
        if row.is_fault {
            self.take_fault(row, sink);
            return Ok(());
        }
        if self.driver.is_empty() && self.origin.is_none() {
            self.driver.clone_from(&row.driver);
        }
        if row.is_banner() {
            // It has nothing to give, but it begins a sample.
            return self.timeline.time_of(row, 0, conventions).map(drop);
        }
        let gpu = self.gpus.of(row, conventions).map_err(|limit| limit.passed_at(row.line))?;
        let time = self.timeline.time_of(row, gpu.index, conventions)?;
        let format = self.origin.map(|(format, _)| format).filter(|&format| format != Format::List);
        let format = format.unwrap_or(row.format);
        let is_relative = self.timeline.is_relative();
        if self.origin.replace((format, is_relative)) != Some((format, is_relative)) {
            declare_origin(format, is_relative, &self.driver, row.is_replay, sink);
        }
        if row.format == Format::Script || row.format == Format::QueryGpu && !row.has_usual_values {
            self.script_checks.note(row, time.is_some() && time == gpu.latest);
        }
        self.has_values |= !row.values.is_empty();
        declare_gpu(gpu, time, row.format, sink);
        let (index, has_instant_power) = (gpu.index, gpu.has_instant_power && !row.format.is_export());
        Limit::Series.check(self.gpus.count() * locals.len()).map_err(|limit| limit.passed_at(row.line))?;
        if let Some(pid) = row.pid {
            self.declare_process(pid, &row.command, sink).map_err(|limit| limit.passed_at(row.line))?;
        }
        let values = if has_instant_power { with_instant_power(&row.values, &mut self.corrected) } else { &row.values };
        let needs_no_care = |value: &Observation| !row.is_of_process(value.metric) && self.columns.has(value.metric);
        let is_plain = !conventions.has_filtered_power && (row.has_usual_values || values.iter().all(needs_no_care));
        match time.filter(|_| is_plain) {
            Some(time) => sink.row(time, index, values),
            None => {
                for value in values {
                    if let Some(sample) = assign_series(value.at(time, index), row, conventions)
                        && self.columns.declare(value, locals, sink)
                    {
                        sink.sample(sample);
                    }
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn take_fault<S: Sink + ?Sized>(&mut self, row: &Row, sink: &mut S) {
        if let Some(gpu) = self.gpus.known(row).filter(|gpu| !gpu.is_lost) {
            gpu.is_lost = true;
            let event = Event::new(self.timeline.last(), Some(gpu.index), EventKind::Fault(Fault::Lost));
            sink.record(Record::Event(event));
        }
    }

    fn declare_process<S: Sink + ?Sized>(&mut self, pid: u32, command: &str, sink: &mut S) -> Result<(), Limit> {
        let hash =
            command.bytes().fold(0x811c_9dc5, |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        let is_new = match self.commands.get(&pid) {
            Some(&known) => known != hash && !command.is_empty(),
            None => true,
        };
        if is_new {
            self.commands.insert(pid, hash);
            Limit::Processes.check(self.commands.len())?;
            sink.record(Record::Process(Process::new(pid, command)));
        }
        Ok(())
    }

    /// Gives each GPU's last watermark, by which even a log of idle rows has an end.
    pub(super) fn finish<S: Sink + ?Sized>(self, columns: &[ColumnNote], sink: &mut S) -> Vec<Warning> {
        for gpu in self.gpus.iter() {
            if let Some(time) = gpu.latest.filter(|&latest| Some(latest) > gpu.watermark) {
                sink.record(Record::Watermark(Watermark { gpu: gpu.index, time }));
            }
        }
        let warning = match self.format() {
            None => Some(Warning::NoRows),
            Some(format) if !self.has_values && !format.is_list() => Some(Warning::NoReadings),
            Some(_) => self.gpus.warning,
        };
        warning.into_iter().chain(self.script_checks.warnings(self.gpus.count(), columns)).collect()
    }
}

/// A copy of `values` in which power is a point.
fn with_instant_power<'a>(values: &[Observation], copy: &'a mut Vec<Observation>) -> &'a [Observation] {
    values.clone_into(copy);
    copy.iter_mut().filter(|value| value.metric == Metric::POWER).for_each(|value| value.meaning = Meaning::Point);
    copy
}

/// `None` for a process's value in a row that has no process, as that of an idle GPU.
fn assign_series(mut sample: Sample, row: &Row, conventions: &Conventions) -> Option<Sample> {
    if conventions.has_filtered_power && sample.series.metric == Metric::POWER {
        sample.series.meaning = Meaning::Filtered;
    }
    if row.is_of_process(sample.series.metric) {
        sample.series.pid = Some(row.pid?);
    }
    Some(sample)
}

#[cold]
fn declare_origin<S: Sink + ?Sized>(format: Format, is_relative: bool, driver: &str, is_replay: bool, sink: &mut S) {
    let source = [format.name(), if is_relative { Origin::RELATIVE_SUFFIX } else { "" }].concat();
    let mut origin = Origin::new(&source);
    origin.driver = driver;
    origin.replay = is_replay;
    sink.record(Record::Origin(origin));
}

/// Gives the records that a row calls for about its GPU, ahead of its samples.
#[inline]
fn declare_gpu<S: Sink + ?Sized>(gpu: &mut LogGpu, time: Option<Time>, format: Format, sink: &mut S) {
    if core::mem::take(&mut gpu.needs_declaring) {
        sink.record(Record::Gpu(gpu.declaration()));
    }
    if core::mem::take(&mut gpu.is_lost) {
        sink.record(Record::Event(Event::new(time, Some(gpu.index), EventKind::Recovered)));
    }
    let Some(time) = time else { return };
    gpu.latest = gpu.latest.max(Some(time));
    let complete = if format.is_unordered() { time.plus(-Watermark::MAX_LAG_US) } else { time };
    if format.is_unordered() && gpu.watermark.is_none() {
        gpu.watermark = Some(time);
    } else if gpu.watermark.is_none_or(|last| complete.since(last) >= SECOND) {
        gpu.watermark = Some(complete);
        sink.record(Record::Watermark(Watermark { gpu: gpu.index, time: complete }));
    }
}
