//! The script's time, and its relation to the host's clocks or to a test's stand-ins for them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};

pub(crate) struct Clock {
    /// The monotonic time at which the script's time is 0.
    start_us: i64,
    monotonic_us: i64,
    unix_us: i64,
    is_scripted: bool,
    /// The monotonic time of the wall clock's last step, and how far it went.
    step: (i64, i64),
}

impl Clock {
    /// The host's clocks, counting from the start of the outermost process whose environment holds `variable`.
    pub(crate) fn new(variable: &str) -> Self {
        let age_us = outermost_start_us(variable).map_or(0, |start_us| read_us(ClockId::Boottime) - start_us);
        let start_us = read_us(ClockId::Monotonic) - age_us;
        Self { start_us, monotonic_us: 0, unix_us: 0, is_scripted: false, step: (i64::MIN, 0) }
    }

    pub(crate) fn set(&mut self, monotonic_us: i64, unix_us: i64) {
        let step_us = (unix_us - monotonic_us) - (self.unix_us - self.monotonic_us);
        if !self.is_scripted {
            self.start_us = monotonic_us;
        } else if step_us != 0 {
            self.step = (monotonic_us, step_us);
        }
        (self.monotonic_us, self.unix_us, self.is_scripted) = (monotonic_us, unix_us, true);
    }

    /// Moves a scripted clock on, and says whether this is one.
    pub(crate) fn skip(&mut self, duration: Duration) -> bool {
        if self.is_scripted {
            let us = duration.as_micros() as i64;
            self.set(self.monotonic_us + us, self.unix_us + us);
        }
        self.is_scripted
    }

    /// Moves on to the present, where the clocks are the host's.
    pub(crate) fn tick(&mut self) {
        // Being descheduled between two reads would shift every timestamp of a call.
        while !self.is_scripted {
            (self.monotonic_us, self.unix_us) = (read_us(ClockId::Monotonic), read_us(ClockId::Realtime));
            if read_us(ClockId::Monotonic) - self.monotonic_us < 100 {
                break;
            }
        }
    }

    /// The script's time.
    pub(crate) fn now_us(&self) -> i64 {
        self.monotonic_us - self.start_us
    }

    /// The monotonic time of an instant of the script.
    pub(crate) fn monotonic_us(&self, time_us: i64) -> i64 {
        self.start_us + time_us
    }

    /// The Unix time of an instant of the script, by the wall clock as it stands now.
    pub(crate) fn unix_us(&self, time_us: i64) -> i64 {
        self.unix_us + (time_us - self.now_us())
    }

    /// What the wall clock showed at an instant of the script.
    pub(crate) fn unix_then_us(&self, time_us: i64) -> i64 {
        let (stepped_at_us, step_us) = self.step;
        self.unix_us(time_us) - if self.monotonic_us(time_us) < stepped_at_us { step_us } else { 0 }
    }

    /// The script's time of a file's timestamp. A scripted clock knows only that it is not in the future.
    pub(crate) fn script_time_of(&self, stamp: SystemTime) -> i64 {
        let unix_us = stamp.duration_since(UNIX_EPOCH).ok().filter(|_| !self.is_scripted);
        self.now_us() - unix_us.map_or(0, |unix| self.unix_us - unix.as_micros() as i64).max(0)
    }
}

fn read_us(clock: ClockId) -> i64 {
    let time = clock_gettime(clock);
    time.tv_sec * 1_000_000 + time.tv_nsec / 1000
}

/// Microseconds from boot to the start of our furthest ancestor that has `variable`, which is `NAME=value`.
fn outermost_start_us(variable: &str) -> Option<i64> {
    let start_and_parent = |pid: u32| {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
        environment.split(|&byte| byte == 0).find(|&entry| entry == variable.as_bytes())?;
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let parent = fields.nth(1)?.parse::<u32>().ok()?;
        Some((fields.nth(17)?.parse::<i64>().ok()?, parent))
    };
    let lineage = std::iter::successors(start_and_parent(std::process::id()), |&(_, parent)| start_and_parent(parent));
    let (ticks, _) = lineage.last().filter(|&(ticks, _)| ticks > 0)?;
    Some(ticks * 1_000_000 / rustix::param::clock_ticks_per_second() as i64)
}
