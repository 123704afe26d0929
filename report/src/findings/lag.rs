//! The node, GPU or task that stands apart from the rest of a job, and so sets its pace.

use super::list::Findings;
use crate::summary::{GpuSummary, Severity, TaskSummary};
use crate::units::{duration, megahertz, percent};

/// How far utilisation must lie from the others', in points.
const UTILISATION_APART: f64 = 10.0;
/// How far below the others' a busy GPU's clock must lie, as a share.
const CLOCK_APART: f64 = 0.08;
/// Under this utilisation a low clock means only that the GPU rests.
const BUSY_PERCENT: f64 = 50.0;
/// How much later than the others a task must end: as a share of the job, and at least.
const LATE_SHARE: f64 = 0.1;
const MIN_LATE_S: f64 = 2.0;

/// A way in which one GPU can differ from the rest.
struct Measure {
    kind: &'static str,
    of: fn(&GpuSummary) -> Option<f64>,
    is_apart: fn(f64, f64) -> bool,
    spell: fn(f64) -> String,
    words: &'static str,
    advice: &'static str,
}

const SLOW: Measure = Measure {
    kind: "lagging",
    of: |gpu| gpu.activity.sm_clock.filter(|_| gpu.activity.gpu_util.is_none_or(|busy| busy >= BUSY_PERCENT)),
    is_apart: |own, usual| own < usual * (1.0 - CLOCK_APART),
    spell: megahertz,
    words: "lags: its mean clock is",
    advice: "The others may be waiting for it: check its cooling and its power limit.",
};

const STARVED: Measure = Measure {
    kind: "lagging",
    of: |gpu| gpu.activity.gpu_util,
    is_apart: |own, usual| own < usual - UTILISATION_APART,
    spell: percent,
    words: "lags: its mean utilisation is",
    advice: "The others may be waiting for it: check its data and its share of work.",
};

const OVERLOADED: Measure = Measure {
    kind: "busiest",
    of: |gpu| gpu.activity.gpu_util,
    is_apart: |own, usual| own > usual + 2.0 * UTILISATION_APART,
    spell: percent,
    words: "stands out: its mean utilisation is",
    advice: "The others may be waiting for it: check whether it has more of the work.",
};

pub(super) fn find(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    // The GPUs of one machine's log may be doing unrelated things.
    if summary.snapshot || summary.job.is_none() && !findings.has_many_hosts {
        return;
    }
    let whole_us = summary.duration_s.unwrap_or(0.0) * 1e6;
    let takes_part = |gpu: &&GpuSummary| {
        !gpu.is_outside_job()
            && gpu.metrics.max("gpu_util") != Some(0.0)
            && gpu.span.duration_us() as f64 > whole_us / 2.0
    };
    let gpus: Vec<_> = summary.gpus.iter().filter(takes_part).collect();
    let alike: Vec<_> = gpus.iter().copied().filter(|gpu| gpu.name == gpus[0].name).collect();
    let is_found = compare(findings, &alike, &SLOW) | compare(findings, &gpus, &STARVED);
    if !is_found {
        compare(findings, &gpus, &OVERLOADED);
    }
    late_task(findings);
}

/// The upper median, so that of two the lesser is the one that stands apart.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// Names each node whose GPUs all stand apart, and each other GPU that does. Returns whether there was any.
fn compare(findings: &mut Findings<'_>, gpus: &[&GpuSummary], measure: &Measure) -> bool {
    let Some(usual) = median(gpus.iter().filter_map(|gpu| (measure.of)(gpu))) else { return false };
    let words = |own| format!("{} {}, the others' {}.", measure.words, (measure.spell)(own), (measure.spell)(usual));
    let before = findings.list.len();
    for node in gpus.chunk_by(|a, b| a.host == b.host) {
        let apart = |gpu: &GpuSummary| (measure.of)(gpu).filter(|&own| (measure.is_apart)(own, usual));
        let values: Option<Vec<f64>> = node.iter().map(|gpu| apart(gpu)).collect();
        if let (Some(values), Some(host), 2..) = (values, &node[0].host, node.len()) {
            let own = values.iter().sum::<f64>() / values.len() as f64;
            let finding = findings.add(measure.kind, Severity::Warning, &format!("Node {host} {}", words(own)));
            finding.value(own).advice(measure.advice).host = Some(host.clone());
            continue;
        }
        for (gpu, own) in node.iter().filter_map(|gpu| Some((gpu, apart(gpu)?))) {
            findings.about(gpu, measure.kind, Severity::Warning, &words(own)).value(own).advice(measure.advice);
        }
    }
    findings.list.len() > before
}

fn late_task(findings: &mut Findings<'_>) {
    let Some(job) = &findings.summary.job else { return };
    let start_s = |task: &TaskSummary| (task.start_us - job.start_us) as f64 / 1e6;
    let end_s = |task: &TaskSummary| start_s(task) + task.wall_s;
    let Some(last) = job.tasks.iter().max_by(|a, b| end_s(a).total_cmp(&end_s(b))) else { return };
    let Some(usual_s) = median(job.tasks.iter().filter(|task| !std::ptr::eq(*task, last)).map(end_s)) else { return };
    let late_s = end_s(last) - usual_s;
    let ran_together = start_s(last) < usual_s / 2.0;
    if ran_together && late_s > (LATE_SHARE * job.wall_s).max(MIN_LATE_S) {
        let text = format!("The job lags on {}, which ended {} after the rest.", task_name(last), duration(late_s));
        findings.add("lagging_task", Severity::Warning, &text).value(late_s).host.clone_from(&last.host);
    }
}

pub(super) fn task_name(task: &TaskSummary) -> String {
    let name = task.rank.map_or("a task".to_owned(), |rank| format!("rank {rank}"));
    task.host.as_ref().map_or(name.clone(), |host| format!("{name} on {host}"))
}
