//! A monitor's thread, and what it shares with the caller.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gpulse_core::{Record, Sample, Sink, Time};
use rustix::event::EventfdFlags;

use crate::isolation::{Purpose, Supervisor};
use crate::sampler::{Command, Controller, SamplerConfig};
use crate::sys::{Heartbeat, lock};
use crate::{Config, Error, Inventory, Sampler, WorkerCommand, clock};

#[derive(Debug)]
pub(super) struct Shared<S> {
    /// `None` once the monitor has been stopped. It is never locked during a call to the driver.
    pub(super) sink: Mutex<Option<S>>,
    pub(super) progress: Mutex<Progress>,
    progressed: Condvar,
    commands: Sender<Command>,
    /// A semaphore that counts the commands that wait.
    pending: OwnedFd,
}

#[derive(Debug, Default)]
pub(super) struct Progress {
    pub(super) status: Option<Result<Inventory, Error>>,
    pub(super) flushes_asked: u64,
    pub(super) flushes_done: u64,
    /// The thread has left the driver for good, by returning or by a panic.
    pub(super) is_over: bool,
}

impl<S> Shared<S> {
    pub(super) fn send(&self, command: Command) {
        if self.commands.send(command).is_ok() {
            rustix::io::write(&self.pending, &1_u64.to_ne_bytes()).ok();
        }
    }

    /// Waits until `is_reached`, the thread is over, or `timeout` has passed.
    pub(super) fn wait_until(
        &self,
        timeout: Duration,
        is_reached: impl Fn(&Progress) -> bool,
    ) -> MutexGuard<'_, Progress> {
        let goes_on = |progress: &mut Progress| !progress.is_over && !is_reached(progress);
        let waited = self.progressed.wait_timeout_while(lock(&self.progress), timeout, goes_on);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut lock(&self.progress));
        self.progressed.notify_all();
    }
}

/// The thread's side.
pub(super) struct Background<S> {
    pub(super) shared: Arc<Shared<S>>,
    commands: Receiver<Command>,
}

impl<S: Sink> Background<S> {
    pub(super) fn new(sink: S) -> io::Result<Self> {
        let (sender, commands) = channel();
        let shared = Shared {
            sink: Mutex::new(Some(sink)),
            progress: Mutex::default(),
            progressed: Condvar::new(),
            commands: sender,
            pending: rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::SEMAPHORE)?,
        };
        Ok(Self { shared: Arc::new(shared), commands })
    }

    /// Calls the driver in this thread.
    pub(super) fn sample(mut self, config: Config, heartbeat: Option<Arc<Heartbeat>>) {
        let config = SamplerConfig::new(config, clock::now());
        let mut opened = Sampler::from_config(&config, heartbeat, Box::new(clock::anchor));
        let status = opened.as_mut().map(Sampler::inventory).map_err(|error| error.clone());
        self.shared.update(|progress| progress.status = Some(status));
        if let Ok(mut sampler) = opened {
            let shared = Arc::clone(&self.shared);
            sampler.run(&mut self, None, &mut Locked(&shared.sink));
        }
    }

    /// Has worker processes call the driver.
    pub(super) fn supervise(mut self, config: Config, worker: WorkerCommand) {
        let shared = Arc::clone(&self.shared);
        let mut sink = Locked(&shared.sink);
        let mut supervisor = Supervisor::start(config, worker, Purpose::Service);
        let mut flushes = 0;
        let mut is_ready = false;
        loop {
            if let Some(status) = supervisor.status().filter(|_| !is_ready) {
                is_ready = status.is_ok();
                shared.update(|progress| progress.status = Some(status.clone()));
            }
            if flushes > 0 && !supervisor.is_flushing() {
                shared.update(|progress| progress.flushes_done += std::mem::take(&mut flushes));
            }
            if supervisor.step(&[self.as_fd()], Time::MAX, &mut sink) {
                let Some(command) = self.receive().filter(|&command| command != Command::Finish) else {
                    return supervisor.finish(None, false, &mut sink);
                };
                flushes += u64::from(command == Command::Flush);
                supervisor.tell(command);
            }
        }
    }
}

impl<S> Controller for Background<S> {
    fn receive(&mut self) -> Option<Command> {
        rustix::io::read(&self.shared.pending, &mut [0; 8]).ok();
        self.commands.try_recv().ok()
    }

    fn confirm_flush(&mut self) {
        self.shared.update(|progress| progress.flushes_done += 1);
    }
}

impl<S> AsFd for Background<S> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.shared.pending.as_fd()
    }
}

impl<S> Drop for Background<S> {
    fn drop(&mut self) {
        self.shared.update(|progress| progress.is_over = true);
    }
}

/// Locks the sink for one record at a time.
struct Locked<'a, S>(&'a Mutex<Option<S>>);

impl<S: Sink> Sink for Locked<'_, S> {
    fn record(&mut self, record: Record<'_>) {
        lock(self.0).record(record);
    }

    fn sample(&mut self, sample: Sample) {
        lock(self.0).sample(sample);
    }

    fn flush(&mut self) {
        lock(self.0).flush();
    }
}
