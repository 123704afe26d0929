//! What the record itself lacks, and what must be known to read it.

use super::list::Findings;
use crate::summary::{GpuSummary, MAX_PROCESSES, Severity};
use crate::units::{count, duration, energy, number, percent};

/// The counter and the integral should agree within this share, and this many seconds' worth: the counter moves in
/// steps of 100 ms.
const COUNTER_TOLERANCE: f64 = 0.03;
const COUNTER_TOLERANCE_S: f64 = 0.5;

/// Polled power may start or stop up to a second from the job's own ends.
const UNCOVERED_S: f64 = 1.5;

pub(super) fn find(findings: &mut Findings<'_>) {
    losses(findings);
    inputs(findings);
    for gpu in &findings.summary.gpus {
        gaps(findings, gpu);
        uncovered(findings, gpu);
        counter(findings, gpu);
        hardware(findings, gpu);
    }
}

fn losses(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    let thinned = "left out, to keep up with power: the GPU driver was slow to answer";
    let unlisted = format!("left out, being of processes past the first {}", number(MAX_PROCESSES as u64));
    for (kind, severity, lost, noun, how) in [
        ("samples_lost", Severity::Warning, summary.dropped, "sample", "lost to a full buffer"),
        ("marks_lost", Severity::Warning, summary.dropped_marks, "phase mark", "lost to a full buffer"),
        ("ticks_missed", Severity::Note, summary.missed_ticks, "tick", "missed: the sampler could not run in time"),
        ("slow_driver", Severity::Warning, summary.skipped_readings, "reading", thinned),
        ("processes_left_out", Severity::Warning, summary.unlisted_samples, "sample", &unlisted),
    ] {
        if lost > 0 {
            let text = format!("{} {} {how}.", count(lost, noun), if lost == 1 { "was" } else { "were" });
            findings.add(kind, severity, &text).value(lost as f64);
        }
    }
}

fn inputs(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    for input in &summary.inputs {
        let is_recording = input.info.format == "recording";
        let alone = if is_recording { "The recording" } else { "The log" };
        let subject = input.name.as_deref().filter(|_| summary.inputs.len() > 1).unwrap_or(alone);
        if input.cut {
            let text = format!("{subject} is cut short: its recorder was killed, or is still running.");
            findings.add("cut", Severity::Warning, &text).host.clone_from(&input.host);
        }
        let skipped = input.info.skipped;
        let text = match input.info.format {
            _ if skipped == 0 => continue,
            "unreadable" => format!("{subject} could not be read, and is left out."),
            _ => format!(
                "{subject} has {} that could not be read.",
                count(skipped, if is_recording { "chunk" } else { "line" })
            ),
        };
        let severity = if input.info.first_skipped.is_empty() { Severity::Warning } else { Severity::Note };
        findings.add("skipped", severity, &text).value(skipped as f64).host.clone_from(&input.host);
    }
    let has_power = summary.gpus.iter().any(|gpu| gpu.metrics.max("power").is_some());
    if summary.duration_s.is_none() && !summary.snapshot {
        let advice = match has_power {
            true => "For energy and charts, give its spacing, as in --row-period 1s.",
            false => "For charts, give its spacing, as in --row-period 1s.",
        };
        findings.add("no_times", Severity::Note, "The log has no times.").advice(advice);
    }
}

fn gaps(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let record = &gpu.energy;
    let gaps = match record.gaps {
        1 => format!("a gap of {}", duration(record.gap_s)),
        many => format!("{}, of {} in all,", count(many.into(), "gap"), duration(record.gap_s)),
    };
    let text = match record.bridged_j.filter(|_| record.covered_s > 0.0) {
        Some(bridged_j) => {
            format!("lacks some power samples: the driver's counter gave the {} missing.", energy(bridged_j))
        }
        None if record.gaps == 0 => return,
        None if record.covered_s > 0.0 => format!("has {gaps} in its samples, for which no energy is counted."),
        None => format!("has {gaps} in its samples."),
    };
    findings.about(gpu, "gap", Severity::Note, &text).value(record.gap_s);
}

/// Time at either end of the job, which is no gap between samples, as when the driver is slow to start.
fn uncovered(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let Some(job) = gpu.job.as_ref().filter(|_| gpu.status == "ok" && !gpu.is_outside_job()) else { return };
    let record = &gpu.energy;
    if job.uncovered_s - record.gap_s >= UNCOVERED_S && record.covered_s > 0.0 && record.bridged_j.is_none() {
        let text =
            format!("has no power samples for {} of the job, whose energy is too low.", duration(job.uncovered_s));
        findings.about(gpu, "uncovered", Severity::Warning, &text).value(job.uncovered_s);
    }
}

fn counter(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let Some((counter_j, integrated_j)) = gpu.energy.counter_j.zip(gpu.energy.integrated_j) else { return };
    let allowed_j = COUNTER_TOLERANCE * counter_j + COUNTER_TOLERANCE_S * gpu.metrics.max("power").unwrap_or(0.0);
    if (integrated_j - counter_j).abs() > allowed_j {
        let apart = 100.0 * (integrated_j - counter_j).abs() / counter_j;
        let (sampled, counted) = (energy(integrated_j), energy(counter_j));
        let text =
            format!("used {sampled} by its power samples, but {counted} by its counter: {} apart.", percent(apart));
        findings.about(gpu, "energy_disagrees", Severity::Note, &text).percent(apart);
    }
}

fn hardware(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    if let Some(module_j) = gpu.energy.module_j {
        let text = format!("is in a module that used {}, CPU included: not counted here.", energy(module_j));
        findings.about(gpu, "module_energy", Severity::Note, &text).value(module_j);
    }
    if !gpu.partitions.is_empty() {
        let instances = count(gpu.partitions.len() as u64, "MIG instance");
        let text = format!("is split into {instances}; power and energy are the whole GPU's.");
        findings.about(gpu, "partitioned", Severity::Note, &text).value(gpu.partitions.len() as f64);
    }
    if gpu.metrics.get("mem_used").is_some_and(|stats| stats.status == Some("unsupported")) {
        // An AMD card lacks these figures when its kernel is old, not when its memory is the CPU's.
        let text = match findings.summary.inputs.iter().any(|input| input.source.as_deref() == Some("amd")) {
            true => "does not report its memory.",
            false => "reports no memory of its own, as with unified memory.",
        };
        findings.about(gpu, "unified_memory", Severity::Note, text);
    }
}
