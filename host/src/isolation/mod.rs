//! Keeps a driver that hangs or crashes away from the caller: a worker process loads it, and a supervisor watches.

mod merge;
mod process;
mod protocol;
mod supervisor;
mod worker;

pub(crate) use merge::absence_for;
pub(crate) use protocol::Link;
pub(crate) use supervisor::{Purpose, Supervisor};
pub use worker::{WorkerCommand, run_worker_if_asked};
