//! What the other layers need of the operating system: clocks, `/proc`, signals, locks, back-off and a heartbeat.

mod back_off;
pub mod clock;
mod heartbeat;
mod lookups;
pub(crate) mod procfs;
mod signalfd;
pub(crate) mod signals;
pub(crate) mod stderr;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use back_off::BackOff;
pub(crate) use heartbeat::{Activity, Beat, CALL_TIMEOUT_US, Heartbeat};
pub(crate) use lookups::Lookups;
pub(crate) use signalfd::{Received, Signals, is_ignored};

/// Locks a mutex, even if a thread has panicked with it. What our mutexes guard stays fit to be read and handed back.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a worker process calls itself, as `ps` shows it.
pub(crate) const WORKER_NAME: &std::ffi::CStr = c"gpulse-worker";
