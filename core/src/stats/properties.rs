//! The accumulators against plain sums over all the samples.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Absence, Reading, SECOND, Time};

/// Samples up to two seconds apart, so with no gaps, of which one in ten is absent.
fn series() -> impl Strategy<Value = Vec<(Time, Reading)>> {
    let reading = prop_oneof![9 => (0..700_000_i64).prop_map(Ok), 1 => Just(Err(Absence::Failed))];
    prop::collection::vec((1..2 * SECOND, reading), 0..200).prop_map(|steps| {
        let mut time = Time::ZERO;
        let to_sample = |(step_us, reading)| {
            time = time.plus(step_us);
            (time, reading)
        };
        steps.into_iter().map(to_sample).collect()
    })
}

fn extreme() -> impl Strategy<Value = i64> {
    prop_oneof![any::<i64>(), Just(i64::MAX), Just(i64::MIN), -9..9_i64]
}

fn within(samples: &[(Time, Reading)], window: Span) -> Gauge {
    let mut gauge = Gauge::new();
    samples.iter().for_each(|&(time, reading)| _ = gauge.push_within(Some(time), reading, window));
    gauge
}

fn is_near(a: Option<f64>, b: f64) -> bool {
    // A cut rounds the value at the cut to a whole step, for up to two seconds.
    (a.unwrap_or(0.0) - b).abs() <= 2.0
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_gauge_agrees_with_plain_sums(samples in series()) {
        let mut gauge = Gauge::new();
        samples.iter().for_each(|&(time, reading)| gauge.push(time, reading));
        let values = || samples.iter().filter_map(|(_, reading)| reading.ok());
        let (mut twice_area, mut covered_us) = (0_i128, 0);
        for pair in samples.windows(2) {
            if let Ok(first) = pair[0].1 {
                let interval_us = pair[1].0.since(pair[0].0);
                twice_area += i128::from((first + pair[1].1.unwrap_or(first)) * interval_us);
                covered_us += interval_us;
            }
        }
        prop_assert_eq!((gauge.min(), gauge.max(), gauge.count()), (values().min(), values().max(), values().count() as u64));
        prop_assert_eq!((gauge.covered_us(), gauge.gaps()), (covered_us, 0));
        prop_assert_eq!(gauge.current(), samples.last().and_then(|(_, reading)| reading.ok()));
        prop_assert_eq!(gauge.integral(), (covered_us > 0).then_some(twice_area as f64 / 2e6));
        prop_assert_eq!(gauge, within(&samples, Span::ALL));
    }

    #[test]
    fn windows_that_tile_a_series_add_up_to_it(samples in series(), cut_us in 0..200 * SECOND) {
        let cut = Time::from_us(cut_us);
        let [before, after, whole] = [Span { end: cut, ..Span::ALL }, Span { start: cut, ..Span::ALL }, Span::ALL]
            .map(|window| within(&samples, window));
        prop_assert_eq!(before.covered_us() + after.covered_us(), whole.covered_us());
        prop_assert!(is_near(whole.integral(), before.integral().unwrap_or(0.0) + after.integral().unwrap_or(0.0)));
    }

    #[test]
    fn periods_that_tile_a_series_add_up_to_it(samples in series(), period in 1..50_usize) {
        let (mut gauge, mut sum) = (Gauge::new(), 0.0);
        for part in samples.chunks(period) {
            part.iter().for_each(|&(time, reading)| gauge.push(time, reading));
            sum += gauge.integral().unwrap_or(0.0);
            gauge.restart();
        }
        prop_assert!(is_near(within(&samples, Span::ALL).integral(), sum));
    }

    #[test]
    fn a_long_silence_adds_nothing(first in series(), second in series(), silence_us in 700 * SECOND..1 << 50) {
        let resume = first.last().map_or(0, |(time, _)| time.as_us()) + silence_us;
        let both: Vec<_> = first.iter().copied().chain(second.iter().map(|&(time, value)| (time.plus(resume), value))).collect();
        let [first, second, both] = [first, second, both].map(|samples| within(&samples, Span::ALL));
        prop_assert_eq!(both.covered_us(), first.covered_us() + second.covered_us());
    }

    #[test]
    fn no_samples_overflow_or_leave_the_range(samples in prop::collection::vec((extreme(), extreme()), 1..50), cut in extreme()) {
        let samples: Vec<_> = samples.into_iter().map(|(time, value)| (Time::from_us(time), Ok(value))).collect();
        let gauge = within(&samples, Span { start: Time::from_us(cut), ..Span::ALL });
        let range = [gauge.min().map(|min| min as f64), gauge.mean(), gauge.max().map(|max| max as f64)];
        prop_assert!(range.is_sorted() && gauge.integral().is_none_or(f64::is_finite));
        let mut counter = Counter::new();
        prop_assert!(samples.iter().all(|&(_, reading)| counter.push(reading) >= 0));
    }

    #[test]
    fn a_counter_adds_up_its_runs(runs in prop::collection::vec(prop::collection::vec(1..1000_i64, 1..20), 1..6)) {
        let mut counter = Counter::new();
        counter.push(Ok(1 << 40));
        for run in &runs {
            let mut total = 0;
            counter.push(Ok(total));
            for step in run {
                total += step;
                counter.push(Err(Absence::TimedOut));
                counter.push(Ok(total));
            }
        }
        prop_assert_eq!((counter.increase(), counter.resets() as usize), (Some(runs.iter().flatten().sum()), runs.len()));
    }

    #[test]
    fn a_percentile_is_a_value_within_its_bound(
        mut values in prop_oneof![prop::collection::vec(-5000..700_000_i64, 1..400), prop::collection::vec(extreme(), 1..40)],
        percent in 0..=100_u8,
    ) {
        let mut quantiles = Quantiles::<32>::new();
        values.iter().for_each(|&value| quantiles.push(value));
        values.sort_unstable();
        let exact = values[(values.len() * usize::from(percent)).div_ceil(100).max(1) - 1];
        let bound = 2 * u128::from(values[values.len() - 1].abs_diff(values[0])) / 31;
        let answer = quantiles.percentile(percent).unwrap();
        prop_assert!(values.contains(&answer) && answer >= exact && u128::from(answer.abs_diff(exact)) <= bound);
    }
}
