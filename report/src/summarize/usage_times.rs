//! When a GPU was last idle, and when its memory was fullest.

use gpulse_core::stats::Segment;
use gpulse_core::{Metric, MetricSet, Reading, Time};

use super::bounds::Bounds;
use super::idleness::Stretch;
use super::memory::PeakMemory;

#[derive(Debug, Default)]
pub(super) struct UsageTimes {
    pub(super) idle: Stretch,
    pub(super) peak_memory: Option<PeakMemory>,
}

impl UsageTimes {
    /// The metrics that it has a use for.
    pub(super) const METRICS: MetricSet = MetricSet::of(&[Metric::MEM_USED, Metric::GPU_UTIL]);

    /// Takes a sample of any of the GPU's series, and the segment that leads to it.
    #[inline(always)]
    pub(super) fn note(
        &mut self,
        metric: Metric,
        time: Time,
        value: Reading,
        segment: Option<Segment>,
        bounds: &Bounds,
    ) {
        match (metric, value, segment) {
            (Metric::MEM_USED, Ok(bytes), _) if bounds.window.contains(time) => {
                self.peak_memory.get_or_insert(PeakMemory::new(time, bytes)).add(time, bytes);
            }
            (Metric::GPU_UTIL, _, Some(segment)) => self.idle.extend_if_idle(&segment),
            _ => {}
        }
    }
}
