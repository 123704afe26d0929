//! The Bayesian regression of the samples on the slices' powers and on the sensor's response.
//!
//! `docs/phase-energy.md` gives the model. Each step here is one pass over the history.

use super::cells::{SENSOR_UNKNOWNS, slice_capacity, split_cells};
use super::estimate::PowerSeries;
use super::fit::Fit;
use super::history::{Sample, Samples, Stretches};
use super::math::{self, square};
use super::normal::{Normal, dot};
use super::observer::Observer;
use super::prior::Prior;
use super::response::{Filter, Response};
use super::set::{self, SetSlot, Tally};
use super::slices::{self, Reader};

/// How far a set's mean power may lie from what integration gives it: a standard deviation, as a share of the scale.
const LEVEL_SPREAD: f32 = 0.4;
/// How far a slice's power may lie from that mean, and the usual noise of a sample, as shares of the set's activity.
const SLICE_SPREAD: f32 = 0.1;
const USUAL_NOISE: f32 = 0.03;
/// The prior shrinks the variance that is found between slices, so that counts this many times.
const FOUND_SPREAD_WEIGHT: f32 = 3.0;
/// The activity of an idle GPU, as a share of the scale.
const MIN_ACTIVITY: f32 = 0.1;
/// No model of the sensor is better than this share of the scale, however steady the power.
const MIN_NOISE: f32 = 0.005;
/// What the slices miss repeats with each occurrence, and does not average out. It is taken to be this share of the
/// variance of a set's noise, and a greater share of what that has beyond the usual.
const REPEATED: f32 = 0.002;
const REPEATED_UNUSUAL: f32 = 0.016;

/// As how many samples the usual noise counts beside the noise that is found.
const USUAL_NOISE_SAMPLES: f32 = 4.0;
/// A residual of more standard deviations than this is an outlier, and loses weight.
const OUTLIER: f32 = 2.0;
/// A smaller share of a sample is dropped, which keeps the equations sparse.
const MIN_SHARE: f32 = 5e-3;
/// The linear approximation of the response holds for a step of this many widths.
const MAX_STEP: f32 = 0.3;

pub(super) struct Regression<'a> {
    pub(super) sets: &'a mut [SetSlot],
    pub(super) prior: Prior,
    /// The current estimates: the response, and each slice's power above `base_w`.
    pub(super) response: Response,
    powers: &'a mut [f32],
    /// The equations for a step from there.
    normal: Normal<'a>,
    /// The factors of one equation.
    row: &'a mut [f32],
    samples: Samples<'a>,
    pub(super) stretches: Stretches<'a>,
    /// How far the samples have been moved back already.
    shift_us: i32,
    /// The mean power, which is also the guess for any time outside the history.
    base_w: f32,
    floor_w: f32,
    scale_w: f32,
    /// How much the spread that is found between a group's slices counts in their prior.
    found_spread_weight: f32,
}

/// What a pass knows of one sample.
struct Equation<'a> {
    sample: Sample<'a>,
    /// Each slice's share in it.
    row: &'a mut [f32],
    /// The share of the sample before that is left in it.
    decay: f32,
    /// The standard deviation of what time outside the history adds to it.
    outside_w: f32,
    /// The power above the base that the current estimates predict, and by how much the sample is higher.
    predicted_w: f32,
    residual_w: f32,
}

impl Equation<'_> {
    /// The standard deviation of the sample's noise, which each set adds to by its share.
    fn noise_w(&self, sets: &[SetSlot]) -> f32 {
        self.outside_w + sets.iter().map(|set| set.sum(self.row) * set.noise_w).sum::<f32>()
    }
}

