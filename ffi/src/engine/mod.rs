//! The engine, which is in both builds.

pub mod setup;

pub mod control;

pub mod results;

use core::cell::RefCell;
use core::ffi::c_void;

use gpulse_core::codec::FrameSink;
use gpulse_core::engine::{Engine, EngineError};
use gpulse_core::{Reading, Time};

use self::setup::{gpulse_clock_fn, gpulse_read_fn, gpulse_write_fn};
use crate::boundary::{Failure, Outcome, borrow, guard};
use crate::status::{self, GPULSE_NO_ROOM, GPULSE_NOT_FOUND, GPULSE_OK, GPULSE_WRONG_STATE, gpulse_status};

/// Schedule, history, accumulators, phase energy and a recording, all within memory that the caller gives. It uses no
/// allocator, thread or libc, and there is nothing to free. One thread at a time may use it.
#[derive(Debug)]
pub struct gpulse_engine {
    /// The cell refuses a callback that calls back in.
    core: RefCell<Core>,
    callbacks: Callbacks,
}

type Core = Engine<'static, Callbacks>;

#[derive(Clone, Copy, Debug)]
struct Callbacks {
    clock: gpulse_clock_fn,
    read: gpulse_read_fn,
    write: gpulse_write_fn,
    context: *mut c_void,
}

impl Callbacks {
    fn now(self) -> Time {
        // SAFETY: the function and its context are the caller's own.
        Time::from_us(self.clock.map_or(0, |clock| unsafe { clock(self.context) }))
    }

    fn read(self, gpu: u16, metric: u16) -> Reading {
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

fn reading(status: gpulse_status, raw: i64) -> Reading {
    if status == GPULSE_OK { Ok(raw) } else { Err(status::to_absence(status)) }
}

/// Runs the body of an entry point on the engine.
unsafe fn with(engine: *const gpulse_engine, body: impl FnOnce(&mut Core, Callbacks) -> Outcome) -> gpulse_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let engine = unsafe { borrow(engine) }?;
        body(&mut *engine.core.try_borrow_mut().map_err(|_| GPULSE_WRONG_STATE)?, engine.callbacks)
    })
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        Self::from(match error {
            EngineError::Watch(error) => status::of_watch_error(error),
            EngineError::NoRoom => GPULSE_NO_ROOM,
            EngineError::Finished => GPULSE_WRONG_STATE,
            _ => GPULSE_NOT_FOUND,
        })
    }
}
