use gpulse_core::stats::Span;

/// The times that count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub(super) window: Span,
    /// The part of the window in which the job ran: all of it, until a job is declared.
    pub(super) job: Span,
}
