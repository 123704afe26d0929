//! A monitor's GPUs, watches and values.

use std::ffi::{c_char, c_void};

use gpulse::watch::Watch;
use gpulse_core::Time;

use super::monitor::{gpulse_monitor, with};
use super::options::duration;
use crate::boundary::{Growable, Out};
use crate::metric::{gpulse_metric, to_array};
use crate::status::{self, GPULSE_NOT_FOUND, gpulse_status};
use crate::value::{self, field, gpulse_batch_fn, gpulse_field, gpulse_value, gpulse_watch_id, watch_id};

/// A GPU, or a partition of one such as a MIG instance. Text that is not known is empty. May grow.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_gpu_info {
    /// The number by which other calls name it. Indices may have gaps.
    pub index: u16,
    /// For a partition, the index of the whole GPU; otherwise `index` again.
    pub parent: u16,
    /// 1 if it is played back from a file, and so is no live GPU.
    pub is_replay: u32,
    /// The model.
    pub name: [c_char; 96],
    /// Its identity across machines.
    pub uuid: [c_char; 96],
    /// The PCI address.
    pub bus_id: [c_char; 32],
}

impl Growable for gpulse_gpu_info {}

/// Describes the GPU at a position in the monitor's list. Positions run from 0, and `GPULSE_NOT_FOUND` ends the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_gpu(
    monitor: *const gpulse_monitor,
    position: usize,
    info: *mut gpulse_gpu_info,
    info_size: usize,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(monitor, |monitor| {
            let (out, inventory) = (Out::growable(info, info_size)?, monitor.watcher.inventory());
            let gpu = inventory.gpus.get(position).ok_or(GPULSE_NOT_FOUND)?;
            out.give(gpulse_gpu_info {
                index: gpu.index,
                parent: gpu.parent.unwrap_or(gpu.index),
                is_replay: inventory.is_replay.into(),
                name: to_array(&gpu.name),
                uuid: to_array(&gpu.uuid),
                bus_id: to_array(&gpu.bus_id),
            })
        })
    }
}

/// Returns `GPULSE_OK` if the field can be watched, and otherwise why not, such as `GPULSE_UNSUPPORTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_supports(
    monitor: *const gpulse_monitor,
    gpu: u16,
    metric: gpulse_metric,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(monitor, |monitor| Ok(monitor.watcher.supports(field(gpu, metric))?)) }
}

/// Has a field read each `period_us`, and its latest `depth` values kept, at 16 bytes each. Watches on one field share
/// one series, at the shortest period and the greatest depth. `id` may be null if the watch is never to be ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_watch(
    monitor: *mut gpulse_monitor,
    gpu: u16,
    metric: gpulse_metric,
    period_us: i64,
    depth: u32,
    id: *mut gpulse_watch_id,
) -> gpulse_status {
    let watch = Watch::new(field(gpu, metric), period_us, depth);
    // SAFETY: the header's rule for pointers.
    unsafe { with(monitor, |monitor| Out::optional(id)?.give(monitor.watcher.watch(watch)?.0.get())) }
}

/// The same for every GPU and MIG instance that has the metric, until the monitor stops. It is `GPULSE_UNSUPPORTED` if
/// none has. A GPU that is lost has absent values, and the others go on. `count` takes their number, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_watch_all(
    monitor: *mut gpulse_monitor,
    metric: gpulse_metric,
    period_us: i64,
    depth: u32,
    count: *mut usize,
) -> gpulse_status {
    let watch_all = |monitor: &gpulse_monitor| {
        // SAFETY: the header's rule for pointers.
        let (count, period) = (unsafe { Out::optional(count) }?, duration(period_us, "the period")?);
        count.give(monitor.watcher.watch_all(field(0, metric).metric, period, depth)?.len())
    };
    // SAFETY: the header's rule for pointers.
    unsafe { with(monitor, watch_all) }
}

/// Ends a watch. With a field's last, its history goes and it is no longer read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_unwatch(monitor: *mut gpulse_monitor, id: gpulse_watch_id) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(monitor, |monitor| Ok(monitor.watcher.unwatch(watch_id(id)?)?)) }
}

/// Waits until every watched field has been read once, or returns `GPULSE_TIMEOUT`. In `GPULSE_MODE_POLL` it polls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_wait(monitor: *mut gpulse_monitor, timeout_us: i64) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(monitor, |monitor| Ok(monitor.watcher.wait(duration(timeout_us, "the timeout")?)?)) }
}

/// Gives a field's latest value, and returns that value's status. The value is written even if it has no number.
/// It never waits on the driver. A value that a thread or a worker is 3 s late to renew has the status `GPULSE_HUNG`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_latest(
    monitor: *const gpulse_monitor,
    gpu: u16,
    metric: gpulse_metric,
    value: *mut gpulse_value,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(monitor, |monitor| value::give_latest(Out::new(value)?, monitor.watcher.latest(field(gpu, metric)))) }
}

/// Copies up to `capacity` of a field's values from `since_us` on, oldest first, and sets `count`. To go on from there,
/// ask for the last one's time plus 1. It never waits on the driver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_since(
    monitor: *const gpulse_monitor,
    gpu: u16,
    metric: gpulse_metric,
    since_us: i64,
    values: *mut gpulse_value,
    capacity: usize,
    count: *mut usize,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(monitor, |monitor| {
            let copy = |history: &mut dyn Iterator<Item = _>| value::give_history(history, values, capacity, count);
            monitor.watcher.since(field(gpu, metric), Time::from_us(since_us), copy).map_err(status::of_missing)?
        })
    }
}

/// Gives `deliver` the latest value of each field, in order and in batches, on this thread and before returning. Each
/// value has its own status and time. `deliver` may call the monitor, but not free it. It never waits on the driver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_fetch(
    monitor: *const gpulse_monitor,
    fields: *const gpulse_field,
    count: usize,
    deliver: gpulse_batch_fn,
    context: *mut c_void,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(monitor, |monitor| value::fetch(|field| monitor.watcher.latest(field), fields, count, deliver, context))
    }
}
