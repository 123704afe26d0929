//! The times that earlier inputs have already given, so that none counts twice.

use gpulse_core::Time;
use gpulse_core::stats::Span;

/// Spans in order and apart.
#[derive(Clone, Debug, Default)]
pub(super) struct SpanSet(Vec<Span>);

impl SpanSet {
    pub(super) fn insert(&mut self, span: Span) {
        if !span.is_empty() {
            let first = self.0.partition_point(|known| known.end < span.start);
            let last = self.0.partition_point(|known| known.start <= span.end);
            let merged = self.0.drain(first..last).fold(span, Span::hull);
            self.0.insert(first, merged);
        }
    }

    /// From the first time to the last.
    pub(super) fn extent(&self) -> Span {
        self.0.first().zip(self.0.last()).map_or(Span::EMPTY, |(first, last)| first.hull(*last))
    }

    /// The free stretch that holds `time` or, if that is covered, the one before it.
    pub(super) fn free_around(&self, time: Option<Time>) -> Span {
        let Some(time) = time else { return Span::ALL };
        let (before, after) = self.0.split_at(self.0.partition_point(|span| span.end < time));
        Span {
            start: before.last().map_or(Time::MIN, |span| span.end),
            end: after.first().map_or(Time::MAX, |span| span.start.plus(-1)),
        }
    }
}
