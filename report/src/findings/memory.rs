//! Memory that was nearly full, or that the job ran out of.

use gpulse_core::{SECOND, Time};

use super::list::Findings;
use crate::page::{listed, shorten};
use crate::summary::{GpuSummary, JobSummary, Severity};
use crate::units::{bytes, percent};

const NEARLY_FULL_PERCENT: f64 = 90.0;
/// Any job's memory rises as it starts, so a rise to less than this says nothing of why it failed.
const RISEN_PERCENT: f64 = 25.0;
/// A failed job may take this long to end, if a launcher must first stop its other ranks. A rise must be more recent.
const LONGEST_EXIT_US: i64 = 30 * SECOND;
const LATEST_RISE_US: i64 = 4 * SECOND;
/// The exit codes of a job that someone ended, by SIGHUP, SIGINT or SIGTERM.
const CANCELLED: [i32; 3] = [129, 130, 143];

/// This comes first among the warnings.
pub(super) fn find_out_of_memory(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    for gpu in summary.gpus.iter().filter(|gpu| !gpu.is_outside_job()) {
        let Some((state, job)) = summary.job.as_ref().and_then(|job| Some((state_at_failure(job, gpu)?, job))) else {
            continue;
        };
        let Some((figures, share)) = peak(gpu) else { continue };
        let phase = gpu.memory_peak.as_ref().and_then(|peak| peak.phase.as_ref());
        let details = listed([Some(figures), phase.map(|phase| format!("in the phase {}", shorten(phase, 30)))]);
        let code = job.exit_code.unwrap_or_default();
        let text = format!("had its memory {state} when the job failed with exit code {code}: {details}.");
        let advice = "It has probably run out: try smaller batches, and look for tensors that are kept.";
        findings.about(gpu, "out_of_memory", Severity::Warning, &text).percent(share).advice(advice);
    }
}

pub(super) fn find_nearly_full(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    if let Some((figures, share)) = peak(gpu).filter(|&(_, share)| share >= NEARLY_FULL_PERCENT) {
        let has_run_out = findings.summary.job.as_ref().is_some_and(|job| state_at_failure(job, gpu).is_some());
        let text = format!("had its memory nearly full: {figures}.");
        findings.about(gpu, "memory_nearly_full", Severity::Warning, &text).percent(share).superseded_if(has_run_out);
    }
}

/// In words, and as a percentage.
fn peak(gpu: &GpuSummary) -> Option<(String, f64)> {
    let (peak, total) = gpu.metrics.max("mem_used").zip(gpu.mem_total())?;
    let share = 100.0 * peak / total;
    Some((format!("{} of {} ({})", bytes(peak), bytes(total), percent(share)), share))
}

/// What was wrong with the GPU's memory when the job failed, if it did and anything was.
fn state_at_failure(job: &JobSummary, gpu: &GpuSummary) -> Option<&'static str> {
    job.exit_code.filter(|code| *code != 0 && !CANCELLED.contains(code))?;
    let ((_, share), memory) = (peak(gpu)?, gpu.memory_peak.as_ref()?);
    let end = Time::from_us(job.start_us).plus((job.wall_s * 1e6) as i64);
    if share >= NEARLY_FULL_PERCENT && end.since(memory.high_at) <= LONGEST_EXIT_US {
        Some("full")
    } else {
        (share >= RISEN_PERCENT && end.since(memory.rose_at?) <= LATEST_RISE_US).then_some("still rising")
    }
}
