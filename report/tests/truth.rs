//! Random jobs with a known truth, under any split into windows and files, any order and any repeat.

use std::collections::HashSet;
use std::ops::Range;

use gpulse_core::{Boundary, Sink};
use gpulse_report::export::{Export, Format, Pass};
use gpulse_report::input::{HeadReader, InputInfo, ReadOptions, Reader};
use gpulse_report::phases::PhaseRow;
use gpulse_report::{Machines, Summarizer, Summary, SummaryOptions};
use gpulse_scenarios::{SM_PERCENT, Scenario, WORK, length, overlap, unix_us};

fn each_scenario(check: impl Fn(u64, &Scenario)) {
    each_of(24, check);
}

fn each_of(count: u64, check: impl Fn(u64, &Scenario)) {
    for seed in 0..count {
        println!("seed {seed}");
        check(seed, &Scenario::new(seed));
    }
}

fn read(bytes: &[u8], sink: &mut impl Sink) -> InputInfo {
    let mut reader = Reader::new(&ReadOptions::default());
    reader.feed(bytes, sink).unwrap();
    reader.finish(sink).unwrap()
}

fn options(window: Option<&Range<i64>>) -> SummaryOptions {
    let mut options = SummaryOptions::default();
    options.from_us = window.map(|window| unix_us(window.start));
    options.to_us = window.map(|window| unix_us(window.end));
    options
}

/// What `gpulse report` gives for these files.
fn report(files: &[&[u8]], window: Option<&Range<i64>>) -> Summary {
    let mut files = files.to_vec();
    files.sort_by_cached_key(|bytes| {
        let mut head = HeadReader::default();
        read(bytes, &mut head);
        head.finish()
    });
    let mut summarizer = Summarizer::new(options(window));
    for bytes in files {
        let info = read(bytes, &mut summarizer);
        summarizer.end_input("file", &info);
    }
    summarizer.finish()
}

fn export(format: Format, bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    let mut pass = Pass::Again(Export::new(format, vec![&mut text], &SummaryOptions::default()).unwrap());
    while let Pass::Again(mut export) = pass {
        read(bytes, &mut export);
        pass = export.end_pass().unwrap();
    }
    drop(pass);
    text
}

fn work(summary: &Summary) -> Option<&PhaseRow> {
    summary.phases.rows.iter().find(|row| row.name == WORK)
}

/// The figures of the GPUs that add up over time. One that is absent adds nothing.
fn sums_of_gpus(summary: &Summary, gpus: usize) -> Vec<f64> {
    let of_gpu = |index| {
        let gpu = summary.gpus.iter().find(|gpu| usize::from(gpu.index) == index);
        gpu.map_or([None; 3], |gpu| [gpu.energy_j, gpu.energy.bridged_j, Some(gpu.energy.covered_s)])
    };
    (0..gpus).flat_map(of_gpu).map(|figure| figure.unwrap_or(0.0)).collect()
}

/// Those, and the job's and its phase's.
fn sums(summary: &Summary, gpus: usize) -> Vec<f64> {
    let throttled_s = summary.gpus.iter().filter_map(|gpu| gpu.activity.throttled_s).sum();
    let (job, work) = (summary.job.as_ref(), work(summary));
    let figures = [
        Some(throttled_s),
        job.and_then(|job| job.energy_j),
        work.and_then(|row| row.energy_j),
        work.map(|row| row.seconds),
    ];
    sums_of_gpus(summary, gpus).into_iter().chain(figures.map(|figure| figure.unwrap_or(0.0))).collect()
}

#[track_caller]
fn assert_same(found: &[f64], expected: &[f64]) {
    let is_same = |(found, expected): (&f64, &f64)| (found - expected).abs() <= 0.01 + 1e-6 * expected;
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_same), "{found:.3?}\n{expected:.3?}");
}

#[track_caller]
fn assert_near(found: Option<f64>, expected: f64, tolerance: f64) {
    assert!(
        found.is_some_and(|found| (found - expected).abs() <= tolerance),
        "{found:?}, not {expected} ± {tolerance}"
    );
}

#[test]
fn energy_is_the_truth_and_what_is_missing_is_said() {
    each_scenario(|_, scenario| {
        let summary = report(&[&scenario.recording()], None);
        for (gpu, truth) in summary.gpus.iter().zip(&scenario.gpus) {
            assert_near(gpu.energy_j, scenario.known_j(truth, 0..scenario.length_ms), scenario.tolerance_j(truth));
            assert_near(Some(gpu.energy.gap_s), length(&truth.outage) as f64 / 1000.0, 0.001);
            let gap = summary.findings.iter().find(|it| it.kind == "gap" && it.gpu == Some(gpu.index));
            assert_eq!(gap.is_some(), !truth.outage.is_empty());
            assert_eq!(gap.is_some_and(|gap| gap.text.contains("no energy is counted")), truth.is_reset, "{gap:?}");
        }
    });
}

