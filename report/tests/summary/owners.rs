//! Whose the processes are, who held a GPU idle, and usage by owner.

use gpulse_core::*;
use gpulse_report::usage::{Grouping, Usage};
use gpulse_report::{Summary, SummaryOptions};

use crate::stream::*;
use crate::{assert_near, finding, kinds, screen};

const HOLDING: State = State { memory: 70 * GIB, ..IDLE };

/// A process's pid, user and job.
type Who = (u32, &'static str, &'static str);
const ADA: Who = (10, "ada", "4242");
const ADA_AGAIN: Who = (11, "ada", "");
const BOB: Who = (20, "bob", "4243");

fn declare(stream: &mut Stream, (pid, user, job_id): Who) {
    let mut process = Process::new(pid, "python3");
    process.start = Some(1);
    process.owner.uid = Some(1000 + pid / 10);
    process.owner.user = user;
    process.owner.label = "python3 train.py";
    process.owner.job_id = job_id;
    stream.record(Record::Process(process));
}

fn sample(stream: &mut Stream, second: i32, gpu: u16, pid: u32, memory: Reading, sm: Reading) {
    let values = [(Metric::PROCESS_MEM_USED, Meaning::Point, memory), (Metric::PROCESS_SM_UTIL, Meaning::Mean, sm)];
    for (metric, meaning, value) in values {
        let series = Series::new(gpu, metric, meaning).of_process(pid);
        stream.summarizer.sample(Sample::new(stream.at(second.into()), series, value));
    }
}

fn run(stream: &mut Stream, second: i32, gpu: u16, who: Who, gib: i64, sm: i64) {
    declare(stream, who);
    sample(stream, second, gpu, who.0, Ok(gib * GIB), Ok(sm * 1000));
}

fn leave(stream: &mut Stream, second: i32, gpu: u16, pid: u32) {
    sample(stream, second, gpu, pid, Err(Absence::Gone), Err(Absence::Gone));
}

fn options(by: Grouping) -> SummaryOptions {
    let mut options = SummaryOptions::default();
    options.usage_by = Some(by);
    options
}

/// GPU 0 is Ada's for 600 s, and she works for the first 200 s. Bob works beside her from 100 s to 200 s, three times as
/// hard. Ada also holds GPU 1 with two idle processes for 300 s. GPU 2 is free.
fn node(stream: &mut Stream, seconds: std::ops::RangeInclusive<i32>) {
    for second in seconds {
        stream.tick(second, 0, State { watts: 400, ..if second <= 200 { BUSY } else { HOLDING } });
        stream.tick(second, 1, if second < 300 { HOLDING } else { IDLE });
        stream.tick(second, 2, IDLE);
        run(stream, second, 0, ADA, 10, if second <= 200 { 20 } else { 0 });
        match second {
            100..200 => run(stream, second, 0, BOB, 5, 60),
            200 => leave(stream, second, 0, BOB.0),
            _ => {}
        }
        for (who, gib) in [(ADA, 20), (ADA_AGAIN, 30)] {
            match second {
                ..300 => run(stream, second, 1, who, gib, 0),
                300 => leave(stream, second, 1, who.0),
                _ => {}
            }
        }
    }
}

fn summary_of_node(options: SummaryOptions, files: &[(i32, i32)]) -> Summary {
    let mut stream = Stream::new(options);
    for &(first, last) in files {
        stream.open(first.into(), "node1", None, 3);
        node(&mut stream, first..=last);
        stream.close("node1.gpulse");
    }
    stream.finish()
}

/// Each row's key, seconds, idle seconds and joules.
fn rows(usage: &Usage) -> Vec<(&str, i64, Option<i64>, i64)> {
    let seconds = |hours: f64| (hours * 3600.0).round() as i64;
    assert_near(Some(usage.rows.iter().filter_map(|row| row.energy_j).sum()), usage.energy_j.unwrap(), 1e-3);
    let joules = |energy_j: Option<f64>| energy_j.unwrap().round() as i64;
    let rows = usage.rows.iter();
    rows.map(|row| (row.key.as_str(), seconds(row.gpu_hours), row.idle_gpu_hours.map(seconds), joules(row.energy_j)))
        .collect()
}

