//! A job: a whole tree of processes, started by us or found running.

mod child;
mod tree;
mod witness;

pub(super) use child::{Child, Lineage, Unstarted};
use gpulse_core::{Job, Process, Record, Role, Sink, Time};
pub(super) use tree::Tree;
pub(super) use witness::run_witness_if_asked;

use crate::procfs::Stat;

/// Names the job in a stream, and says whose each process is.
#[derive(Debug)]
pub(super) struct Attribution {
    pub(super) start: Time,
    pub(super) pid: u32,
    pub(super) command: String,
}

impl Attribution {
    pub(super) fn declare(&self, sink: &mut impl Sink) {
        sink.record(Record::Job(Job::new(self.start, self.pid, &self.command)));
    }

    /// Passes a record on. A process is the job's if `is_member` says so of it, or of one of its ancestors.
    pub(super) fn pass(&self, record: Record<'_>, is_member: impl Fn(u32, &Stat) -> bool, sink: &mut impl Sink) {
        match record {
            Record::Process(mut process) => {
                process.role = role_of(&process, is_member);
                sink.record(Record::Process(process));
            }
            Record::Origin(_) => {
                sink.record(record);
                self.declare(sink);
            }
            _ => sink.record(record),
        }
    }
}

fn role_of(process: &Process<'_>, is_member: impl Fn(u32, &Stat) -> bool) -> Role {
    // With another start, or none, the driver's pid is not of the process that we see: it is replayed, or the host's.
    let Some(stat) = Stat::of(process.pid).filter(|stat| Some(stat.start) == process.start) else {
        return Role::Unknown;
    };
    let parent = |(_, stat): &(u32, Stat)| Some((stat.parent, Stat::of(stat.parent)?));
    let mut ancestry = std::iter::successors(Some((process.pid, stat)), parent);
    if ancestry.any(|(pid, stat)| is_member(pid, &stat)) { Role::Job } else { Role::Other }
}

/// A command line as a shell would need it.
pub(super) fn quoted<'a>(words: impl IntoIterator<Item = std::borrow::Cow<'a, str>>) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=,@%+".contains(c));
    let quote =
        |word: &str| if is_plain(word) { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    words.into_iter().map(|word| quote(&word)).collect::<Vec<_>>().join(" ")
}
