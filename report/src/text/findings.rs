//! The findings, with those that hold for many GPUs said once.

use std::collections::HashSet;

use crate::page::Page;
use crate::summary::{Finding, Severity, Summary};
use crate::units::{count, percent, ranges};

/// Of findings of one kind that are not about a GPU each, or are errors, this many are given in full.
const MAX_IN_FULL: usize = 4;

/// All the findings or, given `room` for only so many lines, the errors, the warnings and as many notes as fit.
pub(super) fn text(summary: &Summary, room: Option<usize>) -> String {
    let findings = summary.findings.iter().filter(|finding| room.is_none() || !finding.is_detail);
    let (groups, has_many_hosts) = (groups(findings), summary.has_many_hosts());
    if groups.is_empty() {
        let is_judged = !summary.snapshot && summary.gpus.iter().any(|gpu| gpu.activity.gpu_util.is_some());
        return if is_judged { "Findings: none.\n".to_owned() } else { String::new() };
    }
    let with = |shown: usize| {
        let mut page = Page::default();
        page.line(&match groups[shown..].iter().map(Vec::len).sum::<usize>() {
            0 => "Findings".to_owned(),
            hidden => format!("Findings (--verbose has {})", count(hidden as u64, "more note")),
        });
        for group in &groups[..shown] {
            write_group(&mut page, group, has_many_hosts, room.is_none());
        }
        page
    };
    let warnings = groups.iter().rposition(|group| group[0].severity != Severity::Note).map_or(0, |last| last + 1);
    let fitting =
        (warnings + 1..=groups.len()).rev().map(with).find(|page| room.is_none_or(|room| page.lines() <= room));
    fitting.unwrap_or_else(|| with(warnings)).into_text()
}

fn write_group<'a>(page: &mut Page, group: &[&'a Finding], has_many_hosts: bool, advises_on_notes: bool) {
    let says_more = |finding: &Finding| matches!(finding.kind, "fault" | "lagging" | "idle_holder");
    let mut gpus = HashSet::new();
    let mut is_of_another_gpu = |finding: &'a Finding| finding.gpu.is_some_and(|gpu| gpus.insert((gpu, &finding.host)));
    let is_folded = group.iter().all(|finding| is_of_another_gpu(finding) && !says_more(finding));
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
    if let Some(advice) = group[0].advice.filter(|_| advises_on_notes || group[0].severity != Severity::Note) {
        page.paragraph("    ", advice, " ");
    }
}

/// The findings of each kind together, with the greatest share first.
fn groups<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Vec<&'a Finding>> {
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
