//! NVIDIA hardware of each kind, and NVML's known failures, through the binary.

use gpulse_tests::{Finished, Running, Sandbox, eventually, fake_nvml};
use rustix::process::Signal;
use serde_json::{Value, json};

const MIB: i64 = 1 << 20;

/// `gpulse record`, going on in the background.
struct Recording {
    recorder: Running,
    sandbox: Sandbox,
}

impl Recording {
    fn start(script: &str, flags: &str) -> Self {
        Self::within(Sandbox::with_nvml(script), flags)
    }

    fn within(sandbox: Sandbox, flags: &str) -> Self {
        Self { recorder: Running::start(&mut sandbox.gpulse(&format!("record --source nvml -o r {flags}"))), sandbox }
    }

    /// Waits until the report on what has been written so far satisfies `holds`.
    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || serde_json::from_str(&self.sandbox.run("report r --json").stdout).ok().filter(&holds))
    }

    /// Waits until a GPU has this many more values of a metric.
    #[track_caller]
    fn await_more(&self, gpu: usize, metric: &str, more: u64) -> &Self {
        let before = count(&self.until("it has begun", |report| report["gpus"][gpu].is_object()), gpu, metric);
        self.until(&format!("GPU {gpu} has more of {metric}"), |report| count(report, gpu, metric) >= before + more);
        self
    }

    /// Ends it, and gives its report and its samples.
    fn finish(mut self) -> (Value, Vec<Value>) {
        self.recorder.signal(Signal::INT);
        self.recorder.finish().ok();
        (self.sandbox.run("report r --json").json(), self.sandbox.run("export r --format jsonl").json_lines())
    }
}

fn count(report: &Value, gpu: usize, metric: &str) -> u64 {
    report["gpus"][gpu]["metrics"][metric]["count"].as_u64().unwrap_or(0)
}

fn has_event(report: &Value, kind: &str) -> bool {
    report["events"].as_array().unwrap().iter().any(|event| event["kind"] == kind)
}

/// The report on a recording that ends once GPU `last` has half a second of power.
fn glance(script: &str, last: usize) -> Value {
    let recording = Recording::start(script, "");
    recording.await_more(last, "power", 25);
    recording.finish().0
}

/// One GPU's values of a metric, with their times.
fn series(samples: &[Value], gpu: u16, metric: &str) -> Vec<(i64, f64)> {
    let own = samples.iter().filter(|one| one["gpu"] == gpu && one["metric"] == metric && one["pid"].is_null());
    own.filter_map(|one| Some((one["time_us"].as_i64()?, one["value"].as_f64()?))).collect()
}

#[test]
fn every_buffered_power_sample_is_recorded_once() {
    let recording = Recording::start("serial=1 util=40", "");
    recording.await_more(0, "power", 150);
    let (report, samples) = recording.finish();
    let power = series(&samples, 0, "power");
    let steps: Vec<i64> = power.windows(2).map(|pair| ((pair[1].1 - pair[0].1) * 1000.0).round() as i64).collect();
    assert!(steps.iter().all(|&step| step >= 1), "{steps:?}");
    // Only a machine so loaded that the recorder stalls for seconds loses any.
    let is_stalled = report["dropped"] != 0 || report["missed_ticks"] != 0 || has_event(&report, "hung");
    assert!(is_stalled || steps.iter().all(|&step| step == 1), "{steps:?}");
    let util = series(&samples, 0, "gpu_util");
    assert!(util.len() >= 10 && util.iter().all(|&(_, percent)| percent == 40.0), "{util:?}");
}