#[test]
fn a_job_s_means_leave_out_an_outage_and_its_share_follows_time() {
    each_scenario(|_, scenario| {
        let summary = report(&[&scenario.recording()], None);
        let job = summary.job.as_ref().unwrap();
        let sm_percent = (SM_PERCENT * scenario.gpus.len() as i64) as f64;
        assert_near(job.mean_sm_util, sm_percent, 0.04 * sm_percent);

        let own_j = |gpu| {
            scenario.known_j(gpu, scenario.job.clone())
                - scenario.known_j(gpu, overlap(&gpu.neighbour, &scenario.job)) / 2.0
        };
        // A neighbour's first reading stands for 2 s, and its last holds until it is missed.
        let tolerance_j = |gpu| scenario.tolerance_j(gpu) + 650.0;
        let gpus = || scenario.gpus.iter();
        assert_near(
            job.estimated_energy_share_j.or(job.energy_j),
            gpus().map(own_j).sum(),
            gpus().map(tolerance_j).sum(),
        );
    });
}

#[test]
fn windows_add_up_to_the_whole() {
    each_scenario(|seed, scenario| {
        let (recording, gpus) = (scenario.recording(), scenario.gpus.len());
        let parts = scenario.windows(seed).into_iter().map(|window| sums(&report(&[&recording], Some(&window)), gpus));
        let added = parts.reduce(|sum, part| sum.iter().zip(part).map(|(sum, part)| sum + part).collect());
        assert_same(&added.unwrap(), &sums(&report(&[&recording], None), gpus));
    });
}

#[test]
fn files_in_any_order_and_repeated_give_what_one_file_does() {
    each_scenario(|seed, scenario| {
        let gpus = scenario.gpus.len();
        let whole = sums(&report(&[&scenario.recording()], None), gpus);
        // A recorder that rotates has no lead and no tail.
        let is_in_job = |ms: &i64| (2000..scenario.job.end - 1000).contains(ms);
        let cuts: Vec<_> = scenario.instants(seed, 3).into_iter().filter(is_in_job).collect();
        let rotated = scenario.rotated(&cuts);
        let mut files: Vec<&[u8]> = rotated.iter().map(Vec::as_slice).collect();
        assert_same(&sums(&report(&[&files.concat()], None), gpus), &whole);
        files.reverse();
        assert_same(&sums(&report(&files, None), gpus), &whole);
        files.push(files[seed as usize % files.len()]);
        assert_same(&sums(&report(&files, None), gpus), &whole);
    });
}

#[test]
fn a_file_may_end_while_no_gpu_answers() {
    each_of(12, |seed, _| {
        let mut scenario = Scenario::new(seed);
        scenario.gpus.truncate(1);
        let outage = &scenario.gpus[0].outage;
        let rotated = scenario.rotated(&[outage.start + 2000, outage.start + 6000]);
        let files: Vec<&[u8]> = rotated.iter().map(Vec::as_slice).collect();
        let whole = sums(&report(&[&scenario.recording()], None), 1);
        assert_same(&sums(&report(&files, None), 1), &whole);
        assert_near(resampled_j(&rotated, 1_000_000, None, 1).pop(), whole[0], 0.1);
    });
}

#[test]
fn a_recording_that_is_given_twice_counts_once() {
    each_scenario(|_, scenario| {
        let (recording, gpus) = (scenario.recording(), scenario.gpus.len());
        let whole = sums(&report(&[&recording], None), gpus);
        assert_same(&sums(&report(&[&recording, &recording], None), gpus), &whole);
        assert_same(&sums(&report(&[&recording.repeat(2)], None), gpus), &whole);
    });
}

