//! A series over time in fixed space, for the charts.

use gpulse_core::Time;
use gpulse_core::stats::{Segment, Span, TimeMean};

use crate::summary::{CHART_STEPS, Chart};

/// At least half of the bins are in use, so each step of a chart has several.
const BINS: usize = 1 << u8::BITS;

/// Means over equal bins of time, which double in width whenever the series outgrows them.
#[derive(Clone, Debug)]
pub(super) struct ChartBins {
    /// A ring: the bin for a time is `(time >> shift) % BINS`, so the span can grow either way without moving them.
    bins: [TimeMean; BINS],
    shift: u32,
    /// The bins in use, from the start of the first to the end of the last.
    span: Span,
    /// The bin that was added to last, into which nearly every segment falls whole, and its position.
    open: Span,
    open_position: u8,
}

impl ChartBins {
    pub(super) fn new() -> Self {
        Self { bins: [TimeMean::new(); BINS], shift: 0, span: Span::EMPTY, open: Span::EMPTY, open_position: 0 }
    }

    pub(super) fn open(&self) -> Span {
        self.open
    }

    /// Adds a segment that lies within [`open`](Self::open).
    #[inline]
    pub(super) fn add_to_open(&mut self, segment: &Segment) {
        self.bins[usize::from(self.open_position)].add(segment);
    }

    /// The same for several.
    pub(super) fn merge_into_open(&mut self, segments: TimeMean) {
        self.bins[usize::from(self.open_position)].merge(segments);
    }

    pub(super) fn add(&mut self, segment: &Segment) {
        self.widen_to(self.span.hull(segment.span));
        for number in self.numbers(segment.span) {
            self.open = self.span_of(number);
            self.open_position = position(number) as u8;
            if let Some(part) = segment.within(self.open) {
                self.bins[position(number)].add(&part);
            }
        }
        self.span = self.span.hull(segment.span).hull(self.open);
    }

    fn widen_to(&mut self, span: Span) {
        let (numbers, shift) = (self.numbers(self.span), self.shift);
        while self.numbers(span).end - self.numbers(span).start > BINS as i64 {
            self.shift += 1;
        }
        if self.shift != shift {
            let narrow = std::mem::replace(&mut self.bins, [TimeMean::new(); BINS]);
            for number in numbers {
                self.bins[position(number >> (self.shift - shift))].merge(narrow[position(number)]);
            }
        }
    }

    fn number(&self, time: Time) -> i64 {
        time.as_us() >> self.shift
    }

    /// The bins in which `span` spends some time.
    fn numbers(&self, span: Span) -> std::ops::Range<i64> {
        self.number(span.start)..self.number(span.end.plus(-1)) + 1
    }

    fn span_of(&self, number: i64) -> Span {
        Span { start: Time::from_us(number << self.shift), end: Time::from_us((number + 1) << self.shift) }
    }

    /// The mean in each step of `whole`, divided by `scale`.
    pub(super) fn chart(&self, whole: Span, scale: i64) -> Chart {
        if self.span.is_empty() {
            return Chart::new();
        }
        let edge =
            |step: usize| whole.start.plus((whole.duration_us() as f64 * step as f64 / CHART_STEPS as f64) as i64);
        let mean = |step| self.mean_over(Span { start: edge(step), end: edge(step + 1) });
        (0..CHART_STEPS).map(|step| mean(step).map(|mean| (mean / scale as f64) as f32)).collect()
    }

    fn mean_over(&self, span: Span) -> Option<f64> {
        let (mut sum, mut weights) = (0.0, 0.0);
        for number in self.numbers(span.overlap(self.span)) {
            let bin = self.bins[position(number)];
            let weight = self.span_of(number).overlap(span).duration_us() as f64 * bin.covered_us() as f64;
            sum += bin.mean().unwrap_or(0.0) * weight;
            weights += weight;
        }
        (weights > 0.0).then(|| sum / weights)
    }
}

fn position(number: i64) -> usize {
    number as usize % BINS
}

#[cfg(test)]
mod tests {
    use gpulse_core::SECOND;

    use super::*;

    fn span(start_s: i64, end_s: i64) -> Span {
        let time = |seconds: i64| Time::from_us((1_798_000_000 + seconds) * SECOND);
        Span { start: time(start_s), end: time(end_s) }
    }

    #[test]
    fn levels_and_gaps_keep_their_places_in_any_order() {
        let mut bins = ChartBins::new();
        for (second, value) in (2400..3600).map(|second| (second, 80)).chain((0..1200).map(|second| (second, 20))) {
            bins.add(&Segment { span: span(second, second + 1), first: value, last: value });
        }
        let chart = bins.chart(span(0, 3600), 1);
        assert_eq!(chart[..12], [Some(20.0); 12]);
        assert_eq!(chart[13..23], [None; 10]);
        assert_eq!(chart[24..], [Some(80.0); 12]);
    }

    #[test]
    fn the_whole_range_of_time_fits() {
        let mut bins = ChartBins::new();
        bins.add(&Segment { span: span(0, 1), first: 5, last: 5 });
        bins.add(&Segment { span: Span::ALL, first: 5, last: 5 });
        assert_eq!(bins.chart(Span::ALL, 1), [Some(5.0); CHART_STEPS]);
    }
}
