//! What stands out in a summary, in plain words.
//!
//! Every finding is worked out from the [`Summary`] alone, so its number can be checked against the JSON.

mod causes;
mod coverage;
mod faults;
mod holders;
mod implausible;
mod job;
mod lag;
mod list;
mod memory;
mod record;
mod usage;

use self::list::Findings;
use crate::summary::{Finding, Severity, Summary};

pub(crate) fn find(summary: &Summary) -> Vec<Finding> {
    let mut findings = Findings { summary, has_many_hosts: summary.has_many_hosts(), list: Vec::new() };
    faults::find(&mut findings);
    memory::find_out_of_memory(&mut findings);
    implausible::find(&mut findings);
    job::find(&mut findings);
    lag::find(&mut findings);
    usage::find(&mut findings);
    holders::find(&mut findings);
    record::find(&mut findings);
    coverage::find(&mut findings);
    let of = |severity| findings.list.iter().filter(move |finding| finding.severity == severity).cloned();
    [Severity::Error, Severity::Warning, Severity::Note].into_iter().flat_map(of).collect()
}
