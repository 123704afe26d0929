//! Charts one line high.

use std::ops::Range;

use crate::numbers::seconds;
use crate::summary::{CHART_STEPS, GpuSummary, LONG_INPUT_US, Summary};
use crate::units::{duration, local_time, time_of_day};

/// The full block is left out, since it would run into the chart above.
const LEVELS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
const TEMPERATURES: Range<f64> = 20.0..95.0;
const DAY_S: f64 = 24.0 * 3600.0;
/// How many steps of a chart share a character in a table.
pub(super) const MERGED: usize = 4;

/// Draws the mean of each `merged` steps, on `scale`. A step with no value is left blank.
pub(super) fn draw(steps: &[Option<f32>], merged: usize, scale: Range<f64>) -> Option<String> {
    let cell = |steps: &[Option<f32>]| {
        let Some(mean) = mean(steps.iter().flatten().map(|&value| value.into())) else { return ' ' };
        let share = (mean - scale.start) / (scale.end - scale.start).max(f64::MIN_POSITIVE);
        // The lowest bar is kept for next to nothing, so that a little use can be told from none.
        LEVELS[((share * 6.0).round() as usize).clamp(usize::from(share >= 0.01), 6)]
    };
    (!steps.is_empty()).then(|| steps.chunks(merged).map(cell).collect())
}

/// A table's cell of a chart and a figure, which is given `width` so that the charts line up.
pub(super) fn beside(chart: Option<String>, figure: Option<String>, width: usize) -> Option<String> {
    figure.map(|figure| chart.map_or(figure.clone(), |chart| format!("{chart} {figure:>width$}")))
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

pub(super) fn utilisation(gpu: &GpuSummary, merged: usize) -> Option<String> {
    draw(&gpu.charts.utilisation, merged, 0.0..100.0)
}

pub(super) fn memory(gpu: &GpuSummary) -> Option<String> {
    draw(&gpu.charts.memory, 1, 0.0..gpu.mem_total().or(gpu.metrics.max("mem_used"))?)
}

pub(super) fn power(gpu: &GpuSummary, merged: usize) -> Option<String> {
    draw(&gpu.charts.power, merged, 0.0..gpu.metrics.max("power_limit").or(gpu.metrics.max("power"))?)
}

pub(super) fn temperature(gpu: &GpuSummary) -> Option<String> {
    draw(&gpu.charts.temperature, 1, TEMPERATURES)
}

/// The times at the two ends of a chart, as the whole input counts them. Far into it, they are the wall clock's.
pub(super) fn axis(summary: &Summary, length_s: f64) -> String {
    let offset_s = summary.offset_s;
    let wall_clock = |after_s: f64| {
        let start_us = summary.earliest_us.filter(|_| offset_s > seconds(LONG_INPUT_US) && length_s < DAY_S)?;
        local_time(start_us.saturating_add((after_s * 1e6) as i64), summary.utc_offset_s).map(time_of_day)
    };
    let [start, end] = [0.0, length_s].map(|after_s| match offset_s + after_s {
        0.0 => "0".to_owned(),
        since_start_s => wall_clock(after_s).unwrap_or_else(|| duration(since_start_s)),
    });
    format!("{start}{end:>0$}", CHART_STEPS.saturating_sub(start.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_a_little_and_a_gap_all_differ() {
        let steps = [Some(0.0), Some(2.0), None, Some(50.0), Some(100.0), Some(250.0)];
        assert_eq!(draw(&steps, 1, 0.0..100.0).unwrap(), "▁▂ ▄▇▇");
        assert_eq!(draw(&steps, 3, 0.0..100.0).unwrap(), "▂▇");
    }
}
