//! The whole of gpulse for a machine with no heap: schedule, history, statistics, windows, phase energy and recording.
//!
//! The caller gives the time, the readings and a place for the recording's bytes. [`OwnedEngine`] holds its own memory.
//! [`Engine`] is the same code in [`Memory`] that the caller lends.
//!
//! ```
//! use gpulse_core::{Metric, SECOND, Time, engine::OwnedEngine, watch::Field};
//!
//! let mut recording = Vec::new();
//! let mut engine = OwnedEngine::<_, 1>::new(|bytes: &[u8]| recording.extend_from_slice(bytes));
//! let mut joules = Vec::new();
//! for second in 0..=20 {
//!     let now = Time::from_us(second * SECOND);
//!     engine.push(now, Field::new(0, Metric::POWER), Ok(300_000))?;
//!     if second % 10 == 0 {
//!         engine.close_window(now, |window| joules.push(window.energy_j()));
//!     }
//! }
//! engine.finish(Time::from_us(20 * SECOND))?;
//! assert_eq!(joules, [None, Some(3000.0), Some(3000.0)]);
//! # Ok::<(), gpulse_core::engine::EngineError>(())
//! ```

mod accumulator;
mod borrowed;
mod error;
mod inner;
mod owned;
mod owned_device;
mod phases;
mod row;
mod setup;
#[cfg(test)]
mod tests;
mod window;

pub use accumulator::Accumulator;
pub use borrowed::{Device, Engine, Memory};
pub use error::EngineError;
pub use owned::OwnedEngine;
pub use phases::{PhaseMemory, Phases};
pub use row::Observations;
pub use setup::Setup;
pub use window::{Window, WindowSlot};
