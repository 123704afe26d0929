//! What drives an engine.

use gpulse_core::Time;
use gpulse_core::watch::Watch;

use super::callbacks::reading;
use super::{gpulse_engine, with};
use crate::boundary::Out;
use crate::metric::gpulse_metric;
use crate::status::{GPULSE_WRONG_STATE, gpulse_status};
use crate::value::{field, gpulse_watch_id, watch_id};

/// As `gpulse_watch`. The field keeps its statistics, and its share of `fields`, even after the watch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_watch(
    engine: *mut gpulse_engine,
    gpu: u16,
    metric: gpulse_metric,
    period_us: i64,
    depth: u32,
    id: *mut gpulse_watch_id,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(engine, |core, _| {
            Out::optional(id)?.give(core.watch(Watch::new(field(gpu, metric), period_us, depth))?.0.get())
        })
    }
}

/// As `gpulse_unwatch`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_unwatch(engine: *mut gpulse_engine, id: gpulse_watch_id) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(engine, |core, _| Ok(core.unwatch(watch_id(id)?)?)) }
}

/// Reads the fields that are due, writes a frame once a second, and says how long to wait before calling again.
/// Call it sooner after a new watch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_poll(engine: *mut gpulse_engine, wait_us: *mut i64) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(engine, |core, callbacks| {
            let out = Out::new(wait_us)?;
            if core.is_finished() {
                return Err(GPULSE_WRONG_STATE.into());
            }
            let next = core.poll(callbacks.now(), |field| callbacks.read(field.gpu, field.metric.id()));
            out.give(next.since(callbacks.now()).max(0))
        })
    }
}

/// Takes a sample that the caller read itself, as from the driver's buffer. `status` and `raw` are as from a
/// `gpulse_read_fn`. The field need not be watched. Its samples must come in order of time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_push(
    engine: *mut gpulse_engine,
    gpu: u16,
    metric: gpulse_metric,
    time_us: i64,
    status: gpulse_status,
    raw: i64,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(engine, |core, _| Ok(core.push(Time::from_us(time_us), field(gpu, metric), reading(status, raw))?)) }
}

/// Begins the phase at that index in `phase_names`, on every GPU. Phases may nest and overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_begin(engine: *mut gpulse_engine, phase: u16) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(engine, |core, callbacks| Ok(core.begin(callbacks.now(), phase)?)) }
}

/// Ends the latest occurrence of a phase. `items` counts its work in the recording, or is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_end(engine: *mut gpulse_engine, phase: u16, items: u64) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(engine, |core, callbacks| Ok(core.end(callbacks.now(), phase, items)?)) }
}

/// Writes the last frame and works out the phases' energy. After this the engine can only be read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_finish(engine: *mut gpulse_engine) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(engine, |core, callbacks| {
            core.finish(callbacks.now());
            Ok(())
        })
    }
}
