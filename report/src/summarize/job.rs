//! The job's figures: which GPUs it used, and what is charged to it.

use gpulse_core::stats::Span;
use gpulse_core::{Absence, Metric, Role, Unit};

use super::energy::time_with_energy_s;
use super::plausible::Limits;
use super::process::GpuProcess;
use super::task::{PeakSum, Task};
use super::totals::Totals;
use crate::numbers::{rounded, seconds, sum_known};
use crate::summary::{GpuSummary, JobOnGpu, JobSummary, TaskSummary};
use crate::words::non_empty;

/// Processes are listed once a second, so a job shorter than this may have used a GPU unseen.
const SURELY_LISTED_US: i64 = 1_500_000;

/// Who was on one whole GPU while the job ran.
#[derive(Clone, Copy, Debug, Default)]
struct Occupancy {
    has_job: bool,
    has_others: bool,
    has_unknown: bool,
    unlisted: Option<Absence>,
    /// SM use integrated over time: the job's, and that of all other processes.
    job_sm: Option<f64>,
    other_sm: Option<f64>,
    energy_j: Option<f64>,
    /// The part of that which falls to other processes.
    others_j: f64,
    /// The position of the whole GPU's device.
    device: usize,
}

impl Occupancy {
    /// Why the job may have been on this GPU although none of its processes was seen there.
    fn uncertainty(&self, gpu: &GpuSummary) -> Option<&'static str> {
        match self.unlisted {
            _ if self.has_unknown => Some("the driver's pids are not those that the job sees, as in a container"),
            Some(Absence::Unattributable) => Some("the driver does not say whose the processes are, as in a container"),
            Some(Absence::NoPermission) => Some("this user may not list the GPU's processes"),
            _ if gpu.status != "ok" => Some("a GPU failed before it was seen there"),
            Some(_) => Some("the GPU's processes could not be listed"),
            _ if self.has_others => None,
            // An empty list leaves no record, and neither does one that was never asked for.
            _ => match gpu.activity.idle_percent {
                Some(idle_percent) if idle_percent < 100.0 => Some("the GPU was busy, but no process was listed on it"),
                None if gpu.partitions.is_empty() => Some("no process was listed, and utilisation was not recorded"),
                _ => None,
            },
        }
    }

    /// Whether a slow driver listed its processes so seldom that the job's may have been missed.
    fn may_be_unseen(&self) -> bool {
        self.unlisted == Some(Absence::TimedOut) && !self.has_others
    }

    fn sm_share(&self) -> Option<f64> {
        let others = self.other_sm.filter(|&others| self.has_job && others > 0.0)?;
        let own = self.job_sm?.max(0.0);
        Some(own / (own + others))
    }
}

