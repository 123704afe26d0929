//! The latest of everything, for outputs that show the present.

use std::collections::BTreeMap;

use gpulse_core::{Absence, EventKind, Fault, Metric, Reading, Record, Sample, Sink, Time};

use crate::GpuInfo;

/// A [`Sink`] that keeps the latest sample of each metric of each GPU.
#[derive(Debug, Default)]
pub(super) struct Present {
    pub(super) gpus: BTreeMap<u16, GpuState>,
    pub(super) is_replay: bool,
    /// The name of each process that is on a GPU.
    commands: BTreeMap<u32, String>,
}

#[derive(Debug, Default)]
pub(super) struct GpuState {
    pub(super) info: GpuInfo,
    pub(super) fault: Option<Fault>,
    pub(super) values: Values,
    pub(super) processes: BTreeMap<u32, Values>,
}

/// The latest sample of each metric.
#[derive(Debug, Default)]
pub(super) struct Values(BTreeMap<Metric, (Time, Reading)>);

impl Values {
    /// The latest value, unless the latest sample says that there is none.
    pub(super) fn get(&self, metric: Metric) -> Option<i64> {
        self.0.get(&metric)?.1.ok()
    }

    fn update(&mut self, metric: Metric, time: Time, value: Reading) {
        let latest = self.0.entry(metric).or_insert((time, value));
        if time >= latest.0 {
            *latest = (time, value);
        }
    }
}

impl Present {
    /// A process's name; empty if it is not known.
    pub(super) fn command(&self, pid: u32) -> &str {
        self.commands.get(&pid).map_or("", String::as_str)
    }

    fn gpu(&mut self, index: u16) -> &mut GpuState {
        let gpu = self.gpus.entry(index).or_default();
        gpu.info.index = index;
        gpu
    }
}

impl Sink for Present {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Origin(origin) => {
                self.is_replay = origin.replay;
                self.commands.retain(|pid, _| self.gpus.values().any(|gpu| gpu.processes.contains_key(pid)));
            }
            Record::Gpu(gpu) if !gpu.name.is_empty() || !self.gpus.contains_key(&gpu.index) => {
                self.gpu(gpu.index).info = gpu.into()
            }
            Record::Process(process) => _ = self.commands.insert(process.pid, process.command.to_owned()),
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
        let (gpu, time) = (self.gpu(series.gpu), time.unwrap_or_default());
        match (series.pid, value) {
            (None, _) => gpu.values.update(series.metric, time, value),
            (Some(pid), Err(Absence::Gone | Absence::Lost)) => _ = gpu.processes.remove(&pid),
            (Some(pid), _) => gpu.processes.entry(pid).or_default().update(series.metric, time, value),
        }
    }
}
