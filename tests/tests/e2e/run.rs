//! `gpulse run`: the job does not notice it, and is charged only with what is its own.

use std::io::Write;
use std::process::Stdio;

use gpulse_tests::{Finished, Running, Sandbox, eventually};
use serde_json::{Value, json};

const LOADED: &str = "gpus=2; gpu=0 util=90 power=350; gpu=0 process=@pids mem=1GiB";
/// Keeps a job running until the test lets it go.
pub(crate) const UNTIL_RELEASED: &str = "until [ -e release ]; do sleep 0.05; done";

fn json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.read(name)).unwrap()
}

pub(crate) fn pids(processes: &Value) -> Vec<u64> {
    let mut pids: Vec<_> =
        processes.as_array().unwrap().iter().map(|process| process["pid"].as_u64().unwrap()).collect();
    pids.sort_unstable();
    pids
}

#[test]
fn the_job_keeps_its_streams_and_its_exit_status() {
    let sandbox = Sandbox::with_nvml(LOADED);
    let mut running =
        Running::start(sandbox.job("run --json r.json", "tr a-z A-Z; echo oops >&2; exit 7").stdin(Stdio::piped()));
    running.child().stdin.take().unwrap().write_all(b"hello").unwrap();
    let done = running.finish();
    assert_eq!((done.code, &*done.stdout), (Some(7), "HELLO"));
    assert!(done.stderr.starts_with("oops\n") && done.stderr.contains("NVIDIA H100"), "{}", done.stderr);
    assert_eq!(json(&sandbox, "r.json")["job"]["exit_code"], 7);
}

#[test]
fn the_job_has_the_signals_descriptors_and_group_that_it_would_have_had() {
    let sandbox = Sandbox::with_nvml("");
    let look = "grep -E '^(Sig(Blk|Ign)|NSpgid)' /proc/self/status; ls /proc/self/fd";
    sandbox.write("look", look);
    let with = |wrapper| {
        let script = format!("exec env --ignore-signal=HUP,CHLD {wrapper} bash look");
        Finished::of(sandbox.command("sh").args(["-c", &script])).ok().stdout
    };
    assert_eq!(with("gpulse run --"), with(""));
}

