//! A view of the meter's work, from which the energy of single occurrences can be told.

use crate::Time;
use crate::stats::Span;

/// A part of a stretch that lies between two samples, and the power that was charged for it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Piece {
    /// When. Each piece starts where the one before it ended.
    pub span: Span,
    /// Its power, if that is known. For a piece of a `set`, the fit may tell more.
    pub watts: Option<f32>,
    /// The set whose power may still be [fitted](Observer::fitted).
    pub set: Option<u8>,
    /// The end of the interval between samples that it lies in.
    pub interval_end: Time,
    /// Its share of that interval.
    pub weight: f32,
    /// Over how long the sensor smears a mark here.
    pub blur_us: u32,
}

/// Follows a [`Meter`](super::Meter) through time. `()` ignores everything.
pub trait Observer {
    /// The next piece of time has been charged.
    fn piece(&mut self, _piece: Piece) {}

    /// The fit gives the pieces of `set` this mean power and bound.
    fn fitted(&mut self, _set: u8, _watts: f32, _error_w: f32) {}

    /// The samples show this much more power than the sets' means explain, since the residual before and up to `until_us`. That
    /// counts only the time of pieces that have a set, from the first that is not settled.
    fn residual(&mut self, _until_us: i32, _watts: f32) {}

    /// Every piece so far is final, and the numbers of the sets are free again. This comes at least once in 4,096
    /// samples and in about 130,000 marks.
    fn settled(&mut self) {}
}

impl Observer for () {}
