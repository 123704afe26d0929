//! Asks less often about the utilisation of a process that has a GPU to itself.
//!
//! That call is the most expensive of those made by default. It gives the mean since the last one, so a longer window
//! loses only detail, which the GPU's own utilisation has. Once the list changes, the window is ended at once.

use gpulse_core::{MetricSet, SECOND, Time};

use super::process_lists::GpuProcess;

/// Well within the 14 s that the driver remembers.
const LONGEST_WINDOW_US: i64 = 10 * SECOND;
/// Ticks come a little early or late.
const SLACK_US: i64 = SECOND / 2;

/// The only process on a GPU.
#[derive(Clone, Copy)]
pub(super) struct LoneProcess {
    pub(super) pid: u32,
    since: Time,
    measured_at: Time,
    /// The metrics that fell due since then.
    pub(super) put_off: MetricSet,
}

impl LoneProcess {
    /// Follows a new list. Returns the process that was alone until now, if the list has changed.
    pub(super) fn follow(lone: &mut Option<Self>, processes: &[GpuProcess], now: Time) -> Option<Self> {
        let pid = if let [only] = processes { Some(only.pid) } else { None };
        if lone.map(|lone| lone.pid) == pid {
            return None;
        }
        std::mem::replace(lone, pid.map(|pid| Self { pid, since: now, measured_at: now, put_off: MetricSet::EMPTY }))
    }

    /// Whether a measurement can wait. The window grows by steps, so that a short job keeps its detail.
    pub(super) fn can_wait(&self, now: Time) -> bool {
        now.since(self.measured_at) + SLACK_US < (self.measured_at.since(self.since) / 2).min(LONGEST_WINDOW_US)
    }

    pub(super) fn note_measured(&mut self, now: Time) {
        self.measured_at = now;
        self.put_off = MetricSet::EMPTY;
    }
}
