//! A job's current values, for a logger.

use std::time::Duration;

use gpulse_core::Metric;

use super::Monitor;
use crate::{Config, Session, clock};

/// Left alone, these come from the driver's buffers, up to 10 s late.
const DRAINED_LATE: [Metric; 2] = [Metric::GPU_UTIL, Metric::MEM_UTIL];

#[doc(hidden)]
impl Monitor<Session> {
    /// Has everything read now, and utilisation polled from now on, so that [`latest`](Self::latest) is complete.
    /// `config` is what the monitor was started with.
    pub fn go_live(&self, config: &Config) {
        let late = DRAINED_LATE.into_iter().filter(|&metric| config.metrics.contains(&(metric, None)));
        // What the buffers hold so far is not to be lost.
        self.flush();
        for gpu in self.wait_ready(Duration::ZERO).iter().flat_map(|inventory| &inventory.gpus) {
            for metric in late.clone().filter(|_| config.interval.is_none()) {
                // A GPU that lacks it has no value to give.
                self.set_period(gpu.index, metric, Some(Duration::from_secs(1))).ok();
            }
        }
        self.flush();
    }

    /// Each value that is not stale, in its unit, under a name such as `gpu0/power`. A replay's are `replay0/power`.
    pub fn latest(&self) -> Vec<(String, f64)> {
        let now = clock::now();
        let mut values = Vec::new();
        self.with(|session| {
            let Some(latest) = session.latest() else { return };
            let kind = if latest.is_replay { "replay" } else { "gpu" };
            for (index, gpu) in &latest.gpus {
                values.extend(Metric::table().filter_map(|(metric, info)| {
                    let value = gpu.fresh(metric, now)?;
                    Some((format!("{kind}{index}/{}", info.name), info.unit.quantity(value)))
                }));
            }
        });
        values
    }
}