impl<'a> Regression<'a> {
    /// Starts from the usual response, and from the powers that integration gives. There is room for `capacity` sets.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn new(
        fit: &Fit,
        series: &PowerSeries,
        sets: &'a mut [SetSlot],
        cells: &'a mut [f32],
        capacity: usize,
    ) -> Option<Self> {
        let (cells, history) = split_cells(cells, capacity);
        let (mut samples, stretches) = fit.history.split(history)?;
        let slices = slices::allot(sets, stretches, slice_capacity(capacity));
        let (powers, cells) = cells.split_at_mut_checked(slices)?;
        let (row, cells) = cells.split_at_mut_checked(slices + SENSOR_UNKNOWNS)?;
        let normal = Normal::new(cells, row.len())?;

        let scale_w = series.scale_w();
        let base_w = samples.iter_mut().map(|sample| sample.watts).sum::<f32>() / samples.len() as f32;
        for set in sets.iter_mut() {
            set.groups.iter().for_each(|group| group.fill(powers, set.integrated_w() - base_w));
            set.noise_w = USUAL_NOISE * scale_w;
        }
        samples.iter_mut().for_each(|sample| *sample.noise_w = USUAL_NOISE * scale_w);
        let (prior, shift_us) = (series.sensor.prior(fit.spacing_us()), series.sensor.shift_us());
        let response = prior.usual;
        let floor_w = series.floor_w();
        Some(Self {
            sets,
            prior,
            response,
            powers,
            normal,
            row,
            samples,
            stretches,
            shift_us,
            base_w,
            floor_w,
            scale_w,
            found_spread_weight: 1.0,
        })
    }

    /// Solves for the step that the powers would take under `response`, and returns minus the logarithm of its evidence.
    pub(super) fn try_response(&mut self, response: Response) -> f32 {
        self.solve(response, false)
    }

    /// Calls `visit` with each set, with what that step adds to its mean power, and with the variance of that power.
    pub(super) fn for_each_step(&mut self, visit: &mut dyn FnMut(&mut SetSlot, f32, f32)) {
        for set in self.sets.iter_mut() {
            self.row.fill(0.0);
            set.fill_with_shares(self.row, 1.0);
            visit(set, set.mean(self.normal.vector), self.normal.variance(self.row));
        }
    }

    /// Moves to `response`, and to the powers that suit it.
    pub(super) fn adopt(&mut self, response: Response) {
        self.response = Response { jitter_us: self.prior.usual.jitter_us, ..response };
        self.solve(self.response, false);
        self.step_powers(1.0);
    }

    /// Takes a Gauss-Newton step in the powers and the response together. Returns the size of the latter, in widths.
    pub(super) fn improve(&mut self) -> f32 {
        self.solve(self.response, true);
        let Some(&[delay_us, widening]) = self.normal.vector.last_chunk() else { return 0.0 };
        let size = (delay_us / self.response.width_us as f32).abs().max(widening.abs());
        let share = (MAX_STEP / size).min(1.0);
        if size.is_finite() {
            self.response = self.response.moved(share * delay_us, share * widening);
            self.step_powers(share);
        }
        size
    }

    /// From now on, widens the prior of slices that prove to differ more than it expects. This must wait until the
    /// response has been chosen, since it would excuse a wrong one.
    pub(super) fn learn_spreads(&mut self) {
        self.found_spread_weight = FOUND_SPREAD_WEIGHT;
    }

    /// Estimates each set's noise from the residuals, and from that each sample's.
    pub(super) fn reweigh(&mut self) {
        let least_w = MIN_NOISE * self.scale_w;
        self.pass(self.response, &mut |equation, sets, _, _| {
            let noise_w = equation.noise_w(sets);
            let deviations = (equation.residual_w / noise_w).abs();
            let excess = (deviations / OUTLIER).max(1.0);
            let mut inflation = 1.0;
            for set in sets {
                let part = set.sum(equation.row) * set.noise_w / noise_w;
                set.tally.add(part, square(deviations) / excess);
                inflation += part * set.inflation;
            }
            *equation.sample.noise_w = (noise_w - equation.outside_w).max(least_w) * math::sqrt(excess * inflation);
        });
        for set in self.sets.iter_mut() {
            let Tally { weight: samples, sum: squares } = core::mem::take(&mut set.tally);
            let watts = self.base_w + set.mean(self.powers);
            let usual = square(USUAL_NOISE * activity_w(watts, self.floor_w, self.scale_w));
            let freedom = (samples - f32::from(set.slices())).max(0.0) + USUAL_NOISE_SAMPLES;
            let variance =
                ((squares * square(set.noise_w) + USUAL_NOISE_SAMPLES * usual) / freedom).max(square(least_w));
            set.noise_w = math::sqrt(variance);
            let unusual = (1.0 - usual / variance).max(0.0);
            set.inflation = samples * (REPEATED * slices::coarseness(set, self.response) + REPEATED_UNUSUAL * unusual);
        }
    }

    /// Gives each set its mean power: that of its slices, and its part of the residuals.
    ///
    /// The residuals hold what single occurrences drew beyond their set's mean. The observer is told them too, on a clock
    /// that is `lead_us` behind the history's.
    pub(super) fn average(&mut self, lead_us: i32, observer: &mut dyn Observer) {
        for set in self.sets.iter_mut() {
            set.watts = self.base_w + set.mean(self.powers);
        }
        let Response { filter, width_us, delay_us, .. } = self.response;
        let behind_us = lead_us + delay_us - self.shift_us;
        let (mut before_us, mut before_w) = (lead_us, 0.0);
        self.pass(self.response, &mut |equation, sets, powers, _| {
            let Equation { decay, residual_w, sample: Sample { time_us, .. }, .. } = *equation;
            let (elapsed_us, noise_w) = (time_us - before_us, equation.noise_w(sets));
            let mut beyond_w = residual_w;
            for set in sets {
                let part = set.sum(equation.row) * set.noise_w / noise_w;
                set.watts += part * residual_w * elapsed_us as f32 * 1e-6 / set.seconds();
                beyond_w += set.beyond_mean(equation.row, powers);
            }
            let centring_us = if filter == Filter::MovingAverage { (width_us - elapsed_us) / 2 } else { 0 };
            observer.residual(time_us - behind_us - centring_us, (beyond_w - decay * before_w) / (1.0 - decay));
            before_us = time_us;
            before_w = beyond_w;
        });
    }

    /// After [`improve`](Self::improve), the variance of the energy of the sets whose bits are in `members`.
    pub(super) fn energy_variance(&mut self, members: u64) -> f32 {
        self.row.fill(0.0);
        for set in set::members(self.sets, members) {
            set.fill_with_shares(self.row, set.seconds());
        }
        self.normal.variance(self.row)
    }

    /// After [`improve`](Self::improve), the variance of the logarithm of the response's width.
    pub(super) fn width_variance(&mut self) -> f32 {
        self.row.fill(0.0);
        if let Some(factor) = self.row.last_mut() {
            *factor = 1.0;
        }
        self.normal.variance(self.row)
    }

    pub(super) fn sample_variance(&mut self) -> f32 {
        let count = self.samples.len() as f32;
        self.samples.iter_mut().map(|sample| square(sample.watts - self.base_w)).sum::<f32>() / count
    }

    /// The usual noise of a sample at the mean power.
    pub(super) fn usual_noise_w(&self) -> f32 {
        USUAL_NOISE * activity_w(self.base_w, self.floor_w, self.scale_w)
    }

    fn step_powers(&mut self, share: f32) {
        self.powers.iter_mut().zip(&*self.normal.vector).for_each(|(watts, step_w)| *watts += share * step_w);
    }

    /// Solves for a step from the current powers and from `response`, which `may_move` or not. Returns minus the logarithm
    /// of the evidence, but for a constant.
    #[cfg_attr(target_os = "none", inline(never))]
    fn solve(&mut self, response: Response, may_move: bool) -> f32 {
        self.normal.clear();
        let mut slopes = Slopes::new(self.unshifted(response), self.stretches);
        let mut cost = 0.0;
        self.pass(response, &mut |equation, sets, powers, normal| {
            if let (true, Some(factors)) = (may_move, equation.row.last_chunk_mut()) {
                *factors = slopes.at(equation.sample.time_us, equation.predicted_w, sets, powers);
            }
            let own = square(*equation.sample.noise_w);
            let variance = own + square(equation.outside_w);
            normal.add(equation.row, equation.residual_w, 1.0 / variance);
            cost += square(equation.residual_w) / variance;
            if variance > 1.01 * own {
                cost += math::ln(variance / own);
            }
        });
        cost += self.add_priors(response, may_move);
        let solved = self.normal.solve();
        0.5 * (cost - solved.explained + solved.log_determinant)
    }

    /// Adds the priors as equations, and returns their sum of squares.
    fn add_priors(&mut self, response: Response, may_move: bool) -> f32 {
        let Self { normal, row, .. } = self;
        let mut squares = 0.0;
        let mut add = |row: &[f32], value: f32, precision: f32| {
            normal.add(row, value, precision);
            squares += precision * square(value);
        };
        for set in self.sets.iter() {
            for group in set.groups.iter().filter(|group| group.slices > 0) {
                let share = 1.0 / f32::from(group.slices);
                let mean_w = self.base_w + share * group.sum(self.powers);
                row.fill(0.0);
                group.fill(row, share);
                add(row, set.integrated_w() - mean_w, 1.0 / square(LEVEL_SPREAD * self.scale_w));
                let powers = self.powers.get(group.unknowns()).unwrap_or_default();
                let found = share * powers.iter().map(|watts| square(self.base_w + watts - mean_w)).sum::<f32>();
                let variance = square(SLICE_SPREAD * activity_w(mean_w, self.floor_w, self.scale_w))
                    .max(self.found_spread_weight * found);
                for unknown in group.unknowns() {
                    group.fill(row, -share);
                    if let Some(factor) = row.get_mut(unknown) {
                        *factor += 1.0;
                    }
                    add(row, -dot(row, self.powers), 1.0 / variance);
                }
            }
        }
        let offsets = if may_move { self.prior.offsets(response) } else { [0.0; _] };
        for (index, (offset, scale)) in offsets.into_iter().zip(self.prior.scales).enumerate() {
            row.fill(0.0);
            if let Some(factor) = row.get_mut(self.powers.len() + index) {
                *factor = 1.0;
            }
            add(row, -offset, Prior::precision(offset, scale));
        }
        squares
    }

    /// Calls `visit` for each sample, as `response` makes it of the slices.
    #[cfg_attr(target_os = "none", inline(never))]
    fn pass(&mut self, response: Response, visit: Visitor<'_>) {
        let mut reader = Reader::new(self.unshifted(response), self.stretches);
        let (mut inside, mut predicted_w) = (0.0_f32, 0.0);
        self.row.fill(0.0);
        for sample in self.samples.iter_mut() {
            let shares = self.row.get_mut(..self.powers.len()).unwrap_or_default();
            let decay = reader.advance(sample.time_us);
            shares.iter_mut().for_each(|share| *share = if *share * decay > MIN_SHARE { *share * decay } else { 0.0 });
            inside *= decay;
            predicted_w *= decay;
            reader.shares(self.sets, |unknown, share| {
                if let Some((sum, watts)) = shares.get_mut(unknown).zip(self.powers.get(unknown)) {
                    *sum += share;
                    inside += share;
                    predicted_w += share * watts;
                }
            });
            let outside_w = (1.0 - inside).max(0.0) * LEVEL_SPREAD * self.scale_w;
            let residual_w = sample.watts - self.base_w - predicted_w;
            let mut equation = Equation { sample, row: self.row, decay, outside_w, predicted_w, residual_w };
            visit(&mut equation, self.sets, self.powers, &mut self.normal);
        }
    }

    fn unshifted(&self, response: Response) -> Response {
        Response { delay_us: response.delay_us - self.shift_us, ..response }
    }
}

