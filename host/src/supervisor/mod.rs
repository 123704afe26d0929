//! Samples through worker processes, and outlives them.
//!
//! One worker reads all the GPUs. When it dies or is stuck, the GPU that it was asking about is recorded as faulty,
//! and a new worker takes the others at once. The faulty GPU is tried again, with back-off, in a worker of its own.

mod outcomes;
mod process;
mod stream;

use std::os::fd::{AsFd, BorrowedFd};
use std::process::Child;
use std::time::Duration;

use gpulse_core::codec::{Decoder, MAX_FRAME};
use gpulse_core::{Fault, MILLISECOND, SECOND, Sink, Time};
use process::Process;
use rustix::event::{PollFd, PollFlags};
use stream::Stream;

use crate::sampler::{Command, Orders, Scope};
use crate::worker::{Activity, Briefing, MAX_MESSAGE};
use crate::{Config, Error, Inventory, WorkerCommand, clock};

const FIRST_BACKOFF_US: i64 = 2 * SECOND;
const LONGEST_BACKOFF_US: i64 = 60 * SECOND;
/// How long the workers have to exit when all is done, so that they can be reaped.
const EXIT_PATIENCE_US: i64 = 500 * MILLISECOND;
/// A post for each of the most GPUs, the first post, and the caller's descriptors.
const MAX_DESCRIPTORS: usize = 104;

/// Who the samples are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A job that must start soon. If there is no GPU, that is final.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Job,
    /// A caller that wants to know what each GPU supports, and to wait for a driver that comes later.
    Service,
}

/// A set of GPUs, and the worker that reads them if there is one now.
#[derive(Debug)]
struct Post {
    scope: Scope,
    worker: Option<Process>,
    /// When to start a worker; [`Time::MAX`] for never.
    start_at: Time,
    backoff_us: i64,
}

impl Post {
    fn new(scope: Scope) -> Self {
        Self { scope, worker: None, start_at: Time::MIN, backoff_us: 0 }
    }

    fn back_off(&mut self, now: Time) {
        self.backoff_us = (2 * self.backoff_us).clamp(FIRST_BACKOFF_US, LONGEST_BACKOFF_US);
        self.start_at = now.plus(self.backoff_us);
    }

    fn wake_at(&self) -> Time {
        self.worker.as_ref().map_or(self.start_at, |worker| worker.look_at)
    }
}

/// A worker that has been dismissed, and not yet reaped.
#[derive(Debug)]
struct Remains {
    child: Child,
    /// What it was stuck in, if anything. That is not tried again while it lasts, or they would pile up.
    stuck_in: Activity,
}

#[derive(Debug)]
pub(crate) struct Supervisor {
    command: WorkerCommand,
    purpose: Purpose,
    orders: Orders,
    /// The changes of period so far, which each new worker is told.
    changes: Vec<Command>,
    /// The first is for the healthy GPUs, and each other for one that has failed.
    posts: Vec<Post>,
    remains: Vec<Remains>,
    status: Option<Result<Inventory, Error>>,
    stream: Stream,
    decoder: Decoder<Vec<u8>>,
    message: Vec<u8>,
    is_finishing: bool,
}

impl Supervisor {
    /// Starts the first worker, and does not wait for it.
    pub(crate) fn start(config: Config, command: WorkerCommand, purpose: Purpose) -> Self {
        let orders = Orders::new(config, clock::now());
        let mut supervisor = Self {
            command,
            purpose,
            posts: vec![Post::new(orders.scope.clone())],
            orders,
            changes: Vec::new(),
            remains: Vec::new(),
            status: None,
            stream: Stream::default(),
            decoder: Decoder::new(vec![0; MAX_FRAME]),
            message: vec![0; MAX_MESSAGE],
            is_finishing: false,
        };
        supervisor.launch(0, clock::now());
        supervisor
    }

    /// What is being sampled, or why nothing is; `None` while the driver is starting.
    pub(crate) fn status(&self) -> Option<&Result<Inventory, Error>> {
        self.status.as_ref()
    }

    /// Whether no more samples will come.
    pub(crate) fn is_done(&self) -> bool {
        self.posts.iter().all(|post| post.wake_at() == Time::MAX)
    }

    /// Whether a worker has yet to confirm a flush.
    pub(crate) fn is_flushing(&self) -> bool {
        self.workers().any(|worker| worker.is_ready && worker.flushes_owed > 0)
    }

    /// Whether a child is one of the workers, present or past.
    #[cfg(feature = "cli")]
    pub(crate) fn owns(&self, pid: u32) -> bool {
        self.workers()
            .map(Process::pid)
            .chain(self.remains.iter().map(|remains| remains.child.id()))
            .any(|own| own == pid)
    }

    fn workers(&self) -> impl Iterator<Item = &Process> {
        self.posts.iter().filter_map(|post| post.worker.as_ref())
    }

