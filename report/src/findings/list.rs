//! The list that each check adds its findings to.

use crate::summary::{Finding, GpuSummary, Severity, Summary};

/// The findings so far, and what they are drawn from.
pub(super) struct Findings<'a> {
    pub(super) summary: &'a Summary,
    pub(super) has_many_hosts: bool,
    pub(super) list: Vec<Finding>,
}

impl Findings<'_> {
    pub(super) fn add(&mut self, kind: &'static str, severity: Severity, text: &str) -> &mut Finding {
        let position = self.list.len();
        self.list.push(Finding::new(kind, severity, text));
        &mut self.list[position]
    }

    /// Adds a sentence that has `gpu` for its subject.
    pub(super) fn about(
        &mut self,
        gpu: &GpuSummary,
        kind: &'static str,
        severity: Severity,
        predicate: &str,
    ) -> &mut Finding {
        let subject = self.name(gpu.index, gpu.host.as_deref());
        let subject = if gpu.is_partition { subject.replacen("GPU", "MIG instance", 1) } else { subject };
        let finding = self.add(kind, severity, &format!("{subject} {predicate}"));
        finding.gpu = Some(gpu.index);
        finding.host.clone_from(&gpu.host);
        finding
    }

    pub(super) fn name(&self, index: u16, host: Option<&str>) -> String {
        match host.filter(|_| self.has_many_hosts) {
            Some(host) => format!("GPU {index} on {host}"),
            None => format!("GPU {index}"),
        }
    }
}