/// The power that the variation within a phase is in proportion to: what it draws above idle, and a little more.
fn activity_w(watts: f32, floor_w: f32, scale_w: f32) -> f32 {
    (watts - floor_w).max(0.0) + MIN_ACTIVITY * scale_w
}

/// Takes an equation, the sets, the slices' powers and the normal equations.
type Visitor<'a> = &'a mut dyn FnMut(&mut Equation<'_>, &mut [SetSlot], &[f32], &mut Normal<'_>);

/// The derivatives of the predicted samples by the delay and by the log width, as finite differences.
struct Slopes<'a> {
    /// For each: a sensor that differs by a step, its latest sample, and the step.
    sensors: [(Reader<'a>, f32, f32); SENSOR_UNKNOWNS],
}

impl<'a> Slopes<'a> {
    /// The step, in widths.
    const STEP: f32 = 0.03;

    fn new(response: Response, stretches: Stretches<'a>) -> Self {
        let step_us = Self::STEP * response.width_us as f32;
        let later = Reader::new(response.moved(step_us, 0.0), stretches);
        let wider = Reader::new(response.moved(0.0, Self::STEP), stretches);
        Self { sensors: [(later, 0.0, step_us), (wider, 0.0, Self::STEP)] }
    }

    fn at(&mut self, time_us: i32, predicted_w: f32, sets: &[SetSlot], powers: &[f32]) -> [f32; SENSOR_UNKNOWNS] {
        self.sensors.each_mut().map(|(reader, watts, step)| {
            *watts *= reader.advance(time_us);
            reader.shares(sets, |unknown, share| *watts += share * powers.get(unknown).unwrap_or(&0.0));
            (*watts - predicted_w) / *step
        })
    }
}
