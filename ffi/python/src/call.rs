//! Calls into Python that are safe on a daemon thread.
//!
//! Before 3.14, Python ends a daemon thread that wants the GIL during shutdown with `pthread_exit`. That unwinds the
//! stack, and aborts the process when it meets a Rust frame. So the thread is parked instead, as 3.14 itself does.

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

// PyO3 declares this as never unwinding, which lets the compiler leave the guard's destructor out.
unsafe extern "C-unwind" {
    fn PyObject_CallObject(function: *mut PyObject, arguments: *mut PyObject) -> *mut PyObject;
}

struct ParkIfUnwinding;

impl Drop for ParkIfUnwinding {
    fn drop(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

/// `function(*arguments)`.
pub(crate) fn call<'py, A>(function: &Bound<'py, PyAny>, arguments: A) -> PyResult<Bound<'py, PyAny>>
where
    A: IntoPyObject<'py, Output = Bound<'py, PyTuple>, Error: Into<PyErr>>,
{
    let arguments = arguments.into_pyobject(function.py()).map_err(Into::into)?;
    let guard = ParkIfUnwinding;
    // SAFETY: the GIL is held, both objects are alive, and the second is a tuple.
    let result = unsafe { PyObject_CallObject(function.as_ptr(), arguments.as_ptr()) };
    std::mem::forget(guard);
    // SAFETY: the call gives a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(function.py(), result) }
}
