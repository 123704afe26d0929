//! The samples that `record` prints as they come.

use std::io::{self, Stdout};

use gpulse_core::{Metric, MetricSet, Record, Sample, Sink};
use gpulse_report::SummaryOptions;
use gpulse_report::export::{Csv, Jsonl};
use jiff::tz::TimeZone;

use super::table::{self, LiveTable};
use crate::Config;
use crate::cli::terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    Table,
    Csv,
    Jsonl,
}

pub(super) enum Screen {
    Table(Box<LiveTable<Stdout>>),
    Csv(Box<Csv<Stdout>>),
    Jsonl(Box<Jsonl<Stdout>>),
}

impl Screen {
    /// Unless the metrics `are_named`, a table shows only the usual few.
    pub(super) fn new(format: Format, config: &Config, are_named: bool) -> Self {
        let stdout = io::stdout();
        let metrics = config.metrics.iter().map(|&(metric, _)| metric).collect::<MetricSet>();
        match format {
            Format::Table => {
                let columns = if are_named { metrics } else { table::USUAL };
                Self::Table(Box::new(LiveTable::new(stdout, columns, terminal::width, TimeZone::system())))
            }
            Format::Csv => {
                let has_period = |&(metric, period): &(Metric, Option<_>)| metric == Metric::POWER && period.is_some();
                let is_power_polled = config.interval.is_some() || config.metrics.iter().any(has_period);
                Self::Csv(Box::new(Csv::live(stdout, metrics, is_power_polled)))
            }
            Format::Jsonl => Self::Jsonl(Box::new(Jsonl::new(stdout, &SummaryOptions::default()))),
        }
    }

    pub(super) fn has_failed(&self) -> bool {
        match self {
            Self::Table(table) => table.outcome.is_err(),
            Self::Csv(csv) => csv.has_failed(),
            Self::Jsonl(jsonl) => jsonl.has_failed(),
        }
    }

    pub(super) fn finish(self) -> io::Result<()> {
        match self {
            Self::Table(table) => table.outcome,
            Self::Csv(csv) => csv.finish(),
            Self::Jsonl(jsonl) => jsonl.finish(),
        }
    }

    fn sink(&mut self) -> &mut dyn Sink {
        match self {
            Self::Table(table) => table.as_mut(),
            Self::Csv(csv) => &mut **csv,
            Self::Jsonl(jsonl) => &mut **jsonl,
        }
    }
}

impl Sink for Screen {
    fn record(&mut self, record: Record<'_>) {
        self.sink().record(record);
    }

    fn sample(&mut self, sample: Sample) {
        self.sink().sample(sample);
    }

    fn flush(&mut self) {
        self.sink().flush();
    }
}