const BY_USER: [(&str, i64, Option<i64>, i64); 3] =
    [("ada", 900, Some(700), 240_000), ("bob", 100, Some(0), 30_000), ("(nobody held it)", 900, Some(900), 90_000)];

#[test]
fn the_report_names_owners_and_idle_holders() {
    let summary = summary_of_node(SummaryOptions::default(), &[(0, 600)]);
    let bob = &summary.processes[1];
    assert_eq!((bob.owner.user.as_deref(), bob.owner.job_id.as_deref()), (Some("bob"), Some("4243")));
    assert_eq!((bob.first_us, bob.last_us), (Some(EPOCH_US + 100 * SECOND), Some(EPOCH_US + 199 * SECOND)));
    let of_kind = |kind| summary.findings.iter().filter(move |it| it.kind == kind).map(|it| (it.gpu, it.value));
    assert_eq!(of_kind("idle_holder").collect::<Vec<_>>(), [(Some(0), Some(400.0)), (Some(1), Some(300.0))]);
    assert_eq!(of_kind("unused").collect::<Vec<_>>(), [(Some(2), None)]);
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn a_gpu_whose_memory_is_held_is_not_called_unused_even_with_no_process_listed() {
    let mut stream = Stream::of(1);
    (0..=5).for_each(|second| stream.tick(second, 0, HOLDING));
    let summary = stream.finish();
    assert_eq!(kinds(&summary), ["idle_holder"]);
    let text = "GPU 0 did no work for 5.0 s, though up to 70.0 GiB of its memory was held.";
    assert_eq!(finding(&summary, "idle_holder").text, text);
}

#[test]
fn a_short_pause_and_a_small_context_are_no_idle_holders() {
    let mut stream = Stream::of(1);
    for second in 0..=30 {
        stream.tick(second, 0, BUSY);
        run(&mut stream, second, 0, ADA, 20, if (10..19).contains(&second) { 0 } else { 90 });
        sample(&mut stream, second, 0, 99, Ok(GIB / 2), Ok(0));
    }
    let summary = stream.finish();
    assert_eq!((kinds(&summary), summary.processes[0].longest_idle_s), (vec![], Some(9.0)));
}

#[test]
fn usage_is_the_same_however_the_files_are_split_or_repeated() {
    for files in [&[(0, 600)][..], &[(0, 149), (150, 400), (401, 600)], &[(0, 600), (0, 600)], &[(0, 450), (50, 600)]] {
        let usage = summary_of_node(options(Grouping::User), files).usage.unwrap();
        assert_eq!(rows(&usage), BY_USER, "{files:?}");
        assert_eq!(usage.energy_j, summary_of_node(SummaryOptions::default(), files).energy_j);
        let peaks: Vec<_> = usage.rows.iter().map(|row| row.peak_mem_used).collect();
        assert_eq!((peaks, usage.recorded_gpu_hours), (vec![Some(60 * GIB), Some(5 * GIB), None], 0.5));
    }
}

#[test]
fn idle_energy_goes_by_the_memory_held() {
    let usage = summary_of_node(options(Grouping::Job), &[(0, 600)]).usage.unwrap();
    assert_eq!(rows(&usage)[..2], [("4242", 900, Some(700), 222_000), ("(no job)", 300, Some(300), 18_000)]);
    insta::assert_snapshot!(usage.to_string());
}

#[test]
fn adjoining_windows_add_up() {
    let cut_us = Some(EPOCH_US + 150 * SECOND);
    let [mut early, mut late] = [options(Grouping::User), options(Grouping::User)];
    early.to_us = cut_us;
    late.from_us = cut_us;
    let [early, late] = [early, late].map(|options| summary_of_node(options, &[(0, 600)]).usage.unwrap());
    let sums: Vec<_> = rows(&early)
        .iter()
        .zip(rows(&late))
        .map(|(a, b)| (a.0, a.1 + b.1, Some(a.2.unwrap() + b.2.unwrap()), a.3 + b.3))
        .collect();
    assert_eq!(sums, BY_USER);
}

#[test]
fn use_with_no_process_listed_is_not_nobody_s() {
    let mut stream = Stream::new(options(Grouping::User));
    stream.open(0.0, "node1", None, 2);
    for second in 0..=100 {
        stream.tick(second, 0, BUSY);
        stream.value(second, 1, Metric::POWER, Ok(100_000));
    }
    let usage = stream.finish().usage.unwrap();
    assert_eq!(rows(&usage)[..1], [("(unknown)", 200, Some(0), 60_000)]);
}

#[test]
fn usage_says_when_a_gpu_has_no_power() {
    let mut stream = Stream::new(options(Grouping::User));
    stream.open(0.0, "node1", None, 2);
    for second in 0..=36 {
        stream.tick(second, 0, BUSY);
        stream.value(second, 1, Metric::GPU_UTIL, Ok(90_000));
    }
    let usage = stream.finish().usage.unwrap();
    assert_eq!((usage.recorded_gpu_hours, usage.metered_gpu_hours), (0.02, 0.01));
    assert!(usage.to_string().contains("Power is known for only 50%"), "{usage}");
}

#[test]
fn hidden_sm_use_is_idle_only_while_the_gpu_is() {
    let run = |options| {
        let mut stream = Stream::new(options);
        stream.open(0.0, "node1", None, 1);
        for second in 0..=100 {
            stream.tick(second, 0, State { watts: 100, ..if second < 60 { BUSY } else { HOLDING } });
            // The name comes late, as from a slow name service.
            declare(&mut stream, if second < 5 { (ADA.0, "", "") } else { ADA });
            sample(&mut stream, second, 0, ADA.0, Ok(70 * GIB), Err(Absence::Unattributable));
        }
        stream.finish()
    };
    assert_eq!(finding(&run(SummaryOptions::default()), "idle_holder").value, Some(40.0));
    let usage = run(options(Grouping::User)).usage.unwrap();
    assert_eq!(rows(&usage), [("ada", 100, Some(40), 10_000), ("(nobody held it)", 0, Some(0), 0)]);
}

#[test]
fn usage_counts_more_processes_than_the_report_lists() {
    let mut stream = Stream::new(options(Grouping::User));
    stream.open(0.0, "node1", None, 1);
    let pids = |second: i32| (0..30).map(move |nth| 100 + 30 * second as u32 + nth);
    for second in 0..=1000 {
        stream.value(second, 0, Metric::POWER, Ok(100_000));
        pids(second).for_each(|pid| {
            let mut process = Process::new(pid, "worker");
            process.owner.user = "ada";
            stream.record(Record::Process(process));
            sample(&mut stream, second, 0, pid, Ok(GIB), Ok(3000));
        });
        pids((second - 1).max(0)).filter(|_| second > 0).for_each(|pid| leave(&mut stream, second, 0, pid));
    }
    let usage = stream.finish().usage.unwrap();
    assert_eq!((rows(&usage)[0], usage.rows[0].peak_mem_used), (("ada", 1000, Some(0), 100_000), Some(30 * GIB)));
}

#[test]
fn in_a_long_input_events_and_charts_go_by_the_wall_clock() {
    let mut options = SummaryOptions::default();
    options.from_us = Some(EPOCH_US + 6000 * SECOND);
    let mut stream = Stream::new(options);
    stream.open(0.0, "node1", None, 1);
    (0..=7200).step_by(4).for_each(|second| stream.value(second, 0, Metric::POWER, Ok(100_000)));
    stream.event(7000.0, Some(0), EventKind::Fault(Fault::Lost));
    stream.event(7036.0, Some(0), EventKind::Recovered);
    let text = "GPU 0 was lost at 2026-12-25 11:43:20, and recovered at 11:43:56.";
    let summary = stream.finish();
    assert_eq!(finding(&summary, "fault").text, text);
    assert!(screen(&summary).contains("11:26:40                    11:46:40"), "{summary}");
}
