//! A field's statistics from one close of a window to the next.

use serde::{Deserialize, Serialize};

use crate::stats::Moments;
use crate::watch::Field;
use crate::{Metric, Time, Unit};

/// What one field did in one window. Values are in steps of its unit's [`scale`](Unit::scale), as samples are.
///
/// A window has the samples that came while it was open, and the time from the sample before them to the last of them.
/// The time after that is not known yet, and counts in the next window. So `count`, `covered_us`, `integral` and
/// `increase` add up exactly over any number of windows.
///
/// With postcard it takes some 40 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window {
    /// Of what.
    pub field: Field,
    /// When the window before it was closed.
    pub start: Time,
    /// When it was closed.
    pub end: Time,
    /// How many samples had a value.
    pub count: u64,
    /// For how long the value was known.
    pub covered_us: i64,
    /// The least value in that time; `None` for a counter.
    pub min: Option<i64>,
    /// The mean over that time; `None` for a counter.
    pub mean: Option<f64>,
    /// The greatest value in that time; `None` for a counter.
    pub max: Option<i64>,
    /// The value integrated over seconds, so that milliwatts give millijoules; `None` for a counter.
    pub integral: Option<i64>,
    /// For a counter, how far it has risen, across resets.
    pub increase: Option<i64>,
}

impl Window {
    /// The energy of the covered time, if the field is power or an energy counter.
    pub fn energy_j(&self) -> Option<f64> {
        let millijoules = match self.field.metric {
            Metric::POWER => self.integral,
            Metric::ENERGY | Metric::MODULE_ENERGY => self.increase,
            _ => None,
        };
        Some(Unit::Joules.quantity(millijoules?))
    }

    /// The covered time as a share of the window's length, from 0 to 1.
    pub fn coverage(&self) -> f64 {
        let duration_us = self.end.since(self.start).max(self.covered_us).max(1);
        self.covered_us as f64 / duration_us as f64
    }
}

/// Room for one field's open window: 56 bytes.
#[derive(Clone, Copy, Debug)]
pub struct WindowSlot {
    pub(super) moments: Moments,
    /// The integral or the increase of the closed windows. Each window gets the whole less this, so no rounding is lost.
    pub(super) closed_total: i64,
}

impl WindowSlot {
    /// What to fill new storage with.
    pub const EMPTY: Self = Self { moments: Moments::EMPTY, closed_total: 0 };
}
