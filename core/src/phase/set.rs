//! One set of names that are open together.

use super::marks::SetKey;
use super::math::float_us;
use crate::Time;
use crate::stats::Span;

/// Room for one set of names in a meter's [`Slots`](super::Slots).
#[derive(Clone, Copy, Debug, Default)]
pub struct SetSlot {
    key: SetKey,
    /// The time that waits for the fit, and what has been charged for it meanwhile.
    pub(super) time_us: u32,
    pub(super) charged_j: f64,
    /// When that time ended.
    seen: Time,
}

impl SetSlot {
    /// A free slot, for `const` contexts. It is the default.
    pub const EMPTY: Self = Self { key: SetKey::EMPTY, time_us: 0, charged_j: 0.0, seen: Time::ZERO };

    pub(super) fn new(key: SetKey) -> Self {
        Self { key, ..Self::default() }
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
        float_us(self.time_us.into()) * 1e-6
    }
}

/// The number of the set that `key` stands for.
pub(super) fn find(sets: &[SetSlot], key: SetKey) -> Option<u8> {
    sets.iter().position(|set| set.key == key).map(|index| index as u8)
}
