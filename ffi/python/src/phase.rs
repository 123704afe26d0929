//! The work of `gpulse.phase`. In Python it would cost several times what the marks do.

use std::ffi::CString;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use gpulse::marks::{self, Device, DeviceError, PhaseId};
use gpulse_core::Time;
use pyo3::exceptions::{PyRuntimeError, PyRuntimeWarning, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict};

use crate::call::call;

/// The base class of `gpulse.phase`, which documents it.
#[pyclass(frozen, subclass, module = "gpulse._native")]
pub(crate) struct Phase {
    name: PyBackedStr,
    gpu: Option<String>,
    timing: Timing,
    items_each: u64,
    items_added: AtomicU64,
    /// No Python code runs while this is locked, so neither a fork nor the GIL can meet it held.
    open: Mutex<Vec<Open>>,
}

enum Timing {
    Host,
    Events,
    /// The host's time, once this function has returned.
    After(Py<PyAny>),
}

/// An occurrence that has begun.
enum Open {
    Marked(PhaseId),
    /// It waits in `gpulse._events` for the GPU to reach it.
    Deferred(Py<PyAny>),
}

#[derive(IntoPyObject)]
enum Innermost {
    Id(u64),
    Deferred(Py<PyAny>),
}

#[pymethods]
impl Phase {
    #[new]
    fn new(
        name: PyBackedStr,
        items: i64,
        gpu: Option<&Bound<'_, PyAny>>,
        events: bool,
        sync: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        if name.is_empty() {
            return Err(PyValueError::new_err("a phase needs a name"));
        }
        let unsynchronised = if events { Timing::Events } else { Timing::Host };
        let timing = sync.map(waiter).transpose()?.flatten().map_or(unsynchronised, Timing::After);
        let gpu = gpu.map(gpu_text).transpose()?.flatten();
        Ok(Self {
            name,
            gpu,
            timing,
            items_each: count(items)?,
            items_added: AtomicU64::new(0),
            open: Mutex::default(),
        })
    }

    #[pyo3(name = "_begin")]
    fn begin(&self, py: Python<'_>) -> PyResult<()> {
        let open = if marks::is_recording() { self.mark_begin(py)? } else { Open::Marked(PhaseId::NONE) };
        self.with_open(|stack| stack.push(open));
        Ok(())
    }

    #[pyo3(name = "_end")]
    fn end(&self, py: Python<'_>) -> PyResult<()> {
        let Some(open) = self.with_open(Vec::pop) else {
            return Err(PyRuntimeError::new_err(format!("phase '{}' has not begun", self.name)));
        };
        let items = self.items_each.saturating_add(self.items_added.swap(0, Ordering::Relaxed));
        match open {
            Open::Marked(PhaseId::NONE) => Ok(()),
            Open::Marked(id) => self.mark_end(py, id, items),
            Open::Deferred(occurrence) => call(&occurrence.bind(py).getattr(intern!(py, "end"))?, (items,)).map(drop),
        }
    }

    #[pyo3(name = "_add_items")]
    fn add_items(&self, items: i64) -> PyResult<()> {
        self.items_added.fetch_add(count(items)?, Ordering::Relaxed);
        Ok(())
    }

    /// The latest occurrence that is open: the id of its marks, or else its place in `gpulse._events`.
    #[pyo3(name = "_innermost")]
    fn innermost(&self, py: Python<'_>) -> Option<Innermost> {
        self.with_open(|stack| {
            stack.last().map(|open| match open {
                Open::Marked(id) => Innermost::Id(id.to_bits()),
                Open::Deferred(occurrence) => Innermost::Deferred(occurrence.clone_ref(py)),
            })
        })
    }

    /// The arguments that make one like it.
    #[pyo3(name = "_arguments")]
    fn arguments(&self) -> (&PyBackedStr, u64, Option<&str>, bool, Option<&Py<PyAny>>) {
        let sync = if let Timing::After(wait) = &self.timing { Some(wait) } else { None };
        (&self.name, self.items_each, self.gpu.as_deref(), !matches!(self.timing, Timing::Host), sync)
    }

    fn __repr__(&self) -> String {
        format!("gpulse.phase({:?})", &*self.name)
    }
}

impl Phase {
    fn with_open<T>(&self, change: impl FnOnce(&mut Vec<Open>) -> T) -> T {
        change(&mut gpulse::lock(&self.open))
    }

    fn mark_begin(&self, py: Python<'_>) -> PyResult<Open> {
        if let Timing::After(wait) = &self.timing {
            call(wait.bind(py), ())?;
        } else if let Some(events) = self.events(py)? {
            let occurrence = call(&events.getattr(intern!(py, "begin"))?, (&self.name, &self.gpu))?;
            if !occurrence.is_none() {
                return Ok(Open::Deferred(occurrence.unbind()));
            }
        }
        Ok(Open::Marked(marks::begin(&self.name, device(py, self.gpu.as_deref())?.as_ref())))
    }