    /// Passes a command on to the workers.
    pub(crate) fn tell(&mut self, command: Command) {
        if let Command::SetPeriod { gpu, metric, .. } = command {
            let is_same =
                |old: &Command| matches!(*old, Command::SetPeriod { gpu: g, metric: m, .. } if (g, m) == (gpu, metric));
            self.changes.retain(|old| !is_same(old));
            self.changes.push(command);
        }
        self.posts.iter_mut().filter_map(|post| post.worker.as_mut()).for_each(|worker| worker.tell(command));
    }

    /// Sleeps until something happens or `deadline` comes, deals with it, and says whether one of `others` is readable.
    pub(crate) fn step(&mut self, others: &[BorrowedFd<'_>], deadline: Time, sink: &mut dyn Sink) -> bool {
        let links = self.workers().map(|worker| worker.link.as_fd());
        let readable = |descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN);
        let mut descriptors: heapless::Vec<_, MAX_DESCRIPTORS> =
            others.iter().copied().chain(links).map(readable).collect();
        clock::wait(&mut descriptors, self.posts.iter().map(Post::wake_at).fold(deadline, Time::min));
        let ready: heapless::Vec<_, MAX_DESCRIPTORS> = descriptors.iter().map(|fd| !fd.revents().is_empty()).collect();
        drop(descriptors);

        let (others, links) = ready.split_at(others.len());
        let (now, mut ready) = (clock::now(), links.iter().copied());
        self.remains.retain_mut(|remains| matches!(remains.child.try_wait(), Ok(None)));
        for place in 0..self.posts.len() {
            let Post { worker, start_at, .. } = &mut self.posts[place];
            if worker.is_some() && ready.next() == Some(true) {
                self.receive(place, now, sink);
            } else if worker.as_mut().is_some_and(|worker| worker.is_stuck(now)) {
                self.blame(place, Fault::Hung, now, sink);
            } else if worker.is_none() && *start_at <= now {
                self.launch(place, now);
            }
        }
        others.contains(&true)
    }

    /// Has everything read once more, and returns when that is done or cannot be.
    pub(crate) fn finish(&mut self, sink: &mut dyn Sink) {
        self.is_finishing = true;
        for place in 0..self.posts.len() {
            let is_faulty = matches!(self.posts[place].scope, Scope::Only(gpu) if self.stream.fault_of(gpu).is_some());
            if is_faulty || self.posts[place].wake_at() > clock::now() && self.posts[place].worker.is_none() {
                self.dismiss(place, Activity::Idle);
            }
        }
        self.tell(Command::Finish);
        while !self.is_done() {
            self.step(&[], Time::MAX, sink);
        }
    }

    fn launch(&mut self, place: usize, now: Time) {
        let post = &mut self.posts[place];
        let would_join = |remains: &Remains| match remains.stuck_in {
            Activity::Idle => false,
            activity => activity.gpu().is_none_or(|gpu| post.scope.contains(gpu)),
        };
        if self.remains.iter().any(would_join) {
            return self.retry_later(place, now);
        }
        let attach_patience_us = match post.scope {
            Scope::Only(_) => 30 * SECOND,
            Scope::AllBut(_) if self.orders.slots.is_none() => 5 * SECOND,
            // The other GPUs' buffers are filling, and the driver is awake.
            Scope::AllBut(_) => SECOND,
        };
        let orders = Orders { scope: post.scope.clone(), ..self.orders.clone() };
        let briefing = Briefing { orders, is_thorough: self.purpose == Purpose::Service };
        match Process::start(&self.command, &briefing, attach_patience_us) {
            Ok(mut worker) => {
                let last = self.is_finishing.then_some(Command::Finish);
                self.changes.iter().copied().chain(last).for_each(|command| worker.tell(command));
                post.worker = Some(worker);
            }
            Err(error) => {
                self.status.get_or_insert(Err(Error::system("start a worker process", error)));
                self.retry_later(place, now);
            }
        }
    }

    fn retry_later(&mut self, place: usize, now: Time) {
        self.posts[place].back_off(now);
        if self.is_finishing {
            self.posts[place].start_at = Time::MAX;
        }
    }

    /// Ends a post's worker, and starts no other. Returns whether it had got as far as sampling.
    fn dismiss(&mut self, place: usize, stuck_in: Activity) -> bool {
        self.posts[place].start_at = Time::MAX;
        let Some(worker) = self.posts[place].worker.take() else { return false };
        let was_ready = worker.is_ready;
        self.remains.push(Remains { child: worker.kill(), stuck_in });
        was_ready
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        (0..self.posts.len()).for_each(|place| _ = self.dismiss(place, Activity::Idle));
        let deadline = clock::now().plus(EXIT_PATIENCE_US);
        loop {
            self.remains.retain_mut(|remains| matches!(remains.child.try_wait(), Ok(None)));
            if self.remains.iter().all(|remains| remains.stuck_in != Activity::Idle) || clock::now() > deadline {
                break;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}
