//! The models under which the fit is made, and how far each is believed.
//!
//! In a fast loop a quarter of a millisecond between the marks' clock and the sensor's moves a phase's energy by a
//! tenth. No constant is that good, so the data choose, and what they leave open goes into the bound.

use super::math::{self, float_us};
use super::readings::Interval;
use super::sensor::FILTER_US;
use crate::Time;
use crate::stats::Span;

/// Even a punctual stamp is off by up to this. Without it the fit would trust a ripple that no sample can show.
const JITTER_US: f32 = 400.0;

#[derive(Clone, Copy)]
pub(super) struct Model {
    /// How much earlier than usual the sensor is read, on the marks' clock.
    offset_us: i16,
    pub(super) filter_us: f32,
    /// Whether the power of each set may rise or fall through a stretch.
    pub(super) ramps: bool,
    /// Minus the logarithm of how likely it is beforehand.
    prior_cost: f32,
}

const fn offset(offset_us: i16, prior_cost: f32) -> Model {
    Model { offset_us, filter_us: FILTER_US, ramps: false, prior_cost }
}

/// How many of the first models differ only in their offset, which rises from one to the next.
const OFFSETS: usize = 7;
pub(super) const USUAL: Model = offset(0, 0.0);
pub(super) const MODELS: [Model; OFFSETS + 2] = [
    offset(-5000, 6.0),
    offset(-2200, 5.0),
    offset(-800, 2.5),
    USUAL,
    offset(900, 2.5),
    offset(2400, 5.0),
    offset(5200, 6.0),
    // What all samples together suggest, the late ones included.
    Model { filter_us: 14_000.0, ..offset(300, 0.5) },
    // Ramps look much like an offset, so the data cannot choose one for them: this lies between the likeliest two.
    Model { ramps: true, filter_us: 13_500.0, ..offset(150, 1.5) },
];

/// The index of the model with ramps.
pub(super) const RAMPS: usize = MODELS.len() - 1;

pub(super) type ByModel<T> = [T; MODELS.len()];

impl Model {
    pub(super) const fn unknowns_per_set(&self) -> usize {
        if self.ramps { 2 } else { 1 }
    }
}

/// How much each instant counts in an interval's unfiltered power.
pub(super) struct Kernel {
    span: Span,
    filter_us: f32,
    decay: f32,
}

impl Kernel {
    pub(super) fn new(model: &Model, interval: &Interval) -> Self {
        let shift_us = -i64::from(model.offset_us);
        let span = Span { start: interval.first.time.plus(shift_us), end: interval.last.time.plus(shift_us) };
        Self { span, filter_us: model.filter_us, decay: interval.decay(model.filter_us) }
    }

    /// The time outside which nothing counts.
    #[cfg_attr(target_os = "none", inline(never))]
    pub(super) fn reach(&self) -> Span {
        Span { start: self.span.start.plus(-JITTER_US as i64), end: self.span.end.plus(JITTER_US as i64) }
    }

    /// The share of all the time before `time`.
    pub(super) fn share_before(&self, time: Time) -> f32 {
        let time = time.max(self.reach().start);
        (self.response_before(time, self.span.end) - self.decay * self.response_before(time, self.span.start))
            / (1.0 - self.decay)
    }

    pub(super) fn share(&self, span: Span) -> f32 {
        self.share_before(span.end) - self.share_before(span.start)
    }

    /// Where the part of `stretch` that counts is centred, from -1 at its start to 1 at its end.
    pub(super) fn position_in(&self, stretch: Span) -> f32 {
        let part = stretch.overlap(self.span);
        let length_us = float_us(part.duration_us());
        let tilt = (length_us / self.filter_us / 12.0).min(0.22);
        let centre_us = float_us(part.start.since(stretch.start)) + length_us * (0.5 + tilt);
        (2.0 * centre_us / float_us(stretch.duration_us().max(1)) - 1.0).min(1.0)
    }

    /// The share of a sample read at `read` that comes from before `time`, with the corner rounded off by the jitter.
    fn response_before(&self, time: Time, read: Time) -> f32 {
        let after_us = float_us(time.since(read));
        if after_us >= JITTER_US {
            return 1.0;
        }
        let rounded_us = -(after_us - JITTER_US) * (after_us - JITTER_US) / (4.0 * JITTER_US);
        math::exp(if after_us > -JITTER_US { rounded_us } else { after_us } / self.filter_us)
    }
}

/// How far each model is believed.
pub(super) struct ModelWeights {
    /// The share of each in the estimate.
    pub(super) shares: ByModel<f32>,
    /// The weight of each one's disagreement in the bound.
    pub(super) error_weights: ByModel<f32>,
    /// The offset that suits the data best.
    pub(super) offset_us: f32,
}

