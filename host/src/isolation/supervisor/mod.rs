//! Samples through worker processes, and outlives them.
//!
//! One worker reads all the GPUs. When it dies or is stuck, the GPU that it was asking about is recorded as faulty,
//! and a new worker takes the others at once. The faulty GPU is tried again, with back-off, in a worker of its own.

mod replies;
mod slot;

use std::os::fd::{AsFd, BorrowedFd};
use std::process::Child;
use std::time::Duration;

use super::merge::Merger;
use super::process::WorkerProcess;
use gpulse_core::codec::{Decoder, MAX_FRAME};
use gpulse_core::{Fault, MILLISECOND, SECOND, Sink, Time};
use rustix::event::{PollFd, PollFlags};
use slot::WorkerSlot;

use super::protocol::{MAX_MESSAGE, WorkerInit};
use crate::sampler::{Command, SamplerConfig, Scope};
use crate::sys::Activity;
use crate::{Config, Error, Inventory, WorkerCommand, clock};

/// How long the last reading may take. A job's end is then reported within 3 s, whatever the driver does.
const FINISH_TIMEOUT_US: i64 = 2200 * MILLISECOND;
/// The same, from when the caller is interrupted. A healthy driver needs a small part of it.
const INTERRUPTED_TIMEOUT_US: i64 = 500 * MILLISECOND;
/// How long the workers have to exit when all is done, so that they can be reaped.
const EXIT_TIMEOUT_US: i64 = 500 * MILLISECOND;
/// A slot for each of the most GPUs, the first slot, and the caller's descriptors.
const MAX_DESCRIPTORS: usize = 104;

/// Who the samples are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A job that must start soon. If there is no GPU, that is final.
    Job,
    /// A caller that wants to know what each GPU supports, and to wait for a driver that comes later.
    Service,
}

/// A worker that has been killed, and not yet reaped.
#[derive(Debug)]
struct ExitingWorker {
    child: Child,
    /// What it was stuck in, if anything. That is not tried again while it lasts, or they would pile up.
    stuck_in: Activity,
}

#[derive(Debug)]
pub(crate) struct Supervisor {
    command: WorkerCommand,
    purpose: Purpose,
    config: SamplerConfig,
    /// The changes of period so far, which each new worker is told.
    changes: Vec<Command>,
    /// The first is for the healthy GPUs, and each other for one that has failed.
    slots: Vec<WorkerSlot>,
    exiting: Vec<ExitingWorker>,
    status: Option<Result<Inventory, Error>>,
    merger: Merger,
    decoder: Decoder<Vec<u8>>,
    message: Vec<u8>,
    is_finishing: bool,
}

