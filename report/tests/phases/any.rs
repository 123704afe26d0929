//! Whatever a stream holds, the numbers are sound and the exports are well formed.

use gpulse_core::{
    Absence, Clock, Dropped, Event, EventKind, Gpu, Job, JobEnd, Loss, Mark, Meaning, Metric, Process, Record, Role,
    SECOND, Sample, Series, Sink, Time, Watermark,
};
use gpulse_report::phases::{Occurrence, PhaseList, PhaseOptions, Phases, TraceExport};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A step in time, the kind of record, two small numbers, and a value.
type Draw = (i64, u8, u16, u16, i64);

fn draws() -> impl Strategy<Value = Vec<Draw>> {
    let step_us = prop_oneof![60 => 0..9000_i64, 6 => -2 * SECOND..20 * SECOND, 1 => any::<i64>()];
    let value = prop_oneof![20 => 0..700_000_i64, 1 => any::<i64>()];
    prop::collection::vec((step_us, 0..60_u8, 0..3_u16, 0..4_u16, value), 0..300)
}

fn record(time: Time, (_, kind, gpu, small, value): Draw) -> Record<'static> {
    let sample =
        |series| Record::Sample(Sample::new(time, series, Some(value).filter(|_| small > 0).ok_or(Absence::Lost)));
    let (mut begin, mut declared) =
        (Mark::begin(time, 1, small.into(), ["a", "b", ""][usize::from(gpu)]), Gpu::new(gpu));
    let mut process = Process::new(small.into(), "python");
    (begin.gpu, begin.items) = ((value % 4 == 0).then_some(small), value as u64);
    (declared.name, declared.parent) = ("NVIDIA H100", (small == 0).then_some(0));
    process.role = if gpu == 0 { Role::Other } else { Role::Job };
    match kind {
        0..12 => Record::Mark(begin),
        12..24 => Record::Mark(Mark::end(time, 1, small.into())),
        24..42 => sample(Series::new(gpu / 2, Metric::POWER, Meaning::Filtered)),
        42 => sample(Series::new(gpu, Metric::POWER, Meaning::Mean)),
        43..47 => sample(Series::new(gpu, [Metric::GPU_UTIL, Metric::MEM_USED][usize::from(kind % 2)], Meaning::Mean)),
        47 => sample(Series::new(gpu, Metric::POWER_LIMIT, Meaning::Point)),
        48..50 => sample(Series::new(gpu, Metric::PROCESS_SM_UTIL, Meaning::Mean).of_process(small.into())),
        50 => Record::Process(process),
        51..53 => Record::Gpu(declared),
        53 if small == 0 => Record::Clock(Clock { time, unix_us: value }),
        53 => Record::Job(Job::new(time, 1, "job")),
        54 if small == 0 => Record::Event(Event::new(time, None, EventKind::JobEnd(JobEnd::default()))),
        54 => Record::Loss(Loss::new(time, Dropped::Marks, value as u64)),
        _ => Record::Watermark(Watermark { gpu, time: time.plus(-value) }),
    }
}

fn play(draws: &[Draw], sink: &mut impl Sink) {
    let mut time = Time::ZERO;
    for &draw in draws {
        time = time.plus(draw.0);
        sink.record(record(time, draw));
    }
}

#[track_caller]
fn assert_sound(figures: impl IntoIterator<Item = Option<f64>>, whole: &impl std::fmt::Debug) {
    assert!(figures.into_iter().flatten().all(|figure| figure.is_finite() && figure >= 0.0), "{whole:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_stream_gives_sound_rows(draws in draws(), from_us in prop::option::of(0..SECOND)) {
        let (mut options, mut occurrences) = (PhaseOptions::default(), 0);
        options.from_us = from_us;
        let mut phases = Phases::with_occurrences(&options, |it: &Occurrence<'_>| {
            assert_sound([it.energy_j, it.energy_error_j, Some((it.end_us - it.start_us) as f64)], it);
            occurrences += 1;
        });
        play(&draws, &mut phases);
        let mut table = phases.finish();
        assert_eq!(table.rows.iter().filter(|row| !row.is_unmarked()).map(|row| row.count).sum::<u64>(), occurrences);
        table.merge(table.clone());
        for row in &table.rows {
            assert_sound([row.energy_j, row.energy_error_j, row.mean_w, row.energy_per_item_j, Some(row.seconds)], row);
        }
        assert!(!table.to_string().contains("NaN"), "{table}");
    }

    #[test]
    fn any_stream_gives_a_trace_that_is_json(draws in draws()) {
        let mut text = Vec::new();
        let mut export = TraceExport::new(&mut text, &PhaseOptions::default());
        play(&draws, &mut export);
        export.finish().unwrap();
        serde_json::from_slice::<serde_json::Value>(&text).unwrap();
    }

    #[test]
    fn any_text_is_a_list_or_an_error_with_its_line(text in "(name|start_s|end|gpu|[0-9]{1,20}|[-,,,;.eE\"#é\r\n\n ]){0,40}") {
        if let Err(error) = PhaseList::read(text.as_bytes()) {
            assert!(error.to_string().starts_with("line "), "{error}");
        }
    }
}
