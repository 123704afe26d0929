//! Series that are asked for at run time, with their history.
//!
//! A [`Watch`] asks for one [`Field`] at a period, and for a depth of history. Watches on the same field share one
//! series, at the shortest of their periods and the greatest of their depths. What nobody watches is never read.
//!
//! ```
//! use gpulse_core::watch::{Cell, Field, Slot, Watch, Watches};
//! use gpulse_core::{Meaning, Metric, SECOND, Sample, Series, Sink, Time};
//!
//! let mut watches = Watches::new(Time::ZERO, [Slot::EMPTY; 4], [Cell::EMPTY; 60]);
//! let power = Field::new(0, Metric::POWER);
//! let id = watches.watch(Watch::new(power, SECOND, 60))?;
//!
//! while let Some((field, _missed)) = watches.take_due(Time::ZERO) {
//!     watches.sample(Sample::new(Time::ZERO, Series::new(field.gpu, field.metric, Meaning::Point), Ok(81_980)));
//! }
//! assert_eq!(watches.latest(power).value, Ok(81_980));
//! assert_eq!(watches.next_tick(), Time::from_us(SECOND));
//! watches.unwatch(id)?;
//! # Ok::<(), gpulse_core::watch::WatchError>(())
//! ```

mod history;
mod table;
#[cfg(test)]
mod tests;

use core::num::NonZeroU32;

pub use history::Cell;
pub use table::{Slot, Watches};

use crate::{Absence, Metric, MetricSet, Time};

/// One metric of one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
        /// How many [`Slot`]s would be enough.
        slots: usize,
        /// How many [`Cell`]s would be enough.
        cells: usize,
    },
    /// No watch has that id.
    #[error("no such watch: it has ended already, or never began")]
    NoSuchWatch,
}

/// Why a [`Value`] has no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Missing {
    /// Nobody watches the field.
    #[error("not watched")]
    NotWatched,
    /// The field has not been read yet.
    #[error("not read yet")]
    NotYet,
    /// The field was read, and had no value.
    #[error("absent: {}", .0.name())]
    Absent(Absence),
}

/// What is known of a field at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Value {
    /// Of what.
    pub field: Field,
    /// When it was read, if it was.
    pub time: Option<Time>,
    /// The number, in steps of its unit's [`scale`](crate::Unit::scale), or why there is none.
    pub value: Result<i64, Missing>,
}

impl Value {
    const fn missing(field: Field, why: Missing) -> Self {
        Self { field, time: None, value: Err(why) }
    }

    /// The number in the metric's unit, such as watts.
    pub fn quantity(&self) -> Result<f64, Missing> {
        let unit = self.field.metric.info().ok_or(Missing::NotWatched)?.unit;
        self.value.map(|raw| unit.quantity(raw))
    }
}

/// The most values that [`in_batches`] delivers at once.
pub const BATCH: usize = 16;

/// Hands `values` to `deliver`, up to [`BATCH`] at a time, and stops at its first error.
///
/// A batch is complete before it is delivered, so `deliver` may use whatever the values are drawn from.
pub fn in_batches<T: Copy, E>(
    values: impl IntoIterator<Item = T>,
    mut deliver: impl FnMut(&[T]) -> Result<(), E>,
) -> Result<(), E> {
    let mut values = values.into_iter().fuse();
    while let Some(first) = values.next() {
        let mut batch = [first; BATCH];
        let more = batch.iter_mut().skip(1).zip(&mut values).map(|(place, value)| *place = value).count();
        deliver(batch.get(..=more).unwrap_or_default())?;
    }
    Ok(())
}
