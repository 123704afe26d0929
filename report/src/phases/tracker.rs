//! Routes each record, and decides when the marks and samples that wait may be joined.

use std::collections::HashSet;

use gpulse_core::stats::Span;
use gpulse_core::{
    Boundary, Clock, Dropped, EventKind, Gpu, Mark, Metric, Reading, Record, Role, SECOND, Sample, Time, Watermark,
};

use super::assemble;
use super::gpu::{GpuMeter, GpuMeters};
use super::list::PhaseList;
use super::names::Names;
use super::occurrences::{OccurrenceQueue, OnOccurrence};
use super::options::PhaseOptions;
use super::queue::{MarkQueue, QueuedMark};
use super::table::PhaseTable;
use super::timeline::{Change, Timeline};
use crate::input::is_next_file;

/// With no watermark to go by, records are taken to be no later than this.
const MAX_LAG_US: i64 = Watermark::MAX_LAG_US + SECOND;
/// That rule is applied once in this many records.
const BATCH: usize = 16_384;
/// A log may hold all of one GPU and then all of the next, so much more of it is queued.
const LOG_BATCH: usize = 1 << 20;
/// No more marks than this wait, however fast they come: 16 s of 32,000 phases a second.
const MAX_WAITING_MARKS: usize = 1 << 20;
/// Past this many pids, those of the job that are not declared again are forgotten.
const MAX_PIDS: usize = 50_000;

#[derive(Debug)]
pub(super) struct PhaseTracker {
    /// Unix time less the stream's, by the first clock, so that a step of the wall clock bends nothing.
    offset_us: Option<i64>,
    /// A log has no marks of its own, so without a list there is nothing to do.
    is_idle: bool,
    has_job: bool,
    job_pids: [HashSet<u32>; 2],
    /// Records queued since the last release.
    queued: usize,
    names: Names,
    marks: MarkQueue,
    timeline: Timeline,
    meters: GpuMeters,
    /// There are none unless they are wanted, or a window must cut them.
    occurrences: Option<OccurrenceQueue>,
    /// A time up to which no mark has been lost to damage, and the boundary that has come since, if one has.
    intact_until: Option<Time>,
    boundary: Option<Boundary>,
    /// The first clock of the latest file.
    opening: Option<Clock>,
    /// Whether this file is a copy of the one before it, and has not yet gone further than that did.
    is_repeating: bool,
    /// The phases of the recordings that came before this one in the same file.
    earlier: Option<PhaseTable>,
}

impl PhaseTracker {
    pub(super) fn new(options: &PhaseOptions, wants_occurrences: bool) -> Self {
        Self::of(options.list.clone(), options.window(), wants_occurrences || options.window() != Span::ALL)
    }

    fn of(list: PhaseList, window: Span, keeps_occurrences: bool) -> Self {
        Self {
            offset_us: None,
            is_idle: false,
            has_job: false,
            job_pids: Default::default(),
            queued: 0,
            names: Names::new(),
            marks: MarkQueue::new(list),
            timeline: Timeline::new(window),
            meters: GpuMeters::new(keeps_occurrences, window),
            occurrences: keeps_occurrences.then(|| OccurrenceQueue::new(window)),
            intact_until: None,
            boundary: None,
            opening: None,
            is_repeating: false,
            earlier: None,
        }
    }

