//! The small firmware: statistics, windows and a recording of one GPU's eight metrics. Every sample is pushed.

#![no_std]
#![no_main]

use core::hint::black_box;

use gpulse_core::engine::{EngineError, OwnedEngine};
use gpulse_core::watch::Field;
use gpulse_core::{Gpu, Meaning, Time};
use gpulse_firmware::trace::{self, Event, GPU_NAME, LATE_US, PERIOD_US, POLLED, POWER, Results, WINDOW_US};
use gpulse_firmware::{HostFile, peak_stack};

type Engine = OwnedEngine<HostFile, { POLLED.len() + 1 }, 1, (), 128, 0>;

#[unsafe(no_mangle)]
extern "C" fn main() -> bool {
    let mut engine = Engine::new(HostFile::create(c"frames.gpulse"));
    let mut results = Results::create();
    let is_played = set_up(&mut engine).and_then(|()| play(&mut engine, &mut results)).is_ok();
    results.write(engine.accumulator(POWER).and_then(|power| power.gauge()?.mean()));
    results.write(peak_stack() as f64);
    is_played
}

#[inline(never)] // Or its locals would lie under the deepest calls.
fn set_up(engine: &mut Engine) -> Result<(), EngineError> {
    engine.setup_mut().late_us = LATE_US;
    engine.setup_mut().origin.replay = true;
    let mut gpu = Gpu::new(0);
    gpu.name = black_box(GPU_NAME);
    engine.describe_gpu(gpu, Meaning::Filtered)
}

fn play(engine: &mut Engine, results: &mut Results) -> Result<(), EngineError> {
    let mut trace = HostFile::open(c"trace.bin");
    let [mut now, mut next_read, mut next_close] = [Time::MIN; 3];
    while let Some((time, event)) = Event::next(&mut trace) {
        now = now.max(time);
        if let Event::Power(reading) = event {
            engine.push(time, POWER, reading)?;
        }
        if now >= next_read {
            next_read = now.plus(PERIOD_US);
            for metric in POLLED {
                let field = Field::new(0, metric);
                engine.push(now, field, trace::read(field))?;
            }
        }
        if now >= next_close {
            next_close = now.plus(WINDOW_US);
            close_window(engine, now, results);
        }
    }
    engine.finish(now)?;
    close_window(engine, now, results);
    Ok(())
}

fn close_window(engine: &mut Engine, now: Time, results: &mut Results) {
    engine.close_window(now, |window| results.write_window(&window));
}
