//! The records that a sampler would give of a scenario, once a second.

use gpulse_core::codec::{HEADER, MAX_FRAME, Writer};
use gpulse_core::{
    Absence, Clock, Event, EventKind, Fault, Gpu, Job, JobEnd, Mark, Meaning, Metric, Origin, Process, Record, Role,
    Sample, Series, Sink, Time, Watermark, throttle,
};

use crate::{SM_PERCENT, Scenario, TrueGpu, WORK, unix_us};

const JOB_PID: u32 = 614;
const NEIGHBOUR_PID: u32 = 77;

fn at(ms: i64) -> Time {
    Time::from_us((5_000_000 + ms) * 1000)
}

fn clock(ms: i64) -> Record<'static> {
    Record::Clock(Clock { time: at(ms), unix_us: unix_us(ms) })
}

impl Scenario {
    /// Gives every record to `sink`.
    pub fn play(&self, sink: &mut impl Sink) {
        self.declare(0, sink);
        (0..=self.length_ms).step_by(1000).for_each(|now| self.tick(now, sink));
    }

    /// The recording, as one file.
    pub fn recording(&self) -> Vec<u8> {
        self.rotated(&[]).concat()
    }

    /// The recording, with a new file after the second in which each of `cuts` falls.
    pub fn rotated(&self, cuts: &[i64]) -> Vec<Vec<u8>> {
        let ticks: Vec<i64> = (0..=self.length_ms).step_by(1000).collect();
        let files = ticks.chunk_by(|&before, &after| !cuts.iter().any(|cut| (before..after).contains(cut)));
        files.map(|ticks| self.file(ticks)).collect()
    }

    fn file(&self, ticks: &[i64]) -> Vec<u8> {
        let mut bytes = HEADER.to_vec();
        let mut writer = Writer::new(vec![0; MAX_FRAME], |frame: &[u8]| bytes.extend(frame));
        self.declare((ticks[0] - 1000).max(0), &mut writer);
        for &now in ticks {
            self.tick(now, &mut writer);
            writer.flush();
        }
        writer.record(Record::Event(Event::new(at(ticks[ticks.len() - 1]), None, EventKind::Closed)));
        writer.flush();
        bytes
    }

    fn declare(&self, now: i64, sink: &mut impl Sink) {
        sink.record(clock(now));
        let (mut origin, host) = (Origin::new("nvml"), format!("node{}", self.node + 1));
        origin.host = &host;
        sink.record(Record::Origin(origin));
        for index in 0..self.gpus.len() as u16 {
            let (mut gpu, uuid) = (Gpu::new(index), format!("GPU-{:04}000{index}", self.node));
            gpu.name = "NVIDIA H100 80GB HBM3";
            gpu.uuid = &uuid;
            sink.record(Record::Gpu(gpu));
        }
        if now >= self.job.start {
            self.declare_job(sink);
        }
    }

    fn declare_job(&self, sink: &mut impl Sink) {
        sink.record(Record::Job(Job::new(at(self.job.start), JOB_PID, "python3 train.py")));
        for (pid, role) in [(JOB_PID, Role::Job), (NEIGHBOUR_PID, Role::Other)] {
            let mut process = Process::new(pid, "python3");
            process.role = role;
            sink.record(Record::Process(process));
        }
    }

    fn tick(&self, now: i64, sink: &mut impl Sink) {
        let is_new = |ms: i64| (now - 999..=now).contains(&ms);
        sink.record(clock(now));
        if is_new(self.job.start) {
            self.declare_job(sink);
        }
        for (id, work) in (1..).zip(&self.work) {
            let marks =
                [(work.start, Mark::begin(at(work.start), 1, id, WORK)), (work.end, Mark::end(at(work.end), 1, id))];
            marks.into_iter().filter(|&(ms, _)| is_new(ms)).for_each(|(_, mark)| sink.record(Record::Mark(mark)));
        }
        if is_new(self.job.end) {
            let mut end = JobEnd::default();
            end.exit_code = Some(0);
            sink.record(Record::Event(Event::new(at(self.job.end), None, EventKind::JobEnd(end))));
        }
        for (index, gpu) in (0..).zip(&self.gpus) {
            let mut event = |kind| sink.record(Record::Event(Event::new(at(now), Some(index), kind)));
            if gpu.is_reset && now == gpu.outage.start + 1000 {
                event(EventKind::Fault(Fault::Lost));
            } else if gpu.is_reset && now == gpu.outage.end {
                event(EventKind::Recovered);
            }
            if now <= gpu.outage.start || now >= gpu.outage.end {
                self.poll(now, index, gpu, sink);
                self.poll_processes(now, index, gpu, sink);
                sink.record(Record::Watermark(Watermark { gpu: index, time: at(now) }));
            }
        }
    }

    fn poll(&self, now: i64, index: u16, gpu: &TrueGpu, sink: &mut impl Sink) {
        let mut give = |ms, metric, meaning, value| {
            sink.sample(Sample::new(at(ms), Series::new(index, metric, meaning), Ok(value)));
        };
        // The buffer comes back between two polls.
        let unbuffered = gpu.polled.start..gpu.polled.end - 400;
        let is_missing = |ms: i64| [&unbuffered, &gpu.outage].iter().any(|span| span.start < ms && ms < span.end);
        for ms in (now - 980..=now).step_by(20).filter(|&ms| ms >= 0 && !is_missing(ms)) {
            give(ms, Metric::POWER, Meaning::Filtered, self.watts(gpu, ms) * 1000);
        }
        // Beside the buffer, polled power is wrong, so that counting it would show.
        let error_w = if gpu.polled.start - 1000 <= now && now <= gpu.polled.end + 1000 { 0 } else { 40 };
        give(now, Metric::POWER, Meaning::Point, (self.watts(gpu, now) + error_w) * 1000);
        if now % 10_000 == 0 || [gpu.outage.end, self.length_ms].contains(&now) {
            let since = if gpu.is_reset && now >= gpu.outage.end { gpu.outage.end } else { -100_000 };
            give(now, Metric::ENERGY, Meaning::Counter, (self.drawn_j(gpu, since..now) * 1000.0) as i64);
        }
        let is_working = i64::from(self.is_working(now));
        give(now, Metric::THROTTLE_REASONS, Meaning::Point, is_working * throttle::POWER_CAP);
        give(now, Metric::MEM_USED, Meaning::Point, 1 << 30);
        give(now, Metric::POWER_LIMIT, Meaning::Point, 700_000);
        let utilisation = if gpu.unread.contains(&now) { Err(Absence::TimedOut) } else { Ok(is_working * 95_000) };
        sink.sample(Sample::new(at(now), Series::new(index, Metric::GPU_UTIL, Meaning::Point), utilisation));
    }

    fn poll_processes(&self, now: i64, index: u16, gpu: &TrueGpu, sink: &mut impl Sink) {
        for (pid, life) in [(JOB_PID, &self.job), (NEIGHBOUR_PID, &gpu.neighbour)] {
            let is_alive = |ms: i64| life.start < ms && ms <= life.end;
            let listed = |value| if is_alive(now) { Ok(value) } else { Err(Absence::Gone) };
            let values = [
                (Metric::PROCESS_MEM_USED, Meaning::Point, listed(1 << 29)),
                (Metric::PROCESS_SM_UTIL, Meaning::Mean, listed(SM_PERCENT * 1000)),
            ];
            for (metric, meaning, value) in values.into_iter().filter(|_| is_alive(now) || is_alive(now - 1000)) {
                sink.sample(Sample::new(at(now), Series::new(index, metric, meaning).of_process(pid), value));
            }
        }
    }
}
