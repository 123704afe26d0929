//! What needs an operating system: monitors, marks and files.

mod error;

pub mod monitor;

pub mod watches;

pub mod marks;

pub mod export;

pub mod options;

use gpulse::clock;
use gpulse_core::Time;

/// The present on the clock of all hosted times: `CLOCK_MONOTONIC`, in microseconds.
#[unsafe(no_mangle)]
pub extern "C" fn gpulse_now_us() -> i64 {
    clock::now().as_us()
}

/// A hosted time as Unix microseconds, by the wall clock as it is now set.
#[unsafe(no_mangle)]
pub extern "C" fn gpulse_to_unix_us(time_us: i64) -> i64 {
    let is_known = time_us != crate::value::GPULSE_UNKNOWN;
    if is_known { clock::anchor().to_unix_us(Time::from_us(time_us)) } else { time_us }
}
