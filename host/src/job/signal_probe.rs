//! Tells a signal that was sent to us alone from one that the job has had too.
//!
//! The kernel does not say whether a signal went to a pid, to a process group or to all of a cgroup. So an idle
//! process stands beside the job with the signals blocked: whatever is pending there has reached the job as well.

use std::io;
use std::os::fd::AsFd;
use std::process::{Child, Stdio};

use gpulse_core::SECOND;
use rustix::event::{PollFd, PollFlags};

use crate::isolation::Link;
use crate::sys::signals::Mask;
use crate::{WorkerCommand, clock};

const VARIABLE: &str = "GPULSE_WITNESS";
/// A scheduler signals a job's processes one by one, and may come to the probe after us.
const GRACE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub(super) struct SignalProbe {
    link: Link,
    child: Child,
}

impl SignalProbe {
    /// It inherits our blocked signals, so none can end it as it starts.
    pub(super) fn start(worker: &WorkerCommand) -> io::Result<Self> {
        let (link, theirs) = Link::pair()?;
        // `pkill gpulse` must not match it, or that signal would be kept from the job.
        let mut command = worker.titled("signal-witness");
        let child = command.env(VARIABLE, "1").stdin(theirs).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { link, child })
    }

    /// Whether it has had this signal since it was last asked; `None` if it does not answer.
    pub(super) fn has_had(&self, signal: i32) -> Option<bool> {
        self.link.send(&signal).ok()?;
        let deadline = clock::now().plus(2 * SECOND);
        clock::wait(&mut [PollFd::new(&self.link, PollFlags::IN)], deadline).then(|| self.link.receive(&mut [0; 16]))?
    }
}

impl Drop for SignalProbe {
    fn drop(&mut self) {
        // An error means that it was reaped with the job's orphans, and its pid may be another's by now.
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().and_then(|()| self.child.wait()).ok();
        }
    }
}

/// If this process was started as a probe, is one until its parent goes, and returns the status to exit with.
pub(crate) fn run_probe_if_asked() -> Option<u8> {
    std::env::var_os(VARIABLE)?;
    rustix::thread::set_name(c"signal-witness").ok();
    let Ok(link) = io::stdin().as_fd().try_clone_to_owned().map(Link) else { return Some(1) };
    while let Some(signal) = link.receive(&mut [0; 16]) {
        // SAFETY: the set and the timeout are initialised, and the signal's details are not asked for.
        let taken = unsafe { libc::sigtimedwait(&Mask::of(&[signal]).0, std::ptr::null_mut(), &GRACE) };
        link.send(&(taken == signal)).ok();
    }
    Some(0)
}
