//! Pairs marks into occurrences, cuts them to the time that counts, and keeps what needs no samples.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use gpulse_core::Time;
use gpulse_core::stats::Span;

use super::grow::get_or_grow;
use super::list::LISTED;
use super::names::{OUTSIDE, UNMARKED};
use super::queue::QueuedMark;

/// Past this many open occurrences, more are counted and left out.
pub(super) const MAX_OPEN: usize = 100_000;

/// The begin or the end of an occurrence, or of the time outside the window.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    pub(super) time: Time,
    pub(super) name: u16,
    pub(super) gpu: Option<u16>,
    /// The lowest number that no other open occurrence had when this one began.
    pub(super) track: u32,
    pub(super) ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Ending {
    pub(super) items: u64,
    pub(super) is_left_open: bool,
}

pub(super) type Changes<'a> = &'a mut dyn FnMut(Change);

/// What the marks alone say of a name.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NameStats {
    pub(super) count: u64,
    /// How many occurrences of any name began before its first.
    pub(super) rank: u64,
    /// The time in which any occurrence was open.
    pub(super) time_us: i64,
    /// The lengths of its occurrences, added up.
    pub(super) summed_us: i64,
    pub(super) items: f64,
    pub(super) left_open: u64,
    /// By how much its marks have been moved for coming too late.
    pub(super) moved_us: i64,
    pub(super) is_listed: bool,
    /// Whether it was ever open along with another name on the same GPU, as far as the ties tell.
    pub(super) overlaps_others: bool,
    open: u32,
    since: Time,
}

/// Marks that could not be used as they were.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct MarkErrors {
    pub(super) lost: u64,
    pub(super) late: u64,
    pub(super) unmatched_ends: u64,
    pub(super) over_limit: u64,
}

impl MarkErrors {
    pub(super) fn merge(&mut self, other: Self) {
        self.lost = self.lost.saturating_add(other.lost);
        self.late += other.late;
        self.unmatched_ends += other.unmatched_ends;
        self.over_limit += other.over_limit;
    }
}

#[derive(Clone, Copy, Debug)]
struct Open {
    start: Time,
    name: u16,
    gpu: Option<u16>,
    items: u64,
    is_listed: bool,
    /// The track of an earlier occurrence that is open under the same id.
    shadowed: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Unstarted,
    Before,
    Inside,
    After,
}

#[derive(Debug)]
pub(super) struct Timeline {
    pub(super) window: Span,
    /// From the first sample to the latest. Time outside that is not unmarked, but unknown.
    pub(super) sampled: Span,
    /// From the first mark to the latest.
    pub(super) marked: Span,
    pub(super) name_stats: Vec<NameStats>,
    pub(super) mark_errors: MarkErrors,
    pub(super) now: Time,
    stage: Stage,
    tracks: Vec<Option<Open>>,
    free_tracks: BinaryHeap<Reverse<u32>>,
    track_of: HashMap<(u32, u64), u32>,
    /// How many occurrences are open inside the window, and since when none has been.
    inside: u32,
    idle_since: Time,
    begun: u64,
}

impl Timeline {
    pub(super) fn new(window: Span) -> Self {
        Self {
            window,
            sampled: Span::EMPTY,
            marked: Span::EMPTY,
            name_stats: Vec::new(),
            mark_errors: MarkErrors::default(),
            now: Time::MIN,
            stage: Stage::Unstarted,
            tracks: Vec::new(),
            free_tracks: BinaryHeap::new(),
            track_of: HashMap::new(),
            inside: 0,
            idle_since: Time::MIN,
            begun: 0,
        }
    }

    /// Moves on to `time`, into the window or out of it.
    pub(super) fn advance(&mut self, time: Time, changes: Changes<'_>) {
        let earliest = self.sampled.start.min(self.marked.start);
        if self.stage == Stage::Unstarted && earliest <= time {
            // Where nothing is cut off, the meters are given no marks but the program's own.
            self.stage = if self.window.contains(earliest) { Stage::Inside } else { Stage::Before };
            match self.stage {
                Stage::Inside => self.idle_since = earliest,
                _ => changes(outside(Time::MIN, None)),
            }
        }
        let first = self.window.start.max(earliest).max(self.now);
        if self.stage == Stage::Before && first <= time.min(self.window.end) {
            self.stage = Stage::Inside;
            self.now = first;
            self.idle_since = first;
            changes(outside(first, Some(Ending::default())));
            self.open().into_iter().for_each(|(track, open)| self.begin(track, open, changes));
        }
        if self.stage == Stage::Inside && self.window.end < time {
            self.leave(self.window.end, false, changes);
        }
        self.now = self.now.max(time);
    }

    pub(super) fn mark(&mut self, mark: QueuedMark, changes: Changes<'_>) {
        self.marked.include(mark.time);
        // An occurrence that ends as the window starts, or begins as it ends, is not in it.
        let nudge_us = match mark.begins {
            None if mark.time == self.window.start && self.stage != Stage::Inside => -1,
            Some(_) if mark.time == self.window.end => 1,
            _ => 0,
        };
        let moved_us = self.now.since(mark.time).max(0) * i64::from(self.stage == Stage::Inside);
        self.advance(mark.time.plus(nudge_us), changes);
        let name = match mark.begins {
            Some(name) => self.take_begin(&mark, name, changes),
            None => self.take_end(&mark, changes),
        };
        if let Some(name) = name.filter(|_| moved_us > 0) {
            self.mark_errors.late += 1;
            let stats = get_or_grow(&mut self.name_stats, name);
            stats.moved_us = stats.moved_us.saturating_add(moved_us);
        }
    }

