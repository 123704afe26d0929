use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::PowerSource::{Buffer, Counter, Instant, Mean};
use super::*;
use crate::{Absence, MILLISECOND};

impl Backlog for VecDeque<(Time, Reading)> {
    fn push(&mut self, sample: (Time, Reading)) {
        self.push_back(sample);
    }

    fn pop(&mut self) -> Option<(Time, Reading)> {
        self.pop_front()
    }

    fn front(&self) -> Option<(Time, Reading)> {
        self.front().copied()
    }

    fn count(&self) -> usize {
        self.len()
    }
}

/// Milliseconds, a series, and watts or joules.
type Given = (i64, PowerSource, Reading);

fn level(source: PowerSource, from_ms: i64, to_ms: i64, step_ms: usize, watts: i64) -> Vec<Given> {
    (from_ms..=to_ms).step_by(step_ms).map(|ms| (ms, source, Ok(watts))).collect()
}

/// Merges the samples as a sampler would give them: the buffer's come at the end of their second.
fn merged(series: &[Vec<Given>]) -> Vec<PowerItem> {
    let mut given = series.concat();
    given.sort_by_key(|&(ms, source, _)| if source == Buffer { ms / 1000 * 1000 + 1000 } else { ms });
    let items = merged_in_order(&given, true);
    assert_eq!(items, merged_in_order(&given, false), "the short cut made a difference");
    items
}

fn merged_in_order(given: &[Given], has_short_cut: bool) -> Vec<PowerItem> {
    let (mut merge, mut items) = (PowerMerge::<VecDeque<_>>::default(), Vec::new());
    for &(ms, source, reading) in given {
        // While a sample seems to wait, each new one is queued.
        merge.waiting += usize::from(!has_short_cut);
        let reading = reading.map(|whole| whole * 1000);
        merge.push(Time::from_us(ms * MILLISECOND), source, reading, &mut |item| items.push(item));
        merge.waiting = merge.lanes.iter().map(Lane::waiting).sum();
    }
    merge.finish(&mut |item| items.push(item));
    items
}

/// The joules, and the milliseconds that they cover.
fn energy(series: &[Vec<Given>]) -> (i64, i64) {
    let mut segments: Vec<_> = merged(series).iter().filter_map(PowerItem::segment).collect();
    segments.sort_by_key(|segment| segment.span.start);
    assert!(segments.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start), "{segments:?}");
    let joules = segments.iter().map(Segment::area).sum::<f64>() / 1e9;
    (joules.round() as i64, segments.iter().map(|segment| segment.span.duration_us()).sum::<i64>() / MILLISECOND)
}

#[test]
fn the_buffer_counts_from_its_first_sample_although_it_comes_late() {
    assert_eq!(energy(&[level(Buffer, 0, 30_000, 20, 100), level(Instant, 0, 30_000, 10, 900)]), (3000, 30_000));
}

#[test]
fn a_worse_series_counts_where_no_better_one_does() {
    let better = [level(Instant, 10_000, 20_000, 1000, 100), level(Instant, 40_000, 50_000, 1000, 100)].concat();
    let (joules, covered_ms) = energy(&[better, level(Mean, 0, 60_000, 1000, 300)]);
    // Each of the two lines down to the better series takes a second at 200 W.
    assert_eq!((joules, covered_ms), (20 * 100 + 38 * 300 + 2 * 200, 60_000));
}

#[test]
fn series_that_follow_each_other_are_joined_in_either_order() {
    for (first, second) in [(Mean, Instant), (Instant, Mean), (Buffer, Mean)] {
        let series = [level(first, 0, 99_000, 1000, 300), level(second, 100_000, 600_000, 1000, 300)];
        assert_eq!(energy(&series), (180_000, 600_000));
    }
}

#[test]
fn a_slow_series_keeps_its_own_cadence_after_a_fast_one() {
    let series = [level(Buffer, 0, 3000, 20, 100), level(Mean, 0, 600_000, 60_000, 100)];
    assert_eq!(energy(&series), (60_000, 600_000));
}

#[test]
fn a_series_with_no_values_does_not_interrupt_another() {
    let absent = (0..10).map(|second| (second * 1000 + 500, Instant, Err(Absence::Unsupported))).collect();
    assert_eq!(energy(&[absent, level(Mean, 0, 10_000, 1000, 100)]), (1000, 10_000));
}

#[test]
fn the_counter_gives_what_the_samples_missed_unless_it_was_reset() {
    let power = [level(Buffer, 0, 5000, 20, 100), level(Buffer, 15_000, 20_000, 20, 100)].concat();
    let counter = |last| vec![(10, Counter, Ok(50_000)), (19_990, Counter, Ok(last))];
    assert_eq!(energy(&[power.clone(), counter(50_000 + 998 + 4000)]), (5000, 20_000));
    assert_eq!(energy(&[power, counter(2500)]), (1000, 10_000));
}

#[test]
fn a_young_counter_that_rose_too_little_may_have_been_reset_and_leaves_the_gap() {
    let power = [level(Buffer, 0, 5000, 20, 100), level(Buffer, 15_000, 20_000, 20, 100)].concat();
    let with = |first, gap_j, middle| {
        let counter =
            vec![(10, Counter, Ok(first)), (5010, Counter, middle), (19_990, Counter, Ok(first + 998 + gap_j))];
        energy(&[power.clone(), counter])
    };
    let (lost, failed) = (Err(Absence::Lost), Err(Absence::Failed));
    assert_eq!(with(100, 20, failed), (1000, 10_000));
    assert_eq!(with(100, 500, lost), (1000, 10_000));
    assert_eq!(with(100, 500, failed), (1500, 20_000));
    assert_eq!(with(100, 1000, lost), (2000, 20_000));
    assert_eq!(with(50_000, 20, lost), (1020, 20_000));
}

#[test]
fn the_counter_alone_gives_the_energy_and_beside_power_only_checks_it() {
    let counter: Vec<_> = (0..=3).map(|minute| (minute * 60_000, Counter, Ok(minute * 12_000))).collect();
    assert_eq!(energy(std::slice::from_ref(&counter)), (36_000, 180_000));

    let items = merged(&[counter, level(Instant, -500, 180_500, 1000, 100)]);
    let compared = items.iter().filter_map(|item| match *item {
        PowerItem::Compared { counter_mj, integrated_mj, .. } => Some((counter_mj, integrated_mj)),
        _ => None,
    });
    assert_eq!(compared.collect::<Vec<_>>(), [(12e6, 6e6); 3]);
}

#[test]
fn an_idle_buffer_s_last_value_holds_until_the_gpu_wakes() {
    let idle = level(Buffer, 0, 3000, 1000, 20);
    assert_eq!(energy(&[idle.clone(), level(Buffer, 3900, 4900, 20, 320)]), (78 + 320, 4900));
    // With no change of rate, nothing says when in that second the power rose.
    assert_eq!(energy(&[idle, level(Buffer, 4000, 5000, 1000, 320)]), (60 + 170 + 320, 5000));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn the_short_cut_gives_what_the_queues_give(
        runs in prop::collection::vec(
            (0..60_000_i64, prop::sample::select(&PowerSource::ALL), prop::sample::select(&[20, 300, 1000][..]), 50..700_i64),
            1..8,
        ),
    ) {
        let run = |(from_ms, source, step_ms, watts)| level(source, from_ms, from_ms + 20_000, step_ms, watts);
        let mut given = runs.into_iter().flat_map(run).collect::<Vec<_>>();
        given.sort_by_key(|&(ms, ..)| ms);
        prop_assert_eq!(merged_in_order(&given, true), merged_in_order(&given, false));
    }
}
