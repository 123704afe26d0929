//! All that is kept of one GPU.

use gpulse_core::stats::{Gauge, Span, Step, TimeMean};
use gpulse_core::{Absence, Fault, Meaning, Metric, Observation, Reading, Time, Unit};

use super::batch::Batch;
use super::columns::{Columns, local_number};
use super::energy::CounterCheck;
use super::track::Track;
use super::{Frame, non_empty, rounded};
use crate::summary::{Activity, Charts, EnergySummary, GpuSummary, Named};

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
pub(super) struct Device {
    pub(super) identity: Identity,
    /// The first input that held it.
    pub(super) input: usize,
    /// For a partition, the device of the whole GPU.
    pub(super) parent: Option<usize>,
    pub(super) fault: Option<Fault>,
    /// Why its processes could not be listed, if they could not.
    pub(super) unlisted: Option<Absence>,
    /// From [`slot`] to one more than the place in `tracks`; 0 for a series that has not come yet.
    places: Vec<u16>,
    tracks: Vec<Track>,
    batch: Batch,
    /// The place of the power series that energy comes from.
    power: Option<usize>,
    check: CounterCheck,
}

/// Numbers the series of a GPU densely: the table's metrics, then the inputs' own columns.
#[inline]
fn slot(metric: Metric, meaning: Meaning) -> usize {
    let number = local_number(metric).map_or(usize::from(metric.id()), |number| 64 + number);
    number * 4 + (meaning as usize & 3)
}

/// The place of a series' track, or one past any if it has none.
#[inline]
fn place_in(places: &[u16], metric: Metric, meaning: Meaning) -> usize {
    places.get(slot(metric, meaning)).map_or(0, |&place| usize::from(place)).wrapping_sub(1)
}

impl Device {
    pub(super) fn new(identity: Identity, input: usize) -> Self {
        Self { identity, input, ..Self::default() }
    }

    /// See [`Track::try_push`].
    #[inline]
    pub(super) fn try_push(&mut self, metric: Metric, meaning: Meaning, time: Time, value: i64) -> bool {
        let track = self.tracks.get_mut(place_in(&self.places, metric, meaning));
        self.batch.is_empty() && track.is_some_and(|track| track.try_push(time, value))
    }

    /// The short way to take a row. If it returns `false`, take each value, and then [`expect`](Self::expect) more.
    #[inline]
    pub(super) fn try_push_row(&mut self, time: Time, row: &[Observation]) -> bool {
        self.batch.try_push(time, row, &mut self.tracks)
    }

    /// Gets ready for rows like this one, whose metrics are all in the table.
    pub(super) fn expect(&mut self, row: &[Observation]) {
        self.batch.close(&mut self.tracks);
        self.batch.open(row, &self.tracks, |it| place_in(&self.places, it.metric, it.meaning));
    }

    pub(super) fn push(
        &mut self,
        metric: Metric,
        meaning: Meaning,
        time: Option<Time>,
        reading: Reading,
        frame: &Frame,
    ) {
        self.batch.close(&mut self.tracks);
        let known = Some(place_in(&self.places, metric, meaning)).filter(|&place| place < self.tracks.len());
        let Some(place) = known.or_else(|| self.open_track(metric, meaning, reading)) else { return };
        let track = &mut self.tracks[place];
        let step = track.push(time, reading, frame);
        let Some(time) = time.filter(|_| track.is_after_earlier_inputs(time)) else { return };
        if metric == Metric::ENERGY {
            self.push_energy(time, reading, frame);
        } else if self.check.is_due(time) && self.power == Some(place) {
            let latest = if let Step::Joined(segment) = &step { Some(segment) } else { None };
            self.check.settle(&track.gauge, latest, frame.job);
        }
        // While a reading of the counter waits, each sample of power must come this way.
        if let Some(power) = self.power.filter(|_| self.check.is_waiting()) {
            self.tracks[power].unsettle();
        }
    }

    #[cold]
    fn open_track(&mut self, metric: Metric, meaning: Meaning, reading: Reading) -> Option<usize> {
        if metric.info().is_some_and(|info| info.is_of_process()) {
            self.unlisted = reading.err().filter(|_| metric == Metric::PROCESS_MEM_USED).or(self.unlisted);
            return None;
        }
        let (slot, place) = (slot(metric, meaning), self.tracks.len());
        self.places.resize(self.places.len().max(slot + 1), 0);
        self.places[slot] = u16::try_from(place + 1).ok()?;
        self.tracks.push(Track::of_gpu(metric));
        if metric == Metric::POWER && (self.power.is_none() || meaning == Meaning::Filtered) {
            self.power = Some(place);
        }
        Some(place)
    }

    fn push_energy(&mut self, time: Time, reading: Reading, frame: &Frame) {
        let Some(total_mj) = reading.ok().filter(|_| frame.window.contains(time)) else { return };
        // Power has not passed the previous reading in a whole period of the counter, so it is in a gap.
        if self.check.is_waiting() && self.power.is_none_or(|place| self.tracks[place].gauge.current().is_none()) {
            self.settle(frame.job);
        }
        self.check.push(time, total_mj);
    }

    fn settle(&mut self, job: Span) {
        let nothing = Gauge::new();
        self.check.settle(self.power.map_or(&nothing, |place| &self.tracks[place].gauge), None, job);
    }