impl Supervisor {
    /// Starts the first worker, and does not wait for it.
    pub(crate) fn start(config: Config, command: WorkerCommand, purpose: Purpose) -> Self {
        let config = SamplerConfig::new(config, clock::now());
        let mut supervisor = Self {
            command,
            purpose,
            slots: vec![WorkerSlot::new(config.scope.clone())],
            config,
            changes: Vec::new(),
            exiting: Vec::new(),
            status: None,
            merger: Merger::default(),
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
        self.slots.iter().all(|slot| slot.wake_at() == Time::MAX)
    }

    /// Whether a worker has yet to confirm a flush.
    pub(crate) fn is_flushing(&self) -> bool {
        self.workers().any(|worker| worker.is_ready && worker.flushes_pending > 0)
    }

    /// Whether a child is one of the workers, present or past.
    pub(crate) fn owns(&self, pid: u32) -> bool {
        self.workers()
            .map(WorkerProcess::pid)
            .chain(self.exiting.iter().map(|worker| worker.child.id()))
            .any(|own| own == pid)
    }

    fn workers(&self) -> impl Iterator<Item = &WorkerProcess> {
        self.slots.iter().filter_map(|slot| slot.worker.as_ref())
    }

    /// Passes a command on to the workers.
    pub(crate) fn tell(&mut self, command: Command) {
        if let Command::SetPeriod { gpu, metric, .. } = command {
            let is_same =
                |old: &Command| matches!(*old, Command::SetPeriod { gpu: g, metric: m, .. } if (g, m) == (gpu, metric));
            self.changes.retain(|old| !is_same(old));
            self.changes.push(command);
        }
        self.slots.iter_mut().filter_map(|slot| slot.worker.as_mut()).for_each(|worker| worker.tell(command));
    }

    /// Sleeps until something happens or `deadline` comes, deals with it, and says whether one of `others` is readable.
    pub(crate) fn step(&mut self, others: &[BorrowedFd<'_>], deadline: Time, sink: &mut dyn Sink) -> bool {
        let links = self.workers().map(|worker| worker.link.as_fd());
        let readable = |descriptor| PollFd::from_borrowed_fd(descriptor, PollFlags::IN);
        let mut descriptors: heapless::Vec<_, MAX_DESCRIPTORS> =
            others.iter().copied().chain(links).map(readable).collect();
        clock::wait(&mut descriptors, self.slots.iter().map(WorkerSlot::wake_at).fold(deadline, Time::min));
        let ready: heapless::Vec<_, MAX_DESCRIPTORS> = descriptors.iter().map(|fd| !fd.revents().is_empty()).collect();
        drop(descriptors);

        let (others, links) = ready.split_at(others.len());
        let now = clock::now();
        let mut ready = links.iter().copied();
        self.exiting.retain_mut(|worker| matches!(worker.child.try_wait(), Ok(None)));
        for index in 0..self.slots.len() {
            let WorkerSlot { worker, start_at, .. } = &mut self.slots[index];
            if worker.is_some() && ready.next() == Some(true) {
                self.receive(index, now, sink);
            } else if worker.as_mut().is_some_and(|worker| worker.is_stuck(now)) {
                self.handle_fault(index, Fault::Hung, now, sink);
            } else if worker.is_none() && *start_at <= now {
                self.launch(index, now);
            }
        }
        others.contains(&true)
    }

    /// Has everything read once more, and returns when that is done or the time for it is up.
    ///
    /// That time is cut short once `interrupt` is readable, or from the start if `is_interrupted`.
    pub(crate) fn finish(&mut self, interrupt: Option<BorrowedFd<'_>>, is_interrupted: bool, sink: &mut dyn Sink) {
        self.is_finishing = true;
        for index in 0..self.slots.len() {
            let is_faulty = matches!(self.slots[index].scope, Scope::Only(gpu) if self.merger.fault_of(gpu).is_some());
            if is_faulty || self.slots[index].wake_at() > clock::now() && self.slots[index].worker.is_none() {
                self.stop_worker(index, Activity::Idle);
            }
        }
        self.tell(Command::Finish);
        let mut deadline = clock::now().plus(if is_interrupted { INTERRUPTED_TIMEOUT_US } else { FINISH_TIMEOUT_US });
        let mut interrupt = interrupt;
        while !self.is_done() && clock::now() < deadline {
            if self.step(interrupt.as_slice(), deadline, sink) {
                interrupt = None;
                deadline = deadline.min(clock::now().plus(INTERRUPTED_TIMEOUT_US));
            }
        }
        (0..self.slots.len()).for_each(|index| self.abandon(index, sink));
    }

    fn launch(&mut self, index: usize, now: Time) {
        let slot = &mut self.slots[index];
        let would_join = |worker: &ExitingWorker| match worker.stuck_in {
            Activity::Idle => false,
            activity => activity.gpu().is_none_or(|gpu| slot.scope.contains(gpu)),
        };
        if self.exiting.iter().any(would_join) {
            return self.retry_later(index, now);
        }
        let attach_timeout_us = match slot.scope {
            Scope::Only(_) => 30 * SECOND,
            Scope::AllBut(_) if self.config.slots.is_none() => 5 * SECOND,
            // The other GPUs' buffers are filling, and the driver is awake.
            Scope::AllBut(_) => SECOND,
        };
        let mut config = SamplerConfig { scope: slot.scope.clone(), ..self.config.clone() };
        if matches!(slot.scope, Scope::Only(_)) {
            config.config.drop_optional_gpm();
        }
        let init = WorkerInit { config, probes_metrics: self.purpose == Purpose::Service };
        match WorkerProcess::start(&self.command, &init, attach_timeout_us) {
            Ok(mut worker) => {
                let last = self.is_finishing.then_some(Command::Finish);
                self.changes.iter().copied().chain(last).for_each(|command| worker.tell(command));
                slot.worker = Some(worker);
            }
            Err(error) => {
                self.status.get_or_insert(Err(Error::system("start a worker process", error)));
                self.retry_later(index, now);
            }
        }
    }

    fn retry_later(&mut self, index: usize, now: Time) {
        let slot = &mut self.slots[index];
        slot.start_at = if self.is_finishing { Time::MAX } else { now.plus(slot.back_off.next_wait_us()) };
    }

    /// Ends a slot's worker, and starts no other. Returns whether it had got as far as sampling.
    fn stop_worker(&mut self, index: usize, stuck_in: Activity) -> bool {
        self.slots[index].start_at = Time::MAX;
        let Some(worker) = self.slots[index].worker.take() else { return false };
        let was_ready = worker.is_ready;
        self.exiting.push(ExitingWorker { child: worker.kill(), stuck_in });
        was_ready
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        (0..self.slots.len()).for_each(|index| _ = self.stop_worker(index, Activity::Idle));
        let deadline = clock::now().plus(EXIT_TIMEOUT_US);
        loop {
            self.exiting.retain_mut(|worker| matches!(worker.child.try_wait(), Ok(None)));
            if self.exiting.iter().all(|worker| worker.stuck_in != Activity::Idle) || clock::now() > deadline {
                break;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}
