//! Single occurrences. They wait until the fit has settled their time on every GPU.

use std::collections::VecDeque;

use gpulse_core::Time;
use gpulse_core::stats::Span;

use super::curve::{LEAST_ERROR, Totals};
use super::gpu::{GpuMeter, GpuMeters};
use super::grow::get_or_grow;
use super::names::{Names, OUTSIDE};
use super::timeline::{Change, Ending, cut};
use crate::numbers::seconds;

/// Up to this many changes, or steps of one GPU's power, wait for the end: only then is it sure which GPUs the job used.
const MAX_PENDING: usize = 1 << 17;

/// One occurrence of a phase, cut to the time that counts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occurrence<'a> {
    /// The phase's name.
    pub name: &'a str,
    /// When it began, in Unix microseconds.
    pub start_us: i64,
    /// When it ended.
    pub end_us: i64,
    /// The index of the whole GPU that it is tied to.
    pub gpu: Option<u16>,
    /// The lowest number that no other open occurrence had when it began. For nested phases, that is their depth.
    pub depth: u32,
    /// Its items of work.
    pub items: u64,
    /// Its energy, if any sample tells of it.
    pub energy_j: Option<f64>,
    /// The bound on that.
    pub energy_error_j: Option<f64>,
    /// Whether it overlapped others of its name. Its energy is then an equal share of theirs: an estimate.
    pub is_shared: bool,
    /// Whether it never ended, and is taken to last until the end of the stream.
    pub is_left_open: bool,
}

pub(super) type OnOccurrence<'a> = &'a mut dyn FnMut(&Occurrence<'_>);

#[derive(Debug)]
pub(super) struct OccurrenceQueue {
    window: Span,
    changes: VecDeque<Change>,
    /// For each track, when its occurrence began, and its totals then on each GPU.
    begun: Vec<(Time, Vec<Option<Totals>>)>,
}

impl OccurrenceQueue {
    pub(super) fn new(window: Span) -> Self {
        Self { window, changes: VecDeque::new(), begun: Vec::new() }
    }

    pub(super) fn push(&mut self, change: Change) {
        self.changes.push_back(change);
    }

    /// Emits what has been settled, if too much waits. `now` is the time before which no more changes will come.
    pub(super) fn emit_if_full(&mut self, now: Time, meters: &mut GpuMeters, names: &Names, each: OnOccurrence<'_>) {
        let curves = meters.all.iter_mut().filter(|gpu| gpu.meaning.is_some()).map(|gpu| gpu.meter.observer_mut());
        let (settled, backlog) =
            curves.fold((now, self.changes.len()), |(time, most), it| (time.min(it.settled), most.max(it.backlog())));
        if backlog > 8 * MAX_PENDING {
            // Some GPU's power has stopped. The others can wait no longer for it.
            let furthest = meters.all.iter_mut().map(|gpu| gpu.meter.observer_mut().settled).max();
            self.emit(furthest.unwrap_or(now).min(now), meters, names, each);
        } else if backlog > MAX_PENDING {
            self.emit(settled, meters, names, each);
        } else {
            // The steps before the first change are no occurrence's, so they need not wait.
            let until = self.changes.front().map_or(now, |change| change.time.min(now));
            meters.all.iter_mut().for_each(|gpu| gpu.meter.observer_mut().advance(until));
        }
    }

    pub(super) fn emit(&mut self, until: Time, meters: &mut GpuMeters, names: &Names, each: OnOccurrence<'_>) {
        let counted = meters.counted();
        while let Some(&change) = self.changes.front().filter(|change| change.time <= until) {
            self.changes.pop_front();
            let now = |gpu: &mut GpuMeter| {
                let runs = gpu.runs(change.gpu);
                runs.then(|| gpu.meter.observer_mut().mark(change.time, change.name, change.ending.is_none()))
            };
            if change.name == OUTSIDE {
                meters.all.iter_mut().for_each(|gpu| _ = now(gpu));
                continue;
            }
            let (start, totals) = get_or_grow(&mut self.begun, change.track as usize);
            let Some(Ending { items, is_left_open }) = change.ending else {
                *start = change.time;
                totals.clear();
                totals.extend(meters.all.iter_mut().map(now));
                continue;
            };
            let part = cut(Span { start: *start, end: change.time }, self.window);
            let span = part.unwrap_or(Span { start: change.time, end: change.time });
            let mut occurrence = Occurrence {
                name: names.text(change.name),
                start_us: span.start.as_us(),
                end_us: span.end.as_us(),
                gpu: change.gpu,
                depth: change.track,
                items,
                energy_j: None,
                energy_error_j: None,
                is_shared: false,
                is_left_open,
            };
            for ((gpu, before), &is_counted) in meters.all.iter_mut().zip(&*totals).zip(&counted) {
                if let Some((before, after)) = before.and_then(|before| Some((before, now(gpu)?)))
                    && is_counted
                {
                    occurrence.add(gpu, before, after);
                }
            }
            if part.is_some() {
                each(&occurrence);
            }
        }
        meters.all.iter_mut().for_each(|gpu| gpu.meter.observer_mut().advance(until));
    }
}

impl Occurrence<'_> {
    fn add(&mut self, gpu: &GpuMeter, before: Totals, after: Totals) {
        let (time_us, covered_us) = (self.end_us - self.start_us, after.covered_us - before.covered_us);
        self.is_shared |= after.overlapped_us > before.overlapped_us;
        if gpu.meaning.is_none() || (covered_us == 0 && time_us > 0) {
            return;
        }
        let energy_j = (after.energy_j - before.energy_j).max(0.0);
        let error_j = (after.error_j - before.error_j).max(0.0)
            + LEAST_ERROR * energy_j
            + gpu.meter.blur_error_j(time_us, [before.blur_us, after.blur_us])
            // Marks are rounded to microseconds.
            + gpu.meter.ceiling_w() * seconds(time_us - covered_us + 1);
        *self.energy_j.get_or_insert(0.0) += energy_j;
        *self.energy_error_j.get_or_insert(0.0) += error_j;
    }
}
