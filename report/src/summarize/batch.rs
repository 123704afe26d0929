//! Rows of one GPU that wait to be taken in column by column.
//!
//! The accumulators of all the series of eight GPUs do not fit in the processor's first cache, and those of one do.

use gpulse_core::{Observation, Reading, Time};

const MAX_ROWS: usize = 64;

#[derive(Debug, Default)]
pub(super) struct RowBatch {
    /// Its first row. The others have the same metrics and meanings.
    columns: Vec<Observation>,
    times: Vec<Time>,
    /// Row by row.
    readings: Vec<Reading>,
}

impl RowBatch {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Takes a row, if there is room and it is like the others.
    #[inline]
    pub(super) fn push(&mut self, time: Time, row: &[Observation]) -> bool {
        let is_same = |(new, old): (&Observation, &Observation)| (new.metric, new.meaning) == (old.metric, old.meaning);
        let fits = self.times.len() < MAX_ROWS
            && row.len() == self.columns.len()
            && row.iter().zip(&self.columns).fold(true, |all, pair| all & is_same(pair));
        if fits {
            self.times.push(time);
            self.readings.extend(row.iter().map(|observation| observation.value));
        }
        fits
    }

    /// Makes an empty batch take rows like this one, if the order of its cells makes no difference.
    pub(super) fn expect(&mut self, row: &[Observation], is_independent: impl Fn(&Observation) -> bool) {
        let is_alone =
            |(position, cell): (usize, &Observation)| row[..position].iter().all(|it| it.metric != cell.metric);
        self.columns.clear();
        if row.iter().all(is_independent) && row.iter().enumerate().all(is_alone) {
            self.columns.extend(row);
        }
    }

    /// Each column's first cell, and its times and readings.
    #[inline]
    pub(super) fn columns(&self) -> impl Iterator<Item = (Observation, impl Iterator<Item = (Time, Reading)>)> {
        self.columns.iter().enumerate().map(|(position, &column)| {
            let readings = self.readings.chunks_exact(self.columns.len()).map(move |row| row[position]);
            (column, self.times.iter().copied().zip(readings))
        })
    }

    pub(super) fn clear(&mut self) {
        self.times.clear();
        self.readings.clear();
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Absence, Job, MILLISECOND, Meaning, Metric, Record, Sink};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Summarizer, SummaryOptions};

    const METRICS: [Metric; 5] =
        [Metric::POWER, Metric::GPU_UTIL, Metric::THROTTLE_REASONS, Metric::MEM_USED, Metric::ENERGY];

    /// Milliseconds since the last row, its GPU, how many of the metrics it has, their values, and whether a job begins.
    fn any_row() -> impl Strategy<Value = (i64, u16, usize, [Reading; 5], bool)> {
        let step_ms = prop_oneof![200 => Just(10), 1 => -50..9_000_i64];
        let width = prop_oneof![100 => Just(4), 1 => 0..=5_usize];
        let value = prop_oneof![30 => (0..3_i64).prop_map(|level| Ok(level * 4_004)), 1 => Just(Err(Absence::Lost))];
        (step_ms, 0..2_u16, width, proptest::array::uniform5(value), proptest::bool::weighted(0.0002))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn rows_give_what_their_samples_give(rows in proptest::collection::vec(any_row(), 0..8_000)) {
            let [mut by_rows, mut by_samples] = [(); 2].map(|()| Summarizer::new(SummaryOptions::default()));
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
            }
            let report = |summarizer: Summarizer| {
                let summary = summarizer.finish();
                format!("{summary:#}{}", summary.to_json())
            };
            prop_assert_eq!(report(by_rows), report(by_samples));
        }
    }
}
