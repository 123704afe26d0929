//! The memory that an [`OwnedEngine`](super::OwnedEngine) has for phases, if any.

use core::fmt::Debug;

use crate::phase::{MarkSlot, MeterRef, MeterState, NameSlot, Sensor, SetSlot, Slots, compact_fit_cells};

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
    /// The arrays that the engine holds for them.
    #[doc(hidden)]
    type Arrays: MeterMemory;
}

/// All that a meter needs, or nothing.
pub trait MeterMemory: Debug {
    /// It must be all zeros, or a firmware keeps a copy of it in flash.
    const EMPTY: Self;
    const NAMES: usize;

    fn meter(&mut self) -> Option<MeterRef<'_>>;
}

impl PhaseMemory for () {
    type Arrays = ();
}

impl MeterMemory for () {
    const EMPTY: Self = ();
    const NAMES: usize = 0;

    #[inline(always)] // Even when built for size, so that the meter's code is left out.
    fn meter(&mut self) -> Option<MeterRef<'_>> {
        None
    }
}

/// A meter whose slots are arrays.
#[derive(Debug)]
pub struct Arrays<const NAMES: usize, const SETS: usize, const CELLS: usize, const MARKS: usize> {
    names: [NameSlot; NAMES],
    sets: [SetSlot; SETS],
    cells: [f32; CELLS],
    marks: [MarkSlot; MARKS],
    state: State,
    observer: (),
}

/// An `Option` whose `None` is zero.
#[derive(Debug)]
#[repr(u8)]
#[allow(clippy::large_enum_variant, reason = "there is no heap")]
enum State {
    Unused,
    Used(MeterState),
}

impl<const NAMES: usize, const SETS: usize, const CELLS: usize, const MARKS: usize> MeterMemory
    for Arrays<NAMES, SETS, CELLS, MARKS>
{
    const EMPTY: Self = {
        assert!(MARKS > 0, "phases need room for a mark");
        Self {
            names: [NameSlot::EMPTY; NAMES],
            sets: [SetSlot::EMPTY; SETS],
            cells: [0.0; CELLS],
            marks: [MarkSlot::EMPTY; MARKS],
            state: State::Unused,
            observer: (),
        }
    };
    const NAMES: usize = NAMES;

    fn meter(&mut self) -> Option<MeterRef<'_>> {
        if let State::Unused = self.state {
            self.state = State::Used(MeterState::new(Sensor::UNKNOWN));
        }
        let Self { names, sets, cells, marks, state: State::Used(state), observer } = self else { return None };
        Some(MeterRef::new(state, Slots { names, sets, cells, marks }, observer))
    }
}

// Stable Rust cannot work out an array's length from a const parameter, so each number of names has its own impl.
macro_rules! phase_memory {
    ($($names:literal)+) => {$(
        #[doc(hidden)]
        impl<const MARKS: usize> PhaseMemory for Phases<$names, MARKS> {
            type Arrays = Arrays<$names, { $names + 1 }, { compact_fit_cells($names + 1) }, MARKS>;
        }
    )+};
}

phase_memory!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
