//! What stands out in a summary, in plain words.
//!
//! Every finding is worked out from the [`Summary`] alone, so its number can be checked against the JSON.

mod faults;
mod job;
mod lag;
mod record;
mod usage;

use serde::Serialize;

use crate::{GpuSummary, Summary, printable};

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Hardware or driver failed.
    Error,
    /// Time, energy or data was lost, or soon may be.
    Warning,
    /// It helps in reading the figures.
    Note,
}

/// Something that stands out.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What sort of thing it is, such as `idle`. These names never change; the sentences may.
    pub kind: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The index of the GPU that it concerns, if one.
    pub gpu: Option<u16>,
    /// That GPU's `host`, or the machine that it concerns.
    pub host: Option<String>,
    /// The number in the sentence: usually a percentage or a count.
    pub value: Option<f64>,
    /// One sentence, safe to print.
    pub text: String,
    /// What to do about it.
    pub advice: Option<&'static str>,
    #[serde(skip)]
    pub(crate) is_percent: bool,
}

impl Finding {
    fn new(kind: &'static str, severity: Severity, text: &str) -> Self {
        let text = printable(text).into_owned();
        Self { kind, severity, gpu: None, host: None, value: None, text, advice: None, is_percent: false }
    }

    fn value(&mut self, value: f64) -> &mut Self {
        self.value = Some(value);
        self
    }

    fn percent(&mut self, percent: f64) -> &mut Self {
        self.is_percent = true;
        self.value(percent)
    }

    fn advice(&mut self, advice: &'static str) -> &mut Self {
        self.advice = Some(advice);
        self
    }
}

/// The findings so far, and what they are drawn from.
struct Findings<'a> {
    summary: &'a Summary,
    has_many_hosts: bool,
    list: Vec<Finding>,
}

impl Findings<'_> {
    fn add(&mut self, kind: &'static str, severity: Severity, text: &str) -> &mut Finding {
        let place = self.list.len();
        self.list.push(Finding::new(kind, severity, text));
        &mut self.list[place]
    }

    /// Adds a sentence that has `gpu` for its subject.
    fn about(&mut self, gpu: &GpuSummary, kind: &'static str, severity: Severity, predicate: &str) -> &mut Finding {
        let subject = self.name(gpu.index, gpu.host.as_deref());
        let subject = if gpu.is_partition { subject.replacen("GPU", "MIG instance", 1) } else { subject };
        let finding = self.add(kind, severity, &format!("{subject} {predicate}"));
        (finding.gpu, finding.host) = (Some(gpu.index), gpu.host.clone());
        finding
    }

    fn name(&self, index: u16, host: Option<&str>) -> String {
        match host.filter(|_| self.has_many_hosts) {
            Some(host) => format!("GPU {index} on {host}"),
            None => format!("GPU {index}"),
        }
    }
}

pub(crate) fn find(summary: &Summary) -> Vec<Finding> {
    let mut findings = Findings { summary, has_many_hosts: summary.has_many_hosts(), list: Vec::new() };
    faults::find(&mut findings);
    job::find(&mut findings);
    lag::find(&mut findings);
    usage::find(&mut findings);
    record::find(&mut findings);
    let of = |severity| findings.list.iter().filter(move |finding| finding.severity == severity).cloned();
    [Severity::Error, Severity::Warning, Severity::Note].into_iter().flat_map(of).collect()
}
