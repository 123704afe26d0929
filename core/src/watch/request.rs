//! What can be asked for, and how that is refused.

use core::num::NonZeroU32;
use core::time::Duration;

use crate::{Metric, MetricSet};

/// One metric of one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Field {
    /// The [index](crate::Gpu::index) of the GPU.
    pub gpu: u16,
    /// What is measured.
    pub metric: Metric,
}

impl Field {
    /// Names a field.
    pub const fn new(gpu: u16, metric: Metric) -> Self {
        Self { gpu, metric }
    }

    /// Whether the metric is known, and belongs to a whole GPU rather than to a process.
    pub const fn is_watchable(self) -> bool {
        MetricSet::ALL.contains(self.metric) && !MetricSet::PROCESS.contains(self.metric)
    }
}

/// A request for a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watch {
    /// What to read.
    pub field: Field,
    /// How often, or [`NEVER`](Self::NEVER).
    pub period_us: i64,
    /// How many of the latest values to keep; at least 1.
    pub depth: u32,
}

impl Watch {
    /// The period of a watch that causes no read, and only keeps the samples that arrive anyway.
    pub const NEVER: i64 = i64::MAX;

    /// A request.
    pub const fn new(field: Field, period_us: i64, depth: u32) -> Self {
        Self { field, period_us, depth }
    }

    /// The same, with the period as a `Duration`. `Duration::MAX` is [`NEVER`](Self::NEVER).
    pub const fn every(field: Field, period: Duration, depth: u32) -> Self {
        let period_us = period.as_micros();
        Self::new(field, if period_us < Self::NEVER as u128 { period_us as i64 } else { Self::NEVER }, depth)
    }
}

/// Names a watch until it is ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(pub NonZeroU32);

/// Why a watch could not be begun or ended. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WatchError {
    /// The period or the depth is not positive.
    #[error("a watch needs a period of at least 1 µs and a depth of at least 1")]
    NotPositive,
    /// The metric is unknown, or belongs to a process.
    #[error("only the known metrics of a whole GPU can be watched")]
    NotAField,
    /// The storage is too small.
    #[error("no room for the watch: it takes {slots} watches and {cells} values of history in all")]
    Full {
        /// How many [`Slot`](super::Slot)s would be enough.
        slots: usize,
        /// How many [`Cell`](super::Cell)s would be enough.
        cells: usize,
    },
    /// No watch has that id.
    #[error("no such watch: it has ended already, or never began")]
    NoSuchWatch,
}
