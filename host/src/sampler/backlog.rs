//! What is due to be read from one device, and how much of it to take at a time.
//!
//! A quick driver is asked for everything at once. A slow one is asked for one group of metrics at a time, in turn, so
//! that power can be drained in between. A metric that falls due again while it waits is read only once.

use gpulse_core::{MILLISECOND, Metric, MetricSet, SECOND, Time};

use crate::source::nvml::GPM_METRICS;

const POWER: MetricSet = MetricSet::of(&[Metric::POWER]);

/// The groups that matter most, in order. Metrics that share a call are together. Each other metric is a group alone.
const GROUPS: [MetricSet; 5] = [
    MetricSet::PROCESS,
    MetricSet::of(&[Metric::ENERGY, Metric::MODULE_ENERGY]),
    MetricSet::of(&[Metric::GPU_UTIL, Metric::MEM_UTIL]),
    MetricSet::of(&[Metric::MEM_USED, Metric::MEM_FREE, Metric::MEM_TOTAL, Metric::MEM_RESERVED]),
    GPM_METRICS,
];
/// Processes are listed in one turn of this many, since a job is charged only for the GPUs that it is seen on.
const PROCESS_TURNS: u32 = 4;

/// A driver is slow if it takes this long for each metric. An H100's most expensive call takes 20 ms.
const SLOW_US: i64 = 50 * MILLISECOND;
/// How long it then counts as slow.
const HOLD_US: i64 = 10 * SECOND;

/// Metrics to poll, and metrics to drain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Reads {
    pub(super) polled: MetricSet,
    pub(super) drained: MetricSet,
}

impl Reads {
    pub(super) fn metrics(self) -> MetricSet {
        self.polled | self.drained
    }
}

#[derive(Debug)]
pub(super) struct Backlog {
    /// Wanted metrics that the driver has yet to be asked about.
    pub(super) unprobed: MetricSet,
    due: Reads,
    /// The groups that have had their turn, since all last had.
    served: MetricSet,
    turns: u32,
    slow_until: Time,
}

impl Backlog {
    pub(super) fn new(unprobed: MetricSet) -> Self {
        Self { unprobed, due: Reads::default(), served: MetricSet::EMPTY, turns: 0, slow_until: Time::MIN }
    }

    /// The metrics that wait to be probed or read.
    pub(super) fn metrics(&self) -> MetricSet {
        self.unprobed | self.due.metrics()
    }

    pub(super) fn add(&mut self, reads: Reads) {
        self.due = Reads { polled: self.due.polled | reads.polled, drained: self.due.drained | reads.drained };
    }

    /// Takes out what is due of `metrics`.
    pub(super) fn take(&mut self, metrics: MetricSet) -> Reads {
        let Reads { polled, drained } = self.due;
        self.due = Reads { polled: polled - metrics, drained: drained - metrics };
        Reads { polled: polled & metrics, drained: drained & metrics }
    }

    /// Takes out the power that must not wait. Polled power can, while the driver is quick.
    pub(super) fn take_power(&mut self, now: Time) -> Reads {
        if now < self.slow_until {
            return self.take(POWER);
        }
        let drained = self.due.drained & POWER;
        self.due.drained = self.due.drained - POWER;
        Reads { polled: MetricSet::EMPTY, drained }
    }

    /// The metrics whose turn it is.
    pub(super) fn next_turn(&mut self, now: Time) -> MetricSet {
        if self.unprobed.is_empty() && now >= self.slow_until {
            return MetricSet::ALL;
        }
        let waiting = self.metrics();
        if (waiting - self.served).is_empty() {
            self.served = MetricSet::EMPTY;
        }
        if self.turns.is_multiple_of(PROCESS_TURNS) {
            self.served = self.served - MetricSet::PROCESS;
        }
        let group = first_group(waiting - self.served);
        self.served = self.served | group;
        self.turns = self.turns.wrapping_add(1);
        group
    }

    /// Notes how long the driver took over `metrics`.
    pub(super) fn note_duration(&mut self, metrics: MetricSet, start: Time, end: Time) {
        let took_us = end.since(start);
        if took_us >= SLOW_US && took_us >= SLOW_US * metrics.iter().count() as i64 {
            self.slow_until = end.plus(HOLD_US);
        }
    }
}

/// The group that matters most among those of `metrics`.
pub(super) fn first_group(metrics: MetricSet) -> MetricSet {
    GROUPS.into_iter().find(|group| group.intersects(metrics)).unwrap_or_else(|| metrics.iter().take(1).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_driver_is_asked_for_each_group_in_turn_until_it_is_quick_again() {
        let due = [Metric::PROCESS_MEM_USED, Metric::GPU_UTIL, Metric::TEMPERATURE, Metric::PSTATE, Metric::FAN];
        let mut backlog = Backlog::new(MetricSet::EMPTY);
        backlog.add(Reads { polled: MetricSet::of(&due), drained: MetricSet::EMPTY });
        assert_eq!(backlog.next_turn(Time::ZERO), MetricSet::ALL);

        backlog.note_duration(POWER, Time::ZERO, Time::from_us(100 * MILLISECOND));
        let turns = [(); 7].map(|()| backlog.next_turn(Time::from_us(SECOND)) & MetricSet::of(&due));
        assert_eq!(turns, [0, 1, 2, 3, 0, 4, 0].map(|index| MetricSet::of(&[due[index]])));
        assert_eq!(backlog.next_turn(Time::from_us(11 * SECOND)), MetricSet::ALL);
    }
}
