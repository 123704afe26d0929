//! From rows to records. Whatever a sample refers to is declared before it.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{
    Column, Event, EventKind, Fault, Meaning, Metric, Observation, Origin, Process, Record, SECOND, Sample, Sink, Time,
    Watermark,
};

use super::devices::{Device, Devices};
use super::layout::{Local, local_place};
use super::row::Row;
use super::survey::Habits;
use super::timeline::Timeline;
use super::{Format, Limit, LogError, Warning};

#[derive(Debug)]
pub(super) struct Assembler {
    devices: Devices,
    timeline: Timeline,
    /// The format, and whether times were relative, as last declared.
    origin: Option<(Format, bool)>,
    driver: String,
    /// A hash of the command that each pid was last declared with.
    commands: BTreeMap<u32, u32>,
    /// For each local metric, whether it has shown itself to be numeric and been declared.
    declared_locals: Vec<bool>,
}

impl Assembler {
    pub(super) fn new(timeline: Timeline) -> Self {
        let (devices, driver, commands, declared_locals) = Default::default();
        Self { devices, timeline, origin: None, driver, commands, declared_locals }
    }

    /// `None` until there has been a row.
    pub(super) fn format(&self) -> Option<Format> {
        self.origin.map(|(format, _)| format)
    }

    pub(super) fn has_relative_times(&self) -> bool {
        self.timeline.is_relative()
    }

    #[inline]
    pub(super) fn take<S: Sink + ?Sized>(
        &mut self,
        row: &Row,
        habits: &Habits,
        locals: &[Local],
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
            return self.timeline.time_of(row, 0, habits).map(drop);
        }
        let device = self.devices.of(row, habits).map_err(|limit| limit.passed_at(row.line))?;
        let time = self.timeline.time_of(row, device.index, habits)?;
        let format = self.origin.map(|(format, _)| format).filter(|&format| format != Format::List);
        let origin = (format.unwrap_or(row.format), self.timeline.is_relative());
        if self.origin.replace(origin) != Some(origin) {
            declare_origin(origin, &self.driver, sink);
        }
        announce(device, time, row.format, sink);
        let gpu = device.index;
        if let Some(pid) = row.pid {
            self.declare_process(pid, &row.command, sink).map_err(|limit| limit.passed_at(row.line))?;
        }
        match time.filter(|_| row.has_usual_values && !habits.has_filtered_power) {
            Some(time) => sink.row(time, gpu, &row.values),
            None => {
                for value in &row.values {
                    if let Some(sample) = refine(value.at(time, gpu), row, habits)
                        && self.declare_column(value, locals, sink)
                    {
                        sink.sample(sample);
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether a value's metric is known to the sink. Until a column has had a number, it may be one of text.
    fn declare_column<S: Sink + ?Sized>(&mut self, value: &Observation, locals: &[Local], sink: &mut S) -> bool {
        let Some(place) = local_place(value.metric) else { return true };
        self.declared_locals.resize(locals.len(), false);
        if !self.declared_locals[place] && value.value.is_ok() {
            self.declared_locals[place] = true;
            sink.record(Record::Column(Column::new(value.metric, &locals[place].name, locals[place].unit)));
        }
        self.declared_locals[place]
    }

    #[cold]
    fn take_fault<S: Sink + ?Sized>(&mut self, row: &Row, sink: &mut S) {
        if let Some(device) = self.devices.known(row).filter(|device| !device.is_lost) {
            device.is_lost = true;
            let event = Event::new(self.timeline.last(), Some(device.index), EventKind::Fault(Fault::Lost));
            sink.record(Record::Event(event));
        }
    }

    fn declare_process<S: Sink + ?Sized>(&mut self, pid: u32, command: &str, sink: &mut S) -> Result<(), Limit> {
        let hash =
            command.bytes().fold(0x811c_9dc5, |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        let is_news = match self.commands.get(&pid) {
            Some(&known) => known != hash && !command.is_empty(),
            None => true,
        };
        if is_news {
            self.commands.insert(pid, hash);
            Limit::Processes.check(self.commands.len())?;
            sink.record(Record::Process(Process::new(pid, command)));
        }
        Ok(())
    }

    /// Gives each GPU's last watermark, by which even a log of idle rows has an end.
    pub(super) fn finish<S: Sink + ?Sized>(self, sink: &mut S) -> Option<Warning> {
        for device in self.devices.iter() {
            if let Some(time) = device.latest.filter(|&latest| Some(latest) > device.watermark) {
                sink.record(Record::Watermark(Watermark { gpu: device.index, time }));
            }
        }
        if self.origin.is_none() { Some(Warning::NoRows) } else { self.devices.warning }
    }
}

/// `None` for a process's value in a row that has no process, as that of an idle GPU.
fn refine(mut sample: Sample, row: &Row, habits: &Habits) -> Option<Sample> {
    if habits.has_filtered_power && sample.series.metric == Metric::POWER {
        sample.series.meaning = Meaning::Filtered;
    }
    if row.is_of_process(sample.series.metric) {
        sample.series.pid = Some(row.pid?);
    }
    Some(sample)
}

#[cold]
fn declare_origin<S: Sink + ?Sized>((format, is_relative): (Format, bool), driver: &str, sink: &mut S) {
    let source = [format.name(), if is_relative { "+relative" } else { "" }].concat();
    let mut origin = Origin::new(&source);
    origin.driver = driver;
    sink.record(Record::Origin(origin));
}

/// Gives the records that a row calls for about its GPU, ahead of its samples.
#[inline]
fn announce<S: Sink + ?Sized>(device: &mut Device, time: Option<Time>, format: Format, sink: &mut S) {
    if core::mem::take(&mut device.needs_declaring) {
        sink.record(Record::Gpu(device.declaration()));
    }
    if core::mem::take(&mut device.is_lost) {
        sink.record(Record::Event(Event::new(time, Some(device.index), EventKind::Recovered)));
    }
    let Some(time) = time else { return };
    device.latest = device.latest.max(Some(time));
    // An export keeps the order of its recording, in which buffered samples come late.
    let complete = if format == Format::Csv { time.plus(-Watermark::MAX_LAG_US) } else { time };
    if format == Format::Csv && device.watermark.is_none() {
        device.watermark = Some(time);
    } else if device.watermark.is_none_or(|last| complete.since(last) >= SECOND) {
        device.watermark = Some(complete);
        sink.record(Record::Watermark(Watermark { gpu: device.index, time: complete }));
    }
}
