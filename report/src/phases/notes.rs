//! What a reader of the table should know.

use gpulse_core::MILLISECOND;
use gpulse_core::phase::Method;
use gpulse_core::stats::Span;

use super::gpu::GpuMeter;
use super::list::PhaseList;
use super::names::{MAX_NAMES, OVERFLOW};
use super::row::PhaseRow;
use super::sensors::Sensors;
use super::timeline::{MAX_OPEN, MarkErrors, Timeline};
use crate::numbers::seconds;
use crate::page::shorten;
use crate::units::{count, duration, number};
use crate::words::printable;

/// A smaller offset between the clocks is within what the driver's stamps do by themselves.
const NOTABLE_OFFSET_US: i64 = 2 * MILLISECOND;
const MAX_NAMED: usize = 3;
/// This goes with the column of the job's share.
pub(super) const SHARED: &str = "Others used the GPU too. The job's share is an estimate, by its share of SM use.";

/// What the notes need beside the rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct NoteContext {
    pub(super) sampled: Span,
    marked: Span,
    mark_errors: MarkErrors,
    sensors: Sensors,
    has_power: bool,
    overlaps_others: bool,
    has_overflow: bool,
    has_damage: bool,
    has_empty_list: bool,
    clock_offset_us: Option<i64>,
}

