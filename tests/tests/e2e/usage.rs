//! An always-on recorder's files: `gpulse usage`, `--gpus`, and exports of many files.

use std::ops::Range;

use gpulse_core::{Gpu, Meaning, Metric, Process, Record, SECOND, Sample, Series};
use gpulse_tests::{Finished, Sandbox};
use serde_json::{Value, json};

use crate::report::{START_US, recording};

/// Ada works on GPU 0, at 400 W. Someone whose name looks like a formula holds GPU 3 idle, at 100 W.
fn node(host: &str, seconds: Range<i64>) -> Vec<u8> {
    recording(host, seconds, |sink, time, _| {
        let mut third = Gpu::new(3);
        third.uuid = "GPU-3d5e";
        sink.record(Record::Gpu(third));
        for (gpu, pid, user, job_id, watts, percent) in [(0, 10, "ada", "77", 400, 90), (3, 20, "=bob", "", 100, 0)] {
            let mut process = Process::new(pid, "python3");
            process.owner.uid = Some(pid);
            process.owner.user = user;
            process.owner.label = "python3 train.py";
            process.owner.job_id = job_id;
            sink.record(Record::Process(process));
            let of_gpu = |metric| Series::new(gpu, metric, Meaning::Point);
            for (series, value) in [
                (of_gpu(Metric::POWER), watts * 1000),
                (of_gpu(Metric::GPU_UTIL), percent * 1000),
                (of_gpu(Metric::PROCESS_MEM_USED).of_process(pid), 2 << 30),
            ] {
                sink.sample(Sample::new(time, series, Ok(value)));
            }
        }
    })
}

/// Two rotated files that make 36 s.
fn rotated() -> Sandbox {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("a-000001.gpulse", node("a", 0..20));
    sandbox.write("a-000002.gpulse", node("a", 20..37));
    sandbox
}

const FILES: &str = "a-000002.gpulse a-000001.gpulse";

#[track_caller]
fn assert_refused(finished: &Finished, words: &str) {
    assert!(finished.code == Some(1) && finished.stderr.contains(words), "{finished:?}");
}

#[test]
fn usage_gives_a_row_to_each_user_job_or_container() {
    let sandbox = rotated();
    let rows = |flags: &str| sandbox.run(&format!("usage {FILES} --json {flags}")).json()["rows"].take();
    let row = |key: &str, idle_gpu_hours: f64, energy_j: f64| json!({"key": key, "gpu_hours": 0.01, "idle_gpu_hours": idle_gpu_hours, "energy_j": energy_j, "peak_mem_used": 2_u64 << 30});
    let nobody = json!({"key": "(nobody held it)", "gpu_hours": 0.0, "idle_gpu_hours": 0.0, "energy_j": 0.0, "peak_mem_used": null});
    assert_eq!(rows(""), json!([row("=bob", 0.01, 3600.0), row("ada", 0.0, 14_400.0), nobody]));
    assert_eq!(rows("--by job"), json!([row("(no job)", 0.01, 3600.0), row("77", 0.0, 14_400.0), nobody]));
    assert_eq!(rows("--by container --gpus 3"), json!([row("(no container)", 0.01, 3600.0), nobody]));
    assert!(sandbox.run(&format!("usage {FILES}")).ok().stdout.contains("18.0 kJ"));

    sandbox.write("log.csv", "timestamp, power.draw [W]\n2026/03/02 12:00:00.000, 100 W\n");
    assert_refused(&sandbox.run("usage log.csv"), "log.csv is a log");
}

#[test]
fn what_is_far_from_the_window_is_not_read() {
    let sandbox = Sandbox::without_gpu();
    for number in 1..=3 {
        let mut bytes = node("a", number * 1200..(number + 1) * 1200);
        if number != 2 {
            let middle = bytes.len() / 2;
            bytes[middle] ^= 0xff;
        }
        sandbox.write(&format!("a-00000{number}.gpulse"), bytes);
    }
    for command in ["usage --json", "report --json", "export --format csv"] {
        let command = format!("{command} a-000001.gpulse a-000002.gpulse a-000003.gpulse");
        assert!(sandbox.run(&command).ok().stderr.contains("damaged"));
        let part = sandbox.run(&format!("{command} --from 19m --to 21m"));
        assert_eq!(part.stderr, "");
        if command.starts_with("export") {
            assert_eq!(part.stdout.lines().count(), 1 + 121 * 4);
        } else {
            assert_eq!(part.json()["energy_j"], 60_000.0);
        }
    }
}

