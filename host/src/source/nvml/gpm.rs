//! GPM, on Hopper and later: what the SMs, the memory and the links did between two snapshots of their counters.

use std::sync::Arc;

use gpulse_core::{MILLISECOND, Meaning, Metric, MetricSet, Time};

use super::abi::{self, GpmMetrics, GpmSample, GpmSupport, Handle};
use super::api::get;
use super::calls::Calls;
use super::error::Error;
use super::library::Session;
use crate::source::{Lost, Output, Request};

/// The driver's unit for a metric.
#[derive(Clone, Copy)]
enum GpmUnit {
    Percent,
    MebibytesPerSecond,
}

const TABLE: [(Metric, u32, GpmUnit); 8] = [
    (Metric::SM_ACTIVITY, abi::GPM_SM_ACTIVITY, GpmUnit::Percent),
    (Metric::SM_OCCUPANCY, abi::GPM_SM_OCCUPANCY, GpmUnit::Percent),
    (Metric::TENSOR_ACTIVITY, abi::GPM_TENSOR_ACTIVITY, GpmUnit::Percent),
    (Metric::DRAM_ACTIVITY, abi::GPM_DRAM_ACTIVITY, GpmUnit::Percent),
    (Metric::PCIE_TX, abi::GPM_PCIE_TX, GpmUnit::MebibytesPerSecond),
    (Metric::PCIE_RX, abi::GPM_PCIE_RX, GpmUnit::MebibytesPerSecond),
    (Metric::NVLINK_TX, abi::GPM_NVLINK_TX, GpmUnit::MebibytesPerSecond),
    (Metric::NVLINK_RX, abi::GPM_NVLINK_RX, GpmUnit::MebibytesPerSecond),
];

pub(crate) const METRICS: MetricSet = {
    let (mut set, mut row) = (MetricSet::EMPTY, 0);
    while row < TABLE.len() {
        set.insert(TABLE[row].0);
        row += 1;
    }
    set
};

/// A window under 100 ms gives 0 or NaN, with a code of success.
const SHORTEST_WINDOW_US: i64 = 110 * MILLISECOND;

/// A snapshot, in memory that NVML owns.
struct Snapshot(Arc<Session>, GpmSample);

impl Snapshot {
    fn allocate(session: &Arc<Session>) -> Result<Self, Error> {
        Ok(Self(Arc::clone(session), get(|sample| session.allocate_gpm_sample(sample))?))
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.0.free_gpm_sample(self.1).ok();
    }
}

/// The counters of a GPU, or of one MIG instance of it.
pub(super) struct Gpm {
    gpu: Handle,
    instance: Option<u32>,
    older: Snapshot,
    newer: Snapshot,
    /// When `newer` was taken, if a window can start at it.
    taken: Option<Time>,
}

impl Gpm {
    pub(super) fn start(session: &Arc<Session>, gpu: Handle, instance: Option<u32>) -> Result<Self, Error> {
        let mut support = GpmSupport { version: abi::GPM_SUPPORT_VERSION, is_supported_device: 0 };
        session.gpm_support(gpu, &mut support)?;
        if support.is_supported_device == 0 {
            return Err(Error::UNSUPPORTED);
        }
        let (older, newer) = (Snapshot::allocate(session)?, Snapshot::allocate(session)?);
        let mut gpm = Self { gpu, instance, older, newer, taken: None };
        // Two, so that `probe` has a window to ask about. A passing failure is for `read` to meet again.
        match gpm.advance().and_then(|()| gpm.advance()) {
            Err(error) if error.is_permanent() => Err(error),
            _ => Ok(gpm),
        }
    }

    /// Whether this GPU has the metric, such as NVLink's. The window is too short for its value to mean anything.
    pub(super) fn probe(&self, metric: Metric) -> Result<(), Error> {
        let mut outcome = Ok(());
        if self.evaluate(MetricSet::of(&[metric]), |_, value| outcome = value.map(drop)).is_err() {
            return Ok(());
        }
        outcome.or_else(|error| if error.is_permanent() { Err(error) } else { Ok(()) })
    }

    pub(super) fn read(&mut self, calls: &mut Calls<'_>, request: &Request, out: &mut Output<'_>) -> Result<(), Lost> {
        let (now, wanted) = (request.clock.time, request.polled & METRICS);
        if self.taken.is_some_and(|taken| now.since(taken) < SHORTEST_WINDOW_US) {
            return Ok(());
        }
        let has_window = self.taken.take().is_some();
        let result = self.advance().and_then(|()| {
            self.taken = Some(now);
            let emit =
                |metric, value: Result<i64, Error>| out.value(metric, Meaning::Mean, value.map_err(Error::absence));
            if has_window { self.evaluate(wanted, emit) } else { Ok(()) }
        });
        if let Err(reason) = calls.classify(result)? {
            wanted.iter().for_each(|metric| out.value(metric, Meaning::Mean, Err(reason)));
        }
        Ok(())
    }

    /// Takes a snapshot over the older one.
    fn advance(&mut self) -> Result<(), Error> {
        std::mem::swap(&mut self.older, &mut self.newer);
        let Snapshot(session, sample) = &self.newer;
        match self.instance {
            Some(instance) => session.take_gpm_sample_of_instance(self.gpu, instance, *sample),
            None => session.take_gpm_sample(self.gpu, *sample),
        }
    }

    /// Gives the means between the two snapshots.
    fn evaluate(&self, wanted: MetricSet, mut emit: impl FnMut(Metric, Result<i64, Error>)) -> Result<(), Error> {
        let rows = TABLE.iter().filter(|(metric, ..)| wanted.contains(*metric));
        let mut asked = GpmMetrics {
            version: abi::GPM_METRICS_VERSION,
            num_metrics: rows.clone().count() as u32,
            sample1: self.older.1,
            sample2: self.newer.1,
            ..GpmMetrics::ZERO
        };
        asked.metrics.iter_mut().zip(rows.clone()).for_each(|(entry, &(_, id, _))| entry.metric_id = id);
        self.newer.0.gpm_metrics(&mut asked)?;
        for (entry, &(metric, _, unit)) in asked.metrics.iter().zip(rows) {
            emit(
                metric,
                Error::check(entry.nvml_return).map_err(Error::for_id_argument).and_then(|()| unit.steps(entry.value)),
            );
        }
        Ok(())
    }
}

impl GpmUnit {
    fn steps(self, value: f64) -> Result<i64, Error> {
        // NaN is in no range. The counters are not read at one instant, so a share can pass 100 by a little.
        match self {
            Self::Percent if (0.0..=110.0).contains(&value) => Ok((value.min(100.0) * 1000.0).round() as i64),
            Self::MebibytesPerSecond if (0.0..1e9).contains(&value) => Ok((value * f64::from(1 << 20)).round() as i64),
            _ => Err(Error::IMPLAUSIBLE),
        }
    }
}