    pub(super) fn tracks_mut(&mut self) -> &mut [Track] {
        std::mem::take(&mut self.batch).close(&mut self.tracks);
        &mut self.tracks
    }

    /// Ends a recording, which may have been several rotated inputs.
    pub(super) fn end_recording(&mut self, job: Span) {
        self.settle(job);
        self.check.interrupt();
        self.tracks.iter_mut().for_each(Track::end_recording);
    }

    /// From its first sample to its last, in the inputs that have ended.
    pub(super) fn extent(&self) -> Span {
        self.tracks.iter().map(Track::extent).fold(Span::EMPTY, Span::hull)
    }

    pub(super) fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// Of a metric's series, such as the buffered and the polled one, that with the most values.
    pub(super) fn fullest(&self, metric: Metric) -> Option<&Track> {
        self.tracks.iter().filter(|track| track.metric == metric).max_by_key(|track| track.gauge.count())
    }

    /// The power that energy comes from: the driver's buffer, unless that gave nothing.
    fn power(&self) -> Option<&Track> {
        let preferred = self.power.map(|place| &self.tracks[place]);
        preferred.filter(|track| track.gauge.covered_us() > 0).or_else(|| self.fullest(Metric::POWER))
    }

    /// What the counter adds to the energy in all, and during the job.
    ///
    /// A gap in a log is a job that was not running, where one in a recording is a sampler that was not.
    fn bridged_mj(&self, is_recorded: bool) -> Option<(f64, f64)> {
        let is_covered = |track: Option<&Track>| track.is_some_and(|track| track.gauge.covered_us() > 0);
        let checked = self.power.map(|place| &self.tracks[place]);
        let is_usable = !is_covered(self.power()) || is_recorded && is_covered(checked);
        let CounterCheck { bridged_mj, bridged_in_job_mj, .. } = self.check;
        (is_usable && bridged_mj > 0.0).then_some((bridged_mj, bridged_in_job_mj))
    }

    /// Its power while the job ran.
    pub(super) fn job_power(&self) -> TimeMean {
        self.power().map(|track| track.during.mean).unwrap_or_default()
    }

    /// Its energy while the job ran.
    pub(super) fn job_energy_j(&self, is_recorded: bool) -> Option<f64> {
        joules(self.job_power().integral(), self.bridged_mj(is_recorded).map(|(_, in_job)| in_job))
    }

    /// Everything that it can say alone. The charts cover `whole`.
    pub(super) fn summary(&self, columns: &Columns, whole: Span, is_recorded: bool) -> GpuSummary {
        let bridged_mj = self.bridged_mj(is_recorded).map(|(all, _)| all);
        let chart = |metric| self.fullest(metric).map(|track| track.chart(whole)).unwrap_or_default();
        GpuSummary {
            index: self.identity.index,
            name: non_empty(&self.identity.name),
            uuid: non_empty(&self.identity.uuid),
            status: self.fault.map_or("ok", Fault::name),
            energy_j: joules(self.power().and_then(|track| track.gauge.integral()), bridged_mj),
            energy: self.energy(bridged_mj),
            metrics: columns.metrics(&self.tracks),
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
        let timed = self.power().filter(|track| track.gauge.count() > 0).or_else(|| self.fullest(Metric::GPU_UTIL));
        let checked = |millijoules| joules((self.check.counter_mj > 0.0).then_some(millijoules), None);
        let module = self.fullest(Metric::MODULE_ENERGY).filter(|track| track.gauge.count() > 1);
        EnergySummary {
            covered_s: self.power().map_or(0.0, |track| track.gauge.covered_us() as f64 / 1e6),
            gaps: timed.map_or(0, |track| track.gauge.gaps()),
            gap_s: timed.map_or(0.0, |track| track.gap_us as f64 / 1e6),
            bridged_j: joules(bridged_mj, None),
            counter_j: checked(self.check.counter_mj),
            integrated_j: checked(self.check.integrated_mj),
            module_j: module.and_then(Track::increase).map(|millijoules| Unit::Joules.quantity(millijoules)),
        }
    }

    fn activity(&self) -> Activity {
        let during = |metric| self.fullest(metric).map(|track| &track.during);
        let mean = |metric: Metric| {
            let scale = metric.info()?.unit.scale() as f64;
            during(metric)?.mean.mean().map(|mean| rounded(mean / scale))
        };
        let throttle = during(Metric::THROTTLE_REASONS);
        Activity {
            gpu_util: mean(Metric::GPU_UTIL),
            sm_clock: mean(Metric::SM_CLOCK).or_else(|| mean(Metric::GRAPHICS_CLOCK)),
            sm_activity: mean(Metric::SM_ACTIVITY),
            tensor_activity: mean(Metric::TENSOR_ACTIVITY),
            dram_activity: mean(Metric::DRAM_ACTIVITY),
            idle_percent: during(Metric::GPU_UTIL).and_then(|during| during.idle_percent()),
            throttled_s: throttle.filter(|_| !self.extent().is_empty()).and_then(|during| during.throttled_s()),
            throttled_percent: Named(throttle.iter().flat_map(|during| during.throttled_percents()).collect()),
        }
    }
}

/// The sum of whichever parts are known.
fn joules(integrated_mj: Option<f64>, bridged_mj: Option<f64>) -> Option<f64> {
    super::sum_known([integrated_mj, bridged_mj]).map(|millijoules| millijoules.round() / 1000.0)
}