#[test]
fn a_short_recording_that_cat_put_far_from_the_window_counts() {
    let sandbox = Sandbox::without_gpu();
    let parts = [node("a", 60..3000), node("a", 0..60), node("a", 3000..3600)];
    sandbox.write("joined", parts.concat());
    let report = sandbox.run("report joined --json --from 30s --to 90s").json();
    assert_eq!(report["gpus"][0]["energy_j"], 60.0 * 400.0);
    assert_eq!(report["inputs"].as_array().unwrap().len(), 3);
}

#[test]
fn every_reading_command_takes_gpus() {
    let sandbox = rotated();
    for gpus in ["3", "gpu-3D"] {
        let report = sandbox.run(&format!("report {FILES} --gpus {gpus} --json")).json();
        assert_eq!((&report["energy_j"], &report["processes"][0]["user"]), (&json!(3600.0), &json!("=bob")));
    }
    assert!(sandbox.run(&format!("report {FILES} --gpus 3")).ok().stdout.contains("Only GPUs    3\n"));
    assert!(!sandbox.run(&format!("report {FILES} --gpus all")).ok().stdout.contains("Only GPUs"));
    let lines = sandbox.run(&format!("export {FILES} --format jsonl --gpus 3")).json_lines();
    assert!(lines.len() == 3 * 37 && lines.iter().all(|line| line["gpu"] == 3));
    assert!(sandbox.run(&format!("view {FILES} --gpus 0,3 -o -")).ok().stdout.contains(r#""gpus":["0","3"]"#));
    for command in ["report", "usage", "view -o -", "export --format csv"] {
        assert_refused(&sandbox.run(&format!("{command} {FILES} --gpus 3,5")), "the input has no GPU 5");
    }
}

#[test]
fn many_files_export_as_one_with_each_time_once() {
    let sandbox = rotated();
    sandbox.write("whole.gpulse", node("a", 0..37));
    for format in ["csv", "jsonl"] {
        let whole = sandbox.run(&format!("export whole.gpulse --format {format}")).ok().stdout;
        assert_eq!(sandbox.run(&format!("export {FILES} --format {format}")).ok().stdout, whole);
        let twice = sandbox.run(&format!("export whole.gpulse {FILES} --format {format}")).ok();
        assert!(twice.stdout == whole && twice.stderr.contains("Left out 222 samples"), "{twice:?}");
    }
}

#[test]
fn exports_name_owners_and_among_several_machines_the_host() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("a.gpulse", node("a", 0..2));
    sandbox.write("b.gpulse", node("b", 0..2));
    let lines = sandbox.run("export b.gpulse a.gpulse --format jsonl --gpus 0").json_lines();
    let expected: Value = json!({"time_us": START_US + SECOND, "host": "b", "gpu": 0, "pid": 10, "command": "python3",
        "metric": "mem_used", "value": 2_u64 << 30, "user": "ada", "label": "python3 train.py", "job_id": "77"});
    assert_eq!(lines.last(), Some(&expected));
    assert_eq!(
        sandbox.run("export b.gpulse a.gpulse --format csv --gpus 3 --from 1s").ok().stdout,
        "time_us,gpu,name,gpu_util,power,pid,command,process_mem_used,uuid,user,label,job_id,container,host
1798192801000000,3,,0,100,,,,GPU-3d5e,,,,,a
1798192801000000,3,,,,20,python3,2147483648,GPU-3d5e,'=bob,python3 train.py,,,a
1798192801000000,3,,0,100,,,,GPU-3d5e,,,,,b
1798192801000000,3,,,,20,python3,2147483648,GPU-3d5e,'=bob,python3 train.py,,,b
"
    );
    sandbox.run("export a.gpulse b.gpulse --format csv --gpus 0 -o both.csv").ok();
    let read_back = sandbox.run("report both.csv --json");
    assert_eq!(read_back.stderr, "");
    assert_eq!(read_back.json()["energy_j"], 800.0);

    assert_refused(&sandbox.run("export a.gpulse b.gpulse --format trace"), "several machines");
    assert_refused(&sandbox.run("export a.gpulse both.csv --format csv"), "recordings and logs");
}

#[test]
fn the_columns_of_several_logs_keep_their_names() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("a.csv", "timestamp, power.draw [W], loss\n2026/03/02 12:00:00.000, 100 W, 5\n");
    sandbox.write("b.csv", "timestamp, power.draw [W], step\n2026/03/02 12:00:01.000, 101 W, 7\n");
    assert_eq!(
        sandbox.run("export b.csv a.csv --format csv").ok().stdout,
        "time_us,gpu,name,power,loss,step\n1772452800000000,0,,100,5,\n1772452801000000,0,,101,,7\n"
    );
}
