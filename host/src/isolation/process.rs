//! A worker process, seen from outside: started, watched for progress, and killed without being waited for.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use gpulse_core::{MILLISECOND, SECOND, Time};
use rustix::process::{Pid, Signal};

use super::protocol::{Link, WorkerInit};
use super::worker;
use crate::sampler::Command;
use crate::sys::{Activity, Beat, CALL_TIMEOUT_US, Heartbeat};
use crate::{WorkerCommand, clock};

/// A worker sends a frame at the end of each chunk. One that is this late with it is looked at. So a hang is known when
/// it is a second overdue, and the other GPUs' power is then still in the driver's 2.4 s buffer.
const LATENESS_US: i64 = 250 * MILLISECOND;
const CHECK_PERIOD_US: i64 = 100 * MILLISECOND;
/// Initialising a driver that nothing else has open takes seconds for each GPU.
const OPEN_TIMEOUT_US: i64 = 60 * SECOND;
/// For a worker that is outside the driver and still does not move, as when it has been stopped.
const IDLE_TIMEOUT_US: i64 = 10 * SECOND;
/// Once the end has been asked for, a GPU that does not attach must leave time for the others.
const LAST_ATTACH_TIMEOUT_US: i64 = SECOND;

#[derive(Debug)]
pub(super) struct WorkerProcess {
    child: Child,
    pub(super) link: Link,
    heartbeat: Heartbeat,
    pub(super) started: Time,
    pub(super) is_ready: bool,
    pub(super) chunk_period_us: i64,
    /// How many flushes it has yet to confirm.
    pub(super) flushes_pending: u32,
    attach_timeout_us: i64,
    is_finishing: bool,
    pub(super) check_at: Time,
    /// What it was doing at the last look, and since when that has been seen.
    last_beat: Option<(Beat, Time)>,
}

impl WorkerProcess {
    pub(super) fn start(command: &WorkerCommand, init: &WorkerInit, attach_timeout_us: i64) -> io::Result<Self> {
        let (link, their_link) = Link::pair()?;
        let (heartbeat, their_heartbeat) = Heartbeat::create()?;
        link.send(init)?;
        let mut command = command.titled("gpulse-worker");
        command.env(worker::VARIABLE, worker::RELEASE).stdin(their_link).stdout(their_heartbeat).stderr(Stdio::null());
        // Its own group keeps it from the terminal's signals, and lets its children be killed with it.
        let child = command.process_group(0).spawn()?;
        let started = clock::now();
        Ok(Self {
            child,
            link,
            heartbeat,
            started,
            is_ready: false,
            chunk_period_us: SECOND,
            flushes_pending: 0,
            attach_timeout_us,
            is_finishing: false,
            check_at: started.plus(CHECK_PERIOD_US),
            last_beat: None,
        })
    }

    pub(super) fn pid(&self) -> u32 {
        self.child.id()
    }

    /// A worker that cannot be told anything is dead or stuck, and will be found to be so.
    pub(super) fn tell(&mut self, command: Command) {
        let is_sent = self.link.send(&command).is_ok();
        self.flushes_pending += u32::from(is_sent && command == Command::Flush);
        if command == Command::Finish {
            self.is_finishing = true;
            self.check_at = self.check_at.min(clock::now().plus(CHECK_PERIOD_US));
        }
    }

    pub(super) fn was_heard(&mut self, now: Time) {
        self.check_at = now.plus(if self.is_finishing { CHECK_PERIOD_US } else { self.chunk_period_us + LATENESS_US });
        self.last_beat = None;
    }

    pub(super) fn activity(&self) -> Activity {
        self.heartbeat.look().activity()
    }

    /// Whether it has been in one call for too long.
    ///
    /// That is judged from two looks and not from its silence, which a suspended machine would cause too.
    pub(super) fn is_stuck(&mut self, now: Time) -> bool {
        if now < self.check_at {
            return false;
        }
        let beat = self.heartbeat.look();
        let since = self.last_beat.filter(|&(seen, _)| seen == beat).map_or(now, |(_, since)| since);
        self.last_beat = Some((beat, since));
        let deadline = since.plus(self.timeout_us(beat.activity()));
        self.check_at = deadline.min(now.plus(CHECK_PERIOD_US));
        now >= deadline
    }

    /// Whether it has been in one call for longer than a reading may take, whatever the call.
    pub(super) fn is_blocked(&self, now: Time) -> bool {
        let is_old = |(beat, since)| beat == self.heartbeat.look() && now.since(since) >= CALL_TIMEOUT_US;
        self.activity() != Activity::Idle && self.last_beat.is_some_and(is_old)
    }

    fn timeout_us(&self, activity: Activity) -> i64 {
        match activity {
            Activity::Idle => IDLE_TIMEOUT_US,
            Activity::Opening => OPEN_TIMEOUT_US,
            Activity::Attaching(_) if self.is_finishing => LAST_ATTACH_TIMEOUT_US,
            Activity::Attaching(_) => self.attach_timeout_us,
            Activity::Reading(_) => CALL_TIMEOUT_US,
        }
    }

    /// Kills it. A process that is stuck in the kernel may stay for good, so the caller must not wait for it.
    pub(super) fn kill(self) -> Child {
        rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL).ok();
        self.child
    }
}
