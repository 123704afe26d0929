use gpulse_core::{Absence, MILLISECOND, Metric, MetricSet, SECOND};

use super::MIB;
use super::harness::Harness;
use crate::source::Deferral;

const MEMORY: Metric = Metric::PROCESS_MEM_USED;
const SM: Metric = Metric::PROCESS_SM_UTIL;

/// The harness, two seconds into its script.
fn running(script: &str) -> Harness {
    let mut harness = Harness::attached(script);
    harness.wait(2 * SECOND);
    harness
}

#[test]
fn a_process_on_two_lists_counts_once() {
    let mut harness = running("process=9 mem=30MiB graphics=1; process=4 mem=20MiB");
    assert_eq!(harness.by_process(MEMORY), [(Some(4), Ok(20 * MIB)), (Some(9), Ok(30 * MIB))]);
}

#[test]
fn a_process_that_leaves_is_gone() {
    let mut harness = running("until=3s process=9");
    harness.by_process(MEMORY);
    harness.wait(SECOND);
    assert_eq!(harness.by_process(MEMORY), [(Some(9), Err(Absence::Gone))]);
}

#[test]
fn a_thousand_processes_are_all_given() {
    let mut harness = running("process=5000..6000 mem=1MiB util=1");
    assert!(harness.by_process(MEMORY).into_iter().eq((5000..6000).map(|pid| (Some(pid), Ok(MIB)))));
    assert!(harness.by_process(SM).into_iter().eq((5000..6000).map(|pid| (Some(pid), Ok(1000)))));
}

#[test]
fn the_long_entries_of_early_r535_do_no_harm() {
    let mut harness = running("wide_v3=1; process=1..4 mem=2MiB");
    assert!(harness.by_process(MEMORY).into_iter().eq((1..4).map(|pid| (Some(pid), Ok(2 * MIB)))));
}

#[test]
fn unknown_memory_is_no_number() {
    assert_eq!(running("process=9 mem=none").by_process(MEMORY), [(Some(9), Err(Absence::NotAvailable))]);
    assert_eq!(running("process=9 mem=0").by_process(MEMORY), [(Some(9), Err(Absence::Unattributable))]);
}

#[test]
fn a_failed_list_is_not_an_empty_one() {
    let mut harness = running("process=9; from=3s call=ComputeRunning error=10");
    harness.by_process(MEMORY);
    harness.wait(SECOND);
    assert_eq!(harness.by_process(MEMORY), [(Some(9), Err(Absence::TimedOut)), (None, Err(Absence::TimedOut))]);
}

#[test]
fn a_listed_process_with_no_entry_was_idle() {
    for quirk in ["", "garbage=1", "stamps=boot", "zero_util=1", "call=ProcessUtil error=3"] {
        let mut harness = running(&format!("util=60; {quirk}; process=4 util=0; process=9 util=60 mem_util=7"));
        assert_eq!(harness.by_process(SM), [(Some(4), Ok(0)), (Some(9), Ok(60_000))], "{quirk}");
        harness.wait(2 * SECOND);
        assert_eq!(harness.by_process(Metric::PROCESS_MEM_UTIL), [(Some(4), Ok(0)), (Some(9), Ok(7000))], "{quirk}");
    }
}

#[test]
fn an_idle_stretch_does_not_dilute_the_next_window() {
    let mut harness = Harness::attached("process=9 util=0; from=9900ms process=9 util=80");
    let mut last = Vec::new();
    for _ in 0..6 {
        harness.wait(2 * SECOND);
        last.push(harness.by_process(SM)[0].1.unwrap());
    }
    assert_eq!(last, [0, 0, 0, 0, 8_000, 80_000]);
}

#[test]
fn silence_just_after_a_window_is_not_idleness() {
    let mut harness = running("process=9 util=80");
    assert_eq!(harness.by_process(SM), [(Some(9), Ok(80_000))]);
    for _ in 0..2 {
        harness.wait(90 * MILLISECOND);
        assert_eq!(harness.by_process(SM), []);
    }
}

#[test]
fn each_gpu_has_its_own_cursor() {
    let mut harness = running("gpus=2; process=9 util=80");
    harness.by_process(SM);
    harness.attach(1).unwrap();
    assert_eq!(harness.by_process(SM), [(Some(9), Ok(80_000))]);
}

#[test]
fn pids_that_do_not_match_are_never_given_0() {
    for (quirk, withheld) in [("host_pids=1", 0), ("zero_util=2", 1)] {
        let mut harness = running(&format!("{quirk}; until=5s util=90; process=9"));
        let mut given = Vec::new();
        for _ in 0..5 {
            given.extend(harness.by_process(SM));
            harness.wait(2 * SECOND);
        }
        assert_eq!(given, vec![(Some(9), Err(Absence::Unattributable)); 5 - withheld], "{quirk}");
    }
}

#[test]
fn entries_that_lag_behind_the_gpu_cast_no_doubt() {
    let mut harness = running("from=1900ms util=90; process=9 util=0; from=2100ms process=9 util=90");
    assert_eq!(harness.by_process(SM), []);
    harness.wait(2 * SECOND);
    assert_eq!(harness.by_process(SM), [(Some(9), Ok(60_000))]);
}

#[test]
fn a_process_that_has_just_left_casts_no_doubt() {
    let mut harness = running("process=4 util=0; from=2500ms until=3500ms process=9 util=40");
    harness.by_process(SM);
    harness.wait(SECOND);
    harness.by_process(MEMORY);
    harness.wait(SECOND);
    assert_eq!(harness.by_process(SM), [(Some(4), Ok(0))]);
}

#[test]
fn an_empty_gpu_is_spared_the_expensive_call() {
    let mut harness = running("log=LOG util=90");
    assert_eq!(harness.read(MetricSet::PROCESS, MetricSet::EMPTY).samples, []);
    assert!(!harness.calls().iter().any(|call| call.contains("ProcessUtilization")));
}

#[test]
fn on_a_screen_a_lone_process_is_asked_about_when_the_gpu_s_utilisation_changes() {
    let mut harness = running("util=80; process=9 util=80; from=49s util=20; from=49s process=9 util=20");
    harness.deferral = Deferral::WhileSteady;
    let mut given = Vec::new();
    for second in (2..60).step_by(3) {
        given.extend(harness.by_process(SM).into_iter().map(|(_, value)| (second, value.unwrap() / 1000)));
        harness.wait(3 * SECOND);
    }
    // The value after the change is a mean over 3 s, and not over all that was put off.
    given.retain(|&(second, _)| second > 25);
    assert_eq!(given, [(26, 80), (38, 80), (50, 56), (53, 20)]);
}
