//! `gpulse prmon`, as a pilot drives it. The step `prmon` compares it with the real one.

use std::collections::BTreeMap;
use std::process::Stdio;

use gpulse_tests::{Finished, Running, Sandbox, binary, eventually, root};
use rustix::process::Signal;
use serde_json::{Value, json};

const HEADER: &str = "Time wtime gpufbmem gpumempct gpusmpct ngpus pss rss swap vmem rchar read_bytes wchar \
                      write_bytes rx_bytes rx_packets tx_bytes tx_packets stime utime nprocs nthreads";

fn header(sandbox: &Sandbox) -> String {
    sandbox.read("prmon.txt").lines().next().unwrap().replace('\t', " ")
}

fn rows(sandbox: &Sandbox) -> Vec<BTreeMap<String, u64>> {
    let text = std::fs::read_to_string(sandbox.path("prmon.txt")).unwrap_or_default();
    let lines: Vec<_> = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).collect();
    let row = |line: &&str| {
        lines[0].split('\t').map(String::from).zip(line.split('\t').map(|cell| cell.parse().unwrap())).collect()
    };
    lines.iter().skip(1).map(row).collect()
}

#[track_caller]
fn wait_for_row(sandbox: &Sandbox, cells: &[(&str, u64)]) {
    let has_them = |row: &BTreeMap<_, _>| cells.iter().all(|&(name, value)| row[name] == value);
    eventually(&format!("a row has {cells:?}"), || rows(sandbox).pop().filter(has_them));
}

fn summary(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("prmon.json")).unwrap()
}

/// Wraps a script, whose `cat`s end when the test does.
fn wrap(sandbox: &Sandbox, flags: &str, script: &str) -> Running {
    Running::start(sandbox.gpulse(&format!("prmon {flags} -- sh -c")).arg(script).stdin(Stdio::piped()))
}

#[test]
fn the_pilot_attaches_by_name_and_stops_it_with_sigusr1() {
    let sandbox = Sandbox::with_nvml(
        "gpus=3; gpu=0 process=@pids util=60 mem_util=9; gpu=2 process=@pids util=70; gpu=1 process=1",
    );
    std::os::unix::fs::symlink(binary(), sandbox.path("bin/prmon")).unwrap();
    let mut job = Running::start(sandbox.command("cat").stdin(Stdio::piped()));
    let pid = job.child().id().to_string();
    sandbox.write("pids", format!("{pid} 100MiB\n"));
    let mut prmon = Running::start(sandbox.command("prmon").args(["--pid", &pid, "--interval", "1"]));
    wait_for_row(
        &sandbox,
        &[("gpusmpct", 130), ("gpumempct", 9), ("gpufbmem", 200 << 10), ("ngpus", 2), ("nprocs", 1)],
    );
    eventually("there is a snapshot", || sandbox.path("prmon.json_snapshot").exists().then_some(()));
    assert!(!sandbox.path("prmon.json").exists());

    prmon.signal(Signal::USR1);
    prmon.finish().ok();
    assert_eq!(job.child().try_wait().unwrap(), None);
    assert!(!sandbox.path("prmon.json_snapshot").exists());
    let (summary, gpu) =
        (summary(&sandbox), json!({"name": "NVIDIA H100 80GB HBM3", "sm_freq": 1980, "total_mem": 81559 << 10}));
    assert_eq!((&summary["HW"]["gpu"]["nGPU"], &summary["HW"]["gpu"]["gpu_2"]), (&json!(3), &gpu));
    assert_eq!((&summary["Max"]["gpusmpct"], &*header(&sandbox)), (&json!(130), HEADER));
}

#[test]
fn a_job_that_ends_between_rows_is_counted_in_full() {
    let sandbox = Sandbox::without_gpu();
    let finished = wrap(&sandbox, "", "head -c 10000000 /dev/zero >data; exit 7").finish();
    assert_eq!((finished.code, &*finished.stdout), (Some(7), ""));
    assert_eq!(summary(&sandbox)["Max"]["wchar"], 10_000_000);
    assert_eq!(rows(&sandbox).last().unwrap()["wchar"], 10_000_000);
    assert!(!header(&sandbox).contains("gpu") && summary(&sandbox)["HW"].get("gpu").is_none());
}

