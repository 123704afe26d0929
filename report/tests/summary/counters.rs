//! The rise of a counter over several inputs.

use gpulse_core::{Metric, SECOND};
use gpulse_report::{Summary, SummaryOptions};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::finding;
use crate::stream::{EPOCH_US, Stream};

/// One GPU's recordings by separate recorders, each with the errors that it read at its seconds.
fn recorded(options: SummaryOptions, recordings: &[Vec<(i32, i64)>]) -> Summary {
    let mut stream = Stream::new(options);
    for (rank, readings) in (0..).zip(recordings) {
        stream.open(readings[0].0.into(), "node1", Some(rank), 1);
        readings.iter().for_each(|&(second, errors)| stream.value(second, 0, Metric::ECC_UNCORRECTED, Ok(errors)));
        stream.close("file");
    }
    stream.finish()
}

fn increase(options: SummaryOptions, recordings: &[Vec<(i32, i64)>]) -> Option<f64> {
    recorded(options, recordings).gpus.first()?.metrics.get("ecc_uncorrected")?.increase
}

fn steady(seconds: std::ops::Range<i32>, errors: i64) -> Vec<(i32, i64)> {
    seconds.map(|second| (second, errors)).collect()
}

#[test]
fn an_error_between_two_inputs_that_adjoin_is_a_new_one() {
    let (before, after) = (steady(0..20, 0), steady(20..40, 1));
    for order in [[before.clone(), after.clone()], [after, before]] {
        assert_eq!(finding(&recorded(SummaryOptions::default(), &order), "ecc_uncorrected").value, Some(1.0));
    }
}

#[test]
fn neither_a_rise_in_a_gap_nor_a_fall_at_a_seam_counts() {
    for later in [steady(60..80, 9), steady(20..40, 3)] {
        assert_eq!(increase(SummaryOptions::default(), &[steady(0..20, 5), later]), Some(0.0));
    }
}

#[test]
fn a_reset_counts_once_though_two_inputs_hold_it() {
    let reset = [steady(0..20, 5), steady(20..40, 2)].concat();
    assert_eq!(increase(SummaryOptions::default(), &[reset.clone(), reset]), Some(2.0));
}

/// The seconds of recordings that follow or overlap one another, in any order.
fn recordings() -> impl Strategy<Value = Vec<Vec<i32>>> {
    let in_turn = |shapes: Vec<(i32, i32, i32)>| {
        let mut end = 30;
        let seconds = |(after_end, period, count)| {
            let start = end + after_end;
            end = end.max(start + period * count);
            (0..=count).map(|tick| start + period * tick).collect()
        };
        // The first sets the start, so that none lies apart before it.
        [(-30, 1, 30)].into_iter().chain(shapes).map(seconds).collect::<Vec<_>>()
    };
    prop::collection::vec((-30..4, 1..4, 3..15), 1..6).prop_map(in_turn).prop_shuffle()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn inputs_in_any_order_give_the_whole_rise_and_windows_add_up(seconds in recordings(), cut in 1..30_i64) {
        let errors = |second: i32| i64::from(second * second);
        let read = |seconds: &Vec<i32>| seconds.iter().map(|&second| (second, errors(second))).collect();
        let recordings: Vec<_> = seconds.iter().map(read).collect();
        let whole = errors(seconds.concat().into_iter().max().unwrap()) as f64;
        prop_assert_eq!(increase(SummaryOptions::default(), &recordings), Some(whole));

        let [mut before, mut after] = [SummaryOptions::default(), SummaryOptions::default()];
        [before.to_us, after.from_us] = [Some(EPOCH_US + cut * SECOND); 2];
        prop_assert_eq!(increase(before, &recordings).unwrap() + increase(after, &recordings).unwrap(), whole);
    }
}
