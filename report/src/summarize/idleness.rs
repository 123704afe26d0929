//! The longest time for which a process held a GPU's memory and did not use the GPU.

use gpulse_core::Metric;
use gpulse_core::stats::{Segment, Span};

use crate::idle::{self, HELD_BYTES};

/// The latest unbroken time in which something was true of a series.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stretch(Span);

impl Stretch {
    #[inline]
    fn extend(&mut self, span: Span) {
        self.0 = if self.0.contains(span.start) { self.0.hull(span) } else { span };
    }

    /// Takes the next segment of a utilisation.
    #[inline]
    pub(super) fn extend_if_idle(&mut self, utilisation: &Segment) {
        if idle::is_idle_throughout(utilisation) {
            self.extend(utilisation.span);
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Idleness {
    holding: Stretch,
    /// What it held at the end of that.
    held_bytes: i64,
    unused: Stretch,
    /// The longest time so far, and what it held at its end.
    pub(super) longest_us: i64,
    pub(super) longest_bytes: i64,
}

impl Idleness {
    /// Takes a segment of one of the process's series. `gpu_idle` stands in for its SM use, if that is not known.
    pub(super) fn add(&mut self, metric: Metric, segment: &Segment, gpu_idle: Option<Stretch>, window: Span) {
        match metric {
            Metric::PROCESS_SM_UTIL => self.unused.extend_if_idle(segment),
            Metric::PROCESS_MEM_USED if segment.first.min(segment.last) >= HELD_BYTES => {
                self.holding.extend(segment.span);
                self.held_bytes = segment.last;
            }
            _ => return,
        }
        self.measure(gpu_idle, window);
    }

    pub(super) fn measure(&mut self, gpu_idle: Option<Stretch>, window: Span) {
        let idle_us = self.holding.0.overlap(gpu_idle.unwrap_or(self.unused).0).overlap(window).duration_us();
        if idle_us > self.longest_us {
            self.longest_us = idle_us;
            self.longest_bytes = self.held_bytes;
        }
    }
}
