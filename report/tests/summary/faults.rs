//! Failing hardware, and a record with holes in it.

use gpulse_core::{Absence, Dropped, EventKind, Fault, Loss, Metric, Record};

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

/// Two minutes at 500 W with the counter read each minute, and no power in `hole`.
fn with_counter(hole: std::ops::Range<i32>, counter_mj: fn(i64) -> i64) -> gpulse_report::Summary {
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
