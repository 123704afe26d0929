use std::path::Path;

use gpulse_core::{Absence, EventKind, Metric, SECOND};

use super::harness::{Fake, Harness};
use crate::source::nvml::Session;

fn cause(fake: &Fake) -> String {
    fake.open().err().expect("it does not open").cause
}

#[test]
fn a_failed_start_names_its_cause() {
    for (script, words) in [
        ("call=Init error=9", "driver is not loaded"),
        ("call=Init error=18", "not that of the kernel module"),
        ("call=Init error=17", "no permission"),
        ("call=Init error=15", "a GPU cannot be reached (error 15)"),
        ("call=Init error=999", "unknown error"),
        ("gpus=0", "no NVIDIA GPU"),
    ] {
        let cause = cause(&Fake::new(script, "lib", &[]));
        assert!(cause.contains(words), "{cause}");
    }
    assert!(cause(&Fake::new("", "lib", &["nvmlInit"])).contains("incomplete"));
    assert!(Session::start(Path::new("/no/such/library")).is_err_and(|error| error.cause.starts_with("cannot load")));
}

#[test]
fn a_library_among_the_stubs_is_not_started() {
    assert!(cause(&Fake::new("", "stubs", &[])).ends_with("is CUDA's stub, not the driver's library"));
}

#[test]
fn one_bad_gpu_costs_only_itself() {
    for (code, reason) in [(15, Absence::Lost), (999, Absence::Lost), (4, Absence::NoPermission)] {
        let mut harness = Harness::new(&format!("gpus=2; gpu=0 error={code}"));
        assert_eq!(harness.attach(0), Err(reason));
        harness.attach(1).unwrap();
        assert_eq!(harness.value(Metric::POWER), Ok(70_000));
    }
}

#[test]
fn a_lost_gpu_is_not_asked_again_and_its_xid_is_given() {
    let mut harness =
        Harness::attached("from=1s fault=lost xid=79; from=2s call=Power fault=crash; from=2s call=Field fault=crash");
    harness.value(Metric::POWER).unwrap();
    harness.wait(SECOND);
    let read = harness.poll(Metric::POWER);
    assert_eq!((read.is_lost, &read.events[..], read.samples.len()), (true, &[EventKind::Xid(79)][..], 0));
    harness.wait(SECOND);
    assert!(harness.poll(Metric::POWER).is_lost);
}

#[test]
fn unknown_errors_mean_a_loss_only_when_they_last() {
    let mut harness = Harness::attached("from=1s until=3s error=999; from=4s error=999");
    for second in 0..=6 {
        assert_eq!(harness.poll(Metric::TEMPERATURE).is_lost, second == 6, "at {second} s");
        harness.wait(SECOND);
    }
}

#[test]
fn one_metric_that_keeps_failing_is_no_loss() {
    let mut harness = Harness::attached("call=Clock error=999");
    for _ in 0..5 {
        assert_eq!(harness.value(Metric::SM_CLOCK), Err(Absence::Failed));
        harness.wait(SECOND);
    }
}

#[test]
fn an_invalid_argument_with_a_good_handle_is_no_loss() {
    let read = Harness::attached("call=Temperature error=2").poll(Metric::TEMPERATURE);
    assert_eq!((read.is_lost, read.samples[0].value), (false, Err(Absence::Failed)));
}

#[test]
fn a_gpu_that_is_reset_returns_by_its_uuid_without_disturbing_the_others() {
    let mut harness = Harness::new(
        "gpus=2 log=LOG; gpu=1 power=200; gpu=1 from=1s until=3s fault=lost; gpu=1 from=3s reset=1; from=3s reversed=1",
    );
    harness.attach(0).unwrap();
    harness.probe(Metric::POWER).unwrap();
    let before = harness.attach(1).unwrap();
    harness.wait(SECOND);
    assert!(harness.drain(Metric::POWER).is_lost);
    assert_eq!(harness.attach(1), Err(Absence::Lost));
    harness.wait(2 * SECOND);
    assert_eq!(harness.attach(1), Ok(before));
    let read = harness.drain(Metric::POWER);
    assert!(read.samples.len() > 90 && read.samples.iter().all(|one| one.value == Ok(200_000)));
    harness.slot = 0;
    assert_eq!(harness.value(Metric::POWER), Ok(70_000));
    assert!(!harness.calls().contains(&"nvmlShutdown".into()));
}

#[test]
fn a_stale_handle_is_replaced() {
    let mut harness = Harness::attached("from=1s reset=1");
    harness.wait(2 * SECOND);
    assert!(harness.poll(Metric::ENERGY).is_lost);
    harness.attach(0).unwrap();
    assert_eq!(harness.value(Metric::ENERGY), Ok(70_000));
}

#[test]
fn a_reloaded_driver_is_started_anew() {
    let mut harness = Harness::new("gpus=2; from=1s reload=1 driver=590.1");
    for slot in 0..2 {
        harness.attach(slot).unwrap();
        harness.probe(Metric::POWER).unwrap();
    }
    for _ in 0..3 {
        harness.wait(SECOND);
        for slot in 0..2 {
            harness.slot = slot;
            harness.poll(Metric::POWER);
        }
    }
    assert!(harness.poll(Metric::POWER).is_lost);
    harness.wait(SECOND);
    for slot in 0..2 {
        harness.attach(slot).unwrap();
        assert_eq!(harness.value(Metric::POWER), Ok(70_000));
    }
    assert_eq!(harness.nvml.driver, "590.1");
}

#[test]
fn a_gpu_with_a_handle_but_no_answers_has_not_returned() {
    let mut harness = Harness::attached("from=1s error=16; call=Handle error=0; call=UUID error=0");
    harness.wait(SECOND);
    assert!(harness.poll(Metric::POWER).is_lost);
    assert_eq!(harness.attach(0), Err(Absence::Lost));
}

#[test]
fn one_gpu_never_fills_two_slots() {
    let mut harness = Harness::attached("gpus=2; from=1s reversed=1");
    harness.wait(SECOND);
    assert_eq!(harness.attach(1), Err(Absence::Lost));
}

#[test]
fn an_optional_call_that_fails_costs_nothing_that_the_plain_one_gives() {
    let optional = "call=MPS error=999; call=FieldValues error=999; call=MemoryInfo_v2 error=2";
    let mut harness = Harness::attached(&format!("power=80; process=4242 mem=1GiB; {optional}"));
    assert_eq!(harness.by_process(Metric::PROCESS_MEM_USED), [(Some(4242), Ok(1 << 30))]);
    assert_eq!(harness.value(Metric::POWER), Ok(80_000));
    assert!(harness.value(Metric::MEM_USED).is_ok_and(|bytes| bytes >= 1 << 30));
}
