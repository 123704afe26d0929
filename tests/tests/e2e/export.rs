//! `gpulse export`: the shape of each format, and the care taken of files.

use gpulse_core::{Absence, Mark, Meaning, Metric, Process, Record, SECOND, Sample, Series, Sink, Time};
use gpulse_tests::{Finished, Sandbox, root};
use serde_json::{Value, json};

use crate::report::{START_US, recording};

fn put(sink: &mut dyn Sink, time: Time, gpu: u16, metric: Metric, meaning: Meaning, value: i64) {
    sink.sample(Sample::new(time, Series::new(gpu, metric, meaning), Ok(value)));
}

/// Four seconds in which utilisation and the marks come late, and power is both buffered and polled. The last
/// polled sample lies past the end of the buffer, so it alone counts.
fn late_recording() -> Sandbox {
    let sandbox = Sandbox::without_gpu();
    let bytes = recording("a", 0..4, |sink, time, second| {
        put(sink, time, 0, Metric::TEMPERATURE, Meaning::Point, 40_000 + second * 1000);
        put(sink, time, 0, Metric::POWER, Meaning::Point, 1000);
        put(sink, time.plus(-SECOND / 2), 0, Metric::POWER, Meaning::Filtered, 81_980 + second);
        if second < 3 {
            return;
        }
        for (back, percent) in [(3, 10), (1, 90)] {
            put(sink, time.plus(-back * SECOND), 0, Metric::GPU_UTIL, Meaning::Mean, percent * 1000);
            put(sink, time.plus(-back * SECOND), 0, Metric::MEM_UTIL, Meaning::Mean, percent * 500);
        }
        sink.sample(Sample::new(time, Series::new(0, Metric::FAN, Meaning::Point), Err(Absence::Unsupported)));
        sink.record(Record::Process(Process::new(614, "=cmd|' /C calc'!A0,\x1b")));
        sink.sample(Sample::new(
            time,
            Series::new(0, Metric::PROCESS_MEM_USED, Meaning::Point).of_process(614),
            Ok(1 << 30),
        ));
        for (id, name, begin_ms, end_ms) in [(1, "train", -2200, -200), (2, "1", -1200, -800)] {
            sink.record(Record::Mark(Mark::begin(time.plus(begin_ms * 1000), 9, id, name)));
            sink.record(Record::Mark(Mark::end(time.plus(end_ms * 1000), 9, id)));
        }
    });
    sandbox.write("a.gpulse", bytes);
    sandbox
}

/// Two GPUs, with a minute's silence and a cell that has no value.
const TWO_GPUS: &str = "timestamp, index, utilization.gpu [%], utilization.memory [%], power.draw [W], temperature.gpu
2026/12/25 10:00:00.000, 0, 10 %, 1 %, 100.5 W, 40
2026/12/25 10:00:00.002, 1, 20 %, 2 %, 200 W, 50
2026/12/25 10:00:01.000, 0, 11 %, 3 %, 101 W, 41
2026/12/25 10:00:01.002, 1, 21 %, 4 %, 201 W, 51
2026/12/25 10:01:00.000, 0, 12 %, 5 %, 102 W, 42
2026/12/25 10:01:00.002, 1, 22 %, 6 %, 202 W, 52
2026/12/25 10:01:01.000, 0, [N/A], 7 %, 103 W, 43
";

#[test]
fn jsonl_has_each_sample_with_its_process_or_its_reason() {
    let lines = late_recording().run("export a.gpulse --format jsonl").json_lines();
    let end_us = START_US + 3 * SECOND;
    assert_eq!(lines.len(), 18);
    assert_eq!(lines[0], json!({"time_us": START_US, "gpu": 0, "metric": "temperature", "value": 40}));
    assert_eq!((&lines[2]["value"], &lines[2]["buffered"]), (&json!(81.98), &json!(true)));
    assert_eq!(
        lines[16],
        json!({"time_us": end_us, "gpu": 0, "metric": "fan", "value": null, "status": "unsupported"})
    );
    assert_eq!((&lines[17]["pid"], &lines[17]["metric"]), (&json!(614), &json!("mem_used")));
}

#[test]
fn csv_is_in_order_of_time_and_keeps_text_as_text() {
    assert_eq!(
        late_recording().run("export a.gpulse --format csv --from 1798192802").ok().stdout,
        "time_us,gpu,name,gpu_util,mem_util,power,power_polled,temperature,pid,command,process_mem_used,uuid
1798192802000000,0,Synthetic GPU,90,45,,1,42,,,,GPU-a
1798192802500000,0,Synthetic GPU,,,81.983,,,,,,GPU-a
1798192803000000,0,Synthetic GPU,,,1,,43,,,,GPU-a
1798192803000000,0,Synthetic GPU,,,,,,614,\"'=cmd|' /C calc'!A0,?\",1073741824,GPU-a
"
    );
}

#[test]
fn csv_reads_back_to_the_same_figures() {
    let sandbox = Sandbox::without_gpu();
    std::fs::copy(root().join("host/assets/demo.gpulse"), sandbox.path("real.gpulse")).unwrap();
    sandbox.write("log.csv", TWO_GPUS.replace("[N/A]", "13 %"));
    for name in ["real.gpulse", "log.csv"] {
        Finished::of(
            sandbox.command("sh").args(["-c", &format!("cat {name} | gpulse export - --format csv -o back --force")]),
        )
        .ok();
        let [first, second] = [name, "back"].map(|name| sandbox.run(&format!("report {name} --json")).json());
        assert_eq!(
            (&first["start_us"], &first["energy_j"], &second["skipped"]),
            (&second["start_us"], &second["energy_j"], &json!(0))
        );
        for (metric, stats) in
            first["gpus"][0]["metrics"].as_object().unwrap().iter().filter(|(_, stats)| stats["count"] != 0)
        {
            assert_eq!(stats, &second["gpus"][0]["metrics"][metric], "{metric} of {name}");
        }
        let processes =
            |report: &Value| ["processes", "other_processes"].map(|list| report[list].as_array().unwrap().len());
        assert_eq!(processes(&first).iter().sum::<usize>(), processes(&second)[0]);
    }
}

