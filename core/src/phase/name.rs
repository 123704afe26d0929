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
    sets: u64,
    /// The time that has been fitted, and the bound on its energy.
    pub(super) fitted_s: f32,
    pub(super) fit_error_j: f32,
    /// Twice the time whose energy the sensor may have put on the wrong side of one of its marks.
    pub(super) blurred_us: i64,
    /// The same for the marks that wait for the fit, which may undo it.
    waiting_blurred_us: u32,
    /// Its latest mark, and how much of the time before that the sensor smears across it.
    latest: Time,
    smeared_us: u32,
    /// Whether it has marks that wait for the fit. If so it is in [`Waiting`], before the name `next` or else last.
    waits: bool,
    next: u16,
}

/// The names that have marks in the current fit, as a list that is linked through their slots.
///
/// Any other name was open in all of the fit's time or in none. The fit only moves energy within that time, so it need
/// not visit them.
#[derive(Debug)]
pub(super) struct Waiting {
    first: Option<u16>,
}

impl Waiting {
    pub(super) const EMPTY: Self = Self { first: None };

    /// Adds the name with this `index`, before a mark of it is applied.
    pub(super) fn insert(&mut self, index: u16, name: &mut NameSlot) {
        if !name.waits {
            name.next = self.first.replace(index).unwrap_or(index);
        }
    }

    pub(super) fn pop<'a>(&mut self, names: &'a mut [NameSlot]) -> Option<&'a mut NameSlot> {
        let index = self.first?;
        let name = names.get_mut(usize::from(index))?;
        self.first = Some(name.next).filter(|&next| next != index);
        Some(name)
    }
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
        blurred_us: 0,
        waiting_blurred_us: 0,
        latest: Time::ZERO,
        smeared_us: 0,
        waits: false,
        next: 0,
    };

    /// Opens or closes the name at `time`, when the meter's totals are `totals`. The mark `waits` for the fit, or not.
    pub(super) fn toggle(&mut self, time: Time, blur_us: u32, waits: bool, totals: &Sums, sets: &[SetSlot]) {
        self.note_sets(sets);
        // A mark smears no more time than lies between it and the marks on either side.
        let has_latest = self.is_open || self.sums.time_us > 0;
        let stretch_us = if has_latest { saturate(time.since(self.latest)) } else { u32::MAX };
        self.count_blur(stretch_us);
        self.waits = waits;
        self.latest = time;
        self.smeared_us = stretch_us.min(blur_us);

        let sign = if self.is_open { 1 } else { -1 };
        self.sums.time_us += sign * totals.time_us;
        self.sums.covered_us += sign * totals.covered_us;
        self.sums.energy_j += if self.is_open { totals.energy_j } else { -totals.energy_j };
        self.is_open = !self.is_open;
    }

    /// Counts the blur of the latest mark, after which there is no other for `stretch_us`.
    pub(super) fn count_blur(&mut self, stretch_us: u32) {
        let smeared_us = core::mem::take(&mut self.smeared_us).min(stretch_us);
        if self.waits {
            self.waiting_blurred_us = self.waiting_blurred_us.saturating_add(smeared_us);
        } else {
            self.blurred_us += i64::from(smeared_us);
        }
    }

    /// Ends its wait for the fit. Returns the bits of the `sets` that it is in, and the blur of its marks among them.
    pub(super) fn stop_waiting(&mut self, sets: &[SetSlot]) -> (u64, i64) {
        if self.waits {
            self.note_sets(sets);
            self.count_blur(u32::MAX);
            self.waits = false;
        }
        (core::mem::take(&mut self.sets), core::mem::take(&mut self.waiting_blurred_us).into())
    }

    /// Notes the sets that have had time since the name was opened.
    fn note_sets(&mut self, sets: &[SetSlot]) {
        if self.is_open {
            self.sets |= sets.iter().rev().fold(0, |bits, set| bits << 1 | u64::from(set.is_seen_after(self.latest)));
        }
    }
}
