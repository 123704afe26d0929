//! The engine, which is in both builds.

pub mod callbacks;

pub mod setup;

pub mod control;

pub mod results;

use core::cell::RefCell;

use gpulse_core::engine::{Engine, EngineError};

use self::callbacks::Callbacks;
use crate::boundary::{Failure, Outcome, borrow, guard};
use crate::status::{self, GPULSE_NO_ROOM, GPULSE_NOT_FOUND, GPULSE_WRONG_STATE, gpulse_status};

/// Schedule, history, statistics, windows, phase energy and a recording, all within memory that the caller gives. It uses no
/// allocator, thread or libc, and there is nothing to free. One thread at a time may use it.
#[derive(Debug)]
pub struct gpulse_engine {
    /// The cell refuses a callback that calls back in.
    core: RefCell<Core>,
}

const _: () = assert!(
    size_of::<gpulse_engine>() <= if usize::BITS == 64 { 672 } else { 544 },
    "C programs have set aside this much for an engine"
);

type Core = Engine<'static, Callbacks>;

/// Runs the body of an entry point on the engine.
unsafe fn with(engine: *const gpulse_engine, body: impl FnOnce(&mut Core, Callbacks) -> Outcome) -> gpulse_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let engine = unsafe { borrow(engine) }?;
        let mut core = engine.core.try_borrow_mut().map_err(|_| GPULSE_WRONG_STATE)?;
        let callbacks = *core.output();
        body(&mut core, callbacks)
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
