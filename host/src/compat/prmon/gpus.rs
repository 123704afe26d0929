//! The GPU columns. As in prmon every GPU is looked at, whatever the job's environment lets it use.

use std::collections::BTreeSet;
use std::time::Duration;

use gpulse_core::{Absence, Metric, MetricSet, SECOND, Time, Unit};
use serde_json::{Value, json};

use super::flags::Flags;
use super::log::{Level, Log};
use super::table::Monitor;
use crate::isolation::Purpose;
use crate::session::{EventLoop, GpuProcess, GpuState, LatestValues};
use crate::{Config, ErrorKind, SourceKind, WorkerCommand, clock};

/// The latest readings of the GPUs.
pub(super) struct Gpus {
    pub(super) latest: LatestValues,
    is_asked_for: bool,
    /// What has been logged, which is not logged again.
    remarks: BTreeSet<String>,
}

impl Gpus {
    /// Starts sampling, unless the monitor is disabled.
    pub(super) fn start(flags: &Flags, worker: &WorkerCommand, event_loop: &mut EventLoop) -> Self {
        let period = (flags.interval_us == SECOND).then_some(Duration::from_secs(1));
        let of_processes = MetricSet::PROCESS.iter().map(|metric| (metric, period));
        let config = Config {
            source: flags.source.clone(),
            sysfs: flags.sysfs.clone(),
            metrics: of_processes.chain([(Metric::MEM_TOTAL, None), (Metric::MAX_SM_CLOCK, None)]).collect(),
            is_live: true,
            ..Config::default()
        };
        let latest = LatestValues::new(&config);
        if flags.wants(Monitor::Gpu) {
            event_loop.start_sampling(config, worker, Purpose::Job);
        }
        Self { latest, is_asked_for: flags.source != SourceKind::Auto, remarks: BTreeSet::new() }
    }

    /// Samples until each GPU has been read once, and says whether there are GPUs or may yet be.
    pub(super) fn wait_for_readings(&mut self, event_loop: &mut EventLoop, deadline: Time, log: &Log) -> bool {
        if !event_loop.is_started() {
            return false;
        }
        event_loop.wait_until(deadline, &mut self.latest, LatestValues::is_complete);
        let say = |level, message: &dyn std::fmt::Display| log.say(level, Some(Monitor::Gpu), message);
        match event_loop.status() {
            None => {
                say(Level::Warning, &"the GPU driver has not answered yet, and the GPU columns are 0 until it does")
            }
            // Most machines have no GPU, and the log also goes into the job's output.
            Some(Err(error)) if error.kind() == ErrorKind::NoGpu && !self.is_asked_for => say(Level::Info, error),
            Some(Err(error)) => say(Level::Warning, error),
            Some(Ok(inventory)) if inventory.is_replay => say(Level::Warning, &"this is a replay, not a live GPU"),
            Some(Ok(_)) => {}
        }
        !matches!(event_loop.status(), Some(Err(error)) if error.kind() != ErrorKind::Unresponsive)
    }

    /// `gpufbmem`, `gpumempct`, `gpusmpct` and `ngpus`. A cell must be an integer, so what is unknown is logged.
    pub(super) fn used_by(&mut self, is_jobs: impl Fn(u32) -> bool, log: &Log) -> [u64; 4] {
        let now = clock::now();
        self.latest.forget_stale_processes(now);
        let processes: Vec<_> = self.latest.processes(now).filter(|process| is_jobs(process.pid)).collect();
        for remark in caveats(&self.latest, &processes) {
            if !self.remarks.contains(&remark) {
                log.say(Level::Warning, Some(Monitor::Gpu), &remark);
                self.remarks.insert(remark);
            }
        }
        let sum = |metric| {
            let values = processes.iter().filter_map(|process| u64::try_from(process.values.fresh(metric, now)?).ok());
            values.fold(0, u64::saturating_add)
        };
        let percent = |metric| (sum(metric) as f64 / Unit::Percent.scale() as f64).round() as u64;
        let used: BTreeSet<_> =
            processes.iter().map(|GpuProcess { gpu, .. }| gpu.info.parent.unwrap_or(gpu.info.index)).collect();
        let memory_kb = sum(Metric::PROCESS_MEM_USED) / 1024;
        [memory_kb, percent(Metric::PROCESS_MEM_UTIL), percent(Metric::PROCESS_SM_UTIL), used.len() as u64]
    }

    /// The summary's `HW.gpu`. As in prmon, what is not known is empty or 0.
    pub(super) fn describe(&self) -> Value {
        let mut all = json!({"nGPU": self.latest.whole_gpus().count()});
        for (number, gpu) in self.latest.whole_gpus().enumerate() {
            let last = |metric| gpu.values.last_known(metric).unwrap_or(0);
            all[format!("gpu_{number}")] = json!({
                "name": self.latest.model(gpu),
                "sm_freq": last(Metric::MAX_SM_CLOCK) / Unit::Megahertz.scale(),
                "total_mem": last(Metric::MEM_TOTAL) / 1024,
            });
        }
        all
    }
}

/// Each reason that the columns may be too low.
fn caveats(latest: &LatestValues, processes: &[GpuProcess<'_>]) -> Vec<String> {
    let caveat = |gpu: &GpuState, what: String| format!("GPU {} {what}, which counts as 0", gpu.info.index);
    let mut caveats = Vec::new();
    for gpu in latest.whole_gpus() {
        let unlisted = gpu.values.absence(Metric::PROCESS_MEM_USED).filter(|&why| why == Absence::NoPermission);
        caveats.extend(gpu.fault.map(|fault| caveat(gpu, format!("does not answer ({})", fault.name()))));
        caveats.extend(unlisted.map(|why| caveat(gpu, format!("does not list its processes ({})", why.name()))));
    }
    for (GpuProcess { gpu, values, .. }, metric) in
        processes.iter().flat_map(|process| MetricSet::PROCESS.iter().map(move |metric| (process, metric)))
    {
        let why =
            if values.get(metric).is_some() { None } else { values.absence(metric).or(gpu.values.absence(metric)) };
        // `pmon` prints a dash for an idle process.
        let why = why.filter(|&why| why != Absence::NotAvailable || metric == Metric::PROCESS_MEM_USED);
        caveats.extend(why.map(|why| caveat(gpu, format!("gives no {metric} ({})", why.name()))));
    }
    caveats
}
