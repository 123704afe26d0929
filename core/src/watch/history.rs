//! Rings of recent values, packed end to end in one array so that depths can change with no allocator.

use super::request::Field;
use super::value::{Missing, Value};
use crate::slices::rotate_left;
use crate::{Absence, Reading, Time};

/// Room for one value of history: 16 bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    /// The time, shifted left to make room for a bit that is set if `number` is the code of an absence.
    stamp: i64,
    number: i64,
}

impl Cell {
    /// What to fill new storage with.
    pub const EMPTY: Self = Self { stamp: 0, number: 0 };

    #[inline]
    pub(super) fn new(time: Time, reading: Reading) -> Self {
        let number = reading.unwrap_or_else(|absence| absence.code().into());
        Self { stamp: time.as_us() << 1 | i64::from(reading.is_err()), number }
    }

    #[inline]
    pub(super) fn time(self) -> Time {
        Time::from_us(self.stamp >> 1)
    }

    pub(super) fn to_value(self, field: Field) -> Value {
        let absence = || Absence::from_code(self.number as u8).unwrap_or(Absence::Failed);
        let value = if self.stamp & 1 == 0 { Ok(self.number) } else { Err(Missing::Absent(absence())) };
        Value { field, time: Some(self.time()), value }
    }
}

/// One series' part of the array. Until it is full, its values begin at its first cell and `next` equals `len`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ring {
    pub(super) start: u32,
    pub(super) depth: u32,
    len: u32,
    next: u32,
}

impl Ring {
    /// A ring of no depth.
    pub(super) const fn at(start: u32) -> Self {
        Self { start, depth: 0, len: 0, next: 0 }
    }

    pub(super) const fn end(&self) -> u32 {
        self.start + self.depth
    }

    /// Adds a value, in place of the oldest if there is no room.
    #[inline]
    pub(super) fn push(&mut self, cells: &mut [Cell], cell: Cell) {
        let Some(slot) = cells.get_mut((self.start + self.next) as usize) else { return };
        *slot = cell;
        self.len = self.len.max(self.next + 1);
        self.next = if self.next + 1 == self.depth { 0 } else { self.next + 1 };
    }

    #[inline]
    pub(super) fn latest(&self, cells: &[Cell]) -> Option<Cell> {
        let after = if self.next == 0 { self.len } else { self.next };
        cells.get((self.start + after.checked_sub(1)?) as usize).copied()
    }

    /// The values from `since` on, oldest first.
    pub(super) fn since<'a>(&self, cells: &'a [Cell], since: Time) -> impl Iterator<Item = &'a Cell> + use<'a> {
        let held = cells.get(self.start as usize..(self.start + self.len) as usize).unwrap_or_default();
        let (newer, older) = held.split_at_checked(self.next as usize).unwrap_or_default();
        let recent = |run: &'a [Cell]| run.get(run.partition_point(|cell| cell.time() < since)..).unwrap_or_default();
        recent(older).iter().chain(recent(newer))
    }

    /// Changes the depth, keeping the newest values, and moves all later rings' cells to suit.
    ///
    /// `cells` ends where the last ring does, before or after the change, whichever is further.
    pub(super) fn resize(&mut self, cells: &mut [Cell], depth: u32) {
        let Some(from_here) = cells.get_mut(self.start as usize..) else { return };
        rotate_left(from_here.get_mut(..self.len as usize).unwrap_or_default(), self.next as usize);
        let kept = self.len.min(depth);
        rotate_left(from_here.get_mut(..self.len as usize).unwrap_or_default(), (self.len - kept) as usize);

        let beyond = from_here.get_mut(self.depth.min(depth) as usize..).unwrap_or_default();
        let change = self.depth.abs_diff(depth) as usize;
        rotate_left(beyond, if depth < self.depth { change } else { beyond.len().saturating_sub(change) });
        *self = Self { start: self.start, depth, len: kept, next: if kept == depth { 0 } else { kept } };
    }
}
