//! The full firmware: as the small one, with a schedule, history, and the energy of eight phase names.

#![no_std]
#![no_main]

use core::hint::black_box;

use gpulse_core::engine::{EngineError, OwnedEngine, Phases};
use gpulse_core::watch::{Field, Watch, WatchId};
use gpulse_core::{Gpu, Meaning, Time};
use gpulse_firmware::trace::{self, Event, GPU_NAME, LATE_US, PERIOD_US, POLLED, POWER, Results, WINDOW_US};
use gpulse_firmware::{HostFile, peak_stack};

const PHASES: [&str; 8] = ["large", "medium", "copy", "idle", "large 2", "medium 2", "copy 2", "idle 2"];

/// Enough for phases of 20 ms, with power up to 100 ms late.
const MARKS: usize = 30;

type Engine = OwnedEngine<HostFile, { POLLED.len() + 1 }, 1, Phases<{ PHASES.len() }, MARKS>, 128>;

#[unsafe(no_mangle)]
extern "C" fn main() -> bool {
    let mut engine = Engine::new(HostFile::create(c"frames.gpulse"));
    let mut results = Results::create();
    let Ok(watch) = set_up(&mut engine) else { return false };
    play(&mut engine, &mut results).is_ok() && write_results(&mut engine, watch, &mut results).is_some()
}

#[inline(never)] // Or its locals would lie under the deepest calls.
fn set_up(engine: &mut Engine) -> Result<WatchId, EngineError> {
    let setup = engine.setup_mut();
    setup.late_us = LATE_US;
    setup.phases = &PHASES;
    setup.origin.replay = true;
    let mut gpu = Gpu::new(0);
    // Opaque, so that the code for other sensors stays in.
    gpu.name = black_box(GPU_NAME);
    engine.describe_gpu(gpu, Meaning::Filtered)?;
    for metric in POLLED {
        engine.watch(Watch::new(Field::new(0, metric), PERIOD_US, 1))?;
    }
    engine.watch(Watch::new(POWER, Watch::NEVER, 1))
}

fn play(engine: &mut Engine, results: &mut Results) -> Result<(), EngineError> {
    let mut trace = HostFile::open(c"trace.bin");
    let [mut now, mut next_close] = [Time::MIN; 2];
    while let Some((time, event)) = Event::next(&mut trace) {
        now = now.max(time);
        engine.poll(now, trace::read)?;
        match event {
            Event::Power(reading) => engine.push(time, POWER, reading)?,
            Event::Begin(phase) => engine.begin(time, phase)?,
            Event::End(phase) => engine.end(time, phase, 0)?,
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

#[inline(never)] // As `set_up`.
fn write_results(engine: &mut Engine, watch: WatchId, results: &mut Results) -> Option<()> {
    black_box(engine.watches().latest(POWER));
    black_box(engine.watches().since(POWER, black_box(Time::ZERO)).map(Iterator::last));
    black_box(engine.unwatch(watch).is_ok());

    for phase in 0..PHASES.len() as u16 {
        let estimate = engine.energy_so_far(0, Some(phase))?;
        results.write(estimate.energy_j);
        results.write(estimate.error_j);
    }
    results.write(engine.accumulator(POWER)?.gauge()?.mean());
    results.write(peak_stack() as f64);
    Some(())
}
