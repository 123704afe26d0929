//! The times that a GPU's figures leave out, or that its input gave twice.

use super::list::Findings;
use crate::summary::{GpuSummary, Severity};
use crate::units::{count, duration, energy};

/// Polled values may start or stop up to a second from the job's own ends.
const UNCOVERED_S: f64 = 1.5;
/// With more of the time missing than this share, a figure no longer stands for the whole.
const MUCH: f64 = 0.05;

pub(super) fn find(findings: &mut Findings<'_>) {
    for gpu in &findings.summary.gpus {
        gaps(findings, gpu);
        if gpu.status == "ok" && !gpu.is_outside_job() {
            uncovered(findings, gpu);
            partial(findings, gpu);
        }
        repeated(findings, gpu);
    }
}

/// What a share of time is a share of, for a series that was known for `covered_s`.
pub(super) fn scope(findings: &Findings<'_>, gpu: &GpuSummary, covered_s: Option<f64>) -> String {
    match covered_s.filter(|&covered_s| is_much_less(covered_s, gpu.followed_s())) {
        Some(covered_s) => format!("the {} for which that is known", duration(covered_s)),
        None => findings.summary.scope().to_owned(),
    }
}

fn is_much_less(part_s: f64, whole_s: f64) -> bool {
    whole_s - part_s > (MUCH * whole_s).max(UNCOVERED_S)
}

/// The time that a GPU's figures are taken to be of. That is the inputs', if its own rows cover much less.
fn expected_s(gpu: &GpuSummary) -> f64 {
    if gpu.job.is_none() && is_much_less(gpu.followed_s(), gpu.inputs_s) { gpu.inputs_s } else { gpu.followed_s() }
}

/// For how much of that time it has no power samples.
fn unsampled_s(gpu: &GpuSummary) -> f64 {
    gpu.job.as_ref().map_or(expected_s(gpu) - gpu.energy.covered_s, |job| job.uncovered_s)
}

fn gaps(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let record = &gpu.energy;
    let bridged_j = record.bridged_j.filter(|_| record.covered_s > 0.0);
    let missing_s = record.gap_s - bridged_j.map_or(0.0, |_| record.bridged_s);
    let gaps = match record.gaps {
        0 => return,
        1 => format!("a gap of {}", duration(record.gap_s)),
        many => format!("{}, of {} in all,", count(many.into(), "gap"), duration(record.gap_s)),
    };
    let text = match bridged_j.map(energy) {
        Some(bridged) if missing_s < 0.0005 => {
            format!("lacks some power samples: the driver's counter gave the {bridged} missing.")
        }
        Some(bridged) => format!(
            "has {gaps} in its samples. The driver's counter gave {bridged} for {}, and no energy is counted for the other {}.",
            duration(record.bridged_s),
            duration(missing_s)
        ),
        None if gpu.energy_j.is_some() => format!("has {gaps} in its samples, for which no energy is counted."),
        None => format!("has {gaps} in its samples."),
    };
    let is_much = is_much_less(gpu.followed_s() - missing_s, gpu.followed_s());
    findings.about(gpu, "gap", if is_much { Severity::Warning } else { Severity::Note }, &text).value(record.gap_s);
}

/// Time at either end, which is no gap between samples, as when the driver is slow to start. It is all the time for a GPU
/// that has no power while others have.
fn uncovered(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let record = &gpu.energy;
    let unsampled_s = unsampled_s(gpu);
    let whose = if gpu.job.is_some() { "the job" } else { findings.summary.scope() };
    let is_left_out = gpu.energy_j.is_none() && findings.summary.energy_j.is_some();
    if unsampled_s - record.gap_s >= UNCOVERED_S && (record.covered_s > 0.0 || is_left_out) {
        let missing_s = unsampled_s - record.bridged_s;
        let text = format!("has no power samples for {} of {whose}, whose energy is too low.", duration(missing_s));
        findings.about(gpu, "uncovered", Severity::Warning, &text).value(missing_s);
    }
}

/// Utilisation that covers less than power does. Its buffer is read less often, so a cut recording has less of it.
fn partial(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let Some(covered_s) = gpu.activity.covered_s.filter(|&covered_s| covered_s > 0.0) else { return };
    let reported_s = if gpu.energy.covered_s > 0.0 { unsampled_s(gpu) } else { gpu.energy.gap_s };
    if is_much_less(covered_s + reported_s, expected_s(gpu)) {
        let (known, whole) = (duration(covered_s), duration(expected_s(gpu)));
        let text = format!("has its utilisation for only {known} of {whole}, and its mean is over that time.");
        findings.about(gpu, "partial", Severity::Warning, &text).value(covered_s);
    }
}

fn repeated(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    if gpu.repeated_s > 0.0 {
        let text =
            format!("has {} given twice, because time runs back: each instant counts once.", duration(gpu.repeated_s));
        let advice =
            "If this joins two machines' logs, keep each in its own file. If the clock was set back, time is lost.";
        findings.about(gpu, "time_repeats", Severity::Warning, &text).value(gpu.repeated_s).advice(advice);
    }
}
