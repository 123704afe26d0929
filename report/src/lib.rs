//! From any input's bytes to a summary, findings and exports.
//!
//! An [`input::Reader`] turns a recording or a log into records. Everything else here is a
//! [`Sink`](gpulse_core::Sink) for them, works in one pass and flat memory, and stays out of the file system.
//!
//! | To get | Give the records to |
//! | --- | --- |
//! | The report, as text or JSON | [`Summarizer`] |
//! | Energy for each phase alone | [`phases`] |
//! | The samples in another format | [`export`] |

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod compare;
pub mod export;
mod findings;
#[doc(hidden)]
pub mod idle;
pub mod input;
mod local_metrics;
mod numbers;
mod options;
mod output;
mod page;
pub mod phases;
#[doc(hidden)]
pub mod power;
mod spans;
mod summarize;
mod summary;
mod text;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub mod usage;
mod words;

pub use options::{Machines, SummaryOptions};
pub use summarize::Summarizer;
#[doc(hidden)]
pub use summarize::{SummaryPart, first_mean};
pub use summary::*;
pub use words::{ThrottleCause, describe_event, printable};
