//! `list`, `demo`, and the help.

use gpulse_core::Metric;
use gpulse_tests::{Sandbox, root};

#[test]
fn list_says_what_each_gpu_has_and_why_not() {
    let sandbox = Sandbox::with_nvml("gpus=2; gpu=1 fan=30");
    insta::assert_snapshot!(sandbox.run("list").ok().stdout);

    let list = sandbox.run("list --json").json();
    assert_eq!([&list["source"], &list["gpus"][0]["missing"][0]["metric"]], ["nvml", "fan"]);
    assert!(list["gpus"][1]["metrics"].as_array().unwrap().contains(&"fan".into()));
}

#[test]
fn list_with_no_gpu_gives_the_cause_and_a_remedy() {
    let done = Sandbox::without_gpu().run("list");
    assert!(
        done.code == Some(1) && done.stderr.contains("libnvidia-ml.so.1") && done.stderr.contains("hint: "),
        "{done:?}"
    );
}

#[test]
fn demo_needs_no_gpu_and_says_that_it_is_a_replay() {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("gpulse-demo.html", "precious");
    for _ in 0..2 {
        let done = sandbox.run("demo").ok();
        assert!(done.stdout.to_lowercase().contains("replay") && done.stdout.contains("NVIDIA H100"), "{done:?}");
        assert!(done.stderr.contains("gpulse-demo-1.html"), "{done:?}");
    }
    assert_eq!(sandbox.read("gpulse-demo.html"), "precious");
    assert!(sandbox.read("gpulse-demo-1.html").contains("<script"));
    assert_eq!(sandbox.run("demo --json").json()["replay"], true);
}

#[test]
fn the_man_page_and_the_completions_know_the_flags() {
    let sandbox = Sandbox::without_gpu();
    assert!(sandbox.run("man").ok().stdout.contains(r"\-\-require\-gpu"));
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.run(&format!("completions {shell}")).ok().stdout.contains("require-gpu"), "{shell}");
    }
}

#[test]
fn the_manual_has_every_metric_as_the_table_does() {
    let page = std::fs::read_to_string(root().join("docs/metrics.md")).unwrap();
    for (metric, info) in Metric::table().chain(Metric::job_table()) {
        let (seconds, asked) = (info.period_us / 1_000_000, if info.on_request { ", on request" } else { "" });
        let row = format!(
            "| {} | `{metric}` | {} | {seconds} s{asked} | {} |",
            metric.id(),
            info.unit.name(),
            info.description
        );
        assert!(page.contains(&row), "docs/metrics.md lacks: {row}");
    }
}
