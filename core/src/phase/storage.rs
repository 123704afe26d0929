//! The memory that a meter works in.

use super::marks::MarkSlot;
use super::name::NameSlot;
use super::set::SetSlot;

/// The parts of a [`Meter`](super::Meter)'s storage. Their lengths are its capacities.
#[derive(Debug)]
pub struct Slots<'a> {
    /// One for each name. A name is its index here.
    pub names: &'a mut [NameSlot],
    /// One for each set of names that are open together, the empty set included; at most 64 are used. When they run
    /// out the fit starts afresh, so fewer than a program's loop goes through leave its short phases unresolved.
    pub sets: &'a mut [SetSlot],
    /// [`fit_cells`](super::fit_cells) of the number of sets. More make each fit longer, which narrows the bounds of
    /// short phases: a sample takes three cells, and a mark one. With far fewer, nothing is fitted.
    pub cells: &'a mut [f32],
    /// Room for the marks that fall within 200 ms plus the time by which power is late. Past that, the oldest are
    /// charged at the latest power that is known.
    pub marks: &'a mut [MarkSlot],
}

/// Owns or borrows the [`Slots`] of a meter.
///
/// Each call must give the same contents. Between calls default names may be appended, and the parts that are still
/// empty may be given their room.
pub trait Storage {
    /// The slots.
    fn slots(&mut self) -> Slots<'_>;
}

impl Storage for Slots<'_> {
    fn slots(&mut self) -> Slots<'_> {
        Slots { names: self.names, sets: self.sets, cells: self.cells, marks: self.marks }
    }
}
