//! What the report is of, and the job's own figures.

use std::collections::BTreeSet;

use crate::page::{Page, WIDTH, listed, shorten};
use crate::summary::{InputSummary, JobSummary, Summary};
use crate::units::{
    bytes, count, date_and_time, duration, energy, energy_and_watt_hours, local_time, percent, ranges, watts,
};

pub(super) const REPLAY: &str = "REPLAY of an earlier recording: these figures are not from a live GPU.";
const CANNOT_ATTRIBUTE: &str = "cannot attribute";

pub(super) fn write(page: &mut Page, summary: &Summary, is_brief: bool) {
    if summary.replay {
        page.line(REPLAY);
        page.section();
    }
    page.line(&shorten(&title(summary), WIDTH));
    let label = match (summary.snapshot, summary.is_windowed) {
        (true, _) => "Snapshot",
        (_, true) => "Only from",
        _ => "Recorded",
    };
    if !is_brief || summary.is_windowed || summary.job.is_none() {
        page.row(label, &when(summary));
    }
    page.row("Outside job", &summary.job.as_ref().and_then(|job| margins(summary, job)).unwrap_or_default());
    if !is_brief {
        page.row("Source", &source(summary));
    }
    if summary.has_other_gpus() {
        let indices: BTreeSet<_> = summary.gpus.iter().map(|gpu| gpu.index).collect();
        page.row("Only GPUs", &ranges(indices.into_iter().collect()));
    }
    match &summary.job {
        Some(job) => job_rows(page, summary, job, is_brief),
        None if summary.gpus.len() > 1 => {
            let known = summary.gpus.iter().filter(|gpu| gpu.energy_j.is_some()).count();
            let some = if known < summary.gpus.len() { format!("{known} of ") } else { String::new() };
            let gpus = count(summary.gpus.len() as u64, "GPU");
            let total = |joules| format!("{} on {some}{gpus}", energy_and_watt_hours(joules));
            page.row("Energy", &summary.energy_j.map(total).unwrap_or_default());
        }
        None => {}
    }
    if summary.gpus.is_empty() {
        page.row("GPUs", "none recorded");
    }
}

fn title(summary: &Summary) -> String {
    match (&summary.job, summary.inputs.as_slice()) {
        (Some(job), _) => {
            let tasks = (job.tasks.len() > 1).then(|| format!(" of {}", count(job.tasks.len() as u64, "task")));
            let colon = if job.command.is_empty() { "" } else { ": " };
            let name = job.name.as_ref().map(|name| format!(" {}", shorten(name, 30)));
            format!("Job{}{}{colon}{}", name.unwrap_or_default(), tasks.unwrap_or_default(), job.command)
        }
        (None, [InputSummary { name: Some(name), .. }]) => name.clone(),
        (None, [] | [_]) => "Recording".to_owned(),
        (None, inputs) => count(inputs.len() as u64, "file"),
    }
}

fn when(summary: &Summary) -> String {
    let start = summary.earliest_us.and_then(|start_us| local_time(start_us, summary.utc_offset_s)).map(date_and_time);
    let length = summary.duration_s.filter(|_| !summary.snapshot).map(duration);
    let samples = summary.gpus.iter().flat_map(|gpu| gpu.metrics.iter()).map(|(_, stats)| stats.count).max();
    let untimed =
        samples.filter(|_| summary.duration_s.is_none() && !summary.snapshot).map(|most| count(most, "sample"));
    let undated = (start.is_none() && summary.snapshot).then(|| "of one moment, with no date".to_owned());
    listed([start, undated, length.map(|length| format!("for {length}")), untimed])
}

/// What was recorded before and after the job, if that is enough to show.
fn margins(summary: &Summary, job: &JobSummary) -> Option<String> {
    let lead_s = job.start_us.saturating_sub(summary.start_us?) as f64 / 1e6;
    let margin = |seconds, name| (seconds >= 0.5).then(|| format!("{} {name}", duration(seconds)));
    let margins = listed([margin(lead_s, "before"), margin(summary.duration_s? - lead_s - job.wall_s, "after")]);
    (!margins.is_empty()).then(|| format!("{margins}: in each GPU's figures only"))
}