    /// Ends what is still open, at the last sample or mark.
    pub(super) fn finish(&mut self, changes: Changes<'_>) {
        let last = self.sampled.end.max(self.marked.end);
        self.advance(last.min(self.window.end), changes);
        if self.stage == Stage::Inside {
            self.leave(last.min(self.window.end), last <= self.window.end, changes);
        }
        let end = self.window.end;
        for (_, open) in self.open().into_iter().filter(|(_, open)| open.start < end) {
            get_or_grow(&mut self.name_stats, open.name).left_open += 1;
            self.count_items(&open, open.items, last);
        }
    }

    /// The changes that bring a GPU which has only now appeared up to date.
    pub(super) fn catch_up(&self, changes: Changes<'_>) {
        match self.stage {
            Stage::Unstarted => {}
            Stage::Inside => self.open().into_iter().for_each(|(track, open)| changes(self.change(track, &open, None))),
            Stage::Before | Stage::After => changes(outside(Time::MIN, None)),
        }
    }

    fn take_begin(&mut self, mark: &QueuedMark, name: u16, changes: Changes<'_>) -> Option<u16> {
        if self.free_tracks.is_empty() && self.tracks.len() >= MAX_OPEN {
            self.mark_errors.over_limit += 1;
            return None;
        }
        let track = self.free_tracks.pop().map_or(self.tracks.len() as u32, |Reverse(track)| track);
        let shadowed = self.track_of.insert((mark.writer, mark.id), track);
        let is_listed = mark.writer == LISTED;
        let open = Open { start: self.now, name, gpu: mark.gpu, items: mark.items, is_listed, shadowed };
        *get_or_grow(&mut self.tracks, track as usize) = Some(open);
        if self.stage == Stage::Inside {
            self.begin(track, open, changes);
        }
        Some(name)
    }

    fn take_end(&mut self, mark: &QueuedMark, changes: Changes<'_>) -> Option<u16> {
        let Some(track) = self.track_of.remove(&(mark.writer, mark.id)) else {
            self.mark_errors.unmatched_ends += u64::from(self.stage == Stage::Inside);
            return None;
        };
        let open = self.tracks[track as usize].take()?;
        self.free_tracks.push(Reverse(track));
        self.track_of.extend(open.shadowed.map(|track| ((mark.writer, mark.id), track)));
        let items = self.count_items(&open, open.items.saturating_add(mark.items), self.now);
        if self.stage == Stage::Inside {
            self.end(track, open, Ending { items, is_left_open: false }, changes);
        }
        Some(open.name)
    }

    /// Counts the share of `items` that falls in the window, and returns it.
    fn count_items(&mut self, open: &Open, items: u64, end: Time) -> u64 {
        let span = Span { start: open.start, end };
        let share = match span.overlap(self.window) {
            inside if inside == span => 1.0,
            inside => inside.duration_us() as f64 / span.duration_us().max(1) as f64,
        };
        get_or_grow(&mut self.name_stats, open.name).items += items as f64 * share;
        if share < 1.0 { (items as f64 * share).round() as u64 } else { items }
    }

    /// Ends what is open, because the stream has ended or else because the window has.
    fn leave(&mut self, time: Time, is_last: bool, changes: Changes<'_>) {
        self.now = self.now.max(time);
        for (track, open) in self.open().into_iter().rev() {
            let items = if is_last { open.items } else { 0 };
            self.end(track, open, Ending { items, is_left_open: is_last }, changes);
        }
        self.count_unmarked();
        self.stage = Stage::After;
        if !is_last {
            changes(outside(self.now, None));
        }
    }

    fn begin(&mut self, track: u32, open: Open, changes: Changes<'_>) {
        if self.inside == 0 {
            self.count_unmarked();
        }
        let stats = get_or_grow(&mut self.name_stats, open.name);
        if stats.open == 0 {
            stats.since = self.now;
        }
        if stats.count == 0 {
            stats.rank = self.begun;
        }
        self.begun += 1;
        stats.overlaps_others |= self.inside > stats.open && open.gpu.is_none();
        stats.is_listed |= open.is_listed;
        stats.count += 1;
        stats.open += 1;
        self.inside += 1;
        changes(self.change(track, &open, None));
    }

    fn end(&mut self, track: u32, open: Open, ending: Ending, changes: Changes<'_>) {
        let stats = get_or_grow(&mut self.name_stats, open.name);
        stats.open -= 1;
        self.inside -= 1;
        self.idle_since = self.now;
        stats.summed_us = stats.summed_us.saturating_add(self.now.since(open.start.max(stats.since)));
        if stats.open == 0 {
            stats.time_us += self.now.since(stats.since);
        }
        changes(self.change(track, &open, Some(ending)));
    }

    fn count_unmarked(&mut self) {
        let idle_us = Span { start: self.idle_since, end: self.now }.overlap(self.sampled).duration_us();
        let stats = get_or_grow(&mut self.name_stats, UNMARKED);
        stats.count += u64::from(idle_us > 0);
        stats.time_us += idle_us;
        stats.summed_us = stats.time_us;
    }

    fn change(&self, track: u32, open: &Open, ending: Option<Ending>) -> Change {
        Change { time: self.now, name: open.name, gpu: open.gpu, track, ending }
    }

    fn open(&self) -> Vec<(u32, Open)> {
        (0..).zip(&self.tracks).filter_map(|(track, open)| Some((track, (*open)?))).collect()
    }
}

fn outside(time: Time, ending: Option<Ending>) -> Change {
    Change { time, name: OUTSIDE, gpu: None, track: 0, ending }
}
