//! Rows of one GPU that wait to be taken in column by column.
//!
//! The accumulators of all the series of eight GPUs do not fit in the processor's first cache, and those of one do.

use gpulse_core::{Metric, Observation, Time};

use crate::power::PowerSource;

const MAX_ROWS: usize = 64;
/// Wider rows are taken cell by cell.
const MAX_COLUMNS: usize = 64;

#[derive(Debug, Default)]
pub(super) struct RowBatch {
    columns: Vec<Column>,
    times: Vec<Time>,
    /// The cells that tell of power: their positions in a row, and their sources.
    power_cells: Vec<(usize, PowerSource)>,
}

#[derive(Debug)]
pub(super) struct Column {
    /// Its first cell. The others have the same metric and meaning. If it is absent, they are, for the same reason.
    pub(super) first: Observation,
    /// The position of its series among the GPU's. Power has none there.
    pub(super) series: Option<usize>,
    pub(super) values: [i64; MAX_ROWS],
}

impl RowBatch {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Takes a row, if there is room and it is like the others.
    #[inline]
    pub(super) fn push(&mut self, time: Time, row: &[Observation]) -> bool {
        let count = self.times.len();
        if count >= MAX_ROWS || row.len() != self.columns.len() {
            return false;
        }
        for (cell, Column { first, values, .. }) in row.iter().zip(&mut self.columns) {
            match (cell.value, first.value) {
                _ if (cell.metric, cell.meaning) != (first.metric, first.meaning) => return false,
                (Ok(value), Ok(_)) => values[count] = value,
                (Err(absence), Err(usual)) if absence == usual => {}
                _ => return false,
            }
        }
        self.times.push(time);
        true
    }

    /// Makes an empty batch take rows like this one, if each of its cells is power or has a series to itself.
    pub(super) fn expect(&mut self, row: &[Observation], series_of: impl Fn(&Observation) -> Option<usize>) {
        self.forget_columns();
        for (position, &first) in row.iter().enumerate() {
            let (series, source) = (series_of(&first), PowerSource::of(first.metric, first.meaning));
            let is_taken = self.columns.iter().any(|column| column.series == series);
            if is_taken || position == MAX_COLUMNS || series.is_none() && first.metric != Metric::POWER {
                return self.forget_columns();
            }
            self.columns.push(Column { first, series, values: [0; MAX_ROWS] });
            self.power_cells.extend(source.map(|source| (position, source)));
        }
    }

    /// Makes an empty batch take no row, until it is told what to [`expect`](Self::expect).
    pub(super) fn forget_columns(&mut self) {
        self.columns.clear();
        self.power_cells.clear();
    }

    #[inline]
    pub(super) fn power_cells(&self) -> &[(usize, PowerSource)] {
        &self.power_cells
    }

    pub(super) fn times(&self) -> &[Time] {
        &self.times
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(super) fn clear(&mut self) {
        self.times.clear();
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Absence, Job, MILLISECOND, Meaning, Reading, Record, Sink, Unit};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Summarizer, SummaryOptions};

    const METRICS: [Metric; 6] =
        [Metric::POWER, Metric::GPU_UTIL, Metric::THROTTLE_REASONS, Metric::MEM_USED, Metric::local(0), Metric::ENERGY];

    /// Milliseconds since the last row, its GPU, how many of the metrics it has, their values, and whether a job begins.
    fn any_row() -> impl Strategy<Value = (i64, u16, usize, [Reading; 6], bool)> {
        let step_ms = prop_oneof![200 => Just(10), 1 => -50..9_000_i64];
        let width = prop_oneof![100 => Just(5), 1 => 0..=6_usize];
        let value = prop_oneof![300 => (0..3_i64).prop_map(|level| Ok(level * 4_004)), 1 => Just(Err(Absence::Lost))];
        (step_ms, 0..2_u16, width, proptest::array::uniform6(value), proptest::bool::weighted(0.0002))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn rows_give_what_their_samples_give(rows in proptest::collection::vec(any_row(), 0..8_000)) {
            let [mut by_rows, mut by_samples] = [(); 2].map(|()| Summarizer::new(SummaryOptions::default()));
            let declare = |name| Record::Column(gpulse_core::Column::new(Metric::local(0), name, Unit::Number));
            by_rows.record(declare("first"));
            by_samples.record(declare("first"));
            let mut time = Time::ZERO;
            for (step_ms, gpu, width, values, job_begins) in rows {
                time = time.plus(step_ms * MILLISECOND);
                let observe = |(metric, value)| Observation::new(metric, Meaning::Point, value);
                let row: Vec<_> = METRICS.into_iter().zip(values).map(observe).take(width).collect();
                by_rows.row(time, gpu, &row);
                row.iter().for_each(|observation| by_samples.sample(observation.at(time, gpu)));
                for summarizer in [&mut by_rows, &mut by_samples].into_iter().filter(|_| job_begins) {
                    summarizer.record(Record::Job(Job::new(time, 1, "job")));
                }
                for summarizer in [&mut by_rows, &mut by_samples].into_iter().filter(|_| step_ms > 8_000) {
                    summarizer.record(declare(if gpu == 0 { "first" } else { "second" }));
                }
            }
            let report = |summarizer: Summarizer| {
                let summary = summarizer.finish();
                format!("{summary:#}{}", summary.to_json())
            };
            prop_assert_eq!(report(by_rows), report(by_samples));
        }
    }
}
