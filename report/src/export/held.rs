//! Rows with no empty cells, in which each value holds until its next sample.

use gpulse_core::stats::Joiner;
use gpulse_core::{Reading, Series, Time};

/// The present values of some series, from samples that come in order of time.
#[derive(Debug)]
pub(super) struct Held {
    series: Vec<Series>,
    joiners: Vec<Joiner>,
    /// The time of the row that is open, and which series have a sample in it.
    open: Option<Time>,
    are_fresh: Vec<bool>,
    values: Vec<i64>,
}

impl Held {
    pub(super) fn new(series: Vec<Series>) -> Self {
        let (joiners, are_fresh) = (vec![Joiner::new(); series.len()], vec![false; series.len()]);
        Self { series, joiners, open: None, are_fresh, values: Vec::new() }
    }

    pub(super) fn column(&self, series: Series) -> Option<usize> {
        self.series.iter().position(|&known| known == series)
    }

    /// Closes the open row, unless more may join it at `time`: a mark, or a first sample for `column`.
    pub(super) fn close_before(&mut self, time: Time, column: Option<usize>) -> Option<(Time, &[i64])> {
        let joins = self.open == Some(time) && column.is_none_or(|column| !self.are_fresh[column]);
        if joins { None } else { self.close() }
    }

    /// Closes the open row, and returns it unless a value is missing, absent or stale.
    pub(super) fn close(&mut self) -> Option<(Time, &[i64])> {
        let time = self.open.take()?;
        self.are_fresh.fill(false);
        self.values.clear();
        for joiner in &self.joiners {
            self.values.push(joiner.value_at(time)?);
        }
        Some((time, &self.values))
    }

    pub(super) fn put(&mut self, time: Time, column: usize, reading: Reading) {
        self.open = Some(time);
        self.are_fresh[column] = true;
        self.joiners[column].push(time, reading);
    }
}
