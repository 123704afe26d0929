//! Splits a GPU's energy among those who claim it: processes, or the accounts that they are charged to.

use std::collections::{BTreeMap, VecDeque};

use gpulse_core::stats::{Segment, Span};
use gpulse_core::{MILLISECOND, SECOND, Time, Watermark};

/// The driver measures utilisation no more finely than this.
const BUCKET_US: i64 = 200 * MILLISECOND;
/// By this long after a time, its power and every process's use of it have come.
const SETTLED_AFTER_US: i64 = Watermark::MAX_LAG_US + 5 * SECOND;
/// A sample of SM use reaches back no further than this.
const MAX_REACH_US: i64 = 120 * SECOND;
/// Only a stream whose time runs back has more buckets or claims than these.
const MAX_BUCKETS: usize = 4096;
const MAX_CLAIMS: usize = 1 << 18;

/// A reason for a share in the energy of a time. Only the first kind that anyone has then counts, in proportion.
#[derive(Clone, Copy, Debug)]
pub(super) enum Claim {
    SmUse,
    Memory,
}

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    /// What has not been given out.
    energy_mj: f64,
    /// For each kind, the claims that have not been settled, integrated over the bucket.
    claimed: [f64; 2],
}

impl Bucket {
    /// Settles one claim, and returns its millijoules. No more is given out than there is, however late a claim comes.
    fn settle(&mut self, kind: Claim, area: f64) -> f64 {
        let (stronger, claimed) = self.claimed.split_at_mut(kind as usize);
        let is_outranked = stronger.iter().any(|&claimed| claimed > 0.0);
        let share = if is_outranked || area <= 0.0 { 0.0 } else { area / claimed[0].max(area) };
        claimed[0] -= area;
        let millijoules = self.energy_mj * share;
        self.energy_mj -= millijoules;
        millijoules
    }
}

/// The energy of a time that has no claim is nobody's.
#[derive(Debug, Default)]
pub(super) struct EnergyShares {
    buckets: BTreeMap<i64, Bucket>,
    /// The times of the bucket in which the latest power ended, and the area that has yet to be added to it.
    open: (Span, f64),
    /// Those that have not been settled, each with the number of its claimant.
    claims: VecDeque<(usize, Claim, Segment)>,
    /// By the number of the claimant.
    settled_mj: BTreeMap<usize, f64>,
}

impl EnergyShares {
    #[inline]
    pub(super) fn add_power(&mut self, power: &Segment) {
        if self.open.0.start <= power.span.start && power.span.end <= self.open.0.end {
            self.open.1 += power.area();
        } else {
            self.close_bucket();
            self.spread(power, |bucket, area| bucket.energy_mj += area / 1e6);
            self.open.0 = span_of(number(power.span.end));
        }
    }

    fn close_bucket(&mut self) {
        let (span, area) = std::mem::take(&mut self.open);
        if area != 0.0 {
            self.buckets.entry(number(span.start)).or_default().energy_mj += area / 1e6;
        }
    }

    pub(super) fn claim(&mut self, claimant: usize, kind: Claim, amount: Segment) {
        if amount.first.min(amount.last) >= 0 && amount.area() > 0.0 {
            self.spread(&amount, |bucket, area| bucket.claimed[kind as usize] += area);
            self.claims.push_back((claimant, kind, amount));
        }
    }

    #[inline]
    fn spread(&mut self, segment: &Segment, add: impl Fn(&mut Bucket, f64)) {
        let before = self.buckets.len();
        for (number, area) in areas(segment) {
            add(self.buckets.entry(number).or_default(), area);
        }
        if self.buckets.len() > MAX_BUCKETS || self.claims.len() > MAX_CLAIMS {
            self.finish();
        } else if self.buckets.len() > before {
            self.settle_before(segment.span.end.plus(-SETTLED_AFTER_US));
        }
    }

    fn settle_before(&mut self, time: Time) {
        self.close_bucket();
        let settled = self.claims.iter().take_while(|(.., amount)| amount.span.end < time).count();
        for (claimant, kind, amount) in self.claims.drain(..settled) {
            let share = |(number, area)| Some(self.buckets.get_mut(&number)?.settle(kind, area));
            *self.settled_mj.entry(claimant).or_default() += areas(&amount).filter_map(share).sum::<f64>();
        }
        while let Some(oldest) = self.buckets.first_entry().filter(|old| *old.key() < number(time.plus(-MAX_REACH_US)))
        {
            oldest.remove();
        }
    }

    /// Takes all the power so far as lead.
    pub(super) fn forget_lead(&mut self) {
        self.close_bucket();
        self.buckets.values_mut().for_each(|bucket| bucket.energy_mj = 0.0);
    }

    /// Settles all that waits.
    pub(super) fn finish(&mut self) {
        self.settle_before(Time::MAX);
        self.buckets.clear();
        self.claims = VecDeque::new();
    }

    /// Moves the numbers of the claimants up, once all is settled.
    pub(super) fn renumber(&mut self, offset: usize) {
        self.settled_mj = self.all().map(|(claimant, millijoules)| (claimant + offset, millijoules)).collect();
    }

    /// The millijoules of a claimant, if it ever had a claim.
    pub(super) fn of(&self, claimant: usize) -> Option<f64> {
        self.settled_mj.get(&claimant).copied()
    }

    /// Each claimant, and its millijoules.
    pub(super) fn all(&self) -> impl Iterator<Item = (usize, f64)> + '_ {
        self.settled_mj.iter().map(|(&claimant, &millijoules)| (claimant, millijoules))
    }
}

fn number(time: Time) -> i64 {
    time.as_us().div_euclid(BUCKET_US)
}

fn span_of(number: i64) -> Span {
    let start = Time::from_us(number.saturating_mul(BUCKET_US));
    Span { start, end: start.plus(BUCKET_US) }
}

/// Each bucket that a segment lies in, with its area there.
#[inline]
fn areas(segment: &Segment) -> impl Iterator<Item = (i64, f64)> {
    let start = segment.span.start.max(segment.span.end.plus(-MAX_REACH_US));
    (number(start)..=number(segment.span.end))
        .filter_map(|number| Some((number, segment.within(span_of(number))?.area())))
}
