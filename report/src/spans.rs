//! A set of instants, in bounded space.

use std::ops::Range;

use gpulse_core::Time;
use gpulse_core::stats::Span;

/// A set that is full joins each new span to its neighbour, and so takes in the time between them.
pub(crate) const MAX_SPANS: usize = 4096;

/// Which of `sorted`, whose spans are in order and apart, overlap or adjoin `span`. If none does, where it would go.
pub(crate) fn touching<T>(sorted: &[T], span: Span, span_of: impl Fn(&T) -> Span) -> Range<usize> {
    let start = sorted.partition_point(|known| span_of(known).end < span.start);
    start..sorted.partition_point(|known| span_of(known).start <= span.end)
}

/// Spans in order and apart.
#[derive(Clone, Debug, Default)]
pub(crate) struct SpanSet(Vec<Span>);

impl SpanSet {
    /// Adds a span. If there is no room, returns the gap that had to be filled.
    pub(crate) fn insert(&mut self, span: Span) -> Option<Span> {
        if span.is_empty() {
            return None;
        }
        let Range { start: first, end: last } = touching(&self.0, span, |&known| known);
        if first == last && self.0.len() >= MAX_SPANS {
            let neighbour = &mut self.0[first.saturating_sub(1)];
            let gap = Span { start: neighbour.end.min(span.end), end: neighbour.start.max(span.start) };
            *neighbour = neighbour.hull(span);
            return Some(gap);
        }
        let merged = self.0.drain(first..last).fold(span, Span::hull);
        self.0.insert(first, merged);
        None
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Span> + '_ {
        self.0.iter().copied()
    }

    /// From the first time to the last.
    pub(crate) fn extent(&self) -> Span {
        self.0.first().zip(self.0.last()).map_or(Span::EMPTY, |(first, last)| first.hull(*last))
    }

    /// The start of the first span that starts after `time`.
    pub(crate) fn next_start(&self, time: Time) -> Option<Time> {
        self.0.get(self.0.partition_point(|span| span.start <= time)).map(|span| span.start)
    }

    pub(crate) fn duration_us(&self) -> i64 {
        self.iter().map(Span::duration_us).sum()
    }

    pub(crate) fn contains(&self, time: Time) -> bool {
        self.0.get(self.0.partition_point(|span| span.end < time)).is_some_and(|span| span.contains(time))
    }

    /// The times between its spans.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = Span> + '_ {
        self.0.windows(2).map(|pair| Span { start: pair[0].end, end: pair[1].start })
    }

    /// The parts of `span` that are not in the set, and that last some time.
    pub(crate) fn free_within(&self, span: Span) -> impl Iterator<Item = Span> + '_ {
        let later = &self.0[self.0.partition_point(|known| known.end <= span.start)..];
        let taken = later.iter().copied().take_while(move |known| known.start < span.end);
        let starts = [span.start].into_iter().chain(taken.clone().map(|known| known.end));
        let ends = taken.map(|known| known.start).chain([span.end]);
        starts.zip(ends).map(|(start, end)| Span { start, end }).filter(|free| free.start < free.end)
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    /// Its times that are not in `other`. Lone instants are left out.
    pub(crate) fn without(&self, other: &Self) -> Self {
        self.iter().flat_map(|span| other.free_within(span)).collect()
    }

    /// The times that are in both. Lone instants are left out.
    pub(crate) fn intersection(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    /// Keeps only what is after `time`.
    pub(crate) fn forget_before(&mut self, time: Time) {
        self.0.retain(|span| span.end > time);
        if let Some(first) = self.0.first_mut() {
            first.start = first.start.max(time);
        }
    }

    /// From `time` to just before the next instant of the set; empty if `time` is in it.
    pub(crate) fn free_from(&self, time: Time) -> Span {
        let next = self.0.get(self.0.partition_point(|span| span.end < time));
        Span { start: time, end: next.map_or(Time::MAX, |span| span.start.plus(-1)) }
    }
}

impl FromIterator<Span> for SpanSet {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut set = Self::default();
        for span in spans {
            set.insert(span);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: i64, end: i64) -> Span {
        Span { start: Time::from_us(start), end: Time::from_us(end) }
    }

    #[test]
    fn the_free_parts_of_a_span_are_those_between_the_set_s() {
        let set: SpanSet = [span(30, 40), span(10, 15), span(15, 20), span(50, 50)].into_iter().collect();
        let free = |span| set.free_within(span).collect::<Vec<_>>();
        assert_eq!(free(span(0, 60)), [span(0, 10), span(20, 30), span(40, 50), span(50, 60)]);
        assert_eq!(free(span(12, 35)), [span(20, 30)]);
        assert_eq!(free(span(31, 39)), []);
    }

    #[test]
    fn sets_join_meet_and_subtract() {
        let a: SpanSet = [span(0, 10), span(20, 30)].into_iter().collect();
        let mut b: SpanSet = [span(5, 20), span(25, 26)].into_iter().collect();
        assert_eq!(a.union(&b).0, [span(0, 30)]);
        assert_eq!(a.intersection(&b).0, [span(5, 10), span(25, 26)]);
        assert_eq!(a.without(&b).0, [span(0, 5), span(20, 25), span(26, 30)]);
        b.forget_before(Time::from_us(7));
        assert_eq!(b.0, [span(7, 20), span(25, 26)]);
    }

    #[test]
    fn a_full_set_says_which_gap_it_has_filled() {
        let mut set: SpanSet = (0..MAX_SPANS as i64).map(|n| span(10 * n, 10 * n + 5)).collect();
        assert_eq!(set.insert(span(50_000, 50_005)), Some(span(40_955, 50_000)));
        assert_eq!(set.insert(span(-9, -7)), Some(span(-7, 0)));
        assert_eq!((set.iter().count(), set.extent()), (MAX_SPANS, span(-9, 50_005)));
    }
}
