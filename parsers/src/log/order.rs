//! Logs whose rows are newest first or in no order of time, as after a spreadsheet has sorted them.

use alloc::vec::Vec;
use core::mem::take;

use gpulse_core::{Metric, SECOND};

use super::lookahead::Conventions;
use super::outcome::{Limit, LogError};
use super::row::Row;
use crate::line::Timestamp;

/// Holds a log's first rows until they show its order, and all of them if it has to be sorted.
#[derive(Debug, Default)]
pub(super) struct Sorter {
    state: State,
    held: Vec<HeldRow>,
    /// What the held rows count for against the limit. A long row counts as several, so that it bounds the memory.
    weight: usize,
    steps: Steps,
}

#[derive(Debug)]
pub(super) struct HeldRow {
    pub(super) row: Row,
    pub(super) conventions: Conventions,
    /// Its own time, or else that of the row before it.
    time_us: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Watching,
    InOrder,
    Sorting,
}

impl Sorter {
    const MAX_WATCHED_ROWS: usize = 1024;

    #[inline]
    pub(super) fn passes_rows(&self) -> bool {
        self.state == State::InOrder
    }

    /// Holds a row. If that shows the log to be in order, the rows so far are returned.
    #[cold]
    pub(super) fn hold(&mut self, row: &Row, conventions: &Conventions) -> Result<Vec<HeldRow>, LogError> {
        let previous_us = self.held.last().map(|held| held.time_us);
        let own_us = time_us(row, conventions, previous_us);
        let time_us = own_us.or(previous_us).unwrap_or(0);
        self.held.push(HeldRow { row: row.clone(), conventions: *conventions, time_us });
        self.weight += 1 + row.heap_bytes() / 1024;
        if self.state == State::Sorting {
            Limit::UnorderedRows.check(self.weight).map_err(|limit| limit.passed_at(row.line))?;
            return Ok(Vec::new());
        }
        let first = &self.held[0].row;
        let is_comparable = own_us.is_some() && clock_of(row) == clock_of(first);
        if is_comparable && is_same_series(first, row) {
            self.steps.take(time_us);
        }
        let cannot_sort = !is_comparable && (self.held.len() == 1 || !row.is_fault);
        if cannot_sort || self.steps.show_order() || self.weight >= Self::MAX_WATCHED_ROWS {
            self.state = if !cannot_sort && self.steps.show_disorder() { State::Sorting } else { State::InOrder };
        }
        Ok(if self.passes_rows() { take(&mut self.held) } else { Vec::new() })
    }

    /// Whether the rows that are still held have to be sorted.
    pub(super) fn must_sort(&self) -> bool {
        self.state == State::Sorting || self.state == State::Watching && self.steps.show_disorder()
    }

    /// The rows that are still held, in order of time. Any later ones are passed.
    pub(super) fn finish(&mut self) -> Vec<HeldRow> {
        if self.must_sort() {
            self.held.sort_by_cached_key(|held| held.time_us);
            // A date line moves with the rows that it times. A header stays where it was.
            self.held.iter_mut().for_each(|HeldRow { row, .. }| row.opens_sample &= row.has_inherited_stamp);
        }
        self.state = State::InOrder;
        take(&mut self.held)
    }
}

/// How the time of one series has moved.
#[derive(Debug, Default)]
struct Steps {
    /// Its last four different times, oldest first.
    recent_us: [Option<i64>; 4],
    forward: usize,
    back: usize,
}

impl Steps {
    fn take(&mut self, time_us: i64) {
        let last_us = self.recent_us[3];
        if last_us != Some(time_us) {
            self.forward += usize::from(last_us.is_some_and(|last_us| time_us > last_us));
            self.back += usize::from(last_us.is_some_and(|last_us| time_us < last_us));
            self.recent_us.rotate_left(1);
            self.recent_us[3] = Some(time_us);
        }
    }

    /// Rows in no order often rise a few times by chance, but hardly ever at an even pace. A live log waits no longer.
    fn show_order(&self) -> bool {
        let [Some(a), Some(b), Some(c), Some(d)] = self.recent_us else { return false };
        let steps = [b.saturating_sub(a), c.saturating_sub(b), d.saturating_sub(c)];
        let is_even = steps.iter().all(|step| step.abs_diff(steps[0]) <= steps[0].unsigned_abs() / 8);
        self.back == 0 && (is_even || self.forward >= 8)
    }

    /// A few steps back are a clock that was set, or several logs in one file.
    fn show_disorder(&self) -> bool {
        self.back > self.forward || self.back > 1 && 2 * self.back >= self.forward
    }
}

/// Whether `row` continues the first series of `first`. In some formats, only each series is in order.
fn is_same_series(first: &Row, row: &Row) -> bool {
    let has = |metric: Metric| row.values.iter().any(|value| value.metric == metric);
    (&row.host, row.index, &row.uuid, &row.bus_id, row.pid)
        == (&first.host, first.index, &first.uuid, &first.bus_id, first.pid)
        && first.values.first().is_none_or(|value| has(value.metric))
}

/// Times can be compared only if this is the same: whether they name a day, and whether they say their zone.
fn clock_of(row: &Row) -> Option<(bool, bool)> {
    let stamp = row.stamp?;
    Some((stamp.names_a_day(), matches!(stamp, Timestamp::Civil(_, time) if time.offset_s.is_some())))
}

/// `None` for a row with no time. A clock that comes round is taken the short way from `previous_us`.
fn time_us(row: &Row, conventions: &Conventions, previous_us: Option<i64>) -> Option<i64> {
    const HOUR: i64 = 3600 * SECOND;
    let stamp = row.stamp?;
    let face_us = stamp.face_value_us(conventions.date_order);
    let nearest = |round_us: i64| {
        let earliest_us = previous_us.unwrap_or(face_us) - round_us / 2;
        earliest_us + (face_us - earliest_us).rem_euclid(round_us)
    };
    Some(match stamp {
        Timestamp::Civil(_, time) => face_us - i64::from(time.offset_s.unwrap_or(0)) * SECOND,
        Timestamp::Time(_) => nearest(24 * HOUR),
        Timestamp::PastTheHour(_) => nearest(HOUR),
        Timestamp::Unix(_) | Timestamp::Elapsed(_) => face_us,
    })
}
