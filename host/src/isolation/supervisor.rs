//! Samples through worker processes, and outlives them.
//!
//! One worker reads all the GPUs. When it dies or is stuck, the GPU that it was asking about is recorded as faulty,
//! and a new worker takes the others at once. The faulty GPU is tried again, with back-off, in a worker of its own.

use std::os::fd::{AsFd, BorrowedFd};
use std::process::Child;
use std::time::Duration;

use super::merge::{Stream, absence_for};
use super::process::Process;
use gpulse_core::codec::{Decoder, MAX_FRAME};
use gpulse_core::{Fault, Gpu, MILLISECOND, SECOND, Sink, Time};
use rustix::event::{PollFd, PollFlags};

use super::protocol::{MAX_MESSAGE, Reply, WorkerInit};
use crate::sampler::{Command, SamplerConfig, Scope, whole};
use crate::sys::Activity;
use crate::{Config, Error, GpuInfo, Inventory, WorkerCommand, clock};

const FIRST_BACKOFF_US: i64 = 2 * SECOND;
const LONGEST_BACKOFF_US: i64 = 60 * SECOND;
/// How long the workers have to exit when all is done, so that they can be reaped.
const EXIT_TIMEOUT_US: i64 = 500 * MILLISECOND;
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
    orders: SamplerConfig,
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
        let orders = SamplerConfig::new(config, clock::now());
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
        let attach_timeout_us = match post.scope {
            Scope::Only(_) => 30 * SECOND,
            Scope::AllBut(_) if self.orders.slots.is_none() => 5 * SECOND,
            // The other GPUs' buffers are filling, and the driver is awake.
            Scope::AllBut(_) => SECOND,
        };
        let orders = SamplerConfig { scope: post.scope.clone(), ..self.orders.clone() };
        let init = WorkerInit { orders, is_thorough: self.purpose == Purpose::Service };
        match Process::start(&self.command, &init, attach_timeout_us) {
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

/// What the supervisor makes of a worker's messages, and of its death.
impl Supervisor {
    /// Takes one message from a post's worker.
    fn receive(&mut self, place: usize, now: Time, sink: &mut dyn Sink) {
        let Some(worker) = &mut self.posts[place].worker else { return };
        let Some(message) = worker.link.receive_bytes(&mut self.message) else {
            return self.blame(place, Fault::Crashed, now, sink);
        };
        worker.was_heard(now);
        // JSON is ASCII at its start, and a frame is not.
        if !message[0].is_ascii() {
            self.decoder.feed(message, &mut self.stream.join(worker.started, sink));
            return sink.flush();
        }
        match serde_json::from_slice(message) {
            Ok(Reply::Ready { inventory, slots, beat_us }) => {
                (worker.is_ready, worker.beat_us) = (true, beat_us);
                self.welcome(place, inventory, slots, sink);
            }
            Ok(Reply::Flushed) => worker.flushes_owed = worker.flushes_owed.saturating_sub(1),
            Ok(Reply::Done) => _ = self.dismiss(place, Activity::Idle),
            Ok(Reply::Failed(error)) => self.fail(place, error, now, sink),
            Err(error) => self.fail(place, Error::system("understand the worker", error), now, sink),
        }
    }

    fn welcome(&mut self, place: usize, mut inventory: Inventory, slots: usize, sink: &mut dyn Sink) {
        self.stream.set_driver_fault(None, sink);
        self.orders.slots = Some(slots);
        for gpu in inventory.gpus.iter().filter(|gpu| gpu.parent.is_none()) {
            self.orders.chosen.retain(|(index, uuid)| *index != gpu.index || !uuid.is_empty());
            if self.orders.chosen.iter().all(|&(index, _)| index != gpu.index) {
                self.orders.chosen.push((gpu.index, gpu.uuid.clone()));
            }
        }
        let is_missing = |gpu: &u16| inventory.gpus.iter().all(|found| found.index != *gpu);
        self.chosen_of(place).into_iter().filter(is_missing).for_each(|gpu| self.quarantine(gpu, Fault::Lost, sink));

        if inventory.gpus.is_empty() {
            self.dismiss(place, Activity::Idle);
            if place > 0 {
                self.retry_later(place, clock::now());
            }
        }
        if let (Scope::AllBut(faulty), None | Some(Err(_))) = (&self.posts[place].scope, &self.status) {
            inventory.gpus.extend(faulty.iter().map(|&gpu| self.unreachable(gpu)));
            inventory.gpus.sort_by_key(|gpu| whole(gpu.index));
            self.status = Some(Ok(inventory));
        }
    }

    fn unreachable(&self, gpu: u16) -> GpuInfo {
        let mut info = GpuInfo::from(Gpu::new(gpu));
        info.set_support(|_| Err(absence_for(self.stream.fault_of(gpu).unwrap_or(Fault::Lost))));
        info
    }

    /// The GPUs that a post has been known to read.
    fn chosen_of(&self, place: usize) -> Vec<u16> {
        self.orders
            .chosen
            .iter()
            .map(|&(index, _)| index)
            .filter(|&gpu| self.posts[place].scope.contains(gpu))
            .collect()
    }

    /// Deals with a worker that says it cannot sample.
    fn fail(&mut self, place: usize, error: Error, now: Time, sink: &mut dyn Sink) {
        self.dismiss(place, Activity::Idle);
        self.chosen_of(place).into_iter().for_each(|gpu| self.stream.fail_gpu(gpu, Fault::Lost, sink));
        if matches!(self.status, Some(Ok(_))) || self.purpose == Purpose::Service {
            self.retry_later(place, now);
        }
        self.note_failure(error);
    }

    fn note_failure(&mut self, error: Error) {
        if !matches!(self.status, Some(Ok(_))) {
            self.status = Some(Err(error));
        }
    }

    /// Deals with a worker that has died or is stuck.
    fn blame(&mut self, place: usize, fault: Fault, now: Time, sink: &mut dyn Sink) {
        let Some(worker) = &self.posts[place].worker else { return };
        let (activity, age_us) = (worker.activity(), now.since(worker.started));
        let was_ready = self.dismiss(place, if fault == Fault::Hung { activity } else { Activity::Idle });
        match activity.gpu() {
            Some(gpu) if place == 0 && self.posts[0].scope.contains(gpu) => {
                self.quarantine(gpu, fault, sink);
                self.launch(0, now);
            }
            // It was killed from outside. Its successor finds the history in the driver's buffers.
            None if was_ready && (age_us > FIRST_BACKOFF_US || self.posts[place].backoff_us == 0) => {
                self.posts[place].backoff_us = FIRST_BACKOFF_US;
                self.launch(place, now);
            }
            _ => {
                self.chosen_of(place).into_iter().for_each(|gpu| self.stream.fail_gpu(gpu, fault, sink));
                if place == 0 {
                    self.stream.set_driver_fault(Some(fault), sink);
                    self.note_failure(Error::unresponsive(match (fault, activity) {
                        (Fault::Hung, _) => "the GPU driver does not answer",
                        (_, Activity::Idle) => "the worker process ended before it had loaded the GPU driver",
                        _ => "the GPU driver's library crashed as it started",
                    }));
                }
                self.retry_later(place, now);
            }
        }
    }

    /// Records a GPU's fault, and moves it from the first post to one of its own.
    fn quarantine(&mut self, gpu: u16, fault: Fault, sink: &mut dyn Sink) {
        self.stream.fail_gpu(gpu, fault, sink);
        if let Scope::AllBut(faulty) = &mut self.posts[0].scope
            && !faulty.contains(&gpu)
        {
            faulty.push(gpu);
            self.posts.push(Post::new(Scope::Only(gpu)));
            self.retry_later(self.posts.len() - 1, clock::now());
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        (0..self.posts.len()).for_each(|place| _ = self.dismiss(place, Activity::Idle));
        let deadline = clock::now().plus(EXIT_TIMEOUT_US);
        loop {
            self.remains.retain_mut(|remains| matches!(remains.child.try_wait(), Ok(None)));
            if self.remains.iter().all(|remains| remains.stuck_in != Activity::Idle) || clock::now() > deadline {
                break;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}
