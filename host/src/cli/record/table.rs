//! The live table: a line for each GPU, each time there is news.

use std::fmt::Write as _;
use std::io::{self, Write};

use gpulse_core::{Clock, Kind, MILLISECOND, Metric, MetricInfo, MetricSet, Record, Sample, Sink, Time, Unit};
use gpulse_report::printable;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::cli::terminal;
use crate::session::{GpuState, LatestValues};

/// The columns when none were asked for.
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
/// Everything is read once more at the end, and for a new file, which may be a moment after the last lines.
const SHORTEST_SPACING_US: i64 = 500 * MILLISECOND;
/// The columns that a terminal keeps for the processes.
const LEAST_FOR_PROCESSES: usize = 20;
const PROCESSES_SHOWN: usize = 3;
const MEBIBYTE: f64 = 1024.0 * 1024.0;

pub(super) struct LiveTable<W> {
    writer: W,
    metrics: MetricSet,
    /// The terminal's width at present; `None` for any other output.
    terminal_width: fn() -> Option<usize>,
    zone: TimeZone,
    latest: LatestValues,
    clock: Option<Clock>,
    /// The time of the latest sample, if there has been one since the last lines.
    news: Option<Time>,
    printed: Option<Printed>,
    lines_since_header: usize,
    pub(super) outcome: io::Result<()>,
}

/// The last lines.
#[derive(Clone, Copy)]
struct Printed {
    time: Time,
    columns: MetricSet,
    values: usize,
}

/// What a line has room for.
#[derive(Clone, Copy)]
struct Layout {
    metrics: MetricSet,
    /// Of the terminal, if it is one.
    width: Option<usize>,
}

impl Layout {
    /// As many of `metrics` as fit. The least telling go first, and then the last.
    fn new(metrics: MetricSet, width: Option<usize>) -> Self {
        let mut layout = Self { metrics, width };
        let last_first = layout.columns().map(|(metric, _)| metric).collect::<Vec<_>>().into_iter().rev();
        let for_processes = if metrics.intersects(MetricSet::PROCESS) { LEAST_FOR_PROCESSES } else { 0 };
        for metric in [Metric::SM_CLOCK, Metric::MEM_UTIL].into_iter().chain(last_first) {
            if width.is_some_and(|width| layout.headings().len() + for_processes > width) {
                layout.metrics.remove(metric);
            }
        }
        layout
    }

    fn columns(self) -> impl Iterator<Item = (Metric, &'static MetricInfo)> {
        Metric::table().filter(move |(metric, info)| self.metrics.contains(*metric) && !info.is_of_process())
    }

    /// A terminal has no room for milliseconds.
    fn time(self, time: civil::Time) -> String {
        if self.width.is_some() { format!("{time:.0}") } else { format!("{time:.3}") }
    }

    fn headings(self) -> String {
        let mut line = format!("{:1$}  gpu", "time", self.time(civil::Time::MIN).len());
        for (_, info) in self.columns() {
            write!(line, "  {:>1$}", info.name, width(info)).ok();
        }
        line
    }

    fn end_line(self, line: &str) -> String {
        format!("{}\n", terminal::cut(line.trim_end(), self.width.unwrap_or(usize::MAX)))
    }
}

impl<W: Write> LiveTable<W> {
    pub(super) fn new(writer: W, metrics: MetricSet, terminal_width: fn() -> Option<usize>, zone: TimeZone) -> Self {
        Self {
            writer,
            metrics,
            terminal_width,
            zone,
            latest: LatestValues::default(),
            clock: None,
            news: None,
            printed: None,
            lines_since_header: 0,
            outcome: Ok(()),
        }
    }

    fn header(&self, layout: Layout) -> String {
        let mut text = String::new();
        if self.latest.is_replay {
            text += &layout.end_line("This is a replay, not a live GPU.");
        }
        if self.metrics != USUAL && layout.metrics != self.metrics {
            text += &layout.end_line("Not every metric fits: --format csv has them all.");
        }
        let processes = if self.metrics.intersects(MetricSet::PROCESS) { "processes" } else { "" };
        text + &layout.end_line(&format!("{}  {processes}", layout.headings()))
    }

