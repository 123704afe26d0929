//! How a sensor's samples follow the true power.

use super::math::{self, square};

/// No sensor is refreshed less often than this.
pub(super) const REFRESH_US: i32 = 100_000;

const MIN_WIDTH_US: i32 = 1_000;
/// The greatest width, and the greatest delay.
const MAX_US: i32 = 2_000_000;

/// The shape of a sensor's [`Response`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Filter {
    /// A first-order low-pass filter, whose width is its time constant.
    LowPass,
    /// The mean over a window.
    MovingAverage,
}

/// A model of a sensor: each sample is the true power behind a filter, and is stamped some time after it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Response {
    /// The shape of the filter.
    pub filter: Filter,
    /// Its time constant, or the length of its window.
    pub width_us: i32,
    /// The time from a reading to its stamp. It includes any offset between the clocks of the samples and the marks.
    pub delay_us: i32,
    /// The range over which that time varies. It is widest when a value is polled.
    pub(super) jitter_us: i32,
}

impl Response {
    /// The response that is later by `delay_us`, and wider by the share `widening`.
    pub(super) fn moved(self, delay_us: f32, widening: f32) -> Self {
        let width_us = (self.width_us as f32 * (1.0 + widening)) as i32;
        Self {
            width_us: width_us.clamp(MIN_WIDTH_US, MAX_US),
            delay_us: (self.delay_us + delay_us as i32).clamp(-MAX_US, MAX_US),
            ..self
        }
    }

    /// Whether the two have one shape, and both their widths and their delays differ by less than `share` of a width.
    pub(super) fn is_near(self, other: Self, share: f32) -> bool {
        let apart_us = (self.width_us - other.width_us).abs().max((self.delay_us - other.delay_us).abs());
        self.filter == other.filter && (apart_us as f32) < share * self.width_us.min(other.width_us) as f32
    }

    /// The mean age of the power in a reading.
    pub(super) fn lag_us(self) -> f32 {
        self.width_us as f32 * if self.filter == Filter::LowPass { 1.0 } else { 0.5 }
    }

    /// The time from the newest power that may count in a sample to its stamp.
    pub(super) fn least_delay_us(self) -> i32 {
        self.delay_us - self.blur_us() / 2
    }

    /// The range of delays that is averaged over. Polls that keep step with the sensor have less jitter than they might,
    /// so a narrow response must stay possible.
    pub(super) fn blur_us(self) -> i32 {
        self.jitter_us.min(self.width_us)
    }
}

/// The weight that a [`Response`] gives to power by its age, which counts from the newest power that may count.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    filter: Filter,
    widths_per_us: f32,
    /// The blur, in widths.
    blur: f32,
}

impl Kernel {
    pub(super) fn new(response: Response) -> Self {
        let widths_per_us = 1.0 / response.width_us as f32;
        Self { filter: response.filter, widths_per_us, blur: response.blur_us() as f32 * widths_per_us }
    }

    /// The share of a sample that comes from power older than `age_us`.
    pub(super) fn share_older(self, age_us: i32) -> f32 {
        // The mean of `x` cut off at 0, as jitter takes up to the blur from it.
        let ramp = |x: f32| if x < self.blur { square(x.max(0.0)) / (2.0 * self.blur) } else { x - 0.5 * self.blur };
        let age = age_us as f32 * self.widths_per_us;
        match self.filter {
            _ if age_us <= 0 => 1.0,
            Filter::LowPass => math::exp(-ramp(age)),
            Filter::MovingAverage => 1.0 - ramp(age) + ramp(age - 1.0),
        }
    }

    /// The share of a sample that is left in the one `elapsed_us` later.
    pub(super) fn decay(self, elapsed_us: i32) -> f32 {
        if self.filter == Filter::LowPass { math::exp(-elapsed_us as f32 * self.widths_per_us) } else { 0.0 }
    }
}
