//! Solves the fit, corrects what the names were charged, and works out their bounds.

use super::cells::capacity;
use super::estimate::PowerSeries;
use super::fit::Fit;
use super::math::{self, seconds, square};
use super::name::NameSlot;
use super::observer::Observer;
use super::regression::Regression;
use super::search::Knowledge;
use super::set::{self, SetSlot};
use super::storage::Slots;
use super::totals::Totals;

/// With fewer samples than this, time is only integrated. Learning a sensor from nothing takes more.
const MIN_SAMPLES: usize = 4;
const MIN_SAMPLES_TO_LEARN: usize = 12;
/// A bound is this many standard deviations.
const DEVIATIONS: f32 = 2.0;
/// No real sensor is just like its model, so this share of the energy that the fit moves is in doubt.
const RESPONSE_SPREAD: f32 = 0.03;
/// The standard deviation of the time that two misplaced marks give to a stretch or take from it, in jitters.
const MISPLACEMENT: f32 = 0.5;
/// The fit of stretches that are this share of the blur, or not much longer, is distrusted: by at most this share.
const BRIEF: f32 = 0.25;
const MAX_DISTRUST: f32 = 0.6;
/// When the marks explain nothing, a set's power is in doubt by this many times its excess noise.
const SUSPICION: f32 = 1.5;
/// The board keeps its power limit only on average. An H100 with a limit of 700 W has been seen to draw 799 W.
const BURST: f32 = 1.15;

/// Solves `fit`, and settles with each name the time that waited for it.
#[cfg_attr(target_os = "none", inline(never))]
pub(super) fn solve(
    fit: &Fit,
    series: &PowerSeries,
    knowledge: &mut Knowledge,
    totals: &mut Totals,
    slots: &mut Slots<'_>,
    observer: &mut dyn Observer,
) {
    let capacity = capacity(slots);
    let sets = slots.sets.get_mut(..fit.sets).unwrap_or_default();
    let min_samples = if series.sensor.is_measured() { MIN_SAMPLES } else { MIN_SAMPLES_TO_LEARN };
    let is_fitted = fit.sets > 1 && fit.history.samples >= min_samples;
    let mut regression = if is_fitted { Regression::new(fit, series, sets, slots.cells, capacity) } else { None };
    let Some(regression) = &mut regression else {
        totals.for_each_waiting(slots.names, &mut |name| {
            let (_, blurred_us) = name.stop_waiting(&[]);
            name.blurred_us += blurred_us;
        });
        return;
    };

    knowledge.learn(regression);
    regression.average(fit.lead_us, observer);
    for set in regression.sets.iter_mut() {
        set.watts += set.rivals.step_w;
        set.doubt = set.rivals.added_variance();
    }
    if !series.sensor.is_buffered() {
        allow_for_lock(regression);
    }
    allow_for_briefness(regression);
    allow_for_wrong_marks(regression);
    constrain(regression.sets, series.floor_w(), BURST * series.ceiling_w());

    for index in 0..fit.sets as u8 {
        let found = sum_over(regression, 1_u64.wrapping_shl(index.into()));
        let watts = regression.sets.get(usize::from(index)).map_or(0.0, |set| set.watts);
        observer.fitted(index, watts, found.error_j / found.seconds);
    }
    totals.for_each_waiting(slots.names, &mut |name| settle(name, regression, series));
}

/// Corrects what a name was charged, and adds to its bound.
fn settle(name: &mut NameSlot, regression: &mut Regression<'_>, series: &PowerSeries) {
    let (members, blurred_us) = name.stop_waiting(regression.sets);
    if members == 0 {
        name.blurred_us += blurred_us;
        return;
    }
    let found = sum_over(regression, members);
    // The truth is within the blur of what was charged, whatever the fit says.
    let blur_j = series.blur_error_j(0.5 * seconds(blurred_us) as f32, found.seconds);
    name.sums.energy_j += f64::from(found.correction_j);
    name.fitted_s += found.seconds;
    name.fit_error_j += found.error_j.min(found.correction_j.abs() + blur_j);
}

