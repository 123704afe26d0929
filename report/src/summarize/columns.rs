//! The names and units of metrics, those that inputs define for themselves included.

use gpulse_core::{Column, Kind, Metric, Unit};

use super::plausible::Limits;
use super::series::SeriesStats;
use crate::summary::{Metrics, Named, Stats};

/// Far more than any real log has, and few enough that a hostile one cannot exhaust memory.
const MAX_COLUMNS: usize = 1024;
/// The same, for their series on all GPUs together.
const MAX_SERIES: usize = 100_000;

/// Local metrics by name, so that a column is one series in all the inputs that have it.
#[derive(Debug)]
pub(super) struct Columns {
    known: Vec<(String, Unit)>,
    /// From this input's local ids to those that number `known`.
    of_input: Vec<Option<Metric>>,
    /// How many more of their series there is room for.
    pub(super) series_left: usize,
}

impl Default for Columns {
    fn default() -> Self {
        Self { known: Vec::new(), of_input: Vec::new(), series_left: MAX_SERIES }
    }
}

/// Which of the local metrics it is, if it is one.
#[inline]
pub(super) fn local_number(metric: Metric) -> Option<usize> {
    metric.id().checked_sub(const { Metric::local(0).id() }).map(usize::from)
}

impl Columns {
    pub(super) fn declare(&mut self, column: Column<'_>) {
        let Some(number) = local_number(column.metric) else { return };
        let position = self.known.iter().position(|(name, unit)| name == column.name && *unit == column.unit);
        let position = position.unwrap_or(self.known.len());
        if position == MAX_COLUMNS {
            return;
        }
        if position == self.known.len() {
            self.known.push((column.name.to_owned(), column.unit));
        }
        self.of_input.resize(self.of_input.len().max(number + 1), None);
        self.of_input[number] = Some(Metric::local(position as u16));
    }

    pub(super) fn end_input(&mut self) {
        self.of_input.clear();
    }

    /// The id that stands for an input's `metric` across all inputs; `None` if nothing says what it is.
    #[inline]
    pub(super) fn resolve(&self, metric: Metric) -> Option<Metric> {
        match local_number(metric) {
            Some(number) => *self.of_input.get(number)?,
            None => metric.info().map(|_| metric),
        }
    }

    /// Whether a column or a series may have been left out for want of room.
    pub(super) fn is_full(&self) -> bool {
        self.known.len() == MAX_COLUMNS || self.series_left == 0
    }

    fn describe(&self, metric: Metric) -> Option<(&str, Unit)> {
        let local = || self.known.get(local_number(metric)?).map(|(name, unit)| (name.as_str(), *unit));
        metric.info().map(|info| (info.short_name(), info.unit)).or_else(local)
    }

    /// The statistics of each name, in order of id, from whichever of its series has the most values.
    pub(super) fn metrics<'a>(&self, series: impl Iterator<Item = &'a SeriesStats>, limits: Limits) -> Metrics {
        let mut metrics: Vec<(Metric, String, Stats)> = Vec::new();
        // A set of bits has no statistics.
        for series in series.filter(|series| series.metric.info().is_none_or(|info| info.kind != Kind::Flags)) {
            let Some((name, unit)) = self.describe(series.metric) else { continue };
            let stats = series.stats(unit, limits);
            match metrics.iter_mut().find(|(_, known, _)| known == name) {
                Some((_, _, known)) if known.count < stats.count => *known = stats,
                Some(_) => {}
                None => {
                    let position = metrics.partition_point(|(metric, ..)| *metric < series.metric);
                    metrics.insert(position, (series.metric, name.to_owned(), stats));
                }
            }
        }
        Named(metrics.into_iter().map(|(_, name, stats)| (name, stats)).collect())
    }
}
