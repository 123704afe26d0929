//! Follows a GPU through a job's start-up, its stalls and its wind-down.

use gpulse_core::stats::Span;
use gpulse_core::{MILLISECOND, SECOND, Time};

use super::tally::{Tallies, Tally};
use crate::idle::STALLED_PERCENT;
use crate::numbers::{rounded, seconds};
use crate::summary::{Cause, IdleTime, Stalls};

/// Opening a GPU shows as a utilisation of a percent or two.
const ACTIVE_PERCENT: f64 = 3.0;
/// Start-up ends once the GPU has been active for this long, with no pause of a second.
const ACTIVE_US: i64 = 500 * MILLISECOND;
/// A stall ends when utilisation is back at this. It counts if it has lasted this long.
const RESUMED_PERCENT: f64 = 25.0;
const SHORTEST_STALL_US: i64 = 500 * MILLISECOND;

/// A stretch with one utilisation and one cause.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub(super) span: Span,
    pub(super) percent: f64,
    pub(super) cause: Cause,
    /// How much of it counts in the report, and the idle time in that.
    pub(super) counted_us: i64,
    pub(super) idle: Tally,
}

/// Consecutive pieces.
#[derive(Clone, Copy, Debug, Default)]
struct Spell {
    start: Option<Time>,
    length_us: i64,
    counted_us: i64,
}

impl Spell {
    fn add(&mut self, piece: &Piece) {
        self.start.get_or_insert(piece.span.start);
        self.length_us += piece.span.duration_us();
        self.counted_us += piece.counted_us;
    }
}

/// How far one job has got.
#[derive(Debug, Default)]
struct Progress {
    has_started: bool,
    /// Before then: all time so far, the latest activity, and the pause since that.
    so_far: Spell,
    activity: Spell,
    pause_us: i64,
    /// The idle time since the GPU was last active, which may turn out to be start-up or wind-down.
    pending: Tallies,
    /// The stall that may have begun.
    stall: Spell,
    in_stall: Tallies,
}

#[derive(Debug, Default)]
pub(super) struct Stages {
    job: Progress,
    covered_us: i64,
    startup_us: Option<i64>,
    idle: Tallies,
    stalls: u64,
    stalled_us: i64,
    /// From the start of the first stall to the start of the last.
    stall_starts: Span,
    in_stalls: Tallies,
}

impl Stages {
    pub(super) fn add(&mut self, piece: &Piece) {
        self.covered_us += piece.counted_us;
        self.job.pending.add(piece.cause, piece.idle);
        if !self.job.has_started {
            return self.follow_startup(piece);
        }
        if piece.percent >= ACTIVE_PERCENT {
            self.idle.take_from(&mut self.job.pending, None);
        }
        if piece.percent < STALLED_PERCENT {
            self.job.stall.add(piece);
            self.job.in_stall.add(piece.cause, piece.idle);
        } else if piece.percent >= RESUMED_PERCENT && self.job.stall.start.is_some() {
            self.end_stall();
        }
    }

    fn follow_startup(&mut self, piece: &Piece) {
        let job = &mut self.job;
        job.so_far.add(piece);
        if piece.percent >= ACTIVE_PERCENT {
            job.activity.add(piece);
            job.pause_us = 0;
        } else {
            job.pause_us += piece.span.duration_us();
        }
        if job.pause_us >= SECOND {
            job.activity = Spell::default();
        } else if job.activity.length_us >= ACTIVE_US {
            job.has_started = true;
            *self.startup_us.get_or_insert(0) += job.so_far.counted_us - job.activity.counted_us;
            self.idle.take_from(&mut job.pending, Some(Cause::Startup));
        }
    }

    fn end_stall(&mut self) {
        let (stall, mut in_stall) = (std::mem::take(&mut self.job.stall), std::mem::take(&mut self.job.in_stall));
        if let Some(start) = stall.start.filter(|_| stall.length_us >= SHORTEST_STALL_US && stall.counted_us > 0) {
            self.stalls += 1;
            self.stalled_us += stall.counted_us;
            self.stall_starts.include(start);
            self.in_stalls.take_from(&mut in_stall, None);
        }
    }

    /// Ends a recording, whose job may or may not have ended too.
    pub(super) fn end_recording(&mut self, has_job_ended: bool) {
        let mut job = std::mem::take(&mut self.job);
        self.idle.take_from(&mut job.pending, (job.has_started && has_job_ended).then_some(Cause::WindDown));
    }

    pub(super) fn summary(&self) -> Option<IdleTime> {
        let (sum, cause) = (self.idle.sum(), self.in_stalls.main_cause());
        let stalls = (self.stalls > 0).then(|| Stalls {
            count: self.stalls,
            seconds: seconds(self.stalled_us),
            period_s: (self.stalls > 1)
                .then(|| rounded(seconds(self.stall_starts.duration_us()) / (self.stalls - 1) as f64)),
            phase: None,
            cause,
            evidence: self.in_stalls.of(cause).mean_evidence(),
        });
        (self.covered_us > 0).then(|| IdleTime {
            seconds: rounded(sum.seconds),
            energy_j: sum.energy_j(),
            covered_s: seconds(self.covered_us),
            startup_s: self.startup_us.map(seconds),
            causes: self.idle.shares(&self.in_stalls),
            stalls,
        })
    }
}
