//! Puts a stream, whose buffered samples and marks come late, in order of time.

use gpulse_core::{SECOND, Time, Watermark};

/// Nothing comes later than this after the newest sample.
pub(super) const LAG_US: i64 = Watermark::MAX_LAG_US + 2 * SECOND;
/// Bounds the memory, should a log stamp all its rows with one time.
const MAX_QUEUED: usize = 1 << 19;

/// Holds each item until nothing earlier can come. Items of one time keep their order.
///
/// It sorts them in batches. Each series comes in order, so that is little more than a merge.
#[derive(Debug)]
pub(super) struct InOrder<T> {
    /// Each item's time, and its position in `items`.
    keys: Vec<(Time, usize)>,
    /// Those that were left by the last batch, in order, and then the others as they came.
    items: Vec<Option<T>>,
    /// Empty between batches, and kept for its capacity.
    spare: Vec<Option<T>>,
    newest: Time,
    /// What `newest` was when items were last given out.
    released: Time,
}

impl<T> InOrder<T> {
    pub(super) fn new() -> Self {
        Self { keys: Vec::new(), items: Vec::new(), spare: Vec::new(), newest: Time::MIN, released: Time::MIN }
    }

    /// Takes an item, and gives `out` some of those that are ready.
    #[inline]
    pub(super) fn push(&mut self, time: Time, item: T, mut out: impl FnMut(Time, T)) {
        // So far back is not lateness but a new start, as in logs that were joined.
        if self.newest.since(time) > 4 * LAG_US {
            self.drain(&mut out);
        }
        self.newest = self.newest.max(time);
        self.keys.push((time, self.items.len()));
        self.items.push(Some(item));
        if self.newest.since(self.released) > LAG_US || self.keys.len() > MAX_QUEUED {
            self.release(self.newest.plus(-LAG_US), out);
        }
    }

    pub(super) fn drain(&mut self, out: impl FnMut(Time, T)) {
        self.release(Time::MAX, out);
        self.newest = Time::MIN;
        self.released = Time::MIN;
    }

    /// Gives out the items up to `until`, and more if too many would be left.
    #[inline(never)]
    fn release(&mut self, until: Time, mut out: impl FnMut(Time, T)) {
        self.keys.sort_by_key(|&(time, _)| time);
        let ready = self.keys.partition_point(|&(time, _)| time <= until);
        for (time, position) in self.keys.drain(..ready.max(self.keys.len().saturating_sub(MAX_QUEUED / 2))) {
            self.items[position].take().into_iter().for_each(|item| out(time, item));
        }
        // Moving the rest costs less than reusing the places of those that left, which scatters them through memory.
        for (_, position) in &mut self.keys {
            let old = std::mem::replace(position, self.spare.len());
            self.spare.push(self.items[old].take());
        }
        self.items.clear();
        std::mem::swap(&mut self.items, &mut self.spare);
        self.released = self.newest;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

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

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn many_batches_give_what_one_stable_sort_gives(lags_s in proptest::collection::vec(0..LAG_US / SECOND, 0..500)) {
            let (mut order, mut seen) = (InOrder::new(), Vec::new());
            let mut items: Vec<_> = (0..).zip(lags_s).map(|(n, lag_s)| (Time::from_us((n - lag_s) * SECOND), n)).collect();
            items.iter().for_each(|&(time, item)| order.push(time, item, |time, item| seen.push((time, item))));
            order.drain(|time, item| seen.push((time, item)));
            items.sort();
            prop_assert_eq!(seen, items);
        }
    }
}
