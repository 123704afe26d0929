//! Which processes of a stream are the job's.

use std::borrow::Cow;
use std::ffi::OsString;

use gpulse_core::{Event, EventKind, Job, JobEnd, Process, Record, Role, Sample, Sink, Time};

use super::attached::AttachedTree;
use super::child::{Child, ChildFilter};
use super::owner::WithOwners;
use crate::clock;
use crate::sys::procfs::Stat;

/// A [`Sink`] that makes this process and its descendants the job of the stream that passes through it, and says
/// whose each process is.
///
/// A [`Session`](crate::Session) does this, and collects the job's marks too.
#[derive(Debug)]
pub struct ThisJob<S> {
    job: TrackedJob,
    owners: WithOwners<S>,
}

impl<S: Sink> ThisJob<S> {
    /// Wraps `sink`. The job starts now.
    pub fn new(sink: S) -> Self {
        Self { job: TrackedJob::this_process(), owners: WithOwners::new(sink) }
    }

    /// Says that the job ends now. Later samples are tail.
    pub fn end(&mut self) {
        self.owners.record(Record::Event(Event::new(clock::now(), None, EventKind::JobEnd(JobEnd::default()))));
    }

    /// The sink inside.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.owners.sink
    }

    /// Hands the sink back.
    pub fn into_inner(self) -> S {
        self.owners.sink
    }
}

impl<S: Sink> Sink for ThisJob<S> {
    fn record(&mut self, record: Record<'_>) {
        self.job.pass(record, &mut self.owners);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.owners.sample(sample);
    }

    fn flush(&mut self) {
        self.owners.flush();
    }
}

/// Names the job in a stream, and says whose each process is.
#[derive(Debug)]
pub(crate) struct TrackedJob {
    start: Time,
    pid: u32,
    command: String,
    members: Members,
}

/// Which processes are the job's, with all that descend from them.
#[derive(Debug)]
enum Members {
    /// The first process.
    First,
    /// Our own children, since we inherit the orphans of a job that we started.
    Children(ChildFilter),
    /// Those that were seen in its tree, since the orphans of a job that we attached to go elsewhere.
    Attached(AttachedTree),
}

impl TrackedJob {
    pub(crate) fn this_process() -> Self {
        let command = quoted(std::env::args_os().map(|word| word.to_string_lossy().into_owned().into()));
        Self { start: clock::now(), pid: std::process::id(), command, members: Members::First }
    }

    pub(crate) fn declare(&self, sink: &mut impl Sink) {
        sink.record(Record::Job(Job::new(self.start, self.pid, &self.command)));
    }

    /// Passes a record on, with a process's role filled in. The job is declared again after each origin.
    pub(crate) fn pass(&self, record: Record<'_>, sink: &mut impl Sink) {
        match record {
            Record::Process(mut process) => {
                process.role = self.role_of(&process);
                sink.record(Record::Process(process));
            }
            Record::Origin(_) => {
                sink.record(record);
                self.declare(sink);
            }
            _ => sink.record(record),
        }
    }

    fn role_of(&self, process: &Process<'_>) -> Role {
        // With another start, or none, the driver's pid is not of the process that we see: it is replayed, or the host's.
        let Some(stat) = Stat::of(process.pid).filter(|stat| Some(stat.start) == process.start) else {
            return Role::Unknown;
        };
        let parent = |(_, stat): &(u32, Stat)| Some((stat.parent, Stat::of(stat.parent)?));
        let mut ancestry = std::iter::successors(Some((process.pid, stat)), parent);
        if ancestry.any(|(pid, stat)| self.is_member(pid, &stat)) { Role::Job } else { Role::Other }
    }

    fn is_member(&self, pid: u32, stat: &Stat) -> bool {
        match &self.members {
            Members::First => pid == self.pid,
            Members::Children(filter) => filter.includes(pid, stat),
            Members::Attached(tree) => tree.includes(pid, stat),
        }
    }

    /// The job that we started at `start`, from these words.
    pub(crate) fn started(start: Time, child: &Child, words: &[OsString]) -> Self {
        let command = quoted(words.iter().map(|word| word.to_string_lossy()));
        Self { start, pid: child.pid, command, members: Members::Children(child.filter) }
    }

    /// A job that was running already. It counts from now.
    pub(crate) fn attached(tree: AttachedTree) -> Self {
        let command = quoted(tree.command_line().into_iter().map(Into::into));
        Self { start: clock::now(), pid: tree.pid(), command, members: Members::Attached(tree) }
    }

    pub(crate) fn attached_tree(&mut self) -> Option<&mut AttachedTree> {
        if let Members::Attached(tree) = &mut self.members { Some(tree) } else { None }
    }
}

/// A command line as a shell would need it.
fn quoted<'a>(words: impl IntoIterator<Item = Cow<'a, str>>) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=,@%+".contains(c));
    let quote =
        |word: &str| if is_plain(word) { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    words.into_iter().map(|word| quote(&word)).collect::<Vec<_>>().join(" ")
}
