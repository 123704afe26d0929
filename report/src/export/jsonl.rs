use std::io::{self, Write};

use gpulse_core::{Boundary, Meaning, Metric, Record, Sample, Sink};

use super::context::{Names, OWNER_FIELDS, Times};
use crate::options::SummaryOptions;
use crate::output::{Output, json_string};

/// One sample a line, as JSON, in the stream's order.
///
/// ```
/// use gpulse_core::{Meaning, Metric, Sample, Series, Sink, Time};
///
/// let mut text = Vec::new();
/// let mut export = gpulse_report::export::Jsonl::new(&mut text, &Default::default());
/// export.sample(Sample::new(Time::from_us(7), Series::new(0, Metric::POWER, Meaning::Point), Ok(81_980)));
/// export.finish()?;
/// assert_eq!(text, b"{\"time_us\":7,\"gpu\":0,\"metric\":\"power\",\"value\":81.98}\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Jsonl<W> {
    output: Output<W>,
    times: Times,
    names: Names,
    is_replay: bool,
    /// Whether each line names its host, and that name as JSON.
    pub(super) names_hosts: bool,
    host: String,
}

impl<W: Write> Jsonl<W> {
    /// Writes the samples within the window of `options` to `writer`.
    pub fn new(writer: W, options: &SummaryOptions) -> Self {
        Self {
            output: Output::new(writer),
            times: Times::new(options),
            names: Names::new(json_string),
            is_replay: false,
            names_hosts: false,
            host: "null".to_owned(),
        }
    }

    /// Whether a write has failed, so that there is no point in going on.
    pub fn has_failed(&self) -> bool {
        self.output.has_failed()
    }

    /// Writes what is left, and returns the first error.
    pub fn finish(self) -> io::Result<()> {
        self.output.finish()
    }
}

impl<W: Write> Sink for Jsonl<W> {
    fn record(&mut self, record: Record<'_>) {
        self.times.note(&record);
        self.names.note(&record);
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Origin(origin) => {
                self.is_replay = origin.replay;
                self.host = json_string(origin.host);
            }
            _ => {}
        }
    }

    fn sample(&mut self, Sample { time, series, value, .. }: Sample) {
        let time = time.map(|time| self.times.unix(time));
        let (name, quote, unit) = match (series.metric.info(), self.names.column(series.metric)) {
            _ if !self.times.wants(time) => return,
            // That a GPU's processes cannot be listed must not read as a gap in the GPU's own metric of the same name.
            (Some(info), _) if series.pid.is_none() => (info.name, "\"", info.unit),
            (Some(info), _) => (info.short_name(), "\"", info.unit),
            (None, Some((name, unit))) => (name, "", unit),
            (None, None) => return,
        };
        let line = self.output.text("{\"time_us\":");
        match self.times.known_us(time) {
            Some(time_us) => line.integer(time_us),
            None => line.text("null"),
        };
        if self.names_hosts {
            line.text(",\"host\":").text(&self.host);
        }
        line.text(",\"gpu\":").integer(series.gpu);
        let process = series.pid.and_then(|pid| self.names.process(pid));
        if let Some(pid) = series.pid {
            line.text(",\"pid\":").integer(pid).text(",\"command\":");
            line.text(process.map_or("\"\"", |process| &process.command));
        }
        line.text(",\"metric\":").text(quote).text(name).text(quote).text(",\"value\":");
        match value {
            Ok(raw) => line.quantity(raw, unit),
            Err(absence) => line.text("null,\"status\":\"").text(absence.name()).text("\""),
        };
        for (field, text) in process.iter().flat_map(|process| OWNER_FIELDS.iter().zip(&process.owner)) {
            if let Some(text) = text {
                line.text(",\"").text(field).text("\":").text(text);
            }
        }
        if series.metric == Metric::POWER && series.meaning == Meaning::Filtered {
            line.text(",\"buffered\":true");
        }
        if let Some(time) = time.filter(|_| self.times.are_relative) {
            line.text(",\"relative_us\":").integer(time.as_us());
        }
        line.text(if self.is_replay { ",\"replay\":true}" } else { "}" }).end_line();
    }

    fn flush(&mut self) {
        self.output.flush();
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.times.boundary(boundary);
        self.names.boundary(boundary);
    }
}
