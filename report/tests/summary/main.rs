//! The summary, its findings and its text, from synthetic streams.

mod counters;
mod faults;
mod job;
mod logs;
mod many;
mod owners;
mod properties;
mod stream;
mod usage;

use gpulse_report::{Finding, Summary};

/// The only finding of this kind.
#[track_caller]
fn finding<'a>(summary: &'a Summary, kind: &str) -> &'a Finding {
    let found: Vec<_> = summary.findings.iter().filter(|finding| finding.kind == kind).collect();
    assert_eq!(found.len(), 1, "{kind} in {:#?}", summary.findings);
    found[0]
}

fn kinds(summary: &Summary) -> Vec<&'static str> {
    summary.findings.iter().map(|finding| finding.kind).collect()
}

#[track_caller]
fn assert_near(value: Option<f64>, expected: f64, tolerance: f64) {
    assert!(value.is_some_and(|value| (value - expected).abs() <= tolerance), "{value:?} is not near {expected}");
}

/// The text, which must fit one screen.
#[track_caller]
fn screen(summary: &Summary) -> String {
    let text = summary.to_string();
    assert!(text.lines().all(|line| line.chars().count() <= 80) && text.lines().count() <= 50, "{text}");
    text
}
