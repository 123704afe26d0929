//! All that is kept of one GPU.

use gpulse_core::stats::{Gauge, Span, Step, TimeMean};
use gpulse_core::{Absence, Fault, Meaning, Metric, Reading, Time, Unit};

use super::bounds::Bounds;
use super::columns::{Columns, local_number};
use super::energy::CounterCheck;
use super::series::SeriesStats;
use crate::numbers::{rounded, sum_known};
use crate::summary::{Activity, Charts, EnergySummary, GpuSummary, Named};
use crate::words::non_empty;

/// What is known of who a GPU is.
#[derive(Clone, Debug, Default)]
pub(super) struct Identity {
    pub(super) index: u16,
    pub(super) uuid: String,
    pub(super) name: String,
    /// For a partition, the index of the whole GPU.
    pub(super) parent: Option<u16>,
}

/// One GPU or partition, over every input that holds it.
#[derive(Debug, Default)]
pub(super) struct DeviceStats {
    pub(super) identity: Identity,
    /// The first input that has it.
    pub(super) input: usize,
    /// For a partition, the device of the whole GPU.
    pub(super) parent: Option<usize>,
    pub(super) fault: Option<Fault>,
    /// Why its processes could not be listed, if they could not.
    pub(super) unlisted: Option<Absence>,
    /// From [`slot`] to one more than the position in `series`; 0 for a series that has not come yet.
    positions: Vec<u16>,
    pub(super) series: Vec<SeriesStats>,
    /// The position of the power series that energy comes from.
    power: Option<usize>,
    check: CounterCheck,
}

/// Numbers the series of a GPU densely: the table's metrics, then the inputs' own columns.
#[inline]
fn slot(metric: Metric, meaning: Meaning) -> usize {
    let number = local_number(metric).map_or(usize::from(metric.id()), |number| 64 + number);
    number * 4 + (meaning as usize & 3)
}

/// The position of a series, or one past any if it has none.
#[inline]
fn position_in(positions: &[u16], metric: Metric, meaning: Meaning) -> usize {
    positions.get(slot(metric, meaning)).map_or(0, |&position| usize::from(position)).wrapping_sub(1)
}

impl DeviceStats {
    pub(super) fn new(identity: Identity, input: usize) -> Self {
        Self { identity, input, ..Self::default() }
    }

    #[inline]
    pub(super) fn push(
        &mut self,
        metric: Metric,
        meaning: Meaning,
        time: Option<Time>,
        reading: Reading,
        bounds: &Bounds,
    ) {
        let known =
            Some(position_in(&self.positions, metric, meaning)).filter(|&position| position < self.series.len());
        let Some(position) = known.or_else(|| self.add_series(metric, meaning, reading)) else { return };
        let step = self.series[position].push(time, reading, bounds);
        if (metric == Metric::ENERGY || self.check.is_waiting() && self.power == Some(position))
            && let Some(time) = time.filter(|_| self.series[position].is_after_earlier_inputs(time))
        {
            if metric == Metric::ENERGY {
                self.push_energy(time, reading, bounds);
            } else if self.check.is_due(time) {
                let latest = if let Step::Joined(segment) = &step { Some(segment) } else { None };
                self.check.settle(&self.series[position].gauge, latest, bounds.job);
            }
        }
    }

    #[cold]
    fn add_series(&mut self, metric: Metric, meaning: Meaning, reading: Reading) -> Option<usize> {
        if metric.info().is_some_and(|info| info.is_of_process()) {
            self.unlisted = reading.err().filter(|_| metric == Metric::PROCESS_MEM_USED).or(self.unlisted);
            return None;
        }
        let (slot, position) = (slot(metric, meaning), self.series.len());
        self.positions.resize(self.positions.len().max(slot + 1), 0);
        self.positions[slot] = u16::try_from(position + 1).ok()?;
        self.series.push(SeriesStats::of_gpu(metric));
        if metric == Metric::POWER && (self.power.is_none() || meaning == Meaning::Filtered) {
            self.power = Some(position);
        }
        Some(position)
    }

    fn push_energy(&mut self, time: Time, reading: Reading, bounds: &Bounds) {
        let Some(total_mj) = reading.ok().filter(|_| bounds.window.contains(time)) else { return };
        // Power has not passed the previous reading in a whole period of the counter, so it is in a gap.
        if self.check.is_waiting() && self.power.is_none_or(|position| self.series[position].gauge.current().is_none())
        {
            self.settle(bounds.job);
        }
        self.check.push(time, total_mj);
    }

    fn settle(&mut self, job: Span) {
        let nothing = Gauge::new();
        self.check.settle(self.power.map_or(&nothing, |position| &self.series[position].gauge), None, job);
    }

    /// Ends a recording, which may have been several rotated inputs.
    pub(super) fn end_recording(&mut self, job: Span) {
        self.settle(job);
        self.check.interrupt();
        self.series.iter_mut().for_each(SeriesStats::end_recording);
    }

    /// From its first sample to its last, in the inputs that have ended.
    pub(super) fn extent(&self) -> Span {
        self.series.iter().map(SeriesStats::extent).fold(Span::EMPTY, Span::hull)
    }