/// Adds the doubt that comes of not knowing when each polled value was read.
///
/// That averages out, unless a loop keeps step with the sensor: each of its marks may then be misplaced in the same way
/// every time. A set's stretches can keep step only if their lengths vary little.
fn allow_for_lock(regression: &mut Regression<'_>) {
    for stretch in regression.stretches {
        if let Some(set) =
            regression.sets.get_mut(usize::from(stretch.set)).filter(|set| stretch.duration_us <= set.long_us)
        {
            set.tally.add(1.0, square(stretch.duration_us as f32 - set.groups[0].typical_us()));
        }
    }
    let (jitter_us, sets) = (regression.response.jitter_us as f32, &mut *regression.sets);
    let mean = |of: &dyn Fn(&SetSlot) -> f32| total(sets, u64::MAX, of) / total(sets, u64::MAX, &|_| 1.0);
    let mean_w = mean(&|set| set.watts);
    let variance = mean(&|set| square(set.watts - mean_w));
    for set in sets {
        let misplaced = (MISPLACEMENT * jitter_us / set.groups[0].typical_us()).min(0.5);
        let in_step =
            math::exp(-core::mem::take(&mut set.tally).sum / square(jitter_us)) * f32::from(!set.groups[0].is_empty());
        set.doubt += in_step * square(misplaced) * (variance + square(set.watts - mean_w));
    }
}

/// Trusts the fit less for stretches so brief that only the finest detail of the response tells them apart.
fn allow_for_briefness(regression: &mut Regression<'_>) {
    let blur_us = regression.response.blur_us() as f32;
    for set in regression.sets.iter_mut() {
        let share = square(BRIEF * blur_us / set.main_group().typical_us()).min(MAX_DISTRUST);
        let correction_w = set.watts - set.integrated_w();
        set.watts -= 2.0 * square(share) * correction_w;
        set.doubt += square(share * correction_w);
    }
}

/// Adds the doubt that comes of swings in power which the marks do not explain.
///
/// They are usually noise, which averages out. When a set's samples vary as much as all samples do, its marks may instead
/// be far from the work that they stand for, and its excess noise may then be its difference from the other sets.
fn allow_for_wrong_marks(regression: &mut Regression<'_>) {
    let (variance, usual_w) = (regression.sample_variance(), regression.usual_noise_w());
    for set in regression.sets.iter_mut() {
        let unexplained = (SUSPICION * square(set.noise_w) / variance).min(1.0);
        set.doubt += square(SUSPICION * square(unexplained)) * (square(set.noise_w) - square(usual_w)).max(0.0);
    }
}

/// Keeps each set's power to what the GPU can draw, and makes the sets add up to what they were charged. What that
/// changes is added to the doubt.
fn constrain(sets: &mut [SetSlot], floor_w: f32, ceiling_w: f32) {
    let raised_w = |set: &SetSlot, offset_w: f32| (set.watts + offset_w).max(floor_w).min(ceiling_w);
    // One offset is added to all, and is found by bisection.
    let (mut offset_w, mut step_w) = (0.0, ceiling_w);
    for _ in 0..f32::MANTISSA_DIGITS {
        let excess_j = total(sets, u64::MAX, &|set| raised_w(set, offset_w) - set.integrated_w());
        offset_w -= step_w.copysign(excess_j);
        step_w *= 0.5;
    }
    for set in sets {
        let watts = raised_w(set, offset_w);
        set.doubt += square(watts - set.watts);
        set.watts = watts;
    }
}

/// The energy of the sets whose bits are in `members`, if each had the power `watts`.
#[cfg_attr(target_os = "none", inline(never))]
fn total(sets: &[SetSlot], members: u64, watts: &dyn Fn(&SetSlot) -> f32) -> f32 {
    set::members(sets, members).map(|set| watts(set) * set.seconds()).sum()
}

/// What the fit finds for some sets together.
struct Sum {
    seconds: f32,
    correction_j: f32,
    error_j: f32,
}

/// The sum over the sets whose bits are in `members`.
#[cfg_attr(target_os = "none", inline(never))]
fn sum_over(regression: &mut Regression<'_>, members: u64) -> Sum {
    let seconds = total(regression.sets, members, &|_| 1.0);
    let correction_j = total(regression.sets, members, &|set| set.watts - set.integrated_w());
    // Energy only moves between sets, so what is in doubt for some is in doubt for the rest.
    let doubt_w = |set: &SetSlot| math::sqrt(set.doubt);
    let doubt_j = total(regression.sets, members, &doubt_w).min(total(regression.sets, !members, &doubt_w));
    let variance = regression.energy_variance(members) + square(doubt_j) + square(RESPONSE_SPREAD * correction_j);
    Sum { seconds, correction_j, error_j: DEVIATIONS * math::sqrt(variance) }
}
