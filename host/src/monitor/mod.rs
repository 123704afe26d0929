//! Samples in the background, into a sink that the caller can look at.

mod background;
mod current;

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use background::{Background, Shared};
use gpulse_core::{Event, EventKind, Fault, Metric, Record, Sink};

use crate::config::check_period;
use crate::sampler::{self, Command};
use crate::session::SENSOR_LAG;
use crate::sys::{Beat, CALL_TIMEOUT_US, Heartbeat, lock};
use crate::{Config, Error, Finished, Inventory, Session, WorkerCommand, clock};

/// How long a thread has to carry a command out.
const THREAD_TIMEOUT: Duration = Duration::from_secs(2);
/// The same for a supervisor. It has deadlines of its own, so this is only a backstop.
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
/// Stopping or dropping it joins its thread, unless the driver hangs. A panic in the sink ends the sampling, and is
/// resumed in the caller then.
#[derive(Debug)]
pub struct Monitor<S> {
    shared: Arc<Shared<S>>,
    /// `None` once it has been joined, or left behind.
    thread: Option<JoinHandle<()>>,
    /// Of a sampler in a thread.
    heartbeat: Option<Arc<Heartbeat>>,
}

// Only the `JoinHandle` keeps the compiler from inferring these, and a panic cannot leave it half changed.
impl<S> std::panic::UnwindSafe for Monitor<S> {}
impl<S> std::panic::RefUnwindSafe for Monitor<S> {}

impl<S: Sink + Send + 'static> Monitor<S> {
    /// Starts sampling, and does not wait for the driver: see [`wait_ready`](Self::wait_ready).
    pub fn start(config: Config, isolation: Isolation, sink: S) -> Result<Self, Error> {
        config.validate()?;
        Self::spawn(config, isolation, sink).map_err(|error| Error::system("start the sampling thread", error))
    }

    fn spawn(config: Config, isolation: Isolation, sink: S) -> io::Result<Self> {
        let background = Background::new(sink)?;
        let shared = Arc::clone(&background.shared);
        let heartbeat = if isolation == Isolation::Thread { Some(Arc::new(Heartbeat::create()?.0)) } else { None };
        let its_heartbeat = heartbeat.clone();
        let thread = std::thread::Builder::new().name("gpulse-monitor".into()).spawn(move || match isolation {
            Isolation::Thread => background.sample(config, its_heartbeat),
            Isolation::Process(worker) => background.supervise(config, worker),
        })?;
        Ok(Self { shared, thread: Some(thread), heartbeat })
    }

    /// Waits until the driver has started, and returns what is being sampled, or why nothing is.
    pub fn wait_ready(&self, timeout: Duration) -> Result<Inventory, Error> {
        let status = self.shared.wait_until(timeout, |progress| progress.status.is_some()).status.clone();
        status.unwrap_or_else(|| Err(Error::unresponsive("the GPU driver has not answered yet")))
    }

    /// Gives `look` the sink. Sampling waits meanwhile, so be brief.
    pub fn with<T>(&self, look: impl FnOnce(&mut S) -> T) -> T {
        look(lock(&self.shared.sink).as_mut().expect("only `stop` takes the sink, and it consumes the monitor"))
    }

    /// As [`Sampler::set_period`](crate::Sampler::set_period). The request is checked now, if the driver has started,
    /// and takes effect shortly.
    pub fn set_period(&self, gpu: u16, metric: Metric, period: Option<Duration>) -> Result<(), Error> {
        check_period(period)?;
        if let (Some(Ok(inventory)), Some(_)) = (&lock(&self.shared.progress).status, period) {
            inventory.check(gpu, metric)?;
        }
        self.shared.send(Command::SetPeriod { gpu, metric, period });
        Ok(())
    }

    /// Has everything read now, the driver's buffers too, and waits until the sink has it or the driver is overdue.
    pub fn flush(&self) {
        let mut progress = lock(&self.shared.progress);
        progress.flushes_asked += 1;
        let ours = progress.flushes_asked;
        self.shared.send(Command::Flush);
        drop(progress);
        drop(self.shared.wait_until(self.timeout(), |progress| progress.flushes_done >= ours));
    }

    /// Has everything read once more, ends the stream, and hands the sink back.
    ///
    /// It returns within three seconds. If the driver hangs in a thread, that is recorded after two seconds, and the thread is left behind.
    ///
    /// # Panics
    ///
    /// If the sink has.
    pub fn stop(mut self) -> S {
        let has_hung = self.end_or_find_hung();
        let mut sink = lock(&self.shared.sink).take().expect("only this takes the sink");
        if has_hung {
            let gpu = self.beat().and_then(|beat| beat.activity().gpu());
            sink.record(Record::Event(Event::new(clock::now(), gpu, EventKind::Fault(Fault::Hung))));
        }
        sampler::close(clock::now(), &mut sink);
        sink
    }
}

impl Monitor<Session> {
    /// Brings the recording up to the present, with the energy of a phase that has only just ended.
    pub fn sync(&self) -> io::Result<()> {
        std::thread::sleep(SENSOR_LAG);
        self.flush();
        self.with(Session::sync)
    }

    /// Ends the job, samples until the power sensor has shown its last work, and finishes the session.
    pub fn finish(self) -> Finished {
        std::thread::sleep(clock::until(self.with(Session::end_job)));
        self.stop().finish()
    }
}

impl<S> Monitor<S> {
    fn timeout(&self) -> Duration {
        if self.heartbeat.is_some() { THREAD_TIMEOUT } else { SUPERVISOR_TIMEOUT }
    }

    /// Tells the thread to finish. Returns whether it has not, and is stuck in one call rather than slow.
    fn end_or_find_hung(&mut self) -> bool {
        let one_call = Duration::from_micros(CALL_TIMEOUT_US.unsigned_abs());
        self.shared.send(Command::Finish);
        drop(self.shared.wait_until(self.timeout() - one_call, |_| false));
        let beat = self.beat();
        !self.join_thread(one_call) && self.beat() == beat
    }

    fn beat(&self) -> Option<Beat> {
        self.heartbeat.as_deref().map(Heartbeat::look)
    }

    /// Joins the thread if it ends within `timeout`, and otherwise leaves it behind. Returns whether it ended.
    fn join_thread(&mut self, timeout: Duration) -> bool {
        let Some(thread) = self.thread.take() else { return false };
        let is_over = self.shared.wait_until(timeout, |_| false).is_over;
        if is_over
            && let Err(panic) = thread.join()
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(panic);
        }
        is_over
    }
}

impl<S> Drop for Monitor<S> {
    fn drop(&mut self) {
        // A caller that gives up on a driver that has not started has waited long enough.
        let has_started = lock(&self.shared.progress).status.is_some();
        self.shared.send(Command::Finish);
        self.join_thread(if has_started { self.timeout() } else { Duration::ZERO });
    }
}
