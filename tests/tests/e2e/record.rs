//! `gpulse record`.

use std::io::{BufRead, BufReader};

use gpulse_tests::{Finished, Running, Sandbox, eventually, fixture};
use rustix::process::Signal;
use serde_json::Value;

use crate::run::{UNTIL_RELEASED, pids};

const LOADED: &str = "gpus=2; gpu=0 util=90 power=350; gpu=0 process=@pids mem=1GiB";

#[test]
fn without_a_file_it_prints_a_table_csv_or_json_lines() {
    let sandbox = Sandbox::with_nvml(LOADED);
    let table = sandbox.run("record --duration 200ms").ok().stdout;
    assert!(table.starts_with("time ") && table.contains("90%") && table.contains("350.0 W"), "{table}");

    sandbox.write("live.csv", sandbox.run("record --duration 200ms --format csv").ok().stdout);
    assert_eq!(sandbox.report("live.csv").unwrap()["gpus"][0]["metrics"]["power"]["max"], 350.0);

    let lines = sandbox.run("record --duration 200ms --format jsonl --gpus 1 --metrics temperature,fan").json_lines();
    let has =
        |metric: &str, key: &str, value: Value| lines.iter().any(|line| line["metric"] == metric && line[key] == value);
    assert!(has("temperature", "value", 35.into()) && has("fan", "status", "unsupported".into()), "{lines:?}");
    assert!(lines.iter().all(|line| line["gpu"] == 1 && line["metric"] != "power"));
}

#[test]
fn ctrl_c_ends_in_a_whole_recording() {
    let sandbox = Sandbox::with_nvml(LOADED);
    let mut running = Running::start(&mut sandbox.gpulse("record -o a.gpulse"));
    sandbox.wait_for("a.gpulse");
    running.signal(Signal::INT);
    running.finish().ok();
    let report = sandbox.report("a.gpulse").unwrap();
    assert_eq!((&report["inputs"][0]["cut"], &report["job"]), (&false.into(), &Value::Null));
}

#[test]
fn it_ends_quietly_when_its_reader_does() {
    let sandbox = Sandbox::with_nvml(LOADED);
    for flags in ["", "--format jsonl", "-o -"] {
        let mut running = Running::start(&mut sandbox.gpulse(&format!("record {flags}")));
        BufReader::new(running.child().stdout.take().unwrap()).read_until(b'\n', &mut Vec::new()).unwrap();
        assert_eq!(running.finish().ok().stderr, "");
    }
}

#[test]
fn failures_say_what_to_do_and_lose_nothing() {
    let sandbox = Sandbox::with_nvml("");
    sandbox.write("a.gpulse", "precious");
    for (flags, code, words) in [
        ("-o a.gpulse", 1, "--force"),
        ("-o a.gpulse --force --gpus 3", 2, "gpulse list"),
        ("-o a.gpulse --force --source amd", 1, "no GPU"),
        ("-o /dev/full --duration 10ms", 1, "No space"),
        ("--pid 4999999", 1, "no process"),
        ("--duration soon", 2, "10s"),
        ("--rotate-size 1MB", 2, "--output"),
        ("--source replay:a.gpulse", 1, "cannot replay"),
    ] {
        let done = sandbox.run(&format!("record {flags}"));
        assert!(done.code == Some(code) && done.stderr.contains(words), "{flags}: {done:?}");
    }
    assert_eq!(sandbox.read("a.gpulse"), "precious");
}

