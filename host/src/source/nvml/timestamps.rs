//! The driver's timestamps, and our monotonic time.

use gpulse_core::{Clock, MILLISECOND, Time};

/// Instants closer than this are one: a sample's timestamp moves by up to 160 µs from one call to the next.
pub(super) const JITTER_US: i64 = MILLISECOND;

/// What a driver's timestamps count from.
#[derive(Clone, Copy)]
pub(super) enum Epoch {
    /// As documented.
    Unix,
    /// As some systems do.
    Boot,
}

impl Epoch {
    /// The epoch of a recent timestamp.
    pub(super) fn of(stamp: u64) -> Self {
        const TEN_YEARS_US: u64 = 10 * 365 * 86_400 * 1_000_000;
        if stamp < TEN_YEARS_US { Self::Boot } else { Self::Unix }
    }

    /// The driver's clock as it stands now, with its time as the wall-clock time.
    pub(super) fn clock(self, host: Clock) -> Clock {
        match (self, Self::of(host.unix_us.unsigned_abs())) {
            // A board with no battery starts its wall clock in 1970, so there a small timestamp proves nothing.
            (Self::Unix, _) | (_, Self::Boot) => host,
            (Self::Boot, Self::Unix) => Clock { unix_us: host.time.as_us(), ..host },
        }
    }
}

pub(super) fn time_of(stamp: u64, driver: Clock) -> Time {
    driver.to_time(stamp.try_into().unwrap_or(i64::MAX))
}
