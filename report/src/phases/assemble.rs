//! From the timeline and the meters to the table.

use gpulse_core::Unit;
use gpulse_core::phase::{Estimate, Method};
use gpulse_core::stats::Span;

use super::gpu::{GpuMeter, GpuMeters};
use super::list::PhaseList;
use super::names::{FIRST_NAME, Names, OVERFLOW, UNMARKED};
use super::notes::{self, NoteContext};
use super::row::{PhaseOnGpu, PhaseRow};
use super::table::PhaseTable;
use super::timeline::{NameStats, Timeline};
use super::window;
use crate::numbers::{rounded, seconds, sum_known};

/// A meter sees up to this much time before the first sample's stamp, which no mark could be expected to cover.
const SENSOR_DELAY_S: f64 = 0.01;

pub(super) fn table(timeline: &Timeline, meters: &mut GpuMeters, names: &Names, list: &PhaseList) -> PhaseTable {
    let counted = meters.counted();
    let mut meters: Vec<_> = meters.all.iter_mut().zip(counted).filter_map(|(gpu, is)| is.then_some(gpu)).collect();
    let stats = |name: u16| timeline.name_stats.get(usize::from(name)).copied().unwrap_or_default();
    let named = (FIRST_NAME..timeline.name_stats.len() as u16).chain([OVERFLOW]).filter(|&name| stats(name).count > 0);
    let mut named: Vec<_> = named.collect();
    named.sort_by_key(|&name| stats(name).rank);
    let mut rows: Vec<_> =
        named.into_iter().map(|name| row(name, &stats(name), &mut meters, names, timeline)).collect();
    if !rows.is_empty() {
        let unmarked = row(UNMARKED, &stats(UNMARKED), &mut meters, names, timeline);
        // Where phases are tied to GPUs, some GPU may be unmarked although no instant is.
        if unmarked.count > 0 || unmarked.gpus.iter().any(|gpu| gpu.seconds > SENSOR_DELAY_S) {
            rows.push(unmarked);
        }
    }
    widen_for_losses(&mut rows, timeline.mark_errors.lost.saturating_add(timeline.mark_errors.over_limit));
    widen_for_damage(&mut rows, timeline);
    rows.iter_mut().for_each(PhaseRow::derive);

    let context = NoteContext::new(timeline, &meters, list);
    PhaseTable { notes: notes::all(&rows, &context), rows, context }
}

fn row(name: u16, stats: &NameStats, meters: &mut [&mut GpuMeter], names: &Names, timeline: &Timeline) -> PhaseRow {
    let estimates: Vec<_> = meters.iter_mut().map(|gpu| estimate(gpu, name, timeline.window != Span::ALL)).collect();
    let parts = || meters.iter().zip(&estimates).filter_map(|(gpu, estimate)| Some((&**gpu, (*estimate)?)));
    let sum = |term: &dyn Fn(&GpuMeter, Estimate) -> f64| sum_known(parts().map(|(gpu, it)| Some(term(gpu, it))));
    let own_share = |gpu: &GpuMeter| if gpu.has_job && gpu.has_others { gpu.usage.share(name) } else { 1.0 };
    let uncovered_us = |estimate: Estimate| estimate.time_us - estimate.covered_us;
    let ceiling_w = sum(&|gpu, _| gpu.meter.ceiling_w()).unwrap_or(0.0);
    let utils: Vec<_> = meters.iter().zip(&estimates).filter_map(|(gpu, it)| util(gpu, name, stats, *it)).collect();
    PhaseRow {
        name: names.text(name).to_owned(),
        count: stats.count,
        whole_count: stats.whole_count,
        seconds: seconds(stats.time_us),
        summed_seconds: seconds(stats.summed_us),
        energy_j: sum(&|_, estimate| estimate.energy_j),
        energy_error_j: sum(&|gpu, estimate| estimate.error_j + gpu.meter.ceiling_w() * seconds(stats.moved_us)),
        method: parts().map(|(_, estimate)| estimate.method).max(),
        overlapped: meters.iter().any(|gpu| gpu.usage.is_overlapped(name)),
        left_open: stats.left_open,
        uncovered_seconds: seconds(parts().map(|(_, it)| uncovered_us(it)).min().unwrap_or(0).min(stats.time_us)),
        items: Some(stats.items.round() as u64).filter(|&items| items > 0),
        gpu_util: (!utils.is_empty()).then(|| rounded(utils.iter().sum::<f64>() / utils.len() as f64)),
        peak_mem_used: meters.iter().filter_map(|gpu| gpu.usage.peak_memory(name)).map(|(bytes, _)| bytes).max(),
        estimated_energy_share_j: sum(&|gpu, estimate| estimate.energy_j * own_share(gpu))
            .filter(|_| parts().any(|(gpu, _)| gpu.has_job && gpu.has_others)),
        gpus: parts()
            .map(|(gpu, estimate)| on_gpu(gpu, name, estimate, timeline.sampled.overlap(timeline.counted())))
            .collect(),
        is_listed: stats.is_listed,
        uncovered_w: ceiling_w,
        doubtful_s: seconds(stats.doubtful_us),
        ..PhaseRow::default()
    }
}

