//! Energy for each named phase of a program, in one pass and in storage that the caller gives.
//!
//! A [`Meter`] takes one GPU's power samples and the marks of the phases, and gives an [`Estimate`] for each name.
//!
//! Power is first integrated, which is right in the middle of a long phase but smears it across each mark. The time
//! around the marks is therefore kept for a *fit*, which corrects it:
//!
//! - A *stretch* is the time from one mark to the next. It belongs to the *set* of names that are open in it.
//! - Each set's stretches are cut into *slices*. The fit is a Bayesian regression of the samples on the slices' powers.
//! - The sensor's [`Response`] is an unknown of the same fit, with what is known of the [`Sensor`] as its prior.
//!
//! `docs/phase-energy.md` gives the model in full.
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

mod cells;
mod estimate;
mod fit;
mod history;
mod marks;
mod math;
mod meter;
mod name;
mod normal;
mod observer;
mod prior;
mod readings;
mod regression;
mod response;
mod search;
mod sensor;
mod set;
mod slices;
mod solve;
mod state;
mod storage;
mod totals;

pub(crate) use cells::compact_fit_cells;
pub use cells::fit_cells;
pub use estimate::{Estimate, Method};
pub use marks::MarkSlot;
pub(crate) use meter::MeterRef;
pub use meter::{MarkError, Meter};
pub use name::NameSlot;
#[doc(hidden)]
pub use observer::{Observer, Piece};
pub use response::{Filter, Response};
pub use sensor::Sensor;
pub use set::SetSlot;
pub(crate) use state::MeterState;
pub use storage::{Slots, Storage};
