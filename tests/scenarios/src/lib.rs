//! Seeded random jobs whose true figures are known, for the tests of every output.
//!
//! A job alternates between work and rest. Each of its GPUs may lose its buffer for a while, stop answering, or be
//! shared with a neighbour. Times are in milliseconds from the start of the recording.

mod sampler;

use std::ops::Range;

use fastrand::Rng;

/// The Unix microsecond at which every scenario starts.
pub const START_US: i64 = 1_798_192_000_000_000;
/// The job's use of the SMs of each GPU, in percent. A neighbour uses as much.
pub const SM_PERCENT: i64 = 45;
/// The name of the phase that marks the work.
pub const WORK: &str = "work";

/// What happened.
#[derive(Debug)]
pub struct Scenario {
    /// Which machine it ran on, from 0. Each has its own name and UUIDs.
    pub node: u16,
    /// The length of the recording, in whole seconds.
    pub length_ms: i64,
    /// When the job ran.
    pub job: Range<i64>,
    /// When it worked.
    pub work: Vec<Range<i64>>,
    /// Its GPUs, by index.
    pub gpus: Vec<TrueGpu>,
}

/// What happened on one GPU.
#[derive(Debug)]
pub struct TrueGpu {
    work_w: i64,
    rest_w: i64,
    /// When only polled power was given.
    polled: Range<i64>,
    /// When it gave nothing.
    pub outage: Range<i64>,
    /// Whether it was lost then, which resets its energy counter.
    pub is_reset: bool,
    /// When its utilisation could not be read, for less time than makes a gap.
    unread: Range<i64>,
    /// When another process used it too.
    pub neighbour: Range<i64>,
}

impl Scenario {
    /// The same seed gives the same scenario.
    pub fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let length_ms = random.i64(60..80) * 1000;
        let job = random.i64(1100..1900)..length_ms - random.i64(1100..1900);
        let mut work = vec![];
        let mut start = job.start + 500;
        while start + 4000 < job.end {
            let end = start + random.i64(1500..4000);
            work.push(start..end);
            start = end + random.i64(300..2500);
        }
        let gpus = (0..random.usize(1..=3)).map(|_| TrueGpu::new(random)).collect();
        Self { node: 0, length_ms, job, work, gpus }
    }

    fn is_working(&self, ms: i64) -> bool {
        self.work.iter().any(|work| work.contains(&ms))
    }

    fn watts(&self, gpu: &TrueGpu, ms: i64) -> i64 {
        if self.is_working(ms) { gpu.work_w } else { gpu.rest_w }
    }

    /// What a GPU drew over `span`.
    pub fn drawn_j(&self, gpu: &TrueGpu, span: Range<i64>) -> f64 {
        let working_ms: i64 = self.work.iter().map(|work| length(&overlap(work, &span))).sum();
        (working_ms * gpu.work_w + (length(&span) - working_ms) * gpu.rest_w) as f64 / 1000.0
    }

    /// The part of that which the recording can tell of.
    pub fn known_j(&self, gpu: &TrueGpu, span: Range<i64>) -> f64 {
        let lost_j = if gpu.is_reset { self.drawn_j(gpu, overlap(&gpu.outage, &span)) } else { 0.0 };
        self.drawn_j(gpu, span) - lost_j
    }

    /// How far off a GPU's energy may be, since an edge may lie anywhere between two samples.
    pub fn tolerance_j(&self, gpu: &TrueGpu) -> f64 {
        let edges = self.work.iter().flat_map(|work| [work.start, work.end]);
        let is_polled = |ms: i64| (gpu.polled.start..gpu.polled.end + 1000).contains(&ms) && !gpu.polled.is_empty();
        let unsure_ms: i64 = edges.map(|ms| if is_polled(ms) { 500 } else { 10 }).sum();
        ((unsure_ms + 40) * (gpu.work_w - gpu.rest_w)) as f64 / 1000.0
    }

    /// `count` random times within the recording, in order.
    pub fn instants(&self, seed: u64, count: usize) -> Vec<i64> {
        let mut random = Rng::with_seed(seed);
        let mut instants: Vec<_> = (0..count).map(|_| random.i64(1..self.length_ms)).collect();
        instants.sort_unstable();
        instants
    }

    /// Adjoining windows that make up the whole.
    pub fn windows(&self, seed: u64) -> Vec<Range<i64>> {
        let edges = [vec![0], self.instants(seed, 3), vec![self.length_ms]].concat();
        edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }
}

impl TrueGpu {
    fn new(random: &mut Rng) -> Self {
        // Each stretch is of whole seconds, and is there two times in three.
        let mut stretch = |starts: Range<i64>, lengths: Range<i64>| {
            let start = random.i64(starts) * 1000;
            start..start + random.i64(lengths) * 1000 * i64::from(random.u8(0..3) > 0)
        };
        let (polled, outage, neighbour) = (stretch(5..12, 7..12), stretch(26..36, 7..16), stretch(2..12, 4..14));
        Self {
            work_w: random.i64(400..650),
            rest_w: random.i64(90..150),
            polled,
            is_reset: !outage.is_empty() && random.bool(),
            outage,
            neighbour,
            unread: random.i64(18..22) * 1000..22_500,
        }
    }
}

/// The time that two spans share.
pub fn overlap(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}

/// The milliseconds in a span.
pub fn length(span: &Range<i64>) -> i64 {
    (span.end - span.start).max(0)
}

/// The Unix microsecond of a time.
pub fn unix_us(ms: i64) -> i64 {
    START_US + ms * 1000
}
