//! What `run` and `record` share: a supervisor and the signals, waited for together.

use std::os::fd::{AsFd, BorrowedFd};

use anyhow::Context;
use gpulse_core::codec::{Decoder, MAX_FRAME, Writer};
use gpulse_core::{Sink, Time};

use crate::isolation::{Purpose, Supervisor};
use crate::sys::Signals;
use crate::{Config, WorkerCommand, clock};

pub(crate) struct EventLoop {
    pub(crate) supervisor: Supervisor,
    pub(crate) signals: Signals,
    /// The frames from before there was an output: no file is touched until it is known to be needed.
    early: Vec<u8>,
}

impl EventLoop {
    pub(crate) fn start(
        config: Config,
        worker: &WorkerCommand,
        purpose: Purpose,
        signals: &[i32],
    ) -> anyhow::Result<Self> {
        let signals = Signals::catch(signals).context("cannot watch for signals")?;
        Ok(Self { supervisor: Supervisor::start(config, worker.clone(), purpose), signals, early: Vec::new() })
    }

    /// Waits until the supervisor has a status or `deadline` comes. Returns any signal that cut that short.
    pub(crate) fn wait_for_driver(&mut self, deadline: Time) -> Option<i32> {
        let mut early = std::mem::take(&mut self.early);
        let mut writer = Writer::new(vec![0; MAX_FRAME], |frame: &[u8]| early.extend(frame));
        let signal = self.wait_while(deadline, |supervisor| supervisor.status().is_none(), &mut writer);
        writer.flush();
        self.early = early;
        signal
    }

    /// Gives `sink` what came while [`wait_for_driver`](Self::wait_for_driver) waited.
    pub(crate) fn catch_up(&mut self, sink: &mut dyn Sink) {
        Decoder::new(vec![0; MAX_FRAME]).feed(&std::mem::take(&mut self.early), sink);
    }

    /// Samples until `deadline`. Returns any signal that cut that short.
    pub(crate) fn sample_until(&mut self, deadline: Time, sink: &mut dyn Sink) -> Option<i32> {
        self.wait_while(deadline, |_| true, sink)
    }

    fn wait_while(
        &mut self,
        deadline: Time,
        goes_on: impl Fn(&Supervisor) -> bool,
        sink: &mut dyn Sink,
    ) -> Option<i32> {
        while clock::now() < deadline && goes_on(&self.supervisor) {
            let signal = self.step(None, deadline, sink).then(|| self.signals.take()).flatten();
            if let Some(signal) = signal.filter(|signal| signal.number != libc::SIGCHLD) {
                return Some(signal.number);
            }
        }
        None
    }

    /// Sleeps until something happens or `deadline` comes, and says whether a signal or `other` needs attention.
    pub(crate) fn step(&mut self, other: Option<BorrowedFd<'_>>, deadline: Time, sink: &mut dyn Sink) -> bool {
        let descriptors: heapless::Vec<_, 2> = [self.signals.as_fd()].into_iter().chain(other).collect();
        self.supervisor.step(&descriptors, deadline, sink)
    }
}
