//! The driver may hang or crash. The job ends, the other GPUs' record goes on, and the report names the fault.

use gpulse_tests::{Finished, Running, Sandbox, eventually};
use serde_json::Value;

use crate::run::UNTIL_RELEASED;

fn statuses(sandbox: &Sandbox) -> Option<Vec<String>> {
    let report = sandbox.report("a.gpulse")?;
    report["gpus"].as_array()?.iter().map(|gpu| Some(gpu["status"].as_str()?.to_owned())).collect()
}

/// Three GPUs under a job, of which the middle one has failed in this way. Each power sample bears its number.
fn failed_in_mid_job(fault: &str, status: &str) -> (Sandbox, Running) {
    let sandbox = Sandbox::with_nvml(&format!("gpus=3; power=300 serial=1; gpu=1 if=trouble fault={fault}"));
    let running = Running::start(&mut sandbox.job("run -o a.gpulse", UNTIL_RELEASED));
    eventually("sampling has begun", || sandbox.series("a.gpulse", 1, "power").pop());
    sandbox.write("trouble", "");
    eventually("the fault is recorded", || statuses(&sandbox).filter(|all| *all == ["ok", status, "ok"]));
    (sandbox, running)
}

fn the_others_go_on(fault: &str, status: &str) {
    let (sandbox, running) = failed_in_mid_job(fault, status);
    let power = |gpu| sandbox.series("a.gpulse", gpu, "power");
    let (last_us, _) = power(1).pop().unwrap();
    eventually("the others go on", || power(2).pop().filter(|&(time_us, _)| time_us > last_us + 3_000_000));
    sandbox.write("release", "");
    let done = running.finish().ok();

    assert!(done.stderr.contains("GPU 1") && done.stderr.contains(status), "{}", done.stderr);
    assert_eq!(power(1).pop().unwrap().0, last_us);
    for gpu in [0, 2] {
        assert!(power(gpu).is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1), "a sample of GPU {gpu} is there twice");
    }
}

#[test]
fn when_one_gpu_hangs_the_others_go_on() {
    the_others_go_on("hang", "hung");
}

#[test]
fn when_one_gpu_crashes_the_library_the_others_go_on() {
    the_others_go_on("crash", "crashed");
}

#[test]
fn when_one_gpu_is_lost_the_others_go_on() {
    the_others_go_on("lost", "lost");
}

#[test]
fn power_that_the_driver_overwrote_during_a_slow_restart_is_counted() {
    let sandbox = Sandbox::with_nvml("gpus=2; gpu=1 if=trouble fault=crash; call=Init if=trouble delay=3s");
    let running = Running::start(&mut sandbox.job("run -o a.gpulse", UNTIL_RELEASED));
    eventually("sampling has begun", || sandbox.series("a.gpulse", 0, "power").pop());
    sandbox.write("trouble", "");
    eventually("the loss is counted", || {
        sandbox.report("a.gpulse").filter(|report| report["dropped"].as_u64() > Some(20))
    });
    sandbox.write("release", "");
    running.finish().ok();
}

#[test]
fn a_gpu_that_hung_is_taken_up_again_when_it_answers() {
    let (sandbox, running) = failed_in_mid_job("hang", "hung");
    let before = sandbox.series("a.gpulse", 1, "power").len();
    std::fs::remove_file(sandbox.path("trouble")).unwrap();
    eventually("it is sampled again", || (sandbox.series("a.gpulse", 1, "power").len() > before + 50).then_some(()));
    sandbox.write("release", "");
    running.finish().ok();
    let events = sandbox.report("a.gpulse").unwrap()["events"].to_string();
    assert!(events.contains("hung") && events.contains("recovered"), "{events}");
}

#[test]
fn a_hang_in_the_last_read_still_leaves_the_others_whole() {
    let sandbox = Sandbox::with_nvml("gpus=2; gpu=0 if=trouble fault=hang");
    Finished::of(&mut sandbox.job("run -o a.gpulse --require-gpu", "sleep 0.3; touch trouble")).ok();
    assert_eq!(statuses(&sandbox).unwrap(), ["hung", "ok"]);
    let job = &sandbox.report("a.gpulse").unwrap()["job"];
    assert!(sandbox.series("a.gpulse", 1, "power").pop().unwrap().0 > job["start_us"].as_i64().unwrap() + 300_000);
}

#[test]
fn a_gpu_that_crashes_the_library_from_the_start_is_listed_and_left_out() {
    let sandbox = Sandbox::with_nvml("gpus=2; gpu=0 fault=crash");
    sandbox.run("run -o a.gpulse --require-gpu -- true").ok();
    assert_eq!(statuses(&sandbox).unwrap(), ["crashed", "ok"]);
    let list = sandbox.run("list --json").json();
    assert_eq!([&list["gpus"][0]["status"], &list["gpus"][1]["status"]], ["lost", "ok"]);
}

#[test]
fn a_driver_that_never_starts_does_not_keep_the_job_from_running() {
    for (fault, words) in [("hang", "does not answer"), ("crash", "crashed")] {
        let sandbox = Sandbox::with_nvml(&format!("call=Init fault={fault}"));
        let done = Finished::of(&mut sandbox.job("run", "exit 4"));
        assert!(done.code == Some(4) && done.stderr.contains(words), "{done:?}");
    }
}

#[test]
fn a_driver_that_is_slow_to_start_joins_the_job() {
    let sandbox = Sandbox::with_nvml("call=Init unless=started fault=hang");
    let running = Running::start(&mut sandbox.job("run -o a.gpulse", &format!("touch started; {UNTIL_RELEASED}")));
    eventually("sampling has begun", || sandbox.series("a.gpulse", 0, "power").pop());
    sandbox.write("release", "");
    assert!(!running.finish().ok().stderr.contains("warning"));
    let report = sandbox.report("a.gpulse").unwrap();
    assert_eq!((&report["gpus"][0]["status"], &report["job"]["tasks"][1]), (&"ok".into(), &Value::Null));
}

#[test]
fn the_stubs_banner_reaches_nobodys_output() {
    let done = Sandbox::with_nvml("stub=1").run("run --source nvml -- echo mine").ok();
    assert_eq!(done.stdout, "mine\n");
}
