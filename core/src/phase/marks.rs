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

/// A ring of marks in order of time.
#[derive(Clone, Copy, Debug)]
pub(super) struct MarkQueue {
    first: usize,
    len: usize,
    /// The stretch that the first mark ends.
    oldest: Stretch,
}

impl MarkQueue {
    pub(super) const fn new() -> Self {
        Self { first: 0, len: 0, oldest: Stretch { span: Span::ALL, key: SetKey::EMPTY } }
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
        self.get(slots, self.len.wrapping_sub(1)).map_or(self.oldest.span.start, MarkSlot::time)
    }

    /// The oldest mark.
    pub(super) fn next(&self, slots: &[MarkSlot]) -> Option<MarkSlot> {
        self.get(slots, 0)
    }

    /// The stretch that the oldest mark ends, which is the one that is being charged.
    pub(super) fn current(&self, slots: &[MarkSlot]) -> Stretch {
        self.oldest.until(self.next(slots))
    }

    /// Lets go of the oldest mark.
    pub(super) fn advance(&mut self, slots: &[MarkSlot]) {
        if let Some(mark) = self.next(slots) {
            self.oldest = self.oldest.after(mark);
            self.first = self.slot_index(1, slots.len());
            self.len -= 1;
        }
    }

    fn get(&self, slots: &[MarkSlot], index: usize) -> Option<MarkSlot> {
        if index < self.len { slots.get(self.slot_index(index, slots.len())).copied() } else { None }
    }

    fn slot_index(&self, index: usize, capacity: usize) -> usize {
        let unwrapped = self.first + index;
        unwrapped.checked_sub(capacity).unwrap_or(unwrapped)
    }
}
