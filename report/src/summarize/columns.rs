//! The statistics of metrics under their names, those that inputs define for themselves included.

use gpulse_core::{Kind, Metric};

use super::plausible::Limits;
use super::series::SeriesStats;
use crate::local_metrics::LocalMetrics;
use crate::summary::{Metrics, Named, Stats};

/// Of the inputs' own columns, on all GPUs together: far more than any real log has, and too few to exhaust memory.
const MAX_SERIES: usize = 100_000;

#[derive(Debug)]
pub(super) struct Columns {
    pub(super) locals: LocalMetrics,
    /// How many more of their series there is room for.
    pub(super) series_left: usize,
}

impl Default for Columns {
    fn default() -> Self {
        Self { locals: LocalMetrics::default(), series_left: MAX_SERIES }
    }
}

impl Columns {
    /// Whether a column or a series may have been left out for want of room.
    pub(super) fn is_full(&self) -> bool {
        self.locals.is_full() || self.series_left == 0
    }

    /// The statistics of each name, in order of id, from whichever of its series has the most values.
    pub(super) fn metrics<'a>(&self, series: impl Iterator<Item = &'a SeriesStats>, limits: Limits) -> Metrics {
        let mut metrics: Vec<(Metric, String, Stats)> = Vec::new();
        // A set of bits has no statistics.
        for series in series.filter(|series| series.metric.info().is_none_or(|info| info.kind != Kind::Flags)) {
            let Some((name, unit)) = self.locals.describe(series.metric) else { continue };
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
