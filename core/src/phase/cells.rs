//! How a fit's memory is divided between its regression and its history.

use super::normal::Normal;
use super::set::MAX_SETS;
use super::storage::Slots;

/// After those of the slices come two more unknowns: the changes in the sensor's delay and in its log width.
pub(super) const SENSOR_UNKNOWNS: usize = 2;

/// A shorter history than this would end each fit before it could tell anything.
const MIN_HISTORY_CELLS: usize = 40;

/// How many [`cells`](super::Slots::cells) a meter needs to fit this many sets.
pub const fn fit_cells(sets: usize) -> usize {
    let sets = if sets < MAX_SETS { sets } else { MAX_SETS };
    // With all the sets there is room for 4,096 samples and 16,384 marks.
    let history = if sets < 10 { 60 * sets } else { 7 * sets * sets };
    if sets == 0 { 0 } else { regression_cells(sets) + history }
}

/// The same where memory is scarce. Fits are then about a fifth shorter.
pub(crate) const fn compact_fit_cells(sets: usize) -> usize {
    fit_cells(sets) - 13 * sets
}

/// How many slices there is room for, among this many sets.
pub(super) const fn slice_capacity(sets: usize) -> usize {
    2 * sets
}

/// The estimates, one equation and the normal equations.
const fn regression_cells(sets: usize) -> usize {
    let unknowns = slice_capacity(sets) + SENSOR_UNKNOWNS;
    2 * unknowns + Normal::cells(unknowns)
}

/// How many sets there is room for.
pub(super) fn capacity(slots: &Slots<'_>) -> usize {
    let sets = slots.sets.len().min(MAX_SETS);
    if slots.cells.len() >= regression_cells(sets) + MIN_HISTORY_CELLS { sets } else { 0 }
}

/// The cells of the regression, and those of the history.
pub(super) fn split_cells(cells: &mut [f32], capacity: usize) -> (&mut [f32], &mut [f32]) {
    cells.split_at_mut_checked(regression_cells(capacity)).unwrap_or_default()
}
