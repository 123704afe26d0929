use core::fmt;
use core::ops::{BitAnd, BitOr, Sub};

use crate::metric::{Kind, Metric, TABLE};

/// A set of the metrics in [`Metric::table`]. Other metrics are never members.
///
/// ```
/// use gpulse_core::{Metric, MetricSet};
///
/// let set = MetricSet::of(&[Metric::FAN, Metric::POWER]);
/// assert!(set.contains(Metric::POWER));
/// assert!((set - MetricSet::PROCESS).iter().eq([Metric::POWER, Metric::FAN]));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct MetricSet(u64);

impl Metric {
    /// How its values combine. One that has no row is taken for a gauge.
    ///
    /// Asking this, and not [`info`](Metric::info), keeps the table out of firmware.
    pub(crate) const fn kind(self) -> Kind {
        match self {
            _ if MetricSet::COUNTERS.contains(self) => Kind::Counter,
            _ if MetricSet::FLAGS.contains(self) => Kind::Flags,
            _ => Kind::Gauge,
        }
    }
}

impl MetricSet {
    /// No metric.
    pub const EMPTY: Self = Self(0);
    /// Every metric in the table.
    pub const ALL: Self = Self(u64::MAX >> (u64::BITS as usize - TABLE.len()));
    /// The metrics of a process.
    pub const PROCESS: Self = Self::of(&[Metric::PROCESS_MEM_USED, Metric::PROCESS_SM_UTIL, Metric::PROCESS_MEM_UTIL]);
    pub(crate) const COUNTERS: Self = Self::of_kind(Kind::Counter);
    pub(crate) const FLAGS: Self = Self::of_kind(Kind::Flags);

    const fn of_kind(kind: Kind) -> Self {
        let (mut set, mut id) = (Self::EMPTY, 0);
        while id < TABLE.len() {
            if TABLE[id].kind as u8 == kind as u8 {
                set.insert(Metric::from_id(id as u16));
            }
            id += 1;
        }
        set
    }

    /// The set of these metrics.
    pub const fn of(mut metrics: &[Metric]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = metrics {
            bits |= bit(*first);
            metrics = rest;
        }
        Self(bits)
    }

    /// Adds a metric.
    pub const fn insert(&mut self, metric: Metric) {
        self.0 |= bit(metric);
    }

    /// Takes a metric out.
    pub const fn remove(&mut self, metric: Metric) {
        self.0 &= !bit(metric);
    }

    /// Whether the metric is a member.
    pub const fn contains(self, metric: Metric) -> bool {
        self.0 & bit(metric) != 0
    }

    /// Whether the two sets share a member.
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether there are no members.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The members, in order of id.
    pub fn iter(self) -> impl Iterator<Item = Metric> + Clone {
        let mut bits = self.0;
        core::iter::from_fn(move || {
            let lowest = (bits != 0).then(|| Metric::from_id(bits.trailing_zeros() as u16));
            bits &= bits.wrapping_sub(1);
            lowest
        })
    }
}

const fn bit(metric: Metric) -> u64 {
    if (metric.id() as usize) < TABLE.len() { 1 << metric.id() } else { 0 }
}

impl FromIterator<Metric> for MetricSet {
    fn from_iter<I: IntoIterator<Item = Metric>>(metrics: I) -> Self {
        Self(metrics.into_iter().fold(0, |bits, metric| bits | bit(metric)))
    }
}

impl BitOr for MetricSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for MetricSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for MetricSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Debug for MetricSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
