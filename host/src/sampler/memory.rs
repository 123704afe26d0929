//! Reads memory faster while it is rising, so that the peak is seen of a job that is about to run out.

use gpulse_core::{MILLISECOND, Metric, MetricSet, SECOND, Time};

pub(super) const METRICS: MetricSet = MetricSet::of(&[Metric::MEM_USED, Metric::MEM_FREE, Metric::PROCESS_MEM_USED]);

const FAST_PERIOD_US: i64 = 100 * MILLISECOND;
/// How long the fast reads go on after the last rise.
const HOLD_US: i64 = SECOND;
/// Only a new high by this much is a rise. So the fast reads end, even for a job that frees and allocates for ever.
const RISE_BYTES: i64 = 64 << 20;

/// Says when one GPU's memory is to be read between its usual ticks.
#[derive(Clone, Copy, Debug)]
pub(super) struct RisingMemory {
    high: Option<i64>,
    rose_at: Time,
    next_read: Time,
}

impl RisingMemory {
    pub(super) const fn new() -> Self {
        Self { high: None, rose_at: Time::MIN, next_read: Time::MAX }
    }

    pub(super) fn next_read(&self) -> Time {
        self.next_read
    }

    /// Takes what a read of the memory in use gave.
    pub(super) fn observe(&mut self, now: Time, used: Option<i64>) {
        if let Some(used) = used
            && used.saturating_sub(*self.high.get_or_insert(used)) >= RISE_BYTES
        {
            self.high = Some(used);
            self.rose_at = now;
        }
        self.next_read = if now < self.rose_at.plus(HOLD_US) { now.plus(FAST_PERIOD_US) } else { Time::MAX };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fast_reads_follow_a_new_high_for_a_second() {
        let mut memory = RisingMemory::new();
        let mut next_ms = |now_ms: i64, gibibytes: Option<i64>| {
            memory.observe(Time::from_us(now_ms * MILLISECOND), gibibytes.map(|gibibytes| gibibytes << 30));
            Some(memory.next_read()).filter(|&time| time < Time::MAX).map(|time| time.as_us() / MILLISECOND)
        };
        assert_eq!(next_ms(0, Some(2)), None, "what was there at the start is no rise");
        assert_eq!(next_ms(1000, Some(5)), Some(1100));
        assert_eq!(next_ms(1900, None), Some(2000));
        assert_eq!(next_ms(2000, Some(1)), None);
        assert_eq!(next_ms(3000, Some(5)), None, "it has been as high before");
        assert_eq!(next_ms(4000, Some(6)), Some(4100));
    }
}
