//! The job that is followed: one that we start, or one that is running.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::anyhow;

use super::flags::Flags;
use crate::job::{Child, Launcher, Usage};
use crate::sys::{Signals, procfs};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// The job has ended, and we are to exit with this.
    Ended(u8),
    /// We have been told to stop, and the job goes on.
    Stopped,
}

pub(super) struct Target {
    pub(super) usage: Usage,
    /// The tick at which its first process started.
    pub(super) start: u64,
    /// The job, if it is ours.
    child: Option<Child>,
    /// Readable when a job that is not ours has ended, if the kernel has such.
    exit: Option<OwnedFd>,
}

impl Target {
    /// Starts the job if there is one to start.
    pub(super) fn find(flags: &Flags, launcher: Option<Launcher>, signals: &Signals) -> anyhow::Result<Self> {
        let child = launcher.map(|launcher| launcher.start(&flags.command, None, signals)).transpose();
        let child = child.map_err(|error| anyhow!("cannot run {}: {error}", flags.command[0].display()))?;
        let pid = child.as_ref().map(|child| child.pid).or(flags.pid).expect("the flags give a pid or a command");
        let usage = Usage::of(pid).ok_or_else(|| anyhow!("there is no process {pid}"))?;
        let start = usage.tree().members()[&pid].start;
        Ok(Self { usage, start, child, exit: flags.pid.and_then(procfs::exit_descriptor) })
    }

    pub(super) fn exit(&self) -> Option<BorrowedFd<'_>> {
        self.exit.as_ref().map(AsFd::as_fd)
    }

    /// Deals with the signals that have come, and brings the usage up to date.
    pub(super) fn look(&mut self, signals: &Signals, is_worker: impl Fn(u32) -> bool) -> Option<Ending> {
        let mut is_stopped = false;
        for signal in std::iter::from_fn(|| signals.take()).filter(|signal| signal.number != libc::SIGCHLD) {
            match &mut self.child {
                Some(child) if signal.number != libc::SIGUSR1 => child.forward(signal),
                _ => is_stopped = true,
            }
        }
        let status = match &mut self.child {
            Some(child) => {
                let end = self.usage.reap(child, &is_worker);
                self.usage.refresh(&|pid, stat| child.filter.includes(pid, stat) && !is_worker(pid));
                end.map(|end| end.exit_code.map_or(1, |code| code as u8))
            }
            None => {
                self.usage.refresh(&|_, _| false);
                (!self.usage.tree().is_running()).then_some(0)
            }
        };
        status.map(Ending::Ended).or(is_stopped.then_some(Ending::Stopped))
    }
}
