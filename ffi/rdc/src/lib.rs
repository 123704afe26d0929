//! A telemetry module for AMD's RDC over gpulse's sources, as an example of [watches](gpulse::watch).
//!
//! It follows RDC's ABI, and has not run inside RDC. `docs/embedding.md` lists its fields and settings.

mod abi;
mod fields;
mod module;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use abi::{BAD_PARAMETER, Callback, FAIL_LOAD_MODULE, GpuField, OK, Status, UNKNOWN_ERROR};
use gpulse::lock;
use gpulse::watch::in_batches;
use module::Module;

/// The ABI has no handle, so there is one module in a process.
static MODULE: Mutex<Option<Arc<Module>>> = Mutex::new(None);

fn module() -> Result<Arc<Module>, Status> {
    lock(&MODULE).clone().ok_or(FAIL_LOAD_MODULE)
}

fn guard(body: impl FnOnce() -> Result<(), Status>) -> Status {
    catch_unwind(AssertUnwindSafe(body)).map_or(UNKNOWN_ERROR, |outcome| outcome.err().unwrap_or(OK))
}

/// # Safety
/// `first` is null, or points to `count` fields.
unsafe fn array<'a>(first: *const GpuField, count: u32) -> Result<&'a [GpuField], Status> {
    // SAFETY: the caller's promise.
    (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, count as usize) }).ok_or(BAD_PARAMETER)
}

/// Tries every field, and returns the last failure.
fn for_all(fields: &[GpuField], act: impl Fn(GpuField) -> Result<(), Status>) -> Result<(), Status> {
    fields.iter().filter_map(|field| act(*field).err()).reduce(|_, later| later).map_or(Ok(()), Err)
}

#[unsafe(no_mangle)]
extern "C" fn rdc_module_init(_flags: u64) -> Status {
    guard(|| {
        let mut slot = lock(&MODULE);
        if slot.is_none() {
            *slot = Some(Arc::new(Module::start()?));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rdc_module_destroy() -> Status {
    guard(|| {
        lock(&MODULE).take();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rdc_telemetry_fields_query(ids: *mut u32, count: *mut u32) -> Status {
    guard(|| {
        if ids.is_null() || count.is_null() {
            return Err(BAD_PARAMETER);
        }
        let offered = module()?.offered();
        // SAFETY: RDC leaves room for a module's ids, and for their count.
        unsafe {
            ids.copy_from_nonoverlapping(offered.as_ptr(), offered.len());
            count.write(offered.len() as u32);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rdc_telemetry_fields_value_get(
    fields: *const GpuField,
    count: u32,
    callback: Option<Callback>,
    user_data: *mut c_void,
) -> Status {
    guard(|| {
        // SAFETY: RDC passes an array and its length.
        let (fields, callback) = (unsafe { array(fields, count) }?, callback.ok_or(BAD_PARAMETER)?);
        in_batches(module()?.values(fields), |batch| {
            let mut lent = batch.to_vec();
            // SAFETY: the array outlives the call, and `user_data` is RDC's own.
            match unsafe { callback(lent.as_mut_ptr(), lent.len() as u32, user_data) } {
                OK => Ok(()),
                status => Err(status),
            }
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rdc_telemetry_fields_watch(fields: *const GpuField, count: u32) -> Status {
    guard(|| {
        // SAFETY: RDC passes an array and its length.
        let (fields, module) = (unsafe { array(fields, count) }?, module()?);
        for_all(fields, |field| module.watch(field))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rdc_telemetry_fields_unwatch(fields: *const GpuField, count: u32) -> Status {
    guard(|| {
        // SAFETY: RDC passes an array and its length.
        let (fields, module) = (unsafe { array(fields, count) }?, module()?);
        for_all(fields, |field| module.unwatch(field))
    })
}
