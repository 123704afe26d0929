//! NVIDIA GPUs, through `nvidia-smi`, for where NVML will not load.
//!
//! Two long-lived children print the readings of GPUs and of processes. A thread for each reads them with the log
//! parser, so a read here never waits, and hands over only what has come since the last one.

mod child;
mod feed;
mod gpus;
mod processes;
mod slots;
mod startup;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpulse_core::{Absence, EventKind, Fault, Meaning, Metric, MetricSet, Time};

use self::feed::{Feed, Timing};
use self::gpus::LatestRows;
use self::processes::ProcessList;
use self::slots::SlotMap;
use self::startup::Startup;
use super::{GpuIdentity, Lost, Output, ReadMode, Request, Source, Unavailable};
use crate::clock;
use crate::sys::lock;

/// How late a row may be, beyond its period and the time that a child takes to start.
const GRACE: Duration = Duration::from_secs(3);

/// `wanted` and `period_us` are what the children are first asked for.
pub(crate) fn open(wanted: MetricSet, period_us: i64) -> Result<Box<dyn Source>, Unavailable> {
    let startup = Startup::query()?;
    let slots = startup.gpus.len();
    Ok(Box::new(Smi {
        rows: Arc::new(Mutex::new(LatestRows::new(&startup))),
        lists: Arc::new(Mutex::new(vec![ProcessList::UNKNOWN; slots])),
        is_hung: vec![false; slots],
        startup,
        wanted,
        period_us,
        gpu_feed: None,
        process_feed: None,
    }))
}

struct Smi {
    startup: Startup,
    wanted: MetricSet,
    period_us: i64,
    rows: Arc<Mutex<LatestRows>>,
    lists: Arc<Mutex<Vec<ProcessList>>>,
    /// Each starts with the first read that needs it. This one comes with the time when it did.
    gpu_feed: Option<(Feed, Time)>,
    process_feed: Option<Feed>,
    is_hung: Vec<bool>,
}

impl Smi {
    fn timing(&self, period: Duration) -> Timing {
        Timing { period, timeout: period + 2 * self.startup.duration + GRACE }
    }

    fn gpu_timing(&self) -> Timing {
        self.timing(Duration::from_micros(self.period_us.unsigned_abs()))
    }

    fn slot_map(&self) -> SlotMap {
        let uuid = |device: &Option<GpuIdentity>| device.as_ref().map(|device| device.uuid.clone()).unwrap_or_default();
        SlotMap::new(self.startup.gpus.iter().map(uuid).collect())
    }

    /// Starts the children that these metrics need, in place of any that were asked for fewer.
    fn start_feeds(&mut self, metrics: MetricSet) -> std::io::Result<()> {
        let (added, of_gpus) = (metrics - self.wanted, metrics - MetricSet::PROCESS);
        self.wanted = self.wanted | metrics;
        if !self.startup.fields.is_empty()
            && !of_gpus.is_empty()
            && (self.gpu_feed.is_none() || added.intersects(of_gpus))
        {
            let invocations = gpus::invocations(&self.startup, self.wanted, self.period_us);
            let listener = gpus::GpuRowListener { rows: Arc::clone(&self.rows), slots: self.slot_map() };
            self.gpu_feed = Some((Feed::start(invocations, self.gpu_timing(), listener)?, clock::now()));
        }
        if metrics.intersects(MetricSet::PROCESS)
            && (self.process_feed.is_none() || added.intersects(MetricSet::PROCESS))
        {
            let listener = processes::ProcessRowListener::new(Arc::clone(&self.lists), self.slot_map());
            let timing = self.timing(processes::PERIOD);
            self.process_feed = Some(Feed::start(processes::invocations(self.wanted), timing, listener)?);
        }
        Ok(())
    }

    /// Why a GPU's rows are overdue, if they are.
    fn overdue(&self, rows: &LatestRows, slot: usize) -> Option<Absence> {
        let due = clock::now().plus(-clock::micros(self.gpu_timing().timeout));
        let (_, started) = self.gpu_feed.as_ref()?;
        rows.overdue_since(slot, due).filter(|_| *started < due)
    }

    fn read_gpu(&mut self, slot: usize, metrics: MetricSet, out: &mut Output<'_>) -> Result<(), Lost> {
        let mut rows = lock(&self.rows);
        if self.startup.fields.is_empty() {
            // Only the hardware list could be had, and that does not change.
            let readings = metrics.iter().filter_map(|metric| Some((metric, rows.latest(slot, metric)?)));
            readings.for_each(|(metric, reading)| out.value(metric, Meaning::Point, reading));
            return Ok(());
        }
        let overdue = self.overdue(&rows, slot);
        // A GPU that has hung is not lost as well just because the next child starts by failing.
        if overdue == Some(Absence::Lost) && !self.is_hung[slot] {
            rows.discard(slot);
            return Err(Lost);
        }
        if std::mem::replace(&mut self.is_hung[slot], overdue.is_some()) != overdue.is_some() {
            out.event(if overdue.is_some() { EventKind::Fault(Fault::Hung) } else { EventKind::Recovered });
        }
        for metric in metrics.iter() {
            match overdue {
                Some(reason) => rows.invalidate(slot, metric, reason, out),
                None => rows.deliver(slot, metric, out),
            }
        }
        Ok(())
    }
}

impl Source for Smi {
    fn driver(&self) -> &str {
        &self.startup.driver
    }

    fn slots(&self) -> usize {
        self.startup.gpus.len()
    }

    fn attach(&mut self, slot: usize) -> Result<GpuIdentity, Absence> {
        let rows = lock(&self.rows);
        let has_had_rows = rows.overdue_since(slot, Time::MIN.plus(1)).is_none();
        match (&self.startup.gpus[slot], self.overdue(&rows, slot)) {
            (Some(device), None) => Ok(device.clone()),
            (None, None) if has_had_rows => Ok(GpuIdentity::default()),
            _ => Err(Absence::Lost),
        }
    }

    fn probe(&mut self, slot: usize, _partition: Option<usize>, metric: Metric) -> Result<ReadMode, Absence> {
        match lock(&self.rows).latest(slot, metric) {
            // Only running pmon would tell, and that takes a second.
            _ if MetricSet::PROCESS.contains(metric) => Ok(ReadMode::Polled),
            None | Some(Err(Absence::NotAvailable | Absence::Unsupported)) => Err(Absence::Unsupported),
            Some(Err(Absence::NoPermission)) => Err(Absence::NoPermission),
            Some(_) => Ok(ReadMode::Polled),
        }
    }

    fn expect_polls(&mut self, metric: Metric, period_us: i64) {
        if period_us < self.period_us && !MetricSet::PROCESS.contains(metric) {
            self.period_us = period_us;
            // The next read starts a faster child.
            self.gpu_feed = None;
        }
    }

    fn read(&mut self, request: &Request, out: &mut Output<'_>) -> Result<(), Lost> {
        self.start_feeds(request.polled).map_err(|_| Lost)?;
        self.read_gpu(request.slot, request.polled - MetricSet::PROCESS, out)?;
        lock(&self.lists)[request.slot].deliver(request.polled, out);
        Ok(())
    }
}
