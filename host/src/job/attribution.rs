//! Which processes of a stream are the job's.

use std::borrow::Cow;
use std::ffi::OsString;

use gpulse_core::{Event, EventKind, Job, JobEnd, Process, Record, Role, Sample, Sink, Time};

use super::attached::AttachedTree;
use super::child::{Child, ChildFilter};
use super::owner::WithOwners;
use super::series::JobSeries;
use super::usage::Usage;
use crate::clock;
use crate::sys::WORKER_NAME;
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
        self.job.end();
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
        self.job.sample_usage(&mut self.owners);
        self.owners.flush();
    }
}

/// Names the job in a stream, says whose each process is, and adds the job's own series.
#[derive(Debug)]
pub(crate) struct TrackedJob {
    start: Time,
    pid: u32,
    command: String,
    name: String,
    members: Members,
    /// `None` once the job has ended.
    series: Option<JobSeries>,
}

/// Which processes are the job's, with all that descend from them.
#[derive(Debug)]
enum Members {
    /// The first process.
    First(Option<Usage>),
    /// Our own children, since we inherit the orphans of a job that we started.
    Children(ChildFilter, Option<Usage>),
    /// Those that were seen in its tree, since the orphans of a job that we attached to go elsewhere.
    Attached(AttachedTree),
}

impl TrackedJob {
    pub(crate) fn this_process() -> Self {
        let command = quoted(std::env::args_os().map(|word| word.to_string_lossy().into_owned().into()));
        let (start, pid) = (clock::now(), std::process::id());
        let mut usage = Usage::of(pid);
        let series = usage.as_mut().map(|usage| JobSeries::since(start, usage.refresh(&|_, _| false)));
        Self { start, pid, command, name: String::new(), members: Members::First(usage), series }
    }

    /// Gives the run the name that its user chose.
    pub(crate) fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub(crate) fn declare(&self, sink: &mut impl Sink) {
        let mut job = Job::new(self.start, self.pid, &self.command);
        job.name = &self.name;
        sink.record(Record::Job(job));
    }

    /// Gives the job's own use of CPU, memory and IO, if that is due.
    pub(crate) fn sample_usage(&mut self, sink: &mut impl Sink) {
        let now = clock::now();
        let Some(series) = self.series.as_mut().filter(|series| series.is_due(now)) else { return };
        let usage = match &mut self.members {
            Members::First(Some(usage)) => usage.refresh(&|_, _| false),
            Members::Children(filter, Some(usage)) => usage
                .refresh(&|pid, stat| filter.includes(pid, stat) && stat.command.as_bytes() != WORKER_NAME.to_bytes()),
            Members::Attached(tree) => tree.refresh(),
            _ => return,
        };
        series.sample(usage, now, sink);
    }

    /// Says which GPU the job's own series go with, unless that has been said.
    pub(crate) fn note_gpu(&mut self, index: u16) {
        if let Some(series) = &mut self.series {
            series.note_gpu(index);
        }
    }

    /// Ends the job's own series.
    pub(crate) fn end(&mut self) {
        self.series = None;
    }

    /// Passes a record on, with a process's role filled in. The job is declared again after each origin.
    pub(crate) fn pass(&mut self, record: Record<'_>, sink: &mut impl Sink) {
        match record {
            Record::Process(mut process) => {
                process.role = self.role_of(&process);
                if let (Role::Job, Some(series), Some(start)) = (process.role, &mut self.series, process.start) {
                    series.note_gpu_process(process.pid, start);
                }
                sink.record(Record::Process(process));
            }
            Record::Gpu(gpu) if !gpu.is_spare => {
                self.note_gpu(gpu.index);
                sink.record(record);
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
            Members::First(_) => pid == self.pid,
            Members::Children(filter, _) => filter.includes(pid, stat),
            Members::Attached(tree) => tree.includes(pid, stat),
        }
    }

    /// The job that we started at `start`, from these words.
    pub(crate) fn started(start: Time, child: &Child, words: &[OsString]) -> Self {
        let command = quoted(words.iter().map(|word| word.to_string_lossy()));
        let members = Members::Children(child.filter, Usage::of(child.pid));
        Self { start, pid: child.pid, command, name: String::new(), members, series: Some(JobSeries::new(start)) }
    }

    /// A job that was running already. It counts from now.
    pub(crate) fn attached(mut tree: AttachedTree) -> Self {
        let command = quoted(tree.command_line().into_iter().map(Into::into));
        let start = clock::now();
        let series = Some(JobSeries::since(start, tree.refresh()));
        Self { start, pid: tree.pid(), command, name: String::new(), members: Members::Attached(tree), series }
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
