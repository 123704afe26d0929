//! [`gpulse_core`]'s rule for which power series counts, with the heap for its queues.

use std::collections::{BTreeMap, VecDeque};

use gpulse_core::stats::power::Backlog;
pub use gpulse_core::stats::power::{PowerItem, PowerSample, PowerSource};
use gpulse_core::stats::{Segment, Span};
use gpulse_core::{Boundary, Reading, Record, Sample, Sink, Time};

use crate::spans::SpanSet;

/// A plan lists no more segments than this for one GPU.
const MAX_INFERRED: usize = 1 << 16;

/// Merges the power series of one GPU into one.
pub type PowerMerge = gpulse_core::stats::power::PowerMerge<HeapBacklog>;

/// The samples of one series that wait.
#[derive(Clone, Debug, Default)]
pub struct HeapBacklog(VecDeque<(Time, Reading)>);

impl Backlog for HeapBacklog {
    #[inline]
    fn push(&mut self, sample: (Time, Reading)) {
        self.0.push_back(sample);
    }

    #[inline]
    fn pop(&mut self) -> Option<(Time, Reading)> {
        self.0.pop_front()
    }

    #[inline]
    fn front(&self) -> Option<(Time, Reading)> {
        self.0.front().copied()
    }

    #[inline]
    fn count(&self) -> usize {
        self.0.len()
    }
}

/// The source that a sample is of, if it tells of a GPU's power.
#[inline]
pub fn source_of(sample: &Sample) -> Option<PowerSource> {
    PowerSource::of(sample.series.metric, sample.series.meaning).filter(|_| sample.series.pid.is_none())
}

/// A sink that works out a [`PowerPlan`], for an output that goes over its stream again.
#[derive(Clone, Debug, Default)]
pub struct PowerPlanner {
    gpus: BTreeMap<u16, (PowerMerge, GpuPlan)>,
}

/// Which of a stream's power samples count. Its times are the stream's own.
#[derive(Clone, Debug, Default)]
pub struct PowerPlan {
    gpus: BTreeMap<u16, GpuPlan>,
}

#[derive(Clone, Debug, Default)]
struct GpuPlan {
    counted: BTreeMap<PowerSource, SpanSet>,
    /// The latest samples that counted, which are of one source and in order.
    run: Option<(PowerSource, Span)>,
    inferred: Vec<Segment>,
}

impl GpuPlan {
    fn take(&mut self, item: PowerItem) {
        let inferred = match item {
            PowerItem::Sample(PowerSample { time, source, reading, segment }) => match &mut self.run {
                Some((current, span)) if *current == source && span.end <= time => {
                    span.end = time;
                    segment.filter(|segment| reading.is_ok_and(|value| value != segment.last))
                }
                _ => {
                    self.begin_run(Some((source, Span { start: time, end: time })));
                    segment
                }
            },
            other => other.segment(),
        };
        self.inferred.extend(inferred.filter(|_| self.inferred.len() < MAX_INFERRED));
    }

    fn begin_run(&mut self, run: Option<(PowerSource, Span)>) {
        if let Some((source, span)) = std::mem::replace(&mut self.run, run) {
            self.counted.entry(source).or_default().insert(span);
        }
    }
}

impl PowerPlanner {
    /// Ends the stream.
    pub fn finish(mut self) -> PowerPlan {
        self.boundary(Boundary::NewFile);
        PowerPlan { gpus: self.gpus.into_iter().map(|(index, (_, plan))| (index, plan)).collect() }
    }
}

impl Sink for PowerPlanner {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Watermark(watermark) => {
                if let Some((merge, plan)) = self.gpus.get_mut(&watermark.gpu) {
                    merge.complete_before(watermark.time, &mut |item| plan.take(item));
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        if let Some((time, source)) = sample.time.zip(source_of(&sample)) {
            let (merge, plan) = self.gpus.entry(sample.series.gpu).or_default();
            merge.push(time, source, sample.value, &mut |item| plan.take(item));
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        for (merge, plan) in self.gpus.values_mut().filter(|_| boundary == Boundary::NewFile) {
            merge.finish(&mut |item| plan.take(item));
            plan.begin_run(None);
        }
    }
}

impl PowerPlan {
    /// Whether this is a sample of power for whose time a better series counts.
    #[inline]
    pub fn passes_over(&self, sample: &Sample) -> bool {
        let Some((time, source)) = sample.time.zip(source_of(sample)) else { return false };
        let counted = self.gpus.get(&sample.series.gpu).and_then(|plan| plan.counted.get(&source));
        source != PowerSource::Counter && !counted.is_some_and(|counted| counted.contains(time))
    }

    /// A GPU's power where that is not the line between two samples of one series: the seam between two series, an idle
    /// value that held, or the counter's.
    pub fn inferred(&self, gpu: u16) -> &[Segment] {
        self.gpus.get(&gpu).map_or(&[], |plan| &plan.inferred)
    }
}
