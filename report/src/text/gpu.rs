//! One GPU as a block of charts.

use gpulse_core::{Kind, Metric};

use super::chart;
use crate::numbers::seconds;
use crate::page::{Page, listed, shorten};
use crate::summary::{Chart, GpuSummary, IdleTime, LONG_INPUT_US, Stats, Summary, TaskSummary};
use crate::units::{
    byte_rate, bytes, celsius, date_and_time, duration, energy, energy_and_watt_hours, local_time, percent, quantity,
    watts,
};

/// Metrics that have a row of their own or a finding, or that say what the GPU is and not what it did.
const NOT_AMONG_MEANS: [&str; 8] =
    ["gpu_util", "power", "power_limit", "temperature", "pstate", "mem_clock", "mem_used", "mem_free"];
const MAX_MEANS: usize = 5;

/// People take `mem_util` for how full the memory is, so it is called busy time.
const WORDS: [(&str, &str); 9] = [
    ("mem_util", "memory busy"),
    ("mem_used", "memory used"),
    ("mem_free", "memory free"),
    ("mem_temperature", "memory at"),
    ("sm_clock", "SM clock"),
    ("mem_clock", "memory clock"),
    ("graphics_clock", "graphics clock"),
    ("enc_util", "encoder"),
    ("dec_util", "decoder"),
];

const INSIDE: [(&str, &str); 8] = [
    ("sm_activity", "SMs"),
    ("sm_occupancy", "occupancy"),
    ("tensor_activity", "tensor cores"),
    ("dram_activity", "DRAM"),
    ("pcie_tx", "PCIe out"),
    ("pcie_rx", "PCIe in"),
    ("nvlink_tx", "NVLink out"),
    ("nvlink_rx", "NVLink in"),
];

pub(super) fn write(page: &mut Page, summary: &Summary, gpu: &GpuSummary, is_brief: bool) {
    if gpu.metrics.0.is_empty() && gpu.name.is_none() && gpu.partitions.is_empty() {
        return;
    }
    page.section();
    let host = gpu.host.as_ref().filter(|_| summary.has_many_hosts()).map(|host| format!(" on {host}"));
    let status = (gpu.status != "ok").then(|| gpu.status.to_uppercase());
    let about = listed([Some(model(gpu)).filter(|model| !model.is_empty()), status]);
    let colon = if about.is_empty() { "" } else { ": " };
    page.paragraph("", &format!("GPU {}{}{colon}{about}", gpu.index, host.unwrap_or_default()), ", ");

    let figures = |name, spell: fn(f64) -> String| {
        let stats = gpu.metrics.get(name)?;
        let known = stats.mean.zip(stats.max).map(|(mean, peak)| format!("mean {}, peak {}", spell(mean), spell(peak)));
        known.or_else(|| absence(stats))
    };
    let memory_figures =
        peak_memory(gpu).map(|peak| format!("peak {peak}")).or_else(|| absence(gpu.metrics.get("mem_used")?));
    let mut rows = vec![
        ("Utilisation", chart::utilisation(gpu, 1), figures("gpu_util", percent)),
        ("Memory", chart::memory(gpu), memory_figures),
        ("Power", chart::power(gpu, 1), figures("power", watts)),
    ];
    rows.extend((!is_brief).then(|| ("Temperature", chart::temperature(gpu), figures("temperature", celsius))));
    if let Some([task]) = summary.job.as_ref().map(|job| job.tasks.as_slice()) {
        rows.extend(host_rows(task).into_iter().take(if is_brief { 1 } else { usize::MAX }));
    }
    for (label, chart, figures) in &rows {
        let chart = chart.as_ref().map(|chart| format!("{chart}  ")).unwrap_or_default();
        if let Some(figures) = figures {
            page.line(&format!("  {label:13}{chart}{figures}"));
        }
    }
    if let Some(length_s) = summary.duration_s.filter(|_| rows.iter().any(|(_, chart, _)| chart.is_some())) {
        page.row("", &chart::axis(summary, length_s));
    }
    // The job's own row has the energy of its only GPU.
    if !is_brief || summary.job.as_ref().is_none_or(|job| job.gpus_used != Some(1)) {
        page.row("Energy", &energy_figures(gpu));
    }
    page.row("No kernel", &gpu.idle_time().map(|idle| idle_figures(idle, is_brief)).unwrap_or_default());
    page.row("Memory peak", &when_memory_peaked(summary, gpu).unwrap_or_default());
    if !is_brief {
        let inside = INSIDE.map(|(name, words)| Some(format!("{words} {}", mean(gpu.metrics.get(name)?)?)));
        page.row("Activity", &listed(inside));
        page.row("Other means", &other_means(gpu));
    }
    for partition in &gpu.partitions {
        let peak = peak_memory(partition).map(|peak| format!("peak {peak}"));
        page.row(&format!("Instance {}", partition.index), &listed([partition.name.clone(), peak]));
    }
}

