use gpulse_core::{Absence, MILLISECOND, Meaning, Metric, SECOND, Sample};

use super::harness::{Harness, START};
use crate::source::ReadMode;

/// Drains power after each of these pauses.
fn drains(harness: &mut Harness, pauses_us: impl IntoIterator<Item = i64>) -> Vec<Sample> {
    let drain = |pause_us| {
        harness.wait(pause_us);
        let read = harness.drain(Metric::POWER);
        assert_eq!(read.dropped, 0);
        read.samples
    };
    pauses_us.into_iter().flat_map(drain).collect()
}

/// With `serial=1` each power sample is 1 mW above the last, and the fake takes them 6 to 35 ms apart.
#[track_caller]
fn assert_each_once(samples: &[Sample]) {
    for pair in samples.windows(2) {
        assert_eq!(pair[1].value.unwrap() - pair[0].value.unwrap(), 1, "{pair:?}");
        assert!((5_900..35_000).contains(&pair[1].time.unwrap().since(pair[0].time.unwrap())), "{pair:?}");
    }
}

#[test]
fn power_and_utilisation_are_buffered() {
    let mut harness = Harness::attached("");
    assert_eq!(harness.probe(Metric::POWER), Ok(ReadMode::Buffered { drain_us: SECOND }));
    assert_eq!(harness.probe(Metric::GPU_UTIL), Ok(ReadMode::Buffered { drain_us: 10 * SECOND }));
    assert_eq!(harness.probe(Metric::MEM_UTIL), Ok(ReadMode::Buffered { drain_us: 10 * SECOND }));
    assert_eq!(harness.drain(Metric::POWER).samples[0].series.meaning, Meaning::Filtered);
}

#[test]
fn no_power_sample_is_doubled_or_lost_however_the_drains_fall() {
    for stamps in ["", "stamps=fixed", "stamps=boot"] {
        let mut harness = Harness::attached(&format!("serial=1 {stamps}"));
        let samples = drains(&mut harness, (0..300).map(|n| n * n * 7919 % (2 * SECOND) / (1 + n % 4 * 300)));
        assert_each_once(&samples);
        let seconds = harness.fake.clock.time.since(START) as f64 / 1e6;
        assert!((samples.len() as f64 - 49.6 * seconds).abs() < 3.0, "{stamps}: {} in {seconds} s", samples.len());
    }
}

#[test]
fn of_the_time_before_the_start_one_sample_is_given() {
    let samples = drains(&mut Harness::attached(""), [SECOND]);
    assert_eq!(samples.iter().filter(|sample| sample.time <= Some(START)).count(), 1);
}

#[test]
fn a_step_of_the_wall_clock_bends_nothing() {
    for stamps in ["", "stamps=fixed"] {
        for step_us in [-3600 * SECOND, -SECOND / 2, SECOND / 2, 3600 * SECOND] {
            let mut harness = Harness::attached(&format!("serial=1 {stamps}"));
            let mut samples = drains(&mut harness, [0, SECOND]);
            harness.wait(400 * MILLISECOND);
            harness.fake.shift(0, step_us);
            samples.extend(drains(&mut harness, [600 * MILLISECOND, SECOND, SECOND, SECOND]));
            assert_each_once(&samples);
            assert!((248..=250).contains(&samples.len()), "{stamps} {step_us}: {}", samples.len());
        }
    }
}

#[test]
fn a_sample_is_timed_to_well_within_a_millisecond() {
    let mut harness = Harness::attached("from=3s util=80");
    harness.wait(10 * SECOND + 77);
    let samples = harness.drain(Metric::GPU_UTIL).samples;
    let first_busy = samples.iter().find(|sample| sample.value == Ok(80_000)).unwrap();
    assert!(first_busy.time.unwrap().since(START.plus(3 * SECOND)).abs() < 200, "{first_busy:?}");
    assert_eq!(samples.len(), 51);
}

