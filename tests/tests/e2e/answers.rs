//! The first finding for real PyTorch jobs whose fault is known, from their recordings on an H100.

use gpulse_tests::{Finished, Sandbox, fixture};
use serde_json::Value;

fn report(job: &str, flags: &str) -> Finished {
    Finished::of(Sandbox::without_gpu().gpulse(&format!("report {flags}")).arg(fixture(&format!("jobs/{job}.gpulse"))))
}

fn warnings(summary: &Value) -> Vec<&Value> {
    summary["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "note").collect()
}

#[test]
fn each_job_s_first_finding_names_its_fault() {
    for (job, kind, evidence) in [
        ("starved", "cpu_bound", "worker"),
        ("launches", "cpu_bound", "main"),
        ("checkpoints", "stalls", "checkpoint"),
        ("reading", "io_wait", "read"),
        ("asleep", "waiting", "%"),
        ("out_of_memory", "out_of_memory", "GiB"),
        ("one_sm", "sm_activity", "SM"),
    ] {
        let summary = report(job, "--json").json();
        let first = warnings(&summary)[0];
        assert_eq!(first["kind"], kind, "{job}: {:#}", summary["findings"]);
        assert!(first["text"].as_str().unwrap().contains(evidence) && first["advice"].is_string(), "{job}: {first}");
    }
}

#[test]
fn a_healthy_job_gets_no_warning() {
    assert_eq!(warnings(&report("healthy", "--json").json()), [] as [&Value; 0]);
}

#[test]
fn the_causes_of_idle_time_add_up_to_it() {
    for job in ["healthy", "starved", "checkpoints", "asleep"] {
        let summary = report(job, "--json").json();
        let idle = &summary["gpus"][0]["job"]["idle"];
        for figure in ["seconds", "energy_j"] {
            let parts = idle["causes"].as_array().unwrap().iter().map(|cause| cause[figure].as_f64().unwrap());
            assert!((parts.sum::<f64>() - idle[figure].as_f64().unwrap()).abs() < 0.01, "{job}: {idle:#}");
        }
    }
}

#[test]
fn a_report_fits_one_screen_and_verbose_has_the_rest() {
    let sandbox = Sandbox::without_gpu();
    let (brief, verbose) = (sandbox.run("demo").ok().stdout, sandbox.run("demo --verbose").ok().stdout);
    assert!(brief.lines().count() <= 32 && brief.contains("optimizer"), "{brief}");
    assert!(verbose.contains("Temperature") && !brief.contains("Temperature"), "{verbose}");
    for job in ["healthy", "starved", "checkpoints", "out_of_memory"] {
        let text = report(job, "").ok().stdout;
        assert!(text.lines().count() <= 32 && text.lines().all(|line| line.chars().count() <= 80), "{text}");
    }
}
