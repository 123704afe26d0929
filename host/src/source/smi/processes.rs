//! The readings of processes: from `pmon`, or else from `--query-compute-apps`, which has only their memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gpulse_core::{Absence, Metric, MetricSet, Reading, Record, Sample, Time};

use super::feed::{ChildStatus, Invocation, RowListener};
use super::slots::SlotMap;
use super::startup;
use crate::source::Output;
use crate::sys::lock;

/// `pmon` can go no faster.
pub(super) const PERIOD: Duration = Duration::from_secs(1);

const METRICS: [Metric; 3] = [Metric::PROCESS_MEM_USED, Metric::PROCESS_SM_UTIL, Metric::PROCESS_MEM_UTIL];

/// The ways to ask for these metrics. `pmon` costs 5% of a core, so it comes last where only memory is wanted.
pub(super) fn invocations(metrics: MetricSet) -> Vec<Invocation> {
    const FIELDS: &str = "gpu_uuid,pid,process_name,used_memory";
    let words = |words: &str| words.split_whitespace().map(String::from).collect::<Vec<_>>();
    let pmon = ["pmon -s um", "pmon -s um -c 1"];
    let pmon = pmon.map(|line| Invocation { arguments: words(line), columns: None, may_be_silent: false });
    let apps = ["-l 1", ""].map(|flag| Invocation {
        arguments: [startup::query("compute-apps", FIELDS), words(flag)].concat(),
        columns: Some(FIELDS.into()),
        may_be_silent: !flag.is_empty(),
    });
    let wants_only_memory = metrics & MetricSet::PROCESS == MetricSet::of(&[Metric::PROCESS_MEM_USED]);
    if wants_only_memory { [apps, pmon] } else { [pmon, apps] }.concat()
}

#[derive(Clone, Debug)]
struct ProcessRow {
    pid: u32,
    command: Arc<str>,
    /// In the order of [`METRICS`].
    readings: [Reading; 3],
}

/// The latest whole list of one GPU's processes.
#[derive(Clone, Debug)]
pub(super) struct ProcessList {
    entries: Result<Vec<ProcessRow>, Absence>,
    undelivered: MetricSet,
}

impl ProcessList {
    pub(super) const UNKNOWN: Self = Self { entries: Ok(Vec::new()), undelivered: MetricSet::EMPTY };

    /// Gives the metrics that are wanted and new. The processes that the list lacks have gone.
    pub(super) fn deliver(&mut self, wanted: MetricSet, out: &mut Output<'_>) {
        let new = wanted & self.undelivered;
        self.undelivered = self.undelivered - new;
        match &self.entries {
            _ if new.is_empty() => {}
            Ok(entries) => {
                for entry in entries {
                    let readings = METRICS.into_iter().zip(entry.readings).filter(|(metric, _)| new.contains(*metric));
                    readings.for_each(|(metric, reading)| out.process(entry.pid, &entry.command, metric, reading));
                }
                out.end_of_processes();
            }
            &Err(reason) => out.processes_unknown(new, reason),
        }
    }
}

/// The list of one GPU, as its rows come in.
#[derive(Clone)]
struct PendingList {
    entries: Vec<ProcessRow>,
    /// The child's count of the sample that they belong to, and when the last of them came.
    sample: Option<Time>,
    last_row_at: Instant,
    is_published: bool,
}

pub(super) struct ProcessRowListener {
    lists: Arc<Mutex<Vec<ProcessList>>>,
    slots: SlotMap,
    pending: Vec<PendingList>,
    /// Of the pids that the present child has named.
    commands: HashMap<u32, Arc<str>>,
}

impl ProcessRowListener {
    pub(super) fn new(lists: Arc<Mutex<Vec<ProcessList>>>, slots: SlotMap) -> Self {
        let list = PendingList { entries: Vec::new(), sample: None, last_row_at: Instant::now(), is_published: true };
        Self { lists, pending: vec![list; slots.len()], slots, commands: HashMap::new() }
    }

    /// Notes a row of a GPU, which may be the first of a new sample.
    fn pending_for(&mut self, gpu: u16, sample: Option<Time>) -> Option<&mut PendingList> {
        let slot = self.slots.of(gpu)?;
        if self.pending[slot].sample != sample || self.pending[slot].last_row_at.elapsed() > PERIOD * 3 / 4 {
            self.publish_pending(slot);
            self.pending[slot].entries.clear();
        }
        let list = &mut self.pending[slot];
        list.sample = sample;
        list.last_row_at = Instant::now();
        list.is_published = false;
        Some(list)
    }

    fn take_sample(&mut self, sample: &Sample) -> Option<()> {
        let (pid, index) = (sample.series.pid?, METRICS.iter().position(|&metric| metric == sample.series.metric)?);
        let command = Arc::clone(self.commands.get(&pid)?);
        let entries = &mut self.pending_for(sample.series.gpu, sample.time)?.entries;
        let known = entries.iter().rposition(|entry| entry.pid == pid).unwrap_or_else(|| {
            entries.push(ProcessRow { pid, command, readings: [Err(Absence::Unsupported); 3] });
            entries.len() - 1
        });
        entries[known].readings[index] = sample.value;
        Some(())
    }

    fn publish_pending(&mut self, slot: usize) {
        if !std::mem::replace(&mut self.pending[slot].is_published, true) {
            self.publish(slot, Ok(self.pending[slot].entries.clone()));
        }
    }

    fn publish(&self, slot: usize, entries: Result<Vec<ProcessRow>, Absence>) {
        lock(&self.lists)[slot] = ProcessList { entries, undelivered: MetricSet::PROCESS };
    }
}

impl RowListener for ProcessRowListener {
    fn record(&mut self, record: Record<'_>) {
        match record {
            // Each child's records begin with this.
            Record::Origin(_) => {
                self.commands.clear();
                self.pending.iter_mut().for_each(|list| list.sample = None);
            }
            Record::Gpu(gpu) => self.slots.declare(&gpu),
            Record::Process(process) => drop(self.commands.insert(process.pid, process.command.into())),
            // It is all that the row of an idle GPU gives.
            Record::Watermark(watermark) => drop(self.pending_for(watermark.gpu, Some(watermark.time))),
            Record::Sample(sample) => drop(self.take_sample(&sample)),
            _ => {}
        }
    }

    fn status(&mut self, status: ChildStatus) {
        for slot in 0..self.pending.len() {
            let is_left_out =
                self.pending[slot].is_published && self.pending[slot].last_row_at.elapsed() > PERIOD * 3 / 2;
            match status {
                ChildStatus::Paused if !is_left_out => self.publish_pending(slot),
                ChildStatus::Paused | ChildStatus::Empty => self.publish(slot, Ok(Vec::new())),
                ChildStatus::Failed => self.publish(slot, Err(Absence::Failed)),
                ChildStatus::Hung => self.publish(slot, Err(Absence::TimedOut)),
            }
        }
    }
}
