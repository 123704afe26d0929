//! Which processes of a stream are the job's.

use gpulse_core::{Event, EventKind, Job, JobEnd, Process, Record, Role, Sample, Sink, Time};

use crate::clock;
use crate::sys::procfs::Stat;

/// A [`Sink`] that makes this process and its descendants the job of the stream that passes through it.
///
/// A report then charges the program, and its phases, with only the GPUs that it used, as under `gpulse run`.
#[derive(Debug)]
pub struct ThisJob<S> {
    attribution: Attribution,
    sink: S,
}

impl<S: Sink> ThisJob<S> {
    /// Wraps `sink`. The job starts now.
    pub fn new(sink: S) -> Self {
        let command = quoted(std::env::args_os().map(|word| word.to_string_lossy().into_owned().into()));
        Self { attribution: Attribution { start: clock::now(), pid: std::process::id(), command }, sink }
    }

    /// Says that the job ends now. Later samples are tail.
    pub fn end(&mut self) {
        self.sink.record(Record::Event(Event::new(clock::now(), None, EventKind::JobEnd(JobEnd::default()))));
    }

    /// The sink inside.
    pub fn get_mut(&mut self) -> &mut S {
        &mut self.sink
    }

    /// Hands the sink back.
    pub fn into_inner(self) -> S {
        self.sink
    }
}

impl<S: Sink> Sink for ThisJob<S> {
    fn record(&mut self, record: Record<'_>) {
        self.attribution.pass(record, |pid, _| pid == self.attribution.pid, &mut self.sink);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.sink.sample(sample);
    }

    fn flush(&mut self) {
        self.sink.flush();
    }
}

/// Names the job in a stream, and says whose each process is.
#[derive(Debug)]
pub(crate) struct Attribution {
    pub(crate) start: Time,
    pub(crate) pid: u32,
    pub(crate) command: String,
}

impl Attribution {
    pub(crate) fn declare(&self, sink: &mut impl Sink) {
        sink.record(Record::Job(Job::new(self.start, self.pid, &self.command)));
    }

    /// Passes a record on. A process is the job's if `is_member` says so of it, or of one of its ancestors.
    pub(crate) fn pass(&self, record: Record<'_>, is_member: impl Fn(u32, &Stat) -> bool, sink: &mut impl Sink) {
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
pub(crate) fn quoted<'a>(words: impl IntoIterator<Item = std::borrow::Cow<'a, str>>) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=,@%+".contains(c));
    let quote =
        |word: &str| if is_plain(word) { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    words.into_iter().map(|word| quote(&word)).collect::<Vec<_>>().join(" ")
}
