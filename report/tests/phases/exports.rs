//! Single occurrences, and the exports that list them.

use gpulse_core::{Event, EventKind, Mark, Meaning, Metric, Record, Sample, Series, Sink, Time};
use gpulse_report::phases::{Occurrence, PhaseList, PhaseOptions, Phases, PhasesExport, TraceExport};
use serde_json::{Value, json};

use crate::stream::{EPOCH_US, Stream, assert_energy, assert_note, ms, row};
use crate::{steady, training};

/// Each occurrence's energy, and whether it is a share.
fn occurrences(stream: &mut Stream, name: &str) -> Vec<(f64, bool)> {
    let mut found = Vec::new();
    let mut phases = Phases::with_occurrences(&PhaseOptions::default(), |it: &Occurrence<'_>| {
        found.extend((it.name == name).then(|| (it.energy_j.unwrap(), it.is_shared)));
    });
    stream.play(&mut phases);
    phases.finish();
    found
}

fn trace(stream: &mut Stream, profile: Option<&str>) -> Value {
    let (mut text, options) = (Vec::new(), PhaseOptions::default());
    let mut export = match profile {
        Some(profile) => TraceExport::merging(&mut text, &options, profile.as_bytes()).unwrap(),
        None => TraceExport::new(&mut text, &options),
    };
    stream.play(&mut export);
    export.finish().unwrap();
    serde_json::from_slice(&text).unwrap()
}

fn event<'a>(trace: &'a Value, name: &str) -> &'a Value {
    trace["traceEvents"].as_array().unwrap().iter().find(|event| event["name"] == name).unwrap()
}

#[test]
fn short_occurrences_have_their_own_power_and_not_their_neighbours() {
    let found = occurrences(&mut training(200), "forward");
    assert_eq!(found.len(), 200);
    assert!(
        found[1..].iter().all(|&(energy_j, is_shared)| (energy_j / 6.8 - 1.0).abs() < 0.03 && !is_shared),
        "{found:?}"
    );
}

#[test]
fn an_unusual_occurrence_stands_out() {
    let mut stream = Stream::new(8200);
    stream.gpu(0, |at_ms| match (at_ms / 82, at_ms % 82) {
        (50, ..40) => 600.0,
        (_, ..40) => 300.0,
        _ => 120.0,
    });
    (0..100).for_each(|step| _ = stream.phase("work", step * 82, step * 82 + 40));
    let found = occurrences(&mut stream, "work");
    assert!((found[50].0 - 24.0).abs() < 5.0 && (found[49].0 - 12.0).abs() < 0.5, "{found:?}");
}

#[test]
fn sixty_four_overlapping_requests_share_equally() {
    let mut stream = steady(6000);
    (0..64).for_each(|_| _ = stream.phase("request", 1000, 3000));
    stream.phase("request", 2000, 4000).phase("request", 5000, 5500);
    let table = stream.table();
    assert_energy(&table, "request", 1050.0);
    assert_eq!((row(&table, "request").seconds, row(&table, "request").summed_seconds), (3.5, 130.5));
    assert_note(&table, "an estimate, an equal share");

    let mut expected = vec![(300.0 / 64.0 + 300.0 / 65.0, true); 64];
    expected.extend([(300.0 / 65.0 + 300.0, true), (150.0, false)]);
    let found = occurrences(&mut stream, "request");
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a.0 - b.0).abs() < 0.01 && a.1 == b.1), "{found:?}");
}

#[test]
fn occurrences_come_out_while_the_stream_goes_on() {
    let (given, mut energy_j) = (std::cell::Cell::new(0), 0.0);
    let mut phases = Phases::with_occurrences(&PhaseOptions::default(), |it: &Occurrence<'_>| {
        given.set(given.get() + 1);
        energy_j += it.energy_j.unwrap();
    });
    let power = Series::new(0, Metric::POWER, Meaning::Point);
    for (id, time) in (0..200_000).map(|id| (id, Time::from_us(500 * id as i64))) {
        if id % 40 == 0 {
            phases.sample(Sample::new(time, power, Ok(300_000)));
        }
        phases.record(Record::Mark(Mark::begin(time, 1, id, "tick")));
        phases.record(Record::Mark(Mark::end(time.plus(250), 1, id)));
    }
    assert!(given.get() > 50_000, "{given:?}");
    let table = phases.finish();
    assert_energy(&table, "tick", 15_000.0);
    assert_eq!((given.get(), energy_j.round()), (200_000, 15_000.0));
}

#[test]
fn the_csv_reads_back_as_the_same_phases() {
    let mut stream = steady(4000);
    stream.phase("=outer, \"quoted\"", 1000, 3000).phase_with("inner", 1500, Some(2000), |mark| {
        (mark.gpu, mark.items) = (Some(0), 12);
    });
    let mut text = Vec::new();
    let mut export = PhasesExport::new(&mut text, &PhaseOptions::default());
    stream.play(&mut export);
    let table = export.finish().unwrap();
    insta::assert_snapshot!(str::from_utf8(&text).unwrap());

    let mut options = PhaseOptions::default();
    options.list = PhaseList::read(text.as_slice()).unwrap();
    assert_eq!(json!(steady(4000).table_with(&options)), json!(table));
}

#[test]
fn the_trace_has_counters_spans_and_events() {
    let mut stream = steady(4000);
    stream.phase("a", 1000, 3000).phase("b", 2000, 3500);
    stream.add(ms(50), Record::Event(Event::new(ms(50), Some(0), EventKind::Xid(9999))));
    let trace = trace(&mut stream, None);
    let unix_us =
        |name| trace["baseTimeNanoseconds"].as_i64().unwrap() / 1000 + event(&trace, name)["ts"].as_i64().unwrap();
    assert_eq!(["GPU 0 power", "a", "Xid 9999"].map(|name| unix_us(name) - EPOCH_US), [3500, 1_000_000, 50_000]);
    assert_eq!(event(&trace, "GPU 0 power")["args"], json!({"W": 300}));
    let (a, b) = (event(&trace, "a"), event(&trace, "b"));
    assert_eq!((&a["dur"], a["args"]["energy_j"].as_f64().map(f64::round)), (&json!(2_000_000), Some(600.0)));
    assert_ne!(a["tid"], b["tid"], "spans on one track must nest");
}

#[test]
fn a_profilers_trace_is_kept_and_its_clock_is_used() {
    let mut stream = steady(2000);
    stream.phase("a", 1000, 1500);
    let kernel = json!({"ph": "X", "name": "gemm", "pid": 0, "tid": 7, "ts": 12.5, "dur": 3});
    let base_ns = EPOCH_US * 1000 - 250;
    let profile = json!({"schemaVersion": 1, "traceEvents": [kernel], "baseTimeNanoseconds": base_ns});
    let merged = trace(&mut stream, Some(&profile.to_string()));
    assert_eq!((event(&merged, "gemm"), &merged["schemaVersion"]), (&kernel, &json!(1)));
    assert_eq!((&event(&merged, "a")["ts"], &merged["baseTimeNanoseconds"]), (&json!(1_000_000.25), &json!(base_ns)));

    assert_eq!(event(&trace(&mut stream, Some("[ ]")), "a")["ts"], json!(EPOCH_US + 1_000_000));
    for wrong in ["{}", "name,start_us", "7"] {
        let error = TraceExport::merging(Vec::new(), &PhaseOptions::default(), wrong.as_bytes()).unwrap_err();
        assert!(error.to_string().contains("export_chrome_trace"), "{error}");
    }
}
