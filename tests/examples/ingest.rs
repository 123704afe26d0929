//! What it costs to take in one sample: to accumulate it, keep it as history and encode it, CRC included.
//!
//!     cargo run --release -p gpulse-tests --example ingest

use std::hint::black_box;
use std::process::ExitCode;

use gpulse_core::engine::{Accumulator, Device, Engine, EngineError, Memory, Setup};
use gpulse_core::phase::{MarkSlot, NameSlot, SetSlot, Slots, fit_cells};
use gpulse_core::watch::{Cell, Field, Slot, Watch};
use gpulse_core::{Gpu, MILLISECOND, Meaning, Metric, Time};
use rustix::time::{ClockId, clock_gettime};

const TARGET_NS: f64 = 100.0;
const ROUNDS: usize = 101;
const TICKS: usize = 250_000;
const METRICS: [Metric; 8] = [
    Metric::POWER,
    Metric::GPU_UTIL,
    Metric::MEM_UTIL,
    Metric::MEM_USED,
    Metric::TEMPERATURE,
    Metric::SM_CLOCK,
    Metric::THROTTLE_REASONS,
    Metric::ENERGY,
];

fn cpu_ns() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// The intervals and milliwatts of a real trace. Every metric is given these, so none has the luck of a steady value.
fn trace() -> Vec<(i64, i64)> {
    let text = std::fs::read_to_string(gpulse_tests::fixture("power/h100-loop-20ms/power.csv")).expect("the fixture");
    let row = |line: &str| Some((line.split(',').next()?.parse().ok()?, line.rsplit(',').next()?.parse().ok()?));
    let rows: Vec<(i64, f64)> = text.lines().filter_map(row).collect();
    rows.windows(2).map(|pair| (pair[1].0 - pair[0].0, (pair[1].1 * 1000.0) as i64)).collect()
}

/// The CPU time for each sample, with all of `metrics` pushed at each tick.
fn round(metrics: &[Metric], trace: &[(i64, i64)]) -> Result<f64, EngineError> {
    let slots = Slots {
        names: &mut [NameSlot::default(); 8],
        sets: &mut [SetSlot::default(); 9],
        cells: &mut [0.0; fit_cells(9)],
        marks: &mut [MarkSlot::default(); 32],
    };
    let mut gpu = Gpu::new(0);
    gpu.name = "NVIDIA H100 80GB HBM3";
    let memory = Memory {
        devices: &mut [Device::new(gpu, Meaning::Filtered, slots)],
        accumulators: &mut [Accumulator::EMPTY; METRICS.len()],
        watches: &mut [Slot::EMPTY; METRICS.len()],
        history: &mut [Cell::EMPTY; 64 * METRICS.len()],
        frame: &mut [0; 4096],
    };
    let mut setup = Setup::new(Time::ZERO);
    (setup.late_us, setup.phases) = (100 * MILLISECOND, &["work"]);
    let mut engine = Engine::new(setup, memory, |frame: &[u8]| _ = black_box(frame))?;
    for metric in metrics {
        engine.watch(Watch::new(Field::new(0, *metric), Watch::NEVER, 64))?;
    }

    let (started_ns, mut now, mut next_poll) = (cpu_ns(), Time::ZERO, Time::ZERO);
    for (interval_us, value) in trace.iter().cycle().take(TICKS) {
        now = now.plus(*interval_us);
        if now >= next_poll {
            next_poll = engine.poll(now, |_| unreachable!("every sample is pushed"));
        }
        for metric in metrics {
            engine.push(now, black_box(Field::new(0, *metric)), Ok(*value))?;
        }
    }
    engine.finish(now);
    Ok((cpu_ns() - started_ns) / (TICKS * metrics.len()) as f64)
}

fn main() -> Result<ExitCode, EngineError> {
    let trace = trace();
    let median = |label: &str, metrics: &[Metric]| {
        let mut costs = (0..ROUNDS).map(|_| round(metrics, &trace)).collect::<Result<Vec<_>, _>>()?;
        costs.sort_by(f64::total_cmp);
        println!("{:6.1} ns a sample ({:.1} to {:.1}): {label}", costs[ROUNDS / 2], costs[0], costs[ROUNDS - 1]);
        Ok::<_, EngineError>(costs[ROUNDS / 2])
    };
    median("seven metrics, accumulated, kept and encoded", &METRICS[1..])?;
    let power_ns = median("power alone, which also goes through the meter of phase energy", &METRICS[..1])?;
    let all_ns = median("all eight", &METRICS)?;
    println!("The target for each is {TARGET_NS} ns. Figures are CPU time, and the median of {ROUNDS} rounds.");
    Ok(if power_ns.max(all_ns) <= TARGET_NS { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
