//! A synthetic sampler: the records that one would give, with its power a second late.

use gpulse_core::*;
use gpulse_report::input::InputInfo;
use gpulse_report::{Summarizer, Summary, SummaryOptions};

pub(crate) const GIB: i64 = 1 << 30;
/// The Unix time of second 0.
pub(crate) const EPOCH_US: i64 = 1_798_192_000 * SECOND;

/// What a GPU is doing in one second.
#[derive(Clone, Copy)]
pub(crate) struct State {
    pub(crate) util: i64,
    pub(crate) watts: i64,
    pub(crate) memory: i64,
    pub(crate) clock: i64,
    pub(crate) throttle: i64,
}

pub(crate) const IDLE: State = State { util: 0, watts: 100, memory: 0, clock: 345, throttle: throttle::IDLE };
pub(crate) const BUSY: State = State { util: 95, watts: 500, memory: 20 * GIB, clock: 1980, throttle: 0 };

pub(crate) struct Stream {
    pub(crate) summarizer: Summarizer,
    /// What this machine's monotonic clock read at second 0.
    pub(crate) uptime_us: i64,
    /// How far the wall clock has been stepped.
    pub(crate) step_us: i64,
    host: String,
    start_s: f64,
}

impl Stream {
    pub(crate) fn new(options: SummaryOptions) -> Self {
        Self {
            summarizer: Summarizer::new(options),
            uptime_us: 5000 * SECOND,
            step_us: 0,
            host: String::new(),
            start_s: 0.0,
        }
    }

    /// A recording of `gpus` GPUs that starts at second 0.
    pub(crate) fn of(gpus: u16) -> Self {
        let mut stream = Self::new(SummaryOptions::default());
        stream.open(0.0, "node1", None, gpus);
        stream
    }

    pub(crate) fn at(&self, seconds: f64) -> Time {
        Time::from_us(self.uptime_us + (seconds * 1e6).round() as i64)
    }

    pub(crate) fn open(&mut self, seconds: f64, host: &str, rank: Option<u32>, gpus: u16) {
        if host != self.host || rank.is_some() {
            self.start_s = seconds;
        }
        self.host = host.to_owned();
        self.record(Record::Clock(Clock {
            time: self.at(seconds),
            unix_us: EPOCH_US + self.step_us + (seconds * 1e6) as i64,
        }));
        let mut origin = Origin::new("nvml");
        (origin.driver, origin.host, origin.rank) = ("580.178.04", host, rank);
        self.record(Record::Origin(origin));
        (0..gpus).for_each(|index| self.declare(index, "NVIDIA H100 80GB HBM3", None));
    }

    pub(crate) fn declare(&mut self, index: u16, name: &str, parent: Option<u16>) {
        let uuid = format!("GPU-{}-{index}", self.host);
        let mut gpu = Gpu::new(index);
        (gpu.name, gpu.uuid, gpu.parent) = (name, &uuid, parent);
        self.record(Record::Gpu(gpu));
    }

    pub(crate) fn record(&mut self, record: Record<'_>) {
        self.summarizer.record(record);
    }

    pub(crate) fn value(&mut self, seconds: impl Into<f64>, gpu: u16, metric: Metric, value: Reading) {
        self.summarizer.sample(Sample::new(self.at(seconds.into()), Series::new(gpu, metric, Meaning::Point), value));
    }

    /// One poll of a GPU, and the buffered power of the second before it.
    pub(crate) fn tick(&mut self, second: i32, gpu: u16, state: State) {
        for (metric, value) in [
            (Metric::GPU_UTIL, state.util * 1000),
            (Metric::MEM_USED, state.memory),
            (Metric::MEM_TOTAL, 80 * GIB),
            (Metric::TEMPERATURE, 30_000 + state.watts * 70),
            (Metric::SM_CLOCK, state.clock * 1000),
            (Metric::THROTTLE_REASONS, state.throttle),
            (Metric::POWER_LIMIT, 700_000),
        ] {
            self.value(second, gpu, metric, Ok(value));
        }
        let times = (0..50).rev().map(|back| f64::from(second) - f64::from(back) / 50.0);
        for seconds in times.filter(|&seconds| seconds >= self.start_s).collect::<Vec<_>>() {
            let series = Series::new(gpu, Metric::POWER, Meaning::Filtered);
            self.summarizer.sample(Sample::new(self.at(seconds), series, Ok(state.watts * 1000)));
        }
    }

    pub(crate) fn process(
        &mut self,
        second: i32,
        gpu: u16,
        (pid, command, role): (u32, &str, Role),
        memory: i64,
        sm: i64,
    ) {
        let mut process = Process::new(pid, command);
        (process.role, process.start) = (role, Some(1));
        self.record(Record::Process(process));
        for (metric, value) in [(Metric::PROCESS_MEM_USED, memory), (Metric::PROCESS_SM_UTIL, sm * 1000)] {
            let series = Series::new(gpu, metric, Meaning::Point).of_process(pid);
            self.summarizer.sample(Sample::new(self.at(second.into()), series, Ok(value)));
        }
    }

    pub(crate) fn start_job(&mut self, seconds: f64, pid: u32) {
        self.record(Record::Job(Job::new(self.at(seconds), pid, "python train.py --epochs 3")));
    }

    pub(crate) fn end_job(&mut self, seconds: f64, exit_code: i32) {
        let mut end = JobEnd::default();
        (end.exit_code, end.cpu_us, end.peak_rss) =
            (Some(exit_code), Some((seconds * 1.1e6) as i64), Some(3 * GIB / 2));
        self.event(seconds, None, EventKind::JobEnd(end));
    }

    pub(crate) fn event(&mut self, seconds: f64, gpu: Option<u16>, kind: EventKind) {
        self.record(Record::Event(Event::new(self.at(seconds), gpu, kind)));
    }

    /// Ends a file, in good order.
    pub(crate) fn close(&mut self, name: &str) {
        self.event(0.0, None, EventKind::Closed);
        self.cut(name, 0);
    }

    pub(crate) fn cut(&mut self, name: &str, skipped: u64) {
        let mut info = InputInfo::default();
        (info.format, info.skipped) = ("recording", skipped);
        self.summarizer.end_input(name, &info);
    }

    pub(crate) fn finish(self) -> Summary {
        self.summarizer.finish()
    }
}

pub(crate) const TRAINER: (u32, &str, Role) = (614, "python3", Role::Job);
pub(crate) const STRANGER: (u32, &str, Role) = (77, "blender", Role::Other);
