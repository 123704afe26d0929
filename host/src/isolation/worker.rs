//! The process that loads the driver, so that no other has to.
//!
//! It starts with a [`Link`] as its stdin and a [`Heartbeat`] as its stdout, and moves both out of the way before it
//! loads a library that may print.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::sync::Arc;

use super::protocol::{Link, MAX_MESSAGE, Reply, WorkerInit};
use gpulse_core::MILLISECOND;
use gpulse_core::codec::{MAX_FRAME, Writer};
use rustix::process::Signal;

use crate::sampler::{Command, Controller};
use crate::sys::{Heartbeat, signals};
use crate::{Error, ErrorKind, Sampler, clock};

/// Tells a process that it is a worker. Its value is the supervisor's release, since their messages must match.
pub(crate) const VARIABLE: &str = "GPULSE_WORKER";
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// How often at most a live output's frames are sent.
const LIVE_FLUSH_US: i64 = 50 * MILLISECOND;

/// A command line that starts a worker: the `gpulse` command of this release, or any program that begins with
/// [`run_worker_if_asked`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerCommand {
    program: OsString,
    arguments: Vec<OsString>,
}

impl WorkerCommand {
    const THIS_PROGRAM: &str = "/proc/self/exe";

    /// This program, even if its file has since been replaced.
    pub fn this_program() -> Self {
        Self::new(Self::THIS_PROGRAM)
    }

    /// Another program.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { program: program.into(), arguments: Vec::new() }
    }

    /// Adds an argument.
    #[must_use]
    pub fn arg(mut self, argument: impl Into<OsString>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// The command, shown by `ps` as `title` unless it is another program, which may need its own name.
    pub(crate) fn titled(&self, title: &str) -> std::process::Command {
        let mut command = std::process::Command::new(&self.program);
        if self.program == Self::THIS_PROGRAM {
            command.arg0(title);
        }
        command.args(&self.arguments);
        command
    }
}

/// If this process was started from a [`WorkerCommand`], does a worker's job and returns the status to exit with.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     if let Some(status) = gpulse::run_worker_if_asked() {
///         return status.into();
///     }
///     // The program itself.
///     # 0.into()
/// }
/// ```
pub fn run_worker_if_asked() -> Option<u8> {
    let release = std::env::var_os(VARIABLE)?;
    Some(serve(release == RELEASE).is_err().into())
}

fn serve(is_same_release: bool) -> io::Result<()> {
    let (link, heartbeat) = detach()?;
    if !is_same_release {
        let cause = format!("the worker is gpulse {RELEASE}, and its caller is another release");
        return link.send(&Reply::Failed(Error::new(ErrorKind::System, cause, "install the same release of both")));
    }
    let mut buffer = vec![0; MAX_MESSAGE];
    let WorkerInit { config, probes_metrics } = link.receive(&mut buffer).ok_or(io::ErrorKind::InvalidData)?;
    let mut sampler = match Sampler::from_config(&config, Some(Arc::new(heartbeat)), Box::new(clock::anchor)) {
        Ok(sampler) => sampler,
        Err(error) => return link.send(&Reply::Failed(error)),
    };
    link.send(&Reply::Ready {
        inventory: sampler.describe(probes_metrics),
        slots: sampler.slots(),
        chunk_period_us: sampler.chunk_period_us(),
    })?;

    // A frame cannot be sent only when the supervisor has gone, which the next receive shows.
    let mut frames = Writer::new(vec![0; MAX_FRAME], |frame: &[u8]| _ = link.send_bytes(frame));
    let flush_period_us = config.config.is_live.then_some(LIVE_FLUSH_US);
    sampler.run(&mut SupervisorLink { link: &link, buffer }, flush_period_us, &mut frames);
    link.send(&Reply::Done)
}

struct SupervisorLink<'a> {
    link: &'a Link,
    buffer: Vec<u8>,
}

impl Controller for SupervisorLink<'_> {
    fn receive(&mut self) -> Option<Command> {
        self.link.receive(&mut self.buffer)
    }

    fn confirm_flush(&mut self) {
        self.link.send(&Reply::Flushed).ok();
    }
}

impl AsFd for SupervisorLink<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.link.as_fd()
    }
}

/// Takes the link and the heartbeat off the standard streams, and ties this process's life to the supervisor's alone.
fn detach() -> io::Result<(Link, Heartbeat)> {
    // A scheduler signals every process of a job. The worker must outlast that, to record the job's end.
    signals::Mask::of(&signals::for_the_job()).block();
    // The link's closing ends a worker too, but not one that is stuck in the driver.
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    rustix::thread::set_name(crate::sys::WORKER_NAME)?;

    let link = Link(io::stdin().as_fd().try_clone_to_owned()?);
    let heartbeat = Heartbeat::map(io::stdout())?;
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing)?;
    rustix::stdio::dup2_stdout(&nothing)?;
    Ok((link, heartbeat))
}
