//! Phase energy through the commands, on real traces and on the fake GPU.

use std::path::PathBuf;

use gpulse_tests::{Finished, Sandbox, fixture};
use serde_json::Value;

fn trace_file(case: &str, name: &str) -> PathBuf {
    let plain = fixture(&format!("power/{case}/{name}"));
    if plain.exists() { plain } else { fixture(&format!("power/{case}/{name}.gz")) }
}

/// Runs a command on a real trace with its marks.
fn on_trace(sandbox: &Sandbox, case: &str, arguments: &str) -> Finished {
    let mut command = sandbox.gpulse(arguments);
    Finished::of(command.arg(trace_file(case, "power.csv")).arg("--phases").arg(trace_file(case, "phases.csv")))
}

fn phases(report: &Value) -> impl Iterator<Item = &Value> {
    report["phases"].as_array().unwrap().iter()
}

fn figure(value: &Value, key: &str) -> f64 {
    value[key].as_f64().unwrap_or_else(|| panic!("no {key} in {value}"))
}

/// Each name's error and bound, as shares of its time at the steady watts of its workload.
fn scores(case: &str, report: &Value) -> Vec<(String, f64, f64)> {
    let watts: Value = serde_json::from_slice(&std::fs::read(trace_file(case, "reference.json")).unwrap()).unwrap();
    let score = |phase: &Value| {
        let name = phase["name"].as_str().unwrap();
        let truth_j = watts[name].as_f64()? * figure(phase, "seconds");
        let error = (figure(phase, "energy_j") / truth_j - 1.0).abs();
        Some((name.to_owned(), error, figure(phase, "energy_error_j") / truth_j))
    };
    phases(report).filter_map(score).collect()
}

#[test]
fn real_traces_come_within_a_few_percent_and_add_up() {
    let sandbox = Sandbox::without_gpu();
    let folders = std::fs::read_dir(fixture("power")).unwrap().map(|entry| entry.unwrap().path());
    let mut held = Vec::new();
    for case in folders.filter(|path| path.is_dir()).map(|path| path.file_name().unwrap().display().to_string()) {
        let report = on_trace(&sandbox, &case, "report --json").json();
        let scores = scores(&case, &report);
        let working: Vec<_> = scores.iter().filter(|(name, ..)| name != "idle").map(|score| score.1).collect();
        // A fixed loop of phases this short shows the sensor nearly the same mixture in every sample.
        let limit = if case == "h100-loop-2ms" { 0.08 } else { 0.035 };
        assert!(working.iter().sum::<f64>() < limit * working.len() as f64, "{case}: {scores:?}");
        held.extend(scores.iter().map(|(_, error, bound)| error <= bound));

        // The fit moves late stamps back to the sensor's grid. The GPU's own energy takes them as they are.
        let sum_j: f64 = phases(&report).map(|phase| figure(phase, "energy_j")).sum();
        assert!((sum_j / figure(&report["gpus"][0], "energy_j") - 1.0).abs() < 0.006, "{case}: {sum_j}");
    }
    assert!(held.len() > 50 && 10 * held.iter().filter(|&&holds| holds).count() >= 9 * held.len(), "{held:?}");
}

#[test]
fn unmarked_time_between_real_phases_is_fitted_too() {
    let (sandbox, case) = (Sandbox::without_gpu(), "h100-loop-20ms");
    let marks = std::fs::read_to_string(trace_file(case, "phases.csv")).unwrap();
    sandbox.write("marks.csv", marks.lines().filter(|line| !line.starts_with("idle")).collect::<Vec<_>>().join("\n"));
    let report =
        Finished::of(sandbox.gpulse("report --json --phases marks.csv").arg(trace_file(case, "power.csv"))).json();
    let scores = scores(case, &report);
    assert!(scores.len() == 3 && scores.iter().all(|(_, error, bound)| *error < 0.03 && *bound < 0.08), "{scores:?}");
}

#[test]
fn names_that_cannot_be_told_apart_are_pointed_out() {
    let text = on_trace(&Sandbox::without_gpu(), "h100-loop-2ms", "report --verbose").ok().stdout;
    assert!(text.contains("Wide bounds: the samples cannot tell") && text.contains("fitted"), "{text}");
}

#[test]
fn occurrences_add_up_to_their_names() {
    let sandbox = Sandbox::without_gpu();
    for case in ["h100-loop-20ms", "h200-random-100ms"] {
        let rows = on_trace(&sandbox, case, "export --format phases").ok().stdout;
        for phase in phases(&on_trace(&sandbox, case, "report --json").json()).filter(|it| it["name"] != "(unmarked)") {
            let own = rows.lines().map(|row| row.split(',').collect::<Vec<_>>()).filter(|row| phase["name"] == row[0]);
            let energies: Vec<f64> = own.map(|row| row[3].parse().unwrap()).collect();
            assert_eq!(phase["count"], energies.len());
            assert!((energies.iter().sum::<f64>() / figure(phase, "energy_j") - 1.0).abs() < 0.01, "{case}: {phase}");
        }
    }
}

#[test]
fn a_real_trace_is_merged_into_a_profile() {
    let sandbox = Sandbox::without_gpu();
    sandbox
        .write("torch.json", r#"{"traceEvents":[{"ph":"X","name":"gemm"}],"baseTimeNanoseconds":1798000000000000000}"#);
    let trace = on_trace(&sandbox, "h100-loop-20ms", "export --format trace --merge torch.json").json();
    let count =
        |kind: &str| trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == kind).count();
    assert_eq!((count("X"), count("C")), (1 + 399, 413));
}

#[test]
fn a_wrong_file_of_phases_is_named_with_its_line() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("marks.csv", "name,start_us,end_us\nwork,9,5\n");
    let failed =
        Finished::of(sandbox.gpulse("report --phases marks.csv").arg(trace_file("h100-loop-20ms", "power.csv")));
    assert_eq!(failed.code, Some(1));
    assert!(["marks.csv", "line 2", "hint:"].iter().all(|it| failed.stderr.contains(it)), "{}", failed.stderr);
}

#[test]
fn a_live_report_and_its_replay_agree_and_cover_the_whole_job() {
    let sandbox = Sandbox::with_nvml("util=90 power=300");
    sandbox.write_program("bin/job", "#!/bin/sh\ngpulse mark begin work\nsleep 0.5\ngpulse mark end work\n");
    sandbox.run("run -o job.gpulse --json live.json -- job").ok();
    let live: Value = serde_json::from_str(&sandbox.read("live.json")).unwrap();
    assert_eq!(live["phases"], sandbox.run("report --json job.gpulse").json()["phases"]);

    let work = &live["phases"][0];
    assert!((figure(work, "mean_w") - 300.0).abs() < 3.0, "{work}");
    let seconds: f64 = phases(&live).map(|phase| figure(phase, "seconds")).sum();
    assert!(seconds <= figure(&live["job"], "wall_s") + 1e-5, "{live}");
}

#[test]
fn a_real_model_s_phases_are_near_the_reference() {
    let report = Finished::of(Sandbox::without_gpu().gpulse("report --json").arg(fixture("jobs/t5.gpulse"))).json();
    for (name, reference_j, limit) in [("forward", 31.07, 0.04), ("backward", 40.02, 0.04), ("optimizer", 3.21, 0.1)] {
        let phase = phases(&report).find(|phase| phase["name"] == name).unwrap();
        assert!((figure(phase, "energy_each_j") / reference_j - 1.0).abs() < limit, "{phase}");
    }
}
