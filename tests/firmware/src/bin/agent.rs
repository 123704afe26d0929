//! The firmware that is sized: one GPU, eight metrics and eight phase names, with a recording and every result.
//!
//! `trace.bin` stands in for the world. It is little-endian numbers: the starting time, and then a kind, a time and a
//! value for each event, as they become known. Frames go to `frames.gpulse`, and results to `results.bin` as doubles.

#![no_std]
#![no_main]

use core::hint::black_box;

use gpulse_core::codec::FrameSink;
use gpulse_core::engine::{Accumulator, Device, Engine, EngineError, Memory, Setup};
use gpulse_core::phase::{MarkSlot, NameSlot, SetSlot, Slots, fit_cells};
use gpulse_core::watch::{Cell, Field, Slot, Watch, WatchId};
use gpulse_core::{Gpu, MILLISECOND, Meaning, Metric, Time};
use gpulse_firmware::{HostFile, peak_stack};

const PHASES: [&str; 8] = ["large", "medium", "copy", "idle", "large 2", "medium 2", "copy 2", "idle 2"];
const POWER: Field = Field::new(0, Metric::POWER);
const POLLED: [Metric; 7] = [
    Metric::GPU_UTIL,
    Metric::MEM_UTIL,
    Metric::MEM_USED,
    Metric::TEMPERATURE,
    Metric::SM_CLOCK,
    Metric::MEM_CLOCK,
    Metric::ECC_CORRECTED,
];
const METRICS: usize = POLLED.len() + 1;
const DEPTH: usize = 1;
const LATE_US: i64 = 100 * MILLISECOND;
/// One for each name, and one for the time outside them.
const SETS: usize = PHASES.len() + 1;
/// Two for each phase of 20 ms, over the meter's own 200 ms and the lateness.
const MARKS: usize = 32;

const POWER_SAMPLE: i64 = 0;
const BEGIN: i64 = 1;
const END: i64 = 2;

struct Serial(HostFile);

impl FrameSink for Serial {
    fn frame(&mut self, frame: &[u8]) {
        self.0.write(frame);
    }
}

#[unsafe(no_mangle)]
extern "C" fn main() -> bool {
    let mut trace = HostFile::open(c"trace.bin");
    let Some(start) = trace.read().map(|[start]| Time::from_us(start)) else { return false };
    let mut setup = Setup::new(start);
    setup.late_us = LATE_US;
    setup.phases = &PHASES;
    setup.origin.replay = true;
    let mut gpu = Gpu::new(0);
    // Opaque, so that the code for other sensors stays in.
    gpu.name = black_box("NVIDIA H100 80GB HBM3");

    let slots = Slots {
        names: &mut [NameSlot::default(); PHASES.len()],
        sets: &mut [SetSlot::default(); SETS],
        cells: &mut [0.0; fit_cells(SETS)],
        marks: &mut [MarkSlot::default(); MARKS],
    };
    let mut device = Device::new(gpu, Meaning::Filtered, slots);
    let memory = Memory {
        devices: core::slice::from_mut(&mut device),
        accumulators: &mut [Accumulator::EMPTY; METRICS],
        watches: &mut [Slot::EMPTY; METRICS],
        history: &mut [Cell::EMPTY; METRICS * DEPTH],
        frame: &mut [0; 128],
    };
    let Ok(engine) = &mut Engine::new(setup, memory, Serial(HostFile::create(c"frames.gpulse"))) else { return false };
    let Ok(power) = watch_all(engine) else { return false };
    play(engine, &mut trace, start).is_ok() && write_results(engine, power).is_some()
}

// This and `write_results` stay out of line, or their locals would lie under the deepest calls.
#[inline(never)]
fn watch_all(engine: &mut Engine<'_, Serial>) -> Result<WatchId, EngineError> {
    for metric in POLLED {
        engine.watch(Watch::new(Field::new(0, metric), 200 * MILLISECOND, DEPTH as u32))?;
    }
    engine.watch(Watch::new(POWER, Watch::NEVER, DEPTH as u32))
}

fn play(engine: &mut Engine<'_, Serial>, trace: &mut HostFile, mut now: Time) -> Result<(), EngineError> {
    while let Some([kind, time, value]) = trace.read() {
        let time = Time::from_us(time);
        now = now.max(time);
        // The trace has only power, so each polled metric reads as a thousand times its id.
        engine.poll(now, |field| black_box(Ok(1000 * i64::from(field.metric.id()))));
        match kind {
            POWER_SAMPLE => engine.push(time, POWER, black_box(Ok(value)))?,
            BEGIN => engine.begin(time, value as u16)?,
            END => engine.end(time, value as u16, 0)?,
            _ => {}
        }
    }
    engine.finish(now);
    Ok(())
}

#[inline(never)]
fn write_results(engine: &mut Engine<'_, Serial>, watch: WatchId) -> Option<()> {
    black_box(engine.watches().latest(POWER));
    black_box(engine.watches().since(POWER, black_box(Time::ZERO)).map(Iterator::last));
    black_box(engine.unwatch(watch).is_ok());

    let mut results = HostFile::create(c"results.bin");
    let mut write = |number: f64| results.write(&number.to_le_bytes());
    let power = engine.accumulator(POWER)?.gauge()?;
    write(power.count() as f64);
    write(power.mean()? / 1000.0);
    write(power.integral()? / 1000.0);
    for phase in 0..PHASES.len() as u16 {
        let estimate = engine.energy(0, Some(phase))?;
        write(estimate.energy_j);
        write(estimate.error_j);
    }
    write(peak_stack() as f64);
    Some(())
}
