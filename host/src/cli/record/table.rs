//! The live table: a line for each GPU, each time there is news.

use std::fmt::Write as _;
use std::io::{self, Write};

use gpulse_core::{Clock, Kind, Metric, MetricInfo, MetricSet, Record, Sample, Sink, Time, Unit};
use gpulse_report::printable;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::session::{GpuState, LatestValues};

/// The columns when none were asked for. With the processes, they fit a usual terminal.
pub(super) const USUAL: MetricSet = MetricSet::of(&[
    Metric::GPU_UTIL,
    Metric::MEM_UTIL,
    Metric::POWER,
    Metric::MEM_USED,
    Metric::TEMPERATURE,
    Metric::SM_CLOCK,
    Metric::PROCESS_MEM_USED,
]);
const LINES_BETWEEN_HEADERS: usize = 40;
const PROCESSES_SHOWN: usize = 3;
const MEBIBYTE: f64 = 1024.0 * 1024.0;

pub(super) struct LiveTable<W> {
    writer: W,
    metrics: MetricSet,
    repeats_header: bool,
    zone: TimeZone,
    latest: LatestValues,
    clock: Option<Clock>,
    /// The time of the latest sample, if there has been one since the last lines.
    news: Option<Time>,
    lines_since_header: Option<usize>,
    pub(super) outcome: io::Result<()>,
}

impl<W: Write> LiveTable<W> {
    pub(super) fn new(writer: W, metrics: MetricSet, repeats_header: bool, zone: TimeZone) -> Self {
        let latest = LatestValues::default();
        Self {
            writer,
            metrics,
            repeats_header,
            zone,
            latest,
            clock: None,
            news: None,
            lines_since_header: None,
            outcome: Ok(()),
        }
    }

    fn columns(&self) -> impl Iterator<Item = (Metric, &'static MetricInfo)> {
        Metric::table().filter(|(metric, info)| self.metrics.contains(*metric) && !info.is_of_process())
    }

    fn header(&self) -> String {
        let mut line = String::from(if self.latest.is_replay { "This is a replay, not a live GPU.\n" } else { "" });
        write!(line, "{:12}  gpu", "time").ok();
        self.columns().for_each(|(_, info)| _ = write!(line, "  {:>1$}", info.name, width(info)));
        line + if self.metrics.intersects(MetricSet::PROCESS) { "  processes\n" } else { "\n" }
    }

    fn line(&self, time: Time, gpu: &GpuState) -> String {
        let unix_us = self.clock.map_or(time.as_us(), |clock| clock.to_unix_us(time));
        let time = self.zone.to_datetime(Timestamp::from_microsecond(unix_us).unwrap_or_default()).time();
        let mut line = format!("{time:.3}  {:>3}", gpu.info.index);
        for (metric, info) in self.columns() {
            let cell = gpu.values.get(metric).map_or_else(|| "-".to_owned(), |raw| cell(info, raw));
            write!(line, "  {cell:>0$}", width(info)).ok();
        }
        let remark = gpu.fault.map_or_else(|| self.processes(gpu), |fault| format!("({})", fault.name()));
        format!("{line}  {remark}").trim_end().to_owned() + "\n"
    }

    /// Those that hold the most memory.
    fn processes(&self, gpu: &GpuState) -> String {
        let mut all: Vec<_> =
            gpu.processes.iter().map(|(&pid, values)| (values.get(Metric::PROCESS_MEM_USED), pid)).collect();
        all.sort_unstable_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(&b.1)));
        let name = |&(_, pid): &(_, u32)| format!("{}[{pid}]", printable(self.latest.identity(pid).label()));
        let more = all.len().checked_sub(PROCESSES_SHOWN + 1).map(|more| format!("and {} more", more + 1));
        all.iter().take(PROCESSES_SHOWN).map(name).chain(more).collect::<Vec<_>>().join(" ")
    }
}

fn width(info: &MetricInfo) -> usize {
    info.name.len().max(match info.unit {
        Unit::Bytes | Unit::BytesPerSecond | Unit::Joules => 11,
        _ => 8,
    })
}

fn cell(info: &MetricInfo, raw: i64) -> String {
    let quantity = info.unit.quantity(raw);
    match info.unit {
        _ if info.kind == Kind::Flags => format!("{raw:#x}"),
        Unit::Bytes => format!("{:.0} MiB", quantity / MEBIBYTE),
        Unit::BytesPerSecond => format!("{:.0} MiB/s", quantity / MEBIBYTE),
        Unit::Watts => format!("{quantity:.1} W"),
        Unit::Percent => format!("{quantity:.0}%"),
        unit => format!("{quantity:.0} {}", unit.name()).trim_end().to_owned(),
    }
}

impl<W: Write> Sink for LiveTable<W> {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Clock(clock) => self.clock = Some(clock),
            _ => self.latest.record(record),
        }
    }

    fn sample(&mut self, sample: Sample) {
        self.news = self.news.max(sample.time);
        self.latest.sample(sample);
    }

    fn flush(&mut self) {
        let Some(time) = self.news.take().filter(|_| self.outcome.is_ok()) else { return };
        let since_header =
            self.lines_since_header.filter(|&lines| !self.repeats_header || lines < LINES_BETWEEN_HEADERS);
        let mut text = if since_header.is_none() { self.header() } else { String::new() };
        text.extend(self.latest.gpus.values().map(|gpu| self.line(time, gpu)));
        self.lines_since_header = Some(since_header.unwrap_or(0) + self.latest.gpus.len());
        self.outcome = self.writer.write_all(text.as_bytes()).and_then(|()| self.writer.flush());
    }
}
