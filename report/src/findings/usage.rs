//! How well each GPU was used.

use super::coverage::scope;
use super::holders::held_in_vain;
use super::list::Findings;
use super::{causes, memory};
use crate::summary::{GpuSummary, Severity};
use crate::units::{percent, watts};
use crate::words::ThrottleCause;

/// Utilisation is a mean over up to a second, so a shorter run cannot be judged by it.
const SHORTEST_JUDGED_S: f64 = 2.0;
const IDLE: Thresholds = Thresholds { note: 10.0, warning: 25.0 };
/// A GPU that works hard is meant to reach its power cap, so that is never a warning.
const CEILING: Thresholds = Thresholds { note: 1.0, warning: f64::INFINITY };
const THERMAL: Thresholds = Thresholds { note: 0.0, warning: 1.0 };
const LOW_UTILISATION_PERCENT: f64 = 30.0;

/// The percentages from which something is worth a note, and a warning.
struct Thresholds {
    note: f64,
    warning: f64,
}

impl Thresholds {
    fn severity(&self, percent: f64) -> Option<Severity> {
        (percent >= self.note).then_some(if percent >= self.warning { Severity::Warning } else { Severity::Note })
    }
}

pub(super) fn find(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    let length_s = summary.job.as_ref().map(|job| job.wall_s).or(summary.duration_s);
    let is_judged = !summary.snapshot && (summary.job.is_none() || length_s >= Some(SHORTEST_JUDGED_S));
    for gpu in &summary.gpus {
        if gpu.is_outside_job() {
            // That a job used no GPU at all is a finding of its own. A GPU that it was never given is no waste of its.
            if summary.job.as_ref().is_some_and(|job| job.gpus_used > Some(0) && !job.is_unallocated) {
                let advice = "Ask for fewer GPUs, or spread the work.";
                findings.about(gpu, "unused", Severity::Warning, "was never used by the job.").advice(advice);
            }
            continue;
        }
        if is_judged && gpu.status == "ok" {
            causes::find(findings, gpu);
            idleness(findings, gpu);
            inside(findings, gpu);
        }
        if !summary.snapshot {
            throttling(findings, gpu);
        }
        std::iter::once(gpu).chain(&gpu.partitions).for_each(|part| memory::find_nearly_full(findings, part));
    }
}

fn idleness(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let has_job = gpu.job.as_ref().is_some_and(|job| job.used == Some(true));
    if gpu.was_never_busy() && !has_job {
        // One whose memory was held has an idle holder instead.
        if held_in_vain(gpu).is_none() {
            let text = if findings.summary.is_windowed { "was not used in this span." } else { "was never used." };
            findings.about(gpu, "unused", Severity::Warning, text);
        }
        return;
    }
    let Some((idle, mean)) = gpu.activity.idle_percent.zip(gpu.activity.gpu_util) else { return };
    let unexplained = gpu.idle_time().map_or(100.0, causes::unexplained_percent);
    let is_explained = unexplained < IDLE.note;
    if IDLE.severity(idle).is_some() {
        let severity = IDLE.severity(idle.min(unexplained)).unwrap_or(Severity::Note);
        let text = format!("was idle for {} of {}.", percent(idle), scope(findings, gpu, gpu.activity.covered_s));
        let advice = match &findings.summary.job {
            Some(job) if job.tasks.iter().any(|task| task.metrics.get("job_cpu").is_some()) => {
                "The job's CPU and IO do not show why. A profiler's trace would."
            }
            _ => "To learn why, record the job with `gpulse run`, which follows its CPU and IO.",
        };
        findings.about(gpu, "idle", severity, &text).percent(idle).advice(advice).superseded_if(is_explained);
    }
    let while_busy = mean * 100.0 / (100.0 - idle);
    if idle < 50.0 && while_busy < LOW_UTILISATION_PERCENT {
        let text = format!("had a utilisation of only {} while it was in use.", percent(while_busy));
        let advice = "It waits between kernels: try larger batches, or faster loading of data.";
        let finding = findings.about(gpu, "low_utilisation", Severity::Warning, &text);
        finding.percent(while_busy).advice(advice).superseded_if(is_explained);
    }
}

/// What the SMs did while some kernel was running, which utilisation alone does not tell.
fn inside(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let activity = &gpu.activity;
    let Some((busy, sm_activity)) = activity.gpu_util.filter(|&busy| busy >= 10.0).zip(activity.sm_activity) else {
        return;
    };
    let while_busy = |share: f64| (100.0 * share / busy).min(100.0);
    let (sms, tensor) = (while_busy(sm_activity), activity.tensor_activity.map(while_busy));
    let bandwidth = activity.dram_activity.map(while_busy).filter(|&share| share >= 50.0);
    let (has_few_sms, has_no_tensor) = (sms < 50.0, tensor.is_some_and(|share| share < 1.0));
    let advice = match (has_few_sms, bandwidth, has_no_tensor) {
        (true, ..) => "Its kernels are too small to fill it: try larger batches.",
        (_, Some(_), true) => "Memory bandwidth is the limit: try fusing kernels, or smaller types.",
        (.., true) => "If the work is matrix products, try bf16, fp16 or tf32.",
        _ => return,
    };
    let tensor = tensor.map_or(String::new(), |share| match has_no_tensor {
        true => ", and no tensor cores".to_owned(),
        false => format!(", and tensor cores for {} of that time", percent(share)),
    });
    let but = if has_few_sms { "but " } else { "" };
    let text = format!("was busy {} of the time, {but}with {} of the SMs{tensor}.", percent(busy), percent(sms));
    let severity = if has_few_sms { Severity::Warning } else { Severity::Note };
    findings.about(gpu, "sm_activity", severity, &text).percent(sms).advice(advice);
}

fn throttling(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    for cause in ThrottleCause::ALL {
        let Some(&share) = gpu.activity.throttled_percent.get(cause.name) else { continue };
        let (severity, limit, advice) = match cause.name {
            "power_cap" => (CEILING.severity(share), gpu.metrics.max("power_limit"), None),
            "thermal" => (THERMAL.severity(share), None, Some("Check its cooling.")),
            // These are a healthy card's own ceilings.
            "board_limit" | "reliability" => (CEILING.severity(share), None, None),
            _ => (Some(Severity::Warning), None, Some("Check its power cables, the power supply and its cooling.")),
        };
        let Some(severity) = severity else { continue };
        let limit = limit.map(|limit| format!(" ({})", watts(limit))).unwrap_or_default();
        let scope = scope(findings, gpu, gpu.activity.throttle_covered_s);
        let text = format!("was held back by {}{limit} for {} of {scope}.", cause.words, percent(share));
        findings.about(gpu, cause.name, severity, &text).percent(share).advice = advice;
    }
}