#[test]
fn hosts_that_are_summarised_apart_give_what_they_give_in_turn() {
    each_of(6, |seed, _| {
        let on_node = |node| {
            let mut scenario = Scenario::new(seed * 3 + u64::from(node));
            scenario.node = node;
            scenario.rotated(&[30_000])
        };
        let hosts = [0, 1, 2].map(on_node);
        // The last host's files come once more, to find all that the parts have left.
        let log = export(Format::Csv, &hosts[1][0]);
        let later = [&hosts[2][..], &[log]].concat();
        let window = (seed % 2 == 1).then_some(10_000..45_000);
        let read_all = |summarizer: &mut Summarizer, files: &[Vec<u8>]| {
            for bytes in files {
                let info = read(bytes, summarizer);
                summarizer.end_input("file", &info);
            }
        };
        let part = |files| {
            let mut summarizer = Summarizer::new(options(window.as_ref()));
            read_all(&mut summarizer, files);
            summarizer.into_part()
        };
        let [mut in_turn, mut apart] = [(); 2].map(|()| Summarizer::new(options(window.as_ref())));
        for files in &hosts {
            read_all(&mut in_turn, files);
            assert!(apart.append(part(files)));
        }
        assert!(!apart.append(part(&hosts[0])), "its GPUs are known already");
        let [in_turn, apart] = [in_turn, apart].map(|mut summarizer| {
            read_all(&mut summarizer, &later);
            let summary = summarizer.finish();
            format!("{summary:#}{}", summary.to_json())
        });
        assert_eq!(apart, in_turn);
    });
}

/// Each GPU's mean utilisation, and the time that it covers.
fn utilisation(summary: &Summary) -> Vec<(Option<f64>, Option<f64>)> {
    summary
        .gpus
        .iter()
        .filter_map(|gpu| gpu.metrics.get("gpu_util"))
        .map(|stats| (stats.mean, stats.covered_s))
        .collect()
}

#[test]
fn an_export_reads_back_with_the_same_energy() {
    each_of(4, |_, scenario| {
        let (recording, gpus) = (scenario.recording(), scenario.gpus.len());
        let whole = sums_of_gpus(&report(&[&recording], None), gpus);
        for format in [Format::Csv, Format::Jsonl] {
            let text = export(format, &recording);
            let read_back = report(&[&text], None);
            assert_same(&sums_of_gpus(&read_back, gpus), &whole);
            // Each scenario has an outage of utilisation that is too short to pass for a gap.
            assert_eq!(utilisation(&read_back), utilisation(&report(&[&recording], None)));
            assert_same(&sums_of_gpus(&report(&[&text, &recording], None), gpus), &whole);
        }
    });
}

/// Each GPU's energy, from the steps of a resampled export.
fn resampled_j(files: &[Vec<u8>], step_us: i64, window: Option<&Range<i64>>, gpus: usize) -> Vec<f64> {
    let mut text = Vec::new();
    let export = Export::new(Format::Jsonl, vec![&mut text], &options(window)).unwrap();
    let mut export = export.every(step_us).unwrap().of_many_files(&[], Machines::Guessed).unwrap();
    for bytes in files {
        read(bytes, &mut export);
        export.boundary(Boundary::NewFile);
    }
    drop(export.end_pass().unwrap());
    let (mut joules, mut rows) = (vec![0.0; gpus], HashSet::new());
    for line in String::from_utf8(text).unwrap().lines().filter(|line| line.contains("step_energy_j")) {
        let sample: serde_json::Value = serde_json::from_str(line).unwrap();
        let gpu = sample["gpu"].as_u64().unwrap() as usize;
        assert!(rows.insert((gpu, sample["time_us"].as_i64())), "a second row: {line}");
        joules[gpu] += sample["value"].as_f64().unwrap();
    }
    joules
}

#[test]
fn resampling_keeps_the_energy() {
    each_of(8, |seed, scenario| {
        let (recording, gpus) = (scenario.recording(), scenario.gpus.len());
        let window = scenario.windows(seed).swap_remove(1);
        for (files, step_us, window) in [
            (vec![recording.clone()], 250_000, None),
            (vec![recording.clone()], 7_000_000, Some(&window)),
            (scenario.rotated(&[20_000, 50_000]), 1_000_000, None),
        ] {
            let expected = sums_of_gpus(&report(&[&recording], window), gpus).into_iter().step_by(3);
            for (found, expected) in resampled_j(&files, step_us, window, gpus).into_iter().zip(expected) {
                // Each step is rounded to the millijoule.
                assert_near(Some(found), expected, 0.1);
            }
        }
    });
}

#[test]
fn damage_leaves_a_figure_within_its_bound_or_gives_a_warning() {
    each_scenario(|seed, scenario| {
        let recording = scenario.recording();
        let whole = report(&[&recording], None);
        for ms in scenario.instants(seed, 4) {
            let mut damaged = recording.clone();
            damaged[64 + (recording.len() - 64) * ms as usize / scenario.length_ms as usize] ^= 0x55;
            let summary = report(&[&damaged], None);
            assert!(summary.findings.iter().any(|finding| finding.kind == "skipped" || finding.kind == "cut"));
            let (row, expected) = (work(&summary).unwrap(), work(&whole).unwrap());
            assert_near(row.energy_j, expected.energy_j.unwrap(), row.energy_error_j.unwrap());
        }
    });
}
