//! The GPU columns. As in prmon every GPU is looked at, whatever the job's environment lets it use.

use std::collections::BTreeSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use anyhow::Context;
use gpulse_core::{Absence, Metric, MetricSet, SECOND, Time, Unit};
use rustix::event::{PollFd, PollFlags};
use serde_json::{Value, json};

use super::flags::Flags;
use super::log::{Level, Log};
use super::table::Monitor;
use crate::isolation::{Purpose, Supervisor};
use crate::session::{GpuProcess, GpuState, LatestValues};
use crate::sys::Signals;
use crate::{Config, ErrorKind, SourceKind, WorkerCommand, clock};

/// The GPUs, and the signals, since the two are waited for together.
pub(super) struct Gpus {
    signals: Signals,
    /// `None` if the monitor is disabled.
    supervisor: Option<Supervisor>,
    latest: LatestValues,
    is_asked_for: bool,
    /// What has been logged, which is not logged again.
    remarks: BTreeSet<String>,
}

impl Gpus {
    pub(super) fn start(flags: &Flags, worker: &WorkerCommand, signals: &[i32]) -> anyhow::Result<Self> {
        let signals = Signals::catch(signals).context("cannot watch for signals")?;
        let period = (flags.interval_us == SECOND).then_some(Duration::from_secs(1));
        let of_processes = MetricSet::PROCESS.iter().map(|metric| (metric, period));
        let metrics = of_processes.chain([(Metric::MEM_TOTAL, None), (Metric::MAX_SM_CLOCK, None)]).collect();
        let (source, sysfs) = (flags.source.clone(), flags.sysfs.clone());
        let config = Config { source, sysfs, metrics, is_live: true, ..Config::default() };
        Ok(Self {
            signals,
            latest: LatestValues::new(&config),
            is_asked_for: config.source != SourceKind::Auto,
            supervisor: flags.wants(Monitor::Gpu).then(|| Supervisor::start(config, worker.clone(), Purpose::Job)),
            remarks: BTreeSet::new(),
        })
    }

    pub(super) fn signals(&self) -> &Signals {
        &self.signals
    }

    /// Whether a child of ours is a worker.
    pub(super) fn owns(&self, pid: u32) -> bool {
        self.supervisor.as_ref().is_some_and(|supervisor| supervisor.owns(pid))
    }

    pub(super) fn is_replay(&self) -> bool {
        self.latest.is_replay
    }

    /// Samples until each GPU has been read once. Signals wait meanwhile.
    pub(super) fn wait_for_readings(&mut self, deadline: Time, log: &Log) {
        let Some(supervisor) = &mut self.supervisor else { return };
        while !self.latest.is_complete(supervisor.status()) && clock::now() < deadline {
            supervisor.step(&[], deadline, &mut self.latest);
        }
        let say = |level, message: &dyn std::fmt::Display| log.say(level, Some(Monitor::Gpu), message);
        match supervisor.status() {
            None => {
                say(Level::Warning, &"the GPU driver has not answered yet, and the GPU columns are 0 until it does")
            }
            // Most machines have no GPU, and the log also goes into the job's output.
            Some(Err(error)) if error.kind() == ErrorKind::NoGpu && !self.is_asked_for => say(Level::Info, error),
            Some(Err(error)) => say(Level::Warning, error),
            Some(Ok(inventory)) if inventory.is_replay => say(Level::Warning, &"this is a replay, not a live GPU"),
            Some(Ok(_)) => {}
        }
    }

    /// Whether there are GPUs, or may yet be.
    pub(super) fn are_there(&self) -> bool {
        self.supervisor.as_ref().is_some_and(|supervisor| match supervisor.status() {
            Some(Err(error)) => error.kind() == ErrorKind::Unresponsive,
            _ => true,
        })
    }

    /// Sleeps until something happens or `deadline` comes, and says whether a signal or `other` needs attention.
    pub(super) fn step(&mut self, other: Option<BorrowedFd<'_>>, deadline: Time) -> bool {
        let descriptors: Vec<_> = [self.signals.as_fd()].into_iter().chain(other).collect();
        match &mut self.supervisor {
            Some(supervisor) => supervisor.step(&descriptors, deadline, &mut self.latest),
            None => clock::wait(
                &mut descriptors.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect::<Vec<_>>(),
                deadline,
            ),
        }
    }

    /// `gpufbmem`, `gpumempct`, `gpusmpct` and `ngpus`. A cell must be an integer, so what is unknown is logged.
    pub(super) fn used_by(&mut self, is_jobs: impl Fn(u32) -> bool, log: &Log) -> [u64; 4] {
        let now = clock::now();
        self.latest.forget_stale_processes(now);
        let processes: Vec<_> = self.latest.processes(now).filter(|process| is_jobs(process.pid)).collect();
        for remark in doubts(&self.latest, &processes) {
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
fn doubts(latest: &LatestValues, processes: &[GpuProcess<'_>]) -> Vec<String> {
    let doubt = |gpu: &GpuState, what: String| format!("GPU {} {what}, which counts as 0", gpu.info.index);
    let mut doubts = Vec::new();
    for gpu in latest.whole_gpus() {
        let unlisted = gpu.values.absence(Metric::PROCESS_MEM_USED).filter(|&why| why == Absence::NoPermission);
        doubts.extend(gpu.fault.map(|fault| doubt(gpu, format!("does not answer ({})", fault.name()))));
        doubts.extend(unlisted.map(|why| doubt(gpu, format!("does not list its processes ({})", why.name()))));
    }
    for (GpuProcess { gpu, values, .. }, metric) in
        processes.iter().flat_map(|process| MetricSet::PROCESS.iter().map(move |metric| (process, metric)))
    {
        let why =
            if values.get(metric).is_some() { None } else { values.absence(metric).or(gpu.values.absence(metric)) };
        // `pmon` prints a dash for an idle process.
        let why = why.filter(|&why| why != Absence::NotAvailable || metric == Metric::PROCESS_MEM_USED);
        doubts.extend(why.map(|why| doubt(gpu, format!("gives no {metric} ({})", why.name()))));
    }
    doubts
}
