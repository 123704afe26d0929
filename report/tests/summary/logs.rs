//! Streams as logs give them: in Unix time or in none, with no job and few names.

use gpulse_core::*;
use gpulse_report::input::{InputInfo, ReadOptions, Reader};
use gpulse_report::{Machines, Summarizer, Summary, SummaryOptions};

use crate::stream::{EPOCH_US, GIB};
use crate::{finding, kinds, screen};

fn row(summarizer: &mut Summarizer, second: Option<i64>, gpu: u16, cells: &[(Metric, i64)]) {
    let time = second.map(|second| Time::from_us(EPOCH_US + second * SECOND));
    for &(metric, value) in cells {
        summarizer.sample(Sample::new(time, Series::new(gpu, metric, Meaning::Point), Ok(value)));
    }
}

fn end(summarizer: &mut Summarizer, name: &str, format: &'static str) {
    let mut info = InputInfo::default();
    info.format = format;
    info.format_title = Some(if format == "pmon" { "nvidia-smi pmon" } else { "nvidia-smi --query-gpu" });
    summarizer.end_input(name, &info);
}

fn log(options: SummaryOptions, write: impl FnOnce(&mut Summarizer)) -> Summary {
    let mut summarizer = Summarizer::new(options);
    write(&mut summarizer);
    end(&mut summarizer, "gpu.csv", "query-gpu");
    summarizer.finish()
}

#[test]
fn a_long_gap_is_not_energy_unless_a_counter_covers_it() {
    let with_columns = |count: usize| {
        log(SummaryOptions::default(), |log| {
            for second in (0..=600).chain(1800..=2400) {
                let cells = [(Metric::POWER, 200_000), (Metric::GPU_UTIL, 80_000), (Metric::ENERGY, second * 200_000)];
                row(log, Some(second), 0, &cells[..count]);
            }
        })
    };
    let summary = with_columns(2);
    assert_eq!((summary.energy_j, finding(&summary, "gap").value), (Some(240_000.0), Some(1200.0)));
    insta::assert_snapshot!(screen(&summary));
    let summary = with_columns(3);
    assert_eq!((summary.energy_j, summary.gpus[0].energy.bridged_j), (Some(480_000.0), Some(240_000.0)));
    assert!(finding(&summary, "gap").text.contains("counter gave the 240 kJ"), "{summary}");
}

