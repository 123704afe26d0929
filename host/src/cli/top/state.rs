//! What `top` keeps of the records.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use gpulse_core::{Clock, Event, EventKind, Metric, MetricSet, Record, Sample, Sink, Time};
use gpulse_report::{describe_event, idle};

use super::history::History;
use super::procfs::{ProcessId, ProcessReader};
use super::snapshot::{GpuRow, ProcessRow, Snapshot};
use crate::session::{GpuProcess, GpuState, LatestValues};
use crate::{Config, clock};

#[derive(Debug)]
pub(super) struct State {
    pub(super) latest: LatestValues,
    metrics: MetricSet,
    host: String,
    histories: BTreeMap<u16, History>,
    /// The latest Xid error of each GPU.
    xids: BTreeMap<u16, u32>,
    /// The latest fault, recovery or Xid error.
    event: Option<Event>,
    /// When each process that is idle now was first seen to be, by GPU and pid.
    idle_since: HashMap<(u16, u32), Time>,
    procfs: ProcessReader,
    /// The time of the newest sample.
    newest: Time,
    has_news: bool,
}

impl State {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            latest: LatestValues::new(config),
            metrics: config.metrics.iter().map(|&(metric, _)| metric).collect(),
            host: String::new(),
            histories: BTreeMap::new(),
            xids: BTreeMap::new(),
            event: None,
            idle_since: HashMap::new(),
            procfs: ProcessReader::new(),
            newest: Time::MIN,
            has_news: false,
        }
    }

    /// Whether a burst of records has ended since the last call.
    pub(super) fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    /// No more records will come.
    pub(super) fn finish(&mut self) {
        self.histories.values_mut().for_each(History::finish);
    }

    /// Whether there is a process that [`read_procfs`](Self::read_procfs) has not read yet.
    pub(super) fn has_new_processes(&self) -> bool {
        visible_processes(&self.latest).any(|id| self.procfs.get(id).is_none())
    }

    /// Reads what `/proc` says of each process, and waits up to `timeout` for command lines.
    pub(super) fn read_procfs(&mut self, timeout: Duration) {
        self.procfs.read(visible_processes(&self.latest), clock::now().plus(clock::micros(timeout)));
    }

    /// The time by which values are judged to be stale. None is in a replay, where they come as late as they were
    /// recorded.
    fn judged_at(&self, now: Time) -> Time {
        if self.latest.is_replay { Time::MIN } else { now }
    }

    pub(super) fn snapshot(&self, clock: Clock) -> Snapshot<'_> {
        let judged_at = self.judged_at(clock.time);
        let gpu_row = |gpu| self.gpu_row(gpu, judged_at);
        let mut gpus = Vec::new();
        for whole in self.latest.whole_gpus() {
            let is_part = |gpu: &&GpuState| gpu.info.parent == Some(whole.info.index) && gpu.is_answering(judged_at);
            gpus.push(GpuRow {
                partitions: self.latest.gpus.values().filter(is_part).map(gpu_row).collect(),
                ..gpu_row(whole)
            });
        }
        Snapshot {
            clock,
            host: &self.host,
            driver: &self.latest.driver,
            is_replay: self.latest.is_replay,
            has_ended: false,
            metrics: self.metrics,
            event: self.event,
            gpus,
            processes: self.latest.processes(judged_at).map(|process| self.process_row(process, clock.time)).collect(),
        }
    }

    fn gpu_row<'a>(&'a self, gpu: &'a GpuState, judged_at: Time) -> GpuRow<'a> {
        let index = gpu.info.index;
        GpuRow {
            state: gpu,
            judged_at,
            history: self.histories.get(&index),
            xid: self.xids.get(&index).copied(),
            partitions: Vec::new(),
        }
    }

    fn process_row<'a>(&'a self, process: GpuProcess<'a>, now: Time) -> ProcessRow<'a> {
        let GpuProcess { gpu, pid, values } = process;
        let identity = self.latest.identity(pid);
        let details = identity.start.and_then(|start| self.procfs.get((pid, start)));
        let idle_us = self.idle_since.get(&(gpu.info.index, pid)).map(|&since| self.newest.since(since));
        ProcessRow {
            gpu: &gpu.info,
            pid,
            owner: &identity.owner,
            command: details.and_then(|details| details.command_line.as_deref()).unwrap_or(identity.label()),
            values,
            judged_at: self.judged_at(now),
            cpu_percent: details.and_then(|details| details.cpu_percent),
            age_us: details.map(|details| now.since(details.started)),
            idle_us: idle_us.filter(|&idle_us| idle_us >= idle::SHORTEST_US),
        }
    }

    fn note_idle_processes(&mut self) {
        let judged_at = self.judged_at(self.newest);
        let is_idle = |GpuProcess { gpu, values, .. }: &GpuProcess<'_>| {
            let sm_util = values.fresh(Metric::PROCESS_SM_UTIL, judged_at);
            let is_holding = values.fresh(Metric::PROCESS_MEM_USED, judged_at) >= Some(idle::HELD_BYTES);
            is_holding && idle::is_process_idle(sm_util, gpu.fresh(Metric::GPU_UTIL, judged_at)) == Some(true)
        };
        let keys =
            self.latest.processes(judged_at).filter(is_idle).map(|process| (process.gpu.info.index, process.pid));
        self.idle_since = keys.map(|key| (key, self.idle_since.get(&key).copied().unwrap_or(self.newest))).collect();
    }
}

/// Those that are processes of this machine, and that we can see.
fn visible_processes(latest: &LatestValues) -> impl Iterator<Item = ProcessId> {
    let pids = latest.gpus.values().flat_map(|gpu| gpu.processes.keys());
    pids.filter_map(|&pid| Some((pid, latest.identity(pid).start?)))
}

impl Sink for State {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => return self.sample(sample),
            Record::Origin(origin) => origin.host.clone_into(&mut self.host),
            Record::Watermark(watermark) => {
                self.histories.entry(watermark.gpu).or_default().complete_before(watermark.time);
            }
            Record::Event(event) if describe_event(event.kind).is_some() => {
                if let (Some(gpu), EventKind::Xid(number)) = (event.gpu, event.kind) {
                    self.xids.insert(gpu, number);
                }
                self.event = Some(event);
                self.has_news = true;
            }
            _ => {}
        }
        self.latest.record(record);
    }

    fn sample(&mut self, sample: Sample) {
        if let Some(time) = sample.time {
            self.newest = self.newest.max(time);
            if sample.series.pid.is_none() {
                self.histories.entry(sample.series.gpu).or_default().sample(time, sample);
            }
        }
        self.latest.sample(sample);
    }

    fn flush(&mut self) {
        self.latest.forget_stale_processes(self.judged_at(self.newest));
        self.note_idle_processes();
        self.procfs.take_command_lines(Time::MIN);
        self.has_news = true;
    }
}
