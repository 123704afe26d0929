//! Rows of one GPU that wait to be taken in column by column, which keeps each series' accumulators in registers.

use gpulse_core::stats::Span;
use gpulse_core::{Meaning, Metric, Observation, Reading, Time};

use super::track::Track;

const MOST_ROWS: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Batch {
    /// What a row must hold, with the place of each one's track.
    columns: Vec<(Metric, Meaning, usize)>,
    /// The times that are [steady](Track::steady) for all of those tracks.
    steady: Span,
    times: Vec<Time>,
    /// Row by row.
    readings: Vec<Reading>,
}

impl Batch {
    pub(super) fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// Makes a closed batch ready for rows like this one, if each of its values has a track of its own.
    pub(super) fn open(&mut self, row: &[Observation], tracks: &[Track], place_of: impl Fn(&Observation) -> usize) {
        let mut steady = Span::ALL;
        self.columns.clear();
        for observation in row {
            let place = place_of(observation);
            steady = steady.overlap(tracks.get(place).map_or(Span::EMPTY, Track::steady));
            if steady.is_empty() || self.columns.iter().any(|&(.., taken)| taken == place) {
                return;
            }
            self.columns.push((observation.metric, observation.meaning, place));
        }
        self.steady = steady;
    }

    /// Takes a row, if it is like the others.
    #[inline]
    pub(super) fn try_push(&mut self, time: Time, row: &[Observation], tracks: &mut [Track]) -> bool {
        let is_same = |(new, old): (&Observation, &(Metric, Meaning, _))| (new.metric, new.meaning) == (old.0, old.1);
        let is_alike = row.len() == self.columns.len() && row.iter().zip(&self.columns).all(is_same);
        if !is_alike || !self.steady.contains(time) {
            return false;
        }
        self.times.push(time);
        self.readings.extend(row.iter().map(|observation| observation.value));
        if self.times.len() == MOST_ROWS {
            self.pass_on(tracks);
        }
        true
    }

    /// Brings the tracks up to date, as must be done before anything else looks at them or changes them.
    #[inline]
    pub(super) fn close(&mut self, tracks: &mut [Track]) {
        if !self.is_empty() {
            self.pass_on(tracks);
        }
        self.steady = Span::EMPTY;
    }

    // Inline, so that the viewer compiles it for speed and the rest of this crate for size.
    #[inline]
    fn pass_on(&mut self, tracks: &mut [Track]) {
        let end = self.times.iter().copied().fold(Time::MIN, Time::max);
        let rows = self.readings.chunks_exact(self.columns.len());
        for (column, &(.., place)) in self.columns.iter().enumerate() {
            let (track, readings) = (&mut tracks[place], rows.clone().map(|row| row[column]));
            let mut values = [0; MOST_ROWS];
            match values.iter_mut().zip(readings.clone()).try_for_each(|(value, reading)| reading.map(|it| *value = it))
            {
                Ok(()) => track.push_all_steady(&self.times, &values[..self.times.len()], end),
                Err(_) => self.times.iter().zip(readings).for_each(|(&time, reading)| track.push_steady(time, reading)),
            }
        }
        self.times.clear();
        self.readings.clear();
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Absence, Job, MILLISECOND, Record, Sink};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::{Summarizer, SummaryOptions};

    const METRICS: [Metric; 5] =
        [Metric::POWER, Metric::GPU_UTIL, Metric::THROTTLE_REASONS, Metric::MEM_TOTAL, Metric::ENERGY];

    /// Milliseconds since the last row, its GPU, how many of the metrics it has, their values, and whether a job begins.
    fn any_row() -> impl Strategy<Value = (i64, u16, usize, [Reading; 5], bool)> {
        let step_ms = prop_oneof![200 => Just(10), 1 => -50..9_000_i64];
        let width = prop_oneof![100 => Just(4), 1 => 0..=5_usize];
        let value = prop_oneof![30 => (0..3_i64).prop_map(|level| Ok(level * 4_004)), 1 => Just(Err(Absence::Lost))];
        (step_ms, 0..2_u16, width, proptest::array::uniform5(value), proptest::bool::weighted(0.001))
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
            let json = |summarizer: Summarizer| serde_json::to_string(&summarizer.finish()).unwrap();
            prop_assert_eq!(json(by_rows), json(by_samples));
        }
    }
}
