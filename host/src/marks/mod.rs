//! Names the phases of a program, so that a report can say what each one cost.
//!
//! ```
//! for _ in 0..100 {
//!     let mut step = gpulse::marks::phase("step");
//!     // The work goes here. The phase ends when `step` is dropped.
//!     step.add_items(32);
//! }
//! ```
//!
//! Under `gpulse run`, marks from every process and thread of the job reach the recording. With no [`Collector`]
//! they do nothing. A mark is a clock read and a few stores to shared memory: it takes no lock, never calls the
//! driver and, after a process's first, makes no system call. What does not fit is dropped, and counted.
//!
//! A mark carries the host's time. Where GPU work is queued asynchronously, either wait for it before marking, or
//! find out later when the GPU got there and give that time to [`begin_at`] and [`end_at`].

mod collector;
mod device;
mod entry;
mod lookup;
mod phase_id;
mod process;
mod ring;
mod segment;
mod writer;

pub use collector::{Collector, WithMarks};
pub use device::{Device, DeviceError};
#[doc(hidden)]
pub use lookup::find_occurrences;
pub use phase_id::PhaseId;
pub(crate) use writer::mark_by_name;
pub use writer::{Phase, begin, begin_at, end, end_at, is_recording, phase, phase_on};

/// The bytes of a phase's name that are kept.
pub const MAX_NAME_BYTES: usize = 255;

#[cfg(test)]
mod tests;
