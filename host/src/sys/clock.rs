//! The host's clocks. Samples and marks of every process on a machine share `CLOCK_MONOTONIC`.

use std::time::Duration;

use gpulse_core::{Clock, SECOND, Time};
use rustix::event::PollFd;
use rustix::time::{ClockId, Timespec, clock_gettime};

#[inline]
fn read_us(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * SECOND + time.tv_nsec / 1000
}

/// The monotonic time. It costs no system call.
#[inline]
pub fn now() -> Time {
    Time::from_us(read_us(ClockId::Monotonic))
}

/// The time since the machine started, on the clock that `/proc` dates processes by.
pub(crate) fn since_boot_us() -> i64 {
    read_us(ClockId::Boottime)
}

/// The present on both clocks, read within some microseconds of each other.
pub fn anchor() -> Clock {
    const CLOSE_ENOUGH_US: i64 = 20;
    let mut best = (i64::MAX, Clock { time: Time::ZERO, unix_us: 0 });
    // Being descheduled between the reads would shift every timestamp that is converted with the pair.
    for _ in 0..4 {
        let before = now();
        let unix_us = read_us(ClockId::Realtime);
        let spread_us = now().since(before);
        if spread_us < best.0 {
            best = (spread_us, Clock { time: before.plus(spread_us / 2), unix_us });
        }
        if spread_us <= CLOSE_ENOUGH_US {
            break;
        }
    }
    best.1
}

/// How long it is until `deadline`; zero if that has passed.
pub fn until(deadline: Time) -> Duration {
    Duration::from_micros(deadline.since(now()).try_into().unwrap_or(0))
}

/// Sleeps until a descriptor is ready or `deadline` comes, and says whether one is. It may wake early.
pub(crate) fn wait(descriptors: &mut [PollFd<'_>], deadline: Time) -> bool {
    let timeout = Timespec::try_from(until(deadline)).ok();
    rustix::event::poll(descriptors, timeout.as_ref()).is_ok_and(|ready| ready > 0)
}

/// A duration in microseconds, saturating.
pub(crate) fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}
