//! Watches over live GPUs: ask for fields at run time, and read them without ever waiting on the driver.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use gpulse::watch::{Mode, Watcher};
//! use gpulse::{Config, Metric};
//!
//! let watcher = Watcher::start(Config::default(), Mode::default())?;
//! let watches = watcher.watch_all(Metric::POWER, Duration::from_millis(100), 600)?;
//! watcher.wait(Duration::from_secs(10))?;
//! for (power, _) in watches {
//!     println!("GPU {}: {:?} W", power.gpu, watcher.latest(power).quantity());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod table;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use gpulse_core::watch::{BATCH, Field, Missing, Value, Watch, WatchError, WatchId, in_batches};
use gpulse_core::{Absence, Metric, Record, Sink, Time};
use table::{WatchSink, WatchTable};

use crate::session::is_stale;
use crate::sys::lock;
use crate::{Config, Error, Inventory, Isolation, Monitor, Sampler, clock};

/// Who calls the driver.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// A [`Monitor`], whose driver has this long to start.
    Background(Isolation, Duration),
    /// The caller, through [`Watcher::poll`]. The driver can block every call but a read. Only the `smi` source has
    /// threads then.
    Polled,
}

impl Mode {
    /// Enough for the first start of NVML on a large machine.
    pub const USUAL_PATIENCE: Duration = Duration::from_secs(60);
}

impl Default for Mode {
    /// A thread.
    fn default() -> Self {
        Self::Background(Isolation::Thread, Self::USUAL_PATIENCE)
    }
}