    fn mark_end(&self, py: Python<'_>, id: PhaseId, items: u64) -> PyResult<()> {
        let mut waited = Ok(());
        if let Timing::After(wait) = &self.timing {
            waited = call(wait.bind(py), ()).map(drop);
        } else if let Some(events) = self.events(py)? {
            // CUDA may have come into use during the phase.
            if call(&events.getattr(intern!(py, "end"))?, (id.to_bits(), &self.gpu, items))?.is_truthy()? {
                return Ok(());
            }
        }
        marks::end(id, items);
        waited
    }

    /// `gpulse._events`, if this phase may use it and the program has used CUDA through PyTorch.
    fn events<'py>(&self, py: Python<'py>) -> PyResult<Option<&'py Bound<'py, PyModule>>> {
        static EVENTS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
        if !matches!(self.timing, Timing::Events) || !torch_uses_cuda(py)? {
            return Ok(None);
        }
        // The import runs outside the cell's lock, which a fork could otherwise leave held.
        if EVENTS.get(py).is_none() {
            EVENTS.set(py, py.import("gpulse._events")?.unbind()).ok();
        }
        Ok(EVENTS.get(py).map(|events| events.bind(py)))
    }
}

/// Asked here, since a worker that has PyTorch and no GPU should pay little more for a mark than any other process.
fn torch_uses_cuda(py: Python<'_>) -> PyResult<bool> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let Some(torch) = MODULES.import(py, "sys", "modules")?.get_item(intern!(py, "torch"))? else { return Ok(false) };
    // It may be half imported.
    let probe = torch.getattr(intern!(py, "cuda")).and_then(|cuda| cuda.getattr(intern!(py, "is_initialized")));
    probe.map_or(Ok(false), |probe| call(&probe, ())?.is_truthy())
}

fn count(items: i64) -> PyResult<u64> {
    items.try_into().map_err(|_| PyValueError::new_err(format!("items must be 0 or more, not {items}")))
}

/// The function that `sync` stands for.
fn waiter(sync: &Bound<'_, PyAny>) -> PyResult<Option<Py<PyAny>>> {
    match sync.cast::<PyBool>().map(|flag| flag.is_true()) {
        Ok(true) => Ok(Some(sync.py().import("gpulse._driver")?.getattr("synchronize")?.unbind())),
        Ok(false) => Ok(None),
        Err(_) if sync.is_callable() => Ok(Some(sync.clone().unbind())),
        Err(_) => Err(PyTypeError::new_err("sync must be True, False or a function that waits for the GPU")),
    }
}

/// What `torch.device("cuda")` prints as: whichever device is current.
const CURRENT: &str = "cuda";

/// `gpu` as text that names a [`Device`], or is [`CURRENT`]. A program that falls back to the CPU ties nothing.
fn gpu_text(gpu: &Bound<'_, PyAny>) -> PyResult<Option<String>> {
    let text = gpu.str()?.to_string();
    match (&*text, text.parse::<Device>()) {
        ("cpu", _) => Ok(None),
        (CURRENT, _) | (_, Ok(_) | Err(DeviceError::NotVisible { .. })) => Ok(Some(text)),
        (_, Err(error)) => Err(PyValueError::new_err(error.to_string())),
    }
}

/// A device that turns out to be hidden gets a warning: being measured must not make a job fail.
fn device(py: Python<'_>, gpu: Option<&str>) -> PyResult<Option<Device>> {
    let Some(text) = gpu else { return Ok(None) };
    let device = if text == CURRENT { Device::cuda(0) } else { text.parse() };
    device.map(Some).or_else(|error| {
        let message = CString::new(format!("{error}; the phase is tied to no GPU"))?;
        PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &message, 1).map(|()| None)
    })
}

/// The time on the marks' clock, in microseconds.
#[pyfunction]
pub(crate) fn now_us() -> i64 {
    gpulse::clock::now().as_us()
}

/// Says that a phase began at a time, and returns its id.
#[pyfunction]
pub(crate) fn begin_at(py: Python<'_>, time_us: i64, name: &str, gpu: Option<&str>) -> PyResult<u64> {
    Ok(marks::begin_at(Time::from_us(time_us), name, device(py, gpu)?.as_ref()).to_bits())
}

/// Says that a phase ended at a time.
#[pyfunction]
pub(crate) fn end_at(time_us: i64, id: u64, items: u64) {
    marks::end_at(Time::from_us(time_us), PhaseId::from_bits(id), items);
}
