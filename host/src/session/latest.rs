//! The latest of everything, for outputs that show the present.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use gpulse_core::{Absence, EventKind, Fault, Metric, Process, Reading, Record, SECOND, Sample, Sink, Time};
use gpulse_report::ProcessOwner;

use super::staleness::is_stale;
use crate::source::{Deferral, SHARES};
use crate::{Config, Error, GpuInfo, Inventory, clock};

/// A [`Sink`] that keeps the latest sample of each metric of each GPU.
#[derive(Debug, Default)]
pub(crate) struct LatestValues {
    pub(crate) gpus: BTreeMap<u16, GpuState>,
    pub(crate) is_replay: bool,
    /// The sources in use, joined by `+`.
    pub(crate) source: String,
    /// Their drivers' versions, joined by `+`.
    pub(crate) driver: String,
    /// The periods that differ from the metric table's.
    periods_us: BTreeMap<Metric, i64>,
    /// Who each process that is on a GPU is.
    identities: BTreeMap<u32, Identity>,
}

/// What a process has been declared as.
#[derive(Debug, Default)]
pub(crate) struct Identity {
    /// When it started, in ticks since boot; `None` if it is no process that we can see.
    pub(crate) start: Option<u64>,
    pub(crate) command: String,
    pub(crate) owner: ProcessOwner,
}

impl Identity {
    /// Its label or, failing that, its name.
    pub(crate) fn label(&self) -> &str {
        self.owner.label.as_deref().unwrap_or(&self.command)
    }

    fn update(&mut self, process: Process<'_>) {
        if process.start.is_some() && process.start != self.start {
            *self = Self { start: process.start, ..Self::default() };
        }
        if !process.command.is_empty() {
            process.command.clone_into(&mut self.command);
        }
        self.owner.update(process.owner);
    }
}

#[derive(Debug, Default)]
pub(crate) struct GpuState {
    pub(crate) info: GpuInfo,
    pub(crate) fault: Option<Fault>,
    pub(crate) values: Values,
    pub(crate) processes: BTreeMap<u32, Values>,
    /// The time of its latest value.
    pub(crate) heard: Option<Time>,
    /// The period of its quickest metric.
    shortest_period_us: Option<i64>,
    /// Whether every metric has been read once.
    is_complete: bool,
}

impl GpuState {
    /// Whether it has no fault, and is still being heard from.
    pub(crate) fn is_answering(&self, now: Time) -> bool {
        let heard = self.heard.zip(self.shortest_period_us);
        self.fault.is_none() && heard.is_some_and(|(time, period_us)| !is_stale(time, period_us, now))
    }

    /// `ok`, the name of its fault, or `stale` if it has fallen silent.
    pub(crate) fn status(&self, now: Time) -> &'static str {
        match self.fault {
            Some(fault) => fault.name(),
            None if self.is_answering(now) => "ok",
            None => "stale",
        }
    }

    /// The latest value, unless it is stale.
    pub(crate) fn fresh(&self, metric: Metric, now: Time) -> Option<i64> {
        self.values.fresh(metric, now).filter(|_| self.is_answering(now))
    }

    fn hear(&mut self, latest: Latest) {
        // A suspended card is left alone on purpose, and has not fallen silent.
        if matches!(latest.value, Ok(_) | Err(Absence::Asleep)) {
            self.heard = self.heard.max(Some(latest.time));
            self.shortest_period_us =
                Some(self.shortest_period_us.map_or(latest.period_us, |us| us.min(latest.period_us)));
        }
    }
}

/// The latest sample of each metric.
#[derive(Debug, Default)]
pub(crate) struct Values(BTreeMap<Metric, Latest>);

#[derive(Clone, Copy, Debug)]
struct Latest {
    time: Time,
    period_us: i64,
    value: Reading,
    last_known: Option<i64>,
}

impl Latest {
    fn is_fresh(&self, now: Time) -> bool {
        !is_stale(self.time, self.period_us, now)
    }
}

impl Values {
    /// The latest value, unless the latest sample says that there is none.
    pub(crate) fn get(&self, metric: Metric) -> Option<i64> {
        self.0.get(&metric)?.value.ok()
    }

    /// The latest value, unless it is stale.
    pub(crate) fn fresh(&self, metric: Metric, now: Time) -> Option<i64> {
        self.0.get(&metric).filter(|latest| latest.is_fresh(now))?.value.ok()
    }