    /// Of a metric's series, such as the buffered and the polled one, that with the most values.
    pub(super) fn fullest(&self, metric: Metric) -> Option<&SeriesStats> {
        self.series.iter().filter(|series| series.metric == metric).max_by_key(|series| series.gauge.count())
    }

    /// The power that energy comes from: the driver's buffer, unless that gave nothing.
    fn power(&self) -> Option<&SeriesStats> {
        let preferred = self.power.map(|position| &self.series[position]);
        preferred.filter(|series| series.gauge.covered_us() > 0).or_else(|| self.fullest(Metric::POWER))
    }

    /// What the counter adds to the energy in all, and during the job.
    ///
    /// A gap in a log is a job that was not running, where one in a recording is a sampler that was not.
    fn bridged_mj(&self, is_recorded: bool) -> Option<(f64, f64)> {
        let is_covered = |series: Option<&SeriesStats>| series.is_some_and(|series| series.gauge.covered_us() > 0);
        let checked = self.power.map(|position| &self.series[position]);
        let is_usable = !is_covered(self.power()) || is_recorded && is_covered(checked);
        let CounterCheck { bridged_mj, bridged_in_job_mj, .. } = self.check;
        (is_usable && bridged_mj > 0.0).then_some((bridged_mj, bridged_in_job_mj))
    }

    /// Its power while the job ran.
    pub(super) fn job_power(&self) -> TimeMean {
        self.power().map(|series| series.activity.mean).unwrap_or_default()
    }

    /// Its energy while the job ran.
    pub(super) fn job_energy_j(&self, is_recorded: bool) -> Option<f64> {
        joules(self.job_power().integral(), self.bridged_mj(is_recorded).map(|(_, in_job)| in_job))
    }

    /// Everything that it can say alone. The charts cover `whole`.
    pub(super) fn summary(&self, columns: &Columns, whole: Span, is_recorded: bool) -> GpuSummary {
        let bridged_mj = self.bridged_mj(is_recorded).map(|(all, _)| all);
        let chart = |metric| self.fullest(metric).map(|series| series.chart(whole)).unwrap_or_default();
        GpuSummary {
            index: self.identity.index,
            name: non_empty(&self.identity.name),
            uuid: non_empty(&self.identity.uuid),
            status: self.fault.map_or("ok", Fault::name),
            energy_j: joules(self.power().and_then(|series| series.gauge.integral()), bridged_mj),
            energy: self.energy(bridged_mj),
            metrics: columns.metrics(&self.series),
            activity: self.activity(),
            charts: Charts {
                utilisation: chart(Metric::GPU_UTIL),
                memory: chart(Metric::MEM_USED),
                power: chart(Metric::POWER),
                temperature: chart(Metric::TEMPERATURE),
            },
            span: self.extent().overlap(whole),
            ..GpuSummary::default()
        }
    }

    fn energy(&self, bridged_mj: Option<f64>) -> EnergySummary {
        let timed = self.power().filter(|series| series.gauge.count() > 0).or_else(|| self.fullest(Metric::GPU_UTIL));
        let checked = |millijoules| joules((self.check.counter_mj > 0.0).then_some(millijoules), None);
        let module = self.fullest(Metric::MODULE_ENERGY).filter(|series| series.gauge.count() > 1);
        EnergySummary {
            covered_s: self.power().map_or(0.0, |series| series.gauge.covered_us() as f64 / 1e6),
            gaps: timed.map_or(0, |series| series.gauge.gaps()),
            gap_s: timed.map_or(0.0, |series| series.gap_us as f64 / 1e6),
            bridged_j: joules(bridged_mj, None),
            counter_j: checked(self.check.counter_mj),
            integrated_j: checked(self.check.integrated_mj),
            module_j: module.and_then(SeriesStats::increase).map(|millijoules| Unit::Joules.quantity(millijoules)),
        }
    }

    fn activity(&self) -> Activity {
        let activity = |metric| self.fullest(metric).map(|series| &series.activity);
        let mean = |metric: Metric| {
            let scale = metric.info()?.unit.scale() as f64;
            activity(metric)?.mean.mean().map(|mean| rounded(mean / scale))
        };
        let throttle = activity(Metric::THROTTLE_REASONS);
        Activity {
            gpu_util: mean(Metric::GPU_UTIL),
            sm_clock: mean(Metric::SM_CLOCK).or_else(|| mean(Metric::GRAPHICS_CLOCK)),
            sm_activity: mean(Metric::SM_ACTIVITY),
            tensor_activity: mean(Metric::TENSOR_ACTIVITY),
            dram_activity: mean(Metric::DRAM_ACTIVITY),
            idle_percent: activity(Metric::GPU_UTIL).and_then(|activity| activity.idle_percent()),
            throttled_s: throttle.filter(|_| !self.extent().is_empty()).and_then(|activity| activity.throttled_s()),
            throttled_percent: Named(throttle.iter().flat_map(|activity| activity.throttled_percents()).collect()),
        }
    }
}

/// The sum of whichever parts are known.
fn joules(integrated_mj: Option<f64>, bridged_mj: Option<f64>) -> Option<f64> {
    sum_known([integrated_mj, bridged_mj]).map(|millijoules| millijoules.round() / 1000.0)
}
