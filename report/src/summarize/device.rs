//! All that is kept of one GPU.

use gpulse_core::stats::{Segment, Span};
use gpulse_core::{Absence, Fault, Metric, Observation, Time, Unit};

use super::batch::{Column, RowBatch};
use super::bounds::Bounds;
use super::columns::Columns;
use super::energy::GpuEnergy;
use super::plausible::Limits;
use super::series::{FAILURES, SeriesStats};
use super::usage_times::UsageTimes;
use crate::local_metrics::{LocalMetrics, local_number};
use crate::numbers::{rounded, seconds};
use crate::power::PowerSource;
use crate::spans::SpanSet;
use crate::summary::{Activity, Charts, EnergySummary, GpuSummary, Named};
use crate::words::non_empty;

/// The readings that show whether a GPU works.
const VITAL: [Metric; 4] = [Metric::GPU_UTIL, Metric::POWER, Metric::TEMPERATURE, Metric::FAN];

/// With no power, the first of these that a GPU has shows where its gaps are.
const STAND_INS: [Metric; 3] = [Metric::GPU_UTIL, Metric::MEM_USED, Metric::TEMPERATURE];

/// What is known of who a GPU is.
#[derive(Clone, Debug, Default)]
pub(super) struct Identity {
    pub(super) index: u16,
    pub(super) uuid: String,
    pub(super) name: String,
    /// For a partition, the index of the whole GPU.
    pub(super) parent: Option<u16>,
}

impl Identity {
    /// Fills in what was not known.
    pub(super) fn learn(&mut self, uuid: &str, name: &str, parent: Option<u16>) {
        for (known, declared) in [(&mut self.uuid, uuid), (&mut self.name, name)] {
            if known.is_empty() {
                known.push_str(declared);
            }
        }
        self.parent = self.parent.or(parent);
    }
}

/// One GPU or partition, over every input that holds it.
#[derive(Debug, Default)]
pub(super) struct DeviceStats {
    pub(super) identity: Identity,
    /// The first input of its machine.
    pub(super) input: usize,
    /// For a partition, the device of the whole GPU.
    pub(super) parent: Option<usize>,
    /// The fault that it was left in, and the time of its latest fault or recovery.
    pub(super) fault: Option<Fault>,
    pub(super) fault_changed: Option<Time>,
    /// Why its processes could not be listed, if they could not.
    pub(super) unlisted: Option<Absence>,
    /// From [`slot`] to one more than the position in `series`; 0 for a series that has not come yet.
    positions: Vec<u16>,
    /// One for each metric but power, which is in `energy`.
    series: Vec<SeriesStats>,
    pub(super) energy: GpuEnergy,
    /// The times within the window at which a job was followed on it.
    pub(super) job_times: SpanSet,
    pub(super) usage: UsageTimes,
    batch: RowBatch,
}

#[inline]
fn position_of(positions: &[u16], metric: Metric) -> Option<usize> {
    usize::from(*positions.get(slot(metric))?).checked_sub(1)
}

/// Numbers the series of a GPU densely: the table's metrics, then the inputs' own columns.
#[inline]
fn slot(metric: Metric) -> usize {
    local_number(metric).map_or(usize::from(metric.id()), |number| 64 + number)
}

impl DeviceStats {
    pub(super) fn new(identity: Identity, input: usize) -> Self {
        Self { identity, input, ..Self::default() }
    }

    /// Takes a row's power, and puts the rest aside until [`catch_up`](Self::catch_up). Returns whether it could.
    #[inline]
    pub(super) fn defer_row(
        &mut self,
        time: Time,
        row: &[Observation],
        locals: &LocalMetrics,
        bounds: &Bounds,
    ) -> bool {
        if !self.batch.push(time, row) && !self.begin_batch(time, row, locals, bounds) {
            return false;
        }
        for &(position, source) in self.batch.power_cells() {
            self.energy.push(time, source, row[position].value, bounds);
        }
        true
    }

    #[cold]
    fn begin_batch(&mut self, time: Time, row: &[Observation], locals: &LocalMetrics, bounds: &Bounds) -> bool {
        self.catch_up(bounds);
        self.batch.push(time, row) || {
            self.batch.expect(row, |cell| position_of(&self.positions, locals.resolve(cell.metric)?));
            self.batch.push(time, row)
        }
    }

