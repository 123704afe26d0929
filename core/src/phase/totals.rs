//! Charges time, piece by piece, to the names that are open.

use super::marks::{MarkQueue, MarkSlot, Stretch};
use super::math::seconds;
use super::name::{NameSlot, Sums};
use super::observer::{Observer, Piece};
use super::set::SetSlot;
use super::storage::Slots;
use crate::Time;
use crate::stats::Span;

/// What a part of a stretch is charged. The fields are those of a [`Piece`].
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    pub(super) watts: Option<f32>,
    pub(super) set: Option<u8>,
    pub(super) weight: f32,
    pub(super) blur_us: u32,
    /// What a name that opens into this part, or closes at its end, may have been charged wrongly.
    pub(super) unexplained_j: f32,
}

/// Gives the power of the part of a stretch that is its second argument.
pub(super) type LevelFn<'a> = &'a dyn Fn(Stretch, Span, &[SetSlot]) -> Level;

#[derive(Debug)]
pub(super) struct Totals {
    /// How far time has been charged.
    pub(super) cursor: Option<Time>,
    pub(super) all: Sums,
    /// What the fit has changed. Each name is corrected on its own, so this stays out of the totals.
    pub(super) corrections_j: f64,
    /// Open whenever no name is.
    pub(super) unmarked: NameSlot,
    /// Whether the latest piece was unmarked.
    was_unmarked: bool,
    open_names: u32,
    /// How many marks have been applied since the fit was last solved.
    pub(super) recent_marks: u32,
}

impl Totals {
    pub(super) const EMPTY: Self = Self {
        cursor: None,
        all: NameSlot::EMPTY.sums,
        corrections_j: 0.0,
        unmarked: NameSlot::EMPTY,
        was_unmarked: false,
        open_names: 0,
        recent_marks: 0,
    };

    /// Starts counting at `time`, unless that has started.
    pub(super) fn start(&mut self, time: Time) {
        if self.cursor.is_none() {
            self.cursor = Some(time);
            self.unmarked.toggle(time, 0, &self.all, &[]);
        }
    }

    /// Charges the time up to `until` and applies the marks in it. `sets` is how many sets are being fitted.
    pub(super) fn charge(
        &mut self,
        until: Time,
        queue: &mut MarkQueue,
        sets: usize,
        slots: &mut Slots<'_>,
        level_of: LevelFn<'_>,
        observer: &mut dyn Observer,
    ) {
        let (Some(mut cursor), Some(sets)) = (self.cursor.filter(|&at| at <= until), slots.sets.get_mut(..sets)) else {
            return;
        };
        let mut passed = None;
        loop {
            let stretch = queue.current(slots.marks);
            let span = Span { start: cursor, end: stretch.span.end.min(until) };
            let level = level_of(stretch, span, sets);
            if let Some((mark, before)) = passed {
                self.apply(mark, before, level, slots.names, sets);
            }
            if span.start < span.end {
                self.add(span, &level, sets);
                let Level { watts, set, weight, blur_us, .. } = level;
                observer.piece(Piece { span, watts, set, interval_end: until, weight, blur_us });
            }
            cursor = span.end;
            let Some(mark) = queue.next(slots.marks).filter(|mark| mark.time() <= until) else { break };
            passed = Some((mark, level));
            queue.advance(mark);
        }
        self.cursor = Some(until);
    }

    /// A copy of `name` that is closed at the time that has been charged, so that its totals can be read.
    pub(super) fn closed(&self, name: &NameSlot) -> NameSlot {
        let mut name = *name;
        if let (true, Some(cursor)) = (name.is_open, self.cursor) {
            name.toggle(cursor, 0, &self.all, &[]);
        }
        name.finish();
        name
    }

    fn add(&mut self, span: Span, level: &Level, sets: &mut [SetSlot]) {
        let duration_us = span.duration_us();
        self.all.time_us += duration_us;
        self.unmarked.count += u64::from(self.unmarked.is_open && !self.was_unmarked);
        self.was_unmarked = self.unmarked.is_open;
        let Some(watts) = level.watts else { return };
        let energy_j = f64::from(watts) * seconds(duration_us);
        self.all.covered_us += duration_us;
        self.all.energy_j += energy_j;
        if let Some(set) = level.set.and_then(|set| sets.get_mut(usize::from(set))) {
            set.add(span, energy_j);
        }
    }

    /// Applies a mark that lies between pieces at these levels.
    fn apply(&mut self, mark: MarkSlot, before: Level, after: Level, names: &mut [NameSlot], sets: &[SetSlot]) {
        let none_was_open = self.open_names == 0;
        self.open_names = if mark.opens { self.open_names + 1 } else { self.open_names.saturating_sub(1) };
        self.recent_marks = self.recent_marks.saturating_add(1);
        let unmarked = (none_was_open || self.open_names == 0).then_some(&mut self.unmarked);
        for name in names.get_mut(usize::from(mark.name)).into_iter().chain(unmarked) {
            let inside = if name.is_open { &before } else { &after };
            name.unexplained_j += inside.unexplained_j;
            name.toggle(mark.time(), inside.blur_us, &self.all, sets);
        }
    }
}
