//! Values that cannot be true.

use std::collections::HashSet;

use gpulse_core::Unit;

use super::list::Findings;
use crate::summary::{GpuSummary, Implausible, Metrics, Severity, Summary};
use crate::units::{count, quantity};

const ADVICE: &str = "The figures include these values. Check the column's name and its unit.";

pub(super) fn find(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    for gpu in summary.gpus.iter().flat_map(|gpu| std::iter::once(gpu).chain(&gpu.partitions)) {
        for (name, unit, implausible) in implausible_in(&gpu.metrics) {
            add(findings, gpu, &column(summary, name), unit, implausible);
        }
        if let Some(implausible) = gpu.energy.implausible_counter {
            add(findings, gpu, "its energy counter", Unit::Watts, Implausible { likely_unit: None, ..implausible });
        }
    }
    // A wrong unit is wrong for every process, so one stands for them all.
    let mut named = HashSet::new();
    for process in summary.processes.iter().chain(&summary.other_processes) {
        for (name, unit, implausible) in implausible_in(&process.metrics).filter(|(name, ..)| named.insert(*name)) {
            let what = format!("the {name} of pid {}", process.pid);
            add(findings, &summary.gpus[process.position], &what, unit, implausible);
        }
    }
}

fn implausible_in(metrics: &Metrics) -> impl Iterator<Item = (&str, Unit, Implausible)> {
    metrics.iter().filter_map(|(name, stats)| Some((name, stats.unit?, stats.implausible?)))
}

/// A metric, by the name of the column that it was read from if that is known.
fn column(summary: &Summary, metric: &str) -> String {
    let mut columns = summary.inputs.iter().flat_map(|input| &input.info.columns);
    match columns.find(|column| column.read_as == Some(metric)) {
        Some(column) if column.name != metric => format!("{metric} (the column {})", column.name),
        _ => metric.to_owned(),
    }
}

fn add(findings: &mut Findings<'_>, gpu: &GpuSummary, what: &str, unit: Unit, implausible: Implausible) {
    let Implausible { samples, worst, likely_unit } = implausible;
    let hint = likely_unit.map(|unit| format!(" It may be in {unit}.")).unwrap_or_default();
    let text = format!(
        "has {} that cannot be true: {what} reaches {}.{hint}",
        count(samples, "sample"),
        quantity(worst, unit)
    );
    findings.about(gpu, "implausible", Severity::Warning, &text).value(samples as f64).advice(ADVICE);
}
