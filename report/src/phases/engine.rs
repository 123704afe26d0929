//! Routes each record, and decides when the marks and samples that wait may be joined.

use std::collections::HashSet;

use gpulse_core::stats::Span;
use gpulse_core::{Dropped, EventKind, Mark, Metric, Reading, Record, Role, SECOND, Sample, Time, Watermark};

use super::inbox::{Held, Inbox};
use super::lane::{Lane, Lanes};
use super::ledger::{Each, Ledger};
use super::names::{Names, OUTSIDE};
use super::timeline::{Change, Timeline};
use super::{PhaseOptions, PhaseTable, assemble};

/// With no watermark to go by, records are taken to be no later than this.
const MAX_LAG_US: i64 = Watermark::MAX_LAG_US + SECOND;
/// That rule is applied once in this many records.
const BATCH: usize = 16_384;
/// A log may hold all of one GPU and then all of the next, so much more of it is held.
const LOG_BATCH: usize = 1 << 20;
/// No more marks than this wait, however fast they come: 16 s of 32,000 phases a second.
const MAX_WAITING_MARKS: usize = 1 << 20;
/// Past this many pids, those of the job that are not declared again are forgotten.
const MAX_PIDS: usize = 50_000;

#[derive(Debug)]
pub(super) struct Engine {
    /// Unix time less the stream's, by the first clock, so that a step of the wall clock bends nothing.
    offset_us: Option<i64>,
    /// A log has no marks of its own, so without a list there is nothing to do.
    is_idle: bool,
    has_job: bool,
    job_pids: [HashSet<u32>; 2],
    /// Records held since the last release.
    held: usize,
    names: Names,
    inbox: Inbox,
    timeline: Timeline,
    lanes: Lanes,
    ledger: Option<Ledger>,
}

impl Engine {
    pub(super) fn new(options: &PhaseOptions, wants_occurrences: bool) -> Self {
        Self {
            offset_us: None,
            is_idle: false,
            has_job: false,
            job_pids: Default::default(),
            held: 0,
            names: Names::new(),
            inbox: Inbox::new(options.list.clone()),
            timeline: Timeline::new(options.window()),
            lanes: Lanes::new(wants_occurrences),
            ledger: wants_occurrences.then(Ledger::default),
        }
    }

    pub(super) fn unix(&self, time: Time) -> Time {
        time.plus(self.offset_us.unwrap_or(0))
    }