    /// Takes the rows that were put aside. This must come before anything else that reads or changes its series.
    #[inline]
    pub(super) fn catch_up(&mut self, bounds: &Bounds) {
        if !self.batch.is_empty() {
            self.take_batch(bounds);
        }
    }

    /// The same, when the next row's columns may mean something else.
    pub(super) fn end_batch(&mut self, bounds: &Bounds) {
        self.catch_up(bounds);
        self.batch.forget_columns();
    }

    #[inline(never)]
    fn take_batch(&mut self, bounds: &Bounds) {
        let times = self.batch.times();
        for Column { first, series, values } in self.batch.columns() {
            let Some(series) = series.map(|position| &mut self.series[position]) else { continue };
            match first.value {
                Ok(_) => series.push_values(first.meaning, times, values, bounds, &mut self.usage),
                absent => {
                    for &time in times {
                        let segment = series.push(Some(time), first.meaning, absent, bounds);
                        self.usage.note(series.metric, time, absent, segment, bounds);
                    }
                }
            }
        }
        self.batch.clear();
    }

    /// Takes a sample, and returns the segment that leads to it, unless it is of power.
    ///
    /// `columns_left` is how many more series of the inputs' own columns there is room for.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        time: Option<Time>,
        of: Observation,
        bounds: &Bounds,
        columns_left: &mut usize,
    ) -> Option<Segment> {
        let Observation { metric, meaning, value, .. } = of;
        if let Some((time, source)) = time.zip(PowerSource::of(metric, meaning)) {
            self.energy.push(time, source, value, bounds);
            if metric == Metric::POWER {
                return None;
            }
        }
        let position = position_of(&self.positions, metric);
        let series =
            if let Some(position) = position { &mut self.series[position] } else { self.add(of, columns_left)? };
        let segment = series.push(time, meaning, value, bounds);
        self.usage.note(metric, time?, value, segment, bounds);
        segment
    }

    #[cold]
    fn add(&mut self, Observation { metric, value, .. }: Observation, left: &mut usize) -> Option<&mut SeriesStats> {
        if metric == Metric::POWER {
            return Some(&mut self.energy.totals.power);
        }
        if metric.info().is_some_and(|info| info.is_of_process()) {
            self.unlisted = value.err().filter(|_| metric == Metric::PROCESS_MEM_USED).or(self.unlisted);
            return None;
        }
        *left = left.checked_sub(metric.is_local().into())?;
        self.positions.resize(self.positions.len().max(slot(metric) + 1), 0);
        self.positions[slot(metric)] = u16::try_from(self.series.len() + 1).ok()?;
        self.series.push(SeriesStats::of_gpu(metric));
        self.series.last_mut()
    }

    /// Those that have had a sample.
    pub(super) fn all_series(&self) -> impl Iterator<Item = &SeriesStats> {
        self.series.iter().chain([&self.energy.totals.power]).filter(|series| series.latest.is_some())
    }

    pub(super) fn all_series_mut(&mut self) -> impl Iterator<Item = &mut SeriesStats> {
        self.series.iter_mut().chain([&mut self.energy.totals.power])
    }

    pub(super) fn series(&self, metric: Metric) -> Option<&SeriesStats> {
        self.all_series().find(|series| series.metric == metric)
    }

    /// Ends a recording, which may have been several rotated inputs. `job` is when its job ran.
    pub(super) fn end_recording(&mut self, bounds: &Bounds, job: Span) {
        self.energy.end_recording(bounds);
        self.all_series_mut().for_each(|series| series.end_recording(bounds));
        self.job_times.insert(job.overlap(bounds.window));
    }

    /// From its first sample to its last, in the inputs that have ended.
    pub(super) fn extent(&self) -> Span {
        self.all_series().map(SeriesStats::extent).fold(Span::EMPTY, Span::hull)
    }

    /// Takes a fault, or with `None` a recovery. The latest counts, in whichever order they come.
    pub(super) fn note_fault(&mut self, time: Option<Time>, fault: Option<Fault>) {
        if time.is_none() || time >= self.fault_changed {
            (self.fault, self.fault_changed) = (fault, time);
        }
    }

    /// When it next began to give values after `time`, in the inputs that have ended.
    pub(super) fn next_value(&self, time: Time) -> Option<Time> {
        VITAL.iter().filter_map(|&metric| self.series(metric)?.coverage.earlier.next_start(time)).min()
    }

    /// For how much of the job it gave no readings. Its memory is read whenever its processes are.
    pub(super) fn job_outage_us(&self) -> i64 {
        let answered_us = self.series(Metric::MEM_USED).map(|series| series.activity.mean.covered_us());
        let answered_us = answered_us.filter(|&us| us > 0).unwrap_or(self.energy.totals.job_covered_us());
        if answered_us > 0 { (self.job_times.duration_us() - answered_us).max(0) } else { 0 }
    }

    fn limits(&self) -> Limits {
        let most = |metric| self.series(metric)?.moments.max();
        Limits { power_limit: most(Metric::POWER_LIMIT), mem_total: most(Metric::MEM_TOTAL) }
    }

    /// A recording has an event for each fault. A log has only the error that stands in place of a reading.
    fn status(&self, is_recorded: bool, end: Time) -> &'static str {
        let vital = || VITAL.iter().filter_map(|&metric| self.series(metric)).filter(|_| !is_recorded);
        let failure = FAILURES.into_iter().find(|&absence| vital().any(|series| series.has_ended_in(absence, end)));
        self.fault.map(Fault::name).or(failure.map(Absence::name)).unwrap_or("ok")
    }

    /// Everything that it can say alone. `whole` is the part of the window that was recorded.
    pub(super) fn summary(&self, columns: &Columns, whole: Span, is_recorded: bool) -> GpuSummary {
        let chart = |metric| self.series(metric).map(|series| series.chart(whole)).unwrap_or_default();
        let energy = &self.energy.totals;
        let module = self.series(Metric::MODULE_ENERGY).filter(|series| series.moments.count() > 1);
        GpuSummary {
            index: self.identity.index,
            name: non_empty(&self.identity.name),
            uuid: non_empty(&self.identity.uuid),
            status: self.status(is_recorded, whole.end),
            energy_j: energy.energy_j(),
            energy: EnergySummary {
                module_j: module.and_then(SeriesStats::increase).map(|millijoules| Unit::Joules.quantity(millijoules)),
                implausible_counter: energy.implausible_counter(self.limits()),
                ..energy.summary(whole, STAND_INS.iter().find_map(|&metric| self.series(metric)))
            },
            metrics: columns.metrics(self.all_series(), self.limits()),
            activity: self.activity(),
            charts: Charts {
                utilisation: chart(Metric::GPU_UTIL),
                memory: chart(Metric::MEM_USED),
                power: chart(Metric::POWER),
                temperature: chart(Metric::TEMPERATURE),
            },
            span: self.extent().overlap(whole),
            repeated_s: seconds(self.all_series().map(|series| series.repeated_us).max().unwrap_or(0)),
            ..GpuSummary::default()
        }
    }

    fn activity(&self) -> Activity {
        let activity = |metric| self.series(metric).map(|series| &series.activity);
        let mean = |metric: Metric| {
            let scale = metric.info()?.unit.scale() as f64;
            activity(metric)?.mean.mean().map(|mean| rounded(mean / scale))
        };
        let is_timed = !self.extent().is_empty();
        let covered_s = |metric| activity(metric).filter(|_| is_timed).map(|it| seconds(it.mean.covered_us()));
        let throttle = activity(Metric::THROTTLE_REASONS);
        Activity {
            gpu_util: mean(Metric::GPU_UTIL),
            sm_clock: mean(Metric::SM_CLOCK).or_else(|| mean(Metric::GRAPHICS_CLOCK)),
            sm_activity: mean(Metric::SM_ACTIVITY),
            tensor_activity: mean(Metric::TENSOR_ACTIVITY),
            dram_activity: mean(Metric::DRAM_ACTIVITY),
            idle_percent: activity(Metric::GPU_UTIL).and_then(|activity| activity.idle_percent()),
            throttled_s: throttle.filter(|_| is_timed).and_then(|activity| activity.throttled_s()),
            throttled_percent: Named(throttle.iter().flat_map(|activity| activity.throttled_percents()).collect()),
            covered_s: covered_s(Metric::GPU_UTIL),
            throttle_covered_s: covered_s(Metric::THROTTLE_REASONS),
        }
    }
}