    /// Whether samples are of no use to it.
    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.is_idle || self.is_repeating
    }

    pub(super) fn unix(&self, time: Time) -> Time {
        time.plus(self.offset_us.unwrap_or(0))
    }

    pub(super) fn record(&mut self, record: Record<'_>, each: OnOccurrence<'_>) {
        match record {
            Record::Clock(clock) => self.clock(clock, each),
            _ if self.is_repeating => {}
            Record::Sample(sample) => self.sample(sample, each),
            Record::Mark(mark) => self.mark(&mark, each),
            Record::Watermark(watermark) if !self.is_idle && !self.is_listed_log() => self.watermark(watermark, each),
            Record::Origin(_) => self.is_idle = self.offset_us.is_none() && self.marks.list().is_empty(),
            Record::Gpu(Gpu { index, name, parent, .. }) => {
                if let Some(gpu) = self.gpu(index) {
                    gpu.parent = parent.filter(|&parent| parent != index);
                    if !name.is_empty() {
                        name.clone_into(&mut gpu.model);
                    }
                }
            }
            Record::Process(process) => self.declare(process.pid, process.role),
            Record::Job(job) if !self.has_job => {
                self.has_job = true;
                self.narrow(Span { start: self.unix(job.start), end: Time::MAX });
            }
            Record::Event(event) => {
                if let (EventKind::JobEnd(_), Some(time)) = (event.kind, event.time) {
                    self.narrow(Span { start: Time::MIN, end: self.unix(time) });
                }
            }
            Record::Loss(loss)
                if loss.what == Dropped::Marks && self.unix(loss.time) >= self.timeline.counted().start =>
            {
                self.timeline.mark_errors.lost = self.timeline.mark_errors.lost.saturating_add(loss.count);
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn sample(&mut self, sample: Sample, each: OnOccurrence<'_>) {
        if let (false, Some(time)) = (self.is_idle(), sample.time) {
            self.queue(self.unix(time), sample, each);
        }
    }

    pub(super) fn boundary(&mut self, boundary: Boundary) {
        if boundary == Boundary::NewFile {
            self.end_damage(self.timeline.sampled.end);
        }
        self.boundary = self.boundary.filter(|&earlier| earlier == Boundary::NewFile).or(Some(boundary));
    }

    /// Each chunk begins with a clock.
    fn clock(&mut self, clock: Clock, each: OnOccurrence<'_>) {
        if self.boundary.take_if(|boundary| *boundary == Boundary::NewFile).is_some() {
            self.begin_file(clock, each);
        }
        self.opening.get_or_insert(clock);
        self.offset_us.get_or_insert(clock.to_unix_us(Time::ZERO));
        self.is_idle = false;
        let time = self.unix(clock.time);
        // The chunks of one busy second all have the same clock.
        if Some(time) > self.intact_until {
            self.end_damage(time);
            self.intact_until = Some(time);
            self.is_repeating = false;
        }
    }

    fn begin_file(&mut self, clock: Clock, each: OnOccurrence<'_>) {
        self.is_repeating = self.opening.take() == Some(clock);
        let mut recorded = self.timeline.sampled;
        if let Some(latest_clock) = self.intact_until {
            recorded.include(latest_clock);
        }
        let is_next = self.timeline.job.end == Time::MAX && is_next_file(recorded, self.unix(clock.time));
        if !self.is_repeating && !is_next {
            let next = Self::of(self.marks.list().clone(), self.timeline.window, self.occurrences.is_some());
            self.earlier = Some(std::mem::replace(self, next).finish(each));
        }
    }

    /// Notes that the marks since the last sound chunk may have been lost, if there has been damage.
    fn end_damage(&mut self, end: Time) {
        if self.boundary.take_if(|boundary| *boundary == Boundary::Damage).is_some() {
            let start = self.intact_until.unwrap_or(end.plus(-2 * SECOND));
            self.timeline.damaged.insert(Span { start, end: end.max(start) });
        }
    }

    pub(super) fn finish(mut self, each: OnOccurrence<'_>) -> PhaseTable {
        self.end_damage(self.timeline.sampled.end);
        self.meters.all.iter_mut().for_each(|gpu| gpu.complete_before(Time::MAX));
        self.take_marks(Time::MAX, each);
        self.timeline.finish(&mut |change| apply(change, &mut self.meters, &mut self.occurrences));
        self.meters.all.iter_mut().for_each(GpuMeter::finish);
        if let Some(occurrences) = &mut self.occurrences {
            occurrences.emit(Time::MAX, &mut self.meters, &self.names, each);
        }
        let table = assemble::table(&self.timeline, &mut self.meters, &self.names, self.marks.list());
        let Some(mut earlier) = self.earlier else { return table };
        earlier.merge(table);
        earlier
    }

    fn queue(&mut self, time: Time, Sample { series, value, .. }: Sample, each: OnOccurrence<'_>) {
        self.timeline.sampled.include(time);
        match series.pid {
            Some(pid) => self.queue_process_sample(time, self.meters.whole(series.gpu), pid, series.metric, value),
            None => {
                if let Some(gpu) = self.gpu(series.gpu) {
                    gpu.queue(time, series, value);
                }
            }
        }
        self.count_queued(time, each);
    }

    fn queue_process_sample(&mut self, time: Time, index: u16, pid: u32, metric: Metric, reading: Reading) {
        let (is_own, has_job) = (self.job_pids.iter().any(|pids| pids.contains(&pid)), self.has_job);
        let Some(gpu) = self.gpu(index).filter(|_| has_job) else { return };
        gpu.has_job |= is_own;
        if let (Metric::PROCESS_SM_UTIL, Ok(used)) = (metric, reading) {
            gpu.has_others |= !is_own && used > 0;
            gpu.usage.queue_sm_use(time, is_own, used);
        }
    }

    fn declare(&mut self, pid: u32, role: Role) {
        match role {
            Role::Job => {
                if self.job_pids[0].len() >= MAX_PIDS {
                    self.job_pids = [HashSet::new(), std::mem::take(&mut self.job_pids[0])];
                }
                self.job_pids[0].insert(pid);
            }
            Role::Other => self.job_pids.iter_mut().for_each(|pids| _ = pids.remove(&pid)),
            // One that has just ended may be declared once more, with its role no longer known.
            _ => {}
        }
    }

    fn mark(&mut self, mark: &Mark<'_>, each: OnOccurrence<'_>) {
        let time = self.unix(mark.time);
        self.is_idle = false;
        self.marks.push(QueuedMark::new(mark, time, &mut self.names));
        self.count_queued(time, each);
    }

    fn watermark(&mut self, watermark: Watermark, each: OnOccurrence<'_>) {
        let time = self.unix(watermark.time);
        if let Some(gpu) = self.gpu(watermark.gpu) {
            gpu.watermark = time;
        }
        let whole = self.meters.all.iter().filter(|gpu| gpu.parent.is_none());
        let slowest = whole.map(|gpu| gpu.watermark).min().unwrap_or(time);
        self.release(slowest.max(time.plus(-MAX_LAG_US)), each);
    }

    fn count_queued(&mut self, time: Time, each: OnOccurrence<'_>) {
        self.queued += 1;
        if self.queued >= if self.is_listed_log() { LOG_BATCH } else { BATCH } {
            self.queued = 0;
            self.marks.sort();
            let overflow = self.marks.time_leaving(MAX_WAITING_MARKS).unwrap_or(Time::MIN);
            self.release(time.plus(-MAX_LAG_US).max(overflow), each);
        }
    }

    /// Joins all that lies before `horizon`.
    fn release(&mut self, horizon: Time, each: OnOccurrence<'_>) {
        // Until a sample is due, the job may yet be declared.
        if horizon <= self.timeline.now || (horizon < self.timeline.sampled.start && !self.timeline.sampled.is_empty())
        {
            return;
        }
        let last = horizon.plus(-1);
        self.meters.all.iter_mut().for_each(|gpu| gpu.complete_before(horizon));
        self.take_marks(last, each);
        self.timeline.advance(last, &mut |change| apply(change, &mut self.meters, &mut self.occurrences));
        self.meters.all.iter_mut().for_each(|gpu| gpu.advance(last));
        self.emit_if_full(each);
    }

    fn take_marks(&mut self, last: Time, each: OnOccurrence<'_>) {
        self.marks.sort();
        for taken in 1.. {
            let Some(mut mark) = self.marks.pop(last, &mut self.names) else { break };
            mark.gpu = mark.gpu.map(|index| self.meters.whole(index));
            self.timeline.mark(mark, &mut |change| apply(change, &mut self.meters, &mut self.occurrences));
            if taken % BATCH == 0 {
                self.emit_if_full(each);
            }
        }
    }

    fn emit_if_full(&mut self, each: OnOccurrence<'_>) {
        if let Some(occurrences) = &mut self.occurrences {
            occurrences.emit_if_full(self.timeline.now, &mut self.meters, &self.names, each);
        }
    }

    fn is_listed_log(&self) -> bool {
        self.offset_us.is_none() && !self.marks.list().is_empty()
    }

    fn narrow(&mut self, span: Span) {
        self.timeline.job = self.timeline.job.overlap(span);
    }

    #[inline]
    fn gpu(&mut self, index: u16) -> Option<&mut GpuMeter> {
        let position = self.meters.position(index).or_else(|| self.add_gpu(index))?;
        self.meters.all.get_mut(position)
    }

    #[cold]
    fn add_gpu(&mut self, index: u16) -> Option<usize> {
        let position = self.meters.add(index)?;
        let gpu = &mut self.meters.all[position];
        self.timeline.catch_up(&mut |change| gpu.change(&change));
        Some(position)
    }
}

fn apply(change: Change, meters: &mut GpuMeters, occurrences: &mut Option<OccurrenceQueue>) {
    meters.all.iter_mut().for_each(|gpu| gpu.change(&change));
    if let Some(occurrences) = occurrences {
        occurrences.push(change);
    }
}
