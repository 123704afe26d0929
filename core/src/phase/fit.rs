//! The least-squares fit of the power of each set of names, for the stretches too short to be read directly.

use super::marks::{MarkQueue, Stretches};
use super::model::{ByModel, Kernel, MODELS, Model};
use super::normal::Normal;
use super::readings::{Interval, Readings};
use super::set::{SetSlot, find};
use super::storage::Slots;
use crate::stats::Span;

/// A name keeps the sets that it is in as the bits of one word.
const MAX_SETS: usize = u64::BITS as usize;

/// How many [`cells`](super::Slots::cells) a meter needs to fit this many sets.
pub const fn fit_cells(sets: usize) -> usize {
    model_start(if sets < MAX_SETS { sets } else { MAX_SETS }, MODELS.len())
}

/// Where the equations of a model start among the cells. Room for one equation's weights comes first.
const fn model_start(capacity: usize, model: usize) -> usize {
    let mut start = 2 * capacity;
    let mut models = MODELS.as_slice();
    while let [first, rest @ ..] = models
        && MODELS.len() - models.len() < model
    {
        start += Normal::cells(capacity * first.unknowns_per_set());
        models = rest;
    }
    start
}

pub(super) fn capacity(slots: &Slots<'_>) -> usize {
    if slots.cells.len() >= fit_cells(slots.sets.len()) { slots.sets.len().min(MAX_SETS) } else { 0 }
}

/// The cells, as the equations of each model.
pub(super) struct Systems<'a> {
    pub(super) cells: &'a mut [f32],
    pub(super) capacity: usize,
    pub(super) sets: usize,
}

impl Systems<'_> {
    /// The model at `index`, its equations, and room for a weight for each of its unknowns.
    pub(super) fn get(&mut self, index: usize) -> Option<(&'static Model, Normal<'_>, &mut [f32])> {
        let model = MODELS.as_slice().get(index)?;
        let (before, cells) = self.cells.split_at_mut_checked(model_start(self.capacity, index))?;
        let unknowns = self.sets * model.unknowns_per_set();
        let weights = before.get_mut(..unknowns)?;
        Some((model, Normal::new(cells, self.capacity * model.unknowns_per_set(), unknowns)?, weights))
    }
}

/// The sums of the fit that are not in the cells. It is solved often enough for single precision to do.
#[derive(Debug, Default)]
pub(super) struct Fit {
    /// How many sets are in use.
    pub(super) sets: usize,
    pub(super) equations: u32,
    /// The unknowns are differences from this power, which keeps the sums small.
    pub(super) base_w: f32,
    pub(super) squares: ByModel<f32>,
    /// The matrix and right-hand side of the fit that gives all sets one power, to compare the others with.
    pub(super) uniform_matrix: f32,
    pub(super) uniform_vector: f32,
}

impl Fit {
    pub(super) const EMPTY: Self =
        Self { sets: 0, equations: 0, base_w: 0.0, squares: [0.0; _], uniform_matrix: 0.0, uniform_vector: 0.0 };

    /// Gives a set to each short stretch in `span`, or says that there is no room.
    pub(super) fn admit(&mut self, span: Span, queue: &MarkQueue, readings: &Readings, slots: &mut Slots<'_>) -> bool {
        let capacity = capacity(slots);
        for stretch in queue.stretches(slots.marks, span) {
            let known = slots.sets.get(..self.sets).and_then(|sets| find(sets, stretch.key)).is_some();
            if !known && readings.level_w(stretch.span).is_none() {
                let Some(slot) = slots.sets.get_mut(self.sets).filter(|_| self.sets < capacity) else { return false };
                *slot = SetSlot::new(stretch.key);
                self.sets += 1;
            }
        }
        true
    }

    /// Adds what `interval` says under each model. Its stretches must have been admitted.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn add(&mut self, interval: &Interval, queue: &MarkQueue, readings: &Readings, slots: &mut Slots<'_>) {
        if self.equations == 0 {
            self.base_w = interval.last.watts;
        }
        self.equations += 1;
        let mut systems = Systems { capacity: capacity(slots), cells: slots.cells, sets: self.sets };
        let sets = slots.sets.get(..self.sets).unwrap_or_default();
        for (index, squares) in self.squares.iter_mut().enumerate() {
            let Some((model, mut normal, weights)) = systems.get(index) else { return };
            let kernel = Kernel::new(model, interval);
            let stretches = queue.stretches(slots.marks, kernel.reach());
            let (known_w, unknown) = weigh(model, &kernel, stretches, readings, sets, weights);
            let value_w = interval.unfiltered_w(model.filter_us) - known_w - unknown * self.base_w;
            normal.add(weights, value_w);
            *squares += value_w * value_w;
            if model.ramps {
                self.uniform_matrix += unknown * unknown;
                self.uniform_vector += unknown * value_w;
            }
        }
    }
}

/// Fills in the weight of each unknown in one interval. Returns the power that long stretches add to it, and the share
/// that the short ones have.
fn weigh(
    model: &Model,
    kernel: &Kernel,
    stretches: Stretches<'_>,
    readings: &Readings,
    sets: &[SetSlot],
    weights: &mut [f32],
) -> (f32, f32) {
    weights.fill(0.0);
    let (mut known_w, mut unknown, mut before) = (0.0, 0.0, 0.0);
    for stretch in stretches {
        let through = kernel.share_before(stretch.span.end);
        let share = through - core::mem::replace(&mut before, through);
        if let Some(level_w) = readings.level_w(stretch.span) {
            known_w += share * level_w;
        } else if let Some(set) = find(sets, stretch.key) {
            unknown += share;
            match weights.get_mut(usize::from(set) * model.unknowns_per_set()..) {
                Some([level, ramp, ..]) if model.ramps => {
                    *level += share;
                    *ramp += share * kernel.position_in(readings.seen(stretch.span));
                }
                Some([level, ..]) => *level += share,
                _ => {}
            }
        }
    }
    (known_w, unknown)
}
