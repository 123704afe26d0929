//! From a name's totals to its energy and bound.

use super::math::{self, seconds};
use super::name::{NameSlot, Sums};
use super::readings::Interval;
use super::sensor::Sensor;

pinned_enum! {
    /// How most of a name's energy was found. Later ones tell less.
    pub enum Method {
        /// Read from the samples inside each occurrence, with the sensor's filter undone at its ends.
        Deconvolved = 0, "deconvolved";
        /// Fitted by least squares over all its occurrences, which are too short to be read one by one.
        Fitted = 1, "fitted";
        /// The integral of the samples as they are.
        Integrated = 2, "integrated";
        /// No sample tells of it: its time at the GPU's mean power.
        Extrapolated = 3, "extrapolated";
    }
}

/// The energy of one name on one GPU. No number in it is negative, infinite or NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// How many times it began.
    pub count: u64,
    /// The time in which at least one occurrence was open.
    pub time_us: i64,
    /// The part of that for which power is known.
    pub covered_us: i64,
    /// The energy of the covered time or, if none is covered, a guess at that of the whole.
    pub energy_j: f64,
    /// How far the energy of the whole time may lie from that. It is meant to hold at least nine times in ten.
    pub error_j: f64,
    /// How it was found.
    pub method: Method,
}

impl Estimate {
    /// The mean power; `None` if the name took no time.
    pub fn watts(&self) -> Option<f64> {
        let time_us = if self.covered_us > 0 { self.covered_us } else { self.time_us };
        (time_us > 0).then(|| self.energy_j / seconds(time_us))
    }
}

/// What the power series as a whole says about any name's error.
#[derive(Debug)]
pub(super) struct PowerSeries {
    pub(super) sensor: Sensor,
    lowest_w: f32,
    peak_w: f32,
    /// The variance of its integral, from what may have happened between samples that are far apart.
    variance: f64,
}

impl PowerSeries {
    pub(super) const fn new(sensor: Sensor) -> Self {
        Self { sensor, lowest_w: f32::INFINITY, peak_w: 0.0, variance: 0.0 }
    }

    pub(super) fn add_sample(&mut self, watts: f32) {
        self.lowest_w = self.lowest_w.min(watts);
        self.peak_w = self.peak_w.max(watts);
    }

    /// Counts an interval that no mark disturbs, whose change in power is thus a swing within some phase.
    pub(super) fn add_swing(&mut self, interval: &Interval) {
        let unseen_s = seconds((interval.duration_us() - self.sensor.response_us()).max(0));
        let step_w = f64::from(interval.last.watts - interval.first.watts);
        self.variance += 0.5 * step_w * step_w * unseen_s * seconds(interval.duration_us());
    }

    /// The least that the GPU is taken to draw. Filtered samples may never show it idle.
    pub(super) fn floor_w(&self) -> f32 {
        self.lowest_w.min(self.sensor.idle_w(self.peak_w))
    }

    /// The range of power that the fit should expect: the limit, unless the samples have stayed far below it.
    pub(super) fn scale_w(&self) -> f32 {
        self.ceiling_w().min(2.0 * self.peak_w).max(1.0)
    }

    pub(super) fn ceiling_w(&self) -> f32 {
        self.sensor.ceiling_w(self.peak_w)
    }

    /// The bound for `blurred_s` that may have been charged at the power of other phases, out of a name's `time_s`.
    pub(super) fn blur_error_j(&self, blurred_s: f32, time_s: f32) -> f32 {
        // Long phases show their power in the samples. Brief ones may draw anything.
        let seen_w = (self.peak_w - self.lowest_w).max(0.1 * self.peak_w);
        let hidden = if blurred_s < time_s { blurred_s / time_s } else { 1.0 };
        blurred_s * (seen_w + (self.ceiling_w() - seen_w) * hidden * hidden)
    }

    /// `None` if there has been no power at all. `charged_j` over `covered_us` is what all time has been charged.
    pub(super) fn estimate(&self, name: &NameSlot, charged_j: f64, covered_us: i64) -> Option<Estimate> {
        if self.lowest_w > self.peak_w {
            return None;
        }
        let (time_s, covered_s) = (seconds(name.sums.time_us), seconds(name.sums.covered_us));
        let ceiling_w = f64::from(self.ceiling_w());
        let all_s = seconds(covered_us.max(1));
        let method = self.method(name);
        let (energy_j, error_j) = if method == Method::Extrapolated {
            let mean_w = if covered_us > 0 { charged_j / all_s } else { self.peak_w.into() };
            // Marks are rounded to microseconds, so even a phase of no time may have had some.
            (mean_w * time_s, ceiling_w * time_s.max(name.count as f64 * 1e-6))
        } else {
            let energy_j = name.sums.energy_j.max(0.0);
            let at_marks_j = self.blur_error_j(0.5 * seconds(name.blurred_us) as f32, time_s as f32);
            let whole_j = energy_j as f32 * self.sensor.min_relative_error();
            let sampling = 4.0 * (self.variance * covered_s / all_s) as f32;
            let chance_j = math::sqrt(math::square(name.fit_error_j) + math::square(whole_j) + sampling);
            let error_j = f64::from(chance_j + at_marks_j) + (time_s - covered_s) * ceiling_w;
            (energy_j, error_j.min(energy_j.max(ceiling_w * time_s - energy_j)))
        };
        let Sums { time_us, covered_us, .. } = name.sums;
        Some(Estimate { count: name.count, time_us, covered_us, energy_j, error_j, method })
    }

    fn method(&self, name: &NameSlot) -> Method {
        if name.sums.covered_us <= 0 {
            Method::Extrapolated
        } else if !(self.sensor.is_measured() || name.fitted_s > 0.0) || name.blurred_us > name.sums.covered_us {
            Method::Integrated
        } else if f64::from(name.fitted_s) > 0.5 * seconds(name.sums.covered_us) {
            Method::Fitted
        } else {
            Method::Deconvolved
        }
    }
}
