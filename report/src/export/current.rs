//! Rows with no empty cells, in which each value holds until its next sample.

use gpulse_core::stats::{Joiner, Span};
use gpulse_core::{Metric, Reading, Series, Time};

/// The present values of some series, from samples that come in order of time.
#[derive(Debug)]
pub(super) struct CurrentValues {
    /// The index of a GPU and a metric of it, for each column.
    series: Vec<(u16, Metric)>,
    joiners: Vec<Joiner>,
    /// How far apart the samples of one row may lie. The row takes the time of the last.
    spread_us: i64,
    /// The times of the row that is open, and which series have a sample in it.
    open: Span,
    are_fresh: Vec<bool>,
    values: Vec<i64>,
}

impl CurrentValues {
    pub(super) fn new(series: Vec<(u16, Metric)>, spread_us: i64) -> Self {
        let (joiners, are_fresh) = (vec![Joiner::new(); series.len()], vec![false; series.len()]);
        Self { series, joiners, spread_us, open: Span::EMPTY, are_fresh, values: Vec::new() }
    }

    pub(super) fn column(&self, series: Series) -> Option<usize> {
        self.series.iter().position(|&known| known == (series.gpu, series.metric) && series.pid.is_none())
    }

    /// Closes the open row, unless more may join it at `time`: a mark, or a first sample for `column`.
    pub(super) fn close_before(&mut self, time: Time, column: Option<usize>) -> Option<(Time, &[i64])> {
        let joins = (0..=self.spread_us).contains(&time.since(self.open.start))
            && column.is_none_or(|column| !self.are_fresh[column]);
        if joins { None } else { self.close() }
    }

    /// Closes the open row, and returns it unless a value is missing, absent or stale.
    pub(super) fn close(&mut self) -> Option<(Time, &[i64])> {
        let time = Some(std::mem::take(&mut self.open)).filter(|open| !open.is_empty())?.end;
        self.are_fresh.fill(false);
        self.values.clear();
        for joiner in &self.joiners {
            self.values.push(joiner.value_at(time)?);
        }
        Some((time, &self.values))
    }

    pub(super) fn put(&mut self, time: Time, column: usize, reading: Reading) {
        self.open.include(time);
        self.are_fresh[column] = true;
        self.joiners[column].push(time, reading);
    }
}