/// A label, a chart and figures for the job's own CPU, reading and writing.
fn host_rows(task: &TaskSummary) -> [(&'static str, Option<String>, Option<String>); 3] {
    let row = |label, name, steps: &Chart, least_top: f64, spell: fn(f64) -> String| {
        let (mean, peak) = (task.metrics.mean(name), task.metrics.max(name));
        let figures = mean.zip(peak).map(|(mean, peak)| format!("mean {}, peak {}", spell(mean), spell(peak)));
        (label, peak.and_then(|peak| chart::draw(steps, 1, 0.0..peak.max(least_top))), figures)
    };
    let rate = |bytes_per_second| byte_rate(bytes_per_second).replace(' ', "");
    [
        row("Job's CPU", "job_cpu", &task.cpu_chart, 100.0, |cpu| format!("{cpu:.0}%")),
        row("Job reads", "job_read", &task.io_charts[0], 1e7, rate),
        row("Job writes", "job_write", &task.io_charts[1], 1e7, rate),
    ]
}

/// The time in which no kernel ran, and its causes. The brief form has the greatest of them.
fn idle_figures(idle: &IdleTime, is_brief: bool) -> String {
    let cost = |seconds, joules: Option<f64>| match joules {
        Some(joules) => format!("{} ({})", duration(seconds), energy(joules)),
        None => duration(seconds),
    };
    let causes = idle.causes.iter().filter(|share| share.seconds >= 0.05).take(if is_brief { 2 } else { usize::MAX });
    let causes = causes.map(|share| (share.cause.words(), cost(share.seconds, share.energy_j.filter(|_| !is_brief))));
    match listed(causes.map(|(cause, cost)| Some(format!("{cause} {cost}")))) {
        causes if causes.is_empty() => causes,
        causes => format!("{}: {causes}", cost(idle.seconds, idle.energy_j)),
    }
}

/// `None` if memory never changed.
fn when_memory_peaked(summary: &Summary, gpu: &GpuSummary) -> Option<String> {
    let peak = gpu.memory_peak.as_ref().filter(|_| gpu.metrics.get("mem_used").is_some_and(|it| it.min != it.max))?;
    let is_long = summary.offset_s + summary.duration_s? > seconds(LONG_INPUT_US);
    let wall_clock = peak.time_us.filter(|_| is_long).and_then(|time_us| local_time(time_us, summary.utc_offset_s));
    Some(listed([
        Some(format!("at {}", wall_clock.map_or_else(|| duration(peak.after_s), date_and_time))),
        peak.phase.as_ref().map(|phase| format!("in {}", shorten(phase, 22))),
        peak.interval_s.map(|interval_s| format!("read every {}", duration(interval_s))),
    ]))
}

/// Its name and its power limit.
pub(super) fn model(gpu: &GpuSummary) -> String {
    let limit = gpu.metrics.get("power_limit").and_then(|limit| limit.min.zip(limit.max)).map(|(least, most)| {
        match least < most {
            true => format!("power limit {} to {}", watts(least), watts(most)),
            false => format!("power limit {}", watts(most)),
        }
    });
    listed([gpu.name.as_deref().map(|name| shorten(name, 48)), limit])
}

/// `4.67 GiB of 79.6 GiB`.
pub(super) fn peak_memory(gpu: &GpuSummary) -> Option<String> {
    let peak = bytes(gpu.metrics.max("mem_used")?);
    Some(gpu.mem_total().map_or(peak.clone(), |total| format!("{peak} of {}", bytes(total))))
}

fn absence(stats: &Stats) -> Option<String> {
    let words = match stats.status? {
        "unsupported" => "not supported",
        "partitioned" => "not reported while MIG is on",
        "no_permission" => "not permitted for this user",
        "not_available" => "not available",
        "asleep" => "not read: the GPU was asleep",
        other => return Some(format!("not read: {}", other.replace('_', " "))),
    };
    Some(words.to_owned())
}

fn energy_figures(gpu: &GpuSummary) -> String {
    let Some(all_j) = gpu.energy_j else { return String::new() };
    let in_job = gpu.job.as_ref().and_then(|job| job.energy_j).filter(|&in_job_j| in_job_j < 0.99 * all_j);
    listed([
        Some(energy_and_watt_hours(all_j)),
        in_job.map(|in_job_j| format!("{} of it during the job", energy(in_job_j))),
    ])
}

fn mean(stats: &Stats) -> Option<String> {
    Some(quantity(stats.mean?, stats.unit?))
}

/// The means of the other metrics that show anything, those that changed first.
fn other_means(gpu: &GpuSummary) -> String {
    let has_rows = NOT_AMONG_MEANS[..4].iter().any(|name| gpu.metrics.get(name).is_some());
    let is_worth_showing = |&(name, stats): &(&str, &Stats)| {
        let is_shown = NOT_AMONG_MEANS.contains(&name) && has_rows || INSIDE.iter().any(|&(inside, _)| inside == name);
        let is_fixed = name.starts_with("max_") || matches!(name, "mem_total" | "mem_reserved");
        let is_counter = Metric::from_name(name).and_then(Metric::info).is_some_and(|info| info.kind == Kind::Counter);
        let is_doubled = name == "graphics_clock" && gpu.metrics.mean("sm_clock").is_some();
        !(is_shown || is_fixed || is_doubled || is_counter) && stats.max.is_some_and(|peak| peak != 0.0)
    };
    let (changed, constant): (Vec<_>, Vec<_>) =
        gpu.metrics.iter().filter(is_worth_showing).partition(|(_, stats)| stats.min != stats.max);
    let more = (changed.len() + constant.len()).checked_sub(MAX_MEANS).filter(|&more| more > 0);
    let shown = changed.iter().chain(&constant).take(MAX_MEANS);
    let shown = shown.map(|(name, stats)| {
        let words = WORDS.iter().find(|(known, _)| known == name);
        let name = shorten(words.map_or(name, |(_, words)| words), 32);
        Some(format!("{name} {}", mean(stats)?))
    });
    listed(shown.chain([more.map(|more| format!("{more} more in --json"))]))
}
