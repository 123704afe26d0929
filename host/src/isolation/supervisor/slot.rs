//! A set of GPUs, and the worker that reads them.

use gpulse_core::{SECOND, Time};

use crate::isolation::process::WorkerProcess;
use crate::sampler::Scope;
use crate::sys::BackOff;

pub(super) const FIRST_BACKOFF_US: i64 = 2 * SECOND;
const LONGEST_BACKOFF_US: i64 = 60 * SECOND;

#[derive(Debug)]
pub(super) struct WorkerSlot {
    pub(super) scope: Scope,
    /// `None` while there is no worker.
    pub(super) worker: Option<WorkerProcess>,
    /// When to start a worker; [`Time::MAX`] for never.
    pub(super) start_at: Time,
    pub(super) back_off: BackOff,
}

impl WorkerSlot {
    pub(super) fn new(scope: Scope) -> Self {
        Self { scope, worker: None, start_at: Time::MIN, back_off: BackOff::new(FIRST_BACKOFF_US, LONGEST_BACKOFF_US) }
    }

    /// When it next needs attention.
    pub(super) fn wake_at(&self) -> Time {
        self.worker.as_ref().map_or(self.start_at, |worker| worker.check_at)
    }
}
