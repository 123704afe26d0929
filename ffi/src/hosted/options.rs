//! What a monitor is to do.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use gpulse::watch::Mode;
use gpulse::{Config, Isolation, WorkerCommand};

use super::error::because;
use crate::boundary::{Growable, Outcome, optional_text};
use crate::status::GPULSE_BAD_VALUE;

/// A thread in this process calls the driver. If that hangs, samples stop; if it crashes, so does the process.
pub const GPULSE_MODE_THREAD: u32 = 0;
/// The caller's own loop calls the driver, through `gpulse_poll`. Reads never block, but any other call can.
pub const GPULSE_MODE_POLL: u32 = 1;
/// A worker process calls the driver, and is replaced if it hangs or crashes.
pub const GPULSE_MODE_PROCESS: u32 = 2;

/// Keep no summary, as suits an agent that only watches.
pub const GPULSE_NO_SUMMARY: u32 = 1;

/// How to sample. Zero every field that you do not set. May grow.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_options {
    /// One of the `GPULSE_MODE_` constants.
    pub mode: u32,
    /// 0, or `GPULSE_NO_SUMMARY`.
    pub flags: u32,
    /// Polls `metrics` at this period, and makes them "default" if they are null. 0 is each metric's usual period.
    pub interval_us: i64,
    /// How long the driver may take to start in a thread or a worker; 0 is 60 s.
    pub start_timeout_us: i64,
    /// What to read even if nobody watches it, such as "default" or "power,gpu_util@100ms". Null is nothing.
    pub metrics: *const c_char,
    /// Indices or the starts of UUIDs, such as "0,GPU-8a1c". Null is all.
    pub gpus: *const c_char,
    /// "nvml", "smi", "amd" or "replay:FILE". Null is "auto".
    pub source: *const c_char,
    /// A file to record to, from a thread of its own in every mode. It must not exist. Null is no recording.
    pub recording: *const c_char,
    /// For `GPULSE_MODE_PROCESS`, the `gpulse` command of this release. Null finds it on `PATH`.
    pub worker: *const c_char,
    /// Where sysfs is mounted. Null is `$GPULSE_SYSFS`, or else "/sys".
    pub sysfs: *const c_char,
}

impl Growable for gpulse_options {}

/// The options, checked and in Rust's terms.
pub(super) struct Plan<'a> {
    pub(super) config: Config,
    pub(super) mode: Mode,
    pub(super) recording: Option<&'a Path>,
    pub(super) has_summary: bool,
}

impl gpulse_options {
    // SAFETY: all zeros is a valid value of a growable struct.
    pub(super) const DEFAULT: Self = unsafe { std::mem::zeroed() };

    /// The strings must be valid for `'a`.
    pub(super) unsafe fn plan<'a>(&self) -> Outcome<Plan<'a>> {
        if self.flags & !GPULSE_NO_SUMMARY != 0 {
            return Err(because(
                GPULSE_BAD_VALUE,
                "options.flags has an unknown bit; zero the fields that you do not set",
            ));
        }
        // SAFETY: the caller's promise is passed on.
        let (config, mode, recording) = unsafe { (self.config()?, self.mode()?, optional_path(self.recording)) };
        Ok(Plan { config, mode, recording, has_summary: self.flags & GPULSE_NO_SUMMARY == 0 })
    }

    unsafe fn config(&self) -> Outcome<Config> {
        // SAFETY: the caller's promise is passed on.
        let (metrics, gpus, source, sysfs) = unsafe {
            (
                optional_text(self.metrics)?,
                optional_text(self.gpus)?,
                optional_text(self.source)?,
                optional_path(self.sysfs),
            )
        };
        let mut config = Config::default();
        config.interval = unless_zero(self.interval_us, "options.interval_us")?;
        match metrics {
            Some(metrics) => config.select_metrics(metrics)?,
            None if config.interval.is_none() => config.metrics.clear(),
            None => {}
        }
        config.gpus = gpus.map_or(Ok(config.gpus), str::parse)?;
        config.source = source.map_or(Ok(config.source), str::parse)?;
        config.sysfs =
            sysfs.map(Into::into).or(std::env::var_os("GPULSE_SYSFS").map(Into::into)).unwrap_or(config.sysfs);
        Ok(config)
    }

    unsafe fn mode(&self) -> Outcome<Mode> {
        let timeout = unless_zero(self.start_timeout_us, "options.start_timeout_us")?.unwrap_or(Mode::USUAL_PATIENCE);
        // SAFETY: the caller's promise is passed on.
        let worker = unsafe { optional_path(self.worker) }.unwrap_or(Path::new("gpulse"));
        match self.mode {
            GPULSE_MODE_THREAD => Ok(Mode::Background(Isolation::Thread, timeout)),
            GPULSE_MODE_POLL => Ok(Mode::Polled),
            GPULSE_MODE_PROCESS => Ok(Mode::Background(Isolation::Process(WorkerCommand::new(worker)), timeout)),
            other => Err(because(GPULSE_BAD_VALUE, format_args!("there is no mode {other}; see GPULSE_MODE_THREAD"))),
        }
    }
}

pub(super) fn duration(us: i64, name: &str) -> Outcome<Duration> {
    us.try_into().map(Duration::from_micros).map_err(|_| because(GPULSE_BAD_VALUE, format_args!("{name} is negative")))
}

fn unless_zero(us: i64, name: &str) -> Outcome<Option<Duration>> {
    Ok(Some(duration(us, name)?).filter(|duration| !duration.is_zero()))
}

/// A path may be any bytes. The pointer is null, or a C string that lasts for `'a`.
pub(super) unsafe fn optional_path<'a>(pointer: *const c_char) -> Option<&'a Path> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(pointer) }.to_bytes())))
}