    /// The last value that there was, for what does not change when a GPU fails.
    pub(crate) fn last_known(&self, metric: Metric) -> Option<i64> {
        self.0.get(&metric)?.last_known
    }

    /// Why the latest sample has no value, if it has none.
    pub(crate) fn absence(&self, metric: Metric) -> Option<Absence> {
        self.0.get(&metric)?.value.err()
    }

    fn is_fresh(&self, now: Time) -> bool {
        self.0.values().any(|latest| latest.is_fresh(now))
    }

    fn update(&mut self, metric: Metric, new: Latest) {
        let latest = self.0.entry(metric).or_insert(new);
        if new.time >= latest.time {
            *latest = Latest { last_known: new.last_known.or(latest.last_known), ..new };
        }
    }
}

/// A process on a GPU or on a partition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GpuProcess<'a> {
    pub(crate) gpu: &'a GpuState,
    pub(crate) pid: u32,
    pub(crate) values: &'a Values,
}

impl LatestValues {
    /// Judges what is stale by the periods that `config` asks for.
    pub(crate) fn new(config: &Config) -> Self {
        let period_of = |&(metric, period): &(Metric, _)| {
            let general_us = || Some(clock::micros(config.interval?).max(metric.info()?.period_us));
            let on_screen_us = || {
                let put_off_us = if SHARES.contains(metric) { Deferral::LONGEST_US } else { 0 };
                config.frame_us.and(metric.info()).map(|info| config.in_frames(info.period_us) + put_off_us)
            };
            Some((metric, Option::map(period, clock::micros).or_else(general_us).or_else(on_screen_us)?))
        };
        Self { periods_us: config.metrics.iter().filter_map(period_of).collect(), ..Self::default() }
    }

    /// Whether there is no more to wait for after a start, given the supervisor's status.
    pub(crate) fn is_complete(&self, status: Option<&Result<Inventory, Error>>) -> bool {
        let has_spoken = |info: &GpuInfo| {
            let gpu = self.gpus.get(&info.parent.unwrap_or(info.index));
            // A replay's watermarks are those of its file, and may be long in coming.
            gpu.is_some_and(|gpu| gpu.is_complete || gpu.fault.is_some() || self.is_replay)
        };
        status.is_some_and(|status| status.iter().flat_map(|inventory| &inventory.gpus).all(has_spoken))
    }

    /// The GPUs that are not partitions.
    pub(crate) fn whole_gpus(&self) -> impl Iterator<Item = &GpuState> + Clone {
        self.gpus.values().filter(|gpu| gpu.info.parent.is_none())
    }

    /// A GPU's model, for an output that has no other place to say that it is a replay.
    pub(crate) fn model(&self, gpu: &GpuState) -> String {
        let name = &gpu.info.name;
        if self.is_replay {
            format!("replay of {}", if name.is_empty() { "a GPU" } else { name })
        } else {
            name.clone()
        }
    }

    /// The processes that are on a GPU now. One that is listed on a partition is not given again for the whole.
    pub(crate) fn processes(&self, now: Time) -> impl Iterator<Item = GpuProcess<'_>> {
        let all = self
            .gpus
            .values()
            .flat_map(|gpu| gpu.processes.iter().map(move |(&pid, values)| GpuProcess { gpu, pid, values }));
        all.filter(move |GpuProcess { gpu, pid, values }| {
            let has_it = |part: &GpuState| part.info.parent == Some(gpu.info.index) && part.processes.contains_key(pid);
            values.is_fresh(now) && !self.gpus.values().any(has_it)
        })
    }

    /// Drops the processes that left while no worker was there to see it.
    pub(crate) fn forget_stale_processes(&mut self, now: Time) {
        self.gpus.values_mut().for_each(|gpu| gpu.processes.retain(|_, values| values.is_fresh(now)));
    }

    /// Keeps only which GPUs there are and when each was last heard, for when sampling stops.
    pub(crate) fn forget_readings(&mut self) {
        for gpu in self.gpus.values_mut() {
            *gpu = GpuState { info: std::mem::take(&mut gpu.info), heard: gpu.heard, ..GpuState::default() };
        }
    }

    /// Who a process is; all empty if it has not been declared.
    pub(crate) fn identity(&self, pid: u32) -> &Identity {
        static UNDECLARED: LazyLock<Identity> = LazyLock::new(Identity::default);
        self.identities.get(&pid).unwrap_or(&UNDECLARED)
    }

    fn gpu(&mut self, index: u16) -> &mut GpuState {
        let gpu = self.gpus.entry(index).or_default();
        gpu.info.index = index;
        gpu
    }
}

