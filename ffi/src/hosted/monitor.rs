//! A monitor's life: start, stop, summary and free.

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gpulse::report::phases::PhaseRow;
use gpulse::report::{Summary, SummaryOptions};
use gpulse::watch::{Watcher, WatcherError};
use gpulse::{Finished, Recorder, Session, Time, clock};

use super::error::{because, of_file};
use super::options::{Plan, gpulse_options};
use crate::boundary::{Out, Outcome, borrow, checked, guard, read_growable, text};
use crate::status::{GPULSE_BAD_VALUE, GPULSE_IO, GPULSE_NOT_FOUND, GPULSE_WRONG_STATE, gpulse_status};
use crate::value::{GPULSE_NEVER, gpulse_energy};

/// The report, as `gpulse report` prints it.
pub const GPULSE_FORMAT_TEXT: u32 = 0;
/// The report, as `gpulse report --json` prints it.
pub const GPULSE_FORMAT_JSON: u32 = 1;

/// Samples this machine's GPUs. Any number of threads may use it at once, until one of them frees it.
#[derive(Debug)]
pub struct gpulse_monitor {
    pub(super) watcher: Watcher<Option<Session>>,
    /// The path of the recording, for messages.
    recording: PathBuf,
    /// Set by the stop, if a summary was kept.
    report: OnceLock<Report>,
}

#[derive(Debug)]
struct Report {
    text: CString,
    json: CString,
    phases: Vec<PhaseRow>,
}

impl From<Summary> for Report {
    fn from(summary: Summary) -> Self {
        // Neither can hold a NUL: the text has no control characters, and JSON escapes them.
        let to_c = |text: String| CString::new(text).unwrap_or_default();
        Self { text: to_c(format!("{summary:#}")), json: to_c(summary.to_json()), phases: summary.phases.rows }
    }
}

/// With no summary and no recording there is no session, and marks cost nothing.
fn open_session(plan: &Plan<'_>) -> Outcome<Option<Session>> {
    if !plan.has_summary && plan.recording.is_none() {
        return Ok(None);
    }
    let create = |path| Recorder::create(path).map_err(|error| of_file("create", path, &error));
    let recorder = plan.recording.map(create).transpose()?;
    let session = Session::of_this_process(recorder, plan.has_summary.then(SummaryOptions::default));
    session.map(Some).map_err(|error| {
        discard(plan.recording);
        because(GPULSE_IO, format_args!("cannot make shared memory for phase marks: {error}"))
    })
}

/// Removes a recording that is new and empty, and would only stand in the way of the next try.
fn discard(recording: Option<&Path>) {
    if let Some(path) = recording {
        std::fs::remove_file(path).ok();
    }
}

impl gpulse_monitor {
    fn start(plan: Plan<'_>) -> Outcome<Self> {
        let session = open_session(&plan)?;
        let watcher = Watcher::with_sink(plan.config, plan.mode, session).inspect_err(|_| discard(plan.recording))?;
        Ok(Self { watcher, recording: plan.recording.map(Path::to_owned).unwrap_or_default(), report: OnceLock::new() })
    }

    /// Ends the job, and then the sampling.
    fn stop(&self) -> Result<Option<Session>, WatcherError> {
        if let Some(sensor_settles) = self.watcher.with(|session| session.as_mut().map(Session::end_job))? {
            std::thread::sleep(clock::until(sensor_settles));
        }
        self.watcher.stop()
    }

    fn close(&self, session: Option<Session>) -> Outcome {
        let Some(Finished { summary, recorded, .. }) = session.map(Session::finish) else { return Ok(()) };
        if let Some(summary) = summary {
            self.report.get_or_init(|| summary.into());
        }
        recorded.map_err(|error| of_file("write", &self.recording, &error))
    }

    fn report(&self) -> Outcome<&Report> {
        let why_not = "there is a summary only after gpulse_stop, and only without GPULSE_NO_SUMMARY";
        self.report.get().ok_or_else(|| because(GPULSE_WRONG_STATE, why_not))
    }
}

