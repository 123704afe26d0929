//! Containers whose capacity is fixed at the start. Past it, they count what they drop, or say that they are full.

mod process_table;
mod spool;

pub use process_table::{Mention, ProcessTable};
pub use spool::Spool;
