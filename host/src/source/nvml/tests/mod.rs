//! The source against the fake NVML, on a scripted clock.

mod faults;
mod hardware;
mod harness;
mod header;
mod history;
mod processes;

use gpulse_core::{Absence, Meaning, Metric, MetricSet, Record, SECOND};

use self::harness::{Harness, START};
use crate::source::{Deferral, Output, OutputState, ReadMode, Request, Source, allocations};

const MIB: i64 = 1 << 20;

#[test]
fn a_gpu_is_described() {
    let mut harness = Harness::new("gpus=2");
    let gpu = harness.attach(1).unwrap();
    assert_eq!(gpu.uuid, "GPU-00000001-0000-4000-8000-000000000000");
    assert_eq!((&*gpu.name, &*gpu.bus_id, gpu.minor), ("NVIDIA H100 80GB HBM3", "00000000:1B:00.0", Some(1)));
    assert_eq!((&*harness.nvml.driver, harness.nvml.slots.len()), ("580.178.04", 2));
}

#[test]
fn each_metric_comes_in_its_own_unit() {
    let mut harness = Harness::attached(
        "util=91 mem_util=42 enc_util=3 dec_util=4 power=350.5 mem=1000MiB temperature=-5 mem_temperature=66 fan=104 \
         sm_clock=1410 mem_clock=1593 pstate=2 throttle=0x604 ecc_corrected=7 ecc_uncorrected=1 power_limit=650",
    );
    harness.wait(2 * SECOND);
    for (metric, expected) in [
        (Metric::GPU_UTIL, 91_000),
        (Metric::MEM_UTIL, 42_000),
        (Metric::ENC_UTIL, 3_000),
        (Metric::DEC_UTIL, 4_000),
        (Metric::POWER, 350_500),
        (Metric::POWER_LIMIT, 650_000),
        (Metric::ENERGY, 1_701_000),
        (Metric::MEM_USED, 1000 * MIB),
        (Metric::MEM_RESERVED, 480 * MIB),
        (Metric::MEM_FREE, 80_079 * MIB),
        (Metric::MEM_TOTAL, 81_559 * MIB),
        (Metric::TEMPERATURE, -5_000),
        (Metric::MEM_TEMPERATURE, 66_000),
        (Metric::FAN, 104_000),
        (Metric::SM_CLOCK, 1_410_000),
        (Metric::GRAPHICS_CLOCK, 1_410_000),
        (Metric::MEM_CLOCK, 1_593_000),
        (Metric::MAX_SM_CLOCK, 1_980_000),
        (Metric::MAX_GRAPHICS_CLOCK, 1_980_000),
        (Metric::MAX_MEM_CLOCK, 2_619_000),
        (Metric::PSTATE, 2),
        (Metric::THROTTLE_REASONS, 0x604),
        (Metric::ECC_CORRECTED, 7),
        (Metric::ECC_UNCORRECTED, 1),
    ] {
        assert_eq!(harness.value(metric), Ok(expected), "{metric}");
    }
}

#[test]
fn a_value_that_cannot_be_true_is_absent() {
    for (script, metric) in [
        ("util=101", Metric::GPU_UTIL),
        ("pstate=32", Metric::PSTATE),
        ("temperature=65535", Metric::TEMPERATURE),
        ("mem=90GiB", Metric::MEM_USED),
        ("mem=90GiB", Metric::MEM_FREE),
        ("power_limit=160 power=600", Metric::POWER),
    ] {
        assert_eq!(Harness::attached(script).value(metric), Err(Absence::Failed), "{script}");
    }
}

#[test]
fn power_under_a_raised_limit_is_believed() {
    let mut harness = Harness::attached("power_limit=100; from=1s power_limit=700 power=650");
    assert_eq!(harness.value(Metric::POWER), Ok(70_000));
    harness.wait(SECOND);
    assert_eq!(harness.value(Metric::POWER), Ok(650_000));
}

#[test]
fn polled_power_says_whether_it_is_a_mean() {
    let meaning = |script| Harness::attached(script).poll(Metric::POWER).samples[0].series.meaning;
    assert_eq!([meaning(""), meaning("call=FieldValues error=3")], [Meaning::Point, Meaning::Mean]);
}

#[test]
fn a_passing_error_leaves_a_gap_and_no_more() {
    let mut harness = Harness::attached("until=1s call=Temperature error=10; call=Fan error=4");
    assert_eq!(harness.probe(Metric::FAN), Err(Absence::NoPermission));
    assert_eq!(harness.value(Metric::TEMPERATURE), Err(Absence::TimedOut));
    harness.wait(SECOND);
    assert_eq!(harness.value(Metric::TEMPERATURE), Ok(35_000));
}

