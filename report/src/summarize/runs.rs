//! The runs of one series, and the seams between them.
//!
//! A run is samples that come in order of time, in one input. Runs that adjoin are joined as if they had come as one,
//! whichever of them comes first.

use gpulse_core::stats::{Cadence, Joiner, Span};
use gpulse_core::{Reading, Time};

use crate::spans::touching;

/// Any more runs than this, which lie apart from all the others, are joined to none.
const MAX_RUNS: usize = 4096;

#[derive(Clone, Copy, Debug)]
struct Run {
    span: Span,
    first: Reading,
    /// As it was after the last sample.
    joiner: Joiner,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Runs {
    /// In order and apart.
    ended: Vec<Run>,
    /// The times of the samples of the present run, and its first reading.
    span: Span,
    first: Option<Reading>,
    pub(super) joiner: Joiner,
    /// From the first sample of any run that has ended to the last.
    pub(super) extent: Span,
}

impl Runs {
    /// Whether a sample is the first of a run. A small step back, as in a torn log, does not begin one.
    #[inline]
    pub(super) fn is_begun_by(&self, time: Time) -> bool {
        self.first.is_none() || self.span.end.since(time) > Cadence::MIN_GAP_US
    }

    pub(super) fn is_in_run(&self) -> bool {
        self.first.is_some()
    }

    /// The time of the latest sample of any run.
    pub(super) fn newest(&self) -> Option<Time> {
        Some(self.extent.hull(self.span)).filter(|all| !all.is_empty()).map(|all| all.end)
    }

    #[inline]
    pub(super) fn include(&mut self, time: Time) {
        self.span.end = self.span.end.max(time);
    }

    /// Begins a run, which carries on from the one that ends before it.
    pub(super) fn begin(&mut self, time: Time, first: Reading) {
        let before = self.ended[..self.ended.partition_point(|run| run.span.start <= time)].last();
        self.joiner = before.filter(|run| run.span.end <= time).map_or(Joiner::new(), |run| run.joiner);
        // Runs that are joined are kept as one, so that a thousand rotated files take no more room than one.
        let joined = before.filter(|run| run.span.end <= time && run.joiner.value_at(time).is_some());
        self.span = Span { start: joined.map_or(time, |run| run.span.end), end: time };
        self.first = Some(first);
    }

    /// The first sample of the run that follows the present one in time, if that has come already.
    pub(super) fn next(&self) -> Option<(Time, Reading)> {
        let next = self.ended.get(self.ended.partition_point(|run| run.span.start <= self.span.end))?;
        Some((next.span.start, next.first))
    }

    pub(super) fn end(&mut self) {
        let Some(first) = self.first.take() else { return };
        let run = Run { span: std::mem::take(&mut self.span), first, joiner: self.joiner };
        self.extent = self.extent.hull(run.span);
        let touched = touching(&self.ended, run.span, |known| known.span);
        if !touched.is_empty() || self.ended.len() < MAX_RUNS {
            let merged = self.ended.drain(touched.clone()).fold(run, Run::merge);
            self.ended.insert(touched.start, merged);
        }
    }
}

impl Run {
    fn merge(self, other: Self) -> Self {
        Self {
            span: self.span.hull(other.span),
            first: if other.span.start <= self.span.start { other.first } else { self.first },
            joiner: if other.span.end > self.span.end { other.joiner } else { self.joiner },
        }
    }
}
