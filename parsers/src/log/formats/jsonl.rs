//! gpulse's own JSON lines.
//!
//! ```text
//! {"time_us":1798192024154012,"gpu":0,"metric":"power","value":81.98,"buffered":true}
//! ```

use alloc::borrow::Cow;

use gpulse_core::{Absence, Meaning, Metric, Observation, Reading, Unit};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Grammar, Output, Rejection};
use crate::line::{Measure, Notation, Number, Timestamp, usual_meaning};
use crate::log::lines::Line;
use crate::log::outcome::{Flaw, Format};
use crate::log::row::{Row, push_name};

#[derive(Debug, Deserialize)]
struct Sample<'a> {
    time_us: Option<i64>,
    relative_us: Option<i64>,
    gpu: u16,
    pid: Option<u32>,
    #[serde(borrow, default)]
    command: Cow<'a, str>,
    #[serde(borrow)]
    metric: Cow<'a, str>,
    /// As it is written, since a float would round a counter.
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    #[serde(borrow, default)]
    status: Cow<'a, str>,
    #[serde(default)]
    buffered: bool,
    #[serde(default)]
    replay: bool,
}

/// The row that the latest lines make up: they share a time, a GPU and a process.
#[derive(Debug, Default)]
pub(super) struct Jsonl(Option<Row>);

impl Grammar for Jsonl {
    fn detect(text: &str) -> bool {
        text.starts_with('{') && text.contains("\"time_us\":") && text.contains("\"metric\":")
    }

    fn scan(&mut self, line: Line<'_>, out: &mut Output<'_>) -> Result<(), Rejection> {
        let flaw = if line.text.starts_with("{\"") && !line.text.ends_with('}') { Flaw::Cut } else { Flaw::Foreign };
        let sample: Sample<'_> = serde_json::from_str(line.text).map_err(|_| flaw)?;
        let stamp = sample.stamp()?;
        let metric = match sample.known_metric() {
            Some(metric) => metric,
            None => out.columns.local_metric(&sample.metric, Unit::Number, sample.pid.is_some())?,
        };
        let value = sample.reading(metric.info().map_or(Unit::Number, |info| info.unit))?;

        let continues = |row: &Row| {
            (row.stamp, row.index, row.pid) == (stamp, Some(sample.gpu), sample.pid)
                && row.values.iter().all(|known| known.metric != metric)
        };
        out.rows.extend(self.0.take_if(|row| !continues(row)));
        let row = self.0.get_or_insert_with(|| {
            let mut row = out.begin(Format::Jsonl, Some(sample.gpu));
            row.set_stamp(stamp);
            row.pid = sample.pid;
            row.is_replay = sample.replay;
            push_name(&mut row.command, &sample.command);
            row
        });
        let meaning = if sample.buffered { Meaning::Filtered } else { usual_meaning(metric) };
        row.values.push(Observation::new(metric, meaning, value));
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<'_>) {
        out.rows.extend(self.0.take());
    }
}

impl Sample<'_> {
    fn stamp(&self) -> Result<Option<Timestamp>, Flaw> {
        // Until the year 2096, as in any other log.
        let is_sane = |us: i64| (0..4_000_000_000_000_000).contains(&us);
        if !self.time_us.into_iter().chain(self.relative_us).all(is_sane) {
            return Err(Flaw::BadCell { cell: 1, expected: "a time in microseconds" });
        }
        Ok(self.time_us.map(Timestamp::Unix).or(self.relative_us.map(Timestamp::Elapsed)))
    }

    /// Beside a pid, a process's metric has its short name.
    fn known_metric(&self) -> Option<Metric> {
        if self.pid.is_none() {
            return Metric::from_name(&self.metric);
        }
        let found = Metric::table().find(|(_, info)| info.is_of_process() && info.short_name() == self.metric);
        found.map(|(metric, _)| metric)
    }

    fn reading(&self, unit: Unit) -> Result<Reading, Flaw> {
        let Some(value) = self.value else {
            let absence = crate::line::absence_named(&self.status);
            return Ok(Err(absence.unwrap_or(Absence::NotAvailable)));
        };
        let steps = Number::parse(value.get(), Notation::Decimal).and_then(|number| Measure::of(unit).steps(number));
        steps.map(Ok).ok_or(Flaw::BadCell { cell: 4, expected: "a number" })
    }
}
