//! The driver's energy counter, compared with integrated power: to check the total, and to bridge a gap.

use gpulse_core::stats::{Counter, Gauge, Segment, Span};
use gpulse_core::{SECOND, Time};

/// With less of an interval uncovered than this, the counter's own steps of 100 ms would add more error than they mend.
const WORTH_BRIDGING_US: i64 = SECOND;

/// A reading of the counter, and how far power had been integrated by its time.
#[derive(Clone, Copy, Debug)]
struct Checkpoint {
    time: Time,
    counter: Counter,
    integrated_mj: f64,
    covered_us: i64,
}

/// Compares the counter with power over each interval between two of its readings.
#[derive(Clone, Debug, Default)]
pub(super) struct CounterCheck {
    counter: Counter,
    /// The time of the latest reading, until power, which comes late, has caught up with it.
    waiting: Option<Time>,
    settled: Option<Checkpoint>,
    /// Both sides of the comparison, over the intervals that power covers.
    pub(super) counter_mj: f64,
    pub(super) integrated_mj: f64,
    /// What the counter saw and power missed, over the other intervals.
    pub(super) bridged_mj: f64,
    pub(super) bridged_in_job_mj: f64,
}

impl CounterCheck {
    pub(super) fn push(&mut self, time: Time, total_mj: i64) {
        self.counter.push(Ok(total_mj));
        self.waiting = Some(time);
    }

    #[inline]
    pub(super) fn is_due(&self, time: Time) -> bool {
        self.waiting.is_some_and(|waiting| waiting <= time)
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// Closes the interval that ends at the latest reading. `latest` is the last segment in `power`, if it may reach
    /// past that reading.
    pub(super) fn settle(&mut self, power: &Gauge, latest: Option<&Segment>, job: Span) {
        let Some(time) = self.waiting.take() else { return };
        let beyond = latest.and_then(|segment| segment.within(Span { start: time, end: Time::MAX }));
        let now = Checkpoint {
            time,
            counter: self.counter,
            integrated_mj: power.integral().unwrap_or(0.0) - beyond.map_or(0.0, |part| part.area() / 1e6),
            covered_us: power.covered_us() - beyond.map_or(0, |part| part.span.duration_us()),
        };
        if let Some(before) = self.settled.replace(now) {
            self.compare(&before, &now, job);
        }
    }

    fn compare(&mut self, before: &Checkpoint, now: &Checkpoint, job: Span) {
        let interval = Span { start: before.time, end: now.time };
        let counted_mj = (now.counter.increase().unwrap_or(0) - before.counter.increase().unwrap_or(0)) as f64;
        let integrated_mj = now.integrated_mj - before.integrated_mj;
        let covered_us = now.covered_us - before.covered_us;
        if interval.duration_us() == 0 {
            return;
        }
        if covered_us <= 0 || interval.duration_us() - covered_us > WORTH_BRIDGING_US {
            let missed_mj = (counted_mj - integrated_mj).max(0.0);
            self.bridged_mj += missed_mj;
            self.bridged_in_job_mj +=
                missed_mj * interval.overlap(job).duration_us() as f64 / interval.duration_us() as f64;
        } else if now.counter.resets() == before.counter.resets() {
            self.counter_mj += counted_mj;
            self.integrated_mj += integrated_mj;
        }
    }

    /// Makes the next reading a first one: what the GPU did between two separate recordings belongs to neither.
    pub(super) fn interrupt(&mut self) {
        self.waiting = None;
        self.settled = None;
    }
}
