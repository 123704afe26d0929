//! Runs the whole path of `gpulse run` on the fake NVML and a scripted clock: sample, encode, decode, summarise.
//!
//! `scripted_days SECONDS PARTS` prints, after each part: the seconds simulated, the CPU seconds that it took, and the
//! bytes of heap that are held. `tests/bench/sampler-scale` drives it.

use gpulse::Config;
use gpulse_core::SECOND;
use gpulse_core::codec::{Decoder, MAX_FRAME, Writer};
use gpulse_report::{Summarizer, SummaryOptions};
use gpulse_tests::{CountingAllocator, Scripted};
use rustix::time::{ClockId, clock_gettime};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn main() {
    let numbers: Vec<i64> = std::env::args().skip(1).filter_map(|word| word.parse().ok()).collect();
    let [seconds, parts] = numbers[..] else { panic!("usage: scripted_days SECONDS PARTS") };

    let (mut summarizer, mut decoder) = (Summarizer::new(SummaryOptions::default()), Decoder::new(vec![0; MAX_FRAME]));
    let mut writer = Writer::new(vec![0; MAX_FRAME], |frame: &[u8]| decoder.feed(frame, &mut summarizer));
    let mut scripted = Scripted::open(Config::default());
    for part in 1..=parts {
        let before = cpu_seconds();
        scripted.run(seconds / parts * SECOND, &mut writer);
        println!("{} {} {}", seconds / parts * part, cpu_seconds() - before, CountingAllocator::held_bytes());
    }
    scripted.sampler.finish(&mut writer);

    let covered_s = summarizer.finish().duration_s.expect("the stream has times");
    assert!((covered_s - seconds as f64).abs() < 2.0, "{covered_s} s were recorded");
}
