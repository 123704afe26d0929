//! What the record itself lacks, and what must be known to read it.

use super::list::Findings;
use crate::export::STEP_ENERGY;
use crate::summary::{GpuSummary, MAX_PROCESSES, Severity};
use crate::units::{count, energy, number, percent};

/// The counter and the integral should agree within this share, and this many seconds' worth: the counter moves in
/// steps of 100 ms.
const COUNTER_TOLERANCE: f64 = 0.03;
const COUNTER_TOLERANCE_S: f64 = 0.5;

pub(super) fn find(findings: &mut Findings<'_>) {
    losses(findings);
    inputs(findings);
    machines(findings);
    for gpu in &findings.summary.gpus {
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

fn machines(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    for (is_one_machine, verdict, advice) in [
        (true, "one machine", "If they are of different machines, give --machines separate."),
        (false, "different machines, so their energies add up", "If they are of one machine, give --machines one."),
    ] {
        let mut alike = summary.assumptions.iter().filter(|assumption| assumption.is_one_machine == is_one_machine);
        let Some(first) = alike.next() else { continue };
        let [a, b] = first.inputs.map(|input| summary.inputs[input].name.as_deref().unwrap_or("an input"));
        let more = alike.count() as u64;
        let sequel = if more > 0 { format!(" So were {}.", count(more, "more pair")) } else { String::new() };
        let text = format!("{a} and {b} do not say whose GPUs they hold, and were taken to be of {verdict}.{sequel}");
        findings.add("machines_assumed", Severity::Note, &text).value((more + 1) as f64).advice(advice);
    }
}

fn inputs(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    if summary.has_too_many_columns {
        findings.add(
            "columns_left_out",
            Severity::Warning,
            "The input has too many columns of its own: some are left out.",
        );
    }
    if summary.gpus.iter().any(|gpu| gpu.metrics.get(STEP_ENERGY.name).is_some()) {
        let text = "The input has been resampled, so its figures are only approximate.";
        findings.add("resampled", Severity::Warning, text).advice("The sum of step_energy_j is the exact energy.");
    }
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
        let finding = findings.add("skipped", severity, &text).value(skipped as f64);
        finding.host.clone_from(&input.host);
        finding.advice =
            is_recording.then_some("Each held about a second, whose figures come from the samples around it.");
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
