//! Puts a frame together, and shares the lines out among its parts.

use std::ops::Range;

use gpulse_core::Time;
use gpulse_report::describe_event;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::layout::Size;
use ratatui::style::Stylize;
use ratatui::text::Line;
use unicode_truncate::UnicodeTruncateStr;

use super::processes::Query;
use super::snapshot::{GpuRow, Snapshot};
use super::theme::{Theme, Tone};
use super::view::{HELP, Mode, View};
use super::{chart, gpus, processes};
use crate::cli::terminal;

/// The GPUs come first, but leave so many lines for the processes, with their headings.
const LEAST_FOR_PROCESSES: usize = 4;
/// The lines of the chart, with its caption. With room for fewer, there is no chart.
const CHART_LINES: Range<usize> = 4..13;
const FIELD_NAME_WIDTH: usize = 11;

/// One frame as plain text, with every GPU, partition and process.
pub(super) fn text(snapshot: &Snapshot<'_>, theme: Theme, zone: &TimeZone, width: Option<usize>) -> String {
    let width = width.unwrap_or(usize::MAX);
    let mut lines = vec![title(snapshot, theme, zone)];
    lines.extend(gpus::lines(snapshot, &gpu_rows(snapshot, |_| true), None, theme, width));
    if !snapshot.processes.is_empty() {
        lines.push(Line::default());
        lines.extend(processes::lines(&Query::default().select(&snapshot.processes), theme, width));
    }
    lines.extend(event(snapshot, theme, zone));
    lines.iter().map(|line| format!("{}\n", terminal::cut(line.to_string().trim_end(), width))).collect()
}

/// One frame of the full-screen view.
pub(super) fn lines(
    snapshot: &Snapshot<'_>,
    view: &mut View,
    theme: Theme,
    zone: &TimeZone,
    size: Size,
) -> Vec<Line<'static>> {
    let event = event(snapshot, theme, zone);
    let height = usize::from(size.height).saturating_sub(2 + event.iter().len());
    let (mut body, footer) = match view.mode {
        Mode::Tables | Mode::Filter => tables(snapshot, view, theme, Size::new(size.width, height as u16)),
        Mode::Help => (HELP.lines().map(|line| theme.span(line, Tone::Plain).into()).collect(), go_back(theme)),
        Mode::Process => (process(snapshot, view, theme, size.width.into()), go_back(theme)),
    };
    body.resize(height, Line::default());
    [title(snapshot, theme, zone)].into_iter().chain(body).chain(event).chain([footer]).collect()
}

fn time_of_day(snapshot: &Snapshot<'_>, time: Time, zone: &TimeZone) -> String {
    let instant = Timestamp::from_microsecond(snapshot.clock.to_unix_us(time)).unwrap_or_default();
    format!("{:.0}", zone.to_datetime(instant).time())
}

fn title(snapshot: &Snapshot<'_>, theme: Theme, zone: &TimeZone) -> Line<'static> {
    let gpus = match (snapshot.gpus.len(), gpus::common_model(snapshot)) {
        (0, _) => "waiting for the driver".to_owned(),
        (1, model) => model.unwrap_or("1 GPU").to_owned(),
        (count, Some(model)) => format!("{count} x {model}"),
        (count, None) => format!("{count} GPUs"),
    };
    let driver = if snapshot.driver.is_empty() { String::new() } else { format!(", driver {}", snapshot.driver) };
    let first = match (snapshot.is_replay, snapshot.has_ended) {
        (true, false) => theme.span("A replay, not a live GPU", Tone::Warning),
        (true, true) => theme.span("The replay has ended", Tone::Warning),
        (false, _) => {
            let time = time_of_day(snapshot, snapshot.clock.time, zone);
            theme.span(format!("{time}  {}", snapshot.host).trim_end(), Tone::Heading)
        }
    };
    Line::from(vec![first, theme.span(&format!("  {gpus}{driver}"), Tone::Plain)])
}

fn event(snapshot: &Snapshot<'_>, theme: Theme, zone: &TimeZone) -> Option<Line<'static>> {
    let event = snapshot.event?;
    let subject = event.gpu.map_or_else(|| "the driver".to_owned(), |gpu| format!("GPU {gpu}"));
    let time = time_of_day(snapshot, event.time?, zone);
    Some(theme.span(&format!("{time}  {subject} {}", describe_event(event.kind)?), Tone::Warning).into())
}

fn go_back(theme: Theme) -> Line<'static> {
    theme.span("Press any key to go back", Tone::Faint).into()
}

/// Each GPU, followed by its partitions if it `is_expanded`.
fn gpu_rows<'a>(snapshot: &'a Snapshot<'a>, is_expanded: impl Fn(u16) -> bool) -> Vec<&'a GpuRow<'a>> {
    let mut rows = Vec::new();
    for gpu in &snapshot.gpus {
        rows.push(gpu);
        if is_expanded(gpu.info().index) {
            rows.extend(&gpu.partitions);
        }
    }
    rows
}

