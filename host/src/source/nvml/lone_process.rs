//! Asks less often about the utilisation of a process that has a GPU to itself.
//!
//! That call is the most expensive of those made by default. It gives the mean since the last one, so a longer window
//! loses only detail, which the GPU's own utilisation has. Once the list changes, the window is ended at once.

use gpulse_core::{MetricSet, SECOND, Time};

use super::process_lists::GpuProcess;
use crate::source::Deferral;

/// A GPU's utilisation bears out its process's if they differ by no more than this, in thousandths of a percent.
const STEADY_WITHIN: i64 = 5_000;
/// Ticks come a little early or late.
const SLACK_US: i64 = SECOND / 2;

/// The only process on a GPU.
#[derive(Clone, Copy)]
pub(super) struct LoneProcess {
    pub(super) pid: u32,
    since: Time,
    measured_at: Time,
    /// Its use of the SMs then, in thousandths of a percent.
    sm_util: Option<i64>,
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
        let new = |pid| Self { pid, since: now, measured_at: now, sm_util: None, put_off: MetricSet::EMPTY };
        std::mem::replace(lone, pid.map(new))
    }

    /// Whether a measurement can wait. The window grows by steps, so that a short job keeps its detail.
    pub(super) fn can_wait(&self, now: Time, deferral: Deferral, gpu_util: impl FnOnce() -> Option<i64>) -> bool {
        let window_us = (self.measured_at.since(self.since) / 2).min(Deferral::LONGEST_US);
        now.since(self.measured_at) + SLACK_US < window_us
            && match deferral {
                Deferral::Never => false,
                Deferral::WhileAlone => true,
                Deferral::WhileSteady => {
                    self.sm_util.zip(gpu_util()).is_some_and(|(own, whole)| (own - whole).abs() <= STEADY_WITHIN)
                }
            }
    }

    pub(super) fn note_measured(&mut self, now: Time, process: &GpuProcess) {
        self.sm_util = Some(i64::from(process.percents.unwrap_or_default()[0]) * 1000);
        self.measured_at = now;
        self.put_off = MetricSet::EMPTY;
    }
}
