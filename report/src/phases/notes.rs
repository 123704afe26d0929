//! What a reader of the table should know.

use std::collections::BTreeSet;

use gpulse_core::phase::Method;
use gpulse_core::stats::Span;
use gpulse_core::{MILLISECOND, Meaning};

use super::lane::Lane;
use super::names::{MAX_NAMES, OVERFLOW};
use super::timeline::{MAX_OPEN, Mishaps, Timeline};
use super::{PhaseList, PhaseRow};
use crate::printable;
use crate::text::shorten;
use crate::text::units::{count, duration, number};

/// A smaller offset between the clocks is within what the driver's stamps do by themselves.
const NOTABLE_OFFSET_US: i64 = 2 * MILLISECOND;
const MAX_NAMED: usize = 3;

/// Why a GPU's power is only integrated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Bluntness {
    Unmeasured,
    Polled,
    Averaged,
}

/// What the notes need beside the rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Circumstances {
    pub(super) sampled: Span,
    marked: Span,
    mishaps: Mishaps,
    bluntness: BTreeSet<Bluntness>,
    has_power: bool,
    has_company: bool,
    has_overflow: bool,
    has_empty_list: bool,
    clock_offset_us: Option<i64>,
}

impl Circumstances {
    pub(super) fn new(timeline: &Timeline, lanes: &[&mut Lane], list: &PhaseList) -> Self {
        let bluntness = |lane: &&mut Lane| match lane.meaning? {
            _ if lane.sensor()?.is_measured() => None,
            Meaning::Filtered => Some(Bluntness::Unmeasured),
            Meaning::Point => Some(Bluntness::Polled),
            _ => Some(Bluntness::Averaged),
        };
        Self {
            sampled: timeline.sampled,
            marked: timeline.marked,
            mishaps: timeline.mishaps,
            bluntness: lanes.iter().filter_map(bluntness).collect(),
            has_power: lanes.iter().any(|lane| lane.meaning.is_some()),
            has_company: timeline.tallies.iter().any(|tally| tally.has_company),
            has_overflow: timeline.tallies.get(usize::from(OVERFLOW)).is_some_and(|tally| tally.count > 0),
            has_empty_list: list.was_read() && list.is_empty(),
            clock_offset_us: lanes.iter().filter_map(|lane| lane.meter.clock_offset_us()).max_by_key(|us| us.abs()),
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        (self.sampled, self.marked) = (self.sampled.hull(other.sampled), self.marked.hull(other.marked));
        self.mishaps.merge(other.mishaps);
        self.bluntness.extend(other.bluntness);
        self.has_power |= other.has_power;
        self.has_company |= other.has_company;
        self.has_overflow |= other.has_overflow;
        self.has_empty_list |= other.has_empty_list;
        self.clock_offset_us = self.clock_offset_us.into_iter().chain(other.clock_offset_us).max_by_key(|us| us.abs());
    }
}

pub(super) fn all(rows: &[PhaseRow], circumstances: &Circumstances) -> Vec<String> {
    if rows.is_empty() {
        return why_empty(circumstances).into_iter().collect();
    }
    let notes = [of_power(rows, circumstances), of_rows(rows, circumstances), of_marks(circumstances)];
    notes.into_iter().flatten().flatten().collect()
}

fn why_empty(circumstances: &Circumstances) -> Option<String> {
    if circumstances.has_empty_list {
        Some("The file of phases lists none.".to_owned())
    } else {
        (!circumstances.marked.is_empty()).then(|| "No phase lies in the time that is reported.".to_owned())
    }
}

fn of_power(rows: &[PhaseRow], circumstances: &Circumstances) -> Vec<Option<String>> {
    let Circumstances { sampled, marked, .. } = *circumstances;
    if !circumstances.has_power {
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
        named(rows, is_blurred).map(|it| format!("Wide bounds: the samples cannot tell {it} apart from the rest.")),
        named(rows, |row| is_guessed(row) && row.seconds > 0.0)
            .map(|it| format!("No power was sampled during {it}: the energy is a guess from the GPU's mean.")),
        named(rows, is_partial).map(|it| {
            format!("Power is missing for part of {it}: the energy leaves that out, and the bound covers it.")
        }),
        named(rows, |row| row.energy_j.is_none() && !row.is_unmarked())
            .map(|it| format!("No energy for {it}: tied to a GPU whose power was not recorded.")),
        circumstances.clock_offset_us.filter(|us| us.abs() >= NOTABLE_OFFSET_US).map(|us| {
            let (ms, side) = (us.abs() / MILLISECOND, if us > 0 { "after" } else { "before" });
            format!("Power moves {ms} ms or more {side} the marks: it varies within phases, or the marks are off.")
        }),
    ];
    notes.extend(circumstances.bluntness.iter().map(|bluntness| {
        let (cause, limit) = match bluntness {
            Bluntness::Unmeasured => ("This GPU's sensor has not been characterised", "a second"),
            Bluntness::Polled => ("Power was polled, not read from the driver's buffer", "a few seconds"),
            Bluntness::Averaged => ("Power was polled, and may be a mean over a second", "ten seconds"),
        };
        Some(format!("{cause}, so it is only integrated: phases shorter than {limit} blur together."))
    }));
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
            let apart = duration(super::seconds(early_us.max(late_us)));
            format!("They lie {apart} {side} them: check that they are Unix microseconds, and a log's zone (TZ)")
        }
    };
    format!("No phase lies within the samples, so each energy is only a guess. {hint}.")
}

fn of_rows(rows: &[PhaseRow], circumstances: &Circumstances) -> Vec<Option<String>> {
    let is_shared = rows.iter().any(|row| row.estimated_energy_share_j.is_some());
    vec![
        circumstances.has_company.then(|| "A phase includes those inside it or beside it, so rows overlap.".to_owned()),
        named(rows, |row| row.overlapped && row.energy_j.is_some())
            .map(|it| format!("Occurrences of {it} overlap: each one's energy is an estimate, an equal share.")),
        named(rows, |row| row.left_open > 0).map(|it| format!("Left open: {it}, counted until the end.")),
        is_shared
            .then(|| "Others used the GPU too. The job's share is an estimate, by its share of SM use.".to_owned()),
    ]
}

fn of_marks(circumstances: &Circumstances) -> Vec<Option<String>> {
    let Mishaps { lost, late, stray_ends, crowded_out } = circumstances.mishaps;
    let note = |amount: u64, noun: &str, text: &str| (amount > 0).then(|| format!("{} {text}.", count(amount, noun)));
    let (max_open, max_names) = (number(MAX_OPEN as u64), number(MAX_NAMES.into()));
    vec![
        note(lost, "mark", "lost: counts are too low, and the bounds allow for it"),
        note(late, "mark", "came too late and had to be moved; the bounds allow for it"),
        note(stray_ends.saturating_sub(crowded_out), "end", "had no begin"),
        note(crowded_out, "occurrence", &format!("left out, because {max_open} were open already")),
        circumstances.has_overflow.then(|| format!("Names after the first {max_names} share one row.")),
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
