//! Which instants a series has covered, so that none counts twice and no gap is hidden.

use gpulse_core::Time;
use gpulse_core::stats::Span;

use super::bounds::Bounds;
use crate::spans::SpanSet;

/// The first run of samples that covers an instant is the one that counts there.
#[derive(Clone, Debug, Default)]
pub(super) struct Coverage {
    /// What the runs that have ended cover.
    pub(super) earlier: SpanSet,
    /// The part of that in which their jobs ran. One task's tail may be the middle of another task.
    pub(super) earlier_in_job: SpanSet,
    /// What this run covers: its latest stretch with no gap, and those before it.
    open: Span,
    closed: SpanSet,
    /// Gaps within the window that the sets had no room for.
    unlisted_gaps: u32,
}

impl Coverage {
    /// Adds a span or an instant to this run.
    #[inline]
    pub(super) fn add(&mut self, span: Span, window: Span) {
        if self.open.contains(span.start) {
            self.open.end = self.open.end.max(span.end);
        } else {
            self.begin_stretch(span, window);
        }
    }

    #[cold]
    fn begin_stretch(&mut self, span: Span, window: Span) {
        let filled = self.closed.insert(std::mem::replace(&mut self.open, span));
        self.count_unlisted(filled, window);
    }

    fn count_unlisted(&mut self, filled: Option<Span>, window: Span) {
        let is_in_window = filled.is_some_and(|gap| gap.overlap(window).duration_us() > 0);
        self.unlisted_gaps = self.unlisted_gaps.saturating_add(is_in_window.into());
    }

    pub(super) fn end_run(&mut self, bounds: &Bounds) {
        self.begin_stretch(Span::EMPTY, bounds.window);
        for span in std::mem::take(&mut self.closed).iter() {
            let filled = self.earlier.insert(span);
            self.count_unlisted(filled, bounds.window);
            self.earlier_in_job.insert(span.overlap(bounds.job));
        }
    }

    /// The times from `time` on that are within `bounds`, up to the first that an earlier run has covered.
    pub(super) fn free_from(&self, time: Time, bounds: &Bounds) -> Span {
        // The job lies within the window, and what was covered in a job is part of what was covered.
        self.earlier.free_from(time).overlap(bounds.job)
    }

    /// How many gaps the runs that have ended leave within `window`.
    pub(super) fn gaps(&self, window: Span) -> u32 {
        let listed = self.earlier.gaps().filter(|gap| gap.overlap(window).duration_us() > 0).count();
        self.unlisted_gaps.saturating_add(listed as u32)
    }
}