#[test]
fn metrics_of_one_call_share_it() {
    let mut harness = Harness::attached("log=LOG");
    let metrics = MetricSet::of(&[Metric::GPU_UTIL, Metric::MEM_UTIL, Metric::MEM_USED, Metric::MEM_FREE]);
    harness.calls();
    assert_eq!(harness.read(metrics, MetricSet::EMPTY).samples.len(), 4);
    assert_eq!(harness.calls(), ["nvmlDeviceGetUtilizationRates", "nvmlDeviceGetMemoryInfo_v2"]);
}

#[test]
fn an_unsupported_newer_call_is_made_once() {
    let mut harness = Harness::attached("log=LOG mem=20MiB; call=MemoryInfo_v2 error=25");
    assert_eq!(harness.probe(Metric::MEM_RESERVED), Err(Absence::Unsupported));
    assert_eq!(harness.value(Metric::MEM_USED), Ok(500 * MIB));
    assert_eq!(harness.calls().iter().filter(|call| call.ends_with("Info_v2")).count(), 1);
}

#[test]
fn a_maximum_clock_is_asked_for_once() {
    let mut harness = Harness::attached("log=LOG");
    assert_eq!(harness.value(Metric::MAX_SM_CLOCK), Ok(1_980_000));
    assert_eq!(harness.calls().iter().filter(|call| call.contains("MaxClock")).count(), 1);
}

#[test]
fn reading_allocates_nothing_even_as_things_change() {
    let script = "util=90; from=2s process=5000..6000; from=4s xid=31; from=6s until=9s buffers=0; from=12s fault=lost";
    let mut harness = Harness::attached(script);
    let polled: MetricSet = MetricSet::ALL.iter().filter(|&metric| harness.probe(metric).is_ok()).collect();
    let drained = MetricSet::of(&[Metric::POWER, Metric::GPU_UTIL, Metric::MEM_UTIL]);
    let (mut state, mut records) = (OutputState::new(), 0);
    let mut count = |_: Record<'_>| records += 1;
    for second in 0..=12 {
        let request = Request {
            slot: 0,
            deferral: Deferral::Never,
            partition: None,
            clock: harness.fake.clock,
            polled,
            drained,
            since: START,
        };
        let mut out = Output::new(&mut count, &mut state, 0, request.clock.time);
        assert_eq!(allocations::forbidden(|| harness.nvml.read(&request, &mut out)).is_ok(), second < 12);
        harness.wait(SECOND);
    }
    assert!(records > 30_000, "{records}");
}

#[test]
fn opening_touches_no_gpu() {
    assert_eq!(
        Harness::new("log=LOG gpus=8").calls(),
        ["nvmlInit_v2", "nvmlDeviceGetCount_v2", "nvmlSystemGetDriverVersion"]
    );
}

#[test]
fn an_old_library_gives_the_same_through_older_calls() {
    let newer =
        ["MemoryInfo_v2", "TemperatureV", "EventReasons", "Enforced", "FieldValues", "Processes_v2", "Processes_v3"];
    let mut harness = Harness::without("throttle=4 power=99; process=7 mem=5MiB; process=8 mem=6MiB", &newer);
    harness.attach(0).unwrap();
    let metrics = [Metric::TEMPERATURE, Metric::THROTTLE_REASONS, Metric::POWER_LIMIT, Metric::POWER];
    assert_eq!(metrics.map(|metric| harness.value(metric)), [Ok(35_000), Ok(4), Ok(700_000), Ok(99_000)]);
    assert_eq!(harness.by_process(Metric::PROCESS_MEM_USED), [(Some(7), Ok(5 * MIB)), (Some(8), Ok(6 * MIB))]);
}

#[test]
fn a_library_with_four_symbols_gives_what_it_has() {
    let kept = ["nvmlInit_v2", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetPowerUsage"];
    let symbols = super::api::FUNCTIONS.iter().flat_map(|(symbols, _)| symbols.iter().copied());
    let missing: Vec<&str> = symbols.filter(|symbol| !kept.iter().any(|kept| kept.contains(symbol))).collect();
    let mut harness = Harness::without("", &missing);
    assert_eq!(harness.attach(0), Ok(Default::default()));
    for metric in MetricSet::ALL.iter() {
        let expected = if metric == Metric::POWER { Ok(ReadMode::Polled) } else { Err(Absence::Unsupported) };
        assert_eq!(harness.probe(metric), expected, "{metric}");
    }
    assert_eq!(harness.value(Metric::POWER), Ok(70_000));
}
