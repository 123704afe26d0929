//! Routes each record, and decides when the marks and samples that wait may be joined.

use std::collections::HashSet;

use gpulse_core::stats::Span;
use gpulse_core::{Dropped, EventKind, Gpu, Mark, Metric, Reading, Record, Role, SECOND, Sample, Time, Watermark};

use super::assemble;
use super::gpu::{GpuMeter, GpuMeters};
use super::names::{Names, OUTSIDE};
use super::occurrences::{OccurrenceQueue, OnOccurrence};
use super::options::PhaseOptions;
use super::queue::{MarkQueue, QueuedMark};
use super::table::PhaseTable;
use super::timeline::{Change, Timeline};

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
    occurrences: Option<OccurrenceQueue>,
}

impl PhaseTracker {
    pub(super) fn new(options: &PhaseOptions, wants_occurrences: bool) -> Self {
        Self {
            offset_us: None,
            is_idle: false,
            has_job: false,
            job_pids: Default::default(),
            queued: 0,
            names: Names::new(),
            marks: MarkQueue::new(options.list.clone()),
            timeline: Timeline::new(options.window()),
            meters: GpuMeters::new(wants_occurrences),
            occurrences: wants_occurrences.then(OccurrenceQueue::default),
        }
    }

    pub(super) fn unix(&self, time: Time) -> Time {
        time.plus(self.offset_us.unwrap_or(0))
    }

    pub(super) fn record(&mut self, record: Record<'_>, each: OnOccurrence<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample, each),
            Record::Mark(mark) => self.mark(&mark, each),
            Record::Watermark(watermark) if !self.is_idle && !self.is_listed_log() => self.watermark(watermark, each),
            Record::Clock(clock) => {
                self.offset_us.get_or_insert(clock.to_unix_us(Time::ZERO));
                self.is_idle = false;
            }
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
            Record::Loss(loss) if loss.what == Dropped::Marks && self.unix(loss.time) >= self.timeline.window.start => {
                self.timeline.mark_errors.lost = self.timeline.mark_errors.lost.saturating_add(loss.count);
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn sample(&mut self, sample: Sample, each: OnOccurrence<'_>) {
        if let (false, Some(time)) = (self.is_idle, sample.time) {
            self.queue(self.unix(time), sample, each);
        }
    }

    pub(super) fn finish(mut self, each: OnOccurrence<'_>) -> PhaseTable {
        self.take_marks(Time::MAX, each);
        self.timeline.finish(&mut |change| apply(change, &mut self.meters, &mut self.occurrences));
        self.meters.all.iter_mut().for_each(GpuMeter::finish);
        if let Some(occurrences) = &mut self.occurrences {
            occurrences.emit(Time::MAX, &mut self.meters, &self.names, each);
        }
        assemble::table(&self.timeline, &mut self.meters, &self.names, self.marks.list())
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
        self.timeline.window = self.timeline.window.overlap(span);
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
    if let Some(occurrences) = occurrences.as_mut().filter(|_| change.name != OUTSIDE) {
        occurrences.push(change);
    }
}
