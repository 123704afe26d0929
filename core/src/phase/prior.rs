//! What is believed of a sensor's response before the run is seen.

use super::math::{self, square};
use super::response::Filter::{LowPass, MovingAverage};
use super::response::{Filter, REFRESH_US, Response};

/// The degrees of freedom of the priors. Their tails are long, so that enough data can overrule them.
const FREEDOM: f32 = 4.0;

/// The range of a buffered sample's delay.
const STAMP_JITTER_US: i32 = 1_500;

/// The windows span those that are published for instant power.
const BUFFER_FILTERS: &[(Filter, i16)] = &[
    (LowPass, 6),
    (LowPass, 9),
    (LowPass, 13),
    (LowPass, 18),
    (LowPass, 27),
    (LowPass, 45),
    (MovingAverage, 10),
    (MovingAverage, 17),
    (MovingAverage, 25),
    (MovingAverage, 35),
    (MovingAverage, 50),
    (MovingAverage, 100),
];
const INSTANT_FILTERS: &[(Filter, i16)] =
    &[(MovingAverage, 12), (MovingAverage, 25), (MovingAverage, 50), (MovingAverage, 100)];
/// `power.draw` is the instant power on older GPUs, and a mean over a second on newer ones.
const AVERAGED_FILTERS: &[(Filter, i16)] =
    &[(MovingAverage, 12), (MovingAverage, 25), (MovingAverage, 50), (MovingAverage, 100), (MovingAverage, 1000)];

/// Independent Student distributions for the delay and for the logarithm of the width, and where to search.
#[derive(Clone, Copy, Debug)]
pub(super) struct Prior {
    /// The centre of both.
    pub(super) usual: Response,
    /// Their scales.
    pub(super) scales: [f32; 2],
    /// How much the evidence counts in weighing responses. Slices mimic a wrong response well, so it counts the less,
    /// the less is known of the filter.
    pub(super) tempering: f32,
    /// The search tries each of these filters, with its width in milliseconds,
    filters: &'static [(Filter, i16)],
    /// at the usual delay plus each of these numbers of thirds of its scale.
    delays: &'static [i8],
}

impl Prior {
    /// The driver's buffer on an H100 or H200, as measured. The other delays stand for marks that are off its clock.
    pub(super) const HOPPER: Self = Self {
        usual: Response { filter: LowPass, width_us: 13_000, delay_us: 3_500, jitter_us: STAMP_JITTER_US },
        scales: [600.0, 0.05],
        tempering: 0.5,
        filters: &[(LowPass, 13)],
        delays: &[-25, -15, -7, 0, 7, 15, 25],
    };

    /// The driver's buffer on any other GPU.
    pub(super) const BUFFERED: Self = Self {
        usual: Response { filter: MovingAverage, width_us: 25_000, delay_us: 3_000, jitter_us: STAMP_JITTER_US },
        scales: [3_000.0, 1.0],
        tempering: 0.2,
        filters: BUFFER_FILTERS,
        delays: &[-3, -1, 1, 3, 6],
    };

    /// Power that is polled each `spacing_us`. A new value is up to that old when it is first seen.
    pub(super) fn polled(spacing_us: i32, is_instant: bool) -> Self {
        let (buffered, jitter_us) = (Self::BUFFERED, spacing_us.clamp(STAMP_JITTER_US, REFRESH_US));
        let delay_us = buffered.usual.delay_us + jitter_us / 2;
        let (width_us, width_scale, filters) =
            if is_instant { (40_000, 1.0, INSTANT_FILTERS) } else { (200_000, 2.0, AVERAGED_FILTERS) };
        Self {
            usual: Response { filter: MovingAverage, width_us, delay_us, jitter_us },
            scales: [buffered.scales[0] + 0.25 * jitter_us as f32, width_scale],
            filters,
            delays: &[-5, -3, -1, 0, 1, 3, 5],
            ..buffered
        }
    }

    /// A bit for each of the responses that a search tries. There are fewer than 64.
    pub(super) fn candidates(&self) -> u64 {
        1_u64.wrapping_shl((self.filters.len() * self.delays.len()) as u32) - 1
    }

    /// The one with this index.
    pub(super) fn candidate(&self, index: usize) -> Option<Response> {
        let &(filter, width_ms) = self.filters.get(index.checked_div(self.delays.len())?)?;
        let &thirds = self.delays.get(index.checked_rem(self.delays.len())?)?;
        let centre = Response { filter, width_us: 1000 * i32::from(width_ms), ..self.usual };
        Some(centre.moved(f32::from(thirds) * self.scales[0] / 3.0, 0.0))
    }

    /// How far the delay and the logarithm of the width are from the usual ones.
    pub(super) fn offsets(&self, response: Response) -> [f32; 2] {
        let ratio = response.lag_us() / self.usual.lag_us();
        [(response.delay_us - self.usual.delay_us) as f32, math::ln(ratio)]
    }

    /// Minus the logarithm of the density, but for a constant.
    pub(super) fn cost(&self, response: Response) -> f32 {
        let cost = |(offset, scale): (f32, f32)| math::ln(1.0 + square(offset / scale) / FREEDOM);
        0.5 * (FREEDOM + 1.0) * self.offsets(response).into_iter().zip(self.scales).map(cost).sum::<f32>()
    }

    /// The precision of the normal distribution that pulls as hard as the prior does at this offset.
    pub(super) fn precision(offset: f32, scale: f32) -> f32 {
        (FREEDOM + 1.0) / (FREEDOM * square(scale) + square(offset))
    }
}
