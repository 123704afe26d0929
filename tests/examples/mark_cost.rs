//! What a begin and an end cost from Rust, while a collector on another thread takes every one of them.
//!
//! Run it through `tests/bench/marks`.

use std::hint::black_box;
use std::process::ExitCode;
use std::sync::mpsc;

use gpulse::marks::{self, Collector};
use gpulse_core::Record;
use rustix::time::{ClockId, clock_gettime};

const PAIRS: u32 = 20_000;
const ROUNDS: usize = 101;
const TARGET_NS: f64 = 200.0;

fn cpu_ns() -> i64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// Nanoseconds of CPU time a pair in each round, in order of size. `between` runs after each round, untimed.
fn time_rounds(mut between: impl FnMut()) -> Vec<f64> {
    let round = |_| {
        let start = cpu_ns();
        (0..PAIRS).for_each(|_| drop(marks::phase(black_box("forward"))));
        let pair_ns = (cpu_ns() - start) as f64 / f64::from(PAIRS);
        between();
        pair_ns
    };
    let mut rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    rounds.sort_by(f64::total_cmp);
    rounds
}

fn print(case: &str, rounds: &[f64]) {
    let [low, median, high] = [ROUNDS / 10, ROUNDS / 2, ROUNDS * 9 / 10].map(|rank| rounds[rank]);
    println!("Rust, {case}: {median:.0} ns a pair (10th to 90th percentile of {ROUNDS} rounds: {low:.0} to {high:.0})");
}

fn main() -> std::io::Result<ExitCode> {
    print("not recording", &time_rounds(|| ()));

    let mut collector = Collector::for_this_process()?;
    let (round_over, rounds_over) = mpsc::sync_channel(0);
    let reader = std::thread::spawn(move || {
        let mut received = 0;
        let mut count = |record: Record<'_>| received += usize::from(matches!(record, Record::Mark(_)));
        rounds_over.iter().for_each(|()| collector.drain(&mut count));
        collector.finish(&mut count);
        received
    });
    let rounds = time_rounds(move || round_over.send(()).expect("the reader runs"));
    let dropped = 2 * PAIRS as usize * ROUNDS - reader.join().expect("the reader does not panic");
    print(&format!("recording, {dropped} dropped"), &rounds);
    Ok(if dropped == 0 && rounds[ROUNDS / 2] <= TARGET_NS { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