    pub(super) fn record(&mut self, record: Record<'_>, each: Each<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample, each),
            Record::Mark(mark) => self.mark(&mark, each),
            Record::Watermark(watermark) if !self.is_idle && !self.is_listed_log() => self.watermark(watermark, each),
            Record::Clock(clock) => {
                self.offset_us.get_or_insert(clock.to_unix_us(Time::ZERO));
                self.is_idle = false;
            }
            Record::Origin(_) => self.is_idle = self.offset_us.is_none() && self.inbox.list().is_empty(),
            Record::Gpu(gpu) => {
                if let Some(lane) = self.lane(gpu.index) {
                    lane.parent = gpu.parent.filter(|&parent| parent != gpu.index);
                    if !gpu.name.is_empty() {
                        gpu.name.clone_into(&mut lane.model);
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
                self.timeline.mishaps.lost = self.timeline.mishaps.lost.saturating_add(loss.count);
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn sample(&mut self, sample: Sample, each: Each<'_>) {
        if let (false, Some(time)) = (self.is_idle, sample.time) {
            self.hold(self.unix(time), sample, each);
        }
    }

    pub(super) fn finish(mut self, each: Each<'_>) -> PhaseTable {
        self.take_marks(Time::MAX, each);
        self.timeline.finish(&mut |change| apply(change, &mut self.lanes, &mut self.ledger));
        self.lanes.all.iter_mut().for_each(Lane::finish);
        if let Some(ledger) = &mut self.ledger {
            ledger.give_out(Time::MAX, &mut self.lanes, &self.names, each);
        }
        assemble::table(&self.timeline, &mut self.lanes, &self.names, self.inbox.list())
    }

    fn hold(&mut self, time: Time, Sample { series, value, .. }: Sample, each: Each<'_>) {
        self.timeline.sampled.include(time);
        match series.pid {
            Some(pid) => self.hold_of_process(time, self.lanes.whole(series.gpu), pid, series.metric, value),
            None => self.lane(series.gpu).into_iter().for_each(|lane| lane.hold(time, series, value)),
        }
        self.count_held(time, each);
    }

    fn hold_of_process(&mut self, time: Time, gpu: u16, pid: u32, metric: Metric, reading: Reading) {
        let (is_own, has_job) = (self.job_pids.iter().any(|pids| pids.contains(&pid)), self.has_job);
        let Some(lane) = self.lane(gpu).filter(|_| has_job) else { return };
        lane.has_job |= is_own;
        if let (Metric::PROCESS_SM_UTIL, Ok(used)) = (metric, reading) {
            lane.has_others |= !is_own && used > 0;
            lane.usage.hold_sm_use(time, is_own, used);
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

    fn mark(&mut self, mark: &Mark<'_>, each: Each<'_>) {
        let time = self.unix(mark.time);
        self.is_idle = false;
        self.inbox.push(Held::new(mark, time, &mut self.names));
        self.count_held(time, each);
    }

    fn watermark(&mut self, watermark: Watermark, each: Each<'_>) {
        let time = self.unix(watermark.time);
        self.lane(watermark.gpu).into_iter().for_each(|lane| lane.watermark = time);
        let whole = self.lanes.all.iter().filter(|lane| lane.parent.is_none());
        let slowest = whole.map(|lane| lane.watermark).min().unwrap_or(time);
        self.release(slowest.max(time.plus(-MAX_LAG_US)), each);
    }

    fn count_held(&mut self, time: Time, each: Each<'_>) {
        self.held += 1;
        if self.held >= if self.is_listed_log() { LOG_BATCH } else { BATCH } {
            self.held = 0;
            self.inbox.sort();
            let crowded = self.inbox.time_leaving(MAX_WAITING_MARKS).unwrap_or(Time::MIN);
            self.release(time.plus(-MAX_LAG_US).max(crowded), each);
        }
    }

    /// Joins all that lies before `horizon`.
    fn release(&mut self, horizon: Time, each: Each<'_>) {
        // Until a sample is due, the job may yet be declared.
        if horizon <= self.timeline.now || (horizon < self.timeline.sampled.start && !self.timeline.sampled.is_empty())
        {
            return;
        }
        let last = horizon.plus(-1);
        self.take_marks(last, each);
        self.timeline.advance(last, &mut |change| apply(change, &mut self.lanes, &mut self.ledger));
        self.lanes.all.iter_mut().for_each(|lane| lane.advance(last));
        self.relieve(each);
    }

    fn take_marks(&mut self, last: Time, each: Each<'_>) {
        self.inbox.sort();
        for taken in 1.. {
            let Some(mut mark) = self.inbox.pop(last, &mut self.names) else { break };
            mark.gpu = mark.gpu.map(|index| self.lanes.whole(index));
            self.timeline.mark(mark, &mut |change| apply(change, &mut self.lanes, &mut self.ledger));
            if taken % BATCH == 0 {
                self.relieve(each);
            }
        }
    }

    fn relieve(&mut self, each: Each<'_>) {
        if let Some(ledger) = &mut self.ledger {
            ledger.relieve(self.timeline.now, &mut self.lanes, &self.names, each);
        }
    }

    fn is_listed_log(&self) -> bool {
        self.offset_us.is_none() && !self.inbox.list().is_empty()
    }

    fn narrow(&mut self, span: Span) {
        self.timeline.window = self.timeline.window.overlap(span);
    }

    #[inline]
    fn lane(&mut self, index: u16) -> Option<&mut Lane> {
        let place = self.lanes.place(index).or_else(|| self.add_lane(index))?;
        self.lanes.all.get_mut(place)
    }

    #[cold]
    fn add_lane(&mut self, index: u16) -> Option<usize> {
        let place = self.lanes.add(index)?;
        let lane = &mut self.lanes.all[place];
        self.timeline.catch_up(&mut |change| lane.change(&change));
        Some(place)
    }
}

fn apply(change: Change, lanes: &mut Lanes, ledger: &mut Option<Ledger>) {
    lanes.all.iter_mut().for_each(|lane| lane.change(&change));
    if let Some(ledger) = ledger.as_mut().filter(|_| change.name != OUTSIDE) {
        ledger.push(change);
    }
}