/// At most `height` rows, with the selected GPU among them. If not all fit, only that one shows its partitions.
fn fitting_gpu_rows<'a>(snapshot: &'a Snapshot<'a>, selected: Option<u16>, height: usize) -> Vec<&'a GpuRow<'a>> {
    let all = gpu_rows(snapshot, |_| true);
    if all.len() <= height {
        return all;
    }
    let rows = gpu_rows(snapshot, |index| Some(index) == selected);
    let position = rows.iter().position(|gpu| Some(gpu.info().index) == selected).unwrap_or(0);
    let end = position + 1 + rows.get(position).map_or(0, |gpu| gpu.partitions.len());
    rows.into_iter().skip(end.saturating_sub(height).min(position)).take(height).collect()
}

/// The GPUs, the chart and the processes; and the footer that goes with them.
fn tables(snapshot: &Snapshot<'_>, view: &mut View, theme: Theme, size: Size) -> (Vec<Line<'static>>, Line<'static>) {
    let (width, height) = (usize::from(size.width), usize::from(size.height));
    let selected = view.gpu(snapshot);
    let live = gpus::Live { selected: selected.map(|gpu| gpu.info().index), span_s: view.span_s() };
    let gpu_rows = fitting_gpu_rows(snapshot, live.selected, height.saturating_sub(1 + LEAST_FOR_PROCESSES).max(1));
    let mut lines = gpus::lines(snapshot, &gpu_rows, Some(live), theme, width);

    // The chart's height does not depend on the processes, so that it holds still as they come and go.
    let left = height.saturating_sub(lines.len());
    if let Some(gpu) = selected.filter(|_| left >= CHART_LINES.start + LEAST_FOR_PROCESSES) {
        let chart_height = (left * 2 / 5).clamp(CHART_LINES.start, CHART_LINES.end - 1);
        let margin = usize::from(left > CHART_LINES.end);
        lines.resize(lines.len() + margin, Line::default());
        let end = lines.len() + chart_height + margin;
        let chart_size = Size::new(size.width, chart_height as u16);
        lines.extend(chart::power(gpu, snapshot.clock.time, live.span_s, chart_size, theme));
        lines.resize(end, Line::default());
    }

    let rows = view.query.select(&snapshot.processes);
    let shown = view.scroll(&rows, height.saturating_sub(lines.len() + 1));
    let cursor = view.cursor_in(&rows[shown.clone()]).map(|position| lines.len() + 1 + position);
    lines.extend(processes::lines(&rows[shown.clone()], theme, width));
    if let Some(line) = cursor.and_then(|position| lines.get_mut(position)) {
        *line = std::mem::take(line).reversed();
    }
    let hidden_gpus = snapshot.gpus.len() - gpu_rows.iter().filter(|gpu| gpu.info().parent.is_none()).count();
    (lines, footer(view, shown, rows.len(), hidden_gpus, theme))
}

fn footer(view: &View, shown: Range<usize>, count: usize, hidden_gpus: usize, theme: Theme) -> Line<'static> {
    let Query { sort, is_reversed, filter, gpu } = &view.query;
    if view.mode == Mode::Filter {
        let prompt = theme.span(&format!("Filter: {filter}_"), Tone::Heading);
        return Line::from(vec![prompt, theme.span("   Enter keeps it, Esc clears it", Tone::Faint)]);
    }
    let mut text = match count {
        0 => "No processes".to_owned(),
        1 => "1 process".to_owned(),
        _ if shown.len() == count || shown.is_empty() => format!("{count} processes"),
        _ => format!("{}-{} of {count} processes", shown.start + 1, shown.end),
    };
    if let Some(gpu) = gpu {
        text += &format!(" on GPU {gpu}");
    }
    if !filter.is_empty() {
        text += &format!(" with \"{filter}\"");
    }
    if count > 1 {
        text += &format!(", by {}{}", sort.heading(), if *is_reversed { ", reversed" } else { "" });
    }
    if hidden_gpus > 0 {
        text += &format!("; Left and Right show {hidden_gpus} more GPUs");
    }
    Line::from(vec![theme.span(&text, Tone::Plain), theme.span("   ? help  s sort  / filter  q quit", Tone::Faint)])
}

/// All of the process at the cursor, with long fields wrapped.
fn process(snapshot: &Snapshot<'_>, view: &View, theme: Theme, width: usize) -> Vec<Line<'static>> {
    let Some(process) = snapshot.processes.iter().find(|process| Some(process.key()) == view.cursor) else {
        return vec![theme.span("The process has left the GPU.", Tone::Plain).into()];
    };
    let mut lines = Vec::new();
    for (mut name, value) in processes::fields(process) {
        let value = theme.span(&value, Tone::Plain).content;
        let mut rest = &*value;
        while let (piece, 1..) = rest.unicode_truncate(width.saturating_sub(FIELD_NAME_WIDTH)) {
            let heading = theme.span(&format!("{:FIELD_NAME_WIDTH$}", std::mem::take(&mut name)), Tone::Heading);
            lines.push(Line::from(vec![heading, piece.to_owned().into()]));
            rest = &rest[piece.len()..];
        }
    }
    lines
}