#[test]
fn a_job_that_cannot_start_or_is_killed_exits_as_in_a_shell() {
    let sandbox = Sandbox::with_nvml("");
    sandbox.write("text", "not a program");
    let missing = sandbox.run("run -o a.gpulse -- no-such-program");
    assert!(missing.code == Some(127) && missing.stderr.contains("cannot run no-such-program"), "{missing:?}");
    assert!(!sandbox.path("a.gpulse").exists());
    assert_eq!(sandbox.run("run -- ./text").code, Some(126));
    assert_eq!(Finished::of(&mut sandbox.job("run", "kill -9 $$")).code, Some(137));
    assert_eq!(sandbox.run("run").code, Some(2));
    assert_eq!(sandbox.run("run --gpus 5 -- touch ran").code, Some(2));
    assert_eq!(sandbox.run("run -o same --json same -- touch ran").code, Some(2));
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn with_no_gpu_the_job_runs_after_one_warning_unless_one_is_required() {
    let sandbox = Sandbox::without_gpu();
    let refused = sandbox.run("run --require-gpu -o a.gpulse -- touch ran");
    assert!(refused.code == Some(1) && refused.stderr.contains("hint: "), "{refused:?}");
    assert!(!sandbox.path("ran").exists() && !sandbox.path("a.gpulse").exists());

    let done = sandbox.run("run --json r.json -- touch ran").ok();
    assert_eq!(done.stderr.matches("warning").count(), 1, "{}", done.stderr);
    let report = json(&sandbox, "r.json");
    assert!(sandbox.path("ran").exists());
    assert_eq!((&report["gpus"], &report["job"]["energy_j"]), (&json!([]), &Value::Null));
}

#[test]
fn a_recording_that_cannot_be_written_costs_one_warning_and_not_the_report() {
    let sandbox = Sandbox::with_nvml(LOADED);
    Finished::of(sandbox.command("mkfifo").arg("unread")).ok();
    for output in ["no/such/folder.gpulse", "/dev/full", "unread"] {
        let done = Finished::of(&mut sandbox.job(&format!("run -o {output} --force --json r.json"), "exit 3"));
        assert_eq!((done.code, done.stderr.matches("warning").count()), (Some(3), 1), "{}", done.stderr);
        assert_eq!(json(&sandbox, "r.json")["gpus"][0]["metrics"]["power"]["max"], 350.0);
    }
    let limited = "ulimit -f 0; exec gpulse run -o big.gpulse -- true";
    assert!(Finished::of(sandbox.command("sh").args(["-c", limited])).ok().stderr.contains("warning"));
}

#[test]
fn a_file_that_exists_is_kept_unless_forced() {
    let sandbox = Sandbox::with_nvml("");
    sandbox.write("a.gpulse", "precious");
    sandbox.write("a.json", "precious");
    let done = sandbox.run("run -o a.gpulse --json a.json -- true").ok();
    assert!(done.stderr.contains("a-1.gpulse") && done.stderr.contains("a-1.json"), "{}", done.stderr);
    assert_eq!([sandbox.read("a.gpulse"), sandbox.read("a.json")], ["precious"; 2]);
    assert!(sandbox.report("a-1.gpulse").is_some());

    sandbox.run("run -o a.gpulse --force -- true").ok();
    assert!(sandbox.report("a.gpulse").is_some());
}

#[test]
fn children_and_orphans_are_charged_and_a_neighbour_is_not() {
    let sandbox = Sandbox::with_nvml(LOADED);
    sandbox.write_program("bin/work", &format!("#!/bin/sh\necho $$ >> pids; echo $$ > $1; {UNTIL_RELEASED}\n"));
    // The neighbour becomes a child of gpulse too, by the `exec`.
    let script =
        "work neighbour & sleep 0.05; exec gpulse run -o a.gpulse -- sh -c '(setsid work orphan &); work child; true'";
    let running = Running::start(sandbox.command("sh").args(["-c", script]));
    eventually("all three are seen", || {
        let report = sandbox.report("a.gpulse")?;
        (report["processes"].as_array()?.len() + report["other_processes"].as_array()?.len() == 3).then_some(())
    });
    sandbox.write("release", "");
    running.finish().ok();

    let (report, pid) = (sandbox.report("a.gpulse").unwrap(), |name| sandbox.read(name).trim().parse::<u64>().unwrap());
    let mut own = [pid("orphan"), pid("child")];
    own.sort_unstable();
    assert_eq!((pids(&report["processes"]), pids(&report["other_processes"])), (own.into(), vec![pid("neighbour")]));
    assert_eq!((&report["job"]["gpus_used"], &report["job"]["peak_mem_used"]), (&json!(1), &json!(2_u64 << 30)));
}

#[test]
fn the_job_s_own_use_of_cpu_memory_and_io_is_recorded() {
    let sandbox = Sandbox::with_nvml(LOADED);
    let script = format!("echo $$ >> pids; yes > /dev/null & {UNTIL_RELEASED}; kill $!");
    let running = Running::start(&mut sandbox.job("run -o a.gpulse", &script));
    let reaches = |metric, least| sandbox.series("a.gpulse", 0, metric).iter().any(|&(_, value)| value >= least);
    eventually("the worker is seen", || {
        (reaches("job_saturated_workers", 1.0) && reaches("job_write", 1e6) && reaches("job_rss", 1e5)).then_some(())
    });
    sandbox.write("release", "");
    running.finish().ok();
    assert!(!reaches("job_main_cpu", 50.0) && !reaches("job_saturated", 2.0));
    assert!(sandbox.series("a.gpulse", 1, "job_cpu").is_empty());
}

#[test]
fn gpm_is_read_unasked_and_a_crash_in_it_costs_nothing_else() {
    let read_with = |script, metric| {
        let sandbox = Sandbox::with_nvml(script);
        let running = Running::start(&mut sandbox.job("run -o a.gpulse", UNTIL_RELEASED));
        eventually("there are two values", || (sandbox.series("a.gpulse", 0, metric).len() > 1).then_some(()));
        sandbox.write("release", "");
        running.finish().ok();
        sandbox.report("a.gpulse").unwrap()["gpus"][0].take()
    };
    assert_eq!(read_with("util=100 sm_activity=1", "sm_activity")["metrics"]["sm_activity"]["max"], 1);
    assert_eq!(read_with("call=GpmSampleGet fault=crash", "temperature")["status"], "ok");
}

#[test]
fn processes_that_a_container_hides_are_not_counted_as_none() {
    let sandbox = Sandbox::with_nvml("util=90 power=350; process=4999999 mem=1GiB");
    let done = sandbox.run("run --json r.json -- sleep 0.2").ok();
    assert!(done.stderr.contains("cannot attribute"), "{}", done.stderr);
    assert_eq!(json(&sandbox, "r.json")["job"]["peak_mem_used"], Value::Null);
}

#[test]
fn it_records_the_gpus_that_the_job_may_use() {
    let sandbox = Sandbox::with_nvml("gpus=4");
    let recorded = |flags: &str, visible| {
        Finished::of(
            sandbox.gpulse(&format!("run -f --json r.json {flags} -- true")).env("CUDA_VISIBLE_DEVICES", visible),
        )
        .ok();
        json(&sandbox, "r.json")["gpus"].as_array().unwrap().iter().map(|gpu| gpu["index"].clone()).collect::<Value>()
    };
    assert_eq!(recorded("", "3,1"), json!([1, 3]));
    assert_eq!(recorded("", "GPU-00000002"), json!([2]));
    assert_eq!(recorded("", ""), json!([]));
    assert_eq!(recorded("--gpus 0,GPU-00000003", "1"), json!([0, 3]));
}

#[test]
fn a_short_job_is_charged_without_its_lead_and_tail_and_its_recording_agrees() {
    let sandbox = Sandbox::with_nvml("util=90 power=300; process=@pids");
    Finished::of(
        &mut sandbox.job("run -o a.gpulse --json r.json --lead 400ms --tail 400ms", "echo $$ >> pids; sleep 0.2"),
    )
    .ok();
    let (live, replayed) = (json(&sandbox, "r.json"), sandbox.report("a.gpulse").unwrap());
    let number = |value: &Value| value.as_f64().unwrap();
    let wall_s = number(&live["job"]["wall_s"]);
    assert!(wall_s >= 0.2 && number(&live["duration_s"]) >= wall_s + 0.8, "{live}");
    assert!((number(&live["job"]["energy_j"]) / wall_s - 300.0).abs() < 3.0, "{live}");
    for key in ["start_us", "duration_s", "gpus", "job", "processes", "phases", "findings"] {
        assert_eq!(live[key], replayed[key], "{key}");
    }
}

#[test]
fn a_recording_whose_first_chunks_are_lost_still_names_its_job_and_its_gpus() {
    let sandbox = Sandbox::with_nvml("");
    sandbox.run("run -o a.gpulse --require-gpu -- sleep 1.1").ok();
    sandbox.write("tail.gpulse", &std::fs::read(sandbox.path("a.gpulse")).unwrap()[500..]);
    let report = sandbox.report("tail.gpulse").unwrap();
    assert_eq!((&report["job"]["command"], &report["job"]["exit_code"]), (&json!("sleep 1.1"), &json!(0)));
    assert_eq!(report["gpus"][0]["name"], "NVIDIA H100 80GB HBM3");
}

#[test]
fn each_task_of_a_scheduled_job_gets_its_own_file() {
    let sandbox = Sandbox::with_nvml("");
    Finished::of(sandbox.gpulse("run -o job-%j-%r.gpulse -- true").env("SLURM_JOB_ID", "77").env("SLURM_PROCID", "3"))
        .ok();
    let job = &sandbox.report("job-77-3.gpulse").unwrap()["job"];
    assert_eq!((&job["id"], &job["tasks"][0]["rank"], &job["tasks"][1]), (&json!("77"), &json!(3), &Value::Null));
    assert!(job["tasks"][0]["host"].is_string());
}

#[test]
fn a_reader_sees_the_end_when_the_job_closes_its_stdout() {
    let sandbox = Sandbox::with_nvml("");
    let mut running = Running::start(&mut sandbox.job("run", &format!("echo all; exec >&-; {UNTIL_RELEASED}")));
    let stdout = running.child().stdout.take().unwrap();
    let reader = std::thread::spawn(|| std::io::read_to_string(stdout).unwrap());
    gpulse_tests::eventually("the pipe has ended", || reader.is_finished().then_some(()));
    assert_eq!(reader.join().unwrap(), "all\n");
    sandbox.write("release", "");
    running.finish().ok();
    assert_eq!(sandbox.run("run --json /dev/stdout -- true").json()["schema"], 1);
}

#[test]
fn names_cannot_steer_the_terminal() {
    let sandbox = Sandbox::with_nvml("");
    let recorded = Finished::of(sandbox.gpulse("run -o a-%j.gpulse -- true").env("SLURM_JOB_ID", "\x1b[31m")).ok();
    assert!(recorded.stderr.contains("Recorded in a-?[31m.gpulse"), "{recorded:?}");
    assert!(sandbox.run("run -- no\x1b[31m").stderr.contains("cannot run no?[31m"));
}

#[test]
fn the_inner_launcher_gives_the_rank() {
    let sandbox = Sandbox::with_nvml("");
    for (variable, rank) in [("OMPI_COMM_WORLD_RANK", "1"), ("PMI_RANK", "2"), ("RANK", "3")] {
        Finished::of(sandbox.gpulse("run -o %r.gpulse -- true").env("SLURM_PROCID", "0").env(variable, rank)).ok();
        assert!(sandbox.path(&format!("{rank}.gpulse")).exists(), "{variable}");
    }
}

#[test]
fn force_never_overwrites_a_live_recording() {
    let sandbox = Sandbox::with_nvml("");
    let first = Running::start(&mut sandbox.job("run -f -o a.gpulse", &format!("touch started; {UNTIL_RELEASED}")));
    sandbox.wait_for("started");
    assert!(sandbox.run("run -f -o a.gpulse -- true").ok().stderr.contains("so writing a-1.gpulse"));
    let refused = sandbox.run("record -f -o a.gpulse --duration 1s");
    assert!(refused.code == Some(1) && refused.stderr.contains("another gpulse is writing"), "{refused:?}");
    sandbox.write("release", "");
    first.finish().ok();
    assert!(sandbox.report("a.gpulse").unwrap()["job"]["command"].to_string().contains("started"));
    sandbox.run("run -f -o a.gpulse -- true").ok();
    assert_eq!(sandbox.report("a.gpulse").unwrap()["job"]["command"], "true");
}

#[test]
fn only_a_job_that_was_given_gpus_is_told_to_ask_for_fewer() {
    let sandbox = Sandbox::with_nvml("gpus=2; gpu=0 process=@pids");
    let job = "echo $$ >pids; until gpulse export a.gpulse --format jsonl | grep -q '\"pid\"'; do sleep 0.1; done";
    let advises = |variables: &[(&str, &str)]| {
        let done = Finished::of(sandbox.job("run -f -o a.gpulse", job).envs(variables.iter().copied())).ok();
        done.stderr.contains("Ask for fewer GPUs")
    };
    assert!(!advises(&[]));
    assert!(advises(&[("CUDA_VISIBLE_DEVICES", "0,1")]));
}
