//! Whatever records come, in whatever order, there is a report and each export.

use gpulse_core::*;
use gpulse_report::export::{Export, Format, Pass};
use gpulse_report::input::InputInfo;
use gpulse_report::{Summarizer, SummaryOptions};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const NAMES: [&str; 5] = ["", "7", "=1+1", "a,\"b\"\n\x1b[2J", "NVIDIA H100 80GB HBM3"];

fn number() -> impl Strategy<Value = i64> {
    prop_oneof![8 => 0..20 * SECOND, 1 => any::<i64>(), 1 => Just(i64::MAX), 1 => Just(i64::MIN)]
}

/// `None` ends an input.
fn record() -> impl Strategy<Value = Option<Record<'static>>> {
    (0..40_u8, number(), number(), 0..3_u16, 0..38_u16, 0..NAMES.len()).prop_map(
        |(kind, time, value, gpu, id, name)| {
            let (time, name, pid) = (Time::from_us(time), NAMES[name], u32::from(id % 3));
            let metric = if id < 37 { Metric::from_id(id) } else { Metric::local(0) };
            let sample = |series| {
                Record::Sample(Sample::new(
                    (kind != 15).then_some(time),
                    series,
                    if kind % 7 == 0 { Err(Absence::Gone) } else { Ok(value) },
                ))
            };
            let event = |kind| Record::Event(Event::new(time, gpu.checked_sub(1), kind));
            Some(match kind {
                0 => return None,
                1 => Record::Clock(Clock { time, unix_us: value }),
                2 => {
                    let mut origin = Origin::new("nvml");
                    origin.host = name;
                    Record::Origin(origin)
                }
                3 | 4 => {
                    let mut declared = Gpu::new(gpu);
                    (declared.name, declared.uuid, declared.parent) = (name, name, (kind == 4).then_some(id % 4));
                    Record::Gpu(declared)
                }
                5 | 6 => {
                    let mut process = Process::new(pid, name);
                    process.role = Role::from_code(gpu as u8)?;
                    Record::Process(process)
                }
                7 => Record::Column(Column::new(metric, name, Unit::Watts)),
                8 => Record::Job(Job::new(time, pid, name)),
                9 => event(EventKind::JobEnd(JobEnd::default())),
                10 => event([EventKind::Fault(Fault::Hung), EventKind::Recovered, EventKind::Xid(79)][pid as usize]),
                11 => Record::Loss(Loss::new(time, Dropped::Samples, value as u64)),
                12 => Record::Mark(Mark::begin(time, 0, pid.into(), name)),
                13 => Record::Mark(Mark::end(time, 0, pid.into())),
                14..20 => sample(Series::new(gpu, metric, Meaning::Point)),
                20..26 => sample(Series::new(gpu, Metric::from_id(24 + id % 2), Meaning::Point).of_process(pid)),
                _ => {
                    sample(Series::new(gpu, Metric::from_id([0, 1, 2, 7, 12, 18][usize::from(id % 6)]), Meaning::Point))
                }
            })
        },
    )
}

fn is_safe(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() && c != '\n')
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn any_stream_gives_a_safe_and_consistent_report(records in prop::collection::vec(record(), 0..200), from_us in prop::option::of(number())) {
        let mut options = SummaryOptions::default();
        options.from_us = from_us;
        let mut summarizer = Summarizer::new(options);
        for record in records {
            match record {
                Some(record) => summarizer.record(record),
                None => summarizer.end_input("file", &InputInfo::default()),
            }
        }
        let summary = summarizer.finish();
        let text = summary.to_string();
        prop_assert!(is_safe(&text) && is_safe(&summary.to_json()) && !text.contains("NaN"), "{text}");
        prop_assert!(serde_json::from_str::<serde_json::Value>(&summary.to_json()).is_ok());
        for (_, stats) in summary.gpus.iter().flat_map(|gpu| gpu.metrics.iter()) {
            prop_assert!(stats.min <= stats.max && stats.p50 <= stats.p95 && stats.p95 <= stats.max, "{stats:?}");
            prop_assert_eq!(stats.mean.is_some(), stats.max.is_some());
        }
    }

    #[test]
    fn any_stream_gives_exports_of_even_shape(records in prop::collection::vec(record(), 0..200)) {
        for &format in Format::ALL {
            let mut texts = vec![Vec::new(); format.suffixes().len()];
            let mut pass = Export::new(format, texts.iter_mut().collect(), &SummaryOptions::default()).map(Pass::Again);
            while let Ok(Pass::Again(mut export)) = pass {
                records.iter().flatten().for_each(|&record| export.record(record));
                pass = export.end_pass();
            }
            drop(pass);
            let text = String::from_utf8(texts.swap_remove(0)).unwrap();
            prop_assert!(is_safe(&text));
            if format == Format::Jsonl {
                prop_assert!(text.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()), "{text}");
            } else if format.name() != "trace" {
                let cells = |line: &str| line.split('"').step_by(2).map(|bare| bare.matches(',').count()).sum::<usize>();
                prop_assert!(text.lines().all(|line| Some(cells(line)) == text.lines().next().map(cells)), "{text}");
            }
        }
    }
}
