//! Logs whose rows are newest first or in no order of time, as after a spreadsheet has sorted them.

use alloc::vec::Vec;
use core::mem::take;

use super::lookahead::Conventions;
use super::outcome::{Limit, LogError, Warning};
use super::row::Row;
use crate::line::Timestamp;

/// Holds a log's first rows until they show its order, and all of them if it has to be sorted.
#[derive(Debug, Default)]
pub(super) struct Sorter {
    state: State,
    held: Vec<(Row, Conventions)>,
    surplus_rows: usize,
    /// The latest time of the first row's GPU or process, and how often that has moved each way.
    last_us: Option<i64>,
    forward: usize,
    back: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Watching,
    InOrder,
    Sorting,
}

impl Sorter {
    /// So many steps forward, with none back, show a log that is in order. A live one waits no longer than this.
    const CONVINCING_STEPS: usize = 3;
    const MAX_WATCHED_ROWS: usize = 1024;

    #[inline]
    pub(super) fn passes_rows(&self) -> bool {
        self.state == State::InOrder
    }

    /// Holds a row. If that shows the log to be in order, the rows so far are returned.
    #[cold]
    pub(super) fn hold(&mut self, row: &Row, conventions: &Conventions) -> Result<Vec<(Row, Conventions)>, LogError> {
        self.held.push((row.clone(), *conventions));
        if self.state == State::Sorting {
            // A long row counts as several, so that the limit bounds the memory.
            self.surplus_rows += row.heap_bytes() / 1024;
            Limit::UnorderedRows
                .check(self.held.len() + self.surplus_rows)
                .map_err(|limit| limit.passed_at(row.line))?;
            return Ok(Vec::new());
        }
        let first = &self.held[0].0;
        let Some(time_us) = time_us(row, conventions).filter(|_| has_offset(row) == has_offset(first)) else {
            return Ok(self.settle(State::InOrder));
        };
        if (&row.host, row.index, &row.uuid, row.pid) == (&first.host, first.index, &first.uuid, first.pid) {
            let last_us = self.last_us.replace(time_us).unwrap_or(time_us);
            self.forward += usize::from(time_us > last_us);
            self.back += usize::from(time_us < last_us);
        }
        let is_convincing = self.back == 0 && self.forward >= Self::CONVINCING_STEPS;
        Ok(if is_convincing || self.held.len() == Self::MAX_WATCHED_ROWS {
            self.settle(self.verdict())
        } else {
            Vec::new()
        })
    }

    /// A single step back is a clock that was set, or two logs in one file.
    fn verdict(&self) -> State {
        let is_unordered = self.back > self.forward || self.back > 1 && 2 * self.back >= self.forward;
        if is_unordered { State::Sorting } else { State::InOrder }
    }

    fn settle(&mut self, state: State) -> Vec<(Row, Conventions)> {
        self.state = state;
        if state == State::InOrder { take(&mut self.held) } else { Vec::new() }
    }

    /// The rows that are still held, in order of time, and a warning if that was not their order.
    pub(super) fn finish(&mut self) -> (Vec<(Row, Conventions)>, Option<Warning>) {
        let mut rows = take(&mut self.held);
        if self.state != State::Sorting && (self.state == State::InOrder || self.verdict() == State::InOrder) {
            return (rows, None);
        }
        rows.sort_by_cached_key(|(row, conventions)| time_us(row, conventions));
        (rows, Some(Warning::Sorted))
    }
}

/// Local times cannot be compared with those that say their zone.
fn has_offset(row: &Row) -> bool {
    matches!(row.stamp, Some(Timestamp::Civil(_, time)) if time.offset_s.is_some())
}

/// `None` for a row that cannot be sorted. A clock with no date comes round, so it may rightly go back.
fn time_us(row: &Row, conventions: &Conventions) -> Option<i64> {
    let is_sortable = row.layout.is_some() && !row.format.is_unordered() && !row.has_inherited_stamp;
    match row.stamp.filter(|_| is_sortable)? {
        stamp @ Timestamp::Civil(_, time) => {
            let offset_us = i64::from(time.offset_s.unwrap_or(0)) * gpulse_core::SECOND;
            Some(stamp.face_value_us(conventions.date_order) - offset_us)
        }
        Timestamp::Unix(us) | Timestamp::Elapsed(us) => Some(us),
        _ => None,
    }
}
