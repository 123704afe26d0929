//! `gpulse compare`, on runs whose figures are known.

use gpulse_core::{Event, EventKind, Job, JobEnd, Mark, Meaning, Metric, Record, Sample, Series};
use gpulse_tests::Sandbox;
use serde_json::json;

use crate::report::recording;

/// A job of 20 s at a steady power, with a phase of 10 s. It starts `after_s` into the day.
fn run(name: &str, after_s: i64, watts: i64) -> Vec<u8> {
    recording("node", after_s..after_s + 21, |sink, time, second| {
        match second - after_s {
            0 => {
                let mut job = Job::new(time, 7, "train");
                job.name = name;
                sink.record(Record::Job(job));
            }
            5 => sink.record(Record::Mark(Mark::begin(time, 7, 1, "forward"))),
            15 => sink.record(Record::Mark(Mark::end(time, 7, 1))),
            _ => {}
        }
        for (metric, value) in [(Metric::POWER, watts * 1000), (Metric::GPU_UTIL, 80_000)] {
            sink.sample(Sample::new(time, Series::new(0, metric, Meaning::Point), Ok(value)));
        }
        if second - after_s == 20 {
            sink.record(Record::Event(Event::new(time, None, EventKind::JobEnd(JobEnd::default()))));
        }
    })
}

fn runs() -> Sandbox {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("a.gpulse", run("batch-32", 0, 400));
    sandbox.write("b.gpulse", run("batch-64", 100, 440));
    sandbox.write("c.gpulse", run("", 200, 400));
    sandbox
}

#[test]
fn each_run_has_its_figures_and_their_change() {
    let comparison = runs().run("compare --json a.gpulse b.gpulse c.gpulse a.gpulse").json();
    let runs = comparison["runs"].as_array().unwrap();
    let column = |pointer| runs.iter().map(|run| run.pointer(pointer).cloned()).collect::<Vec<_>>();
    assert_eq!(json!(column("/name")), json!(["batch-32", "batch-64", "c.gpulse", "batch-32 #2"]));
    assert_eq!(json!(column("/energy_j")), json!([8000.0, 8800.0, 8000.0, 8000.0]));
    assert_eq!(json!(column("/change/energy/percent")), json!([null, 10.0, 0.0, 0.0]));
    assert_eq!(json!(column("/phases/0/change/energy/within_bounds")), json!([null, false, true, true]));
    assert_eq!(
        (&runs[1]["wall_s"], &runs[1]["mean_w"], &runs[1]["gpu_util"]),
        (&json!(20.0), &json!(440.0), &json!(80.0))
    );
    assert_eq!(runs[1]["peak_mem_used"], json!(null));
}

#[test]
fn the_text_has_a_table_for_the_runs_and_one_for_each_phase() {
    insta::assert_snapshot!(runs().run("compare a.gpulse b.gpulse c.gpulse").ok().stdout);
}

#[test]
fn a_gate_fails_if_a_condition_holds_and_never_passes_for_want_of_data() {
    let sandbox = runs();
    for (condition, status) in [
        ("energy>+5%", 3),
        ("energy>+15%", 0),
        ("energy<8.5kJ", 3),
        ("wall>90s", 0),
        ("gpu_util<60", 0),
        ("phase:forward:energy>+3%", 3),
        ("phase:backward:energy>+3%", 1),
        ("peak_mem>70GiB", 1),
        ("energy>5%", 2),
    ] {
        let finished = sandbox.run(&format!("compare a.gpulse b.gpulse --fail-if {condition}"));
        assert_eq!(finished.code, Some(status), "{condition}: {finished:?}");
    }
    let failed = sandbox.run("compare a.gpulse b.gpulse --json --fail-if energy>+5%");
    let failure = &serde_json::from_str::<serde_json::Value>(&failed.stdout).unwrap()["failures"][0];
    assert_eq!(
        json!([failure["run"], failure["condition"], failure["value"]]),
        json!(["batch-64", "energy>+5%", 10.0])
    );
    assert!(failed.stderr.contains("energy>+5% holds for batch-64: it is +10%"), "{failed:?}");
}

#[test]
fn a_recording_that_is_cut_short_does_not_pass_a_gate() {
    let sandbox = runs();
    let whole = run("killed", 300, 440);
    sandbox.write("cut.gpulse", &whole[..whole.len() / 2]);
    let finished = sandbox.run("compare a.gpulse cut.gpulse --fail-if energy>+5%");
    assert!(finished.code == Some(1) && finished.stdout.contains("killed: The recording is cut short"), "{finished:?}");
}

#[test]
fn it_takes_2_to_200_runs() {
    let sandbox = runs();
    let status = |count| sandbox.run(&format!("compare {}", "a.gpulse ".repeat(count))).code;
    assert_eq!([1, 200, 201].map(status), [Some(2), Some(0), Some(2)]);
}

#[test]
fn a_report_of_separate_runs_points_to_it() {
    let sandbox = runs();
    assert!(sandbox.run("report a.gpulse b.gpulse").ok().stdout.contains("gpulse compare"));
    assert!(!sandbox.run("report a.gpulse").ok().stdout.contains("gpulse compare"));
}
