//! The chart of a GPU's power, and the one-line history of its utilisation.

use gpulse_core::stats::Span;
use gpulse_core::{Metric, SECOND, Time, Unit};
use gpulse_report::units::{duration, watts};
use ratatui::layout::Size;
use ratatui::text::Line;

use super::history::{Extent, Trace};
use super::snapshot::GpuRow;
use super::theme::{Theme, Tone};

/// The full block is left out, since it would run into the line above.
const LEVELS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
const ASCII_LEVELS: [char; 7] = ['_', '.', ':', '-', '=', '*', '#'];
/// The bit of each dot of a braille character, by column, and by row from the bottom.
const BRAILLE_DOTS: [&[u8]; 2] = [&[0x40, 0x04, 0x02, 0x01], &[0x80, 0x20, 0x10, 0x08]];
/// In ASCII, a character has a lower and an upper dot.
const ASCII_DOTS: [&[u8]; 1] = [&[1, 2]];
const ASCII_GLYPHS: [char; 4] = [' ', '_', '-', '|'];
const AXIS_WIDTH: usize = 7;

/// The mean utilisation in each of `width` steps; `None` if nothing is known of any. A gap is left blank.
pub(super) fn utilisation(trace: &Trace, now: Time, span_s: i64, width: usize, theme: Theme) -> Option<String> {
    let levels = if theme.has_unicode { LEVELS } else { ASCII_LEVELS };
    let level = |Extent { mean, .. }| {
        let share = mean / (100 * Unit::Percent.scale()) as f64;
        // The lowest is kept for idleness, so that a little use can be told from none.
        levels[((share * 6.0).round() as usize).clamp(usize::from(share >= 0.01), 6)]
    };
    let chart: String = trace.columns(now, span_s * SECOND, width).map(|extent| extent.map_or(' ', level)).collect();
    Some(chart).filter(|chart| !chart.trim().is_empty())
}

/// A caption, and then the trace. Each column runs from its least sample to its greatest, so that no peak is lost.
pub(super) fn power(gpu: &GpuRow<'_>, now: Time, span_s: i64, size: Size, theme: Theme) -> Vec<Line<'static>> {
    let span = Span { start: now.plus(-span_s * SECOND), end: now };
    let title = format!("GPU {} power, last {}: ", gpu.info().index, duration(span_s as f64).replace(".0", ""));
    let title = theme.span(&title, Tone::Heading);
    let trace = gpu.history.map(|history| &history.power);
    let Some((trace, whole)) = trace.and_then(|trace| Some((trace, trace.extent(span)?))) else {
        return vec![Line::from(vec![title, theme.span("no samples", Tone::Faint)])];
    };
    let in_watts = |raw: f64| watts(raw / Unit::Watts.scale() as f64);
    let mut caption = format!("mean {}, peak {}", in_watts(whole.mean), in_watts(whole.max));
    if whole.samples_per_second >= 1.5 {
        caption += &format!(", {:.0} samples a second", whole.samples_per_second);
    }
    let mut lines = vec![Line::from(vec![title, theme.span(&caption, Tone::Plain)])];

    let top = whole.max.max(gpu.state.values.last_known(Metric::POWER_LIMIT).unwrap_or(1) as f64);
    let dots: &[&[u8]] = if theme.has_unicode { &BRAILLE_DOTS } else { &ASCII_DOTS };
    let width = usize::from(size.width).saturating_sub(AXIS_WIDTH);
    let height = usize::from(size.height).saturating_sub(1);
    let cells = plot(trace.columns(now, span_s * SECOND, width * dots.len()), top, dots, width, height);
    for (row, cells) in cells.iter().enumerate().rev() {
        let label = match row {
            0 => "0 W".to_owned(),
            _ if row + 1 == height => in_watts(top),
            _ => String::new(),
        };
        let glyphs: String = cells.iter().map(|&bits| glyph(bits, theme)).collect();
        let axis = theme.span(&format!("{label:>0$} ", AXIS_WIDTH - 1), Tone::Faint);
        lines.push(Line::from(vec![axis, theme.span(&glyphs, Tone::Chart)]));
    }
    lines
}

/// The dots that are set in each character, with the bottom row first.
fn plot(
    columns: impl Iterator<Item = Option<Extent>>,
    top: f64,
    dots: &[&[u8]],
    width: usize,
    height: usize,
) -> Vec<Vec<u8>> {
    let (dots_wide, dots_high) = (dots.len(), dots[0].len());
    let mut cells = vec![vec![0; width]; height];
    let Some(highest) = (height * dots_high).checked_sub(1) else { return cells };
    let level = |value: f64| ((value / top * (highest + 1) as f64) as usize).min(highest);
    for (x, extent) in columns.enumerate() {
        let Some(Extent { min, max, .. }) = extent else { continue };
        for y in level(min)..=level(max) {
            cells[y / dots_high][x / dots_wide] |= dots[x % dots_wide][y % dots_high];
        }
    }
    cells
}

fn glyph(bits: u8, theme: Theme) -> char {
    match bits {
        0 => ' ',
        _ if theme.has_unicode => char::from_u32(u32::from('⠀') + u32::from(bits)).unwrap_or(' '),
        _ => ASCII_GLYPHS[usize::from(bits)],
    }
}
