//! Who held a GPU's memory and did not use the GPU.

use super::list::Findings;
use crate::idle::{HELD_BYTES, SHORTEST_US};
use crate::numbers::seconds;
use crate::summary::{GpuSummary, ProcessSummary, Severity};
use crate::units::{bytes, count, duration};

/// Idleness of this length is worth a finding, however long the process lived.
const LONG_S: f64 = 600.0;
/// Shorter idleness is, from this share of the process's time on the GPU.
const SHARE: f64 = 0.25;
/// The job's own pauses have findings of their own, so one of its processes must have done next to nothing.
const SHARE_IN_JOB: f64 = 0.9;

/// The memory that a GPU which did no work had in use, if that is more than an unused GPU has.
pub(super) fn held_in_vain(gpu: &GpuSummary) -> Option<f64> {
    gpu.metrics.max("mem_used").filter(|&held| held >= HELD_BYTES as f64 && gpu.was_never_busy())
}

pub(super) fn find(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    let mut holders = vec![Vec::new(); summary.gpus.len()];
    let others = summary.other_processes.iter().filter(|process| process.was_present_in_job);
    for process in summary.processes.iter().chain(others) {
        if is_idle_holder(process, &summary.gpus[process.position]) {
            holders[process.position].push(process);
        }
    }
    let first = findings.list.len();
    for (gpu, holders) in summary.gpus.iter().zip(holders).filter(|(gpu, _)| !gpu.is_outside_job()) {
        match holders.iter().max_by(|a, b| idle_s(a).total_cmp(&idle_s(b))) {
            Some(longest) => of_process(findings, gpu, longest, holders.len() - 1),
            None => of_gpu(findings, gpu),
        }
    }
    findings.list[first..].sort_by(|a, b| b.value.unwrap_or(0.0).total_cmp(&a.value.unwrap_or(0.0)));
}

fn idle_s(process: &ProcessSummary) -> f64 {
    process.longest_idle_s.unwrap_or(0.0)
}

fn is_idle_holder(process: &ProcessSummary, gpu: &GpuSummary) -> bool {
    let idle_s = idle_s(process);
    let present_s = process.metrics.get("mem_used").and_then(|stats| stats.covered_s).unwrap_or(0.0);
    let is_of_job = process.role == "job";
    let share = if is_of_job { SHARE_IN_JOB } else { SHARE };
    let is_long = idle_s >= (share * present_s).clamp(seconds(SHORTEST_US), LONG_S);
    is_long || idle_s > 0.0 && !is_of_job && gpu.was_never_busy()
}

fn of_process(findings: &mut Findings<'_>, gpu: &GpuSummary, process: &ProcessSummary, more: usize) {
    let (held, time) = (bytes(process.idle_bytes as f64), duration(idle_s(process)));
    let mut text = format!("had {held} held idle for {time} by {}.", process.introduction(None));
    if more > 0 {
        text += &format!(" {} did the same.", count(more as u64, "more process"));
    }
    let is_beside_job = findings.summary.job.is_some() && process.role != "job";
    let severity = if is_beside_job { Severity::Note } else { Severity::Warning };
    let device = gpu.partitions.iter().find(|partition| partition.index == process.gpu).unwrap_or(gpu);
    findings.about(device, "idle_holder", severity, &text).value(idle_s(process));
}

/// The input may list no processes.
fn of_gpu(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let is_used_by_job = gpu.job.as_ref().is_some_and(|job| job.used == Some(true));
    let Some(held) = held_in_vain(gpu).filter(|_| gpu.status == "ok" && !is_used_by_job) else { return };
    let time = gpu.activity.covered_s.map(|idle_s| format!(" for {}", duration(idle_s))).unwrap_or_default();
    let text = format!("did no work{time}, though up to {} of its memory was held.", bytes(held));
    findings.about(gpu, "idle_holder", Severity::Warning, &text).value = gpu.activity.covered_s;
}
