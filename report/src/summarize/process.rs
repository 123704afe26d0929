//! The table of processes.

use std::collections::HashMap;

use gpulse_core::stats::{Segment, Span};
use gpulse_core::{Absence, Meaning, Metric, Observation, Process, Role, Time};

use super::bounds::Bounds;
use super::idleness::{Idleness, Stretch};
use super::offsets::Offsets;
use super::series::SeriesStats;
use super::task::Contribution;
use crate::summary::{MAX_PROCESSES, ProcessOwner};

/// How many processes get a chart, of 4 kB.
const MAX_CHARTED: usize = 256;

/// What a process's first sample stands for if it is a mean: the usual period before it, from the job's start on.
pub fn first_mean(observation: Observation, end: Time, job_start: Time) -> Option<Segment> {
    let value = observation.value.ok().filter(|_| observation.meaning == Meaning::Mean)?;
    let start = end.plus(-observation.metric.info()?.period_us).max(job_start);
    Segment { span: Span { start, end }, first: value, last: value }.within(Span::ALL)
}

/// One process on one GPU.
#[derive(Debug)]
pub(super) struct GpuProcess {
    pub(super) device: usize,
    pub(super) pid: u32,
    pub(super) command: String,
    pub(super) role: Role,
    pub(super) owner: ProcessOwner,
    /// From the first time within the window that it was seen to the last.
    pub(super) seen: Span,
    pub(super) idleness: Idleness,
    pub(super) series: Vec<SeriesStats>,
    /// What it adds at present to its task's summed memory and SM use.
    pub(super) contributions: [Contribution; 2],
    /// Whether it had a sample within the window, and within the job.
    pub(super) is_in_window: bool,
    pub(super) was_present_in_job: bool,
    /// For how much of the job its memory could not be read although it was there.
    pub(super) unread_us: i64,
    is_charted: bool,
}

impl GpuProcess {
    /// Takes a sample, and returns the segment that leads to it.
    #[inline]
    pub(super) fn push(
        &mut self,
        time: Option<Time>,
        observation: Observation,
        job_start: Option<Time>,
        gpu_idle: Stretch,
        bounds: &Bounds,
    ) -> Option<Segment> {
        let Observation { metric, meaning, value, .. } = observation;
        let position = self.series.iter().position(|series| series.metric == metric).unwrap_or_else(|| {
            self.series.reserve_exact(1);
            self.series.push(SeriesStats::of_process(metric, self.is_charted && metric == Metric::PROCESS_SM_UTIL));
            self.series.len() - 1
        });
        let series = &mut self.series[position];
        let (before, was_gone) = (series.newest(), series.latest == Some(Err(Absence::Gone)));
        let mut segment = series.push(time, meaning, value, bounds);
        match (segment, before, time, value) {
            (None, None, Some(end), Ok(_)) => {
                segment = job_start.and_then(|job_start| first_mean(observation, end, job_start));
                if let Some(segment) = &segment {
                    series.add_segment(segment, bounds);
                }
            }
            (None, Some(start), Some(end), _) if metric == Metric::PROCESS_MEM_USED && !was_gone => {
                self.unread_us = self.unread_us.saturating_add(Span { start, end }.overlap(bounds.job).duration_us());
            }
            _ => {}
        }
        let is_in = |span: Span| time.is_none_or(|time| span.contains(time)) || series.activity.mean.covered_us() > 0;
        self.is_in_window |= is_in(bounds.window);
        self.was_present_in_job |= is_in(bounds.job);
        if let Some(time) = time.filter(|&time| value != Err(Absence::Gone) && bounds.window.contains(time)) {
            self.seen.include(time);
        }
        if let Some(segment) = &segment {
            self.idleness.add(metric, segment, self.stand_in(gpu_idle), bounds.window);
        }
        segment
    }

    /// Its GPU's idleness, if the driver does not give its own use of the SMs.
    pub(super) fn stand_in(&self, gpu_idle: Stretch) -> Option<Stretch> {
        let latest = self.series(Metric::PROCESS_SM_UTIL).and_then(|series| series.latest);
        (!matches!(latest, Some(Ok(_) | Err(Absence::Gone)))).then_some(gpu_idle)
    }

    pub(super) fn series(&self, metric: Metric) -> Option<&SeriesStats> {
        self.series.iter().find(|series| series.metric == metric)
    }

    /// A metric integrated over the seconds of the job.
    pub(super) fn integral(&self, metric: Metric) -> Option<f64> {
        self.series(metric)?.activity.mean.integral()
    }
}

/// A pid, as this input last declared it.
#[derive(Debug)]
struct Declared {
    start: Option<u64>,
    command: String,
    role: Role,
    owner: ProcessOwner,
    /// Each device that it has been seen on in this input, and its position in the table.
    positions: Vec<(usize, usize)>,
}

