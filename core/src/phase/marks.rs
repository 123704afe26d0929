//! The marks that wait for power, and the stretches between them.

use crate::Time;
use crate::stats::Span;

/// Room for one mark in a meter's [`Slots`](super::Slots).
#[derive(Clone, Copy, Debug, Default)]
pub struct MarkSlot {
    pub(super) time: Time,
    /// The set that is open after it.
    key: Key,
    pub(super) name: u16,
    pub(super) opens: bool,
}

/// Stands for a set of names. Two of the 64 sets that are fitted together share one about once in two million fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Key(u32);

impl Key {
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
    pub(super) key: Key,
}

/// A ring of marks in order of time. The oldest have been booked, and stay only while the fit looks back at them.
#[derive(Debug)]
pub(super) struct Queue {
    first: usize,
    len: usize,
    booked: usize,
    /// The latest mark to have left the ring.
    gone: MarkSlot,
}

impl Queue {
    pub(super) fn new() -> Self {
        Self { first: 0, len: 0, booked: 0, gone: MarkSlot { time: Time::MIN, ..MarkSlot::default() } }
    }

    pub(super) fn is_full(&self, slots: &[MarkSlot]) -> bool {
        self.len >= slots.len()
    }

    /// Adds a mark, no earlier than the one before it, if there is room.
    pub(super) fn push(&mut self, slots: &mut [MarkSlot], time: Time, name: u16, opens: bool) {
        let newest = self.newest(slots);
        if let (false, Some(slot)) = (self.is_full(slots), slots.get_mut(self.place(self.len, slots.len()))) {
            *slot = MarkSlot { time: time.max(newest.time), key: newest.key.toggled(name), name, opens };
            self.len += 1;
        }
    }

    pub(super) fn newest(&self, slots: &[MarkSlot]) -> MarkSlot {
        self.before(slots, self.len)
    }

    /// The oldest mark that has not been booked.
    pub(super) fn next(&self, slots: &[MarkSlot]) -> Option<MarkSlot> {
        self.get(slots, self.booked)
    }

    /// The stretch that is being booked.
    pub(super) fn current(&self, slots: &[MarkSlot]) -> Stretch {
        self.stretch(slots, self.booked)
    }

    pub(super) fn advance(&mut self) {
        self.booked = (self.booked + 1).min(self.len);
    }

    /// Lets go of the booked marks before `time`.
    pub(super) fn forget(&mut self, slots: &[MarkSlot], time: Time) {
        while let Some(oldest) = self.get(slots, 0).filter(|mark| self.booked > 0 && mark.time < time) {
            self.gone = oldest;
            self.first = self.place(1, slots.len());
            self.len -= 1;
            self.booked -= 1;
        }
    }

    /// Whether every mark from `time` on is still at hand.
    pub(super) fn reaches(&self, time: Time) -> bool {
        self.gone.time <= time
    }

    /// The stretches that overlap `span` and last any time.
    pub(super) fn stretches<'a>(&'a self, slots: &'a [MarkSlot], span: Span) -> Stretches<'a> {
        Stretches { queue: self, slots, span, index: 0 }
    }

    /// The stretch that the mark at `index` ends.
    fn stretch(&self, slots: &[MarkSlot], index: usize) -> Stretch {
        let start = self.before(slots, index);
        let end = self.get(slots, index).map_or(Time::MAX, |mark| mark.time);
        Stretch { span: Span { start: start.time, end }, key: start.key }
    }

    fn before(&self, slots: &[MarkSlot], index: usize) -> MarkSlot {
        index.checked_sub(1).and_then(|index| self.get(slots, index)).unwrap_or(self.gone)
    }

    fn get(&self, slots: &[MarkSlot], index: usize) -> Option<MarkSlot> {
        slots.get(self.place(index, slots.len())).filter(|_| index < self.len).copied()
    }

    fn place(&self, index: usize, capacity: usize) -> usize {
        let place = self.first + index;
        place.checked_sub(capacity).unwrap_or(place)
    }
}

pub(super) struct Stretches<'a> {
    queue: &'a Queue,
    slots: &'a [MarkSlot],
    span: Span,
    index: usize,
}

impl Iterator for Stretches<'_> {
    type Item = Stretch;

    fn next(&mut self) -> Option<Stretch> {
        while self.index <= self.queue.len {
            let stretch = self.queue.stretch(self.slots, self.index);
            if stretch.span.start >= self.span.end {
                break;
            }
            self.index += 1;
            if stretch.span.end > self.span.start.max(stretch.span.start) {
                return Some(stretch);
            }
        }
        None
    }
}
