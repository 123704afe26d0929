//! Failing hardware, and a record with holes in it.

use gpulse_core::{Absence, Dropped, EventKind, Fault, Loss, Metric, Record, SECOND};
use gpulse_report::{Summary, SummaryOptions};

use crate::stream::*;
use crate::{assert_near, finding, kinds, screen};

#[test]
fn every_fault_is_named_with_its_time() {
    let mut stream = Stream::of(2);
    for second in 0..=60 {
        for (gpu, down) in [(0, 10..20), (1, 40..100)] {
            if second == down.start {
                stream.event(second.into(), Some(gpu), EventKind::Fault([Fault::Hung, Fault::Lost][usize::from(gpu)]));
            } else if second == down.end {
                stream.event(second.into(), Some(gpu), EventKind::Recovered);
            } else if !down.contains(&second) {
                stream.tick(second, gpu, BUSY);
            }
        }
        stream.value(second, 0, Metric::ECC_CORRECTED, Ok(100 + i64::from(second / 20)));
        stream.value(second, 1, Metric::ECC_UNCORRECTED, Ok(i64::from(second >= 39)));
    }
    stream.event(39.5, Some(1), EventKind::Xid(79));
    (0..5000).for_each(|_| stream.event(9.0, Some(0), EventKind::Xid(13)));
    stream.record(Record::Loss(Loss::new(stream.at(30.0), Dropped::Samples, 1200)));
    stream.cut("run.gpulse", 2);
    let summary = stream.finish();
    assert_eq!(
        (summary.gpus[0].status, summary.gpus[1].status, summary.dropped, summary.skipped),
        ("ok", "lost", 1200, 2)
    );
    assert_eq!(finding(&summary, "ecc_corrected").value, Some(3.0));
    assert!(summary.events.len() < 30);
    assert_eq!(summary.events.iter().filter(|event| event.xid == Some(13)).map(|event| event.count).sum::<u64>(), 5000);
    insta::assert_snapshot!(summary.to_string());
}

#[test]
fn a_fault_of_the_driver_is_every_gpu_s() {
    let mut stream = Stream::of(3);
    stream.tick(0, 0, BUSY);
    stream.event(1.0, None, EventKind::Fault(Fault::Crashed));
    let summary = stream.finish();
    assert!(summary.gpus.iter().map(|gpu| gpu.status).eq(["crashed"; 3]));
    assert_eq!(finding(&summary, "fault").text, "The driver crashed at 1.0 s, and its figures end there.");
}

/// A recording's first and last second, and the fault that it ends in, of its GPU or of the driver.
type Recording = (i32, i32, Option<(Option<u16>, Fault)>);

/// The summary of one GPU's recordings by separate recorders.
fn in_turn(recordings: &[Recording], to_s: Option<i64>) -> Summary {
    let mut options = SummaryOptions::default();
    options.to_us = to_s.map(|to_s| EPOCH_US + to_s * SECOND);
    let mut stream = Stream::new(options);
    for &(first, last, fault) in recordings {
        stream.open(first.into(), "node1", Some(0), 1);
        (first..last).for_each(|second| stream.tick(second, 0, BUSY));
        if let Some((gpu, fault)) = fault {
            stream.event(last.into(), gpu, EventKind::Fault(fault));
        }
        stream.close("file");
    }
    stream.finish()
}

fn faults(summary: &Summary) -> (&str, Vec<&str>) {
    let texts = summary.findings.iter().filter(|it| it.kind == "fault").map(|it| it.text.as_str());
    (summary.gpus[0].status, texts.collect())
}

#[test]
fn a_fault_ends_when_a_later_recorder_gets_values() {
    let (lost, sound) = ((0, 10, Some((Some(0), Fault::Lost))), (30, 40, None));
    for order in [[lost, sound], [sound, lost]] {
        assert_eq!(faults(&in_turn(&order, None)), ("ok", vec!["GPU 0 was lost at 10.0 s, and recovered at 30.0 s."]));
        let left_lost = ("lost", vec!["GPU 0 was lost at 10.0 s, and its figures end there."]);
        assert_eq!(faults(&in_turn(&order, Some(20))), left_lost);
    }
    let crashed = (0, 10, Some((None, Fault::Crashed)));
    let recovered = ("ok", vec!["The driver crashed at 10.0 s, and recovered at 30.0 s."]);
    assert_eq!(faults(&in_turn(&[crashed, sound], None)), recovered);
}

#[test]
fn a_gpu_is_left_in_its_latest_fault_whichever_is_read_last() {
    let (hung, lost) = ((0, 10, Some((Some(0), Fault::Hung))), (30, 40, Some((Some(0), Fault::Lost))));
    for order in [[hung, lost], [lost, hung]] {
        let texts = vec![
            "GPU 0 was lost at 40.0 s, and its figures end there.",
            "GPU 0 hung at 10.0 s, and recovered at 30.0 s.",
        ];
        assert_eq!(faults(&in_turn(&order, None)), ("lost", texts));
    }
    let still_lost = (30, 30, Some((Some(0), Fault::Lost)));
    assert_eq!(in_turn(&[(0, 10, lost.2), still_lost], None).gpus[0].status, "lost");
}

/// Two minutes at 500 W with the counter read each minute, and no power in `hole`.
fn with_counter(hole: std::ops::Range<i32>, counter_mj: fn(i64) -> i64) -> Summary {
    let mut stream = Stream::of(1);
    for second in 0..=120 {
        if second % 60 == 0 {
            stream.value(second, 0, Metric::ENERGY, Ok(counter_mj(second.into())));
        }
        if !hole.contains(&second) {
            stream.tick(second, 0, BUSY);
        }
    }
    stream.finish()
}

#[test]
fn the_counter_checks_the_total() {
    let agreeing = with_counter(0..0, |second| 7_000_000 + second * 500_000);
    let energy = &agreeing.gpus[0].energy;
    assert_eq!((energy.counter_j, energy.integrated_j, energy.bridged_j), (Some(60_000.0), Some(60_000.0), None));
    assert_eq!(kinds(&agreeing), [""; 0]);
    let higher = with_counter(0..0, |second| second * 625_000);
    assert_eq!((finding(&higher, "energy_disagrees").value, higher.energy_j), (Some(20.0), Some(60_000.0)));
}

#[test]
fn the_counter_bridges_a_gap() {
    let summary = with_counter(70..100, |second| second * 500_000);
    assert_near(summary.energy_j, 60_000.0, 0.01);
    assert_near(summary.gpus[0].energy.bridged_j, 15_000.0, 20.0);
    assert!(screen(&summary).contains("the driver's counter gave the 15.0 kJ"));
}

#[test]
fn a_reset_of_the_counter_is_no_disagreement() {
    let summary = with_counter(0..0, |second| (second + 9000) % 9100 * 500_000);
    assert_eq!((summary.energy_j, kinds(&summary)), (Some(60_000.0), vec![]));
}

#[test]
fn with_no_power_the_counter_gives_the_energy() {
    let mut stream = Stream::of(1);
    stream.value(0, 0, Metric::POWER, Err(Absence::Unsupported));
    (0..=3).for_each(|minute| stream.value(minute * 60, 0, Metric::ENERGY, Ok(i64::from(minute) * 6_000_000)));
    assert_eq!(stream.finish().energy_j, Some(18_000.0));
}
