//! Values and energies, as both the monitor and the engine hand them over.

use core::ffi::c_void;
use core::num::NonZeroU32;

use gpulse_core::Metric;
use gpulse_core::watch::{Field, Value, WatchId, in_batches};

use crate::boundary::{Growable, Out, Outcome, array, checked};
use crate::metric::gpulse_metric;
use crate::status::{self, GPULSE_CANCELLED, GPULSE_NOT_FOUND, GPULSE_NULL_POINTER, GPULSE_OK, gpulse_status};

// Under the names that C has for them.
const INT64_MIN: i64 = i64::MIN;
const INT64_MAX: i64 = i64::MAX;

/// In place of an integer that is not known.
pub const GPULSE_UNKNOWN: i64 = INT64_MIN;
/// The period of a watch that causes no read, and only keeps the samples that arrive anyway.
pub const GPULSE_NEVER: i64 = INT64_MAX;
/// The most values that a `gpulse_batch_fn` is given at once.
pub const GPULSE_BATCH: usize = 16;

const _: () = assert!(GPULSE_BATCH == gpulse_core::watch::BATCH && GPULSE_NEVER == gpulse_core::watch::Watch::NEVER);

/// Names a watch. It is never 0.
pub type gpulse_watch_id = u32;

/// One metric of one GPU.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_field {
    /// The GPU's index.
    pub gpu: u16,
    /// What is measured.
    pub metric: gpulse_metric,
}

/// What is known of a field at one time.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_value {
    /// Of what.
    pub field: gpulse_field,
    /// `GPULSE_OK`, or why there is no number.
    pub status: gpulse_status,
    /// When it was read; `GPULSE_UNKNOWN` if it has not been.
    pub time_us: i64,
    /// The number in the metric's unit, such as watts; NaN if there is none.
    pub value: f64,
    /// The same, exactly, in steps of the metric's scale; `GPULSE_UNKNOWN` if there is none.
    pub raw: i64,
}

/// What all occurrences of one phase cost. May grow.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_energy {
    /// How many times it began.
    pub count: u64,
    /// The time in which it was open.
    pub time_us: i64,
    /// Its energy; NaN if there was no power.
    pub energy_j: f64,
    /// How far the truth may lie from that. It is meant to hold nine times in ten.
    pub error_j: f64,
}

impl Growable for gpulse_energy {}

/// Takes `count` values, which it borrows for the call. It returns 0 to go on, and anything else to stop.
pub type gpulse_batch_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, values: *const gpulse_value, count: usize) -> i32>;

impl From<Value> for gpulse_value {
    fn from(value: Value) -> Self {
        Self {
            field: gpulse_field { gpu: value.field.gpu, metric: value.field.metric.id() },
            status: value.value.map_or_else(status::of_missing, |_| GPULSE_OK),
            time_us: value.time.map_or(GPULSE_UNKNOWN, |time| time.as_us()),
            value: value.quantity().unwrap_or(f64::NAN),
            raw: value.value.unwrap_or(GPULSE_UNKNOWN),
        }
    }
}

pub(crate) fn field(gpu: u16, metric: gpulse_metric) -> Field {
    Field::new(gpu, Metric::from_id(metric))
}

pub(crate) fn watch_id(id: gpulse_watch_id) -> Outcome<WatchId> {
    Ok(WatchId(NonZeroU32::new(id).ok_or(GPULSE_NOT_FOUND)?))
}

/// Hands over a value even if it has no number, and makes its status the call's.
pub(crate) fn give_latest(out: Out<gpulse_value>, value: Value) -> Outcome {
    out.give(value.into())?;
    value.value.map(drop).map_err(|missing| status::of_missing(missing).into())
}

/// Copies as many values as fit, and counts them.
pub(crate) unsafe fn give_history(
    history: impl Iterator<Item = Value>,
    values: *mut gpulse_value,
    capacity: usize,
    count: *mut usize,
) -> Outcome {
    // SAFETY: the header's rule for pointers.
    let (first, count) = (checked(values)?, unsafe { Out::new(count) }?);
    // SAFETY: each index is below the capacity.
    let write = |(index, value): (usize, Value)| unsafe { first.add(index).write(value.into()) };
    count.give((0..capacity).zip(history).map(write).count())
}

/// Delivers what `latest` says of each field. No lock or borrow of ours is held during the callback.
pub(crate) unsafe fn fetch(
    latest: impl Fn(Field) -> Value,
    fields: *const gpulse_field,
    count: usize,
    deliver: gpulse_batch_fn,
    context: *mut c_void,
) -> Outcome {
    // SAFETY: the header's rule for pointers.
    let (fields, deliver) = (unsafe { array(fields, count) }?, deliver.ok_or(GPULSE_NULL_POINTER)?);
    let values = fields.iter().map(|asked| gpulse_value::from(latest(field(asked.gpu, asked.metric))));
    // SAFETY: the batch outlives the call, and the context is the caller's own.
    in_batches(values, |batch| match unsafe { deliver(context, batch.as_ptr(), batch.len()) } {
        0 => Ok(()),
        _ => Err(GPULSE_CANCELLED.into()),
    })
}