/// The different values of a field among the inputs.
fn distinct<'a>(summary: &'a Summary, field: fn(&'a InputSummary) -> Option<&'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::HashSet::new();
    summary.inputs.iter().filter_map(field).filter(|value| seen.insert(*value)).collect()
}

fn source(summary: &Summary) -> String {
    let few = |values: &[&str]| (!values.is_empty()).then(|| shorten(&values.join(" and "), 40));
    let sources = distinct(summary, |input| input.info.format_title.or(input.source.as_deref()));
    let hosts = match distinct(summary, |input| input.host.as_deref()).as_slice() {
        [] => None,
        [host] => Some(format!("on {host}")),
        many => Some(format!("on {}", count(many.len() as u64, "node"))),
    };
    let drivers = few(&distinct(summary, |input| input.driver.as_deref())).map(|drivers| format!("driver {drivers}"));
    let id = summary.job.as_ref().and_then(|job| job.id.as_ref()).map(|id| format!("job {id}"));
    if summary.gpus.is_empty() { String::new() } else { listed([few(&sources), drivers, hosts, id]) }
}

fn job_rows(page: &mut Page, summary: &Summary, job: &JobSummary, is_brief: bool) {
    let end = job.exit_code.map(|code| format!("exit code {code}"));
    let cpu = job.cpu_s.map(|cpu_s| format!("CPU {}", duration(cpu_s)));
    let rss = job.peak_rss.map(|peak| format!("peak RSS {}", bytes(peak as f64)));
    page.row("Ran", &listed([Some(format!("wall {}", duration(job.wall_s))), cpu, rss, end]));
    if summary.gpus.is_empty() {
        return;
    }
    let used = job.gpus_used.map(|used| format!("{used} of {}", summary.gpus.len()));
    if !is_brief || used.as_deref() != Some("1 of 1") {
        page.row("GPUs used", used.as_deref().unwrap_or(CANNOT_ATTRIBUTE));
    }
    if job.gpus_used == Some(0) {
        return;
    }
    if let Some(joules) = job.energy_j {
        let mean = job.mean_w.map(|mean_w| format!("{} on average", watts(mean_w)));
        let scope = job.cannot_attribute.map(|_| "on all recorded GPUs".to_owned());
        page.row("Energy", &listed([Some(energy_and_watt_hours(joules)), mean, scope]));
    }
    let says_little = |own_j: f64| is_brief && job.energy_j.map(energy) == Some(energy(own_j));
    if let Some(own_j) = job.estimated_energy_share_j.filter(|&own_j| !says_little(own_j)) {
        page.row("Job's share", &format!("about {}: an estimate, by its share of SM use", energy(own_j)));
    }
    let summed = |peak: Option<f64>, mean: Option<f64>, spell: fn(f64) -> String| match job.cannot_attribute {
        Some(_) => CANNOT_ATTRIBUTE.to_owned(),
        None => listed([
            peak.map(|peak| format!("peak {}", spell(peak))),
            mean.map(|mean| format!("mean {} over {}", spell(mean), summary.scope())),
        ]),
    };
    page.row("GPU memory", &summed(job.peak_mem_used.map(|peak| peak as f64), job.mean_mem_used, bytes));
    if is_brief {
        return;
    }
    if summary.hides_sm_use() {
        return page.row("SM use", CANNOT_ATTRIBUTE);
    }
    let sm_use = summed(job.peak_sm_util, job.mean_sm_util, percent);
    let is_summed = job.gpus_used > Some(1) && !sm_use.is_empty();
    page.row("SM use", &if is_summed { format!("{sm_use}, where one GPU is 100%") } else { sm_use });
}
