//! The engine of `gpulse.Monitor`.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gpulse::{Config, ErrorKind, Gpus, Isolation, Monitor, Recorder, Visibility};
use pyo3::exceptions::{PyRuntimeError, PyRuntimeWarning, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{IntoPyDict, PyDict};

use crate::command::worker_command;

/// How long the caller's work waits for the driver. After that it goes on, and sampling joins it when it can.
const START_TIMEOUT: Duration = Duration::from_secs(2);

/// A worker process that samples, and the marks of this process, going into one file.
#[pyclass(frozen, module = "gpulse._native")]
pub(crate) struct Session {
    /// `None` once it has stopped. Nothing waits for this lock with the GIL held.
    running: Mutex<Option<Monitor<gpulse::Session>>>,
    config: Config,
    pid: u32,
    /// Whether the current values have been asked for.
    is_live: AtomicBool,
}

#[pymethods]
impl Session {
    /// Starts to record into the empty file at `path`, and waits briefly until the GPUs are being sampled.
    #[new]
    fn new(py: Python<'_>, path: PathBuf, options: Options, worker: Vec<OsString>) -> PyResult<Self> {
        let config = options.config()?;
        let isolation = Isolation::Process(worker_command(worker)?);
        let file = File::options().append(true).open(path)?;
        let session = gpulse::Session::of_this_process(Some(Recorder::new(file)?), None)?.keeping_latest(&config);
        // This is for children that are not forked. `gpulse.Monitor` restores the variable when it stops.
        if let Some((variable, address)) = session.environment() {
            py.import("os")?.getattr("environ")?.set_item(variable, address)?;
        }
        let monitor = Monitor::start(config.clone(), isolation, session).map_err(exception)?;
        let deadline = Instant::now() + START_TIMEOUT;
        // Short waits let Ctrl-C through.
        while let Err(error) = py.detach(|| monitor.wait_ready(Duration::from_millis(100))) {
            if error.kind() != ErrorKind::Unresponsive {
                py.detach(|| monitor.stop());
                return Err(exception(error));
            }
            if Instant::now() > deadline {
                let message = c"the GPU driver has not answered yet; sampling starts when it does";
                PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), message, 2)?;
                break;
            }
            py.detach(|| std::thread::sleep(Duration::from_millis(10)));
            py.check_signals()?;
        }
        // The stream's clock and its GPUs must be declared before any mark.
        py.detach(|| monitor.flush());
        Ok(Self {
            running: Mutex::new(Some(monitor)),
            config,
            pid: std::process::id(),
            is_live: AtomicBool::new(false),
        })
    }

    /// The current values, by GPU and metric.
    fn latest<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        if self.pid != std::process::id() {
            return Err(PyRuntimeError::new_err("the monitor runs in the parent of this process"));
        }
        if !self.is_live.swap(true, Ordering::Relaxed) {
            py.detach(|| self.lock().and_then(|running| running.as_ref().map(|monitor| monitor.go_live(&self.config))));
        }
        // To let go of the GIL for no need could cost the 5 ms that another thread may then keep it.
        let running = self.running.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        let values = running.as_ref().map(Monitor::latest).unwrap_or_default();
        drop(running);
        values.into_py_dict(py)
    }

    /// Brings the file up to the present.
    fn flush(&self, py: Python<'_>) -> PyResult<()> {
        Ok(py.detach(|| self.lock().and_then(|running| running.as_ref().map(Monitor::sync))).transpose().map(drop)?)
    }

    /// Ends the recording.
    fn stop(&self, py: Python<'_>) -> PyResult<()> {
        let finish = || self.lock().and_then(|mut running| Some(running.take()?.finish().recorded));
        Ok(py.detach(finish).transpose().map(drop)?)
    }
}

impl Session {
    /// `None` in a forked child, which has none of the threads and must leave the parent's recording alone.
    fn lock(&self) -> Option<MutexGuard<'_, Option<Monitor<gpulse::Session>>>> {
        (self.pid == std::process::id()).then(|| gpulse::lock(&self.running))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.pid != std::process::id() {
            std::mem::forget(std::mem::take(&mut self.running));
        }
    }
}

fn exception(error: gpulse::Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidRequest => PyValueError::new_err(error.to_string()),
        _ => crate::Error::new_err(error.to_string()),
    }
}

/// The arguments of `gpulse.Monitor` that say what to sample.
#[derive(FromPyObject)]
struct Options {
    source: String,
    gpus: Option<String>,
    metrics: Option<String>,
    interval: Option<f64>,
}

impl Options {
    fn config(self) -> PyResult<Config> {
        let mut config = Config::default();
        config.source = self.source.parse().map_err(exception)?;
        config.gpus =
            self.gpus.map_or(Ok(Gpus::Visible(Visibility::from_env())), |list| list.parse()).map_err(exception)?;
        config.interval = self.interval.map(interval).transpose()?;
        if let Some(list) = self.metrics {
            config.select_metrics(&list).map_err(exception)?;
        }
        if let Some(sysfs) = std::env::var_os("GPULSE_SYSFS") {
            config.sysfs = sysfs.into();
        }
        Ok(config)
    }
}

fn interval(seconds: f64) -> PyResult<Duration> {
    let interval = Duration::try_from_secs_f64(seconds).ok().filter(|interval| interval.as_millis() >= 1);
    interval.ok_or_else(|| PyValueError::new_err(format!("interval must be 0.001 seconds or more, not {seconds}")))
}
