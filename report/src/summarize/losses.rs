//! What the recorders say that they could not keep.

use gpulse_core::{Dropped, Loss};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Losses {
    pub(super) marks: u64,
    pub(super) ticks: u64,
    pub(super) readings: u64,
    pub(super) others: u64,
}

impl Losses {
    pub(super) fn add(&mut self, loss: Loss) {
        let total = match loss.what {
            Dropped::Marks => &mut self.marks,
            Dropped::Ticks => &mut self.ticks,
            Dropped::Readings => &mut self.readings,
            _ => &mut self.others,
        };
        *total = total.saturating_add(loss.count);
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.marks = self.marks.saturating_add(other.marks);
        self.ticks = self.ticks.saturating_add(other.ticks);
        self.readings = self.readings.saturating_add(other.readings);
        self.others = self.others.saturating_add(other.others);
    }
}
