//! The findings, with those that hold for many GPUs said once.

use crate::page::Page;
use crate::summary::{Finding, Severity, Summary};
use crate::units::{count, percent, ranges};

/// Of findings of one kind that are not about a GPU each, or are errors, this many are given in full.
const MAX_IN_FULL: usize = 4;

pub(super) fn write(page: &mut Page, summary: &Summary) {
    if summary.findings.is_empty() {
        if !summary.snapshot && summary.gpus.iter().any(|gpu| gpu.activity.gpu_util.is_some()) {
            page.section();
            page.line("Findings: none.");
        }
        return;
    }
    page.section();
    page.line("Findings");
    let has_many_hosts = summary.has_many_hosts();
    for group in groups(&summary.findings) {
        let says_more = |finding: &Finding| matches!(finding.kind, "fault" | "lagging" | "idle_holder");
        let is_folded = group.iter().all(|finding| finding.gpu.is_some() && !says_more(finding));
        let (full, rest) = group.split_at(if is_folded { 1 } else { group.len().min(MAX_IN_FULL) });
        for finding in full {
            let bullet = match finding.severity {
                Severity::Error => " !! ",
                Severity::Warning => "  ! ",
                Severity::Note => "  - ",
            };
            page.paragraph(bullet, &finding.text, " ");
        }
        if !rest.is_empty() {
            page.paragraph("    ", &if is_folded { likewise(rest, has_many_hosts) } else { more(rest) }, " ");
        }
        if let Some(advice) = group[0].advice {
            page.paragraph("    ", advice, " ");
        }
    }
}

/// The findings of each kind together, with the greatest share first.
fn groups(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let key = |finding: &Finding| (finding.kind, finding.advice, finding.value.filter(|_| finding.kind == "xid"));
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in findings {
        match groups.iter_mut().find(|group| key(group[0]) == key(finding)) {
            Some(group)
                if finding.is_percent && finding.severity == group[0].severity && is_worse(finding, group[0]) =>
            {
                let milder = std::mem::replace(&mut group[0], finding);
                group.push(milder);
            }
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}

fn is_worse(finding: &Finding, than: &Finding) -> bool {
    if matches!(finding.kind, "low_utilisation" | "sm_activity") {
        finding.value < than.value
    } else {
        finding.value > than.value
    }
}

fn more(rest: &[&Finding]) -> String {
    format!("And {} of this kind: see --json.", count(rest.len() as u64, "more finding"))
}

fn likewise(rest: &[&Finding], has_many_hosts: bool) -> String {
    let who = match rest.iter().map(|finding| finding.gpu).collect::<Option<Vec<u16>>>() {
        None => return more(rest),
        Some(_) if has_many_hosts && rest.len() == 1 => {
            format!("GPU {} on {}", rest[0].gpu.unwrap_or_default(), rest[0].host.as_deref().unwrap_or("another node"))
        }
        Some(_) if has_many_hosts => count(rest.len() as u64, "more GPU"),
        Some(indices) => format!("GPU{} {}", if rest.len() > 1 { "s" } else { "" }, ranges(indices)),
    };
    let shares = || rest.iter().filter(|finding| finding.is_percent).filter_map(|finding| finding.value);
    match shares().reduce(f64::min).map(percent).zip(shares().reduce(f64::max).map(percent)) {
        Some((least, most)) if least == most => format!("Likewise {who} ({most})."),
        Some((least, most)) => format!("Likewise {who} ({least} to {most})."),
        None => format!("Likewise {who}."),
    }
}
