//! The sampling loop's body: what is due is read, and the caller is told when to come back.

mod backlog;
mod config;
mod device;
mod discovery;
mod gpu;
mod live;
mod memory;
mod origin;
mod plan;
mod replay;
mod run_loop;
mod selection;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use gpulse_core::{Clock, Event, EventKind, Metric, Record, SECOND, Sink, Time};
use serde::{Deserialize, Serialize};

pub(crate) use config::{SamplerConfig, Scope};
pub(crate) use device::MIN_LAG_US;
use live::Live;
pub(crate) use origin::{Provenance, scheduler_job_id};
use replay::Replay;
pub(crate) use run_loop::Controller;
pub(crate) use selection::whole;

use crate::config::check_period;
use crate::sys::Heartbeat;
use crate::{Config, Error, Inventory, SourceKind, clock};

/// A change to a running sampler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Command {
    SetPeriod {
        gpu: u16,
        metric: Metric,
        period: Option<Duration>,
    },
    /// Repeat the declarations with the next poll, and read every metric, as at the start.
    Declare,
    /// Read who holds memory with the next poll, due or not.
    ReadMemory,
    /// Read everything now.
    Flush,
    Finish,
}

/// Reads the GPUs when you call it.
///
/// Through NVML it starts no thread of its own, and allocates nothing once it is running. The `smi` source runs
/// `nvidia-smi` as a child process, has threads that read its output, and allocates.
///
/// The driver runs in your process, where it can block or crash. [`Monitor`](crate::Monitor) contains that.
///
/// ```no_run
/// use gpulse::{Config, Sampler, Record, clock};
///
/// let mut sampler = Sampler::open(&Config::default())?;
/// let mut print = |record: Record<'_>| println!("{record:?}");
/// for _ in 0..10 {
///     let next = sampler.poll(&mut print);
///     std::thread::sleep(clock::until(next));
/// }
/// sampler.finish(&mut print);
/// # Ok::<(), gpulse::Error>(())
/// ```
pub struct Sampler {
    backend: Backend,
    clock: Box<dyn FnMut() -> Clock + Send>,
}

enum Backend {
    Live(Box<Live>),
    Replay(Box<Replay>),
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler").finish_non_exhaustive()
    }
}

impl Sampler {
    /// Loads the driver and finds the GPUs, which can take seconds if nothing else has the driver open.
    pub fn open(config: &Config) -> Result<Self, Error> {
        Self::with_clock(config, clock::anchor)
    }

    /// As [`open`](Self::open), on a clock of your own, such as a test's.
    pub fn with_clock(config: &Config, mut clock: impl FnMut() -> Clock + Send + 'static) -> Result<Self, Error> {
        Self::from_config(&SamplerConfig::new(config.clone(), clock().time), None, Box::new(clock))
    }

    pub(crate) fn from_config(
        settings: &SamplerConfig,
        heartbeat: Option<Arc<Heartbeat>>,
        mut clock: Box<dyn FnMut() -> Clock + Send>,
    ) -> Result<Self, Error> {
        settings.config.validate()?;
        let backend = match &settings.config.source {
            SourceKind::Replay(path) => Backend::Replay(Box::new(Replay::open(path, &settings.config)?)),
            _ => Backend::Live(Box::new(Live::open(settings, heartbeat, &mut clock)?)),
        };
        Ok(Self { backend, clock })
    }

    /// The GPUs, and which metrics each has. The first call asks the driver about every metric.
    pub fn inventory(&mut self) -> Inventory {
        self.describe(true)
    }

    /// The inventory; unless `probes_metrics`, without what each GPU supports, which takes milliseconds to find out.
    pub(crate) fn describe(&mut self, probes_metrics: bool) -> Inventory {
        match &mut self.backend {
            Backend::Live(live) => live.inventory(probes_metrics),
            Backend::Replay(replay) => replay.inventory().clone(),
        }
    }

    /// How many GPUs the drivers list, sampled or not.
    pub(crate) fn slots(&self) -> usize {
        if let Backend::Live(live) = &self.backend { live.slots() } else { 0 }
    }

    /// The time from one flush of the sink to the next.
    pub(crate) fn chunk_period_us(&self) -> i64 {
        if let Backend::Live(live) = &self.backend { live.chunk_period_us() } else { SECOND }
    }

    /// Reads what is due, and returns when to call again: within two seconds, or [`Time::MAX`] after a replay's end.
    ///
    /// With a slow driver it drains power, reads what else it can in a fifth of a second, and asks to be called at once.
    pub fn poll(&mut self, sink: &mut impl Sink) -> Time {
        match &mut self.backend {
            Backend::Live(live) => live.poll(&mut self.clock, sink),
            Backend::Replay(replay) => replay.poll((self.clock)(), sink),
        }
    }

    /// Polls a metric at least this often, starting with the next poll. With `None`, it is again read as the
    /// configuration says, which may be not at all.
    pub fn set_period(&mut self, gpu: u16, metric: Metric, period: Option<Duration>) -> Result<(), Error> {
        check_period(period)?;
        match &mut self.backend {
            Backend::Live(live) => live.set_period(gpu, metric, period),
            Backend::Replay(replay) => replay.set_wanted(gpu, metric, period.is_some()),
        }
    }

    /// Reads every metric now, due or not, and drains the driver's buffers. What a slow driver has not given within a
    /// second is left for the next polls.
    pub fn flush(&mut self, sink: &mut impl Sink) {
        self.read_all(false, sink);
    }

    /// Reads everything once more, and ends the stream.
    pub fn finish(mut self, sink: &mut impl Sink) {
        self.read_all(true, sink);
        close((self.clock)().time, sink);
    }

    fn read_all(&mut self, is_last: bool, sink: &mut impl Sink) {
        match &mut self.backend {
            Backend::Live(live) => live.read_all(is_last, &mut self.clock, sink),
            Backend::Replay(replay) => _ = replay.poll((self.clock)(), sink),
        }
    }

    fn apply(&mut self, command: Command, sink: &mut impl Sink) {
        match (command, &mut self.backend) {
            // Whoever sent it has checked it against the inventory.
            (Command::SetPeriod { gpu, metric, period }, _) => _ = self.set_period(gpu, metric, period),
            (Command::Declare, Backend::Live(live)) => live.redeclare(),
            (Command::Declare, Backend::Replay(replay)) => replay.redeclare(),
            (Command::ReadMemory, Backend::Live(live)) => live.read_memory_next(),
            (Command::ReadMemory, Backend::Replay(_)) => {}
            (Command::Flush | Command::Finish, _) => self.read_all(command == Command::Finish, sink),
        }
    }
}

/// Says that the stream has ended in good order.
pub(crate) fn close(now: Time, sink: &mut impl Sink) {
    sink.record(Record::Event(Event::new(now, None, EventKind::Closed)));
    sink.flush();
}