impl Totals {
    /// Sums up the job, and says in each of `gpus` what it did there. `positions` leads from a device to its whole GPU.
    pub(super) fn job(&self, whole: Span, gpus: &mut [GpuSummary], positions: &[usize]) -> Option<JobSummary> {
        let first = self.tasks.first()?;
        let span = self.tasks.iter().map(|task| task.span).fold(Span::EMPTY, Span::hull);
        let occupancies = self.occupancies(gpus, positions);
        let seen_on = occupancies.iter().filter(|occupancy| occupancy.has_job).count() as u32;
        let uncertainty = occupancies.iter().zip(&*gpus).find_map(|(occupancy, gpu)| occupancy.uncertainty(gpu));
        let is_short = span.duration_us() < SURELY_LISTED_US && !gpus.is_empty();
        let uncertainty =
            uncertainty.filter(|_| !is_short || occupancies.iter().any(|o| o.has_unknown || o.unlisted.is_some()));
        let cannot_attribute = uncertainty
            .or(is_short.then_some("the job ended before its processes could be listed"))
            .filter(|_| seen_on == 0);
        let is_known = cannot_attribute.is_none();

        for (gpu, occupancy) in gpus.iter_mut().zip(&occupancies) {
            let device = &self.registry.devices[occupancy.device];
            let (ran_us, sampled) = (device.job_times.duration_us(), device.energy.totals.power.activity.mean);
            gpu.job = Some(JobOnGpu {
                used: (occupancy.has_job || is_known && gpu.status == "ok" && !occupancy.may_be_unseen())
                    .then_some(occupancy.has_job),
                energy_j: occupancy.energy_j,
                idle: device.energy.totals.idle.as_ref().and_then(|idle| idle.summary()),
                ran_s: seconds(ran_us),
                uncovered_s: seconds((ran_us - sampled.covered_us()).max(0)),
                sm_share_percent: occupancy.sm_share().map(|share| rounded(100.0 * share)),
            });
        }
        let charged =
            || occupancies.iter().filter(|occupancy| occupancy.has_job || !is_known || occupancy.may_be_unseen());
        let own_j = |occupancy: &Occupancy| {
            let others_j = occupancy.sm_share().map_or(0.0, |_| occupancy.others_j);
            occupancy.energy_j.map(|all_j| (all_j - others_j).max(0.0))
        };
        let energy_j = sum_known(charged().map(|occupancy| occupancy.energy_j));
        let known_s =
            time_with_energy_s(charged().map(|it| self.registry.devices[it.device].energy.totals.times_in_job()));
        let is_shared = charged().any(|occupancy| occupancy.sm_share().is_some());
        let is_unused = is_known && seen_on == 0 && !gpus.is_empty();
        let mean = |metric| self.summed_mean(metric, span.overlap(whole));
        Some(JobSummary {
            gpus_used: is_known.then_some(seen_on).filter(|_| !gpus.is_empty()),
            energy_j: energy_j.or(is_unused.then_some(0.0)),
            mean_w: energy_j.filter(|_| known_s > 0.0).map(|energy_j| rounded(energy_j / known_s)),
            estimated_energy_share_j: sum_known(charged().map(own_j)).filter(|_| is_shared),
            peak_mem_used: self.summed_peak(|task| &task.memory, Metric::PROCESS_MEM_USED),
            mean_mem_used: mean(Metric::PROCESS_MEM_USED).map(f64::round),
            peak_sm_util: self
                .summed_peak(|task| &task.sm_use, Metric::PROCESS_SM_UTIL)
                .map(|peak| Unit::Percent.quantity(peak)),
            mean_sm_util: mean(Metric::PROCESS_SM_UTIL).map(|mean| rounded(mean / Unit::Percent.scale() as f64)),
            cannot_attribute,
            name: non_empty(&first.name),
            command: first.command.clone(),
            id: non_empty(&self.inputs[first.input].job_id),
            is_unallocated: self.inputs[first.input].is_unallocated,
            has_separate_runs: self.has_separate_runs(),
            start_us: span.start.as_us(),
            wall_s: span.duration_us() as f64 / 1e6,
            ..self.outcome(whole)
        })
    }

    /// Whether the tasks are of different jobs of a scheduler, or ran one after another outside any.
    fn has_separate_runs(&self) -> bool {
        let mut tasks: Vec<_> = self.tasks.iter().map(|task| (task.span, &self.inputs[task.input].job_id)).collect();
        tasks.sort_by_key(|(span, _)| span.start);
        let is_separate = |pair: &[(Span, &String)]| {
            let ((earlier, id), (later, next_id)) = (pair[0], pair[1]);
            id != next_id || id.is_empty() && earlier.end <= later.start
        };
        tasks.len() > 1 && tasks.windows(2).all(is_separate)
    }

    /// How the tasks ended.
    fn outcome(&self, whole: Span) -> JobSummary {
        let ends = || self.tasks.iter().map(|task| task.end.unwrap_or_default());
        let failure = ends().find_map(|end| end.exit_code.filter(|&code| code != 0));
        JobSummary {
            exit_code: failure.or(ends().all(|end| end.exit_code.is_some()).then_some(0)),
            cpu_s: sum_known(ends().map(|end| end.cpu_us.map(|cpu_us| cpu_us as f64 / 1e6))),
            peak_rss: ends().filter_map(|end| end.peak_rss).max(),
            tasks: self.tasks.iter().map(|task| self.task_summary(task, whole)).collect(),
            ..JobSummary::default()
        }
    }

