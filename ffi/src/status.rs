//! Status codes. Their numbers never change.

use core::ffi::{CStr, c_char};

use gpulse_core::Absence;
use gpulse_core::watch::{Missing, WatchError};

/// `GPULSE_OK`, or why not. Later releases may add codes.
pub type gpulse_status = i32;

/// Success.
pub const GPULSE_OK: i32 = 0;
/// A pointer that is needed is null.
pub const GPULSE_NULL_POINTER: i32 = 1;
/// An argument is out of range, misaligned, of the wrong size or not UTF-8.
pub const GPULSE_BAD_VALUE: i32 = 2;
/// A capacity is used up, or the memory given is too small.
pub const GPULSE_NO_ROOM: i32 = 3;
/// There is no such GPU, metric, watch or phase; or a list has ended.
pub const GPULSE_NOT_FOUND: i32 = 4;
/// The call does not suit the handle's mode, or its state.
pub const GPULSE_WRONG_STATE: i32 = 5;
/// A callback asked to stop.
pub const GPULSE_CANCELLED: i32 = 6;
/// No GPU can be sampled.
pub const GPULSE_NO_SOURCE: i32 = 7;
/// The time allowed has passed.
pub const GPULSE_TIMEOUT: i32 = 8;
/// A file, a thread or a process could not be had, or a write failed.
pub const GPULSE_IO: i32 = 9;
/// A bug in gpulse was caught. Free the handle.
pub const GPULSE_PANIC: i32 = 10;

/// No value: nobody watches the field.
pub const GPULSE_NOT_WATCHED: i32 = 50;
/// No value: the field has not been read yet.
pub const GPULSE_NOT_YET: i32 = 51;

/// No value: the read failed. From here on, the codes are 100 more than a recording's reasons for absence.
pub const GPULSE_READ_FAILED: i32 = 100;
/// No value: this GPU or driver does not have the metric.
pub const GPULSE_UNSUPPORTED: i32 = 101;
/// No value: this user may not read it.
pub const GPULSE_NO_PERMISSION: i32 = 102;
/// No value: the GPU cannot be reached.
pub const GPULSE_LOST: i32 = 103;
/// No value: the driver did not answer in time.
pub const GPULSE_HUNG: i32 = 104;
/// No value: the driver does not say whose it is.
pub const GPULSE_UNATTRIBUTABLE: i32 = 105;
/// No value: the source gave none, and no reason.
pub const GPULSE_NOT_AVAILABLE: i32 = 106;
/// No value: the GPU is suspended, and reading would wake it.
pub const GPULSE_ASLEEP: i32 = 107;
/// No value: the process has left the GPU.
pub const GPULSE_GONE: i32 = 108;
/// No value: the driver does not report it while the GPU is partitioned.
pub const GPULSE_PARTITIONED: i32 = 109;

/// A few words on any status, in static storage.
#[unsafe(no_mangle)]
pub extern "C" fn gpulse_status_text(status: gpulse_status) -> *const c_char {
    text(status).as_ptr()
}

pub(crate) fn text(status: gpulse_status) -> &'static CStr {
    match status {
        GPULSE_OK => c"ok",
        GPULSE_NULL_POINTER => c"a pointer that is needed is null",
        GPULSE_BAD_VALUE => c"an argument has a bad value",
        GPULSE_NO_ROOM => c"no room",
        GPULSE_NOT_FOUND => c"not found",
        GPULSE_WRONG_STATE => c"not possible in this mode or state",
        GPULSE_CANCELLED => c"cancelled by the callback",
        GPULSE_NO_SOURCE => c"no GPU can be sampled",
        GPULSE_TIMEOUT => c"timed out",
        GPULSE_IO => c"the system refused",
        GPULSE_PANIC => c"a bug in gpulse",
        GPULSE_NOT_WATCHED => c"not watched",
        GPULSE_NOT_YET => c"not read yet",
        GPULSE_READ_FAILED => c"the read failed",
        GPULSE_UNSUPPORTED => c"not supported by this GPU or driver",
        GPULSE_NO_PERMISSION => c"no permission",
        GPULSE_LOST => c"the GPU cannot be reached",
        GPULSE_HUNG => c"the driver did not answer in time",
        GPULSE_UNATTRIBUTABLE => c"cannot be attributed",
        GPULSE_NOT_AVAILABLE => c"not available",
        GPULSE_ASLEEP => c"the GPU is suspended",
        GPULSE_GONE => c"the process has left the GPU",
        GPULSE_PARTITIONED => c"not reported while the GPU is partitioned",
        _ => c"unknown status",
    }
}

pub(crate) fn of_absence(absence: Absence) -> gpulse_status {
    GPULSE_READ_FAILED + gpulse_status::from(absence.code())
}

/// Any status that names no reason counts as a failed read.
pub(crate) fn to_absence(status: gpulse_status) -> Absence {
    let code = u8::try_from(status.wrapping_sub(GPULSE_READ_FAILED)).ok();
    code.and_then(Absence::from_code).unwrap_or(Absence::Failed)
}

pub(crate) fn of_missing(missing: Missing) -> gpulse_status {
    match missing {
        Missing::NotWatched => GPULSE_NOT_WATCHED,
        Missing::Absent(absence) => of_absence(absence),
        _ => GPULSE_NOT_YET,
    }
}

pub(crate) fn of_watch_error(error: WatchError) -> gpulse_status {
    match error {
        WatchError::Full { .. } => GPULSE_NO_ROOM,
        WatchError::NoSuchWatch => GPULSE_NOT_FOUND,
        _ => GPULSE_BAD_VALUE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_absence_has_a_status_of_its_own() {
        for absence in (0..=u8::MAX).filter_map(Absence::from_code) {
            assert_ne!(text(of_absence(absence)), text(-1), "{absence:?} needs a constant and a text");
            assert_eq!(to_absence(of_absence(absence)), absence);
        }
    }
}
