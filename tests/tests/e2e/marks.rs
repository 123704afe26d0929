//! `gpulse mark`, and the way of marks from a job to its recording.

use gpulse_tests::{Finished, Running, Sandbox, eventually};
use rustix::process::Signal;
use serde_json::Value;

/// Runs a shell script under `gpulse run`, and gives the report.
fn report_of(sandbox: &Sandbox, script: &str) -> Value {
    Finished::of(sandbox.gpulse("run -o run.gpulse -- sh -ec").arg(script)).ok();
    sandbox.run("report run.gpulse --json").json()
}

#[track_caller]
fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    let rows = report["phases"].as_array().unwrap();
    rows.iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("no phase {name} in {rows:?}"))
}

fn watts(row: &Value) -> f64 {
    row["energy_j"].as_f64().unwrap() / row["seconds"].as_f64().unwrap()
}

#[test]
fn a_script_marks_nested_phases_with_items() {
    let script = "gpulse mark begin all
        for step in 1 2 3; do gpulse mark begin step --items 1; sleep 0.1; gpulse mark end step --items 10; done
        gpulse mark end all";
    let report = report_of(&Sandbox::with_nvml("power=250"), script);
    let (all, step) = (row(&report, "all"), row(&report, "step"));
    assert_eq!((&all["count"], &step["count"], &step["items"]), (&1.into(), &3.into(), &33.into()));
    assert!(all["seconds"].as_f64() > step["seconds"].as_f64() && step["seconds"].as_f64() >= Some(0.3));
    assert!((watts(step) - 250.0).abs() < 5.0, "{step}");
}

#[test]
fn each_rank_is_tied_to_the_gpu_that_it_sees() {
    let script = "for rank in 0 1; do (
            export CUDA_VISIBLE_DEVICES=$rank
            gpulse mark begin rank$rank --gpu 0; sleep 0.3; gpulse mark end rank$rank
        ) & done; wait
        gpulse mark begin uuid --gpu GPU-00000001; sleep 0.3; gpulse mark end uuid";
    let report = report_of(&Sandbox::with_nvml("gpus=2; gpu=0 power=100; gpu=1 power=400"), script);
    for (name, expected) in [("rank0", 100.0), ("rank1", 400.0), ("uuid", 400.0)] {
        assert!((watts(row(&report, name)) / expected - 1.0).abs() < 0.02, "{}", row(&report, name));
    }
}

#[test]
fn a_run_inside_a_run_leaves_the_marks_to_both() {
    let sandbox = Sandbox::with_nvml("");
    let outer = report_of(&sandbox, "gpulse run -o inner.gpulse -- sh -c 'gpulse mark begin a; gpulse mark end a'");
    let inner = sandbox.run("report inner.gpulse --json").json();
    assert_eq!((&row(&outer, "a")["count"], &row(&inner, "a")["count"]), (&1.into(), &1.into()));
}

#[test]
fn outside_a_run_a_mark_does_nothing() {
    let sandbox = Sandbox::without_gpu();
    for address in ["", "nonsense", "v1:-1:0", "v9:1:2,,"] {
        let mut mark = sandbox.gpulse("mark end a --gpu 3");
        let finished = Finished::of(mark.env("GPULSE_MARKS", address).env("CUDA_VISIBLE_DEVICES", "")).ok();
        assert_eq!(finished.stdout + &finished.stderr, "");
    }
}

#[test]
fn wrong_usage_is_explained() {
    let sandbox = Sandbox::without_gpu();
    for (arguments, words) in [("start a", "begin, end"), ("begin", "<NAME>"), ("begin a --gpu left", "CUDA ordinal")] {
        let finished = sandbox.run(&format!("mark {arguments}"));
        assert_eq!(finished.code, Some(2));
        assert!(finished.stderr.contains(words), "{}", finished.stderr);
    }
}

#[test]
fn a_killed_recorder_leaves_no_shared_memory_and_a_job_that_can_still_mark() {
    let sandbox = Sandbox::with_nvml("");
    let script = "gpulse mark begin a; echo $GPULSE_MARKS >draft; mv draft address
        while [ -e address ]; do sleep 0.1; done; gpulse mark end a && touch done";
    let mut run = Running::start(sandbox.gpulse("run -- sh -c").arg(script));
    let address = eventually("the job has marked", || std::fs::read_to_string(sandbox.path("address")).ok());
    let id = address.split(':').nth(1);
    let exists = || {
        let segments = std::fs::read_to_string("/proc/sysvipc/shm").unwrap();
        segments.lines().any(|line| line.split_whitespace().nth(1) == id)
    };
    assert!(exists());
    run.signal(Signal::KILL);
    eventually("the segment is gone", || (!exists()).then_some(()));
    std::fs::remove_file(sandbox.path("address")).unwrap();
    eventually("the job has marked again", || sandbox.path("done").exists().then_some(()));
}