    fn task_summary(&self, task: &Task, whole: Span) -> TaskSummary {
        TaskSummary {
            host: self.host(task.input),
            rank: self.inputs[task.input].rank,
            start_us: task.span.start.as_us(),
            wall_s: task.span.duration_us() as f64 / 1e6,
            exit_code: task.end.and_then(|end| end.exit_code),
            metrics: self.columns.metrics(task.series.iter(), Limits::default()),
            cpu_chart: task.chart(Metric::JOB_CPU, whole),
            io_charts: [Metric::JOB_READ, Metric::JOB_WRITE].map(|metric| task.chart(metric, whole)),
        }
    }

    fn occupancies(&self, gpus: &[GpuSummary], positions: &[usize]) -> Vec<Occupancy> {
        let mut occupancies = vec![Occupancy::default(); gpus.len()];
        for (number, device) in self.registry.devices.iter().enumerate() {
            let occupancy = &mut occupancies[positions[number]];
            // The processes of a partitioned GPU are listed on its partitions.
            if device.parent.is_some() || gpus[positions[number]].partitions.is_empty() {
                occupancy.unlisted = occupancy.unlisted.or(device.unlisted);
            }
            if device.parent.is_none() {
                occupancy.device = number;
                occupancy.energy_j = device.energy.totals.job_energy_j();
            }
        }
        for (position, process) in self.processes.entries.iter().enumerate() {
            let occupancy = &mut occupancies[positions[process.device]];
            if process.role != Role::Job {
                occupancy.others_j += self.energy_share_j(position).unwrap_or(0.0);
            }
            let (is_there, sm_use) = match process.role {
                Role::Job => (&mut occupancy.has_job, &mut occupancy.job_sm),
                _ if !process.was_present_in_job => continue,
                Role::Other => (&mut occupancy.has_others, &mut occupancy.other_sm),
                _ => (&mut occupancy.has_unknown, &mut occupancy.other_sm),
            };
            *is_there = true;
            *sm_use = sum_known([*sm_use, process.integral(Metric::PROCESS_SM_UTIL)]);
        }
        occupancies
    }

    /// What a process's integral must be scaled by to stand for the time in which it could not be read too.
    fn outage_factor(&self, process: &GpuProcess) -> f64 {
        let device = &self.registry.devices[process.device];
        let ran_us = device.job_times.duration_us();
        let known_us = ran_us - device.job_outage_us().max(process.unread_us);
        if known_us > 0 { ran_us as f64 / known_us as f64 } else { 1.0 }
    }

    /// The mean over `span` of a metric summed over the job's processes.
    fn summed_mean(&self, metric: Metric, span: Span) -> Option<f64> {
        let own = self.processes.entries.iter().filter(|process| process.role == Role::Job);
        let integral = sum_known(own.map(|process| Some(process.integral(metric)? * self.outage_factor(process))))?;
        (span.duration_us() > 0).then(|| integral * 1e6 / span.duration_us() as f64)
    }

    /// The greatest sum of the peaks of tasks that ran at the same time. For one task, that is its true peak.
    fn summed_peak(&self, summed: fn(&Task) -> &PeakSum, metric: Metric) -> Option<i64> {
        let peaks = self.tasks.iter().filter_map(|task| Some((task.span, summed(task).peak()?)));
        let edges = peaks.flat_map(|(span, peak)| [(span.start, false, peak), (span.end, true, peak.saturating_neg())]);
        let mut edges: Vec<_> = edges.collect();
        edges.sort_unstable();
        let sums = edges.iter().scan(0_i64, |sum, &(.., change)| {
            *sum = sum.saturating_add(change);
            Some(*sum)
        });
        // Samples from before the job was declared, as after damage, are in no sum.
        let own = self.processes.entries.iter().filter(|process| process.role == Role::Job);
        sums.max().or_else(|| own.filter_map(|process| process.series(metric)?.moments.max()).max())
    }
}
