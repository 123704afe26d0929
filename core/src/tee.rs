//! Sinks that are made of other sinks. Each passes a call on as it came, so that the inner sink's short cuts apply.

use crate::record::{Boundary, Observation, Record, Sample, Sink};
use crate::time::Time;

/// Gives each record to two sinks, the first one first. Nest it for more, and use `None` for one that is not wanted.
///
/// ```
/// use gpulse_core::{ByRef, Meaning, Metric, Record, Sample, Series, Sink, Tee, Time};
///
/// let (mut first, mut second) = (0, 0);
/// let mut borrowed = |_: Record<'_>| first += 1;
/// let mut both = Tee(ByRef(&mut borrowed), Some(|_: Record<'_>| second += 1));
/// both.sample(Sample::new(Time::ZERO, Series::new(0, Metric::POWER, Meaning::Point), Ok(81_980)));
/// assert_eq!((first, second), (1, 1));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Tee<A, B>(pub A, pub B);

impl<A: Sink, B: Sink> Sink for Tee<A, B> {
    #[inline]
    fn record(&mut self, record: Record<'_>) {
        self.0.record(record);
        self.1.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.0.sample(sample);
        self.1.sample(sample);
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        self.0.row(time, gpu, observations);
        self.1.row(time, gpu, observations);
    }

    fn flush(&mut self) {
        self.0.flush();
        self.1.flush();
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.0.boundary(boundary);
        self.1.boundary(boundary);
    }
}

/// `None` discards what it is given.
impl<S: Sink> Sink for Option<S> {
    #[inline]
    fn record(&mut self, record: Record<'_>) {
        if let Some(sink) = self {
            sink.record(record);
        }
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        if let Some(sink) = self {
            sink.sample(sample);
        }
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        if let Some(sink) = self {
            sink.row(time, gpu, observations);
        }
    }

    fn flush(&mut self) {
        if let Some(sink) = self {
            sink.flush();
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        if let Some(sink) = self {
            sink.boundary(boundary);
        }
    }
}

/// Lends a sink to something that takes one by value, such as a [`Tee`].
///
/// `&mut S` cannot be a sink itself, because that would overlap with the implementation for closures.
#[derive(Debug)]
pub struct ByRef<'a, S: ?Sized>(pub &'a mut S);

impl<S: Sink + ?Sized> Sink for ByRef<'_, S> {
    #[inline]
    fn record(&mut self, record: Record<'_>) {
        self.0.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.0.sample(sample);
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        self.0.row(time, gpu, observations);
    }

    fn flush(&mut self) {
        self.0.flush();
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.0.boundary(boundary);
    }
}
