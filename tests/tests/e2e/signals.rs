//! Signals reach a job once, and still end in a whole recording.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;

use gpulse_tests::{Running, Sandbox, eventually};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use crate::run::UNTIL_RELEASED;

/// Notes each SIGINT and SIGTERM, and ends at SIGUSR1. Since gpulse passes signals on in order, any repeat comes first.
const COUNTER: &str = "trap 'echo INT >> got' INT; trap 'echo TERM >> got' TERM; trap 'sleep 0.1; done=1' USR1
    touch ready; while [ -z \"$done\" ]; do sleep 0.02; done; exit 5";

/// Sends the job a signal in some way, and returns which ones it got.
fn received(sandbox: &Sandbox, mut running: Running, send: impl FnOnce(Pid)) -> String {
    sandbox.wait_for("ready");
    let pid = running.pid();
    send(pid);
    sandbox.wait_for("got");
    // Signals that are pending together are taken lowest first, and SIGUSR1 is lower than SIGTERM.
    eventually("gpulse has taken the signal", || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero())).ok()?;
        status.lines().any(|line| line.starts_with("ShdPnd") && line.ends_with("0000")).then_some(())
    });
    running.signal(Signal::USR1);
    let done = running.finish();
    assert!(done.code == Some(5) && done.stderr.contains("NVIDIA H100"), "{done:?}");
    let report = sandbox.report("a.gpulse").unwrap();
    assert_eq!((&report["inputs"][0]["cut"], &report["gpus"][0]["status"]), (&false.into(), &"ok".into()));
    sandbox.read("got")
}

/// gpulse in a group of its own, with SIGINT at its default even if the tests were started in the background.
fn start(sandbox: &Sandbox, job: &str) -> Running {
    let mut command = sandbox.command("env");
    command.args(["--default-signal", "gpulse", "run", "-o", "a.gpulse", "--", "sh", "-c", job]);
    Running::start(command.process_group(0))
}

fn children_of(parent: Pid) -> Vec<(Pid, String)> {
    let child = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let (head, fields) = stat.rsplit_once(") ")?;
        let (pid, name) = head.split_once(" (")?;
        (fields.split(' ').nth(1)? == parent.as_raw_nonzero().to_string())
            .then(|| (pid.parse().ok().and_then(Pid::from_raw).unwrap(), name.to_owned()))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(child).collect()
}

#[test]
fn a_signal_to_gpulse_alone_is_passed_on() {
    let sandbox = Sandbox::with_nvml("");
    assert_eq!(received(&sandbox, start(&sandbox, COUNTER), |pid| kill_process(pid, Signal::TERM).unwrap()), "TERM\n");
}

#[test]
fn a_signal_to_the_group_arrives_once() {
    let sandbox = Sandbox::with_nvml("");
    assert_eq!(
        received(&sandbox, start(&sandbox, COUNTER), |pid| kill_process_group(pid, Signal::TERM).unwrap()),
        "TERM\n"
    );
}

#[test]
fn a_signal_to_each_process_arrives_once_and_spares_the_worker() {
    let sandbox = Sandbox::with_nvml("");
    let send = |pid| {
        children_of(pid)
            .iter()
            .map(|child| child.0)
            .chain([pid])
            .for_each(|pid| kill_process(pid, Signal::TERM).unwrap())
    };
    assert_eq!(received(&sandbox, start(&sandbox, COUNTER), send), "TERM\n");
}

#[test]
fn a_job_that_has_left_the_group_still_gets_the_groups_signal() {
    let sandbox = Sandbox::with_nvml("");
    sandbox.write("counter", COUNTER);
    let running = start(&sandbox, "exec setsid sh counter");
    assert_eq!(received(&sandbox, running, |pid| kill_process_group(pid, Signal::INT).unwrap()), "INT\n");
}

#[test]
fn ctrl_c_at_the_jobs_terminal_arrives_once() {
    let sandbox = Sandbox::with_nvml("");
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&keyboard).unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    let terminal = rustix::fs::open(ptsname(&keyboard, []).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
    let job = format!("[ -t 0 ] || exit 9; {COUNTER}");
    let mut command = sandbox.command("setsid");
    command
        .args(["--ctty", "env", "--default-signal", "gpulse", "run", "-o", "a.gpulse", "--", "sh", "-c", &job])
        .stdin(terminal);
    let mut keyboard = File::from(keyboard);
    assert_eq!(received(&sandbox, Running::start(&mut command), |_| keyboard.write_all(b"\x03").unwrap()), "INT\n");
}

#[test]
fn kill_9_leaves_a_readable_recording_a_running_job_and_no_worker() {
    let sandbox = Sandbox::with_nvml("gpus=2; power=300; gpu=1 if=trouble fault=hang");
    let mut running = start(&sandbox, &format!("exec >/dev/null 2>&1; {UNTIL_RELEASED}; touch finished"));
    let recorded =
        eventually("a second is on disk", || Some(sandbox.series("a.gpulse", 0, "power").len()).filter(|&n| n > 40));
    let helpers: Vec<_> = children_of(running.pid()).into_iter().filter(|(_, name)| name != "sh").collect();
    assert!(helpers.iter().any(|(_, name)| name == "gpulse-worker"), "{helpers:?}");
    sandbox.write("trouble", "");
    running.signal(Signal::KILL);
    running.finish();

    for (pid, name) in helpers {
        let stat = || std::fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero()));
        eventually(&format!("{name} has gone"), || (!stat().is_ok_and(|stat| !stat.contains(") Z "))).then_some(()));
    }
    assert!(sandbox.series("a.gpulse", 0, "power").len() >= recorded);
    assert_eq!(sandbox.report("a.gpulse").unwrap()["inputs"][0]["cut"], true);
    sandbox.write("release", "");
    sandbox.wait_for("finished");
}

#[test]
fn a_worker_that_is_killed_is_replaced() {
    let sandbox = Sandbox::with_nvml("");
    let mut running = start(&sandbox, UNTIL_RELEASED);
    let pid = running.pid();
    let worker = || children_of(pid).into_iter().find(|(_, name)| name == "gpulse-worker").map(|(pid, _)| pid);
    eventually("sampling has begun", || sandbox.series("a.gpulse", 0, "power").pop());
    let first = worker().unwrap();
    kill_process(first, Signal::KILL).unwrap();
    eventually("there is another", || worker().filter(|&pid| pid != first));
    let before = sandbox.series("a.gpulse", 0, "power").len();
    eventually("sampling goes on", || (sandbox.series("a.gpulse", 0, "power").len() > before + 60).then_some(()));
    sandbox.write("release", "");
    running.finish().ok();
}

#[test]
fn any_signal_that_the_job_handles_leaves_gpulse_to_report() {
    let sandbox = Sandbox::with_nvml("");
    for (signal, target) in [("RTMIN", "0"), ("RTMAX", "$PPID"), ("PWR", "0"), ("VTALRM", "$PPID"), ("SEGV", "0")] {
        let job = format!("trap 'exit 5' {signal}; kill -s {signal} {target}; while :; do sleep 0.02; done");
        let mut command = sandbox.gpulse("run -f -o a.gpulse -- bash -c");
        let done = Running::start(command.arg(job).process_group(0)).finish();
        assert!(done.code == Some(5) && done.stderr.contains("Recorded in"), "{signal}: {done:?}");
    }
}
