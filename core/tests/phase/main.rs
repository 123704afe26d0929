//! Phase energy against a simulated sensor, where the truth is known. `-- --nocapture` prints each case's score.

mod limits;
mod sensors;
mod simulator;

use gpulse_core::phase::Method;
use simulator::{BUFFER, Probe, Program, Score};

const WIDE: f64 = f64::INFINITY;

fn plain_loop(seed: u64, ms: f64) -> Program {
    Program::looping(seed, ms, Program::phase)
}

#[test]
fn phases_in_a_random_order_are_told_apart_at_any_length() {
    for ms in [2.0, 5.0, 20.0, 50.0, 100.0, 1000.0] {
        Score::of(|seed| Program::shuffled(seed, ms).measure(BUFFER)).expect(&format!("random, {ms} ms"), 0.01, 0.06);
    }
}

#[test]
fn a_fast_fixed_loop_is_resolved_or_its_bound_shows_it() {
    for (ms, error, bound) in [(100.0, 0.01, 0.04), (20.0, 0.02, 0.07), (5.0, 0.04, 0.12), (2.0, 0.07, 0.4)] {
        Score::of(|seed| plain_loop(seed, ms).measure(BUFFER)).expect(&format!("loop, {ms} ms"), error, bound);
    }
    for ms in [1.0, 0.3] {
        Score::of(|seed| plain_loop(seed, ms).measure(BUFFER)).expect(&format!("loop, {ms} ms"), 0.4, WIDE);
    }
}

#[test]
fn a_loop_that_is_locked_to_the_samples_gets_wide_bounds() {
    let score = Score::of(|seed| Program::locked(seed, 20.0).measure(BUFFER));
    score.expect("loop of exactly 20 ms", 0.4, WIDE);
    assert!(score.median_bound > 0.5, "{score:?}");
}

#[test]
fn the_brief_optimizer_of_a_training_loop_is_resolved() {
    for (step_ms, jitter, error, bound) in [(67.0, 0.01, 0.07, 0.2), (230.0, 0.01, 0.05, 0.1), (50.0, 0.0, 0.2, 0.6)] {
        let optimizer = |seed| Program::training(seed, step_ms, jitter).measure(BUFFER).only(2);
        Score::of(optimizer).expect(&format!("optimizer of a step of {step_ms} ms"), error, bound);
    }
}

#[test]
fn a_name_whose_power_varies_widely_does_not_spoil_the_others() {
    let mixed = |seed| {
        let mut program = Program::new(seed);
        for step in 0..300 {
            let (ms, watts) = (program.random.between(10.0, 200.0), program.random.between(125.0, 700.0));
            if step % 100 < 50 {
                program.phase(0, 22.0, 680.0);
                program.phase(1, 35.0 + ms / 50.0, 180.0);
            } else {
                program.phase(2, ms, watts);
            }
        }
        program.measure(BUFFER)
    };
    Score::of(|seed| mixed(seed).only(0)).expect("22 ms beside a name that varies widely", 0.02, 0.06);
    Score::of(|seed| mixed(seed).only(1)).expect("37 ms beside a name that varies widely", 0.04, 0.12);
}

#[test]
fn a_long_stall_does_not_pass_for_the_brief_stretches_of_its_name() {
    // The unmarked time is idle inside the loop, and other work before and after it.
    let gaps = |program: &mut Program, name: u16, ms, watts| match name {
        3 => program.work(ms, watts),
        _ => program.phase(name, ms, watts),
    };
    Score::of(|seed| Program::looping(seed, 5.0, gaps).measure(BUFFER)).expect("loop, 5 ms, with gaps", 0.04, 0.12);
}

#[test]
fn no_phase_gets_a_power_that_the_gpu_cannot_draw() {
    // Marks that are off make the fit overshoot.
    for (seed, off_ms) in (0..12).zip([-2.0, -1.0, 1.0, 2.0].into_iter().cycle()) {
        let mut program = Program::new(seed);
        program.work(300.0, 125.0);
        for (name, ms, watts) in [(0, 0.5, 125.0), (1, 0.5, 700.0), (2, 9.3, 680.0), (3, 21.0, 125.0)].repeat(200) {
            program.phase(name, ms, watts);
        }
        for name in program.measure(Probe { delay_ms: BUFFER.delay_ms + off_ms, ..BUFFER }).names {
            assert!((110.0..876.0).contains(&name.watts().unwrap()), "{name:?}");
        }
    }
}

#[test]
fn nested_phases_include_what_is_inside_them() {
    let nested = |program: &mut Program, name: u16, ms, watts| {
        if name == 0 {
            program.begin(4);
        }
        program.phase(name, ms, watts);
        if name == 2 {
            program.work(ms, 200.0);
            program.end(4);
        }
    };
    Score::of(|seed| Program::looping(seed, 10.0, nested).measure(BUFFER)).expect("nested loop, 10 ms", 0.02, 0.06);
}

