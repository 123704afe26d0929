//! Energy for each named phase of a program, in one pass and in storage that the caller gives.
//!
//! A [`Meter`] takes one GPU's power samples and the marks of the phases, and gives an [`Estimate`] for each name.
//!
//! Where the [`Sensor`] has been measured, two samples in a row tell a known weighted mean of the true power between
//! them. A *stretch*, the time from one mark to the next, that is long enough to hold two samples is thus read
//! directly. Shorter ones are fitted by least squares, with one unknown for each *set* of names that are open together.
//! The fit is made under several models of the sensor and the clocks, and their disagreement is part of the bound. On
//! other sensors power is integrated, and the bound covers what that smears across each mark.
//!
//! No capacity is fatal: when one is reached the meter falls back on integration, and the bounds widen.
//!
//! ```
//! use gpulse_core::phase::{MarkSlot, Meter, NameSlot, Sensor, SetSlot, Slots, fit_cells};
//! use gpulse_core::{MILLISECOND, Meaning, Time};
//!
//! let slots = Slots {
//!     names: &mut [NameSlot::default(); 8],
//!     sets: &mut [SetSlot::default(); 9],
//!     cells: &mut [0.0; fit_cells(9)],
//!     marks: &mut [MarkSlot::default(); 32],
//! };
//! let mut meter = Meter::new(Sensor::of("NVIDIA H100 80GB HBM3", Meaning::Filtered), slots);
//! let ms = |n| Time::from_us(n * MILLISECOND);
//!
//! meter.begin(ms(200), 0)?;
//! meter.end(ms(700), 0)?;
//! (0..50).for_each(|n| meter.power(ms(20 * n), Ok(300_000)));
//! meter.finish();
//!
//! let phase = meter.estimate(Some(0)).unwrap();
//! assert!((phase.energy_j - 150.0).abs() <= phase.error_j);
//! # Ok::<(), gpulse_core::phase::MarkError>(())
//! ```

mod estimate;
mod fit;
mod marks;
mod math;
mod meter;
mod model;
mod name;
mod normal;
mod observer;
mod readings;
mod sensor;
mod set;
mod solve;
mod state;
mod storage;
mod totals;

pub use estimate::{Estimate, Method};
pub use fit::fit_cells;
pub use marks::MarkSlot;
pub use meter::{MarkError, Meter};
pub use name::NameSlot;
#[doc(hidden)]
pub use observer::{Observer, Piece};
pub use sensor::Sensor;
pub use set::SetSlot;
pub use storage::{Slots, Storage};