#[test]
fn a_gpu_whose_buffers_are_missing_or_stay_empty_is_polled_each_second() {
    let script = "gpus=2 util=40 power=90; gpu=0 buffers=none; gpu=1 buffers=0";
    let recording = Recording::start(script, "--metrics gpu_util,power");
    recording.await_more(1, "gpu_util", 3);
    let (report, _) = recording.finish();
    assert!(count(&report, 1, "gpu_util") + 1 >= count(&report, 0, "gpu_util"), "{report}");
    for gpu in report["gpus"].as_array().unwrap() {
        assert_eq!((&gpu["metrics"]["gpu_util"]["max"], &gpu["metrics"]["power"]["max"]), (&json!(40), &json!(90)));
        assert!(gpu["energy_j"].as_f64() > Some(90.0), "{gpu}");
    }
}

#[test]
fn a_library_that_cannot_start_is_explained_and_keeps_off_stdout() {
    for (script, cause, remedy) in [
        ("stub=1", "stub", "LD_LIBRARY_PATH"),
        ("call=Init error=18", "kernel module", "reboot"),
        ("call=Init error=999", "unknown error", "container"),
        ("call=Init error=15", "cannot be reached", "dmesg"),
    ] {
        let Finished { code, stdout, stderr } = Sandbox::with_nvml(script).run("record --source nvml --format jsonl");
        assert_eq!((code, &*stdout), (Some(1), ""), "{script}");
        assert!(stderr.contains(cause) && stderr.contains(remedy) && !stderr.contains("!!!"), "{stderr}");
    }
}

#[test]
fn a_gpu_that_is_dead_from_the_start_leaves_the_other_its_index() {
    for code in [15, 999] {
        let report = glance(&format!("gpus=2; gpu=0 error={code}"), 1);
        let gpus = report["gpus"].as_array().unwrap().iter();
        let statuses: Vec<Value> = gpus.map(|gpu| json!([gpu["index"], gpu["status"]])).collect();
        assert_eq!(statuses, [json!([0, "lost"]), json!([1, "ok"])]);
        assert!(report["gpus"][0]["energy_j"].is_null() && count(&report, 1, "power") > 0, "{report}");
    }
}

#[test]
fn a_gpu_that_dies_is_named_with_its_xid_and_the_other_goes_on() {
    for code in [15, 999] {
        let recording = Recording::start(&format!("gpus=2; gpu=0 if=dead error={code} xid=79"), "");
        recording.await_more(0, "power", 1).sandbox.write("dead", "");
        recording.until("it is lost", |report| has_event(report, "lost"));
        recording.await_more(1, "power", 60);
        let text = recording.sandbox.run("report r").ok().stdout;
        assert!(text.contains("Xid 79") && text.contains("fallen off the bus"), "{text}");
        let (report, _) = recording.finish();
        assert_eq!([&report["gpus"][0]["status"], &report["gpus"][1]["status"]], ["lost", "ok"]);
    }
}

#[test]
fn a_gpu_returns_under_its_own_index_and_its_counters_carry_on() {
    for trouble in ["gpu=1 if=gone unless=back fault=lost; gpu=1 if=back reset=1", "if=gone reload=1"] {
        let script = format!("gpus=2; gpu=1 power=200 energy=5000000; if=gone reversed=1; {trouble}");
        let recording = Recording::start(&script, "--metrics power,energy@1s");
        recording.await_more(1, "energy", 1).sandbox.write("gone", "");
        recording.until("it is lost", |report| has_event(report, "lost"));
        recording.sandbox.write("back", "");
        recording.until("it is back", |report| has_event(report, "recovered") && report["gpus"][1]["status"] == "ok");
        recording.await_more(1, "energy", 2);
        let (report, samples) = recording.finish();
        let (gpu, power) = (&report["gpus"][1], series(&samples, 1, "power"));
        assert_eq!(gpu["uuid"], "GPU-00000001-0000-4000-8000-000000000000");
        assert!(power.is_sorted_by(|a, b| a.0 < b.0) && power.iter().all(|&(_, watts)| watts == 200.0), "{power:?}");
        let at_most_j = 200.0 * (report["duration_s"].as_f64().unwrap() + 1.0);
        for joules in [&gpu["energy_j"], &gpu["metrics"]["energy"]["increase"]] {
            assert!((100.0..at_most_j).contains(&joules.as_f64().unwrap()), "{gpu}");
        }
    }
}

