use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{ENERGY, POWER, ms};
use crate::engine::{OwnedEngine, Window};
use crate::stats::TimeMean;
use crate::stats::power::{PowerItem, PowerMerge, PowerSource};
use crate::watch::Field;
use crate::{Absence, Gpu, Meaning, Metric, Reading, SECOND, Time};

type Silent = OwnedEngine<fn(&[u8]), 1>;

/// Pushes samples at those milliseconds, and closes a window after each that says so. Returns the engine too.
fn run(field: Field, power: Meaning, samples: &[(i64, Reading, bool)]) -> (Vec<Window>, Silent) {
    let (mut engine, mut windows) = (Silent::new(|_| {}), Vec::new());
    engine.describe_gpu(Gpu::new(field.gpu), power).unwrap();
    for &(time, reading, closes) in samples {
        engine.push(ms(time), field, reading).unwrap();
        if closes {
            engine.close_window(ms(time), |window| windows.push(window));
        }
    }
    let end = ms(samples.last().map_or(0, |&(time, ..)| time));
    engine.finish(end).unwrap();
    engine.close_window(end, |window| windows.push(window));
    (windows, engine)
}

/// Bursts, idle seconds, gaps, steps back and absent values, with windows closed anywhere.
fn samples() -> impl Strategy<Value = Vec<(i64, Reading, bool)>> {
    let step_ms = prop_oneof![4 => 1..60_i64, 4 => 400..1600_i64, 1 => 0..20_000_i64];
    let reading = prop_oneof![9 => (0..700_000_i64).prop_map(Ok), 1 => Just(Err(Absence::Failed))];
    prop::collection::vec((step_ms, reading, prop::bool::weighted(0.2)), 1..80).prop_map(|mut samples| {
        (1..samples.len()).for_each(|index| samples[index].0 += samples[index - 1].0);
        samples
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn windows_add_up_to_the_whole_exactly(samples in samples(), is_buffered: bool) {
        let (windows, engine) = run(POWER, if is_buffered { Meaning::Filtered } else { Meaning::Point }, &samples);
        let whole = engine.accumulator(POWER).unwrap().gauge().unwrap();
        let integral = windows.iter().filter_map(|window| window.integral).reduce(|a, b| a + b);
        prop_assert_eq!(integral, whole.integral().map(|integral| integral as i64));
        prop_assert_eq!(windows.iter().map(|window| window.count).sum::<u64>(), whole.count());
        prop_assert_eq!(windows.iter().map(|window| window.covered_us).sum::<i64>(), whole.covered_us());
        prop_assert_eq!(windows.iter().filter_map(|window| window.min).min(), whole.min());
        prop_assert_eq!(windows.iter().filter_map(|window| window.max).max(), whole.max());
        prop_assert!(windows.windows(2).all(|pair| pair[0].end == pair[1].start));

        let (windows, engine) = run(ENERGY, Meaning::Point, &samples);
        let whole = engine.accumulator(ENERGY).unwrap().counter().unwrap().increase();
        prop_assert_eq!(windows.iter().filter_map(|window| window.increase).sum::<i64>(), whole.unwrap_or(0));
    }

    #[test]
    fn the_energy_of_buffered_power_is_that_of_the_merge(samples in samples()) {
        let (mut merge, mut energy) = (PowerMerge::<VecDeque<_>>::default(), TimeMean::new());
        let mut add = |item: PowerItem| item.segment().iter().for_each(|segment| energy.add(segment));
        samples.iter().for_each(|&(time, reading, _)| merge.push(ms(time), PowerSource::Buffer, reading, &mut add));
        merge.finish(&mut add);
        let (_, engine) = run(POWER, Meaning::Filtered, &samples);
        prop_assert_eq!(engine.accumulator(POWER).unwrap().gauge().unwrap().integral(), energy.integral());
    }
}

#[test]
fn a_gap_lowers_the_coverage_and_not_the_mean() {
    let seconds = [0, 1, 2, 3, 19, 20];
    let (windows, _) = run(POWER, Meaning::Point, &seconds.map(|second| (1000 * second, Ok(300_000), second == 20)));
    assert_eq!((windows[0].coverage(), windows[0].mean, windows[0].energy_j()), (0.2, Some(300_000.0), Some(1200.0)));
    let Window { count, min, mean, max, integral, .. } = windows[1];
    assert_eq!((count, min, mean, max, integral, windows[1].coverage()), (0, None, None, None, None, 0.0));
}

#[test]
fn a_counter_gives_its_rise_and_a_reset_is_not_covered() {
    let totals = [(0, 5000, false), (1000, 7000, true), (2000, 500, false), (3000, 1500, false)];
    let (windows, _) = run(ENERGY, Meaning::Point, &totals.map(|(time, total, closes)| (time, Ok(total), closes)));
    let figures = windows.iter().map(|window| (window.energy_j(), window.coverage(), window.mean));
    assert!(figures.eq([(Some(2.0), 1.0, None), (Some(1.5), 0.5, None)]));
}

#[test]
fn flags_hold_between_samples() {
    let field = Field::new(0, Metric::THROTTLE_REASONS);
    let (windows, _) = run(field, Meaning::Point, &[(0, Ok(0), false), (1000, Ok(4), false)]);
    assert_eq!((windows[0].mean, windows[0].max), (Some(0.0), Some(4)));
}

#[test]
fn a_window_travels_in_a_few_dozen_bytes_and_any_fits_in_128() {
    let start = 1_800_000_000_000;
    let samples: Vec<_> = (0..=500).map(|tick| (start + 20 * tick, Ok(650_000 + tick), false)).collect();
    let (window, mut packet) = (run(POWER, Meaning::Point, &samples).0[0], [0; 128]);
    let bytes = postcard::to_slice(&window, &mut packet).unwrap();
    assert_eq!((bytes.len(), window.covered_us), (47, 10 * SECOND));
    assert_eq!(postcard::from_bytes(bytes), Ok(window));

    let (field, most) = (Field::new(u16::MAX, Metric::from_id(u16::MAX)), Some(i64::MIN));
    let ends = Window { field, start: Time::MIN, end: Time::MIN, count: u64::MAX, covered_us: i64::MIN, ..window };
    let largest = Window { min: most, max: most, integral: most, increase: most, ..ends };
    assert!(postcard::to_slice(&largest, &mut packet).is_ok());
}