impl NoteContext {
    pub(super) fn new(timeline: &Timeline, meters: &[&mut GpuMeter], list: &PhaseList) -> Self {
        Self {
            sampled: timeline.sampled,
            marked: timeline.marked,
            mark_errors: timeline.mark_errors,
            sensors: Sensors::of(meters),
            has_power: meters.iter().any(|gpu| gpu.meaning.is_some()),
            overlaps_others: timeline.name_stats.iter().any(|stats| stats.overlaps_others),
            has_overflow: timeline.name_stats.get(usize::from(OVERFLOW)).is_some_and(|stats| stats.count > 0),
            has_damage: timeline.damaged.iter().any(|span| span.overlap(timeline.counted()).duration_us() > 0)
                || timeline.name_stats.iter().any(|stats| stats.doubtful_us > 0),
            has_empty_list: list.was_read() && list.is_empty(),
            clock_offset_us: meters.iter().filter_map(|gpu| gpu.meter.clock_offset_us()).max_by_key(|us| us.abs()),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.sampled = self.sampled.hull(other.sampled);
        self.marked = self.marked.hull(other.marked);
        self.mark_errors.merge(other.mark_errors);
        self.sensors.merge(other.sensors);
        self.has_power |= other.has_power;
        self.overlaps_others |= other.overlaps_others;
        self.has_overflow |= other.has_overflow;
        self.has_damage |= other.has_damage;
        self.has_empty_list |= other.has_empty_list;
        self.clock_offset_us = self.clock_offset_us.into_iter().chain(other.clock_offset_us).max_by_key(|us| us.abs());
    }
}

pub(super) fn all(rows: &[PhaseRow], context: &NoteContext) -> Vec<String> {
    if rows.is_empty() {
        return why_empty(context).into_iter().collect();
    }
    let notes = [of_power(rows, context), of_rows(rows, context), of_marks(context)];
    notes.into_iter().flatten().flatten().collect()
}

fn why_empty(context: &NoteContext) -> Option<String> {
    if context.has_empty_list {
        Some("The file of phases lists none.".to_owned())
    } else {
        (!context.marked.is_empty()).then(|| "No phase lies in the time that is reported.".to_owned())
    }
}

fn of_power(rows: &[PhaseRow], context: &NoteContext) -> Vec<Option<String>> {
    let NoteContext { sampled, marked, .. } = *context;
    if !context.has_power {
        let cause = if sampled.is_empty() { "no sample has a time" } else { "no power was recorded" };
        return vec![Some(format!("The phases have no energy: {cause}."))];
    }
    if sampled.overlap(marked).is_empty() {
        return vec![Some(misplaced(sampled, marked))];
    }
    let is_guessed = |row: &PhaseRow| row.method == Some(Method::Extrapolated);
    let is_partial = |row: &PhaseRow| !is_guessed(row) && row.uncovered_seconds > 0.0 && !row.is_unmarked();
    let is_blurred = |row: &PhaseRow| row.unresolved && !is_guessed(row) && !is_partial(row) && !row.is_unmarked();
    let mut notes = vec![
        named(rows, is_blurred)
            .filter(|_| !context.has_damage)
            .map(|it| format!("Wide bounds: the samples cannot tell {it} apart from the rest.")),
        named(rows, |row| is_guessed(row) && row.seconds > 0.0)
            .map(|it| format!("No power was sampled during {it}: the energy is a guess from the GPU's mean.")),
        named(rows, is_partial).map(|it| {
            format!("Power is missing for part of {it}: the energy leaves that out, and the bound covers it.")
        }),
        named(rows, |row| row.energy_j.is_none() && !row.is_unmarked())
            .map(|it| format!("No energy for {it}: its GPU's power was not recorded then.")),
        context.clock_offset_us.filter(|us| us.abs() >= NOTABLE_OFFSET_US).map(|us| {
            let (ms, side) = (us.abs() / MILLISECOND, if us > 0 { "after" } else { "before" });
            format!("Power moves {ms} ms or more {side} the marks: it varies within phases, or the marks are off.")
        }),
    ];
    notes.extend(context.sensors.notes().map(Some));
    notes
}

fn misplaced(sampled: Span, marked: Span) -> String {
    let ratio = sampled.start.as_us() as f64 / marked.start.as_us() as f64;
    let units = [(1e6, "seconds"), (1e3, "milliseconds"), (1e-3, "nanoseconds")];
    let hint = match units.into_iter().find(|(factor, _)| (0.5..2.0).contains(&(ratio / factor))) {
        Some((_, unit)) => format!("Their times look like {unit}, and must be Unix microseconds"),
        None => {
            let (early_us, late_us) = (sampled.start.since(marked.end), marked.start.since(sampled.end));
            let side = if early_us > 0 { "before" } else { "after" };
            let apart = duration(seconds(early_us.max(late_us)));
            format!("They lie {apart} {side} them: check that they are Unix microseconds, and a log's zone (TZ)")
        }
    };
    format!("No phase lies within the samples, so each energy is only a guess. {hint}.")
}

fn of_rows(rows: &[PhaseRow], context: &NoteContext) -> Vec<Option<String>> {
    let is_shared = rows.iter().any(|row| row.estimated_energy_share_j.is_some());
    vec![
        context.overlaps_others.then(|| "A phase includes those inside it or beside it, so rows overlap.".to_owned()),
        named(rows, |row| row.overlapped && row.energy_j.is_some())
            .map(|it| format!("Occurrences of {it} overlap: each one's energy is an estimate, an equal share.")),
        named(rows, |row| row.left_open > 0).map(|it| format!("Left open: {it}, counted until the end.")),
        is_shared.then(|| SHARED.to_owned()),
    ]
}

fn of_marks(context: &NoteContext) -> Vec<Option<String>> {
    let MarkErrors { lost, late, unmatched_ends, over_limit } = context.mark_errors;
    let note = |amount: u64, noun: &str, text: &str| (amount > 0).then(|| format!("{} {text}.", count(amount, noun)));
    let (max_open, max_names) = (number(MAX_OPEN as u64), number(MAX_NAMES.into()));
    vec![
        context.has_damage.then(|| {
            "Damage may have taken marks: counts and times may be wrong, and the bounds allow for it.".to_owned()
        }),
        note(lost, "mark", "lost: counts are too low, and the bounds allow for it"),
        note(late, "mark", "came too late and had to be moved; the bounds allow for it"),
        note(unmatched_ends.saturating_sub(over_limit), "end", "had no begin"),
        note(over_limit, "occurrence", &format!("left out, because {max_open} were open already")),
        context.has_overflow.then(|| format!("Names after the first {max_names} share one row.")),
    ]
}

/// The names of the rows that are `wanted`, as a phrase.
fn named(rows: &[PhaseRow], wanted: impl Fn(&PhaseRow) -> bool) -> Option<String> {
    let rows: Vec<_> = rows.iter().filter(|row| wanted(row)).collect();
    let shown = if rows.len() > MAX_NAMED + 1 { MAX_NAMED } else { rows.len() };
    let mut words: Vec<_> = rows[..shown].iter().map(|row| shorten(&printable(&row.name), 30)).collect();
    words.extend((shown < rows.len()).then(|| format!("{} more", number((rows.len() - shown) as u64))));
    let last = words.pop()?;
    Some(if words.is_empty() { last } else { format!("{} and {last}", words.join(", ")) })
}
