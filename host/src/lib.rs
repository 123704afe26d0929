//! Samples GPUs, with no daemon and no root.
//!
//! Readings arrive as [`Record`]s in a [`Sink`]: a closure, a [`Recorder`], or a [`Session`], which records and
//! summarises this program and its phases as `gpulse run` would. Choose who does the polling:
//!
//! | | Runs in | If the driver hangs or crashes |
//! | --- | --- | --- |
//! | [`Sampler`] | your own loop | so do you |
//! | [`Monitor`] with [`Isolation::Thread`] | a thread | a hang stops the samples and nothing else; a crash is yours |
//! | [`Monitor`] with [`Isolation::Process`] | a worker process | the fault is recorded, and the other GPUs go on |
//!
//! ```no_run
//! use gpulse::{Config, Isolation, Monitor, Recorder};
//!
//! let monitor = Monitor::start(Config::default(), Isolation::Thread, Recorder::create("job.gpulse")?)?;
//! // The work.
//! monitor.stop().finish()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The library leaves stdout, signals and the reaping of other children alone. The `cli` feature, which is on by
//! default, adds the `gpulse` command and its dependencies.

#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports, reason = "the layers also serve the command"))]

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod compat;
mod config;
mod error;
mod inventory;
mod isolation;
mod job;
pub mod marks;
mod monitor;
mod quantity;
mod recorder;
mod sampler;
mod session;
mod source;
mod sys;
mod visibility;
pub mod watch;

pub use config::{Config, Gpus, SourceKind};
pub use error::{Error, ErrorKind};
pub use gpulse_core as engine;
pub use gpulse_core::{Metric, Record, Sink, Time};
pub use gpulse_report as report;
pub use inventory::{GpuInfo, Inventory};
pub use isolation::{WorkerCommand, run_worker_if_asked};
pub use job::ThisJob;
pub use monitor::{Isolation, Monitor};
pub use recorder::Recorder;
pub use sampler::Sampler;
pub use session::{Finished, Session};
pub use sys::clock;
#[doc(hidden)]
pub use sys::lock;
pub use visibility::Visibility;