impl Sink for LatestValues {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Origin(origin) => {
                self.is_replay = origin.replay;
                self.source = origin.source.into();
                self.driver = origin.driver.into();
                self.identities.retain(|pid, _| self.gpus.values().any(|gpu| gpu.processes.contains_key(pid)));
            }
            Record::Gpu(gpu) if !gpu.name.is_empty() || !self.gpus.contains_key(&gpu.index) => {
                self.gpu(gpu.index).info = gpu.into()
            }
            Record::Process(process) => self.identities.entry(process.pid).or_default().update(process),
            Record::Watermark(mark) => _ = self.gpus.entry(mark.gpu).and_modify(|gpu| gpu.is_complete = true),
            Record::Event(event) => match (event.gpu, event.kind) {
                (Some(index), EventKind::Fault(fault)) => {
                    let gpu = self.gpu(index);
                    gpu.fault = Some(fault);
                    gpu.processes.clear();
                }
                (Some(index), EventKind::Recovered) => self.gpu(index).fault = None,
                _ => {}
            },
            _ => {}
        }
    }

    fn sample(&mut self, Sample { time, series, value, .. }: Sample) {
        let usual_us = || series.metric.info().map_or(SECOND, |info| info.period_us);
        let period_us = self.periods_us.get(&series.metric).copied().unwrap_or_else(usual_us);
        let latest = Latest { time: time.unwrap_or_default(), period_us, value, last_known: value.ok() };
        let gpu = self.gpu(series.gpu);
        gpu.hear(latest);
        match (series.pid, value) {
            (None, _) => gpu.values.update(series.metric, latest),
            (Some(pid), Err(Absence::Gone | Absence::Lost)) => _ = gpu.processes.remove(&pid),
            (Some(pid), _) => gpu.processes.entry(pid).or_default().update(series.metric, latest),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use gpulse_core::{Gpu, Meaning, Series};

    use super::*;

    fn at(seconds: i64) -> Time {
        Time::from_us(seconds * SECOND)
    }

    fn give(latest: &mut LatestValues, seconds: i64, metric: Metric) {
        latest.sample(Sample::new(at(seconds), Series::new(0, metric, Meaning::Point), Ok(7)));
    }

    #[test]
    fn a_value_lasts_for_its_own_period_and_only_while_the_gpu_is_heard() {
        let mut latest = LatestValues::default();
        for metric in [Metric::POWER, Metric::TEMPERATURE, Metric::MAX_SM_CLOCK] {
            give(&mut latest, 0, metric);
        }
        give(&mut latest, 20, Metric::POWER);
        let fresh = |metric, seconds| latest.gpus[&0].fresh(metric, at(seconds));
        assert_eq!((fresh(Metric::MAX_SM_CLOCK, 21), fresh(Metric::TEMPERATURE, 21)), (Some(7), None));
        assert_eq!(fresh(Metric::MAX_SM_CLOCK, 27), None);
    }

    #[test]
    fn a_slow_interval_makes_values_last() {
        let mut latest = LatestValues::new(&Config { interval: Some(Duration::from_secs(30)), ..Config::default() });
        give(&mut latest, 0, Metric::TEMPERATURE);
        assert_eq!([33, 34].map(|seconds| latest.gpus[&0].fresh(Metric::TEMPERATURE, at(seconds))), [Some(7), None]);
    }

    #[test]
    fn a_process_on_a_partition_counts_once_and_not_for_ever() {
        let (mut latest, mut partition) = (LatestValues::default(), Gpu::new(100));
        partition.parent = Some(0);
        latest.record(Record::Gpu(partition));
        for gpu in [0, 100] {
            let series = Series::new(gpu, Metric::PROCESS_MEM_USED, Meaning::Point).of_process(42);
            latest.sample(Sample::new(at(0), series, Ok(1)));
        }
        assert!(latest.processes(at(1)).map(|process| process.gpu.info.index).eq([100]));
        latest.forget_stale_processes(at(60));
        assert!(latest.gpus.values().all(|gpu| gpu.processes.is_empty()));
    }
}
