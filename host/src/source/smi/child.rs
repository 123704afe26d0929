//! One run of `nvidia-smi`, which may print for ever, stay silent, or refuse to die.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, set_parent_process_death_signal};

/// What came of waiting for a child.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ChildEvent<'a> {
    Bytes(&'a [u8]),
    Timeout,
    /// Its output has ended.
    End,
    /// Nobody wants it any more.
    Stop,
}

/// Dropping it kills it and waits for it, which takes for ever if it is stuck in the kernel. So it must live on a
/// thread that nobody waits for; that also keeps a second one from being started beside it.
#[derive(Debug)]
pub(super) struct Child {
    process: std::process::Child,
    output: PipeReader,
    buffer: Box<[u8]>,
}

impl Child {
    /// Starts it with its errors in its output, since different versions print them on different streams.
    pub(super) fn start(arguments: &[String]) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        let mut command = Command::new("nvidia-smi");
        command.args(arguments).env("LC_ALL", "C").stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        Ok(Self { process: command.spawn()?, output, buffer: vec![0; 16 << 10].into() })
    }

    /// Waits for output, or for the other end of `stop` to be closed.
    pub(super) fn next_event(&mut self, timeout: Duration, stop: Option<&PipeReader>) -> ChildEvent<'_> {
        match wait_for([stop, Some(&self.output)], timeout) {
            [true, _] => ChildEvent::Stop,
            [_, true] => match self.output.read(&mut self.buffer) {
                Ok(0) | Err(_) => ChildEvent::End,
                Ok(length) => ChildEvent::Bytes(&self.buffer[..length]),
            },
            _ => ChildEvent::Timeout,
        }
    }

    /// Whether it exits with 0, now that its output has ended. True if the caller's program has reaped it.
    pub(super) fn has_succeeded(mut self) -> bool {
        for _ in 0..100 {
            match self.process.try_wait() {
                Ok(None) => std::thread::sleep(Duration::from_millis(10)),
                Ok(Some(status)) => return status.success(),
                Err(_) => return true,
            }
        }
        false
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if matches!(self.process.try_wait(), Ok(None)) {
            self.process.kill().and_then(|()| self.process.wait()).ok();
        }
    }
}

/// Which of the pipes can be read or have been closed, once one has or the time is up.
pub(super) fn wait_for<const N: usize>(pipes: [Option<&PipeReader>; N], timeout: Duration) -> [bool; N] {
    let mut watched: heapless::Vec<_, N> =
        pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    let timeout = Timespec::try_from(timeout).ok();
    rustix::io::retry_on_intr(|| poll(&mut watched, timeout.as_ref())).ok();
    let mut events = watched.iter().map(|pipe| !pipe.revents().is_empty());
    pipes.map(|pipe| pipe.is_some() && events.next() == Some(true))
}
