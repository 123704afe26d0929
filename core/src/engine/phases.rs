//! The memory that an [`OwnedEngine`](super::OwnedEngine) has for phases, if any.

use core::fmt::Debug;

use crate::phase::{MarkSlot, Meter, NameSlot, Sensor, SetSlot, Slots, Storage, fit_cells};

/// Gives an [`OwnedEngine`](super::OwnedEngine) room for `NAMES` phase names, from 1 to 32.
///
/// Where phases nest or overlap, count each set of names that are open together as a name. `MARKS` is two for each
/// phase that begins within 200 ms plus [`Setup::late_us`](super::Setup::late_us). With too few of either, brief phases
/// get wider bounds.
#[derive(Debug)]
pub struct Phases<const NAMES: usize, const MARKS: usize = 32>;

/// [`Phases`], or `()` for none. It cannot be implemented elsewhere.
#[diagnostic::on_unimplemented(note = "use `()` for no phases, or `Phases<N>` with N from 1 to 32")]
pub trait PhaseMemory: Debug {
    #[doc(hidden)]
    type Meter: MaybeMeter;
}

/// A meter, or nothing.
pub trait MaybeMeter: Debug {
    const EMPTY: Self;
    const NAMES: usize;
    type Storage: Storage;

    fn get(&mut self) -> Option<&mut Meter<Self::Storage>>;
}

impl PhaseMemory for () {
    type Meter = ();
}

impl MaybeMeter for () {
    const EMPTY: Self = ();
    const NAMES: usize = 0;
    type Storage = Slots<'static>;

    #[inline(always)] // Even when built for size, so that the meter's code is left out.
    fn get(&mut self) -> Option<&mut Meter<Self::Storage>> {
        None
    }
}

/// The slots of a meter, as arrays.
#[derive(Debug)]
pub struct Arrays<const NAMES: usize, const SETS: usize, const CELLS: usize, const MARKS: usize> {
    names: [NameSlot; NAMES],
    sets: [SetSlot; SETS],
    cells: [f32; CELLS],
    marks: [MarkSlot; MARKS],
}

impl<const NAMES: usize, const SETS: usize, const CELLS: usize, const MARKS: usize> Storage
    for Arrays<NAMES, SETS, CELLS, MARKS>
{
    fn slots(&mut self) -> Slots<'_> {
        Slots { names: &mut self.names, sets: &mut self.sets, cells: &mut self.cells, marks: &mut self.marks }
    }
}

impl<const NAMES: usize, const SETS: usize, const CELLS: usize, const MARKS: usize> MaybeMeter
    for Meter<Arrays<NAMES, SETS, CELLS, MARKS>>
{
    const EMPTY: Self = {
        assert!(MARKS > 0, "phases need room for a mark");
        let arrays = Arrays {
            names: [NameSlot::EMPTY; NAMES],
            sets: [SetSlot::EMPTY; SETS],
            cells: [0.0; CELLS],
            marks: [MarkSlot::EMPTY; MARKS],
        };
        Self::with_cleared(Sensor::UNKNOWN, arrays)
    };
    const NAMES: usize = NAMES;
    type Storage = Arrays<NAMES, SETS, CELLS, MARKS>;

    #[inline]
    fn get(&mut self) -> Option<&mut Self> {
        Some(self)
    }
}

// Stable Rust cannot work out an array's length from a const parameter, so each number of names has its own impl.
macro_rules! phase_memory {
    ($($names:literal)+) => {$(
        #[doc(hidden)]
        impl<const MARKS: usize> PhaseMemory for Phases<$names, MARKS> {
            type Meter = Meter<Arrays<$names, { $names + 1 }, { fit_cells($names + 1) }, MARKS>>;
        }
    )+};
}

phase_memory!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
