//! One set of names that are open together.

use core::ops::Range;

use super::marks::SetKey;
use super::math::{set_bits, square};
use crate::Time;
use crate::stats::Span;

/// A name keeps the sets that it is in as the bits of one word.
pub(super) const MAX_SETS: usize = u64::BITS as usize;

/// Room for one set of names in a meter's [`Slots`](super::Slots).
#[derive(Clone, Copy, Debug, Default)]
pub struct SetSlot {
    key: SetKey,
    /// The time that waits for the fit, what has been charged for it meanwhile, and when it ended.
    pub(super) time_us: u32,
    pub(super) charged_j: f64,
    seen: Time,

    // The rest is used only while the fit is solved.
    /// Its usual stretches, and those that are longer than `long_us`.
    pub(super) groups: [Group; 2],
    pub(super) long_us: i32,
    /// The standard deviation of a sample that shows only this set.
    pub(super) noise_w: f32,
    /// By what share the variance of such a sample is raised, for the part of its noise that repeats.
    pub(super) inflation: f32,
    /// Room for a sum over the history, which each pass leaves empty.
    pub(super) tally: Tally,
    pub(super) rivals: Rivals,
    /// Its mean power, and the variance that this has beyond what the regression gives.
    pub(super) watts: f32,
    pub(super) doubt: f32,
}

impl SetSlot {
    /// A free slot, for `const` contexts. It is the default.
    pub const EMPTY: Self = Self {
        key: SetKey::EMPTY,
        time_us: 0,
        charged_j: 0.0,
        seen: Time::ZERO,
        groups: [Group { first: 0, slices: 0, time_us: 0.0, squares: 0.0 }; 2],
        long_us: 0,
        noise_w: 0.0,
        inflation: 0.0,
        tally: Tally { weight: 0.0, sum: 0.0 },
        rivals: Rivals::new(0.0),
        watts: 0.0,
        doubt: 0.0,
    };

    pub(super) fn new(key: SetKey) -> Self {
        Self { key, ..Self::EMPTY }
    }

    pub(super) fn add(&mut self, span: Span, energy_j: f64) {
        self.time_us = self.time_us.saturating_add(span.duration_us() as u32);
        self.charged_j += energy_j;
        self.seen = span.end;
    }

    pub(super) fn is_seen_after(&self, time: Time) -> bool {
        self.time_us > 0 && self.seen > time
    }

    pub(super) fn seconds(&self) -> f32 {
        self.time_us.max(1) as f32 * 1e-6
    }

    /// The mean power that integration gives it.
    pub(super) fn integrated_w(&self) -> f32 {
        self.charged_j as f32 / self.seconds()
    }

    /// The group that has most of its time.
    pub(super) fn main_group(&self) -> &Group {
        let [usual, long] = &self.groups;
        if long.time_us > usual.time_us { long } else { usual }
    }

    /// How many slices it has.
    pub(super) fn slices(&self) -> u8 {
        self.groups[0].slices + self.groups[1].slices
    }

    /// The sum of its entries in a vector that has one for each slice.
    pub(super) fn sum(&self, vector: &[f32]) -> f32 {
        vector.get(self.groups[0].unknowns().start..self.groups[1].unknowns().end).unwrap_or_default().iter().sum()
    }

    /// Their mean over its time.
    pub(super) fn mean(&self, vector: &[f32]) -> f32 {
        self.groups.iter().map(|group| self.share_of_slice(group) * group.sum(vector)).sum()
    }

    /// What it adds to a sample with these `shares`, because the power of its two groups differs.
    pub(super) fn beyond_mean(&self, shares: &[f32], powers: &[f32]) -> f32 {
        if self.groups.iter().any(|group| group.slices == 0) || self.sum(shares) == 0.0 {
            return 0.0;
        }
        let mean_w = self.mean(powers);
        self.groups.iter().map(|it| it.sum(shares) * (it.sum(powers) / f32::from(it.slices) - mean_w)).sum()
    }

    /// Sets each of its entries to its slice's share of `whole`.
    pub(super) fn fill_with_shares(&self, vector: &mut [f32], whole: f32) {
        self.groups.iter().for_each(|group| group.fill(vector, whole * self.share_of_slice(group)));
    }

    /// The share of its time that each slice of one of its groups has.
    fn share_of_slice(&self, group: &Group) -> f32 {
        let time_us = self.groups[0].time_us + self.groups[1].time_us;
        group.time_us / time_us.max(1.0) / f32::from(group.slices.max(1))
    }
}

/// A weighted sum.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) weight: f32,
    pub(super) sum: f32,
}

impl Tally {
    pub(super) fn add(&mut self, weight: f32, value: f32) {
        self.weight += weight;
        self.sum += weight * value;
    }
}

/// Stretches of one set that are taken to be alike. Each is cut into the same slices.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Group {
    /// The unknown of its first slice, and how many it has.
    pub(super) first: u8,
    pub(super) slices: u8,
    /// The sums of their lengths, and of the squares of those.
    time_us: f32,
    squares: f32,
}

impl Group {
    pub(super) fn add(&mut self, duration_us: i32) {
        self.time_us += duration_us as f32;
        self.squares += square(duration_us as f32);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.time_us == 0.0
    }

    /// The mean length of the stretch that a random instant lies in. Brief gaps hardly count in that.
    pub(super) fn typical_us(&self) -> f32 {
        self.squares / self.time_us.max(1.0)
    }

    pub(super) fn unknowns(&self) -> Range<usize> {
        self.first.into()..usize::from(self.first) + usize::from(self.slices)
    }

    pub(super) fn sum(&self, vector: &[f32]) -> f32 {
        vector.get(self.unknowns()).unwrap_or_default().iter().sum()
    }

    /// Sets its entries in a vector that has one for each slice.
    pub(super) fn fill(&self, vector: &mut [f32], value: f32) {
        vector.get_mut(self.unknowns()).unwrap_or_default().fill(value);
    }
}

/// What the responses that the data leave open make of a set's mean power, as weighted means over them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rivals {
    /// What they add to its power under the current response, and the mean square of that.
    pub(super) step_w: f32,
    squares: f32,
    /// The variance under the current response alone.
    own_variance: f32,
}

impl Rivals {
    pub(super) const fn new(own_variance: f32) -> Self {
        Self { step_w: 0.0, squares: own_variance, own_variance }
    }

    /// Takes in a response that has this `share` of the weight so far.
    pub(super) fn add(&mut self, share: f32, step_w: f32, variance: f32) {
        self.step_w += share * (step_w - self.step_w);
        self.squares += share * (square(step_w) + variance - self.squares);
    }

    /// By how much the variance over all of them exceeds that under the current one.
    pub(super) fn added_variance(&self) -> f32 {
        (self.squares - square(self.step_w) - self.own_variance).max(0.0)
    }
}

/// The number of the set that `key` stands for.
pub(super) fn find(sets: &[SetSlot], key: SetKey) -> Option<u8> {
    sets.iter().position(|set| set.key == key).map(|index| index as u8)
}

/// The sets whose bits are in `bits`.
pub(super) fn members(sets: &[SetSlot], bits: u64) -> impl Iterator<Item = &SetSlot> {
    set_bits(bits).map_while(|index| sets.get(index))
}