/// Why a [`Watcher`] refused a call. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WatcherError {
    /// The watch itself is at fault.
    #[error(transparent)]
    Watch(#[from] WatchError),
    /// No GPU has this index.
    #[error("there is no GPU {0}; `gpulse list` shows the GPUs")]
    NoSuchGpu(u16),
    /// The GPU does not have the metric.
    #[error("GPU {} has no {}: {}; `gpulse list` shows what each GPU has", .0.gpu, .0.metric, .1.name())]
    Unsupported(Field, Absence),
    /// The sampler refused.
    #[error(transparent)]
    Sampler(#[from] Error),
    /// Some watched field is still to be read.
    #[error("a watched field has not been read in the time allowed")]
    TimedOut,
    /// It samples in the background.
    #[error("it samples in the background, and so cannot be polled")]
    NotPolled,
    /// It has been stopped.
    #[error("sampling has been stopped")]
    Stopped,
}

/// Reads the fields that are watched, and keeps their recent values. It may be shared between threads.
///
/// Times are those of [`clock::now`]. Dropping it stops the sampling, as for a [`Monitor`].
#[derive(Debug)]
pub struct Watcher<S = fn(Record<'_>)> {
    table: Arc<WatchTable>,
    inventory: Inventory,
    is_polled: bool,
    /// `None` once stopped. Reads never lock it.
    driver: Mutex<Option<Driver<S>>>,
    /// What the driver has been told of each field.
    periods_us: Mutex<BTreeMap<Field, i64>>,
}

#[derive(Debug)]
enum Driver<S> {
    Background(Monitor<WatchSink<S>>),
    Polled(Sampler, WatchSink<S>),
}

impl Watcher {
    /// Finds the GPUs of `config`, and reads nothing until it is watched, whatever metrics that names.
    pub fn start(config: Config, mode: Mode) -> Result<Self, Error> {
        Self::with_sink(Config { metrics: Vec::new(), ..config }, mode, |_| {})
    }
}

impl<S: Sink + Send + 'static> Watcher<S> {
    /// Reads the metrics of `config` as well as what is watched, and gives `sink` every record.
    pub fn with_sink(config: Config, mode: Mode, sink: S) -> Result<Self, Error> {
        let config = Config { is_live: true, ..config };
        let table = Arc::new(WatchTable::new());
        let is_polled = mode == Mode::Polled;
        let feed = WatchSink { table: Arc::clone(&table), sink };
        let (inventory, driver) = match mode {
            Mode::Background(isolation, timeout) => {
                let monitor = Monitor::start(config, isolation, feed)?;
                (monitor.wait_ready(timeout)?, Driver::Background(monitor))
            }
            Mode::Polled => {
                let mut sampler = Sampler::open(&config)?;
                (sampler.inventory(), Driver::Polled(sampler, feed))
            }
        };
        Ok(Self { table, inventory, is_polled, driver: Mutex::new(Some(driver)), periods_us: Mutex::default() })
    }

    /// The GPUs, as they were at the start.
    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// Whether a field can be watched.
    pub fn supports(&self, field: Field) -> Result<(), WatcherError> {
        let gpu = self.inventory.gpus.iter().find(|gpu| gpu.index == field.gpu);
        let gpu = gpu.ok_or(WatcherError::NoSuchGpu(field.gpu))?;
        if !field.is_watchable() {
            return Err(WatchError::NotAField.into());
        }
        gpu.support(field.metric).map_err(|reason| WatcherError::Unsupported(field, reason))
    }

    /// Begins a watch. All watches together may keep 2²⁴ values, at 16 bytes each.
    ///
    /// Power is polled like any field. For the driver's own buffer of it, have it among the configured metrics, and
    /// watch it with the period [`Watch::NEVER`].
    pub fn watch(&self, watch: Watch) -> Result<WatchId, WatcherError> {
        self.supports(watch.field)?;
        self.with_driver(|driver| {
            let id = self.table.watch(watch)?;
            self.reschedule(driver, watch.field).inspect_err(|_| _ = self.table.unwatch(id))?;
            Ok(id)
        })
    }

    /// Begins a watch on every GPU and MIG instance that has `metric`, and returns each field with its watch.
    ///
    /// It is an error if none has it. A GPU that is lost has absent values, and the others go on.
    pub fn watch_all(
        &self,
        metric: Metric,
        period: Duration,
        depth: u32,
    ) -> Result<Vec<(Field, WatchId)>, WatcherError> {
        let (mut watches, mut lack) = (Vec::new(), None);
        for field in self.inventory.gpus.iter().map(|gpu| Field::new(gpu.index, metric)) {
            match self.watch(Watch::every(field, period, depth)) {
                Ok(id) => watches.push((field, id)),
                Err(error @ WatcherError::Unsupported(..)) => lack = lack.or(Some(error)),
                Err(error) => {
                    watches.into_iter().for_each(|(_, id)| _ = self.unwatch(id));
                    return Err(error);
                }
            }
        }
        lack.filter(|_| watches.is_empty()).map_or(Ok(watches), Err)
    }

    /// Ends a watch. With a field's last, its history goes and it is no longer read.
    pub fn unwatch(&self, id: WatchId) -> Result<(), WatcherError> {
        self.with_driver(|driver| Ok(self.reschedule(driver, self.table.unwatch(id)?)?))
    }

    /// In [`Mode::Polled`], reads what is due, and returns when to call again.
    pub fn poll(&self) -> Result<Time, WatcherError> {
        self.with_driver(|driver| match driver {
            Driver::Polled(sampler, feed) => Ok(sampler.poll(feed)),
            Driver::Background(_) => Err(WatcherError::NotPolled),
        })
    }

    /// Waits until every watched field has been read once. In [`Mode::Polled`] it does the polling meanwhile.
    pub fn wait(&self, timeout: Duration) -> Result<(), WatcherError> {
        let deadline = clock::now().plus(clock::micros(timeout));
        loop {
            let next = if self.is_polled { self.poll()? } else { deadline };
            if self.table.wait_for_first_values(clock::until(next.min(deadline))) {
                return Ok(());
            } else if clock::now() >= deadline {
                return Err(WatcherError::TimedOut);
            }
        }
    }

    /// A field's latest value. One that is 3 s overdue from the background has [timed out](Absence::TimedOut).
    pub fn latest(&self, field: Field) -> Value {
        let state = self.table.lock();
        let mut latest = state.watches.latest(field);
        let read = latest.time.zip(state.watches.shared(field));
        let is_overdue = read.is_some_and(|(time, watch)| is_stale(time, watch.period_us, clock::now()));
        let is_expected = !self.is_polled && !state.is_closed && !state.is_replay;
        if is_expected && latest.value.is_ok() && is_overdue {
            latest.value = Err(Missing::Absent(Absence::TimedOut));
        }
        latest
    }

    /// Gives `take` a field's values at or after `since`, oldest first. Sampling waits meanwhile, so be brief, and
    /// leave the watcher alone.
    pub fn since<T>(
        &self,
        field: Field,
        since: Time,
        take: impl FnOnce(&mut dyn Iterator<Item = Value>) -> T,
    ) -> Result<T, Missing> {
        Ok(take(&mut self.table.lock().watches.since(field, since).ok_or(Missing::NotWatched)?))
    }

    /// Delivers the [latest](Self::latest) value of each field, in order and [`in_batches`].
    pub fn fetch<E>(&self, fields: &[Field], deliver: impl FnMut(&[Value]) -> Result<(), E>) -> Result<(), E> {
        in_batches(fields.iter().map(|field| self.latest(*field)), deliver)
    }

    /// Gives `look` the sink. Sampling waits meanwhile, so be brief.
    pub fn with<T>(&self, look: impl FnOnce(&mut S) -> T) -> Result<T, WatcherError> {
        self.with_driver(|driver| match driver {
            Driver::Background(monitor) => Ok(monitor.with(|feed| look(&mut feed.sink))),
            Driver::Polled(_, feed) => Ok(look(&mut feed.sink)),
        })
    }

    /// Reads everything once more, ends the stream, and hands the sink back. The values stay readable.
    ///
    /// In the background, it returns even if the driver hangs: see [`Monitor::stop`].
    pub fn stop(&self) -> Result<S, WatcherError> {
        let driver = lock(&self.driver).take().ok_or(WatcherError::Stopped)?;
        Ok(match driver {
            Driver::Background(monitor) => monitor.stop().sink,
            Driver::Polled(sampler, mut feed) => {
                sampler.finish(&mut feed);
                feed.sink
            }
        })
    }

    fn with_driver<T>(&self, act: impl FnOnce(&mut Driver<S>) -> Result<T, WatcherError>) -> Result<T, WatcherError> {
        act(lock(&self.driver).as_mut().ok_or(WatcherError::Stopped)?)
    }

    /// Tells the sampler if a field's period has changed. Telling it causes a read, so it is not told otherwise.
    fn reschedule(&self, driver: &mut Driver<S>, field: Field) -> Result<(), Error> {
        let wanted_us = self.table.lock().watches.shared(field).map_or(Watch::NEVER, |watch| watch.period_us);
        let mut periods_us = lock(&self.periods_us);
        if *periods_us.get(&field).unwrap_or(&Watch::NEVER) != wanted_us {
            let period = (wanted_us != Watch::NEVER).then(|| Duration::from_micros(wanted_us.unsigned_abs()));
            match driver {
                Driver::Background(monitor) => monitor.set_period(field.gpu, field.metric, period)?,
                Driver::Polled(sampler, _) => sampler.set_period(field.gpu, field.metric, period)?,
            }
            periods_us.insert(field, wanted_us);
        }
        Ok(())
    }
}