/// The estimate for a name, if it was ever open on this GPU and the GPU has power.
fn estimate(gpu: &mut GpuMeter, name: u16, is_windowed: bool) -> Option<Estimate> {
    let named = Some(name).filter(|&name| name != UNMARKED);
    let mut estimate = gpu.meter.estimate(named).filter(|estimate| estimate.count > 0 || named.is_none())?;
    if is_windowed {
        estimate = window::cut(estimate, gpu.meter.observer_mut().sums(name), gpu.meter.ceiling_w())?;
    }
    if named.is_some() {
        return Some(estimate);
    }
    // Time without marks or power belongs to no row: the GPU's own energy leaves it out too.
    if estimate.method == Method::Extrapolated {
        estimate.energy_j = 0.0;
        estimate.error_j = 0.0;
        estimate.method = Method::Integrated;
    } else {
        let uncovered_j = gpu.meter.ceiling_w() * seconds(estimate.time_us - estimate.covered_us);
        estimate.error_j = (estimate.error_j - uncovered_j).max(estimate.error_j.min(0.02 * estimate.energy_j));
    }
    Some(estimate)
}

fn util(gpu: &GpuMeter, name: u16, stats: &NameStats, estimate: Option<Estimate>) -> Option<f64> {
    let time_us = estimate.map_or(stats.time_us, |estimate| estimate.covered_us);
    Some(gpu.usage.util(name, time_us)? / Unit::Percent.scale() as f64)
}

fn on_gpu(gpu: &GpuMeter, name: u16, estimate: Estimate, span: Span) -> PhaseOnGpu {
    PhaseOnGpu {
        gpu: gpu.index,
        seconds: seconds(estimate.time_us),
        energy_j: rounded(estimate.energy_j),
        energy_error_j: rounded(estimate.error_j),
        span,
        device: None,
        task: None,
        peak_at: gpu.usage.peak_memory(name).map(|(_, time)| time),
        stalled_s: seconds(gpu.usage.stalled_us(name)),
    }
}

/// Any name may have had the lost marks, and a phase that seems left open may only have lost its end.
fn widen_for_losses(rows: &mut [PhaseRow], lost_marks: u64) {
    let named = || rows.iter().filter(|row| !row.is_unmarked());
    let typical_j =
        named().filter_map(|row| row.energy_j).sum::<f64>() / named().map(|row| row.count as f64).sum::<f64>();
    let all_j: f64 = rows.iter().filter_map(|row| row.energy_j).sum();
    for row in rows.iter_mut().filter(|_| lost_marks > 0) {
        let energy_j = row.energy_j.unwrap_or(0.0);
        let each_j = if row.is_unmarked() { typical_j } else { energy_j / row.count as f64 };
        let doubt_j = (0.5 * lost_marks as f64 * each_j).min(all_j) + if row.left_open > 0 { energy_j } else { 0.0 };
        row.energy_error_j = row.energy_error_j.map(|error_j| rounded(error_j + doubt_j));
    }
}

/// Any name may have been open where damage took the marks. One that seems left open may have ended there.
fn widen_for_damage(rows: &mut [PhaseRow], timeline: &Timeline) {
    let counted = timeline.counted().overlap(timeline.sampled);
    let damaged_s: f64 = timeline.damaged.iter().map(|span| seconds(span.overlap(counted).duration_us())).sum();
    let excess_j = |row: &PhaseRow| (row.doubtful_s * row.uncovered_w).min(row.energy_j.unwrap_or(0.0));
    let all_excess_j: f64 = rows.iter().map(excess_j).sum();
    // A list of phases is whole, whatever has happened to the recording.
    let has_own_marks = rows.iter().any(|row| !row.is_listed && !row.is_unmarked());
    for row in rows.iter_mut().filter(|row| has_own_marks && !row.is_listed) {
        let doubt_j = damaged_s * row.uncovered_w + if row.is_unmarked() { all_excess_j } else { excess_j(row) };
        row.energy_error_j = row.energy_error_j.map(|error_j| rounded(error_j + doubt_j));
    }
}
