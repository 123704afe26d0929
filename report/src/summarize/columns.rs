//! The names and units of metrics, those that inputs define for themselves included.

use gpulse_core::{Column, Metric, Unit};

use super::track::Track;
use crate::summary::{Metrics, Named};

/// Far more than any real log has, and few enough that a hostile one cannot exhaust memory.
const MAX_COLUMNS: usize = 1024;

/// Local metrics by name, so that a column is one series in all the inputs that have it.
#[derive(Debug, Default)]
pub(super) struct Columns {
    known: Vec<(String, Unit)>,
    /// From this input's local ids to places in `known`.
    of_input: Vec<Option<u16>>,
}

fn local_number(metric: Metric) -> usize {
    usize::from(metric.id() - Metric::local(0).id())
}

impl Columns {
    pub(super) fn declare(&mut self, column: Column<'_>) {
        if !column.metric.is_local() {
            return;
        }
        let place = self.known.iter().position(|(name, unit)| name == column.name && *unit == column.unit);
        let place = place.unwrap_or(self.known.len());
        if place == MAX_COLUMNS {
            return;
        }
        if place == self.known.len() {
            self.known.push((column.name.to_owned(), column.unit));
        }
        let number = local_number(column.metric);
        self.of_input.resize(self.of_input.len().max(number + 1), None);
        self.of_input[number] = Some(place as u16);
    }

    pub(super) fn end_input(&mut self) {
        self.of_input.clear();
    }

    /// The id that stands for an input's `metric` across all inputs; `None` if nothing says what it is.
    #[inline]
    pub(super) fn resolve(&self, metric: Metric) -> Option<Metric> {
        if metric.is_local() {
            self.of_input.get(local_number(metric)).copied()?.map(Metric::local)
        } else {
            metric.info().map(|_| metric)
        }
    }

    fn describe(&self, metric: Metric) -> (&str, Unit) {
        metric.info().map(|info| (info.short_name(), info.unit)).unwrap_or_else(|| {
            let (name, unit) = &self.known[local_number(metric)];
            (name, *unit)
        })
    }

    /// The statistics of each name, in order of id, from whichever of its series has the most values.
    pub(super) fn metrics(&self, tracks: &[Track]) -> Metrics {
        let mut metrics: Vec<(Metric, String, crate::Stats)> = Vec::new();
        for track in tracks {
            let (name, unit) = self.describe(track.metric);
            let Some(stats) = track.stats(unit) else { continue };
            match metrics.iter_mut().find(|(_, known, _)| known == name) {
                Some((_, _, known)) if known.count < stats.count => *known = stats,
                Some(_) => {}
                None => {
                    let place = metrics.partition_point(|(metric, ..)| *metric < track.metric);
                    metrics.insert(place, (track.metric, name.to_owned(), stats));
                }
            }
        }
        Named(metrics.into_iter().map(|(_, name, stats)| (name, stats)).collect())
    }
}
