//! Who held the memory, and who kept the GPUs busy.

use std::cmp::Reverse;

use super::chart::{self, MERGED, beside};
use crate::page::{Page, TextTable, shorten};
use crate::summary::{ProcessSummary, Summary};
use crate::units::{bytes, count, percent};

const MAX_ROWS: usize = 5;
/// Where the GPUs have no charts, the processes are what the report is looked at for.
const MAX_ROWS_ALONE: usize = 24;

pub(super) fn write(page: &mut Page, summary: &Summary) {
    let shares_gpu =
        |other: &&ProcessSummary| other.was_present_in_job && !summary.gpus[other.position].is_outside_job();
    let mut processes: Vec<_> =
        summary.processes.iter().chain(summary.other_processes.iter().filter(shares_gpu)).collect();
    // With one process of the job on each GPU, the GPUs' own figures have said it all.
    let is_plain = processes.len() == summary.processes.len()
        && processes.chunk_by(|a, b| a.position == b.position).all(|on_gpu| on_gpu.len() == 1);
    if summary.job.is_some() && (is_plain || summary.has_many_hosts()) {
        return;
    }
    let size = |figure: Option<f64>| Reverse(figure.map(|figure| figure as i64));
    processes
        .sort_by_cached_key(|process| (size(process.metrics.max("mem_used")), size(process.metrics.mean("sm_util"))));
    let mut table = TextTable::new(match summary.snapshot {
        true => &["<Node", ">GPU", ">PID", ">Memory", ">SM use", "<Whose", "<Process"],
        false => &["<Node", ">GPU", ">PID", ">Peak memory", ">SM use while alive", "<Whose", "<Process"],
    });
    let limit = if summary.snapshot || summary.has_only_processes() { MAX_ROWS_ALONE } else { MAX_ROWS };
    // A line to say that one row is left out would take as much room as that row.
    let shown = if processes.len() > limit + 1 { limit } else { processes.len() };
    let (has_many_hosts, is_mixed) = (summary.has_many_hosts(), processes.len() > summary.processes.len());
    let whose = |process: &ProcessSummary| {
        let user = process.owner.user.as_deref().filter(|_| process.role != "job" && !has_many_hosts);
        user.map(|user| shorten(user, 9)).or_else(|| is_mixed.then(|| process.role.to_owned()))
    };
    let is_wide = has_many_hosts || processes[..shown].iter().any(|process| whose(process).is_some());
    for process in &processes[..shown] {
        table.row(vec![
            process.host.as_deref().filter(|_| has_many_hosts).map(|host| shorten(host, 12)),
            Some(process.gpu.to_string()),
            Some(process.pid.to_string()),
            process.metrics.max("mem_used").map(bytes),
            beside(chart::draw(&process.sm_chart, MERGED, 0.0..100.0), process.metrics.mean("sm_util").map(percent), 4),
            whose(process),
            Some(shorten(process.name(), if is_wide { 20 } else { 32 })).filter(|name| !name.is_empty()),
        ]);
    }
    if shown < processes.len() {
        table.title(format!("  and {}: see --json", count((processes.len() - shown) as u64, "more process")));
    }
    table.write(page);
}
