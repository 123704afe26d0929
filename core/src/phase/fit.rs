//! Gathers the time around the marks for the fit.

use super::cells::{capacity, split_cells};
use super::history::Extent;
use super::marks::{MarkQueue, SetKey};
use super::set::{SetSlot, find};
use super::storage::Slots;
use crate::SECOND;
use crate::stats::Span;

/// Samples that are further apart are only integrated.
const MAX_INTERVAL_US: i64 = 5 * SECOND;

fn history_cells<'a>(slots: &'a mut Slots<'_>) -> &'a mut [f32] {
    let capacity = capacity(slots);
    split_cells(slots.cells, capacity).1
}

/// What has been gathered since the fit was last solved.
#[derive(Debug)]
pub(super) struct Fit {
    /// How many sets are in use.
    pub(super) sets: usize,
    pub(super) history: Extent,
    /// The history starts with this much of its first stretch that had been charged before.
    pub(super) lead_us: i32,
    intervals: i32,
}

impl Fit {
    pub(super) const EMPTY: Self = Self { sets: 0, history: Extent::EMPTY, lead_us: 0, intervals: 0 };

    /// The mean time between samples, fresh or not.
    pub(super) fn spacing_us(&self) -> i32 {
        (self.history.end_us - self.lead_us) / self.intervals.max(1)
    }

    /// Gives a set to each stretch in `span`, or says that there is no room for them. A new history starts up to
    /// `lead_us` earlier.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn admit(&mut self, span: Span, lead_us: i64, mut queue: MarkQueue, slots: &mut Slots<'_>) -> bool {
        let (capacity, first) = (capacity(slots), queue.current(slots.marks));
        let (mut sets, mut stretches) = (self.sets, 0);
        loop {
            let stretch = queue.current(slots.marks);
            if !stretch.span.overlap(span).is_empty() {
                stretches += 1;
                if slots.sets.get(..sets).and_then(|sets| find(sets, stretch.key)).is_none() {
                    let Some(slot) = slots.sets.get_mut(sets).filter(|_| sets < capacity) else { return false };
                    *slot = SetSlot::new(stretch.key);
                    sets += 1;
                }
            }
            if stretch.span.end >= span.end {
                break;
            }
            queue.advance(slots.marks);
        }
        let cells = history_cells(slots);
        if span.duration_us() > MAX_INTERVAL_US || !self.history.has_room(cells.len(), stretches) {
            return false;
        }
        if self.sets == 0 && first.span.end > span.start {
            self.lead_us = span.start.since(first.span.start).min(lead_us).max(0) as i32;
            self.history.push_time(cells, 0, self.lead_us);
        }
        self.sets = sets;
        self.intervals += 1;
        true
    }

    /// Adds time that has been admitted and charged. Returns the number of its set.
    pub(super) fn add_time(&mut self, key: SetKey, span: Span, energy_j: f64, slots: &mut Slots<'_>) -> Option<u8> {
        let set = find(slots.sets.get(..self.sets)?, key)?;
        slots.sets.get_mut(usize::from(set))?.add(span, energy_j);
        self.history.push_time(history_cells(slots), set, span.duration_us() as i32);
        Some(set)
    }

    /// Adds the sample that ends an interval whose time has been added.
    pub(super) fn add_sample(&mut self, watts: f32, slots: &mut Slots<'_>) {
        self.history.push_sample(history_cells(slots), watts);
    }
}
