//! The marks that wait for power, and the stretches between them.

use crate::Time;
use crate::stats::Span;

/// Room for one mark in a meter's [`Slots`](super::Slots).
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(4))]
pub struct MarkSlot {
    time: Time,
    pub(super) name: u16,
    pub(super) opens: bool,
}

impl MarkSlot {
    /// A free slot, for `const` contexts. It is the default.
    pub const EMPTY: Self = Self { time: Time::ZERO, name: 0, opens: false };

    pub(super) fn time(self) -> Time {
        self.time
    }
}

/// Stands for a set of names. Two of the 64 sets that are fitted together share one about once in two million fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct SetKey(u32);

impl SetKey {
    pub(super) const EMPTY: Self = Self(0);

    /// The set with `name` added, or taken out if it was in.
    fn toggled(self, name: u16) -> Self {
        let mixed = (u32::from(name) + 1).wrapping_mul(0x9E37_79B1);
        let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85EB_CA77);
        Self(self.0 ^ mixed ^ (mixed >> 13))
    }
}

/// The time from one mark to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub(super) span: Span,
    pub(super) key: SetKey,
}

impl Stretch {
    /// The stretch that follows `mark`, which ends this one. Its own end is still to be found.
    fn after(self, mark: MarkSlot) -> Self {
        Self { span: Span { start: mark.time, end: Time::MAX }, key: self.key.toggled(mark.name) }
    }

    fn until(self, mark: Option<MarkSlot>) -> Self {
        Self { span: Span { end: mark.map_or(Time::MAX, MarkSlot::time), ..self.span }, ..self }
    }
}

/// A ring of marks in order of time. The oldest have been applied, and stay only while the fit looks back at them.
#[derive(Debug)]
pub(super) struct MarkQueue {
    first: usize,
    len: usize,
    applied: usize,
    /// The stretch that the first mark ends.
    oldest: Stretch,
    /// The set that is open after the applied marks.
    applied_key: SetKey,
}

impl MarkQueue {
    pub(super) const fn new() -> Self {
        let oldest = Stretch { span: Span::ALL, key: SetKey::EMPTY };
        Self { first: 0, len: 0, applied: 0, oldest, applied_key: oldest.key }
    }

    pub(super) fn is_full(&self, slots: &[MarkSlot]) -> bool {
        self.len >= slots.len()
    }

    /// Adds a mark, no earlier than the one before it, if there is room.
    pub(super) fn push(&mut self, slots: &mut [MarkSlot], time: Time, name: u16, opens: bool) {
        let time = time.max(self.newest(slots));
        if let (false, Some(slot)) = (self.is_full(slots), slots.get_mut(self.slot_index(self.len, slots.len()))) {
            *slot = MarkSlot { time, name, opens };
            self.len += 1;
        }
    }

    /// The time of the newest mark.
    pub(super) fn newest(&self, slots: &[MarkSlot]) -> Time {
        self.time_before(slots, self.len)
    }

    /// The oldest mark that has not been applied.
    pub(super) fn next(&self, slots: &[MarkSlot]) -> Option<MarkSlot> {
        self.get(slots, self.applied)
    }

    /// The stretch that is being charged.
    pub(super) fn current(&self, slots: &[MarkSlot]) -> Stretch {
        let span = Span { start: self.time_before(slots, self.applied), end: Time::MAX };
        Stretch { span, key: self.applied_key }.until(self.next(slots))
    }

    /// Takes `next` as applied.
    pub(super) fn advance(&mut self, next: MarkSlot) {
        self.applied += 1;
        self.applied_key = self.applied_key.toggled(next.name);
    }

    /// Lets go of the applied marks before `time`.
    pub(super) fn forget(&mut self, slots: &[MarkSlot], time: Time) {
        while let Some(mark) = self.get(slots, 0).filter(|mark| self.applied > 0 && mark.time() < time) {
            self.oldest = self.oldest.after(mark);
            self.first = self.slot_index(1, slots.len());
            self.len -= 1;
            self.applied -= 1;
        }
    }

    /// Whether every mark from `time` on is still at hand.
    pub(super) fn reaches(&self, time: Time) -> bool {
        self.oldest.span.start <= time
    }

    /// The stretches that overlap `span` and last any time.
    pub(super) fn stretches<'a>(&'a self, slots: &'a [MarkSlot], span: Span) -> Stretches<'a> {
        Stretches { queue: self, slots, span, index: 0, stretch: self.oldest }
    }

    fn time_before(&self, slots: &[MarkSlot], index: usize) -> Time {
        self.get(slots, index.wrapping_sub(1)).map_or(self.oldest.span.start, MarkSlot::time)
    }

    fn get(&self, slots: &[MarkSlot], index: usize) -> Option<MarkSlot> {
        if index < self.len { slots.get(self.slot_index(index, slots.len())).copied() } else { None }
    }

    fn slot_index(&self, index: usize, capacity: usize) -> usize {
        let unwrapped = self.first + index;
        unwrapped.checked_sub(capacity).unwrap_or(unwrapped)
    }
}

pub(super) struct Stretches<'a> {
    queue: &'a MarkQueue,
    slots: &'a [MarkSlot],
    span: Span,
    /// The next stretch, and the index of the mark that ends it.
    stretch: Stretch,
    index: usize,
}

impl Iterator for Stretches<'_> {
    type Item = Stretch;

    fn next(&mut self) -> Option<Stretch> {
        while self.index <= self.queue.len && self.stretch.span.start < self.span.end {
            let mark = self.queue.get(self.slots, self.index);
            let stretch = self.stretch.until(mark);
            self.stretch = mark.map_or(stretch, |mark| stretch.after(mark));
            self.index += 1;
            if stretch.span.end > self.span.start.max(stretch.span.start) {
                return Some(stretch);
            }
        }
        None
    }
}
