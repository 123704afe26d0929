//! The one way that a command waits: for its workers, its signals and a descriptor of its own, together.

use std::os::fd::{AsFd, BorrowedFd};

use gpulse_core::codec::{Decoder, MAX_FRAME, Writer};
use gpulse_core::{MILLISECOND, Sink, Time};
use rustix::event::{PollFd, PollFlags};

use crate::isolation::{Purpose, Supervisor};
use crate::sampler::Command;
use crate::sys::Signals;
use crate::{Config, Error, ErrorKind, Inventory, WorkerCommand, clock};

/// What is being sampled, or why nothing is; `None` while the driver is starting, or is not loaded.
pub(crate) type Status<'a> = Option<&'a Result<Inventory, Error>>;

/// How long a job's start waits for the driver. After that it starts anyway, and sampling joins it when it can.
pub(crate) const DRIVER_TIMEOUT_US: i64 = 2500 * MILLISECOND;

pub(crate) struct EventLoop {
    pub(crate) signals: Signals,
    /// `None` while nothing is sampled.
    supervisor: Option<Supervisor>,
    /// The frames from before there was an output: no file is touched until it is known to be needed.
    early: Vec<u8>,
}

impl EventLoop {
    /// Catches `signals`, and samples nothing yet. It must come before any thread is started.
    pub(crate) fn new(signals: &[i32]) -> Result<Self, Error> {
        let signals = Signals::catch(signals).map_err(|error| Error::system("watch for signals", error))?;
        Ok(Self { signals, supervisor: None, early: Vec::new() })
    }

    /// Starts the first worker, and does not wait for it.
    pub(crate) fn start_sampling(&mut self, config: Config, worker: &WorkerCommand, purpose: Purpose) {
        self.supervisor = Some(Supervisor::start(config, worker.clone(), purpose));
    }

    /// Ends and reaps the workers, with no last reading.
    pub(crate) fn stop_sampling(&mut self) {
        self.supervisor = None;
    }

    /// Has everything read once more, and returns when that is done or the time for it is up. A signal cuts it short.
    pub(crate) fn finish_sampling(&mut self, sink: &mut dyn Sink) {
        // A worker's death, or an orphan's, is no reason to hurry.
        self.signals.stop_watching_children();
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.finish(Some(self.signals.as_fd()), self.signals.has_returned(), sink);
        }
    }

    /// Whether sampling has been started, and not stopped.
    pub(crate) fn is_started(&self) -> bool {
        self.supervisor.is_some()
    }

    /// Whether no more samples will come.
    pub(crate) fn is_done(&self) -> bool {
        self.supervisor.as_ref().is_none_or(Supervisor::is_done)
    }

    pub(crate) fn status(&self) -> Status<'_> {
        self.supervisor.as_ref()?.status()
    }

    /// Whether a child is one of the workers, present or past.
    pub(crate) fn is_worker(&self, pid: u32) -> bool {
        self.supervisor.as_ref().is_some_and(|supervisor| supervisor.owns(pid))
    }

    /// Passes a command on to the workers.
    pub(crate) fn tell(&mut self, command: Command) {
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.tell(command);
        }
    }

    /// Sleeps until something happens or `deadline` comes, and says whether a signal or `other` needs attention.
    pub(crate) fn step(&mut self, other: Option<BorrowedFd<'_>>, deadline: Time, sink: &mut dyn Sink) -> bool {
        let descriptors: heapless::Vec<_, 2> = [self.signals.as_fd()].into_iter().chain(other).collect();
        match &mut self.supervisor {
            _ if self.signals.has_returned() => true,
            Some(supervisor) => supervisor.step(&descriptors, deadline, sink),
            None => {
                let mut readable: heapless::Vec<_, 2> =
                    descriptors.iter().map(|descriptor| PollFd::new(descriptor, PollFlags::IN)).collect();
                clock::wait(&mut readable, deadline)
            }
        }
    }

    /// Samples until `is_reached` or `deadline`. A signal cuts that short: it is returned, and stays pending.
    ///
    /// It is for when no job of ours is running, since it discards `SIGCHLD`.
    pub(crate) fn wait_until<S: Sink>(
        &mut self,
        deadline: Time,
        sink: &mut S,
        is_reached: impl Fn(&S, Status<'_>) -> bool,
    ) -> Option<i32> {
        while clock::now() < deadline && !is_reached(sink, self.status()) {
            let signal = self.step(None, deadline, sink).then(|| self.signals.take()).flatten();
            if let Some(signal) = signal.filter(|signal| signal.number != libc::SIGCHLD) {
                self.signals.put_back(signal);
                return Some(signal.number);
            }
        }
        None
    }

    /// As [`wait_until`](Self::wait_until), for the deadline alone.
    pub(crate) fn sample_until(&mut self, deadline: Time, sink: &mut impl Sink) -> Option<i32> {
        self.wait_until(deadline, sink, |_, _| false)
    }

    /// As [`wait_until`](Self::wait_until), for a status. The records are kept for [`catch_up`](Self::catch_up).
    pub(crate) fn wait_for_driver(&mut self, deadline: Time) -> Option<i32> {
        let mut early = std::mem::take(&mut self.early);
        let mut writer = Writer::new(vec![0; MAX_FRAME], |frame: &[u8]| early.extend(frame));
        let signal = self.wait_until(deadline, &mut writer, |_, status| status.is_some());
        writer.flush();
        self.early = early;
        signal
    }

    /// Waits for as long as the driver takes to start, and returns what is being sampled.
    pub(crate) fn inventory(&mut self) -> Result<Inventory, Error> {
        self.wait_for_driver(Time::MAX);
        let stopped = || Err(Error::new(ErrorKind::Unresponsive, "stopped before the GPU driver had answered", ""));
        self.status().cloned().unwrap_or_else(stopped)
    }

    /// Gives `sink` what came while waiting for the driver.
    pub(crate) fn catch_up(&mut self, sink: &mut dyn Sink) {
        Decoder::new(vec![0; MAX_FRAME]).feed(&std::mem::take(&mut self.early), sink);
    }
}
