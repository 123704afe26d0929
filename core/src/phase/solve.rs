//! Solves the fit, corrects what the names were charged, and works out their bounds.

use super::fit::{Fit, Systems, capacity};
use super::math::{self, square};
use super::model::{ByModel, ModelWeights, RAMPS};
use super::normal::dot;
use super::observer::Observer;
use super::set::SetSlot;
use super::storage::Slots;
use super::totals::Totals;

/// The usual noise of an equation.
const NOISE_W: f32 = 12.0;
/// How far a set's power may lie from what integration gives it, as a standard deviation.
const LEVEL_SPREAD_W: f32 = 250.0;
/// Likewise, by how much it may rise from the middle of a stretch to its end.
const RAMP_SPREAD_W: f32 = 80.0;
/// As how many equations the usual noise counts beside the noise that is found.
const NOISE_EQUATIONS: f32 = 4.0;
/// Errors have long tails and follow one another, so in weighing the models an equation counts as this much of one.
const EQUATION_WEIGHT: f32 = 0.4;
/// And all of them together as no more than this many: a model's faults do not average out.
const MAX_TOTAL_WEIGHT: f32 = 150.0;
/// How far the filter's time constant may be off, as a share. What the fit changes is off by as much.
const FILTER_SPREAD: f32 = 0.035;
/// Power that varies within a phase seldom does so in a straight line. This share of the steepest ramp is in doubt.
const SHAPE_SPREAD: f32 = 0.09;
/// No model is nearer the truth than this, so a ripple that is as faint tells nothing, however many samples show it.
const MIN_MISFIT_W: f32 = 0.5;
/// However well steady levels fit, the doubt that ramps would leave counts this much.
const RAMP_VARIANCE_WEIGHT: f32 = 0.3;

impl Fit {
    /// Solves the fit, applies its corrections and starts afresh. Returns the offset of the marks' clock, if enough tells it.
    pub(super) fn solve(
        &mut self,
        slots: &mut Slots<'_>,
        totals: &mut Totals,
        ceiling_w: f32,
        observer: &mut dyn Observer,
    ) -> Option<f32> {
        let fit = core::mem::take(self);
        let systems = Systems { capacity: capacity(slots), cells: slots.cells, sets: fit.sets };
        let sets = slots.sets.get(..fit.sets).unwrap_or_default();
        let mut solution = Solution::new(&fit, systems, sets, ceiling_w);
        if sets.iter().any(|set| set.time_us > 0) {
            for name in slots.names.iter_mut().chain([&mut totals.unmarked]) {
                name.note_sets(sets);
                let members = core::mem::take(&mut name.sets);
                if members != 0 {
                    let found = solution.sum_over(members);
                    name.sums.energy_j += found.correction_j;
                    name.fitted_s += found.seconds;
                    name.fit_error_j += found.error_j;
                }
            }
            for (index, set) in sets.iter().enumerate().filter(|(_, set)| set.time_us > 0) {
                let found = solution.sum_over(1_u64.wrapping_shl(index as u32));
                totals.corrections_j += found.correction_j;
                let energy_j = (set.charged_j + found.correction_j) as f32;
                observer.fitted(index as u8, energy_j / found.seconds, found.error_j / found.seconds);
            }
        }
        observer.settled();
        solution.clear();
        (fit.equations >= 50).then_some(solution.weights.offset_us)
    }
}

/// What the fit finds for some sets together.
#[derive(Default)]
struct FitResult {
    seconds: f32,
    correction_j: f64,
    error_j: f32,
}

struct Solution<'a> {
    systems: Systems<'a>,
    sets: &'a [SetSlot],
    weights: ModelWeights,
    base_w: f32,
    ceiling_w: f32,
    equations: f32,
    /// The weight of the equation that ties each set to its integrated power.
    ridge: f32,
    /// The variance of an equation's error.
    variance: f32,
    /// The part of that error which may be the models' fault, and so does not average out.
    misfit_w: f32,
    /// How far the power of any set may be off for the way in which power varies within phases.
    shape_w: f32,
}

impl<'a> Solution<'a> {
    #[cfg_attr(target_os = "none", inline(never))]
    fn new(fit: &Fit, mut systems: Systems<'a>, sets: &'a [SetSlot], ceiling_w: f32) -> Self {
        let equations = fit.equations as f32;
        // The second term keeps the ridge clear of the rounding in the sums.
        let ridge = square(NOISE_W / LEVEL_SPREAD_W) + 4e-6 * equations;
        let (mut left, mut costs): (ByModel<f32>, ByModel<f32>) = (fit.squares, Default::default());
        for (index, (left, cost)) in left.iter_mut().zip(&mut costs).enumerate() {
            let Some((model, mut normal, _)) = systems.get(index) else { break };
            for (set, unknown) in sets.iter().zip((0..).map(|set| set * model.unknowns_per_set())) {
                let guess_w = integrated_w(set).map_or(0.0, |watts| watts - fit.base_w);
                *left += ridge * square(guess_w);
                if let Some(sum) = normal.vector.get_mut(unknown) {
                    *sum += ridge * guess_w;
                }
            }
            let is_ramp = |unknown: usize| model.ramps && unknown % 2 == 1;
            let solved = normal.solve(|unknown| if is_ramp(unknown) { square(NOISE_W / RAMP_SPREAD_W) } else { ridge });
            *left = (*left - solved.explained).max(0.0);
            *cost = solved.narrowing;
        }
        let least = left.iter().fold(f32::INFINITY, |least, &left| least.min(left));
        let variance = (least + NOISE_EQUATIONS * square(NOISE_W)) / (equations + NOISE_EQUATIONS);
        for (cost, left) in costs.iter_mut().zip(left) {
            *cost = EQUATION_WEIGHT * *cost
                + EQUATION_WEIGHT.min(MAX_TOTAL_WEIGHT / equations) * 0.5 * (left - least) / variance;
        }
        let misfit_w = misfit_w(fit, least, variance);
        let weights = ModelWeights::new(costs);
        let [.., ramp_share] = weights.shares;
        let steepest_w = systems.get(RAMPS).map_or(0.0, |(_, normal, _)| {
            normal.vector.as_chunks().0.iter().fold(0.0, |steepest_w, [_, ramp_w]| ramp_w.abs().max(steepest_w))
        });
        let shape_w = SHAPE_SPREAD * ramp_share * steepest_w;
        Self { systems, sets, weights, base_w: fit.base_w, ceiling_w, equations, ridge, variance, misfit_w, shape_w }
    }

