//! NVIDIA GPUs, through `nvidia-smi`, for where NVML will not load.
//!
//! Two long-lived children print the figures of GPUs and of processes. A thread for each reads them with the log
//! parser, so a read here never waits, and hands over only what has come since the last one.

mod child;
mod devices;
mod feed;
mod processes;
mod slots;
mod stock;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpulse_core::{Absence, EventKind, Fault, Meaning, Metric, MetricSet, Time};

use self::devices::{Board, lock};
use self::feed::{Feed, Pace};
use self::processes::List;
use self::slots::Slots;
use self::stock::Stock;
use super::{Device, Lost, Output, Request, Source, Supply, Unavailable};
use crate::clock;

/// How late a row may be, beyond its period and the time that a child takes to start.
const GRACE: Duration = Duration::from_secs(3);

/// `wanted` and `period_us` are what the children are first asked for.
pub(crate) fn open(wanted: MetricSet, period_us: i64) -> Result<Box<dyn Source>, Unavailable> {
    let stock = Stock::take()?;
    let slots = stock.devices.len();
    Ok(Box::new(Smi {
        board: Arc::new(Mutex::new(Board::new(&stock))),
        lists: Arc::new(Mutex::new(vec![List::UNKNOWN; slots])),
        is_hung: vec![false; slots],
        stock,
        wanted,
        period_us,
        device_feed: None,
        process_feed: None,
    }))
}

struct Smi {
    stock: Stock,
    wanted: MetricSet,
    period_us: i64,
    board: Arc<Mutex<Board>>,
    lists: Arc<Mutex<Vec<List>>>,
    /// Each starts with the first read that needs it. This one comes with the time when it did.
    device_feed: Option<(Feed, Time)>,
    process_feed: Option<Feed>,
    is_hung: Vec<bool>,
}

impl Smi {
    fn pace(&self, period: Duration) -> Pace {
        Pace { period, patience: period + 2 * self.stock.start_up + GRACE }
    }

    fn device_pace(&self) -> Pace {
        self.pace(Duration::from_micros(self.period_us.unsigned_abs()))
    }

    fn slot_map(&self) -> Slots {
        let uuid = |device: &Option<Device>| device.as_ref().map(|device| device.uuid.clone()).unwrap_or_default();
        Slots::new(self.stock.devices.iter().map(uuid).collect())
    }

    /// Starts the children that these metrics need, in place of any that were asked for fewer.
    fn provide(&mut self, metrics: MetricSet) -> std::io::Result<()> {
        let (added, of_gpus) = (metrics - self.wanted, metrics - MetricSet::PROCESS);
        self.wanted = self.wanted | metrics;
        if !self.stock.fields.is_empty()
            && !of_gpus.is_empty()
            && (self.device_feed.is_none() || added.intersects(of_gpus))
        {
            let invocations = devices::invocations(&self.stock, self.wanted, self.period_us);
            let scribe = devices::Scribe { board: Arc::clone(&self.board), slots: self.slot_map() };
            self.device_feed = Some((Feed::start(invocations, self.device_pace(), scribe)?, clock::now()));
        }
        if metrics.intersects(MetricSet::PROCESS)
            && (self.process_feed.is_none() || added.intersects(MetricSet::PROCESS))
        {
            let scribe = processes::Scribe::new(Arc::clone(&self.lists), self.slot_map());
            let pace = self.pace(processes::PERIOD);
            self.process_feed = Some(Feed::start(processes::invocations(self.wanted), pace, scribe)?);
        }
        Ok(())
    }

    /// Why a GPU's rows are overdue, if they are.
    fn trouble(&self, board: &Board, slot: usize) -> Option<Absence> {
        let due = clock::now().plus(-clock::micros(self.device_pace().patience));
        let (_, started) = self.device_feed.as_ref()?;
        board.trouble_since(slot, due).filter(|_| *started < due)
    }

    fn read_gpu(&mut self, slot: usize, metrics: MetricSet, out: &mut Output<'_>) -> Result<(), Lost> {
        let mut board = lock(&self.board);
        if self.stock.fields.is_empty() {
            // Only the hardware list could be had, and that does not change.
            let readings = metrics.iter().filter_map(|metric| Some((metric, board.latest(slot, metric)?)));
            readings.for_each(|(metric, reading)| out.value(metric, Meaning::Point, reading));
            return Ok(());
        }
        let trouble = self.trouble(&board, slot);
        // A GPU that has hung is not lost as well just because the next child starts by failing.
        if trouble == Some(Absence::Lost) && !self.is_hung[slot] {
            board.discard(slot);
            return Err(Lost);
        }
        if std::mem::replace(&mut self.is_hung[slot], trouble.is_some()) != trouble.is_some() {
            out.event(if trouble.is_some() { EventKind::Fault(Fault::Hung) } else { EventKind::Recovered });
        }
        for metric in metrics.iter() {
            match trouble {
                Some(reason) => board.withdraw(slot, metric, reason, out),
                None => board.deliver(slot, metric, out),
            }
        }
        Ok(())
    }
}

impl Source for Smi {
    fn driver(&self) -> &str {
        &self.stock.driver
    }

    fn slots(&self) -> usize {
        self.stock.devices.len()
    }

    fn attach(&mut self, slot: usize) -> Result<Device, Absence> {
        let board = lock(&self.board);
        let has_had_rows = board.trouble_since(slot, Time::MIN.plus(1)).is_none();
        match (&self.stock.devices[slot], self.trouble(&board, slot)) {
            (Some(device), None) => Ok(device.clone()),
            (None, None) if has_had_rows => Ok(Device::default()),
            _ => Err(Absence::Lost),
        }
    }

    fn probe(&mut self, slot: usize, _partition: Option<usize>, metric: Metric) -> Result<Supply, Absence> {
        match lock(&self.board).latest(slot, metric) {
            // Only running pmon would tell, and that takes a second.
            _ if MetricSet::PROCESS.contains(metric) => Ok(Supply::Polled),
            None | Some(Err(Absence::NotAvailable | Absence::Unsupported)) => Err(Absence::Unsupported),
            Some(Err(Absence::NoPermission)) => Err(Absence::NoPermission),
            Some(_) => Ok(Supply::Polled),
        }
    }

    fn read(&mut self, request: &Request, out: &mut Output<'_>) -> Result<(), Lost> {
        self.provide(request.polled).map_err(|_| Lost)?;
        self.read_gpu(request.slot, request.polled - MetricSet::PROCESS, out)?;
        lock(&self.lists)[request.slot].deliver(request.polled, out);
        Ok(())
    }
}
