//! Measures the time and memory that the report takes for 20,000 phases a second, as the run grows longer.
//!
//! `cargo run --release -p gpulse-report --example phase_rate`

use std::time::Instant;

use gpulse_core::{Gpu, Mark, Meaning, Metric, Record, SECOND, Sample, Series, Sink, Time, Watermark};
use gpulse_report::phases::{PhaseOptions, Phases};

const PHASE_US: i64 = 50;
const NAMES: [&str; 4] = ["load", "forward", "backward", "step"];

fn main() {
    for count in [1_000_000, 4_000_000] {
        let started = Instant::now();
        assert_eq!(run(count), count);
        let each_ns = started.elapsed().as_nanos() / u128::from(count);
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
        println!("{count} phases: {each_ns} ns each, peak memory {peak}");
    }
}

/// Feeds one H100's stream with the watermark as far behind as it may be, and returns how many phases were counted.
fn run(count: u64) -> u64 {
    let (mut phases, mut gpu) = (Phases::new(&PhaseOptions::default()), Gpu::new(0));
    gpu.name = "NVIDIA H100 80GB HBM3";
    phases.record(Record::Gpu(gpu));
    for (id, name) in (0..count).zip(NAMES.into_iter().cycle()) {
        let time = Time::from_us(id as i64 * PHASE_US);
        if time.as_us() % 20_000 == 0 {
            phases.sample(Sample::new(time, Series::new(0, Metric::POWER, Meaning::Filtered), Ok(300_000)));
        }
        if time.as_us() % SECOND == 0 {
            phases.record(Record::Watermark(Watermark { gpu: 0, time: time.plus(-Watermark::MAX_LAG_US) }));
        }
        phases.record(Record::Mark(Mark::begin(time, 1, id, name)));
        phases.record(Record::Mark(Mark::end(time.plus(PHASE_US - 1), 1, id)));
    }
    phases.finish().rows.iter().filter(|row| !row.is_unmarked()).map(|row| row.count).sum()
}
