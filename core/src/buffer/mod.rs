//! Containers whose capacity is fixed at the start. Past it, they count what they drop, or say that they are full.

mod process_table;
mod spool;

pub use process_table::{Mention, ProcessTable};
pub use spool::Spool;

/// Moves the bytes after the first `count` to the front. `copy_within` keeps a panic path when optimised for size.
pub(crate) fn drop_front(bytes: &mut [u8], count: usize) {
    let cells = core::cell::Cell::from_mut(bytes).as_slice_of_cells();
    cells.iter().zip(cells.get(count..).unwrap_or_default()).for_each(|(to, from)| to.set(from.get()));
}
