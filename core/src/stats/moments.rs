use super::segment::{Segment, TimeMean};

/// The count, range, mean and integral of whatever values and segments it is given.
///
/// A [`Gauge`](super::Gauge) is this behind a [`Joiner`](super::Joiner).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    over_time: TimeMean,
    count: u64,
    sum: f64,
    min: i64,
    max: i64,
}

impl Moments {
    /// Those of nothing.
    pub const EMPTY: Self = Self { over_time: TimeMean::new(), count: 0, sum: 0.0, min: i64::MAX, max: i64::MIN };

    /// Counts a sample's value.
    #[inline]
    pub fn add_value(&mut self, value: i64) {
        self.count = self.count.wrapping_add(1);
        self.sum += value as f64;
        self.extend_range(value);
    }

    /// Adds a segment whose ends have been counted as values.
    #[inline]
    pub fn add_segment(&mut self, segment: &Segment) {
        self.over_time.add(segment);
    }

    /// The same for several segments.
    #[doc(hidden)]
    pub fn add_over_time(&mut self, segments: TimeMean) {
        self.over_time.merge(segments);
    }

    /// Adds a part of a segment. Its values at the cuts are part of the mean, so they are part of the range.
    pub fn add_part(&mut self, part: &Segment) {
        self.extend_range(part.first);
        self.extend_range(part.last);
        self.add_segment(part);
    }

    #[inline]
    fn extend_range(&mut self, value: i64) {
        self.min = self.min.min(value);
        self.max = self.max.max(value);
    }

    /// How many values were counted.
    pub const fn count(&self) -> u64 {
        self.count
    }

    /// The least value.
    pub fn min(&self) -> Option<i64> {
        (self.min <= self.max).then_some(self.min)
    }

    /// The greatest value.
    pub fn max(&self) -> Option<i64> {
        (self.min <= self.max).then_some(self.max)
    }

    /// The mean weighted by time; where no time is covered, the plain mean.
    pub fn mean(&self) -> Option<f64> {
        let mean = self.over_time.mean().or((self.count > 0).then(|| self.sum / self.count as f64))?;
        Some(mean.max(self.min()? as f64).min(self.max()? as f64))
    }

    /// The segments alone: their time and their integral.
    pub const fn over_time(&self) -> TimeMean {
        self.over_time
    }
}
