//! Samples in the background, into a sink that the caller can look at.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gpulse_core::{Event, EventKind, Fault, Metric, Record, Sample, Sink, Time};
use rustix::event::{EventfdFlags, PollFd, PollFlags};

use crate::config::check_period;
use crate::isolation::{Purpose, Supervisor};
use crate::sampler::{self, Command, SamplerConfig};
use crate::sys::Heartbeat;
use crate::{Config, Error, Inventory, Sampler, WorkerCommand, clock};

/// How long a thread has to obey. A supervisor has deadlines of its own, and the second figure is only a backstop.
const THREAD_TIMEOUT: Duration = Duration::from_secs(2);
const SUPERVISOR_TIMEOUT: Duration = Duration::from_secs(15);

/// Where a [`Monitor`] loads the driver.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// In a thread of this process. A hang stops the samples of every GPU, and a crash ends the process.
    Thread,
    /// In a worker process, which is replaced when it hangs or crashes. If there is no GPU, it keeps looking.
    Process(WorkerCommand),
}

/// Samples in the background into a sink `S`. Nothing here waits on the driver for more than a bounded time.
///
/// Dropping it stops the sampling, and does not wait.
#[derive(Debug)]
pub struct Monitor<S> {
    shared: Arc<Shared<S>>,
    remote: Remote,
    /// Of a sampler in a thread.
    heartbeat: Option<Arc<Heartbeat>>,
}

#[derive(Debug)]
struct Shared<S> {
    /// `None` once the monitor has been stopped. It is never locked during a call to the driver.
    sink: Mutex<Option<S>>,
    progress: Mutex<Progress>,
    progressed: Condvar,
    /// Readable when a command waits.
    bell: OwnedFd,
}

#[derive(Debug, Default)]
struct Progress {
    status: Option<Result<Inventory, Error>>,
    flushes_asked: u64,
    flushes_done: u64,
    is_over: bool,
}

/// The sending end of the commands. When it is dropped, the background finishes.
#[derive(Debug)]
struct Remote {
    commands: Sender<Command>,
    bell: OwnedFd,
}

impl Remote {
    fn send(&self, command: Command) {
        self.commands.send(command).ok();
        rustix::io::write(&self.bell, &1_u64.to_ne_bytes()).ok();
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.send(Command::Finish);
    }
}

/// A panic in a sink leaves it fit to be looked at and handed back.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<S: Sink + Send + 'static> Monitor<S> {
    /// Starts sampling, and does not wait for the driver: see [`wait_ready`](Self::wait_ready).
    pub fn start(config: Config, isolation: Isolation, sink: S) -> Result<Self, Error> {
        config.validate()?;
        Self::spawn(config, isolation, sink).map_err(|error| Error::system("start the sampling thread", error))
    }

    fn spawn(config: Config, isolation: Isolation, sink: S) -> std::io::Result<Self> {
        let (commands, inbox) = channel();
        let bell = rustix::event::eventfd(0, EventfdFlags::CLOEXEC)?;
        let remote = Remote { commands, bell: bell.try_clone()? };
        let shared = Arc::new(Shared {
            sink: Mutex::new(Some(sink)),
            progress: Mutex::default(),
            progressed: Condvar::new(),
            bell,
        });
        let heartbeat = if isolation == Isolation::Thread { Some(Arc::new(Heartbeat::create()?.0)) } else { None };

        let (background, its_heartbeat) = (Arc::clone(&shared), heartbeat.clone());
        std::thread::Builder::new().name("gpulse-monitor".into()).spawn(move || {
            match isolation {
                Isolation::Thread => background.sample(config, its_heartbeat, &inbox),
                Isolation::Process(command) => background.supervise(config, command, &inbox),
            }
            background.update(|progress| progress.is_over = true);
        })?;
        Ok(Self { shared, remote, heartbeat })
    }

    /// Waits until the driver has started, and returns what is being sampled, or why nothing is.
    pub fn wait_ready(&self, timeout: Duration) -> Result<Inventory, Error> {
        let status = self.wait_until(timeout, |progress| progress.status.is_some()).status.clone();
        status.unwrap_or_else(|| Err(Error::unresponsive("the GPU driver has not answered yet")))
    }

    /// Gives `look` the sink. Sampling waits meanwhile, so be brief.
    pub fn with<T>(&self, look: impl FnOnce(&mut S) -> T) -> T {
        look(lock(&self.shared.sink).as_mut().expect("only `stop` takes the sink, and it consumes the monitor"))
    }

    /// As [`Sampler::set_period`]. The request is checked now, if the driver has started, and takes effect shortly.
    pub fn set_period(&self, gpu: u16, metric: Metric, period: Option<Duration>) -> Result<(), Error> {
        check_period(period)?;
        if let (Some(Ok(inventory)), Some(_)) = (&lock(&self.shared.progress).status, period) {
            inventory.check(gpu, metric)?;
        }
        self.remote.send(Command::SetPeriod { gpu, metric, period });
        Ok(())
    }

    /// Has everything read now, the driver's buffers too, and waits until the sink has it or the driver is overdue.
    pub fn flush(&self) {
        let mut progress = lock(&self.shared.progress);
        progress.flushes_asked += 1;
        let ours = progress.flushes_asked;
        self.remote.send(Command::Flush);
        drop(progress);
        drop(self.wait_until(self.timeout(), |progress| progress.flushes_done >= ours));
    }

    /// Has everything read once more, ends the stream, and hands the sink back.
    ///
    /// If the driver hangs in a thread, that is recorded after two seconds, and the thread is left behind.
    pub fn stop(self) -> S {
        self.remote.send(Command::Finish);
        let is_over = self.wait_until(self.timeout(), |_| false).is_over;
        let mut sink = lock(&self.shared.sink).take().expect("only this takes the sink");
        if !is_over {
            let gpu = self.heartbeat.as_ref().and_then(|heartbeat| heartbeat.look().activity().gpu());
            sink.record(Record::Event(Event::new(clock::now(), gpu, EventKind::Fault(Fault::Hung))));
        }
        sampler::close(clock::now(), &mut sink);
        sink
    }

    fn timeout(&self) -> Duration {
        if self.heartbeat.is_some() { THREAD_TIMEOUT } else { SUPERVISOR_TIMEOUT }
    }

    fn wait_until(&self, timeout: Duration, is_reached: impl Fn(&Progress) -> bool) -> MutexGuard<'_, Progress> {
        let goes_on = |progress: &mut Progress| !progress.is_over && !is_reached(progress);
        let waited = self.shared.progressed.wait_timeout_while(lock(&self.shared.progress), timeout, goes_on);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

