//! The last few minutes of a GPU's power and utilisation, and its energy since the start.

use std::collections::VecDeque;

use gpulse_core::stats::power::{PowerItem, PowerSource};
use gpulse_core::stats::{Joiner, Segment, Shape, Span, Step, TimeMean};
use gpulse_core::{Metric, SECOND, Sample, Time, Unit};
use gpulse_report::power::PowerMerge;

/// The spans of time that the charts can show.
pub(super) const SPANS_S: [i64; 6] = [3, 10, 30, 60, 120, 300];
const KEPT_US: i64 = SPANS_S[SPANS_S.len() - 1] * SECOND;

#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) power: Trace,
    pub(super) utilisation: Trace,
    energy: TimeMean,
    power_merge: PowerMerge,
    utilisation_joiner: Joiner,
}

impl History {
    /// Takes a sample of the GPU itself.
    pub(super) fn sample(&mut self, time: Time, Sample { series, value, .. }: Sample) {
        if let Some(source) = PowerSource::of(series.metric, series.meaning) {
            self.power_merge.push(time, source, value, &mut |item| add_power(item, &mut self.power, &mut self.energy));
        } else if series.metric == Metric::GPU_UTIL
            && let Step::Joined(line) = self.utilisation_joiner.push(time, value)
        {
            self.utilisation.push(Shape::of(series.metric, series.meaning).apply(line));
        }
    }

    /// Takes a watermark.
    pub(super) fn complete_before(&mut self, time: Time) {
        self.power_merge.complete_before(time, &mut |item| add_power(item, &mut self.power, &mut self.energy));
    }

    /// No more samples will come.
    pub(super) fn finish(&mut self) {
        self.power_merge.finish(&mut |item| add_power(item, &mut self.power, &mut self.energy));
    }

    pub(super) fn energy_j(&self) -> Option<f64> {
        self.energy.integral().map(|millijoules| millijoules / Unit::Joules.scale() as f64)
    }
}

/// What the energy counter says of a gap counts for the energy, and the chart still shows the gap.
fn add_power(item: PowerItem, trace: &mut Trace, energy: &mut TimeMean) {
    let Some(segment) = item.segment() else { return };
    energy.add(&segment);
    if matches!(item, PowerItem::Sample(_)) {
        trace.push(segment);
    }
}

/// The recent part of one series, in order of time.
#[derive(Debug, Default)]
pub(super) struct Trace(VecDeque<Segment>);

/// What a series did in a span of time, in the raw steps of its unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    pub(super) min: f64,
    pub(super) mean: f64,
    pub(super) max: f64,
    pub(super) samples_per_second: f64,
}

impl Trace {
    fn push(&mut self, segment: Segment) {
        if self.0.back().is_some_and(|last| segment.span.start < last.span.end) {
            self.0.clear();
        }
        self.0.push_back(segment);
        let oldest = segment.span.end.plus(-KEPT_US);
        self.0.drain(..self.0.partition_point(|kept| kept.span.end < oldest));
    }

    /// `None` if all of `span` is a gap.
    pub(super) fn extent(&self, span: Span) -> Option<Extent> {
        let first = self.0.partition_point(|segment| segment.span.end <= span.start);
        let overlapping = self.0.range(first..).map_while(|segment| segment.within(span));
        let (mut min, mut max, mut mean, mut count) = (i64::MAX, i64::MIN, TimeMean::new(), 0.0);
        for segment in overlapping {
            min = min.min(segment.first).min(segment.last);
            max = max.max(segment.first).max(segment.last);
            mean.add(&segment);
            count += 1.0;
        }
        let samples_per_second = count * SECOND as f64 / mean.covered_us() as f64;
        Some(Extent { min: min as f64, mean: mean.mean()?, max: max as f64, samples_per_second })
    }

    /// Divides the `span_us` before `now` into `count` columns. They lie on a fixed grid, so that a chart only scrolls.
    pub(super) fn columns(&self, now: Time, span_us: i64, count: usize) -> impl Iterator<Item = Option<Extent>> {
        let step_us = (span_us / count.max(1) as i64).max(1);
        let last = now.as_us().div_euclid(step_us);
        (last + 1 - count as i64..=last).map(move |column| {
            let start = Time::from_us(column * step_us);
            self.extent(Span { start, end: start.plus(step_us) })
        })
    }
}
