//! What can be read from an engine.

use core::ffi::c_void;

use gpulse_core::Time;
use gpulse_core::stats::{Counter, Gauge};

use super::{gpulse_engine, with};
use crate::boundary::{Growable, Out, Outcome};
use crate::metric::gpulse_metric;
use crate::status::{GPULSE_NOT_FOUND, GPULSE_NOT_WATCHED, GPULSE_WRONG_STATE, gpulse_status};
use crate::value::{self, field, gpulse_batch_fn, gpulse_energy, gpulse_field, gpulse_value};
use crate::window::{self, gpulse_window_fn};

/// In place of a phase, the time outside every phase.
pub const GPULSE_UNMARKED: u16 = 0xFFFF;

/// A field's statistics since the engine began, in the metric's unit. What is not known is NaN. May grow.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_stats {
    /// How many samples had a value; 0 for a counter.
    pub count: u64,
    /// For how long the value was known; 0 for a counter.
    pub covered_us: i64,
    /// The least value.
    pub min: f64,
    /// The mean, weighted by time.
    pub mean: f64,
    /// The greatest value.
    pub max: f64,
    /// The value integrated over seconds: for power, joules.
    pub integral: f64,
    /// For a counter, how far it has risen, across resets.
    pub increase: f64,
}

impl Growable for gpulse_stats {}

/// As `gpulse_latest`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_latest(
    engine: *const gpulse_engine,
    gpu: u16,
    metric: gpulse_metric,
    value: *mut gpulse_value,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(engine, |core, _| value::give_latest(Out::new(value)?, core.watches().latest(field(gpu, metric)))) }
}

/// As `gpulse_since`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_since(
    engine: *const gpulse_engine,
    gpu: u16,
    metric: gpulse_metric,
    since_us: i64,
    values: *mut gpulse_value,
    capacity: usize,
    count: *mut usize,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(engine, |core, _| {
            let history = core.watches().since(field(gpu, metric), Time::from_us(since_us));
            value::give_history(history.ok_or(GPULSE_NOT_WATCHED)?, values, capacity, count)
        })
    }
}

/// As `gpulse_fetch`, except that `deliver` gets `GPULSE_WRONG_STATE` if it calls this engine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_fetch(
    engine: *const gpulse_engine,
    fields: *const gpulse_field,
    count: usize,
    deliver: gpulse_batch_fn,
    context: *mut c_void,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(engine, |core, _| value::fetch(|field| core.watches().latest(field), fields, count, deliver, context))
    }
}

/// Gives the statistics of a field that has been watched or pushed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_stats(
    engine: *const gpulse_engine,
    gpu: u16,
    metric: gpulse_metric,
    stats: *mut gpulse_stats,
    stats_size: usize,
) -> gpulse_status {
    let body = |core: &mut super::Core, _| {
        // SAFETY: the header's rule for pointers.
        let (out, field) = (unsafe { Out::growable(stats, stats_size) }?, field(gpu, metric));
        let (accumulator, info) = core.accumulator(field).zip(field.metric.info()).ok_or(GPULSE_NOT_WATCHED)?;
        let in_unit = |raw: Option<f64>| raw.map_or(f64::NAN, |raw| raw / info.unit.scale() as f64);
        let whole_in_unit = |raw: Option<i64>| in_unit(raw.map(|raw| raw as f64));
        let gauge = accumulator.gauge().unwrap_or(const { &Gauge::new() });
        out.give(gpulse_stats {
            count: gauge.count(),
            covered_us: gauge.covered_us(),
            min: whole_in_unit(gauge.min()),
            mean: in_unit(gauge.mean()),
            max: whole_in_unit(gauge.max()),
            integral: in_unit(gauge.integral()),
            increase: whole_in_unit(accumulator.counter().and_then(Counter::increase)),
        })
    };
    // SAFETY: the header's rule for pointers.
    unsafe { with(engine, body) }
}

/// Gives the energy of a phase, or of `GPULSE_UNMARKED`, once the engine is finished. If the GPU had no power sample,
/// it returns `GPULSE_NOT_FOUND`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_energy(
    engine: *const gpulse_engine,
    gpu: u16,
    phase: u16,
    energy: *mut gpulse_energy,
    energy_size: usize,
) -> gpulse_status {
    let body = |core: &mut super::Core, _| {
        // SAFETY: the header's rule for pointers.
        let out = unsafe { Out::growable(energy, energy_size) }?;
        if core.is_finished() { out.give(energy_of(core, gpu, phase)?) } else { Err(GPULSE_WRONG_STATE.into()) }
    };
    // SAFETY: the header's rule for pointers.
    unsafe { with(engine, body) }
}

/// The same at any time, up to about four power samples ago, while the engine goes on. The next reading differs by the
/// energy in between. Readings less than a few seconds apart widen the bounds of brief phases.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_energy_so_far(
    engine: *mut gpulse_engine,
    gpu: u16,
    phase: u16,
    energy: *mut gpulse_energy,
    energy_size: usize,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(engine, |core, _| Out::growable(energy, energy_size)?.give(energy_of(core, gpu, phase)?)) }
}

fn energy_of(core: &mut super::Core, gpu: u16, phase: u16) -> Outcome<gpulse_energy> {
    let found =
        core.energy_so_far(gpu, Some(phase).filter(|phase| *phase != GPULSE_UNMARKED)).ok_or(GPULSE_NOT_FOUND)?;
    Ok(gpulse_energy { count: found.count, time_us: found.time_us, energy_j: found.energy_j, error_j: found.error_j })
}

/// Closes the open window, gives `deliver` that of each field, and opens the next. Close the last one after
/// `gpulse_engine_finish`. Without `GPULSE_ENGINE_WINDOWS` it returns `GPULSE_NO_ROOM`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_close_window(
    engine: *mut gpulse_engine,
    deliver: gpulse_window_fn,
    context: *mut c_void,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(engine, |core, callbacks| Ok(core.close_window(callbacks.now(), window::sender(deliver, context)?)?))
    }
}
