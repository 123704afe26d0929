//! The caller's clock, sensors and output.

use core::ffi::c_void;

use gpulse_core::codec::FrameSink;
use gpulse_core::{Reading, Time};

use crate::metric::gpulse_metric;
use crate::status::{self, GPULSE_OK, gpulse_status};

/// Gives the present, in microseconds on a monotonic clock.
pub type gpulse_clock_fn = Option<unsafe extern "C" fn(context: *mut c_void) -> i64>;
/// Reads one field, in steps of the metric's scale. It returns `GPULSE_OK`, or a reason such as `GPULSE_LOST`.
pub type gpulse_read_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, gpu: u16, metric: gpulse_metric, raw: *mut i64) -> gpulse_status>;
/// Takes the recording's header, and then one whole frame at a time. It borrows the bytes for the call.
pub type gpulse_write_fn = Option<unsafe extern "C" fn(context: *mut c_void, bytes: *const u8, count: usize)>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Callbacks {
    pub(super) clock: gpulse_clock_fn,
    pub(super) read: gpulse_read_fn,
    pub(super) write: gpulse_write_fn,
    pub(super) context: *mut c_void,
}

impl Callbacks {
    pub(super) fn now(self) -> Time {
        // SAFETY: the function and its context are the caller's own.
        Time::from_us(self.clock.map_or(0, |clock| unsafe { clock(self.context) }))
    }

    pub(super) fn read(self, gpu: u16, metric: u16) -> Reading {
        let mut raw = 0;
        // SAFETY: the function and its context are the caller's own, and `raw` outlives the call.
        let status = self.read.map(|read| unsafe { read(self.context, gpu, metric, &raw mut raw) });
        reading(status.unwrap_or(status::GPULSE_UNSUPPORTED), raw)
    }
}

impl FrameSink for Callbacks {
    fn frame(&mut self, frame: &[u8]) {
        if let Some(write) = self.write {
            // SAFETY: the function and its context are the caller's own, and the frame outlives the call.
            unsafe { write(self.context, frame.as_ptr(), frame.len()) };
        }
    }
}

pub(super) fn reading(status: gpulse_status, raw: i64) -> Reading {
    if status == GPULSE_OK { Ok(raw) } else { Err(status::to_absence(status)) }
}
