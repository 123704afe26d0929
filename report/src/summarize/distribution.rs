//! What is kept of a series' values beside their moments. That depends on the kind of its metric.

use std::ops::RangeInclusive;

use gpulse_core::stats::Quantiles;
use gpulse_core::{Kind, Metric};

use super::rise::Rise;

#[derive(Clone, Debug)]
pub(super) enum Distribution {
    /// Nothing: a set of bits has no percentiles, and there may be many thousands of processes.
    Omitted,
    /// A level that has never changed, as most never do: its value, and how often that came.
    Constant(i64, u64),
    Varied(Box<Quantiles<256>>),
    Counter(Box<Rise>),
}

impl Distribution {
    pub(super) fn of_gpu(metric: Metric) -> Self {
        match metric.info().map(|info| info.kind) {
            Some(Kind::Counter) => Self::Counter(Box::default()),
            Some(Kind::Flags) => Self::Omitted,
            _ => Self::Constant(0, 0),
        }
    }

    /// Counts the value of a level.
    #[inline]
    pub(super) fn add(&mut self, value: i64) {
        match self {
            Self::Varied(quantiles) => quantiles.push(value),
            Self::Constant(constant, count) if *constant == value || *count == 0 => {
                *constant = value;
                *count += 1;
            }
            &mut Self::Constant(constant, count) => *self = Self::varied(constant, count, value),
            Self::Omitted | Self::Counter(_) => {}
        }
    }

    /// The same for several.
    #[inline]
    pub(super) fn add_all(&mut self, values: &[i64]) {
        match self {
            Self::Varied(quantiles) => values.iter().for_each(|&value| quantiles.push(value)),
            Self::Constant(constant, count) if values.iter().all(|value| value == constant) => {
                *count += values.len() as u64;
            }
            _ => values.iter().for_each(|&value| self.add(value)),
        }
    }

    #[cold]
    fn varied(constant: i64, count: u64, value: i64) -> Self {
        let mut quantiles = Box::new(Quantiles::new());
        (0..count).for_each(|_| quantiles.push(constant));
        quantiles.push(value);
        Self::Varied(quantiles)
    }

    pub(super) fn percentile(&self, percent: u8) -> Option<i64> {
        match self {
            Self::Varied(quantiles) => quantiles.percentile(percent),
            &Self::Constant(value, 1..) => Some(value),
            _ => None,
        }
    }

    /// How many values lie outside `range`, if that is kept.
    pub(super) fn count_outside(&self, range: &RangeInclusive<i64>) -> Option<u64> {
        match self {
            Self::Varied(quantiles) => Some(quantiles.count_outside(range)),
            Self::Constant(value, count) => Some(if range.contains(value) { 0 } else { *count }),
            _ => None,
        }
    }

    pub(super) fn increase(&self) -> Option<i64> {
        if let Self::Counter(rise) = self { rise.total } else { None }
    }

    /// Makes a counter's next value a first one.
    pub(super) fn interrupt(&mut self) {
        if let Self::Counter(rise) = self {
            rise.interrupt();
        }
    }
}
