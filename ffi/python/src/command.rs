//! The `gpulse` command, in a process that Python has started.

use std::ffi::OsString;
use std::io::Write;

use gpulse::WorkerCommand;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// Runs a command line, and returns the exit status. `worker` starts this command again.
#[pyfunction]
pub(crate) fn main(arguments: Vec<OsString>, worker: Vec<OsString>) -> PyResult<u8> {
    restore_signals();
    let status = gpulse::cli::main(arguments, &worker_command(worker)?);
    std::io::stdout().flush().ok();
    Ok(status)
}

pub(crate) fn worker_command(words: Vec<OsString>) -> PyResult<WorkerCommand> {
    let mut words = words.into_iter();
    let program = words.next().ok_or_else(|| PyValueError::new_err("the worker's command line is empty"))?;
    Ok(words.fold(WorkerCommand::new(program), WorkerCommand::arg))
}

/// Undoes what Python did at its start, so that the command and its job behave as the native binary's do.
fn restore_signals() {
    // SAFETY: no handler is installed; both signals get dispositions that the kernel itself carries out.
    unsafe {
        // Python catches this one unless it was ignored already, as it is in a shell's background job.
        if libc::signal(libc::SIGINT, libc::SIG_IGN) != libc::SIG_IGN {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
        }
        libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
    }
}
