//! Learns the sensor's response from the run.
//!
//! Gauss-Newton steps find the best response nearby. A search over the prior's candidates finds one that lies further
//! off, and tells how much the energies would differ under the responses that the data cannot rule out.

use super::math::{self, set_bits, square};
use super::regression::Regression;
use super::response::Response;
use super::set::Rivals;

/// The response has converged when a step moves it by less than this share of its width.
const CONVERGED: f32 = 0.04;
const MAX_STEPS: usize = 6;
/// A candidate whose log weight is this far under the best is ruled out. All are tried afresh once in this many fits.
const RULED_OUT: f32 = 9.0;
const RETRY_FITS: u8 = 32;
/// Where the data leave more candidates open than this, a fit tries a sample of them.
const SAMPLE_SIZE: u32 = 8;
/// Responses within these shares of a width count as the same, and as alike.
const SAME: f32 = 0.06;
const ALIKE: f32 = 0.5;
/// A response is identified when the logarithm of its width has a smaller standard deviation than this,
const IDENTIFIED_SPREAD: f32 = 0.2;
/// and than this share of the prior's scale,
const NARROWED: f32 = 0.75;
/// and when the candidates that are unlike it have less than this share of the weight.
const IDENTIFIED_DOUBT: f32 = 0.2;

/// What the fits so far have found of the sensor.
#[derive(Debug)]
pub(super) struct Knowledge {
    /// The response of the latest fit.
    pub(super) latest: Option<Response>,
    /// The latest one that the data told clearly.
    pub(super) identified: Option<Response>,
    /// A bit for each candidate that is no longer tried.
    ruled_out: u64,
    /// The fits since all were tried.
    fits: u8,
}

impl Knowledge {
    pub(super) const NONE: Self = Self { latest: None, identified: None, ruled_out: 0, fits: 0 };

    /// Brings `regression` to the most probable response, powers and noise.
    pub(super) fn learn(&mut self, regression: &mut Regression<'_>) {
        if self.fits == 0 {
            self.ruled_out = 0;
        }
        converge(regression, self.identified.or(self.latest).unwrap_or(regression.prior.usual));
        let mut found = self.search(regression);
        if let Some(better) = found.better {
            converge(regression, better);
            found = self.search(regression);
        }
        regression.learn_spreads();
        regression.improve();
        self.latest = Some(regression.response);
        let spread = IDENTIFIED_SPREAD.min(NARROWED * regression.prior.scales[1]);
        if found.doubt < IDENTIFIED_DOUBT && regression.width_variance() < square(spread) {
            self.identified = self.latest;
        }
        self.fits = (self.fits + 1) % RETRY_FITS;
    }

    /// Weighs a sample of the open candidates. If that rules one out, the data can tell them apart, and all are weighed.
    fn search(&mut self, regression: &mut Regression<'_>) -> Found {
        let open = (regression.prior.candidates() & !self.ruled_out).count_ones();
        let mut stride = if self.fits == 0 { 1 } else { open.div_ceil(SAMPLE_SIZE).max(1) };
        loop {
            let ruled_out = self.ruled_out;
            let found = self.weigh(regression, stride);
            if stride == 1 || self.ruled_out == ruled_out {
                return found;
            }
            stride = 1;
        }
    }

    /// Weighs one in `stride` of the open candidates against the current response, and notes in each set what they make
    /// of its power.
    #[cfg_attr(target_os = "none", inline(never))]
    fn weigh(&mut self, regression: &mut Regression<'_>, stride: u32) -> Found {
        let (current, open) = (regression.response, regression.prior.candidates() & !self.ruled_out);
        let mut found = Found { better: None, doubt: 0.0 };
        regression.sets.iter_mut().for_each(|set| set.rivals = Rivals::default());
        let mut least = None;
        // The weight so far, in units of the greatest.
        let mut total = 1.0;
        for (turn, index) in (u32::from(self.fits)..).zip(set_bits(open)) {
            let is_due = turn.checked_rem(stride) == Some(0);
            let Some(candidate) = regression.prior.candidate(index).filter(|it| is_due && !it.is_near(current, SAME))
            else {
                continue;
            };
            let least = least.get_or_insert_with(|| {
                let costs = Costs::of(regression, current);
                regression.for_each_step(&mut |set, _, variance| set.rivals = Rivals::new(variance));
                costs
            });
            let costs = Costs::of(regression, candidate);
            if costs.full < least.full {
                least.full = costs.full;
                found.better = Some(candidate);
            }
            if costs.tempered > least.tempered + RULED_OUT {
                self.ruled_out |= 1_u64.wrapping_shl(index as u32);
                continue;
            }
            total *= math::exp((costs.tempered - least.tempered).min(0.0));
            least.tempered = least.tempered.min(costs.tempered);
            let weight = stride as f32 * math::exp(least.tempered - costs.tempered);
            total += weight;
            let share = weight / total;
            found.doubt += share * (f32::from(!candidate.is_near(current, ALIKE)) - found.doubt);
            regression.for_each_step(&mut |set, step_w, variance| set.rivals.add(share, step_w, variance));
        }
        found
    }
}

fn converge(regression: &mut Regression<'_>, start: Response) {
    regression.adopt(start);
    regression.reweigh();
    for _ in 0..MAX_STEPS {
        let size = regression.improve();
        regression.reweigh();
        if size < CONVERGED {
            break;
        }
    }
}

struct Found {
    /// The most probable candidate, if it beats the current response.
    better: Option<Response>,
    /// The share of the weight that the candidates have which are unlike the current response.
    doubt: f32,
}

/// Minus the logarithms of a response's probability, and of its weight.
struct Costs {
    full: f32,
    tempered: f32,
}

impl Costs {
    fn of(regression: &mut Regression<'_>, response: Response) -> Self {
        let (evidence, prior) = (regression.try_response(response), regression.prior.cost(response));
        Self { full: evidence + prior, tempered: regression.prior.tempering * evidence + prior }
    }
}
