//! When a GPU's memory was at its peak, and whether it was still rising.

use gpulse_core::Time;

use crate::numbers::seconds;
use crate::summary::MemoryPeak;

/// A smaller gain is an allocator's noise.
const RISE_BYTES: i64 = 256 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct PeakMemory {
    bytes: i64,
    /// When it was first reached, and the longer of the intervals beside that sample.
    pub(super) time: Time,
    interval_us: i64,
    latest: Time,
    /// The level of the latest rise, and its time.
    risen_to: i64,
    rose_at: Option<Time>,
    /// The latest time at which memory was within a twentieth of the peak.
    high_at: Time,
}

impl PeakMemory {
    pub(super) fn new(time: Time, bytes: i64) -> Self {
        Self { bytes, time, interval_us: 0, latest: time, risen_to: bytes, rose_at: None, high_at: time }
    }

    #[inline]
    pub(super) fn add(&mut self, time: Time, bytes: i64) {
        let before = std::mem::replace(&mut self.latest, time);
        if bytes > self.bytes || bytes == self.bytes && time < self.time {
            self.bytes = bytes;
            self.time = time;
            self.interval_us = time.since(before).max(0);
        } else if before == self.time {
            self.interval_us = self.interval_us.max(time.since(before));
        }
        if bytes.saturating_sub(self.risen_to) >= RISE_BYTES {
            self.risen_to = bytes;
            self.rose_at = Some(time);
        }
        if bytes >= self.bytes - self.bytes / 20 {
            self.high_at = self.high_at.max(time);
        }
    }

    /// `start` is that of the whole input, and `is_dated` whether its times are real.
    pub(super) fn summary(&self, start: Time, is_dated: bool, phase: Option<&str>) -> MemoryPeak {
        MemoryPeak {
            time_us: is_dated.then(|| self.time.as_us()),
            after_s: seconds(self.time.since(start)),
            phase: phase.map(str::to_owned),
            interval_s: (self.interval_us > 0).then(|| seconds(self.interval_us)),
            rose_at: self.rose_at,
            high_at: self.high_at,
        }
    }
}
