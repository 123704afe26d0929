//! Typed rows of `pmon`, `dmon`, `--query-gpu` and `--query-compute-apps`, from bytes in pieces of any size, with no heap.
//!
//! ```
//! use gpulse_core::{Absence, Metric};
//! use gpulse_parsers::rows::RowReader;
//!
//! let mut reader = RowReader::<128, 8>::new();
//! let mut milliwatts = Vec::new();
//! for piece in ["index, power.draw [W]\n0, 81.", "98 W\n1, [Not Supported]\n"] {
//!     reader.feed(piece.as_bytes(), |row| milliwatts.extend(row.unwrap().get(Metric::POWER)));
//! }
//! reader.finish()?;
//! assert_eq!(milliwatts, [Ok(81_980), Err(Absence::Unsupported)]);
//! # Ok::<(), gpulse_parsers::rows::RowError>(())
//! ```
//!
//! This reads what `nvidia-smi` prints. For what people paste, edit or save from a spreadsheet, use `log`, which is built
//! on the same grammar.

pub(crate) mod columns;
mod error;
pub(crate) mod grammar;
pub(crate) mod header;
mod line_buffer;
mod reader;
mod row;
pub(crate) mod shortcut;

pub use error::{Flaw, RowError};
pub use reader::RowReader;
pub use row::Row;
