//! `--format trace`: counters, phases and events in the JSON that Perfetto and Chrome read.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use gpulse_core::stats::Span;
use gpulse_core::{Boundary, Event, EventKind, Meaning, Metric, Record, SECOND, Sample, Sink, Time, Unit};

use super::profile::{BASE_KEY, Profile, TraceError};
use crate::output::{Output, joules, json_string};
use crate::phases::occurrences::Occurrence;
use crate::phases::options::PhaseOptions;
use crate::phases::table::PhaseTable;
use crate::phases::tracker::PhaseTracker;
use crate::words::describe_event;

/// Our tracks have pids above any that Linux gives out, so that they clash with none in a profiler's trace.
const PHASES_PID: u32 = 5_000_000;
/// PyTorch counts time from the latest multiple of this, about three months.
const BASE_STEP_US: i64 = 7_889_238 * SECOND;

/// Writes a stream as a trace: a counter for each series, a span for each occurrence, and its events.
///
/// Times count from `baseTimeNanoseconds`, as in the traces of PyTorch's profiler.
#[derive(Debug)]
pub struct TraceExport<W> {
    tracker: PhaseTracker,
    events: Events<W>,
    window: Span,
    /// The models of the GPUs that have tracks.
    gpus: BTreeMap<u16, String>,
    columns: HashMap<Metric, (String, Unit)>,
    /// A second series of one metric, as under `--interval`, needs a track of its own.
    first_meanings: HashMap<(u16, Metric), Meaning>,
}

impl<W: Write> TraceExport<W> {
    /// Starts a trace of its own.
    pub fn new(writer: W, options: &PhaseOptions) -> Self {
        let mut events =
            Events { output: Output::new(writer), base_ns: None, has_any: false, depths: 0, members: BTreeMap::new() };
        events.output.text("{\"traceEvents\":[");
        Self {
            tracker: PhaseTracker::new(options, true),
            events,
            window: options.window(),
            gpus: BTreeMap::new(),
            columns: HashMap::new(),
            first_meanings: HashMap::new(),
        }
    }

    /// Starts a copy of a profiler's trace, which may be gzipped, to which the stream is added on the same clock.
    pub fn merging(writer: W, options: &PhaseOptions, profiler_trace: &[u8]) -> Result<Self, TraceError> {
        let json = crate::input::gunzip(profiler_trace)?;
        let profile = Profile::parse(&json)?;
        let mut export = Self::new(writer, options);
        export.events.members =
            profile.members.iter().map(|(key, value)| (key.clone(), value.get().to_owned())).collect();
        export.events.output.text(profile.events);
        export.events.base_ns = Some(profile.base_ns);
        export.events.has_any = !profile.events.is_empty();
        Ok(export)
    }

    /// Whether a write has failed, so that there is no point in going on.
    pub fn has_failed(&self) -> bool {
        self.events.output.has_failed()
    }

    /// Writes the rest. The table's notes apply to the spans too.
    pub fn finish(mut self) -> io::Result<PhaseTable> {
        let table = self.tracker.finish(&mut |occurrence| self.events.span(occurrence));
        for (index, model) in self.gpus {
            self.events.title("process_name", pid(Some(index)), 0, format!("GPU {index} {model}").trim_end());
        }
        self.events.finish().map(|()| table)
    }

    fn counter(&mut self, Sample { time, series, value, .. }: Sample) {
        let (Some(time), Ok(value)) = (self.wanted(time), value) else { return };
        let known = series.metric.info().map(|info| (info.short_name(), info.unit));
        let local = || self.columns.get(&series.metric).map(|(name, unit)| (name.as_str(), *unit));
        let Some((metric, unit)) = known.or_else(local) else { return };
        let name = match series.pid {
            Some(pid) => format!("GPU {} pid {pid} {metric}", series.gpu),
            None if *self.first_meanings.entry((series.gpu, series.metric)).or_insert(series.meaning)
                != series.meaning =>
            {
                format!("GPU {} {metric} ({})", series.gpu, series.meaning.name())
            }
            None => format!("GPU {} {metric}", series.gpu),
        };
        self.gpus.entry(series.gpu).or_default();
        let key = if unit.name().is_empty() { "value" } else { unit.name() };
        let output = self.events.start("C", &name, pid(Some(series.gpu)), 0, time);
        output.text(",\"args\":{\"").text(key).text("\":").quantity(value, unit).text("}}");
    }

    fn instant(&mut self, event: Event) {
        let text = match event.kind {
            EventKind::JobEnd(end) => {
                Some(end.exit_code.map_or("job ended".into(), |code| format!("job exited with {code}")))
            }
            kind => describe_event(kind),
        };
        if let Some((time, text)) = self.wanted(event.time).zip(text) {
            self.events.start("i", &text, pid(event.gpu), 0, time).text(",\"cat\":\"event\",\"s\":\"p\"}");
        }
    }

