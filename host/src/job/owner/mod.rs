//! Whose each process is: its user, its label, its scheduler's job and its container.
//!
//! A process is looked up once, when a stream first declares it. Two of the look-ups can block for any time: the name
//! service, and the command line of a process that is stuck in the driver. Each of those gets a thread, and an answer
//! that is late goes into the stream as a second declaration.

mod cgroup;
mod label;
mod user;

use std::collections::HashMap;
use std::time::Duration;

use gpulse_core::{Event, EventKind, MILLISECOND, Process, Record, Role, SECOND, Sample, Sink, Time};
use gpulse_report::ProcessOwner;

use crate::sampler::scheduler_job_id;
use crate::sys::procfs::{self, Stat};
use crate::sys::{Lookups, clock};

/// How long a burst of records may wait for answers in all, so that first declarations are usually whole.
const WAIT_US: i64 = 10 * MILLISECOND;
/// A process that is still on a GPU is declared again every 30 s.
const FORGET_AFTER_US: i64 = 120 * SECOND;

/// A [`Sink`] that fills in the owner of each process that passes through it.
#[derive(Debug)]
pub(crate) struct WithOwners<S> {
    pub(crate) sink: S,
    processes: HashMap<u32, KnownProcess>,
    /// Each user who has been asked for, with the name once it has come.
    names: HashMap<u32, Option<String>>,
    lookups: Lookups<Answer>,
    name_of: fn(u32) -> Option<String>,
    /// When this burst stops waiting; `None` until it has begun to.
    wait_until: Option<Time>,
}

#[derive(Debug)]
struct KnownProcess {
    start: u64,
    command: String,
    role: Role,
    owner: ProcessOwner,
    declared_at: Time,
    /// Whether the stream has yet to hear some of this.
    has_news: bool,
}

#[derive(Debug)]
enum Answer {
    Name { uid: u32, name: Option<String> },
    Program { pid: u32, start: u64, label: Option<String>, job_id: Option<String> },
}

impl<S: Sink> WithOwners<S> {
    pub(crate) fn new(sink: S) -> Self {
        Self {
            sink,
            processes: HashMap::new(),
            names: HashMap::new(),
            lookups: Lookups::new("gpulse-owner"),
            name_of: user::name_of,
            wait_until: None,
        }
    }

    /// Waits up to `timeout` for the look-ups that are under way, and declares again the processes that they concern.
    pub(crate) fn settle(&mut self, timeout: Duration) {
        self.take_answers(clock::now().plus(clock::micros(timeout)));
        for (&pid, known) in self.processes.iter_mut().filter(|(_, known)| known.has_news) {
            known.declare(pid, &mut self.sink);
        }
    }

    fn declare(&mut self, process: Process<'_>) {
        let is_known = self.processes.get(&process.pid).is_some_and(|known| Some(known.start) == process.start);
        if !is_known && self.look_up(&process).is_none() {
            return self.sink.record(Record::Process(process));
        }
        if let Some(known) = self.processes.get_mut(&process.pid) {
            process.command.clone_into(&mut known.command);
            known.role = process.role;
            known.declared_at = clock::now();
            known.declare(process.pid, &mut self.sink);
        }
    }

    /// `None` if the pid is not of a process that we can see: it is replayed, or the host's, or it has ended.
    fn look_up(&mut self, process: &Process<'_>) -> Option<()> {
        let pid = process.pid;
        let start = process.start?;
        let uid = user::uid_of(pid)?;
        let groups = cgroup::Groups::of(pid);
        Stat::of(pid).filter(|stat| stat.start == start)?;

        let mut owner = ProcessOwner::default();
        owner.uid = Some(uid);
        owner.user = self.user_name(uid);
        owner.job_id = groups.job_id();
        owner.container = groups.container();
        let (command, needs_job_id) = (process.command.to_owned(), owner.job_id.is_none());
        self.lookups.start(move || Answer::Program {
            pid,
            start,
            label: label::of(&procfs::strings(pid, "cmdline"), &command),
            job_id: needs_job_id.then(|| job_id_in_environment(pid)).flatten(),
        });
        let now = clock::now();
        let known =
            KnownProcess { start, command: String::new(), role: process.role, owner, declared_at: now, has_news: true };
        self.processes.insert(pid, known);
        let deadline = *self.wait_until.get_or_insert(now.plus(WAIT_US));
        self.take_answers(deadline);
        Some(())
    }