#[test]
fn a_matrix_holds_values_and_stops_in_a_gap() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("log.csv", TWO_GPUS);
    sandbox.run("export log.csv --format util-matrix -o run").ok();
    assert_eq!(
        sandbox.read("run_gpu.csv"),
        "timestamp,device_0,device_1
1798192800002000000,10,20
1798192801002000000,11,21
1798192860002000000,12,22
"
    );
    assert!(sandbox.read("run_mem.csv").ends_with("\n1798192860002000000,5,6\n1798192861000000000,7,6\n"));
}

#[test]
fn a_matrix_is_written_for_whichever_utilisation_there_is() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("log.csv", "index, utilization.gpu [%]\n0, 5 %\n0, 6 %\n");
    let run = sandbox.run("export log.csv --format util-matrix -o run --row-period 1s").ok();
    assert_eq!((sandbox.read("run_gpu.csv").lines().count(), sandbox.read("run_mem.csv").as_str()), (3, "timestamp\n"));
    assert!(run.stderr.contains("no mem_util"), "{}", run.stderr);
}

#[test]
fn a_state_log_numbers_the_innermost_phase() {
    let run = late_recording().run("export a.gpulse --format state-log").ok();
    assert_eq!(
        run.stdout,
        "1798192800000000000, 40, 81980, 10, 5, 0
1798192800500000000, 40, 81981, 10, 5, 0
1798192801000000000, 41, 81981, 10, 5, 2
1798192801500000000, 41, 81982, 10, 5, 2
1798192802000000000, 42, 81982, 90, 45, 1
1798192802500000000, 42, 81983, 90, 45, 2
1798192803000000000, 43, 1000, 90, 45, 0
"
    );
    assert!(run.stderr.contains("State 2 is the phase train"), "{}", run.stderr);
}

#[test]
fn a_state_log_takes_one_gpu_and_a_list_of_phases() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("log.csv", TWO_GPUS);
    sandbox.write("phases.csv", format!("name,start_us,end_us\n7,{},{}\n", START_US + SECOND, START_US + 2 * SECOND));
    assert_eq!(
        sandbox.run("export log.csv --format state-log --gpu 0 --phases phases.csv").ok().stdout,
        "1798192800000000000, 40, 100500, 10, 1, 0
1798192801000000000, 41, 101000, 11, 3, 7
1798192860000000000, 42, 102000, 12, 5, 0
"
    );
}

#[test]
fn what_a_format_cannot_hold_is_explained_and_leaves_no_file() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("in/two.csv", TWO_GPUS);
    sandbox.write("in/untimed.csv", "index, utilization.gpu [%]\n0, 5 %\n0, 6 %\n");
    sandbox.write("out/kept", "");
    for (arguments, code, words) in [
        ("two.csv --format state-log -o out/a", 1, "--gpu 0"),
        ("two.csv --format csv --gpu 5 -o out/a", 1, "no GPU 5"),
        ("two.csv --format util-matrix", 2, "two files"),
        ("two.csv --format csv --merge trace.json", 2, "--format trace"),
        ("two.csv --format csv -o nowhere/a", 1, "cannot write nowhere/a"),
        ("two.csv --format csv -o /dev/full", 1, "No space left"),
        ("untimed.csv --format util-matrix -o out/a", 1, "--row-period"),
        ("untimed.csv --format state-log --row-period 1s -o out/a", 1, "no temperature"),
    ] {
        let run = sandbox.run(&format!("export in/{arguments}"));
        assert!(run.code == Some(code) && run.stderr.contains(words), "{arguments}: {run:?}");
    }
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
}

#[test]
fn a_file_is_overwritten_only_by_force_and_only_by_a_whole_export() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("log.csv", TWO_GPUS);
    sandbox.write("run_mem.csv", "precious");
    for (arguments, words) in [
        ("--format csv -o run_mem.csv", "--force"),
        ("--format util-matrix -o run", "--force"),
        ("--format state-log -o run_mem.csv --force", "--gpu"),
        ("--format csv -o ./log.csv --force", "is the input"),
    ] {
        let run = sandbox.run(&format!("export log.csv {arguments}"));
        assert!(run.code == Some(1) && run.stderr.contains(words), "{arguments}: {run:?}");
    }
    assert!(
        sandbox.read("run_mem.csv") == "precious"
            && sandbox.read("log.csv") == TWO_GPUS
            && !sandbox.path("run_gpu.csv").exists()
    );
    sandbox.run("export log.csv --format util-matrix -o run --force").ok();
    assert!(sandbox.read("run_mem.csv").starts_with("timestamp,"));
}

#[test]
fn a_resampled_export_that_is_read_back_says_that_it_is_approximate() {
    let sandbox = Sandbox::without_gpu();
    for format in ["csv", "jsonl"] {
        let mut export = sandbox.gpulse(&format!("export --format {format} --every 1s -o {format}"));
        gpulse_tests::Finished::of(export.arg(gpulse_tests::fixture("jobs/starved.gpulse"))).ok();
        assert!(sandbox.run(&format!("report {format}")).ok().stdout.contains("has been resampled"), "{format}");
    }
}
