//! The table of GPUs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpulse_core::Metric;
use gpulse_report::units::energy;
use gpulse_report::{ThrottleCause, idle};
use ratatui::text::Line;

use super::chart;
use super::snapshot::{GpuRow, Snapshot, gpu_label};
use super::table::{Align, Cell, Table, percent, plain};
use super::theme::{Theme, Tone};

const GIBIBYTE: f64 = (1 << 30) as f64;
const NEARLY_FULL: f64 = 0.9;

/// What only the full-screen view has.
#[derive(Clone, Copy)]
pub(super) struct Live {
    /// The index of the GPU whose power is charted.
    pub(super) selected: Option<u16>,
    pub(super) span_s: i64,
}

/// The headings, and a line for each of `rows`.
pub(super) fn lines(
    snapshot: &Snapshot<'_>,
    rows: &[&GpuRow<'_>],
    live: Option<Live>,
    theme: Theme,
    width: usize,
) -> Vec<Line<'static>> {
    let mut table = Table::new(theme);
    let mut add = |heading, align, priority, cell: &dyn Fn(&GpuRow<'_>) -> Cell| {
        table.column(heading, align, priority, rows.iter().map(|gpu| cell(gpu)));
    };
    add("GPU", Align::Right(3), 9, &|gpu| index(gpu, live));
    if common_model(snapshot).is_none() || rows.iter().any(|gpu| gpu.info().parent.is_some()) {
        add("Model", Align::Left, 0, &|gpu| plain(model(gpu).map(Into::into)));
    }
    add("Util", Align::Right(4), 8, &|gpu| percent(gpu.value(Metric::GPU_UTIL)));
    if let Some(Live { span_s, .. }) = live {
        let chart_width = (width / 3).saturating_sub(18).clamp(8, 24);
        add("History", Align::Right(chart_width), 2, &|gpu| {
            let chart = chart::utilisation(&gpu.history?.utilisation, snapshot.clock.time, span_s, chart_width, theme);
            Some((chart?, Tone::Chart))
        });
    }
    add("SM", Align::Right(4), 4, &|gpu| percent(gpu.value(Metric::SM_ACTIVITY)));
    add("Tensor", Align::Right(4), 3, &|gpu| percent(gpu.value(Metric::TENSOR_ACTIVITY)));
    add("Memory GiB", Align::Right(9), 7, &memory);
    add("Power W", Align::Right(7), 6, &|gpu| {
        plain(of_total(gpu.value(Metric::POWER), gpu.value(Metric::POWER_LIMIT), 0))
    });
    let degrees = if theme.has_unicode { "°C" } else { "C" };
    add("Temp", Align::Right(4), 5, &|gpu| {
        plain(gpu.value(Metric::TEMPERATURE).map(|value| format!("{value:.0}{degrees}")))
    });
    if live.is_some() {
        add("Energy", Align::Right(7), 1, &|gpu| plain(gpu.history?.energy_j().map(energy)));
    }
    add("State", Align::Left, 9, &|gpu| Some(state(gpu, snapshot)));
    table.lines(width)
}

/// The model of all the GPUs, if they share one.
pub(super) fn common_model<'a>(snapshot: &'a Snapshot<'_>) -> Option<&'a str> {
    let mut models = snapshot.gpus.iter().filter_map(model);
    models.next().filter(|&first| models.all(|other| other == first))
}

/// A partition goes by its profile alone.
fn model<'a>(gpu: &'a GpuRow<'_>) -> Option<&'a str> {
    let name = gpu.info().name.trim_start_matches("NVIDIA ");
    Some(name.find("MIG ").map_or(name, |profile| &name[profile..])).filter(|name| !name.is_empty())
}

fn index(gpu: &GpuRow<'_>, live: Option<Live>) -> Cell {
    let label = gpu_label(gpu.info());
    let is_selected = live.is_some_and(|live| live.selected == Some(gpu.info().index));
    Some(if is_selected { (format!(">{label:>2}"), Tone::Heading) } else { (label, Tone::Plain) })
}

fn of_total(part: Option<f64>, total: Option<f64>, decimals: usize) -> Option<String> {
    let total = total.map(|total| format!("/{total:.decimals$}")).unwrap_or_default();
    part.map(|part| format!("{part:.decimals$}{total}"))
}

fn memory(gpu: &GpuRow<'_>) -> Cell {
    let [used, total] = [Metric::MEM_USED, Metric::MEM_TOTAL].map(|metric| Some(gpu.value(metric)? / GIBIBYTE));
    let is_nearly_full = used.zip(total).is_some_and(|(used, total)| used >= NEARLY_FULL * total);
    Some((of_total(used, total, 1)?, if is_nearly_full { Tone::Warning } else { Tone::Plain }))
}

/// What is wrong with it, if anything, and who has it.
fn state(gpu: &GpuRow<'_>, snapshot: &Snapshot<'_>) -> (String, Tone) {
    let mut faults: Vec<_> = gpu.xid.iter().map(|number| format!("Xid {number}")).collect();
    if gpu.status() != "ok" {
        faults.insert(0, gpu.status().to_owned());
        return (faults.join(", "), Tone::Bad);
    }
    let (holders, tone) = holders(gpu, snapshot);
    let tone = if faults.is_empty() { tone } else { Tone::Bad };
    let causes = ThrottleCause::all_in(gpu.raw(Metric::THROTTLE_REASONS).unwrap_or(0));
    faults.extend(causes.map(|cause| cause.name.replace('_', " ")));
    match faults.is_empty() {
        true => (holders, tone),
        false => (format!("[{}] {holders}", faults.join(", ")), if tone == Tone::Bad { tone } else { Tone::Warning }),
    }
}

/// Its users, with the one who holds the most memory first.
fn holders(gpu: &GpuRow<'_>, snapshot: &Snapshot<'_>) -> (String, Tone) {
    let processes: Vec<_> = snapshot.processes.iter().filter(|process| process.is_on(gpu.info().index)).collect();
    if processes.is_empty() {
        // In a container, the driver may list nobody for a GPU that is in use.
        let is_busy = gpu.raw(Metric::GPU_UTIL).is_some_and(|utilisation| !idle::is_idle(utilisation));
        return match gpu.raw(Metric::MEM_USED) {
            used if is_busy || used >= Some(idle::HELD_BYTES) => ("in use".into(), Tone::Plain),
            Some(_) => ("free".into(), Tone::Good),
            None => ("ok".into(), Tone::Plain),
        };
    }
    let mut held = BTreeMap::<&str, i64>::new();
    for process in &processes {
        if let Some(user) = &process.owner.user {
            *held.entry(user).or_default() += process.raw(Metric::PROCESS_MEM_USED).unwrap_or(0);
        }
    }
    let mut users: Vec<_> = held.keys().copied().collect();
    users.sort_by_key(|user| Reverse(held[user]));
    let users = if users.is_empty() { "in use".to_owned() } else { users.join(", ") };
    let is_held_idle = gpu.raw(Metric::GPU_UTIL).is_some_and(idle::is_idle)
        && processes.iter().any(|process| process.idle_us.is_some());
    if is_held_idle { (format!("[idle] {users}"), Tone::Warning) } else { (users, Tone::Plain) }
}
