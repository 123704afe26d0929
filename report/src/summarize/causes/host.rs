//! What the job did on its host in each recent second, and what that says of why its GPU was idle.

use std::collections::VecDeque;

use gpulse_core::stats::{Cadence, Span};
use gpulse_core::{Metric, Reading, SECOND, Time, Unit};

use crate::summary::{Cause, Evidence};

/// A GPU's utilisation may come 15 s late, and waits a little longer.
const KEPT: usize = 64;
/// In percent of a core. The sampler counts a process as saturated from the same share.
const SATURATED: f64 = 85.0;
/// A process that waits for its kernels spins, so CPU use up to the GPU's utilisation is no work. This much more is noise.
const SPARE_CPU: f64 = 10.0;
/// Bytes a second. Slow IO explains a wait only if the job does nothing else. Only the fastest outweighs a busy core.
const SLOW_IO: f64 = 1e6;
const FAST_IO: f64 = 50e6;
const FASTEST_IO: f64 = 400e6;

/// The job's series over the time since their last samples.
#[derive(Clone, Copy, Debug, Default)]
struct Load {
    span: Span,
    cpu: Option<f64>,
    main_cpu: Option<f64>,
    saturated_workers: Option<f64>,
    /// Whether a process was blocked on IO at the start, and at the end.
    was_blocked: bool,
    is_blocked: bool,
    evidence: Evidence,
}

impl Load {
    /// Why the GPU was idle for the rest of a time in which it had this `utilisation`.
    fn cause(&self, utilisation: f64) -> Cause {
        let Some(cpu) = self.cpu else { return Cause::Unclear };
        let busy = match (self.main_cpu, self.saturated_workers) {
            (Some(main_cpu), _) if main_cpu >= SATURATED => Some(Cause::MainProcess),
            (_, Some(workers)) => (workers >= 1.0).then_some(Cause::Workers),
            (_, None) => (self.evidence.saturated >= 1.0).then_some(Cause::Cpu),
        };
        let is_resting = cpu <= utilisation + SPARE_CPU;
        let (io, is_blocked) = (self.evidence.read + self.evidence.written, self.was_blocked || self.is_blocked);
        match busy {
            // Busy workers read too, and would be no faster if that cost nothing.
            Some(Cause::Workers) => Cause::Workers,
            Some(cause) if io < FASTEST_IO => cause,
            _ if io >= FAST_IO || is_blocked || is_resting && io >= SLOW_IO => Cause::Io,
            _ if is_resting => Cause::Waiting,
            _ => Cause::Unclear,
        }
    }
}

/// The latest samples of a job's own series.
#[derive(Debug, Default)]
pub(in crate::summarize) struct HostLoads(VecDeque<Load>);

impl HostLoads {
    /// Takes a sample. Those of one round all have the same time.
    pub(in crate::summarize) fn push(&mut self, job_start: Time, time: Time, metric: Metric, reading: Reading) {
        let last = self.0.back().copied();
        if last.is_none_or(|last| last.span.end < time) {
            let start = last.map_or(job_start, |last| last.span.end).max(time.plus(-Cadence::MIN_GAP_US));
            let was_blocked = last.is_some_and(|last| last.is_blocked);
            self.0.drain(..self.0.len().saturating_sub(KEPT));
            self.0.push_back(Load { span: Span { start, end: time }, was_blocked, ..Load::default() });
        }
        let (Some(load), Ok(raw)) = (self.0.back_mut().filter(|load| load.span.end == time), reading) else { return };
        let value = metric.info().map_or(Unit::Whole, |info| info.unit).quantity(raw);
        match metric {
            Metric::JOB_CPU => load.cpu = Some(value),
            Metric::JOB_MAIN_CPU => load.main_cpu = Some(value),
            Metric::JOB_CPU_WAIT => load.evidence.queued = value / 100.0,
            Metric::JOB_SATURATED => load.evidence.saturated = value,
            Metric::JOB_SATURATED_WORKERS => load.saturated_workers = Some(value),
            Metric::JOB_READ => load.evidence.read = value,
            Metric::JOB_WRITE => load.evidence.written = value,
            Metric::JOB_IO_WAIT => load.is_blocked = value >= 1.0,
            _ => {}
        }
    }

    /// The end of the time from `start` on that has one cause: that of one round of samples, or a second that has none.
    pub(super) fn step_end(&self, start: Time) -> Time {
        match self.after(start) {
            Some(load) if load.span.start <= start => load.span.end,
            next => next.map_or(Time::MAX, |load| load.span.start).min(start.plus(SECOND)),
        }
    }

    /// The cause and the evidence for the step from `start`, in which the GPU had this `utilisation`.
    pub(super) fn explain(&self, start: Time, utilisation: f64) -> (Cause, Evidence) {
        let load = self.after(start).filter(|load| load.span.start <= start).copied().unwrap_or_default();
        let saturated = load.saturated_workers.unwrap_or(load.evidence.saturated);
        (load.cause(utilisation), Evidence { saturated, ..load.evidence })
    }

    fn after(&self, time: Time) -> Option<&Load> {
        self.0.get(self.0.partition_point(|load| load.span.end <= time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(utilisation: f64, cpu: f64, main_cpu: f64, workers: f64, read_mb: f64) -> Cause {
        let evidence = Evidence { read: read_mb * 1e6, ..Evidence::default() };
        Load { cpu: Some(cpu), main_cpu: Some(main_cpu), saturated_workers: Some(workers), evidence, ..Load::default() }
            .cause(utilisation)
    }

    #[test]
    fn the_strongest_evidence_wins_and_weak_evidence_is_no_cause() {
        assert_eq!(cause(35.0, 240.0, 40.0, 2.0, 900.0), Cause::Workers);
        assert_eq!(cause(46.0, 100.0, 100.0, 0.0, 100.0), Cause::MainProcess);
        assert_eq!(cause(40.0, 100.0, 100.0, 0.0, 980.0), Cause::Io);
        assert_eq!(cause(0.0, 3.0, 3.0, 0.0, 5.0), Cause::Io);
        assert_eq!(cause(50.0, 55.0, 55.0, 0.0, 0.0), Cause::Waiting);
        assert_eq!(cause(10.0, 55.0, 55.0, 0.0, 5.0), Cause::Unclear);
        assert_eq!(Load::default().cause(0.0), Cause::Unclear);
    }
}
