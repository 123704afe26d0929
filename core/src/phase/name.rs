//! The running totals of one name.

use super::math::saturate;
use super::set::SetSlot;
use crate::Time;

/// Room for one name in a meter's [`Slots`](super::Slots).
#[derive(Clone, Copy, Debug, Default)]
pub struct NameSlot {
    /// How many occurrences have begun.
    pub(super) count: u64,
    /// How many are open as of the newest mark. All that follows is as of the time that has been charged.
    pub(super) depth: u32,
    pub(super) is_open: bool,
    /// While the name is open these lack the meter's totals, which closing adds: so a mark touches only its own name.
    pub(super) sums: Sums,
    /// The bits of the sets that it is in, among those that are being fitted.
    pub(super) sets: u64,
    pub(super) fitted_s: f32,
    pub(super) fit_error_j: f32,
    /// The energy around its marks that the levels on either side do not explain.
    pub(super) unexplained_j: f32,
    /// Twice the time whose energy the sensor may have put on the wrong side of one of its marks.
    pub(super) blurred_us: i64,
    /// Its latest mark, and how much of the time before that the sensor smears across it.
    latest: Time,
    smeared_us: u32,
    has_latest: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    pub(super) time_us: i64,
    /// The part of that for which power is known.
    pub(super) covered_us: i64,
    pub(super) energy_j: f64,
}

impl NameSlot {
    /// A free slot, for `const` contexts. It is the default.
    pub const EMPTY: Self = Self {
        count: 0,
        depth: 0,
        is_open: false,
        sums: Sums { time_us: 0, covered_us: 0, energy_j: 0.0 },
        sets: 0,
        fitted_s: 0.0,
        fit_error_j: 0.0,
        unexplained_j: 0.0,
        blurred_us: 0,
        latest: Time::ZERO,
        smeared_us: 0,
        has_latest: false,
    };

    /// Opens or closes the name at `time`, when the meter's totals are `totals`.
    pub(super) fn toggle(&mut self, time: Time, blur_us: u32, totals: &Sums, sets: &[SetSlot]) {
        self.note_sets(sets);
        // A mark smears no more time than lies between it and the marks on either side.
        let stretch_us = if self.has_latest { saturate(time.since(self.latest)) } else { u32::MAX };
        self.blurred_us += i64::from(stretch_us.min(self.smeared_us));
        self.latest = time;
        self.smeared_us = stretch_us.min(blur_us);
        self.has_latest = true;

        let sign = if self.is_open { 1 } else { -1 };
        self.sums.time_us += sign * totals.time_us;
        self.sums.covered_us += sign * totals.covered_us;
        self.sums.energy_j += if self.is_open { totals.energy_j } else { -totals.energy_j };
        self.is_open = !self.is_open;
    }

    /// Counts the blur of the last mark, which no other will follow.
    pub(super) fn finish(&mut self) {
        self.blurred_us += i64::from(core::mem::take(&mut self.smeared_us));
    }

    /// Notes the sets that have had time since the name was opened.
    pub(super) fn note_sets(&mut self, sets: &[SetSlot]) {
        if self.is_open {
            self.sets |= sets.iter().rev().fold(0, |bits, set| bits << 1 | u64::from(set.is_seen_after(self.latest)));
        }
    }
}
