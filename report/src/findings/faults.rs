//! What went wrong with the hardware or the driver.

use std::collections::HashMap;

use gpulse_core::xid;

use super::list::Findings;
use crate::summary::{EventSummary, GpuSummary, Severity};
use crate::units::{count, date_and_time, duration, time_of_day};

const FAULT_ADVICE: &str = "Look for an Xid in dmesg, and tell the machine's administrator.";

pub(super) fn find(findings: &mut Findings<'_>) {
    let summary = findings.summary;
    let incidents = incidents(&summary.events);
    for incident in &incidents {
        event(findings, incident);
    }
    for gpu in &summary.gpus {
        let concerns = |incident: &Incident<'_>| {
            let EventSummary { gpu: index, host, kind, .. } = incident.first;
            *kind == gpu.status && *host == gpu.host && index.is_none_or(|index| index == gpu.index)
        };
        let unread = ["gpu_util", "power", "temperature"]
            .iter()
            .find_map(|name| gpu.metrics.get(name)?.status.filter(|&status| matches!(status, "lost" | "timed_out")));
        let text = match (gpu.status, unread) {
            _ if incidents.iter().any(concerns) => None,
            ("ok", None) => None,
            (_, Some(reason)) => Some(format!("could not be read: {}.", reason.replace('_', " "))),
            ("failed", _) => Some("gives an error, such as ERR!, in place of a reading.".to_owned()),
            (status, _) => Some(format!("is out of use: {status}.")),
        };
        if let Some(text) = text {
            findings.about(gpu, "fault", Severity::Error, &text).advice(FAULT_ADVICE);
        }
        ecc(findings, gpu);
    }
}

/// All the events of one kind on one GPU.
struct Incident<'a> {
    first: &'a EventSummary,
    times: u64,
    /// For a fault, the recovery that followed the last of them.
    recovery: Option<&'a EventSummary>,
}

fn incidents(events: &[EventSummary]) -> Vec<Incident<'_>> {
    let mut incidents: Vec<Incident<'_>> = Vec::new();
    let mut of_gpu: HashMap<_, Vec<usize>> = HashMap::new();
    for event in events {
        let positions = of_gpu.entry((event.gpu, &event.host)).or_default();
        let is_alike = |&&position: &&usize| {
            (incidents[position].first.kind, incidents[position].first.xid) == (event.kind, event.xid)
        };
        if event.kind == "recovered" {
            positions.iter().for_each(|&position| _ = incidents[position].recovery.get_or_insert(event));
        } else if let Some(&position) = positions.iter().find(is_alike) {
            incidents[position].times += event.count;
            incidents[position].recovery = None;
        } else {
            positions.push(incidents.len());
            incidents.push(Incident { first: event, times: event.count, recovery: None });
        }
    }
    incidents
}

fn at(event: &EventSummary) -> String {
    let since_start = || event.after_us.map(|after_us| duration(after_us as f64 / 1e6));
    event.local_time.map(date_and_time).or_else(since_start).map(|when| format!(" at {when}")).unwrap_or_default()
}

/// The same, without the date if the sentence has given it already.
fn later_at(event: &EventSummary, earlier: &EventSummary) -> String {
    match event.local_time.zip(earlier.local_time) {
        Some((time, earlier)) if time.date() == earlier.date() => format!(" at {}", time_of_day(time)),
        _ => at(event),
    }
}

fn event(findings: &mut Findings<'_>, &Incident { first, times, recovery }: &Incident<'_>) {
    let subject = match (first.gpu, first.host.as_deref().filter(|_| findings.has_many_hosts)) {
        (Some(index), host) => findings.name(index, host),
        (None, Some(host)) => format!("The driver on {host}"),
        (None, None) => "The driver".to_owned(),
    };
    let when = if times > 1 { format!("{} and {}", at(first), count(times - 1, "more time")) } else { at(first) };
    let finding = if let Some(code) = first.xid {
        let meaning = xid::meaning(code).map(|meaning| format!(": {meaning}")).unwrap_or_default();
        let (severity, advice) = match xid::is_application_fault(code) {
            true => (Severity::Warning, "This is usually a fault in the program: try it under compute-sanitizer."),
            false => (Severity::Error, "Tell the machine's administrator: dmesg has the details."),
        };
        findings
            .add("xid", severity, &format!("{subject} raised Xid {code}{when}{meaning}."))
            .value(code.into())
            .advice(advice)
    } else {
        let verb = match first.kind {
            "lost" => "was lost",
            "crashed" if first.gpu.is_some() => "crashed the driver's library",
            other => other,
        };
        let (severity, sequel) = match recovery {
            Some(recovery) => (Severity::Warning, format!("and recovered{}", later_at(recovery, first))),
            None => (Severity::Error, "and its figures end there".to_owned()),
        };
        let finding = findings.add("fault", severity, &format!("{subject} {verb}{when}, {sequel}."));
        finding.value(times as f64).advice(FAULT_ADVICE)
    };
    finding.gpu = first.gpu;
    finding.host.clone_from(&first.host);
}

fn ecc(findings: &mut Findings<'_>, gpu: &GpuSummary) {
    let new = |name| gpu.metrics.get(name).and_then(|stats| stats.increase).filter(|&errors| errors > 0.0);
    if let Some(errors) = new("ecc_uncorrected") {
        let text = format!("had {}.", count(errors as u64, "uncorrected ECC error"));
        let advice = "Its results may be wrong. Tell the machine's administrator.";
        findings.about(gpu, "ecc_uncorrected", Severity::Error, &text).value(errors).advice(advice);
    } else if let Some(errors) = gpu.metrics.max("ecc_uncorrected").filter(|&errors| errors > 0.0) {
        let text =
            format!("has had {} before, since its driver loaded.", count(errors as u64, "uncorrected ECC error"));
        findings.about(gpu, "ecc_earlier", Severity::Warning, &text).value(errors);
    }
    if let Some(errors) = new("ecc_corrected") {
        let text = format!("had {}.", count(errors as u64, "corrected ECC error"));
        let advice = "They did no harm, but many of them foretell failing memory.";
        findings.about(gpu, "ecc_corrected", Severity::Warning, &text).value(errors).advice(advice);
    }
}
