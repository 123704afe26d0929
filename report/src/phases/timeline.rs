//! Pairs marks into occurrences, cuts them to the job, and keeps what needs no samples.
//!
//! The meters see the whole job, whatever the window. Only the figures that are kept here are cut to that.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use gpulse_core::Time;
use gpulse_core::stats::Span;

use super::grow::get_or_grow;
use super::list::LISTED;
use super::names::{OUTSIDE, UNMARKED};
use super::queue::QueuedMark;
use crate::spans::SpanSet;

/// Past this many open occurrences, more are counted and left out.
pub(super) const MAX_OPEN: usize = 100_000;

/// The begin or the end of an occurrence, or of the time outside the job.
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
    /// The same, with each one that the window cuts counted by the share of its time that is left.
    pub(super) whole_count: f64,
    /// How many occurrences of any name began before its first.
    pub(super) rank: Option<u64>,
    /// The time in which any occurrence was open.
    pub(super) time_us: i64,
    /// The lengths of its occurrences, added up.
    pub(super) summed_us: i64,
    pub(super) items: f64,
    pub(super) left_open: u64,
    /// For how long those have been open since their ends may have been lost to damage.
    pub(super) doubtful_us: i64,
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
    pub(super) job: Span,
    pub(super) window: Span,
    /// The times whose marks damage may have taken, and those for which that leaves it unknown what was open.
    pub(super) damaged: SpanSet,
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
    /// How many occurrences are open inside the job, and since when none has been.
    inside: u32,
    idle_since: Time,
    begun: u64,
}

impl Timeline {
    pub(super) fn new(window: Span) -> Self {
        Self {
            job: Span::ALL,
            window,
            damaged: SpanSet::default(),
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

    /// Moves on to `time`, into the job or out of it.
    pub(super) fn advance(&mut self, time: Time, changes: Changes<'_>) {
        let earliest = self.sampled.start.min(self.marked.start);
        if self.stage == Stage::Unstarted && earliest <= time {
            // Where nothing is cut off, the meters are given no marks but the program's own.
            self.stage = if self.job.contains(earliest) { Stage::Inside } else { Stage::Before };
            match self.stage {
                Stage::Inside => self.idle_since = earliest,
                _ => changes(outside(Time::MIN, None)),
            }
        }
        let first = self.job.start.max(earliest).max(self.now);
        if self.stage == Stage::Before && first <= time.min(self.job.end) {
            self.stage = Stage::Inside;
            self.now = first;
            self.idle_since = first;
            changes(outside(first, Some(Ending::default())));
            self.open().into_iter().for_each(|(track, open)| self.begin(track, open, changes));
        }
        if self.stage == Stage::Inside && self.job.end < time {
            self.leave(self.job.end, false, changes);
        }
        self.now = self.now.max(time);
    }

    pub(super) fn mark(&mut self, mark: QueuedMark, changes: Changes<'_>) {
        self.marked.include(mark.time);
        // An occurrence that ends as the job starts, or begins as it ends, is not in it.
        let nudge_us = match mark.begins {
            None if mark.time == self.job.start && self.stage != Stage::Inside => -1,
            Some(_) if mark.time == self.job.end => 1,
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
        self.advance(last.min(self.job.end), changes);
        if self.stage == Stage::Inside {
            self.leave(last.min(self.job.end), last <= self.job.end, changes);
        }
        let counted = self.counted();
        for (_, open) in self.open().into_iter().filter(|(_, open)| open.start < counted.end) {
            let damage = self.damaged.iter().find(|damage| damage.end >= open.start);
            let doubtful = damage.map_or(Span::EMPTY, |damage| Span { start: damage.end, end: last }.overlap(counted));
            let stats = get_or_grow(&mut self.name_stats, open.name);
            stats.left_open += 1;
            stats.doubtful_us = stats.doubtful_us.max(doubtful.duration_us());
            self.count_items(&open, open.items, last);
        }
    }

    /// The time that the figures are of.
    pub(super) fn counted(&self) -> Span {
        self.job.overlap(self.window)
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
            // Its begin may have been lost to the latest damage, and nothing says what its name was.
            let now = self.now;
            if let Some(damage) = self.damaged.iter().take_while(|damage| damage.start <= now).last() {
                self.damaged.insert(Span { start: damage.start, end: now });
            }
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
        let share = match span.overlap(self.counted()) {
            inside if inside == span => 1.0,
            inside => inside.duration_us() as f64 / span.duration_us().max(1) as f64,
        };
        get_or_grow(&mut self.name_stats, open.name).items += items as f64 * share;
        if share < 1.0 { (items as f64 * share).round() as u64 } else { items }
    }

    /// Ends what is open, because the stream has ended or else because the job has.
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
        stats.rank.get_or_insert(self.begun);
        self.begun += 1;
        stats.overlaps_others |= self.inside > stats.open && open.gpu.is_none();
        stats.is_listed |= open.is_listed;
        stats.open += 1;
        self.inside += 1;
        changes(self.change(track, &open, None));
    }

    fn end(&mut self, track: u32, open: Open, ending: Ending, changes: Changes<'_>) {
        let stats = get_or_grow(&mut self.name_stats, open.name);
        stats.open -= 1;
        self.inside -= 1;
        self.idle_since = self.now;
        let span = Span { start: open.start.max(stats.since), end: self.now };
        if let Some(part) = cut(span, self.window) {
            stats.count += 1;
            stats.whole_count += if part == span { 1.0 } else { part.duration_us() as f64 / span.duration_us() as f64 };
            stats.summed_us = stats.summed_us.saturating_add(part.duration_us());
        }
        if stats.open == 0 {
            stats.time_us += Span { start: stats.since, end: self.now }.overlap(self.window).duration_us();
        }
        changes(self.change(track, &open, Some(ending)));
    }

    fn count_unmarked(&mut self) {
        let idle_us =
            Span { start: self.idle_since, end: self.now }.overlap(self.sampled).overlap(self.window).duration_us();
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

/// The part of an occurrence that is in `window`. One that ends as the window starts, or begins as it ends, is not.
pub(super) fn cut(occurrence: Span, window: Span) -> Option<Span> {
    let part = occurrence.overlap(window);
    (part.duration_us() > 0 || part == occurrence && part.start < window.end).then_some(part)
}

fn outside(time: Time, ending: Option<Ending>) -> Change {
    Change { time, name: OUTSIDE, gpu: None, track: 0, ending }
}
