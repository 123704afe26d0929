//! Charges time, piece by piece, to the names that are open.

use super::fit::Fit;
use super::marks::{MarkQueue, MarkSlot};
use super::math::{float_us, seconds};
use super::name::{NameSlot, Sums, Waiting};
use super::observer::{Observer, Piece};
use super::set::SetSlot;
use super::storage::Slots;
use crate::Time;
use crate::stats::Span;

/// What a part of a stretch is charged. The fields are those of a [`Piece`].
#[derive(Clone, Copy, Default)]
pub(super) struct Level {
    pub(super) watts: Option<f32>,
    pub(super) blur_us: u32,
}

/// Gives the level of a part of a stretch.
pub(super) type LevelFn<'a> = &'a dyn Fn(Span) -> Level;

#[derive(Debug)]
pub(super) struct Totals {
    /// How far time has been charged.
    pub(super) cursor: Option<Time>,
    pub(super) all: Sums,
    /// Open whenever no name is.
    pub(super) unmarked: NameSlot,
    waiting: Waiting,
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
        unmarked: NameSlot::EMPTY,
        waiting: Waiting::EMPTY,
        was_unmarked: false,
        open_names: 0,
        recent_marks: 0,
    };

    /// Starts counting at `time`, unless that has started.
    pub(super) fn start(&mut self, time: Time) {
        if self.cursor.is_none() {
            self.cursor = Some(time);
            self.unmarked.toggle(time, 0, false, &self.all, &[]);
        }
    }

    /// Charges the time up to `until` and applies the marks in it. If there is a `fit`, that time waits for it.
    pub(super) fn charge(
        &mut self,
        until: Time,
        queue: &mut MarkQueue,
        mut fit: Option<&mut Fit>,
        slots: &mut Slots<'_>,
        level_of: LevelFn<'_>,
        observer: &mut dyn Observer,
    ) {
        let Some(mut cursor) = self.cursor.filter(|&at| at <= until) else { return };
        let whole_us = float_us(until.since(cursor));
        let mut passed = None;
        loop {
            let stretch = queue.current(slots.marks);
            let span = Span { start: cursor, end: stretch.span.end.min(until) };
            let Level { watts, blur_us } = level_of(span);
            if let Some((mark, before_us)) = passed {
                let sets = fit.as_ref().and_then(|fit| slots.sets.get(..fit.sets));
                self.apply(mark, [before_us, blur_us], slots.names, sets);
            }
            if span.start < span.end {
                let energy_j = self.add(span, watts);
                let set = fit.as_mut().and_then(|fit| fit.add_time(stretch.key, span, energy_j, slots));
                let weight = float_us(span.duration_us()) / whole_us;
                observer.piece(Piece { span, watts, set, interval_end: until, weight, blur_us });
            }
            cursor = span.end;
            let Some(mark) = queue.next(slots.marks).filter(|mark| mark.time() <= until) else { break };
            passed = Some((mark, blur_us));
            queue.advance(slots.marks);
        }
        self.cursor = Some(until);
    }

    /// Calls `visit` with the unmarked time and with each name that has marks in the fit, and forgets those.
    pub(super) fn for_each_waiting(&mut self, names: &mut [NameSlot], visit: &mut dyn FnMut(&mut NameSlot)) {
        visit(&mut self.unmarked);
        while let Some(name) = self.waiting.pop(names) {
            visit(name);
        }
    }

    /// A copy of `name` that is closed at the time that has been charged, so that its totals can be read.
    pub(super) fn closed(&self, name: &NameSlot) -> NameSlot {
        let mut name = *name;
        if let (true, Some(cursor)) = (name.is_open, self.cursor) {
            name.toggle(cursor, 0, false, &self.all, &[]);
        }
        name.count_blur(u32::MAX);
        name
    }

    /// Counts a piece of time, and returns its energy.
    fn add(&mut self, span: Span, watts: Option<f32>) -> f64 {
        let duration_us = span.duration_us();
        self.all.time_us += duration_us;
        self.unmarked.count += u64::from(self.unmarked.is_open && !self.was_unmarked);
        self.was_unmarked = self.unmarked.is_open;
        let Some(watts) = watts else { return 0.0 };
        let energy_j = f64::from(watts) * seconds(duration_us);
        self.all.covered_us += duration_us;
        self.all.energy_j += energy_j;
        energy_j
    }

    /// Applies a mark, given the blurs before and after it, and the sets of the fit if it waits for that.
    fn apply(&mut self, mark: MarkSlot, blurs_us: [u32; 2], names: &mut [NameSlot], sets: Option<&[SetSlot]>) {
        let none_was_open = self.open_names == 0;
        self.open_names = if mark.opens { self.open_names + 1 } else { self.open_names.saturating_sub(1) };
        self.recent_marks = self.recent_marks.saturating_add(1);
        let unmarked = (none_was_open || self.open_names == 0).then_some(&mut self.unmarked);
        let [before_us, after_us] = blurs_us;
        let mut marked = names.get_mut(usize::from(mark.name));
        if let (Some(name), Some(_)) = (&mut marked, sets) {
            self.waiting.insert(mark.name, name);
        }
        for name in marked.into_iter().chain(unmarked) {
            let inside_us = if name.is_open { before_us } else { after_us };
            name.toggle(mark.time(), inside_us, sets.is_some(), &self.all, sets.unwrap_or_default());
        }
    }
}