/// Every process of every input, once for each GPU that it used.
#[derive(Debug, Default)]
pub(super) struct Processes {
    pub(super) entries: Vec<GpuProcess>,
    pub(super) unlisted_samples: u64,
    /// From device, pid and start to the position in `entries`.
    positions: HashMap<(usize, u32, Option<u64>), usize>,
    declared: HashMap<u32, Declared>,
    /// The processes that this input has touched.
    touched: Vec<usize>,
}

impl Processes {
    pub(super) fn declare(&mut self, process: Process<'_>) {
        let Process { pid, start, command, role, owner, .. } = process;
        let is_full = self.declared.len() >= MAX_PROCESSES;
        match self.declared.get_mut(&pid) {
            // A start that is not known is that of whoever has the pid: a process that has just ended has none.
            Some(known) if start.is_none() || known.start.is_none() || known.start == start => {
                known.start = known.start.or(start);
                let mut has_changed = known.owner.update(owner);
                if (known.role != role || known.command != command)
                    && (known.role == Role::Unknown || role != Role::Unknown)
                {
                    known.role = role;
                    if !command.is_empty() {
                        command.clone_into(&mut known.command);
                    }
                    has_changed = true;
                }
                for &(_, position) in known.positions.iter().filter(|_| has_changed) {
                    apply_declaration(&mut self.entries[position], known);
                }
            }
            None if is_full => {}
            _ => {
                let (command, owner) = (command.to_owned(), owner.into());
                self.declared.insert(pid, Declared { start, command, role, owner, positions: Vec::new() });
            }
        }
    }

    /// The position of the process that a sample belongs to, and whether this input holds it to be the job's.
    #[inline]
    pub(super) fn find(&mut self, device: usize, pid: u32) -> Option<(usize, bool)> {
        let seen = self.declared.get(&pid).and_then(|declared| {
            declared
                .positions
                .iter()
                .find(|&&(known, _)| known == device)
                .map(|&(_, position)| (position, declared.role))
        });
        let Some((position, role)) = seen.or_else(|| self.register(device, pid)) else {
            self.unlisted_samples += 1;
            return None;
        };
        Some((position, role == Role::Job))
    }

    #[cold]
    fn register(&mut self, device: usize, pid: u32) -> Option<(usize, Role)> {
        if !self.declared.contains_key(&pid) {
            self.declare(Process::new(pid, ""));
        }
        let declared = self.declared.get_mut(&pid)?;
        let key = (device, pid, declared.start);
        let position = self.positions.get(&key).copied().unwrap_or(self.entries.len());
        if position == MAX_PROCESSES {
            return None;
        }
        if position == self.entries.len() {
            self.positions.insert(key, position);
            self.entries.push(GpuProcess {
                device,
                pid,
                command: String::new(),
                role: Role::Unknown,
                owner: ProcessOwner::default(),
                seen: Span::EMPTY,
                idleness: Idleness::default(),
                series: Vec::new(),
                contributions: Default::default(),
                is_in_window: false,
                was_present_in_job: false,
                unread_us: 0,
                is_charted: position < MAX_CHARTED,
            });
        }
        apply_declaration(&mut self.entries[position], declared);
        declared.positions.push((device, position));
        self.touched.push(position);
        Some((position, declared.role))
    }

    /// Visits the processes of this input.
    pub(super) fn each_present(&mut self, mut visit: impl FnMut(&mut GpuProcess)) {
        self.touched.iter().for_each(|&position| visit(&mut self.entries[position]));
    }

    pub(super) fn end_input(&mut self) {
        self.declared.clear();
        self.touched.clear();
    }

    pub(super) fn has_room_for(&self, other: &Self) -> bool {
        self.entries.len() + other.entries.len() < MAX_PROCESSES
    }

    /// Takes the processes of other GPUs. Both have ended their inputs.
    pub(super) fn append(&mut self, other: Self, offsets: Offsets) {
        for mut process in other.entries {
            process.device += offsets.devices;
            process.is_charted = self.entries.len() < MAX_CHARTED;
            process.series.iter_mut().filter(|_| !process.is_charted).for_each(SeriesStats::drop_chart);
            self.entries.push(process);
        }
        for ((device, pid, start), position) in other.positions {
            self.positions.insert((device + offsets.devices, pid, start), position + offsets.processes);
        }
        self.unlisted_samples += other.unlisted_samples;
    }
}

/// A task sees the processes of other tasks as someone else's, so a process is the job's if any input says so.
fn apply_declaration(process: &mut GpuProcess, declared: &Declared) {
    if !declared.command.is_empty() {
        process.command.clone_from(&declared.command);
    }
    process.owner.update(declared.owner.declaration());
    if process.role != Role::Job && declared.role != Role::Unknown {
        process.role = declared.role;
    }
}
