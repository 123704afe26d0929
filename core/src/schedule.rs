//! Deadlines on a fixed grid. A late call counts the ticks that it missed, and does not burst to catch up.

use crate::{Metric, MetricSet, Time};

/// Ticks at `start`, `start + period`, `start + 2 × period` and so on.
///
/// ```
/// use gpulse_core::{Time, schedule::Grid};
///
/// let mut grid = Grid::new(Time::ZERO, 10);
/// assert_eq!(grid.poll(Time::from_us(0)), Some(0));
/// assert_eq!(grid.poll(Time::from_us(9)), None);
/// assert_eq!(grid.poll(Time::from_us(35)), Some(2)); // 10 and 20 were missed
/// assert_eq!(grid.next_tick(), Time::from_us(40));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    next: Time,
    period_us: i64,
}

impl Grid {
    /// A grid whose first tick is at `start`. A period under 1 µs counts as 1 µs.
    pub const fn new(start: Time, period_us: i64) -> Self {
        Self { next: start, period_us: if period_us < 1 { 1 } else { period_us } }
    }

    /// If a tick is due, takes it and returns how many earlier ones were missed.
    pub fn poll(&mut self, now: Time) -> Option<u64> {
        let late_us = u64::try_from(now.since(self.next)).ok()?;
        let missed = late_us.checked_div(self.period_us.unsigned_abs())?;
        self.next = self.next.plus((missed as i64 + 1).saturating_mul(self.period_us));
        Some(missed)
    }

    /// When the next tick is due.
    pub const fn next_tick(&self) -> Time {
        self.next
    }

    /// The time between ticks.
    pub const fn period_us(&self) -> i64 {
        self.period_us
    }
}

/// What a [`Schedule`] wants read now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Due {
    /// The metrics whose tick has come.
    pub metrics: MetricSet,
    /// The most ticks that any of them missed.
    pub missed: u64,
}

/// A [`Schedule`] has no room for another distinct period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("too many different periods")]
pub struct TooManyPeriods;

/// A period for each metric, with up to `PERIODS` distinct ones.
///
/// All grids share one start, so metrics whose periods are multiples of each other share a wake-up.
///
/// ```
/// use gpulse_core::{Metric, MetricSet, SECOND, Time, schedule::Schedule};
///
/// let mut schedule = Schedule::<2>::new(Time::ZERO);
/// schedule.set(Metric::POWER, SECOND)?;
/// schedule.set(Metric::FAN, 10 * SECOND)?;
/// assert_eq!(schedule.poll(Time::ZERO).metrics, MetricSet::of(&[Metric::POWER, Metric::FAN]));
/// assert_eq!(schedule.poll(schedule.next_tick()).metrics, MetricSet::of(&[Metric::POWER]));
/// # Ok::<(), gpulse_core::schedule::TooManyPeriods>(())
/// ```
#[derive(Clone, Debug)]
pub struct Schedule<const PERIODS: usize> {
    start: Time,
    /// A slot with no metrics is free.
    slots: [(MetricSet, Grid); PERIODS],
}

impl<const PERIODS: usize> Schedule<PERIODS> {
    /// An empty schedule whose grids begin at `start`.
    pub const fn new(start: Time) -> Self {
        Self { start, slots: [(MetricSet::EMPTY, Grid::new(start, 1)); PERIODS] }
    }

    /// Gives `metric` this period, in place of any that it had. On error nothing changes.
    pub fn set(&mut self, metric: Metric, period_us: i64) -> Result<(), TooManyPeriods> {
        let (grid, alone) = (Grid::new(self.start, period_us), MetricSet::of(&[metric]));
        let shared = self.slots.iter().position(|(set, old)| !set.is_empty() && old.period_us == grid.period_us);
        let free = || self.slots.iter().position(|(set, _)| (*set - alone).is_empty());
        let chosen = shared.or_else(free).ok_or(TooManyPeriods)?;
        for (index, slot) in self.slots.iter_mut().enumerate() {
            if index != chosen {
                slot.0.remove(metric);
            } else if shared.is_some() {
                slot.0.insert(metric);
            } else {
                *slot = (alone, grid);
            }
        }
        Ok(())
    }

    /// Takes `metric` off the schedule.
    pub fn unset(&mut self, metric: Metric) {
        self.slots.iter_mut().for_each(|(metrics, _)| metrics.remove(metric));
    }

    /// Takes the ticks that are due.
    pub fn poll(&mut self, now: Time) -> Due {
        let mut due = Due::default();
        for (metrics, grid) in self.slots.iter_mut().filter(|(metrics, _)| !metrics.is_empty()) {
            if let Some(missed) = grid.poll(now) {
                due = Due { metrics: due.metrics | *metrics, missed: due.missed.max(missed) };
            }
        }
        due
    }

    /// When to poll again; [`Time::MAX`] if nothing is scheduled.
    pub fn next_tick(&self) -> Time {
        let in_use = self.slots.iter().filter(|(metrics, _)| !metrics.is_empty());
        in_use.map(|(_, grid)| grid.next).min().unwrap_or(Time::MAX)
    }

    /// Every metric that has a period.
    pub fn metrics(&self) -> MetricSet {
        self.slots.iter().fold(MetricSet::EMPTY, |all, (metrics, _)| all | *metrics)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lateness_does_not_move_the_grid() {
        let mut grid = Grid::new(Time::from_us(5), 1000);
        for tick in 0..100 {
            assert_eq!(grid.poll(Time::from_us(5 + tick * 1000 + tick * 7)), Some(0));
        }
        assert_eq!(grid.next_tick(), Time::from_us(100_005));
    }

    #[test]
    fn a_refused_period_changes_nothing() {
        let mut schedule = Schedule::<1>::new(Time::ZERO);
        schedule.set(Metric::POWER, 10).unwrap();
        schedule.set(Metric::FAN, 10).unwrap();
        assert_eq!(schedule.set(Metric::FAN, 20), Err(TooManyPeriods));
        assert_eq!(schedule.metrics(), MetricSet::of(&[Metric::POWER, Metric::FAN]));
    }

    #[test]
    fn a_metric_alone_in_its_slot_can_change_period() {
        let mut schedule = Schedule::<1>::new(Time::ZERO);
        schedule.set(Metric::POWER, 10).unwrap();
        schedule.set(Metric::POWER, 30).unwrap();
        schedule.poll(Time::ZERO);
        assert_eq!(schedule.next_tick(), Time::from_us(30));
    }
}