impl ModelWeights {
    /// The truth lies between two offsets that were tried, so the neighbours of the best always have this much say: the more,
    /// the further it is from the usual one, since the offsets then lie further apart and at last run out.
    const NEIGHBOURS: [f32; 4] = [0.008, 0.03, 0.16, 0.25];
    /// No model is right, so for the bound the evidence against each counts only this much.
    const TEMPERING: f32 = 0.3;

    /// Weighs the models by `costs`: minus the logarithm of how likely each makes the data.
    pub(super) fn new(mut costs: ByModel<f32>) -> Self {
        costs.iter_mut().zip(&MODELS).for_each(|(cost, model)| *cost += model.prior_cost);
        let best = argmin(costs.get(..OFFSETS).unwrap_or_default());
        let at = |index: usize| {
            let tried = costs.get(index).zip(MODELS.get(index)).filter(|_| index < OFFSETS);
            tried.map(|(&cost, model)| (f32::from(model.offset_us), cost))
        };
        let centre = at(best).unwrap_or_default();
        let (offset_us, least) = match (at(best.wrapping_sub(1)), at(best + 1)) {
            (Some(left), Some(right)) => vertex([left, centre, right]),
            _ => centre,
        };
        let neighbour = if offset_us < centre.0 { best.wrapping_sub(1) } else { best + 1 };
        let lean = at(neighbour).map_or(0.0, |(far_us, _)| (offset_us - centre.0) / (far_us - centre.0));

        if let Some(cost) = costs.get_mut(best) {
            *cost = least;
        }

        let mut shares = probabilities(&costs, 1.0);
        let mut error_weights = probabilities(&costs, Self::TEMPERING);
        let moved = shares.get(best).map_or(0.0, |share| share * lean);
        let nearness = Self::NEIGHBOURS.get(best.abs_diff(OFFSETS / 2)).copied().unwrap_or(1.0);
        for (index, (share, error_weight)) in shares.iter_mut().zip(&mut error_weights).enumerate() {
            if index == best {
                // It differs from the estimate by the lean, which is no disagreement, and by what other models say.
                *error_weight *= 1.0 - *share;
                *share -= moved;
            } else if index < OFFSETS && index.abs_diff(best) == 1 {
                *share += if index == neighbour { moved } else { 0.0 };
                *error_weight = error_weight.max(nearness);
            }
        }
        Self { shares, error_weights, offset_us }
    }

    /// The index of the model that is believed most.
    pub(super) fn best(&self) -> usize {
        argmin(&self.shares.map(|share| -share))
    }
}

/// How likely each model is, if its cost counts `weight` times.
#[cfg_attr(target_os = "none", inline(never))]
fn probabilities(costs: &ByModel<f32>, weight: f32) -> ByModel<f32> {
    let least = costs.get(argmin(costs)).copied().unwrap_or(0.0);
    let probabilities = costs.map(|cost| math::exp((least - cost) * weight));
    let total: f32 = probabilities.iter().sum();
    probabilities.map(|probabilities| probabilities / total)
}

fn argmin(values: &[f32]) -> usize {
    let lower = |best: (usize, f32), (index, &value): (usize, &f32)| if value < best.1 { (index, value) } else { best };
    values.iter().enumerate().fold((0, f32::INFINITY), lower).0
}

/// The lowest point of the parabola through three points, of which the middle one is lowest.
fn vertex(points: [(f32, f32); 3]) -> (f32, f32) {
    let [left, (x, y), right] = points;
    let (fall, rise) = ((y - left.1) / (x - left.0), (right.1 - y) / (right.0 - x));
    let curve = (rise - fall) / (right.0 - left.0);
    let slope = fall + curve * (x - left.0);
    if curve > 0.0 { (x - 0.5 * slope / curve, y - 0.25 * slope * slope / curve) } else { (x, y) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offset_is_found_between_those_that_were_tried() {
        let cost = |model: Model| ((f32::from(model.offset_us) - 350.0) / 20.0).powi(2);
        let mut costs = MODELS.map(cost);
        costs[OFFSETS..].fill(1e6);
        let weights = ModelWeights::new(costs);
        let blended: f32 = weights.shares.iter().zip(MODELS).map(|(share, it)| share * f32::from(it.offset_us)).sum();
        assert!((weights.offset_us - 350.0).abs() < 5.0 && (blended - 350.0).abs() < 5.0, "{blended}");
    }

    #[test]
    fn data_that_say_nothing_leave_the_usual_model_in_front() {
        let weights = ModelWeights::new([0.0; _]);
        assert_eq!(MODELS[weights.best()].offset_us, 0);
        assert!((weights.shares.iter().sum::<f32>() - 1.0).abs() < 1e-5);
    }
}
