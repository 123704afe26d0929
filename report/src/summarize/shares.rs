//! Splits a GPU's energy among its processes, at each time by their use of the SMs then.

use std::collections::{BTreeMap, HashMap, VecDeque};

use gpulse_core::stats::{Segment, Span};
use gpulse_core::{MILLISECOND, SECOND, Time, Watermark};

/// The driver measures utilisation no more finely than this.
const BUCKET_US: i64 = 200 * MILLISECOND;
/// By this long after a time, its power and every process's use of it have come.
const SETTLED_AFTER_US: i64 = Watermark::MAX_LAG_US + 5 * SECOND;
/// A sample of SM use reaches back no further than this.
const MAX_REACH_US: i64 = 120 * SECOND;
/// Only a stream whose time runs back has more buckets or uses than these.
const MAX_BUCKETS: usize = 4096;
const MAX_USES: usize = 1 << 18;

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    energy_mj: f64,
    /// The SM use of all processes, integrated over the bucket.
    sm_use: f64,
}

/// The energy of a time in which no process used the SMs is nobody's.
#[derive(Debug, Default)]
pub(super) struct EnergyShares {
    buckets: BTreeMap<i64, Bucket>,
    /// SM use that has not been settled, with the position of its process.
    uses: VecDeque<(usize, Segment)>,
    /// By the position of the process.
    settled_mj: HashMap<usize, f64>,
}

impl EnergyShares {
    #[inline]
    pub(super) fn add_power(&mut self, power: &Segment) {
        self.spread(power, |bucket, area| bucket.energy_mj += area / 1e6);
    }

    pub(super) fn add_sm_use(&mut self, process: usize, sm_use: Segment) {
        if sm_use.first.min(sm_use.last) >= 0 && sm_use.area() > 0.0 {
            self.spread(&sm_use, |bucket, area| bucket.sm_use += area);
            self.uses.push_back((process, sm_use));
        }
    }

    #[inline]
    fn spread(&mut self, segment: &Segment, add: impl Fn(&mut Bucket, f64)) {
        let before = self.buckets.len();
        for (number, area) in areas(segment) {
            add(self.buckets.entry(number).or_default(), area);
        }
        if self.buckets.len() > MAX_BUCKETS || self.uses.len() > MAX_USES {
            self.finish();
        } else if self.buckets.len() > before {
            self.settle_before(segment.span.end.plus(-SETTLED_AFTER_US));
        }
    }

    fn settle_before(&mut self, time: Time) {
        while let Some((process, sm_use)) = self.uses.pop_front_if(|(_, sm_use)| sm_use.span.end < time) {
            let share = |(number, area)| {
                let bucket = self.buckets.get(&number).filter(|bucket| bucket.sm_use > 0.0)?;
                Some(bucket.energy_mj * area / bucket.sm_use)
            };
            *self.settled_mj.entry(process).or_default() += areas(&sm_use).filter_map(share).sum::<f64>();
        }
        while let Some(oldest) = self.buckets.first_entry().filter(|old| *old.key() < number(time.plus(-MAX_REACH_US)))
        {
            oldest.remove();
        }
    }

    /// Takes all the power so far as lead.
    pub(super) fn forget_lead(&mut self) {
        self.buckets.values_mut().for_each(|bucket| bucket.energy_mj = 0.0);
    }

    /// Settles all that waits.
    pub(super) fn finish(&mut self) {
        self.settle_before(Time::MAX);
        self.buckets.clear();
        self.uses = VecDeque::new();
    }

    /// The millijoules of the process at this position, if it ever used the SMs.
    pub(super) fn of(&self, process: usize) -> Option<f64> {
        self.settled_mj.get(&process).copied()
    }
}

fn number(time: Time) -> i64 {
    time.as_us().div_euclid(BUCKET_US)
}

/// Each bucket that a segment lies in, with its area there.
#[inline]
fn areas(segment: &Segment) -> impl Iterator<Item = (i64, f64)> {
    let start = segment.span.start.max(segment.span.end.plus(-MAX_REACH_US));
    (number(start)..=number(segment.span.end)).filter_map(|number| {
        let start = Time::from_us(number * BUCKET_US);
        Some((number, segment.within(Span { start, end: start.plus(BUCKET_US) })?.area()))
    })
}