/// Runs the body of an entry point on the monitor.
pub(super) unsafe fn with(
    monitor: *const gpulse_monitor,
    body: impl FnOnce(&gpulse_monitor) -> Outcome,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    guard(|| body(unsafe { borrow(monitor) }?))
}

/// Loads the driver, finds the GPUs and starts sampling. `options` may be null, for a thread that reads only what is
/// watched. The caller owns the monitor, and must give it to `gpulse_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_start(
    options: *const gpulse_options,
    options_size: usize,
    monitor: *mut *mut gpulse_monitor,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    guard(|| unsafe {
        let out = Out::new(monitor)?;
        let options = if options.is_null() { gpulse_options::DEFAULT } else { read_growable(options, options_size)? };
        out.give(Box::into_raw(Box::new(gpulse_monitor::start(options.plan()?)?)))
    })
}

/// In `GPULSE_MODE_POLL`, reads what is due, and says how long to wait before calling again: a second at most.
/// Call it sooner after a new watch. When a replay has ended, the wait is `GPULSE_NEVER`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_poll(monitor: *mut gpulse_monitor, wait_us: *mut i64) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(monitor, |monitor| {
            let (out, next) = (Out::new(wait_us)?, monitor.watcher.poll()?);
            out.give(if next == Time::MAX { GPULSE_NEVER } else { next.since(clock::now()).max(0) })
        })
    }
}

/// Reads everything once more, closes the recording and makes the summary. Watched values stay readable.
/// The summary charges the program with the GPUs that it used. It first waits 80 ms for the power sensor, which lags.
///
/// If the driver hangs in a thread, it returns after 2 s and leaves that thread behind; the summary names the fault.
/// `GPULSE_IO` means that the recording is incomplete. The summary is whole even then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_stop(monitor: *mut gpulse_monitor) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe { with(monitor, |monitor| monitor.close(monitor.stop()?)) }
}

/// After `gpulse_stop`, gives the report in one of the `GPULSE_FORMAT_`s. The monitor owns the text until it is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_summary(
    monitor: *const gpulse_monitor,
    format: u32,
    text: *mut *const c_char,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(monitor, |monitor| match format {
            GPULSE_FORMAT_TEXT => Out::new(text)?.give(monitor.report()?.text.as_ptr()),
            GPULSE_FORMAT_JSON => Out::new(text)?.give(monitor.report()?.json.as_ptr()),
            _ => Err(GPULSE_BAD_VALUE.into()),
        })
    }
}

/// After `gpulse_stop`, gives the energy of the phase with this name. "(unmarked)" is the time outside every phase.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_phase_energy(
    monitor: *const gpulse_monitor,
    name: *const c_char,
    energy: *mut gpulse_energy,
    energy_size: usize,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    unsafe {
        with(monitor, |monitor| {
            let (name, out) = (text(name)?, Out::growable(energy, energy_size)?);
            let row = monitor.report()?.phases.iter().find(|row| row.name == name).ok_or(GPULSE_NOT_FOUND)?;
            out.give(gpulse_energy {
                count: row.count,
                time_us: (row.seconds * 1e6).round() as i64,
                energy_j: row.energy_j.unwrap_or(f64::NAN),
                error_j: row.energy_error_j.unwrap_or(f64::NAN),
            })
        })
    }
}

/// Stops the monitor if that has not been done, and frees it. Null does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_free(monitor: *mut gpulse_monitor) {
    let Ok(monitor) = checked(monitor) else { return };
    guard(|| {
        // SAFETY: it came from `gpulse_start`, and the caller gives it up.
        let monitor = unsafe { Box::from_raw(monitor.as_ptr()) };
        match monitor.stop() {
            Err(WatcherError::Stopped) => Ok(()),
            session => monitor.close(session?),
        }
    });
}