#[test]
fn the_shortest_run_has_utilisation_without_the_expensive_call() {
    let mut harness = Harness::attached("log=LOG util=80");
    assert_eq!(harness.drain(Metric::GPU_UTIL).samples[0].value, Ok(80_000));
    harness.wait(30 * MILLISECOND);
    assert_eq!(harness.drain(Metric::GPU_UTIL).samples, []);
    assert!(!harness.calls().contains(&"nvmlDeviceGetSamples".into()));
    harness.wait(SECOND);
    assert_eq!(harness.drain(Metric::GPU_UTIL).samples.len(), 5);
}

#[test]
fn an_overrun_is_counted() {
    let mut harness = Harness::attached("serial=1");
    let last = drains(&mut harness, [SECOND]).pop().unwrap();
    harness.wait(5 * SECOND);
    let read = harness.drain(Metric::POWER);
    let missed = read.samples[0].value.unwrap() - last.value.unwrap() - 1;
    assert!(missed > 120 && (read.dropped as i64 - missed).abs() <= 1, "{missed} against {}", read.dropped);
}

#[test]
fn one_failed_drain_loses_nothing() {
    let mut harness = Harness::attached("serial=1; from=2s until=3s call=Samples error=10");
    let samples = drains(&mut harness, [SECOND; 4]);
    assert_each_once(&samples);
    assert!(samples.len() >= 198);
}

#[test]
fn a_gpu_with_no_buffers_is_polled() {
    for script in ["buffers=none", "call=Samples error=2"] {
        let mut harness = Harness::attached(script);
        assert_eq!([Metric::POWER, Metric::MEM_UTIL].map(|metric| harness.probe(metric)), [Ok(ReadMode::Polled); 2]);
    }
    assert_eq!(Harness::attached("buffers=none power=none").probe(Metric::POWER), Err(Absence::Unsupported));
}

#[test]
fn a_buffer_that_turns_out_to_be_unsupported_is_left_alone() {
    let mut harness = Harness::attached("log=LOG power=80; from=1s buffers=none");
    harness.probe(Metric::POWER).unwrap();
    harness.calls();
    assert!(drains(&mut harness, [SECOND; 3]).iter().map(|sample| sample.value).eq([Ok(80_000); 3]));
    assert_eq!(harness.calls().iter().filter(|call| call.ends_with("Samples")).count(), 1);
}

#[test]
fn polling_stands_in_while_a_buffer_gives_nothing() {
    for trouble in ["buffers=0", "call=Samples error=999"] {
        let mut harness = Harness::attached(&format!("power=80; until=2s {trouble}; from=4s until=9s {trouble}"));
        let samples = drains(&mut harness, std::iter::once(0).chain([SECOND; 12]));
        assert!(samples.iter().all(|sample| sample.value == Ok(80_000) && sample.series == samples[0].series));
        let gaps = samples.windows(2).map(|pair| pair[1].time.unwrap().since(pair[0].time.unwrap()));
        assert!(gaps.clone().all(|gap_us| (1..=2100 * MILLISECOND).contains(&gap_us)), "{:?}", Vec::from_iter(gaps));
        assert!(samples.iter().filter(|sample| sample.time > Some(START.plus(10 * SECOND))).count() >= 98);
    }
}

#[test]
fn a_buffer_that_fills_once_a_second_is_not_taken_for_stopped() {
    let mut harness = Harness::attached("log=LOG serial=1 slow_buffer=1; from=4s until=9s slow_buffer=0");
    let samples = drains(&mut harness, std::iter::once(900 * MILLISECOND).chain([SECOND; 15]));
    assert!(!harness.calls().iter().any(|call| call.contains("FieldValues")), "power was polled");
    assert!(samples.windows(2).all(|pair| (1..=50).contains(&(pair[1].value.unwrap() - pair[0].value.unwrap()))));
    assert!(samples[0].time <= Some(START.plus(20 * MILLISECOND)) && samples.len() > 250, "{:?}", samples[0]);
}