#[test]
fn power_may_vary_inside_a_phase() {
    let shapes: [(&str, &[f64]); 3] = [
        ("rises", &[0.6, 0.76, 0.92, 1.08, 1.24, 1.4]),
        ("steps down", &[1.3, 0.7]),
        ("starts with a burst", &[1.6, 0.9, 0.9, 0.8, 0.8]),
    ];
    for ((shape, levels), ms) in shapes.into_iter().flat_map(|shape| [(shape, 20.0), (shape, 100.0)]) {
        let varying = |program: &mut Program, name: u16, ms: f64, watts: f64| {
            program.begin(name);
            for level in if name < 2 { levels } else { &[1.0] } {
                program.work(if name < 2 { ms / levels.len() as f64 } else { ms }, 0.7 * watts * level);
            }
            program.end(name);
        };
        let score = Score::of(|seed| Program::looping(seed, ms, varying).measure(BUFFER));
        score.expect(&format!("loop, {ms} ms, power {shape}"), 0.06, 0.2);
    }
}

#[test]
fn power_may_vary_with_the_length_of_a_phase() {
    let varying = |program: &mut Program, name: u16, ms: f64, watts: f64| {
        let size = program.random.between(0.4, 1.6);
        program.phase(name, ms * size, 0.7 * watts * (0.4 + 0.6 * size));
    };
    for ms in [5.0, 20.0] {
        let score = Score::of(|seed| Program::looping(seed, ms, varying).measure(BUFFER));
        score.expect(&format!("loop, {ms} ms, power grows with length"), 0.12, 0.35);
    }
}

#[test]
fn marks_may_be_off_the_clock_of_the_power() {
    for (ms, off_ms, error) in [
        (2.0, 1.0, 0.2),
        (2.0, -1.0, 0.15),
        (5.0, 3.0, 0.05),
        (20.0, 5.0, 0.05),
        (20.0, -5.0, 0.05),
        (100.0, 5.0, 0.03),
    ] {
        let probe = Probe { delay_ms: BUFFER.delay_ms + off_ms, ..BUFFER };
        let score = Score::of(|seed| plain_loop(seed, ms).measure(probe));
        score.expect(&format!("loop, {ms} ms, marks {off_ms} ms off"), error, WIDE);
    }
    let found = Program::shuffled(1, 20.0).measure(Probe { delay_ms: 6.0, ..BUFFER }).clock_offset_us.unwrap();
    assert!((2000..3000).contains(&found), "{found}");
}

#[test]
fn marks_far_off_the_clock_get_wide_bounds() {
    for (ms, off_ms) in [(20.0, 10.0), (20.0, 50.0)] {
        let probe = Probe { delay_ms: off_ms + BUFFER.delay_ms, ..BUFFER };
        let score = Score::of(|seed| Program::shuffled(seed, ms).measure(probe));
        score.expect(&format!("random, {ms} ms, marks {off_ms} ms off"), 0.5, WIDE);
    }
}

#[test]
fn constant_power_is_shared_by_time() {
    let flat = |program: &mut Program, name: u16, ms, _| program.phase(name, ms, 355.0);
    let score = Score::of(|seed| Program::looping(seed, 5.0, flat).measure(Probe { noise_w: 0.0, ..BUFFER }));
    score.expect("constant power", 0.001, 0.2);
}

#[test]
fn one_brief_occurrence_has_a_wide_bound() {
    for (ms, bound) in [(2.0, WIDE), (20.0, 0.3), (50.0, 0.1)] {
        let once = |seed| {
            let mut program = Program::new(seed);
            program.work(500.0 + 2.5 * seed as f64, 125.0);
            program.phase(0, ms, 620.0);
            program.work(500.0, 125.0);
            program.measure(BUFFER)
        };
        Score::of(once).expect(&format!("one occurrence of {ms} ms"), 0.8, bound);
    }
}

#[test]
fn a_brief_phase_between_long_ones_is_fitted() {
    let rare =
        |program: &mut Program, name: u16, ms: f64, watts| program.phase(name, if name == 1 { 5.0 } else { ms }, watts);
    let brief = |seed| {
        let outcome = Program::looping(seed, 100.0, rare).measure(BUFFER);
        assert_eq!(outcome.names[1].method, Method::Fitted);
        outcome.only(1)
    };
    Score::of(brief).expect("5 ms between phases of 100 ms", 0.06, 0.2);
}

#[test]
fn more_names_than_samples_all_get_a_number_and_a_bound() {
    for ms in [0.1, 2.0] {
        let many = |seed| {
            let mut program = Program::new(seed);
            for name in 0..500 {
                let watts = program.random.between(125.0, 620.0);
                program.phase(name, ms, watts);
            }
            let outcome = program.measure(BUFFER);
            assert!(outcome.names.iter().all(|name| name.energy_j > 0.0 && name.error_j > 0.0));
            outcome
        };
        Score::of(many).expect(&format!("500 names of {ms} ms"), 0.4, WIDE);
    }
}

#[test]
fn sixty_four_overlapping_requests_count_their_energy_once() {
    let serve = |seed| {
        let mut program = Program::new(seed);
        for _burst in 0..10 {
            for open in (1..=64).chain((0..64).rev()).collect::<Vec<i32>>().windows(2).map(|pair| (pair[0], pair[1])) {
                if open == (1, 2) {
                    program.begin(0);
                }
                let ms = program.random.between(1.0, 9.0);
                program.work(ms, 150.0 + 7.0 * f64::from(open.0));
                if open.1 > open.0 { program.begin(0) } else { program.end(0) }
            }
            program.work(70.0, 125.0);
        }
        let outcome = program.measure(BUFFER);
        assert_eq!(outcome.names[0].count, 640);
        outcome
    };
    Score::of(serve).expect("64 overlapping requests", 0.01, 0.03);
}
