//! The samples in other formats. Each export is a [`Sink`](gpulse_core::Sink) over a [`Write`](std::io::Write).
//!
//! [`Export`] writes any [`Format`] from an input that can be read twice, since a table must know its columns before
//! its first row. [`Jsonl`] and [`Csv`] also serve a live stream, and write out all that they have when flushed.
//!
//! A sink cannot fail, so an export keeps its first error, writes no more, and returns the error at the end.

mod context;
mod csv;
mod current;
mod format;
mod jsonl;
mod layout;
mod many;
mod matrix;
mod order;
mod passes;
mod resample;
mod state_log;

pub use self::csv::Csv;
pub use self::format::{ExportError, Format};
pub use self::jsonl::Jsonl;
pub use self::layout::Layout;
pub use self::passes::{Export, Pass};
pub(crate) use self::resample::STEP_ENERGY;
