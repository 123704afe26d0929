//! Idle time, added up by cause.

use crate::numbers::rounded;
use crate::summary::{Cause, Evidence, IdleShare};

/// The share of an idle time that must have power, for its energy to be given.
const LEAST_MEASURED: f64 = 0.95;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) seconds: f64,
    /// The part of that in which the GPU did nothing at all.
    pub(super) stopped_s: f64,
    /// The part of that for which power is known, and its energy.
    pub(super) measured_s: f64,
    pub(super) measured_j: f64,
    /// Integrated over `seconds`.
    pub(super) evidence: Evidence,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.stopped_s += other.stopped_s;
        self.measured_s += other.measured_s;
        self.measured_j += other.measured_j;
        self.evidence = self.evidence.plus(other.evidence, 1.0);
    }

    /// `None` if power is missing for so much of the time that the sum would mislead.
    pub(super) fn energy_j(&self) -> Option<f64> {
        (self.measured_s > 0.0 && self.measured_s >= LEAST_MEASURED * self.seconds).then(|| rounded(self.measured_j))
    }

    pub(super) fn mean_evidence(&self) -> Evidence {
        Evidence::default().plus(self.evidence, 1.0 / self.seconds.max(f64::MIN_POSITIVE))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tallies([Tally; Cause::ALL.len()]);

impl Tallies {
    pub(super) fn of(&self, cause: Cause) -> Tally {
        self.0[cause as usize]
    }

    pub(super) fn add(&mut self, cause: Cause, tally: Tally) {
        self.0[cause as usize].add(tally);
    }

    /// Moves all of `other` here. Given a `stage` of the job, its time is put down to that, unless the job did nothing.
    pub(super) fn take_from(&mut self, other: &mut Self, stage: Option<Cause>) {
        for (cause, tally) in Cause::ALL.into_iter().zip(std::mem::take(other).0) {
            self.add(stage.filter(|_| cause != Cause::Waiting).unwrap_or(cause), tally);
        }
    }

    pub(super) fn sum(&self) -> Tally {
        let mut sum = Tally::default();
        self.0.into_iter().for_each(|tally| sum.add(tally));
        sum
    }

    /// The cause that has most of the time.
    pub(super) fn main_cause(&self) -> Cause {
        let half_s = self.sum().seconds / 2.0;
        Cause::ALL.into_iter().find(|&cause| self.of(cause).seconds > half_s).unwrap_or(Cause::Unclear)
    }

    /// The causes that have any time, the greatest first.
    pub(super) fn shares(&self, in_stalls: &Self) -> Vec<IdleShare> {
        let share = |(cause, tally): (Cause, Tally)| IdleShare {
            cause,
            seconds: rounded(tally.seconds),
            energy_j: tally.energy_j(),
            in_stalls_s: in_stalls.of(cause).seconds,
            stopped_s: tally.stopped_s,
            evidence: tally.mean_evidence(),
        };
        let mut shares: Vec<_> = Cause::ALL.into_iter().zip(self.0).map(share).filter(|it| it.seconds > 0.0).collect();
        shares.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        shares
    }
}