#[test]
fn mig_instances_are_listed_and_energy_counts_once() {
    let report = glance("mig=2; process=4242 instance=1 mem=20MiB", 0);
    let [parent] = &report["gpus"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(parent["metrics"]["gpu_util"]["status"], "partitioned");
    assert!(parent["energy_j"].is_number() && report["energy_j"] == parent["energy_j"], "{report}");
    let instance = &parent["partitions"][1];
    assert_eq!(instance["uuid"], "MIG-00000000-0001-4000-8000-000000000000");
    assert_eq!((&instance["metrics"]["mem_used"]["max"], &instance["energy_j"]), (&json!(20 * MIB), &Value::Null));
    let [process] = &report["processes"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!([&process["gpu"], &process["pid"]], [101, 4242]);
}

#[test]
fn the_cpu_of_a_gh200_stays_out_of_the_gpus_energy() {
    let report = glance("model=gh200; power=100 module_power=1000", 0);
    let (gpu, seconds) = (&report["gpus"][0], report["duration_s"].as_f64().unwrap());
    assert!(gpu["energy_j"].as_f64().unwrap() <= 100.0 * seconds + 1e-6, "{gpu}");
    assert!(gpu["energy"]["module_j"].as_f64() > Some(100.0) && gpu["energy"]["counter_j"].is_null(), "{gpu}");
}

#[test]
fn a_counter_that_disagrees_with_power_is_shown_beside_it() {
    let recording = Recording::start("power=100 counter_gain=0.5", "");
    recording.await_more(0, "power", 100);
    let (report, _) = recording.finish();
    let energy = &report["gpus"][0]["energy"];
    let ratio = energy["counter_j"].as_f64().unwrap() / energy["integrated_j"].as_f64().unwrap();
    assert!((0.4..0.6).contains(&ratio), "{energy}");
}

#[test]
fn what_a_gpu_lacks_is_absent_and_never_0() {
    let report = glance("gpus=4; gpu=0 model=gb10; gpu=1 model=vgpu; gpu=2 model=orin; gpu=3 model=pascal", 3);
    let gpus = &report["gpus"];
    for (gpu, lacks) in [(0, "mem_used"), (1, "power"), (2, "gpu_util"), (3, "energy")] {
        let stats = &gpus[gpu]["metrics"][lacks];
        assert_eq!((&stats["max"], &stats["status"]), (&Value::Null, &json!("unsupported")), "{lacks}");
    }
    assert_eq!([0, 1, 2, 3].map(|gpu| gpus[gpu]["energy_j"].is_number()), [true, false, false, true]);
}

#[test]
fn wsl2_has_a_readable_name_and_no_absurd_memory() {
    let report = glance("model=wsl2; process=4242 mem=none", 0);
    assert!(report["gpus"][0]["name"].as_str().unwrap().ends_with("RTX 4090"));
    let process = &report["processes"][0];
    assert_eq!((&process["pid"], &process["metrics"]["mem_used"]["max"]), (&json!(4242), &Value::Null));
}

#[test]
fn each_process_has_its_own_figures_whatever_the_drivers_quirk() {
    let quirks = "gpus=3 util=60; gpu=0 garbage=1; gpu=1 wide_v3=1; gpu=2 zero_util=1";
    let script = format!("{quirks}; process=4242 util=0 mem=1MiB; process=4243 mem=2MiB");
    let recording = Recording::start(&script, "");
    let figures = |report: &Value| -> Vec<Value> {
        let of = |one: &Value| json!([one["pid"], one["metrics"]["mem_used"]["max"], one["metrics"]["sm_util"]["max"]]);
        let mut all: Vec<Value> = report["processes"].as_array().unwrap().iter().map(of).collect();
        all.sort_by_key(Value::to_string);
        all
    };
    let expected = [vec![json!([4242, MIB, 0]); 3], vec![json!([4243, 2 * MIB, 60]); 3]].concat();
    recording.until("each has its figures", |report| figures(report) == expected);
}

#[test]
fn a_job_whose_pids_the_driver_hides_is_not_called_idle() {
    let sandbox = Sandbox::with_nvml("util=90 host_pids=1; process=@pids");
    let job = "echo $$ >pids; until gpulse export r --format jsonl | grep -q unattributable; do sleep 0.3; done";
    let run = Finished::of(sandbox.gpulse("run -o r --json j -- timeout 90 sh -c").arg(job)).ok();
    let report: Value = serde_json::from_str(&sandbox.read("j")).unwrap();
    assert_eq!(report["job"]["mean_sm_util"], Value::Null, "{report}");
    assert!(run.stderr.to_lowercase().contains("cannot attribute"), "{}", run.stderr);
}

#[test]
fn gpm_shows_what_a_busy_gpu_really_did() {
    let recording = Recording::start("util=98 sm_activity=12", "--metrics gpu_util,sm_activity,tensor_activity");
    recording.await_more(0, "sm_activity", 2);
    let (report, _) = recording.finish();
    let findings = report["findings"].to_string();
    assert!(["98%", "12% of the SMs", "no tensor cores"].iter().all(|part| findings.contains(part)), "{findings}");
}

#[test]
fn a_library_with_few_symbols_gives_what_it_has() {
    let kept = ["Init_v2", "GetCount_v2", "ByIndex_v2", "PowerUsage", "UtilizationRates"];
    let mut library = std::fs::read(fake_nvml()).unwrap();
    for name in library.split_mut(|&byte| byte == 0).filter(|name| name.starts_with(b"nvml")) {
        if !kept.iter().any(|end| name.ends_with(end.as_bytes())) {
            name[0] = b'X';
        }
    }
    let sandbox = Sandbox::with_nvml("util=40");
    std::fs::remove_file(sandbox.path("lib/libnvidia-ml.so.1")).unwrap();
    sandbox.write("lib/libnvidia-ml.so.1", library);
    let recording = Recording::within(sandbox, "");
    recording.await_more(0, "power", 1);
    let (report, _) = recording.finish();
    let metrics = &report["gpus"][0]["metrics"];
    assert_eq!([&metrics["power"]["max"], &metrics["gpu_util"]["max"]], [70, 40]);
    assert_eq!(metrics["temperature"]["status"], "unsupported");
}

#[test]
fn a_lone_process_is_asked_about_seldom_and_a_neighbour_at_once() {
    use gpulse::{Config, Metric, Record};
    use gpulse_core::SECOND;

    let script = "util=80; until=118500ms process=7 util=60; from=60500ms until=65500ms process=8 util=20";
    Sandbox::enter(script, || {
        let mut scripted = gpulse_tests::Scripted::open(Config::default());
        let (start, mut seen) = (scripted.now(), Vec::new());
        scripted.run(125 * SECOND, &mut |record: Record<'_>| {
            if let Record::Sample(sample) = record
                && let (Metric::PROCESS_SM_UTIL, Some(pid), Ok(value)) =
                    (sample.series.metric, sample.series.pid, sample.value)
            {
                seen.push((pid, (sample.time.unwrap().since(start) + SECOND / 2) / SECOND, value / 1000));
            }
        });
        let seconds = |wanted| Vec::from_iter(seen.iter().filter(|(pid, ..)| *pid == wanted).map(|&(_, at, _)| at));
        let alone = [0, 2, 4, 6, 10, 16, 24, 34, 44, 54];
        let again = [61, 62, 64, 66, 68, 70, 72, 76, 82, 90, 100, 110, 119];
        assert_eq!(seconds(7), [&alone[..], &again].concat());
        assert_eq!(seconds(8), [61, 62, 64]);
        assert!(seen.iter().all(|&(pid, at, percent)| pid == 8 || at == 119 || percent == 60), "{seen:?}");
    });
}
