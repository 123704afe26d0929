//! Whose the figures are.

use super::list::Findings;
use crate::summary::{GpuSummary, ProcessSummary, Severity};
use crate::units::{bytes, count, percent};

const CONTAINER_ADVICE: &str = "With Docker, --pid=host lets the job's processes be told apart.";

pub(super) fn find(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    let Some(job) = &summary.job else { return };
    if job.has_separate_runs {
        let text = format!("The files hold {} separate runs, which are added up as one job.", job.tasks.len());
        let advice = "To see them side by side, use gpulse compare.";
        findings.add("separate_runs", Severity::Warning, &text).value(job.tasks.len() as f64).advice(advice);
    }
    if let Some(reason) = job.cannot_attribute {
        let text = format!("The report cannot attribute use to the job: {reason}.");
        let finding = findings.add("cannot_attribute", Severity::Note, &text);
        if reason.contains("container") {
            finding.advice(CONTAINER_ADVICE);
        }
    }
    let is_in_doubt = |gpu: &&GpuSummary| gpu.status == "ok" && gpu.job.as_ref().is_some_and(|job| job.used.is_none());
    for gpu in summary.gpus.iter().filter(is_in_doubt).filter(|_| job.cannot_attribute.is_none()) {
        let text = "could not have its processes listed in time, so its energy counts as the job's.";
        findings.about(gpu, "cannot_attribute", Severity::Warning, text);
    }
    if summary.hides_sm_use() {
        let text =
            "The report cannot attribute SM use to the job: the driver gives it under other pids, as in a container.";
        findings.add("cannot_attribute", Severity::Note, text).advice(CONTAINER_ADVICE);
    }
    if job.gpus_used == Some(0) && !summary.has_other_gpus() {
        let advice = "Check the program's build, and what CUDA_VISIBLE_DEVICES allows.";
        findings.add("no_gpu_used", Severity::Warning, "The job never used a GPU.").value(0.0).advice(advice);
    }
    let present: Vec<_> = summary.other_processes.iter().filter(|process| process.was_present_in_job).collect();
    for others in present.chunk_by(|a, b| a.position == b.position) {
        let gpu = &summary.gpus[others[0].position];
        if gpu.job.as_ref().is_some_and(|job| job.used == Some(true)) {
            shared(findings, gpu, others);
        }
    }
    let failed: Vec<_> = job.tasks.iter().filter(|task| task.exit_code.is_some_and(|code| code != 0)).collect();
    let earliest = failed.iter().min_by_key(|task| task.start_us.saturating_add((task.wall_s * 1e6) as i64));
    if let Some(task) = earliest.filter(|_| job.tasks.len() > 1) {
        let (name, code) = (super::lag::task_name(task), task.exit_code.unwrap_or_default());
        let text = format!(
            "{} of {} tasks failed; the first was {name}, with exit code {code}.",
            failed.len(),
            job.tasks.len()
        );
        findings.add("task_failed", Severity::Warning, &text).value(failed.len() as f64).host.clone_from(&task.host);
    }
}

fn shared(findings: &mut Findings<'_>, gpu: &GpuSummary, others: &[&ProcessSummary]) {
    let memory = |process: &ProcessSummary| process.metrics.max("mem_used");
    let Some(largest) = others.iter().max_by_key(|process| memory(process).map(|peak| peak as i64)) else { return };
    let who = largest.introduction(memory(largest).map(bytes));
    let text = match others.len() {
        1 => format!("was shared with another process: {who}."),
        many => format!("was shared with {}, such as {who}.", count(many as u64, "other process")),
    };
    let sm_share = gpu.job.as_ref().and_then(|job| job.sm_share_percent);
    let text = sm_share.map_or(text.clone(), |share| format!("{text} The job had {} of its SM use.", percent(share)));
    let severity = if sm_share.is_some_and(|share| share < 95.0) { Severity::Warning } else { Severity::Note };
    let advice = "The GPU's own figures include what is not the job's.";
    findings.about(gpu, "shared", severity, &text).value(others.len() as f64).advice(advice);
}
