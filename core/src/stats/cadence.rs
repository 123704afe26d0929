use crate::SECOND;

/// Learns how often a series is sampled, so as to tell a gap from an ordinary interval.
///
/// An interval is a gap if it is over [`MIN_GAP_US`](Self::MIN_GAP_US) and over five times the usual one. When such an
/// interval comes again at once, the series has slowed down, and it becomes the usual one.
///
/// ```
/// use gpulse_core::{SECOND, stats::Cadence};
///
/// let mut cadence = Cadence::new();
/// let gaps = [1, 1, 600, 1, 1, 60, 60, 60].map(|seconds| cadence.is_gap(seconds * SECOND));
/// assert_eq!(gaps, [false, false, true, false, false, true, false, false]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cadence {
    /// A moving mean of the intervals; 0 before the first.
    usual_us: i64,
    /// The latest gap, negated once an ordinary interval has followed it, and 0 after two.
    recent_gap_us: i64,
}

impl Cadence {
    /// No interval up to this long is ever a gap.
    pub const MIN_GAP_US: i64 = 5 * SECOND;
    /// The limit while there is nothing to compare with. It lets through a log that is written every ten minutes.
    const FIRST_LIMIT_US: i64 = 660 * SECOND;
    const TOLERANCE: i64 = 5;

    /// A cadence that has seen no interval.
    pub const fn new() -> Self {
        Self { usual_us: 0, recent_gap_us: 0 }
    }

    /// The longest that the next interval can be without being a gap.
    #[inline]
    pub fn limit_us(&self) -> i64 {
        match self.usual_us {
            0 => Self::FIRST_LIMIT_US,
            usual_us => usual_us.saturating_mul(Self::TOLERANCE).max(Self::MIN_GAP_US),
        }
    }

    /// Takes the interval between two samples, and says whether it is a gap. One that is not positive is ignored.
    #[inline]
    pub fn is_gap(&mut self, interval_us: i64) -> bool {
        if interval_us <= 0 {
            return false;
        }
        if self.usual_us == 0 || interval_us > Self::MIN_GAP_US && interval_us > self.limit_us() {
            return self.is_unusual_a_gap(interval_us);
        }
        self.take_usual(interval_us);
        false
    }

    /// Takes an interval, if it is positive and too short ever to be a gap, and is not the first.
    #[inline]
    pub(super) fn take_short(&mut self, interval_us: i64) -> bool {
        let is_short = self.usual_us != 0 && (1..=Self::MIN_GAP_US).contains(&interval_us);
        if is_short {
            self.take_usual(interval_us);
        }
        is_short
    }

    #[inline]
    fn take_usual(&mut self, interval_us: i64) {
        self.usual_us += (interval_us - self.usual_us) >> 2;
        // One short interval between two long ones is forgiven: two writers may share a log, slightly out of step.
        self.recent_gap_us = -self.recent_gap_us.max(0);
    }

    #[cold]
    fn is_unusual_a_gap(&mut self, interval_us: i64) -> bool {
        let repeats = (interval_us - self.recent_gap_us.abs()).abs() <= interval_us >> 2;
        let is_gap = interval_us > self.limit_us() && !repeats;
        if is_gap {
            self.recent_gap_us = interval_us;
        } else {
            *self = Self { usual_us: interval_us, recent_gap_us: 0 };
        }
        is_gap
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MILLISECOND;

    /// The indices of the gaps among intervals given in milliseconds.
    fn gaps(intervals_ms: &[i64]) -> Vec<usize> {
        let mut cadence = Cadence::new();
        (0..intervals_ms.len()).filter(|&at| cadence.is_gap(intervals_ms[at] * MILLISECOND)).collect()
    }

    #[test]
    fn a_stall_of_a_fast_series_is_bridged_up_to_five_seconds() {
        assert_eq!(gaps(&[20, 20, 4_900, 20, 20, 20, 20, 5_100, 20]), [7]);
    }

    #[test]
    fn a_slow_series_has_no_gaps_until_it_misses_several_samples() {
        assert_eq!(gaps(&[60_000, 60_000, 120_000, 60_000, 900_000, 60_000]), [4]);
    }

    #[test]
    fn an_hourly_series_loses_only_its_first_interval() {
        assert_eq!(gaps(&[3_600_000; 4]), [0]);
    }

    #[test]
    fn equal_gaps_between_short_runs_stay_gaps() {
        assert_eq!(gaps(&[1_000, 1_000, 600_000, 1_000, 1_000, 600_000, 1_000]), [2, 5]);
    }

    #[test]
    fn two_writers_out_of_step_are_one_cadence() {
        assert_eq!(gaps(&[5, 60_000, 5, 60_000, 5, 60_000, 5, 60_000, 0, 60_000]), [1]);
    }

    #[test]
    fn extreme_intervals_do_not_overflow() {
        let mut cadence = Cadence::new();
        let gaps = [1, i64::MAX, i64::MIN, i64::MAX, 1, i64::MAX].map(|us| cadence.is_gap(us));
        assert_eq!(gaps, [false, true, false, false, false, false]);
    }
}