    /// A user's name, if it has come. The first call asks for it.
    fn user_name(&mut self, uid: u32) -> Option<String> {
        let name_of = self.name_of;
        let ask = || {
            self.lookups.start(move || Answer::Name { uid, name: name_of(uid) });
            None
        };
        self.names.entry(uid).or_insert_with(ask).clone()
    }

    fn take_answers(&mut self, deadline: Time) {
        while let Some(answer) = self.lookups.next(deadline) {
            match answer {
                Answer::Name { name: None, .. } => {}
                Answer::Name { uid, name } => {
                    for known in self.processes.values_mut().filter(|known| known.owner.uid == Some(uid)) {
                        known.owner.user.clone_from(&name);
                        known.has_news = true;
                    }
                    self.names.insert(uid, name);
                }
                Answer::Program { pid, start, label, job_id } => {
                    if let Some(known) = self.processes.get_mut(&pid).filter(|known| known.start == start) {
                        known.owner.label = label;
                        known.owner.job_id = known.owner.job_id.take().or(job_id);
                        known.has_news = true;
                    }
                }
            }
        }
    }
}

impl KnownProcess {
    fn declare(&mut self, pid: u32, sink: &mut impl Sink) {
        let mut process = Process::new(pid, &self.command);
        process.start = Some(self.start);
        process.role = self.role;
        process.owner = self.owner.declaration();
        sink.record(Record::Process(process));
        self.has_news = false;
    }
}

/// The one value that is kept of another process's environment, and only if it has the form of an id.
fn job_id_in_environment(pid: u32) -> Option<String> {
    let is_id = |id: &String| {
        (1..=64).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "._-[]".contains(c))
    };
    scheduler_job_id(procfs::environment(pid)).filter(is_id)
}

impl<S: Sink> Sink for WithOwners<S> {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Process(process) => return self.declare(process),
            Record::Origin(_) => {
                let now = clock::now();
                self.processes.retain(|_, known| now.since(known.declared_at) < FORGET_AFTER_US);
            }
            Record::Event(Event { kind: EventKind::Closed, .. }) => self.settle(Duration::ZERO),
            _ => {}
        }
        self.sink.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.sink.sample(sample);
    }

    fn flush(&mut self) {
        self.settle(Duration::ZERO);
        self.wait_until = None;
        self.sink.flush();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use gpulse_core::Owner;

    use super::*;
    use crate::sys::lock;

    const LONG: Duration = Duration::from_secs(60);

    #[derive(Debug, Default)]
    struct Declared(Vec<ProcessOwner>);

    impl Sink for Declared {
        fn record(&mut self, record: Record<'_>) {
            if let Record::Process(process) = record {
                self.0.push(process.owner.into());
            }
        }
    }

    fn this_process() -> Process<'static> {
        let mut process = Process::new(std::process::id(), "test");
        process.start = Stat::of(process.pid).map(|stat| stat.start);
        process
    }

    #[test]
    fn a_slow_name_service_holds_nothing_up_and_is_asked_once() {
        static CALLS: Mutex<u32> = Mutex::new(0);
        let mut owners = WithOwners::new(Declared::default());
        owners.name_of = |_| {
            *lock(&CALLS) += 1;
            Some("late".into())
        };
        let stalled = lock(&CALLS);
        owners.record(Record::Process(this_process()));
        owners.flush();
        assert_eq!(owners.sink.0[0].user, Some(rustix::process::getuid().as_raw().to_string()));

        drop(stalled);
        owners.settle(LONG);
        let late = owners.sink.0.pop().unwrap();
        assert_eq!(late.user.as_deref(), Some("late"));
        owners.record(Record::Process(this_process()));
        assert_eq!((owners.sink.0.pop(), *lock(&CALLS)), (Some(late), 1));
    }

    #[test]
    fn a_process_that_only_shares_a_pid_with_one_here_keeps_the_owner_that_it_came_with() {
        let mut recorded = Owner::UNKNOWN;
        recorded.user = "recorded";
        for start in [None, Some(u64::MAX)] {
            let (mut owners, mut process) = (WithOwners::new(Declared::default()), this_process());
            process.start = start;
            process.owner = recorded;
            owners.record(Record::Process(process));
            owners.settle(LONG);
            assert_eq!(owners.sink.0, [recorded.into()]);
        }
    }
}