    /// The sum over the sets whose bits are in `members`.
    fn sum_over(&mut self, members: u64) -> FitResult {
        let (mut found, mut by_model, mut energy_j) = (FitResult::default(), ByModel::<f32>::default(), 0.0);
        for (index, set) in members_of(self.sets, members) {
            let mut watts = 0.0;
            for (model, (sum_j, share)) in by_model.iter_mut().zip(self.weights.shares).enumerate() {
                let model_w = self.watts(model, index);
                watts += share * model_w;
                *sum_j += model_w * set.seconds();
            }
            // No GPU draws nothing, so a fit that says so is wrong, and its bound is wide.
            let watts = watts.min(1.5 * self.ceiling_w).max(0.1 * integrated_w(set).unwrap_or(0.0));
            found.seconds += set.seconds();
            found.correction_j += f64::from(watts * set.seconds()) - set.charged_j;
            energy_j += watts * set.seconds();
        }
        let disagreement = dot(&by_model.map(|model_j| square(model_j - energy_j)), &self.weights.error_weights);
        let [.., ramps_j] = by_model;
        let with_ramps = square(ramps_j - energy_j) + self.variance_of(RAMPS, members, found.seconds);
        let own = self.variance_of(self.weights.best(), members, found.seconds);
        // Energy is only moved between sets, so all of them together are not in doubt.
        let others = 1.0 - found.seconds / self.sets.iter().map(SetSlot::seconds).sum::<f32>();
        let models = square(FILTER_SPREAD * found.correction_j as f32) + square(self.shape_w * found.seconds) * others;
        found.error_j = 2.0 * math::sqrt(disagreement + own.max(RAMP_VARIANCE_WEIGHT * with_ramps) + models);
        found
    }

    fn watts(&mut self, model: usize, set: usize) -> f32 {
        let found = self.systems.get(model);
        self.base_w
            + found.and_then(|(it, normal, _)| normal.vector.get(set * it.unknowns_per_set()).copied()).unwrap_or(0.0)
    }

    /// The variance of the energy of `members` under one model.
    #[cfg_attr(target_os = "none", inline(never))]
    fn variance_of(&mut self, model: usize, members: u64, seconds: f32) -> f32 {
        let Some((model, normal, times)) = self.systems.get(model) else { return 0.0 };
        times.fill(0.0);
        for (index, set) in members_of(self.sets, members) {
            if let Some(time) = times.get_mut(index * model.unknowns_per_set()) {
                *time = set.seconds();
            }
        }
        let gain = normal.invert(times);
        // What the data leave open is as open as it was beforehand, however little noise they have.
        let open = (square(LEVEL_SPREAD_W) * self.ridge - self.variance).max(0.0) * self.ridge * dot(times, times);
        // A misfit moves energy between sets, and leaves their sum alone.
        let contrast = (self.equations * gain - square(seconds)).max(0.0);
        self.variance * gain + open + square(self.misfit_w) * contrast
    }

    fn clear(&mut self) {
        for model in 0..self.weights.shares.len() {
            if let Some((_, mut normal, _)) = self.systems.get(model) {
                normal.clear();
            }
        }
    }
}

/// Noise beyond the sensor's is a little suspect, and wholly so when the marks explain none of the power's swings:
/// they may then be far off its clock.
fn misfit_w(fit: &Fit, least: f32, variance: f32) -> f32 {
    let [.., squares] = fit.squares;
    let uniform = squares - square(fit.uniform_vector) / fit.uniform_matrix.max(f32::MIN_POSITIVE);
    let unexplained = if uniform > least { least / uniform } else { 1.0 };
    MIN_MISFIT_W + (0.1 + 0.6 * unexplained * square(unexplained)) * math::sqrt((variance - square(NOISE_W)).max(0.0))
}

fn members_of(sets: &[SetSlot], members: u64) -> impl Iterator<Item = (usize, &SetSlot)> {
    sets.iter().enumerate().filter(move |&(index, _)| members.wrapping_shr(index as u32) & 1 == 1)
}

fn integrated_w(set: &SetSlot) -> Option<f32> {
    (set.time_us > 0).then(|| set.charged_j as f32 / set.seconds())
}
