//! Puts a stream, whose buffered samples and marks come late, in order of time.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use gpulse_core::{SECOND, Time, Watermark};

/// Nothing comes later than this after the newest sample.
pub(super) const LAG_US: i64 = Watermark::MAX_LAG_US + 2 * SECOND;
/// Bounds the memory, should a log stamp all its rows with one time.
const MAX_QUEUED: usize = 1 << 19;

#[derive(Debug)]
struct Entry<T> {
    /// The time, and the position in the stream.
    key: (Time, u64),
    item: T,
}

impl<T> Ord for Entry<T> {
    /// Reversed, so that the heap's top is the earliest.
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Entry<T> {}

/// Holds each item until nothing earlier can come. Items of one time keep their order.
#[derive(Debug)]
pub(super) struct InOrder<T> {
    heap: BinaryHeap<Entry<T>>,
    count: u64,
    newest: Time,
}

impl<T> InOrder<T> {
    pub(super) fn new() -> Self {
        Self { heap: BinaryHeap::new(), count: 0, newest: Time::MIN }
    }

    /// Takes an item, and gives `out` those that are ready.
    pub(super) fn push(&mut self, time: Time, item: T, mut out: impl FnMut(Time, T)) {
        // So far back is not lateness but a new start, as in logs that were joined.
        if self.newest.since(time) > 4 * LAG_US {
            self.drain(&mut out);
        }
        self.newest = self.newest.max(time);
        self.count += 1;
        self.heap.push(Entry { key: (time, self.count), item });
        while self.heap.len() > MAX_QUEUED || self.heap.peek().is_some_and(|top| self.newest.since(top.key.0) > LAG_US)
        {
            let Some(Entry { key, item }) = self.heap.pop() else { break };
            out(key.0, item);
        }
    }

    pub(super) fn drain(&mut self, mut out: impl FnMut(Time, T)) {
        while let Some(Entry { key, item }) = self.heap.pop() {
            out(key.0, item);
        }
        self.newest = Time::MIN;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_items_take_their_places_and_a_new_start_keeps_its_own() {
        let (mut order, mut seen) = (InOrder::new(), Vec::new());
        for (seconds, item) in [(1010, 'b'), (1000, 'a'), (1010, 'c'), (1040, 'd'), (1, 'f'), (0, 'e')] {
            order.push(Time::from_us(seconds * SECOND), item, |_, item| seen.push(item));
        }
        assert_eq!(String::from_iter(&seen), "abcd");
        order.drain(|_, item| seen.push(item));
        assert_eq!(String::from_iter(&seen), "abcdef");
    }
}