    fn wanted(&self, time: Option<Time>) -> Option<Time> {
        time.map(|time| self.tracker.unix(time)).filter(|&time| self.window.contains(time))
    }
}

impl<W: Write> Sink for TraceExport<W> {
    fn record(&mut self, record: Record<'_>) {
        self.tracker.record(record, &mut |occurrence| self.events.span(occurrence));
        match record {
            Record::Sample(sample) => self.counter(sample),
            Record::Event(event) => self.instant(event),
            Record::Gpu(gpu) if !gpu.name.is_empty() => _ = self.gpus.insert(gpu.index, gpu.name.to_owned()),
            Record::Column(column) => _ = self.columns.insert(column.metric, (column.name.to_owned(), column.unit)),
            _ => {}
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.tracker.boundary(boundary);
    }
}

fn pid(gpu: Option<u16>) -> u32 {
    PHASES_PID + gpu.map_or(0, |index| 1 + u32::from(index))
}

/// The list of events, and the object around it.
#[derive(Debug)]
struct Events<W> {
    output: Output<W>,
    base_ns: Option<i64>,
    has_any: bool,
    /// How many tracks of phases are in use. Spans on one track must nest, so those that overlap get one each.
    depths: u32,
    /// The other members of the object, as JSON.
    members: BTreeMap<String, String>,
}

impl<W: Write> Events<W> {
    fn span(&mut self, occurrence: &Occurrence<'_>) {
        self.depths = self.depths.max(occurrence.depth + 1);
        let start = Time::from_us(occurrence.start_us);
        let output = self.start("X", occurrence.name, PHASES_PID, occurrence.depth + 1, start);
        output.text(",\"dur\":").integer(occurrence.end_us - occurrence.start_us).text(",\"cat\":\"phase\",\"args\":{");
        let args = [
            ("energy_j", occurrence.energy_j.map(joules)),
            ("energy_error_j", occurrence.energy_error_j.map(joules)),
            ("gpu", occurrence.gpu.map(|index| index.to_string())),
            ("items", (occurrence.items > 0).then(|| occurrence.items.to_string())),
            ("shared_estimate", occurrence.is_shared.then(|| true.to_string())),
            ("left_open", occurrence.is_left_open.then(|| true.to_string())),
        ];
        for (position, (key, value)) in args.into_iter().filter_map(|(key, value)| Some((key, value?))).enumerate() {
            output.text(if position == 0 { "\"" } else { ",\"" }).text(key).text("\":").text(&value);
        }
        output.text("}}");
    }

    fn title(&mut self, kind: &str, pid: u32, tid: u32, title: &str) {
        self.open("M", kind, pid, tid).text(",\"args\":{\"name\":").text(&json_string(title)).text("}}");
    }

    /// Starts an event that has a time.
    fn start(&mut self, kind: &str, name: &str, pid: u32, tid: u32, time: Time) -> &mut Output<W> {
        let own_base_ns = (time.as_us().div_euclid(BASE_STEP_US) * BASE_STEP_US).saturating_mul(1000);
        let base_ns = *self.base_ns.get_or_insert(own_base_ns);
        let since_ns = time.since(Time::from_us(base_ns / 1000)).saturating_mul(1000).saturating_sub(base_ns % 1000);
        // A number's unit has thousandths, so nanoseconds come out as microseconds with their fraction.
        self.open(kind, name, pid, tid).text(",\"ts\":").quantity(since_ns, Unit::Number)
    }

    fn open(&mut self, kind: &str, name: &str, pid: u32, tid: u32) -> &mut Output<W> {
        self.output.text(if std::mem::replace(&mut self.has_any, true) { "," } else { "" }).end_line();
        self.output.text("{\"ph\":\"").text(kind).text("\",\"name\":").text(&json_string(name));
        self.output.text(",\"pid\":").integer(pid).text(",\"tid\":").integer(tid)
    }

    fn finish(mut self) -> io::Result<()> {
        self.title("process_name", PHASES_PID, 0, "gpulse phases");
        (1..=self.depths).for_each(|tid| self.title("thread_name", PHASES_PID, tid, "level"));
        self.members.entry("displayTimeUnit".to_owned()).or_insert_with(|| "\"ms\"".to_owned());
        self.members.insert(BASE_KEY.to_owned(), self.base_ns.unwrap_or(0).to_string());
        self.output.end_line();
        self.output.text("]");
        for (key, value) in &self.members {
            self.output.text(",").text(&json_string(key)).text(":").text(value);
        }
        self.output.text("}").end_line();
        self.output.finish()
    }
}
