//! `--source smi`, on a mock `nvidia-smi` that files in the sandbox steer.

use std::fs::File;
use std::process::{Child, Stdio};

use gpulse_tests::{Sandbox, eventually, fixture};
use serde_json::{Value, json};

fn machine() -> Sandbox {
    let sandbox = Sandbox::without_gpu();
    sandbox.write_program("bin/nvidia-smi", &std::fs::read_to_string(fixture("smi/nvidia-smi")).unwrap());
    sandbox
}

/// `gpulse record`, with its samples taken in order as they come.
struct Recording<'a> {
    sandbox: &'a Sandbox,
    child: Child,
    taken: usize,
}

impl<'a> Recording<'a> {
    fn start(sandbox: &'a Sandbox, flags: &str) -> Self {
        let mut command = sandbox.gpulse(&format!("record --source smi --format jsonl {flags}"));
        let child = command.stdout(File::create(sandbox.path("samples")).unwrap()).stderr(Stdio::null()).spawn();
        Self { sandbox, child: child.unwrap(), taken: 0 }
    }

    fn samples(&self) -> Vec<Value> {
        self.sandbox.read("samples").lines().map_while(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Waits for the next sample that has these members.
    #[track_caller]
    fn expect(&mut self, wanted: Value) {
        let matches =
            |sample: &Value| wanted.as_object().unwrap().iter().all(|(key, value)| is_same(&sample[key], value));
        let place = eventually(&format!("there is {wanted}"), || self.samples()[self.taken..].iter().position(matches));
        self.taken += place + 1;
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn is_same(one: &Value, other: &Value) -> bool {
    one == other || one.as_f64().is_some_and(|number| Some(number) == other.as_f64())
}

/// Replaces a file in one step, so that the mock never reads half of it.
fn set(sandbox: &Sandbox, name: &str, content: &str) {
    std::fs::rename(sandbox.write("draft", content), sandbox.path(name)).unwrap();
}

fn unset(sandbox: &Sandbox, name: &str) {
    std::fs::remove_file(sandbox.path(name)).unwrap();
}

#[test]
fn auto_falls_back_to_it_and_lists_the_hardware() {
    let list = machine().run("list --json").json();
    assert_eq!((&list["source"], &list["driver"]), (&json!("smi"), &json!("470.57.02")));
    assert_eq!((&list["gpus"][1]["uuid"], &list["gpus"][1]["name"]), (&json!("GPU-00000001"), &json!("Mock GPU")));
}

#[test]
fn one_child_gives_each_reading_once_and_dies_with_gpulse() {
    let sandbox = machine();
    let mut recording = Recording::start(&sandbox, "--metrics power");
    for watts in [70.5, 300.25, 12.0] {
        set(&sandbox, "watts", &format!("{watts:.2}\n"));
        recording.expect(json!({"gpu": 1, "metric": "power", "value": watts}));
    }
    let times: Vec<_> = recording.samples().iter().filter(|s| s["gpu"] == 1).map(|s| s["time_us"].as_i64()).collect();
    assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");

    let calls = sandbox.read("calls");
    let (pid, arguments) = calls.lines().nth(1).unwrap().split_once(' ').unwrap();
    assert_eq!(arguments, "--query-gpu=index,uuid,power.draw --format=csv,noheader,nounits -l 1");
    drop(recording);
    let is_running = || std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty());
    eventually("the child has gone", || (!is_running()).then_some(()));
}

#[test]
fn an_old_driver_loses_only_the_fields_that_it_rejects() {
    let sandbox = machine();
    set(&sandbox, "rejected", "memory.reserved\ntemperature.memory\n");
    set(&sandbox, "no-loop", "");
    let mut recording = Recording::start(&sandbox, "--metrics mem_temperature,fan,temperature");
    recording.expect(json!({"gpu": 0, "metric": "mem_temperature", "value": null, "status": "unsupported"}));
    recording.expect(json!({"gpu": 0, "metric": "fan", "value": null, "status": "unsupported"}));
    (0..3).for_each(|_| recording.expect(json!({"gpu": 1, "metric": "temperature", "value": 41})));
}

#[test]
fn a_process_that_has_gone_leaves_no_value() {
    for steering in ["nothing", "no-loop", "no-pmon"] {
        let sandbox = machine();
        set(&sandbox, steering, "");
        set(&sandbox, "processes", "1 4194000 80 512 my job\n");
        let mut recording = Recording::start(&sandbox, "");
        let sm_util = if steering == "no-pmon" { Value::Null } else { json!(80) };
        recording.expect(json!({"gpu": 1, "pid": 4194000, "command": "my job", "value": 512 << 20}));
        recording.expect(json!({"gpu": 1, "pid": 4194000, "metric": "sm_util", "value": sm_util}));
        set(&sandbox, "processes", "");
        recording.expect(json!({"pid": 4194000, "metric": "mem_used", "value": null, "status": "gone"}));
    }
}

#[test]
fn a_child_that_hangs_or_dies_is_replaced_and_its_values_are_withdrawn() {
    for (trouble, status) in [("hang", "timed_out"), ("die", "lost")] {
        let sandbox = machine();
        let mut recording = Recording::start(&sandbox, "--metrics power");
        recording.expect(json!({"gpu": 0, "value": 70.5}));
        set(&sandbox, trouble, "");
        recording.expect(json!({"gpu": 0, "value": null, "status": status}));
        set(&sandbox, "watts", "99.00\n");
        unset(&sandbox, trouble);
        recording.expect(json!({"gpu": 0, "value": 99}));
    }
}

#[test]
fn a_lost_gpu_does_not_stop_the_others() {
    let sandbox = machine();
    let mut recording = Recording::start(&sandbox, "--metrics power");
    recording.expect(json!({"gpu": 1, "value": 70.5}));
    set(&sandbox, "lost", "");
    recording.expect(json!({"gpu": 1, "value": null, "status": "lost"}));
    recording.expect(json!({"gpu": 0, "value": 70.5}));
    unset(&sandbox, "lost");
    recording.expect(json!({"gpu": 1, "value": 70.5}));
}

#[test]
fn a_stand_in_that_answers_only_what_prmon_asks_is_enough() {
    let sandbox = Sandbox::without_gpu();
    let script = r#"#!/bin/sh
        case "$*" in
            -L) echo 'GPU 0: Mock GPU (UUID: GPU-a)'; echo 'GPU 1: Mock GPU (UUID: GPU-b)' ;;
            --query-gpu=*) echo '1980, 1000, Mock GPU'; echo '1410, 2000, Mock GPU' ;;
            'pmon -s um -c 1') echo '1 4194000 G 50 50 - - - - 20 0 python3 ' ;;
            *) exit 1 ;;
        esac"#;
    sandbox.write_program("bin/nvidia-smi", script);
    let mut recording = Recording::start(&sandbox, "");
    recording.expect(json!({"gpu": 1, "metric": "max_sm_clock", "value": 1410}));
    recording.expect(json!({"gpu": 1, "pid": 4194000, "metric": "mem_used", "value": 20 << 20}));
}

