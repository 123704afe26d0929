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
mod request;
mod table;
#[cfg(test)]
mod tests;
mod value;

pub use history::Cell;
pub use request::{Field, Watch, WatchError, WatchId};
pub use table::{Slot, Watches};
pub use value::{BATCH, Missing, Value, in_batches};
