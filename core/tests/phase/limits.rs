//! Capacities, late power, gaps and hostile input.

use gpulse_core::phase::{MarkError, MarkSlot, Meter, Method, NameSlot, Sensor, SetSlot, Slots, fit_cells};
use gpulse_core::{Absence, Meaning, SECOND, Time};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::simulator::{BUFFER, H100, Program, ROOMY, Room, Score};
use crate::{WIDE, plain_loop};

fn h100() -> Sensor {
    Sensor::of(H100, Meaning::Filtered)
}

fn with_meter(sensor: Sensor, marks: usize, test: impl FnOnce(&mut Meter<Slots<'_>>)) {
    let slots = Slots {
        names: &mut [NameSlot::default(); 4],
        sets: &mut [SetSlot::default(); 3],
        cells: &mut [0.0; fit_cells(3)],
        marks: &mut vec![MarkSlot::default(); marks],
    };
    test(&mut Meter::new(sensor, slots));
}

#[test]
fn late_power_changes_no_bit_and_a_small_meter_only_widens_the_bounds() {
    for seed in 0..8 {
        let mut program = Program::new(seed);
        for _ in 0..300 {
            let name = program.random.between(0.0, 8.0) as u16;
            let ms = 20.0 + 80.0 * program.random.between(0.0, 1.0).powi(6);
            program.phase(name, ms, 150.0 + 60.0 * f64::from(name));
            program.work(0.005, 150.0);
        }
        let samples = program.samples(BUFFER);
        let small = Room { sets: 9, marks: 32, power_lag_us: 100_000 };
        let found = program.measure_in(small, h100(), &samples);
        assert_eq!(found, program.measure_in(Room { sets: 9, ..ROOMY }, h100(), &samples));
        for (small, large) in found.names.iter().zip(program.measure_in(ROOMY, h100(), &samples).names) {
            assert!((small.energy_j - large.energy_j).abs() < 0.5 * large.error_j, "{small:?} {large:?}");
            assert!(small.error_j < 2.0 * large.error_j, "{small:?} {large:?}");
        }
    }
}

#[test]
fn too_little_room_widens_the_bounds() {
    for (sets, marks) in [(0, 64), (2, 64), (9, 1), (9, 6)] {
        let cramped = |seed| {
            let mut program = Program::shuffled(seed, 20.0);
            let samples = program.samples(BUFFER);
            program.measure_in(Room { sets, marks, power_lag_us: 100_000 }, h100(), &samples)
        };
        Score::of(cramped).expect(&format!("room for {sets} sets and {marks} marks"), 0.5, WIDE);
    }
}

#[test]
fn names_and_unmarked_time_add_up_to_the_integral() {
    for ms in [0.5, 2.0, 20.0, 300.0] {
        let mut program = plain_loop(1, ms);
        let samples = program.samples(BUFFER);
        let outcome = program.measure_in(ROOMY, h100(), &samples);
        let line_j = |pair: &[(i64, i64)]| ((pair[1].0 - pair[0].0) * (pair[0].1 + pair[1].1)) as f64 * 0.5e-9;
        let integral_j: f64 = samples.windows(2).map(line_j).sum();
        let sum_j: f64 = outcome.names.iter().chain([&outcome.unmarked]).map(|name| name.energy_j).sum();
        assert!((sum_j / integral_j - 1.0).abs() < 0.002, "{sum_j} against {integral_j}");
    }
}

#[test]
fn a_long_run_is_as_good_as_a_short_one() {
    let mut program = Program::new(1);
    for name in (0..4).cycle().take(40_000) {
        let ms = program.random.between(3.0, 7.0);
        program.phase(name, ms, 150.0 + 150.0 * f64::from(name));
    }
    let outcome = program.measure(BUFFER);
    for (name, truth_j) in outcome.names.iter().zip(outcome.truth_j) {
        assert!((name.energy_j - truth_j).abs() < name.error_j && name.error_j < 0.2 * truth_j, "{name:?} {truth_j}");
    }
}

#[test]
fn a_gap_has_no_energy_and_the_bound_covers_it() {
    with_meter(h100(), 8, |meter| {
        let at = |seconds| Time::from_us(seconds * SECOND);
        let sample = |meter: &mut Meter<_>, from: i64| {
            (0..=50).for_each(|n| meter.power(at(from).plus(n * 20_000), Ok(300_000)))
        };
        meter.begin(at(0), 0).unwrap();
        sample(meter, 0);
        meter.begin(at(20), 1).unwrap();
        meter.end(at(30), 1).unwrap();
        sample(meter, 60);
        meter.end(at(61), 0).unwrap();
        meter.finish();

        let (across, inside) = (meter.estimate(Some(0)).unwrap(), meter.estimate(Some(1)).unwrap());
        assert!((across.energy_j - 600.0).abs() < 2.0 && across.error_j > 59.0 * 300.0, "{across:?}");
        assert!((across.watts().unwrap() - 300.0).abs() < 0.1);
        assert_eq!((inside.method, inside.covered_us), (Method::Extrapolated, 0));
        assert!((inside.energy_j - 3000.0).abs() < 1.0 && inside.error_j >= inside.energy_j, "{inside:?}");
    });
}

#[test]
fn marks_just_outside_the_samples_take_the_nearest_power() {
    with_meter(h100(), 8, |meter| {
        meter.begin(Time::from_us(-15_000), 0).unwrap();
        (0..=50).for_each(|n| meter.power(Time::from_us(n * 20_000), Ok(300_000)));
        meter.end(Time::from_us(1_015_000), 0).unwrap();
        meter.finish();
        let phase = meter.estimate(Some(0)).unwrap();
        assert_eq!(phase.covered_us, 1_030_000);
        assert!((phase.energy_j - 309.0).abs() < 0.01, "{phase:?}");
    });
}

#[test]
fn energy_can_be_read_while_the_meter_goes_on() {
    with_meter(h100(), 8, |meter| {
        meter.begin(Time::ZERO, 0).unwrap();
        for second in 0..3 {
            (0..50).for_each(|n| meter.power(Time::from_us(second * SECOND + n * 20_000), Ok(300_000)));
            let so_far = meter.estimate_so_far(Some(0)).unwrap();
            assert!((0..200_000).contains(&((second + 1) * SECOND - so_far.time_us)), "{so_far:?}");
            assert!((so_far.watts().unwrap() - 300.0).abs() < 0.01, "{so_far:?}");
            assert_eq!(meter.estimate(Some(0)), None);
        }
        meter.end(Time::from_us(3 * SECOND), 0).unwrap();
        meter.finish();
        assert!((meter.estimate(Some(0)).unwrap().energy_j - 900.0).abs() < 0.1);
    });
}

#[test]
fn without_power_there_is_no_estimate() {
    with_meter(h100(), 8, |meter| {
        meter.begin(Time::ZERO, 0).unwrap();
        meter.power(Time::from_us(5), Err(Absence::Unsupported));
        meter.finish();
        assert_eq!(meter.estimate(Some(0)), None);
    });
}

#[test]
fn wrong_marks_are_refused() {
    with_meter(h100(), 8, |meter| {
        assert_eq!(meter.begin(Time::ZERO, 4), Err(MarkError::NoRoom));
        assert_eq!(meter.end(Time::ZERO, 0), Err(MarkError::NotOpen));
        meter.finish();
        assert_eq!(meter.begin(Time::ZERO, 0), Err(MarkError::Finished));
    });
}

fn step_us() -> impl Strategy<Value = i64> {
    prop_oneof![30 => 0..25_000_i64, 3 => -50_000..3 * SECOND, 1 => any::<i64>().prop_map(|us| us >> 4)]
}

fn milliwatts() -> impl Strategy<Value = Option<i64>> {
    proptest::option::weighted(0.95, prop_oneof![20 => 0..700_000_i64, 1 => Just(0), 1 => any::<i64>()])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_input_gives_sound_numbers(
        events in prop::collection::vec((step_us(), 0..12_u16, milliwatts()), 0..200),
        meaning in prop::sample::select(vec![Meaning::Filtered, Meaning::Filtered, Meaning::Point, Meaning::Mean]),
        gpu in prop::sample::select(vec![H100, "another"]),
        marks in 1..40_usize,
    ) {
        with_meter(Sensor::of(gpu, meaning), marks, |meter| {
            let mut time = Time::ZERO;
            for (step_us, kind, mw) in events {
                time = time.plus(step_us);
                match kind {
                    0..4 => meter.begin(time, kind).unwrap(),
                    4..8 => drop(meter.end(time, kind - 4)),
                    _ => meter.power(time, mw.ok_or(Absence::Failed)),
                }
            }
            meter.finish();
            for it in [None, Some(0), Some(1), Some(2), Some(3)].into_iter().filter_map(|name| meter.estimate(name)) {
                assert!([it.energy_j, it.error_j].iter().all(|j| j.is_finite() && *j >= 0.0), "{it:?}");
                assert!((0..=it.time_us).contains(&it.covered_us), "{it:?}");
            }
        });
    }
}
