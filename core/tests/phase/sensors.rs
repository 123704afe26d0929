//! Sensors that the meter has to learn: the published ones of other GPUs, from the driver's buffer and polled.

use gpulse_core::Meaning;
use gpulse_core::phase::Filter;

use crate::simulator::{BUFFER, Probe, Program, Score};
use crate::{WIDE, plain_loop};

/// Hopper's sensor, on a GPU that the meter does not know.
const UNKNOWN: Probe = Probe { gpu: "NVIDIA Z900", ..BUFFER };

fn buffered(window_ms: f64) -> Probe {
    Probe { filter: Filter::MovingAverage, filter_ms: window_ms, delay_ms: 1.0, ..UNKNOWN }
}

fn polled(refresh_ms: f64, window_ms: f64, poll_ms: f64, meaning: Meaning) -> Probe {
    Probe { period_ms: refresh_ms, poll_ms: Some(poll_ms), meaning, late: 0.0, ..buffered(window_ms) }
}

/// Expects the bounds to hold for every kind of program, and phases of `resolved_ms` in a random order to be within
/// `error`, with bounds of `bound`.
fn expect(sensor: &str, probe: Probe, resolved_ms: f64, error: f64, bound: f64) {
    let resolved = Score::of(|seed| Program::shuffled(seed, resolved_ms).measure(probe));
    resolved.expect(&format!("{sensor}: random, {resolved_ms} ms"), error, bound);
    let programs: [(&str, &dyn Fn(u64) -> Program); 4] = [
        ("loop, 20 ms", &|seed| plain_loop(seed, 20.0)),
        ("training, 67 ms", &|seed| Program::training(seed, 67.0, 0.01)),
        ("loop of exactly 20 ms", &|seed| Program::locked(seed, 20.0)),
        ("loop of exactly 100 ms", &|seed| Program::locked(seed, 100.0)),
    ];
    for (case, program) in programs {
        Score::of(|seed| program(seed).measure(probe)).expect(&format!("{sensor}: {case}"), 0.7, WIDE);
    }
}

#[test]
fn a_low_pass_filter_is_learned() {
    expect("low-pass of 14 ms", UNKNOWN, 20.0, 0.01, 0.04);
}

#[test]
fn the_windows_of_a_buffer_are_learned() {
    for window_ms in [10.0, 25.0, 100.0] {
        expect(&format!("window of {window_ms} ms"), buffered(window_ms), 20.0, 0.01, 0.04);
    }
}

#[test]
fn a_buffer_with_a_sample_a_second_gets_bounds_to_match() {
    expect("buffer at 1 Hz", Probe { period_ms: 1000.0, ..buffered(100.0) }, 5000.0, 0.03, 0.15);
}

#[test]
fn polled_instant_power_is_learned() {
    expect("Pascal, polled", polled(20.0, 10.0, 20.0, Meaning::Point), 50.0, 0.02, 0.08);
    expect("Turing, polled", polled(100.0, 100.0, 20.0, Meaning::Point), 50.0, 0.02, 0.1);
    expect("A100, polled", polled(100.0, 25.0, 20.0, Meaning::Point), 50.0, 0.05, 0.15);
}

#[test]
fn polled_power_draw_may_be_a_mean_over_a_second_or_not() {
    expect("mean of 1 s, polled", polled(100.0, 1000.0, 100.0, Meaning::Mean), 1000.0, 0.03, 0.1);
    expect("A100's power.draw, polled", polled(100.0, 25.0, 100.0, Meaning::Mean), 1000.0, 0.02, 0.05);
}

#[test]
fn the_response_that_was_found_is_told() {
    for probe in [BUFFER, UNKNOWN, Probe { filter_ms: 30.0, ..UNKNOWN }, buffered(10.0), buffered(60.0)] {
        let found = Program::shuffled(1, 20.0).measure(probe).response.unwrap();
        assert_eq!(found.filter, probe.filter);
        assert!((f64::from(found.width_us) / 1e3 / probe.filter_ms - 1.0).abs() < 0.1, "{found:?}");
        assert!((f64::from(found.delay_us) / 1e3 - probe.delay_ms).abs() < 1.0, "{found:?}");
    }
}

#[test]
fn a_run_without_edges_tells_no_response() {
    let level = |program: &mut Program, name: u16, ms, _| program.phase(name, ms, 355.0);
    for probe in [BUFFER, UNKNOWN] {
        assert_eq!(Program::looping(1, 20.0, level).measure(probe).response, None);
    }
}
