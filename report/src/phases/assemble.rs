//! From the timeline and the lanes to the table.

use gpulse_core::Unit;
use gpulse_core::phase::{Estimate, Method};

use super::lane::{Lane, Lanes};
use super::names::{FIRST_NAME, Names, OVERFLOW, UNMARKED};
use super::notes::{self, Circumstances};
use super::timeline::{Tally, Timeline};
use super::{PhaseList, PhaseOnGpu, PhaseRow, PhaseTable, seconds};
use crate::summarize::{rounded, sum_known};

/// A meter sees up to this much time before the first sample's stamp, which no mark could be expected to cover.
const SENSOR_DELAY_S: f64 = 0.01;

pub(super) fn table(timeline: &Timeline, lanes: &mut Lanes, names: &Names, list: &PhaseList) -> PhaseTable {
    let counted = lanes.counted();
    let mut lanes: Vec<_> = lanes.all.iter_mut().zip(counted).filter_map(|(lane, is)| is.then_some(lane)).collect();
    let tally = |name: u16| timeline.tallies.get(usize::from(name)).copied().unwrap_or_default();
    let named = (FIRST_NAME..timeline.tallies.len() as u16).chain([OVERFLOW]).filter(|&name| tally(name).count > 0);
    let mut named: Vec<_> = named.collect();
    named.sort_by_key(|&name| tally(name).rank);
    let mut rows: Vec<_> = named.into_iter().map(|name| row(name, &tally(name), &mut lanes, names)).collect();
    if !rows.is_empty() {
        let unmarked = row(UNMARKED, &tally(UNMARKED), &mut lanes, names);
        // Where phases are tied to GPUs, some GPU may be unmarked although no instant is.
        if unmarked.count > 0 || unmarked.gpus.iter().any(|gpu| gpu.seconds > SENSOR_DELAY_S) {
            rows.push(unmarked);
        }
    }
    widen_for_losses(&mut rows, timeline.mishaps.lost.saturating_add(timeline.mishaps.crowded_out));
    rows.iter_mut().for_each(PhaseRow::derive);

    let circumstances = Circumstances::new(timeline, &lanes, list);
    PhaseTable { notes: notes::all(&rows, &circumstances), rows, circumstances }
}

fn row(name: u16, tally: &Tally, lanes: &mut [&mut Lane], names: &Names) -> PhaseRow {
    let estimates: Vec<_> = lanes.iter_mut().map(|lane| estimate(lane, name)).collect();
    let parts = || lanes.iter().zip(&estimates).filter_map(|(lane, estimate)| Some((&**lane, (*estimate)?)));
    let sum = |term: &dyn Fn(&Lane, Estimate) -> f64| sum_known(parts().map(|(lane, it)| Some(term(lane, it))));
    let own_share = |lane: &Lane| if lane.has_job && lane.has_others { lane.usage.share(name) } else { 1.0 };
    let uncovered_us = |estimate: Estimate| estimate.time_us - estimate.covered_us;
    let ceiling_w = sum(&|lane, _| lane.meter.ceiling_w()).unwrap_or(0.0);
    let utils: Vec<_> = lanes.iter().zip(&estimates).filter_map(|(lane, it)| util(lane, name, tally, *it)).collect();
    PhaseRow {
        name: names.text(name).to_owned(),
        count: tally.count,
        seconds: seconds(tally.time_us),
        summed_seconds: seconds(tally.summed_us),
        energy_j: sum(&|_, estimate| estimate.energy_j),
        energy_error_j: sum(&|lane, estimate| estimate.error_j + lane.meter.ceiling_w() * seconds(tally.moved_us)),
        method: parts().map(|(_, estimate)| estimate.method).max(),
        overlapped: lanes.iter().any(|lane| lane.usage.is_crowded(name)),
        left_open: tally.left_open,
        uncovered_seconds: seconds(parts().map(|(_, it)| uncovered_us(it)).min().unwrap_or(0).min(tally.time_us)),
        items: Some(tally.items.round() as u64).filter(|&items| items > 0),
        gpu_util: (!utils.is_empty()).then(|| rounded(utils.iter().sum::<f64>() / utils.len() as f64)),
        peak_mem_used: lanes.iter().filter_map(|lane| lane.usage.peak_mem_used(name)).max(),
        estimated_energy_share_j: sum(&|lane, estimate| estimate.energy_j * own_share(lane))
            .filter(|_| parts().any(|(lane, _)| lane.has_job && lane.has_others)),
        gpus: parts().map(|(lane, estimate)| on_gpu(lane, estimate)).collect(),
        is_listed: tally.is_listed,
        uncovered_w: ceiling_w,
        ..PhaseRow::default()
    }
}

/// The estimate for a name, if it was ever open on this GPU and the GPU has power.
fn estimate(lane: &mut Lane, name: u16) -> Option<Estimate> {
    if name != UNMARKED {
        return lane.meter.estimate(Some(name)).filter(|estimate| estimate.count > 0);
    }
    // Time without marks or power belongs to no row: the GPU's own energy leaves it out too.
    let mut estimate = lane.meter.estimate(None)?;
    if estimate.method == Method::Extrapolated {
        (estimate.energy_j, estimate.error_j, estimate.method) = (0.0, 0.0, Method::Integrated);
    } else {
        let uncovered_j = lane.meter.ceiling_w() * seconds(estimate.time_us - estimate.covered_us);
        estimate.error_j = (estimate.error_j - uncovered_j).max(estimate.error_j.min(0.02 * estimate.energy_j));
    }
    Some(estimate)
}

fn util(lane: &Lane, name: u16, tally: &Tally, estimate: Option<Estimate>) -> Option<f64> {
    let time_us = estimate.map_or(tally.time_us, |estimate| estimate.covered_us);
    Some(lane.usage.util(name, time_us)? / Unit::Percent.scale() as f64)
}

fn on_gpu(lane: &Lane, estimate: Estimate) -> PhaseOnGpu {
    PhaseOnGpu {
        gpu: lane.index,
        seconds: seconds(estimate.time_us),
        energy_j: rounded(estimate.energy_j),
        energy_error_j: rounded(estimate.error_j),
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
