//! Windows, as both the monitor and the engine hand them over.

use core::ffi::c_void;

use gpulse_core::engine::Window;

use crate::boundary::Outcome;
use crate::status::GPULSE_NULL_POINTER;
use crate::value::{GPULSE_UNKNOWN, gpulse_field};

/// What one field did in one window, in the metric's unit. What is not known is NaN.
///
/// A window has the samples that came while it was open, and the time from the sample before them to the last of them.
/// The time after that counts in the next window. So `count`, `covered_us` and `raw_total` add up exactly.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_window {
    /// Of what.
    pub field: gpulse_field,
    /// When the window before it was closed.
    pub start_us: i64,
    /// When it was closed.
    pub end_us: i64,
    /// How many samples had a value.
    pub count: u64,
    /// For how long the value was known.
    pub covered_us: i64,
    /// That time as a share of the window's length, from 0 to 1.
    pub coverage: f64,
    /// The least value; NaN for a counter.
    pub min: f64,
    /// The mean over the covered time; NaN for a counter.
    pub mean: f64,
    /// The greatest value; NaN for a counter.
    pub max: f64,
    /// The energy of the covered time, if the field is power or an energy counter.
    pub energy_j: f64,
    /// The raw value integrated over seconds or, for a counter, its raw increase; `GPULSE_UNKNOWN` if there is none.
    pub raw_total: i64,
}

/// Takes one field's window, which it borrows for the call.
pub type gpulse_window_fn = Option<unsafe extern "C" fn(context: *mut c_void, window: *const gpulse_window)>;

impl From<Window> for gpulse_window {
    fn from(window: Window) -> Self {
        let scale = window.field.metric.info().map_or(f64::NAN, |info| info.unit.scale() as f64);
        let in_unit = |raw: Option<f64>| raw.map_or(f64::NAN, |raw| raw / scale);
        Self {
            field: gpulse_field { gpu: window.field.gpu, metric: window.field.metric.id() },
            start_us: window.start.as_us(),
            end_us: window.end.as_us(),
            count: window.count,
            covered_us: window.covered_us,
            coverage: window.coverage(),
            min: in_unit(window.min.map(|raw| raw as f64)),
            mean: in_unit(window.mean),
            max: in_unit(window.max.map(|raw| raw as f64)),
            energy_j: window.energy_j().unwrap_or(f64::NAN),
            raw_total: window.integral.or(window.increase).unwrap_or(GPULSE_UNKNOWN),
        }
    }
}

/// What gives windows to the caller's function. A null one is refused before any window has been closed.
pub(crate) unsafe fn sender(deliver: gpulse_window_fn, context: *mut c_void) -> Outcome<impl Fn(Window)> {
    let deliver = deliver.ok_or(GPULSE_NULL_POINTER)?;
    // SAFETY: the window outlives the call, and the context is the caller's own.
    Ok(move |window: Window| unsafe { deliver(context, &gpulse_window::from(window)) })
}