    fn line(&self, layout: Layout, time: Time, gpu: &GpuState) -> String {
        let unix_us = self.clock.map_or(time.as_us(), |clock| clock.to_unix_us(time));
        let time = self.zone.to_datetime(Timestamp::from_microsecond(unix_us).unwrap_or_default()).time();
        let mut line = format!("{}  {:>3}", layout.time(time), gpu.info.index);
        for (metric, info) in layout.columns() {
            let cell = gpu.values.get(metric).map_or_else(|| "-".to_owned(), |raw| cell(info, raw));
            write!(line, "  {cell:>0$}", width(info)).ok();
        }
        let remark = gpu.fault.map_or_else(|| self.processes(gpu), |fault| format!("({})", fault.name()));
        layout.end_line(&format!("{line}  {remark}"))
    }

    /// Those that hold the most memory.
    fn processes(&self, gpu: &GpuState) -> String {
        let mut all: Vec<_> =
            gpu.processes.iter().map(|(&pid, values)| (values.get(Metric::PROCESS_MEM_USED), pid)).collect();
        all.sort_unstable_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(&b.1)));
        let name = |&(_, pid): &(_, u32)| {
            let identity = self.latest.identity(pid);
            let user = identity.owner.user.as_ref().map(|user| format!("{user}:")).unwrap_or_default();
            printable(&format!("{user}{}[{pid}]", identity.label())).into_owned()
        };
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
        let layout = Layout::new(self.metrics, (self.terminal_width)());
        let values_of = |gpu: &GpuState| layout.columns().filter_map(|(metric, _)| gpu.values.get(metric)).count();
        let values = self.latest.gpus.values().map(values_of).sum();
        if self.printed.is_some_and(|last| time.since(last.time) < SHORTEST_SPACING_US && values <= last.values) {
            return;
        }
        let has_scrolled = layout.width.is_some() && self.lines_since_header >= LINES_BETWEEN_HEADERS;
        let mut text = String::new();
        if has_scrolled || self.printed.is_none_or(|last| last.columns != layout.metrics) {
            text = self.header(layout);
            self.lines_since_header = 0;
        }
        text.extend(self.latest.gpus.values().map(|gpu| self.line(layout, time, gpu)));
        self.lines_since_header += self.latest.gpus.len();
        self.printed = Some(Printed { time, columns: layout.metrics, values });
        self.outcome = self.writer.write_all(text.as_bytes()).and_then(|()| self.writer.flush());
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Meaning, Process, Series};

    use super::*;

    /// The table of a GPU with one process, which is read at each of these milliseconds.
    fn table(metrics: MetricSet, width: fn() -> Option<usize>, times_ms: &[i64]) -> String {
        let mut table = LiveTable::new(Vec::new(), metrics, width, TimeZone::UTC);
        let mut process = Process::new(614, "python3");
        process.owner.user = "ada";
        process.owner.label = "python3 train.py";
        table.record(Record::Process(process));
        for &time_ms in times_ms {
            let time = Time::from_us(time_ms * MILLISECOND);
            table.sample(Sample::new(time, Series::new(0, Metric::POWER, Meaning::Point), Ok(350_000)));
            table.sample(Sample::new(
                time,
                Series::new(0, Metric::PROCESS_MEM_USED, Meaning::Point).of_process(614),
                Ok(1),
            ));
            table.flush();
        }
        String::from_utf8(table.writer).unwrap()
    }

    #[test]
    fn the_reading_at_the_end_does_not_double_the_last_row() {
        let text = table(USUAL, || None, &[0, 1000, 2000, 2004]);
        let times: Vec<_> = text.lines().map(|line| line[..12].trim_end()).collect();
        assert_eq!(times, ["time", "00:00:00.000", "00:00:01.000", "00:00:02.000"]);
        assert!(text.ends_with("  ada:python3 train.py[614]\n"), "{text}");
    }

    #[test]
    fn on_a_terminal_no_line_wraps() {
        insta::assert_snapshot!(table(USUAL, || Some(80), &[0]), @r"
        time      gpu  gpu_util     power     mem_used  temperature  processes
        00:00:00    0         -   350.0 W            -            -  ada:python3 train.+
        ");
        let text = table(MetricSet::ALL, || Some(60), &[0]);
        assert!(text.starts_with("Not every metric fits") && text.lines().all(|line| line.len() <= 60), "{text}");
    }
}