#[test]
fn it_follows_a_running_job_to_its_end_with_its_orphans() {
    let sandbox = Sandbox::with_nvml(LOADED);
    sandbox.write_program("bin/work", &format!("#!/bin/sh\necho $$ > $1; {UNTIL_RELEASED}\n"));
    let script = format!(
        "(work orphan & until [ -e a.gpulse ]; do sleep 0.05; done); touch orphaned; work child & {UNTIL_RELEASED}"
    );
    let mut job = Running::start(sandbox.command("sh").args(["-c", &script]));
    let _neighbour = Running::start(sandbox.command("work").arg("neighbour"));
    sandbox.wait_for("orphan");
    let record =
        Running::start(&mut sandbox.gpulse(&format!("record -o a.gpulse --pid {}", job.pid().as_raw_nonzero())));

    let pid = |name| {
        eventually("it has started", || std::fs::read_to_string(sandbox.path(name)).ok()?.trim().parse::<u64>().ok())
    };
    let mut own = [pid("orphan"), pid("child")];
    own.sort_unstable();
    sandbox.write("pids", format!("{}\n{}\n{}\n", own[0], own[1], pid("neighbour")));
    eventually("they are seen", || {
        sandbox.report("a.gpulse").filter(|report| report["other_processes"][0].is_object())
    });
    sandbox.write("release", "");
    record.finish().ok();
    let report = sandbox.report("a.gpulse").unwrap();
    assert_eq!((pids(&report["processes"]), pids(&report["other_processes"])), (own.into(), vec![pid("neighbour")]));
    assert_eq!(report["job"]["exit_code"], Value::Null);
}

#[test]
fn the_child_of_a_thread_belongs_to_the_job() {
    let sandbox = Sandbox::with_nvml(LOADED);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut child = Running::start(sandbox.command("sleep").arg("1000"));
            let pid = child.pid().as_raw_nonzero().get() as u64;
            sandbox.write("pids", format!("{pid}\n"));
            sandbox.run(&format!("record -o a.gpulse --duration 100ms --pid {}", std::process::id())).ok();
            assert_eq!(pids(&sandbox.report("a.gpulse").unwrap()["processes"]), [pid]);
        });
    });
}

#[test]
fn rotation_keeps_the_newest_files_and_each_reads_alone() {
    let sandbox = Sandbox::with_nvml("serial=1");
    sandbox.write("node-000001.gpulse", "not a recording");
    let mut running = Running::start(&mut sandbox.gpulse("record -o node.gpulse --rotate-size 1 --keep 2"));
    eventually("it has rotated thrice", || {
        (!sandbox.path("node-000003.gpulse").exists() && sandbox.path("node-000005.gpulse").exists()).then_some(())
    });
    running.signal(Signal::TERM);
    running.finish().ok();

    let mut names: Vec<_> =
        (2..99).map(|n| format!("node-{n:06}.gpulse")).filter(|name| sandbox.path(name).exists()).collect();
    assert_eq!((names.len(), &*sandbox.read("node-000001.gpulse")), (2, "not a recording"));
    let report = sandbox.report(&names.remove(0)).unwrap();
    assert_eq!(
        (&report["gpus"][0]["name"], &report["inputs"][0]["cut"]),
        (&"NVIDIA H100 80GB HBM3".into(), &false.into())
    );
}

#[test]
fn a_replay_plays_to_its_end_and_never_passes_for_a_live_gpu() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write(
        "log.csv",
        "timestamp, index, power.draw [W]\n2026/01/01 00:00:00.0, 0, 100\n2026/01/01 00:00:00.3, 0, 200\n",
    );
    let table = sandbox.run("record --source replay:log.csv -o a.gpulse --format table").ok().stdout;
    assert!(table.starts_with("This is a replay"), "{table}");
    let series = sandbox.series("a.gpulse", 0, "power");
    assert_eq!((series[0].1, series[1].1, series[1].0 - series[0].0), (100.0, 200.0, 300_000));
    assert_eq!(sandbox.report("a.gpulse").unwrap()["replay"], true);

    let source = format!("replay:{}", fixture("recordings/format-1-h100.gpulse").display());
    assert_eq!(Finished::of(sandbox.gpulse("list --json --source").arg(&source)).json()["replay"], true);
    let run = Finished::of(sandbox.gpulse("run --source").args([&source, "--", "true"])).ok();
    assert!(run.stderr.to_lowercase().contains("replay"), "{}", run.stderr);
}

#[test]
fn the_folder_of_the_output_is_made() {
    let sandbox = Sandbox::with_nvml("");
    sandbox.run("record --duration 10ms -o logs/today/a.gpulse").ok();
    assert!(sandbox.report("logs/today/a.gpulse").is_some());
}
