/// Percentiles of any number of values, from a histogram of `N` bins that widen to fit.
///
/// `N` is a power of two, at least 4, and a bin takes 12 bytes. An answer is always one of the values given. It is no
/// less than the true percentile, and above it by at most `2 * (max - min) / (N - 1)`. So it is exact when distinct
/// values lie further apart than that, as whole percents do in 256 bins.
///
/// ```
/// use gpulse_core::stats::Quantiles;
///
/// let mut utilisation = Quantiles::<256>::new();
/// (1..=100).for_each(|percent| utilisation.push(percent * 1000));
/// assert_eq!((utilisation.percentile(50), utilisation.percentile(95)), (Some(50_000), Some(95_000)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quantiles<const N: usize> {
    /// The bins form a ring: a value's index is `(value >> shift) % N`, so the range can grow without moving them.
    counts: [u32; N],
    /// The greatest value in each bin.
    tops: [i64; N],
    shift: u32,
    min: i64,
    max: i64,
}

impl<const N: usize> Quantiles<N> {
    /// The percentiles of no values.
    pub const fn new() -> Self {
        const { assert!(N >= 4 && N.is_power_of_two()) };
        Self { counts: [0; N], tops: [i64::MIN; N], shift: 0, min: i64::MAX, max: i64::MIN }
    }

    /// Adds a value. When a bin would reach 2^32, all are halved, so that older values count for less.
    #[inline]
    pub fn push(&mut self, value: i64) {
        if value < self.min || value > self.max {
            self.widen_to(value);
        }
        if self.add(value, 1) == u32::MAX {
            self.counts.iter_mut().for_each(|count| *count = count.div_ceil(2));
        }
    }

    /// Returns how many values the bin now holds.
    #[inline]
    fn add(&mut self, value: i64, count: u32) -> u32 {
        let index = self.index(value);
        let (Some(held), Some(top)) = (self.counts.get_mut(index), self.tops.get_mut(index)) else { return 0 };
        *held = held.saturating_add(count);
        *top = value.max(*top);
        *held
    }

    #[inline]
    fn index(&self, value: i64) -> usize {
        (value >> self.shift) as usize & (N - 1)
    }

    #[cold]
    fn widen_to(&mut self, value: i64) {
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        let before = self.shift;
        while (self.max >> self.shift).abs_diff(self.min >> self.shift) >= N as u64 {
            self.shift += 1;
        }
        if self.shift == before {
            return;
        }
        let counts = core::mem::replace(&mut self.counts, [0; N]);
        let tops = core::mem::replace(&mut self.tops, [i64::MIN; N]);
        for (&count, &top) in counts.iter().zip(&tops).filter(|&(&count, _)| count > 0) {
            self.add(top, count);
        }
    }

    /// How many values lie outside `range`. Those that share a bin with a greater one are judged by that.
    #[doc(hidden)]
    pub fn count_outside(&self, range: &core::ops::RangeInclusive<i64>) -> u64 {
        let bins = self.counts.iter().zip(&self.tops);
        bins.filter(|(_, top)| !range.contains(top)).map(|(&count, _)| u64::from(count)).sum()
    }

    /// The least value that `percent` of the values do not exceed; `None` if there are none.
    pub fn percentile(&self, percent: u8) -> Option<i64> {
        let total: u64 = self.counts.iter().copied().map(u64::from).sum();
        let wanted = total * u64::from(percent.min(100));
        let bins = self.counts.iter().zip(&self.tops);
        let lowest = self.index(self.min);
        let mut seen = 0;
        bins.clone().skip(lowest).chain(bins.take(lowest)).find_map(|(&count, &top)| {
            seen += u64::from(count);
            (count > 0 && seen * 100 >= wanted).then_some(top)
        })
    }
}

impl<const N: usize> Default for Quantiles<N> {
    fn default() -> Self {
        Self::new()
    }
}