#[test]
fn what_nvidia_smi_says_is_passed_on_when_it_has_no_gpu() {
    let finished = Sandbox::without_gpu().run("record --source smi --duration 1s");
    assert_eq!(finished.code, Some(1));
    assert!(finished.stderr.contains("nvidia-smi lists no GPU: No devices were found"), "{}", finished.stderr);
}

#[test]
fn a_faster_period_starts_a_faster_child() {
    Sandbox::enter("", || {
        std::fs::copy(fixture("smi/nvidia-smi"), "draft").unwrap();
        assert!(std::process::Command::new("install").args(["draft", "bin/nvidia-smi"]).status().unwrap().success());
        let mut config = gpulse::Config::default();
        config.source = gpulse::SourceKind::Smi;
        config.select_metrics("power").unwrap();
        let mut sampler = gpulse::Sampler::open(&config).unwrap();
        for (period_ms, flag) in [(1000, "-l 1"), (100, "-lms 100")] {
            sampler.set_period(0, gpulse::Metric::POWER, Some(std::time::Duration::from_millis(period_ms))).unwrap();
            sampler.poll(&mut |_: gpulse::Record<'_>| {});
            eventually(flag, || std::fs::read_to_string("calls").ok().filter(|calls| calls.contains(flag)));
        }
    });
}