/// The background's side.
impl<S: Sink> Shared<S> {
    fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut lock(&self.progress));
        self.progressed.notify_all();
    }

    fn answer_bell<'a>(&self, inbox: &'a Receiver<Command>) -> impl Iterator<Item = Command> + 'a {
        rustix::io::read(&self.bell, &mut [0; 8]).ok();
        inbox.try_iter()
    }

    fn sample(&self, config: Config, heartbeat: Option<Arc<Heartbeat>>, inbox: &Receiver<Command>) {
        let mut sampler =
            match Sampler::follow(&SamplerConfig::new(config, clock::now()), heartbeat, Box::new(clock::anchor)) {
                Ok(sampler) => sampler,
                Err(error) => return self.update(|progress| progress.status = Some(Err(error))),
            };
        let (inventory, mut sink) = (sampler.inventory(), Locked(&self.sink));
        self.update(|progress| progress.status = Some(Ok(inventory)));
        loop {
            let next = sampler.poll(&mut sink);
            if !clock::wait(&mut [PollFd::new(&self.bell, PollFlags::IN)], next) {
                continue;
            }
            for command in self.answer_bell(inbox) {
                sampler.obey(command, &mut sink);
                match command {
                    Command::Flush => self.update(|progress| progress.flushes_done += 1),
                    Command::Finish => return,
                    _ => {}
                }
            }
        }
    }

    fn supervise(&self, config: Config, command: WorkerCommand, inbox: &Receiver<Command>) {
        let (mut supervisor, mut sink) = (Supervisor::start(config, command, Purpose::Service), Locked(&self.sink));
        let (mut flushes, mut is_ready) = (0, false);
        loop {
            if let Some(status) = supervisor.status().filter(|_| !is_ready) {
                is_ready = status.is_ok();
                self.update(|progress| progress.status = Some(status.clone()));
            }
            if flushes > 0 && !supervisor.is_flushing() {
                self.update(|progress| progress.flushes_done += std::mem::take(&mut flushes));
            }
            if supervisor.step(&[self.bell.as_fd()], Time::MAX, &mut sink) {
                for command in self.answer_bell(inbox) {
                    if command == Command::Finish {
                        return supervisor.finish(&mut sink);
                    }
                    flushes += u64::from(command == Command::Flush);
                    supervisor.tell(command);
                }
            }
        }
    }
}

/// Locks the sink for one record at a time.
struct Locked<'a, S>(&'a Mutex<Option<S>>);

impl<S: Sink> Sink for Locked<'_, S> {
    fn record(&mut self, record: Record<'_>) {
        lock(self.0).iter_mut().for_each(|sink| sink.record(record));
    }

    fn sample(&mut self, sample: Sample) {
        lock(self.0).iter_mut().for_each(|sink| sink.sample(sample));
    }

    fn flush(&mut self) {
        lock(self.0).iter_mut().for_each(Sink::flush);
    }
}