#[test]
fn a_log_with_no_times_has_statistics_and_no_energy() {
    let summary = log(SummaryOptions::default(), |log| {
        log.record(Record::Column(Column::new(Metric::local(0), "clocks.video", Unit::Megahertz)));
        (1..=100).for_each(|watts| row(log, None, 0, &[(Metric::POWER, watts * 1000), (Metric::local(0), 1_500_000)]));
        (0..100).for_each(|number| {
            row(log, None, 0, &[(Metric::THROTTLE_REASONS, throttle::POWER_CAP * i64::from(number < 7))])
        });
    });
    let metrics = &summary.gpus[0].metrics;
    let power = metrics.get("power").unwrap();
    assert_eq!((power.mean, power.p50, power.p95), (Some(50.5), Some(50.0), Some(95.0)));
    assert_eq!((finding(&summary, "power_cap").value, summary.gpus[0].activity.throttled_s), (Some(7.0), None));
    assert_eq!(metrics.get("clocks.video").unwrap().p95, Some(1500.0));
    assert_eq!((summary.start_us, summary.duration_s, summary.energy_j), (None, None, None));
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn a_snapshot_shows_who_holds_the_memory_and_judges_nothing_over_time() {
    let summary = log(SummaryOptions::default(), |log| {
        for (index, used) in [(0, 23 * GIB), (1, 0)] {
            let mut gpu = Gpu::new(index);
            gpu.name = "NVIDIA GeForce RTX 4090";
            log.record(Record::Gpu(gpu));
            row(log, Some(0), index, &[(Metric::GPU_UTIL, 0), (Metric::MEM_USED, used), (Metric::MEM_TOTAL, 24 * GIB)]);
            row(
                log,
                Some(0),
                index,
                &[(Metric::POWER, 31_000), (Metric::POWER_LIMIT, 450_000), (Metric::TEMPERATURE, 41_000)],
            );
        }
        for (pid, command, held) in
            [(9, "/usr/lib/xorg/Xorg", GIB / 4), (4242, "\x1b]0;owned\x07\u{9b}2Jpython", 22 * GIB)]
        {
            log.record(Record::Process(Process::new(pid, command)));
            let series = Series::new(0, Metric::PROCESS_MEM_USED, Meaning::Point).of_process(pid);
            log.sample(Sample::new(Time::from_us(EPOCH_US), series, Ok(held)));
        }
    });
    assert_eq!((summary.snapshot, summary.energy_j, kinds(&summary)), (true, None, vec!["memory_nearly_full"]));
    assert!(!(summary.to_string() + &summary.to_json()).contains(|c: char| c.is_control() && c != '\n'));
    insta::assert_snapshot!(screen(&summary));
}

#[test]
fn a_window_cuts_between_samples_and_windows_add_up() {
    let energy = |from_s: Option<f64>, to_s: Option<f64>| {
        let mut options = SummaryOptions::default();
        [options.from_us, options.to_us] = [from_s, to_s].map(|at| at.map(|seconds| EPOCH_US + (seconds * 1e6) as i64));
        let summary = log(options, |log| {
            (0..=10).for_each(|second| row(log, Some(second), 0, &[(Metric::POWER, second * 100_000)]))
        });
        (summary.energy_j, summary.duration_s)
    };
    assert_eq!(energy(None, Some(2.5)), (Some(312.5), Some(2.5)));
    assert_eq!(energy(Some(2.5), Some(99.0)), (Some(5000.0 - 312.5), Some(7.5)));
    assert_eq!(energy(Some(4.25), Some(4.75)), (Some(225.0), Some(0.5)));
    assert_eq!(energy(Some(11.0), None), (None, None));
}

#[test]
fn nameless_gpus_are_one_if_their_logs_follow_and_two_if_they_overlap() {
    let gpus = |second_start: i64| {
        let mut summarizer = Summarizer::new(SummaryOptions::default());
        for (name, start) in [("a.csv", 0), ("b.csv", second_start)] {
            (start..=start + 10).for_each(|second| row(&mut summarizer, Some(second), 0, &[(Metric::POWER, 100_000)]));
            end(&mut summarizer, name, "query-gpu");
        }
        let summary = summarizer.finish();
        (summary.gpus.iter().map(|gpu| gpu.host.clone()).collect::<Vec<_>>(), summary.energy_j)
    };
    assert_eq!(gpus(11), (vec![None], Some(2100.0)));
    assert_eq!(gpus(2), (vec![Some("a.csv".to_owned()), Some("b.csv".to_owned())], Some(2000.0)));
}

#[test]
fn processes_past_the_limit_are_counted() {
    let summary = log(SummaryOptions::default(), |log| {
        for pid in 0..20_010 {
            log.sample(Sample::new(
                None,
                Series::new(0, Metric::PROCESS_MEM_USED, Meaning::Point).of_process(pid),
                Ok(GIB),
            ));
        }
    });
    assert_eq!((summary.processes.len(), finding(&summary, "processes_left_out").value), (20_000, Some(10.0)));
    screen(&summary);
}

#[test]
fn a_log_of_processes_alone_charts_them_and_names_the_vacant_gpus() {
    let mut summarizer = Summarizer::new(SummaryOptions::default());
    (0..4).for_each(|index| summarizer.record(Record::Gpu(Gpu::new(index))));
    for (pid, command, seconds, percent) in [(7, "python3", 0..=90, 90), (8, "ffmpeg", 60..=90, 30)] {
        summarizer.record(Record::Process(Process::new(pid, command)));
        for second in seconds {
            let series = Series::new(0, Metric::PROCESS_SM_UTIL, Meaning::Mean).of_process(pid);
            summarizer.sample(Sample::new(Time::from_us(EPOCH_US + second * SECOND), series, Ok(percent * 1000)));
        }
    }
    end(&mut summarizer, "pmon.txt", "pmon");
    insta::assert_snapshot!(screen(&summarizer.finish()));
}

/// The report on logs of these texts.
fn read(machines: Machines, texts: &[&str]) -> Summary {
    let mut options = SummaryOptions::default();
    options.machines = machines;
    read_with(options, texts)
}

fn read_with(options: SummaryOptions, texts: &[&str]) -> Summary {
    let mut summarizer = Summarizer::new(options);
    for (number, text) in texts.iter().enumerate() {
        let mut reader = Reader::new(&ReadOptions::default());
        reader.feed(text.as_bytes(), &mut summarizer).unwrap();
        let info = reader.finish(&mut summarizer).unwrap();
        summarizer.end_input(&format!("{number}.log"), &info);
    }
    summarizer.finish()
}

fn stamp(second: u32) -> String {
    format!("2026/03/02 12:{:02}:{:02}.000, ", second / 60, second % 60)
}

/// A query with these columns after its time, and these cells in each of the seconds.
fn query(columns: &str, seconds: impl Iterator<Item = u32>, cells: impl Fn(u32) -> &'static str) -> String {
    let row = |second| format!("{}{}\n", stamp(second), cells(second));
    format!("timestamp, {columns}\n{}", seconds.map(row).collect::<String>())
}

#[test]
fn what_cannot_be_true_is_said_with_its_likely_unit() {
    for (column, cell, words) in [
        ("power.draw [W]", "250000", "It may be in milliwatts"),
        ("memory.used [MiB]", "8589934592", "It may be in bytes"),
        ("utilization.gpu [%]", "92245", "It may be in MiB"),
    ] {
        let summary = read(Machines::Guessed, &[&query(column, 0..10, |_| cell)]);
        let implausible = finding(&summary, "implausible");
        assert!(implausible.value == Some(10.0) && implausible.text.contains(words), "{implausible:?}");
    }
    let above_its_limit = query("power.draw [W], power.limit [W]", 0..10, |_| "900, 250");
    assert!(kinds(&read(Machines::Guessed, &[&above_its_limit])).contains(&"implausible"));
    let at_a_peak = query("power.draw [W], power.limit [W]", 0..10, |_| "799, 700");
    assert!(!kinds(&read(Machines::Guessed, &[&at_a_peak])).contains(&"implausible"));
}

#[test]
fn a_gpu_whose_readings_are_errors_is_not_ok() {
    let log =
        query("power.draw [W], temperature.gpu", 0..10, |second| if second < 5 { "100, 50" } else { "ERR!, ERR!" });
    assert_eq!(read(Machines::Guessed, &[&log]).gpus[0].status, "failed");
}

#[test]
fn a_log_s_status_is_that_at_the_end_of_the_window_in_any_order() {
    let log = |seconds, cells: fn(u32) -> &'static str| query("power.draw [W], temperature.gpu", seconds, cells);
    let failing = log(0..100, |second| if second < 50 { "100, 50" } else { "ERR!, ERR!" });
    let (meanwhile, afterwards) = (log(10..20, |_| "100, 50"), log(200..210, |_| "100, 50"));
    let start_us = read(Machines::One, &[&failing]).start_us.unwrap();
    for (other, to_s, status) in
        [(&meanwhile, 300, "failed"), (&meanwhile, 40, "ok"), (&afterwards, 300, "ok"), (&afterwards, 150, "failed")]
    {
        let mut options = SummaryOptions::default();
        (options.machines, options.to_us) = (Machines::One, Some(start_us + to_s * 1_000_000));
        let joined = format!("{other}{failing}");
        for texts in [&[&*failing, other][..], &[other, &failing], &[&joined]] {
            assert_eq!(read_with(options.clone(), texts).gpus[0].status, status, "to {to_s} s");
        }
    }
    assert_eq!(read(Machines::One, &["power.draw [W]\n100\nERR!\n"]).gpus[0].status, "failed");
}

#[test]
fn the_text_of_logs_that_were_joined_out_of_order_starts_at_the_earliest_row() {
    let [early, late] = [0..60, 600..660].map(|seconds| query("power.draw [W]", seconds, |_| "100"));
    let text = read(Machines::Guessed, &[&format!("{late}{early}")]).to_string();
    assert!(text.contains("2026-03-02 12:00:00, for 10 min 59 s"), "{text}");
}

#[test]
fn a_window_that_lies_in_a_gap_is_a_gap_and_no_snapshot() {
    let log =
        query("power.draw [W]", (0..60).chain(600..660), |second| if second < 650 { "100" } else { "[GPU is lost]" });
    let start_us = read(Machines::Guessed, &[&log]).start_us.unwrap();
    let mut options = SummaryOptions::default();
    (options.from_us, options.to_us) = (Some(start_us + 100_000_000), Some(start_us + 220_000_000));
    let summary = read_with(options, &[&log]);
    assert_eq!((summary.snapshot, summary.duration_s, summary.energy_j), (false, Some(120.0), None));
    assert_eq!(kinds(&summary), ["gap"], "it was lost only later");
}

#[test]
fn a_total_that_lacks_a_gpu_s_power_says_so() {
    let with_second_gpu = |seconds: std::ops::RangeInclusive<u32>, cells: &str| {
        let second_gpu =
            |second| if seconds.contains(&second) { format!("{}1, {cells}\n", stamp(second)) } else { String::new() };
        let rows: String = (0..=100).map(|second| format!("{}0, 100\n{}", stamp(second), second_gpu(second))).collect();
        read(Machines::Guessed, &[&format!("timestamp, index, power.draw [W]\n{rows}")])
    };
    assert_eq!(finding(&with_second_gpu(0..=40, "100"), "uncovered").value, Some(60.0));
    assert_eq!(kinds(&with_second_gpu(0..=98, "100")), [] as [&str; 0], "a log may be cut in its last round");
    let summary = with_second_gpu(0..=100, "[N/A]");
    assert_eq!(finding(&summary, "uncovered").value, Some(100.0));
    assert!(summary.to_string().contains("10.0 kJ (2.78 Wh) on 1 of 2 GPUs"), "{summary}");
}

#[test]
fn utilisation_whose_rows_stop_early_is_not_given_for_the_whole() {
    let rows = |second| (0..=u8::from(second <= 40)).map(move |gpu| format!("{}{gpu}, 90\n", stamp(second)));
    let log = format!("timestamp, index, utilization.gpu [%]\n{}", String::from_iter((0..=100).flat_map(rows)));
    let summary = read(Machines::Guessed, &[&log]);
    assert_eq!((finding(&summary, "partial").gpu, finding(&summary, "partial").value), (Some(1), Some(40.0)));
}

#[test]
fn several_findings_of_one_kind_on_one_gpu_are_each_given() {
    let log = query("power.draw [W], temperature.gpu", 0..10, |_| "250000, 5000");
    let text = read(Machines::Guessed, &[&log]).to_string();
    assert!(text.matches("cannot be true").count() == 2 && !text.contains("Likewise"), "{text}");
}

#[test]
fn a_gap_is_found_in_a_log_of_memory_alone() {
    let summary = read(Machines::Guessed, &[&query("memory.used [MiB]", (0..=60).chain(600..660), |_| "100")]);
    assert_eq!(finding(&summary, "gap").value, Some(540.0));
}

#[test]
fn a_repeated_span_counts_once_and_is_named() {
    let summary = read(Machines::Guessed, &[&query("power.draw [W]", (0..=1500).chain(1440..=1600), |_| "100")]);
    assert_eq!((summary.energy_j, finding(&summary, "time_repeats").value), (Some(160_000.0), Some(60.0)));
}

#[test]
fn utilisation_that_ends_early_is_not_given_for_the_whole() {
    let log = query(
        "power.draw [W], utilization.gpu [%]",
        0..=100,
        |second| if second < 40 { "100, 90" } else { "100, [N/A]" },
    );
    assert_eq!(finding(&read(Machines::Guessed, &[&log]), "partial").value, Some(40.0));
}

#[test]
fn logs_of_the_same_seconds_say_which_machines_they_were_taken_for() {
    let first = query("index, power.draw [W]", 0..=10, |_| "0, 100");
    let second = query("index, power.draw [W]", 0..=10, |_| "0, 200");
    let dmon: String = (0..=10).map(|second| format!(" 20260302 12:00:{second:02} 0 100 50\n")).collect();
    let dmon = format!("#Date Time gpu pwr gtemp\n{dmon}");
    for (other, energy_j, words) in [(&second, 3000.0, "different machines"), (&dmon, 1000.0, "one machine")] {
        let summary = read(Machines::Guessed, &[&first, other]);
        assert_eq!(summary.energy_j, Some(energy_j));
        assert!(finding(&summary, "machines_assumed").text.contains(words), "{summary}");
    }
    assert_eq!(read(Machines::One, &[&first, &second]).energy_j, Some(1000.0));
    assert_eq!(read(Machines::Separate, &[&first, &dmon]).energy_j, Some(2000.0));
}

#[test]
fn mean_power_is_energy_over_the_time_that_has_any() {
    let columns = "index, power.draw [W]";
    let logs = [query(columns, (0..=100).chain(1000..=1100), |_| "0, 100"), query(columns, 0..=100, |_| "1, 100")];
    let summary = read(Machines::One, &[&logs[0], &logs[1]]);
    assert_eq!((summary.energy_j, summary.mean_w), (Some(30_000.0), Some(150.0)));
}