#[test]
fn orphans_count_whatever_their_names_and_so_does_what_they_leave() {
    let sandbox = Sandbox::with_nvml("");
    let script = "ln -s \"$(command -v cat)\" 'a) b'; exec 3<&0; (setsid './a) b' <&3 &)
                  (head -c 5000 /dev/zero >data &); exec cat";
    let prmon = wrap(&sandbox, "-i 1", script);
    eventually("both are counted", || {
        rows(&sandbox).pop().filter(|row| (row["nprocs"], row["nthreads"]) == (2, 2) && row["wchar"] >= 5000)
    });
    prmon.finish().ok();
    assert!(summary(&sandbox)["Max"]["wchar"].as_u64() < Some(5100), "nothing is counted twice");
}

#[test]
fn sigterm_reaches_the_job_and_there_is_still_a_summary() {
    let sandbox = Sandbox::without_gpu();
    let mut prmon = wrap(&sandbox, "", "exec cat");
    let _open = prmon.child().stdin.take();
    wait_for_row(&sandbox, &[("nprocs", 1)]);
    prmon.signal(Signal::TERM);
    assert_eq!(prmon.finish().code, Some(143));
    assert_eq!(summary(&sandbox)["Avg"]["nprocs"], 1.0);
}

#[test]
fn rows_go_on_while_a_gpu_hangs() {
    let sandbox = Sandbox::with_nvml("gpus=2; process=@pids mem=1GiB; gpu=0 if=trouble fault=hang");
    let prmon = wrap(&sandbox, "-i 1", "echo $$ >pids; exec cat");
    wait_for_row(&sandbox, &[("ngpus", 2)]);
    sandbox.write("trouble", "");
    wait_for_row(&sandbox, &[("ngpus", 1), ("gpufbmem", 1 << 20), ("nprocs", 1)]);
    assert!(prmon.finish().ok().stdout.contains("[nvidiamon] [warning] GPU 0 does not answer (hung)"));
    assert_eq!(summary(&sandbox)["HW"]["gpu"]["gpu_0"]["sm_freq"], 1980);
    assert!(rows(&sandbox).is_sorted_by(|a, b| a["Time"] < b["Time"]));
}

#[test]
fn a_process_on_a_mig_instance_counts_once() {
    let sandbox = Sandbox::with_nvml("mig=2; process=@pids instance=1 mem=1GiB");
    let prmon = wrap(&sandbox, "-i 1", "echo $$ >pids; exec cat");
    wait_for_row(&sandbox, &[("ngpus", 1), ("gpufbmem", 1 << 20)]);
    prmon.finish().ok();
    assert_eq!(summary(&sandbox)["HW"]["gpu"]["nGPU"], 1);
}

#[test]
fn monitors_can_be_disabled() {
    let sandbox = Sandbox::with_nvml("log=calls");
    let mut command = sandbox.gpulse("prmon -smu -d iomon -d wallmon true");
    Finished::of(command.env("PRMON_DISABLE_MONITOR", "netmon,nvidiamon")).ok();
    assert_eq!(header(&sandbox), "Time wtime pss rss swap stime utime nprocs nthreads");
    assert_eq!(summary(&sandbox).as_object().unwrap().keys().collect::<Vec<_>>(), ["Avg", "Max", "Units", "prmon"]);
    assert!(sandbox.read("prmon.log").contains("[error] wallmon") && !sandbox.path("calls").exists());
}

#[test]
fn exit_statuses_are_prmon_s() {
    let sandbox = Sandbox::without_gpu();
    let statuses = [
        ("--help", 0),
        ("-h", 0),
        ("", 1),
        ("-p 1", 1),
        ("-p 9 -- true", 1),
        ("-- nonesuch", 1),
        ("-f no/where true", 0),
    ];
    for (flags, status) in statuses.into_iter().chain([("-p 99999999", 0)]) {
        assert_eq!(sandbox.run(&format!("prmon {flags}")).code, Some(status), "{flags}");
    }
    assert_eq!(summary(&sandbox).get("Max"), None);
}

#[test]
fn a_replay_says_so() {
    let sandbox = Sandbox::without_gpu();
    std::fs::copy(root().join("host/assets/demo.gpulse"), sandbox.path("demo")).unwrap();
    let prmon = wrap(&sandbox, "-i 1 --source replay:demo", "exec cat");
    eventually("it is logged", || {
        std::fs::read_to_string(sandbox.path("prmon.log")).ok().filter(|log| log.contains("replay"))
    });
    prmon.finish().ok();
    assert_eq!(summary(&sandbox)["prmon"]["Replay"], true);
}
