//! Parsers of one line or one cell. They keep no state, borrow from their input and never allocate.
//!
//! ```
//! use gpulse_core::{Metric, Unit};
//! use gpulse_parsers::line::{Cell, Dialect, Field, Heading, Notation, Separator};
//!
//! let heading = Heading::parse("power.draw [W]", Dialect::Query);
//! assert!(matches!(heading.field, Field::Metric { metric: Metric::POWER, .. }));
//!
//! let cell = Separator::Comma.cells("0, 81.98 W").nth(1).unwrap();
//! let Cell::Number(number, Some(measure)) = Cell::parse(cell, Notation::Decimal) else { unreachable!() };
//! assert_eq!((measure.unit(), measure.steps(number)), (Unit::Watts, Some(81_980)));
//! ```

mod cell;
mod cells;
mod date;
mod encoding;
pub(crate) mod grammar;
mod heading;
mod list;
mod notice;
mod number;
pub(crate) mod swar;
mod table;
mod timestamp;

#[cfg(feature = "alloc")]
pub(crate) use cell::absence_named;
pub use cell::{Cell, Measure};
pub use cells::{Cells, Separator};
pub use date::{Date, DateOrder};
#[doc(hidden)]
pub use encoding::characters;
pub use heading::{Dialect, Field, Heading};
#[cfg(feature = "alloc")]
pub(crate) use heading::{split_off_unit, usual_log_measure, usual_meaning};
pub use list::ListLine;
pub use notice::Notice;
pub use number::{Notation, Number};
pub use table::TableLine;
#[doc(hidden)]
pub use table::TableReadings;
pub use timestamp::{TimeOfDay, Timestamp};
