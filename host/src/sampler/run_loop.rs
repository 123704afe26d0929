//! The one sampling loop, for a thread and for a worker process alike: poll, wait, take commands.

use std::os::fd::AsFd;

use gpulse_core::{MILLISECOND, Sink, Time};
use rustix::event::{PollFd, PollFlags};

use super::{Command, Sampler};
use crate::clock;

/// For how long fast polling may sleep without listening for commands, which is the cheaper way to sleep.
const UNINTERRUPTED_US: i64 = 20 * MILLISECOND;

/// Whoever a running sampler takes commands from. Its descriptor is readable while a command waits.
pub(crate) trait Controller: AsFd {
    /// The next command; `None` if the controller has gone.
    fn receive(&mut self) -> Option<Command>;

    /// Says that the sink has what a [`Command::Flush`] asked for.
    fn confirm_flush(&mut self);
}

impl Sampler {
    /// Samples until it is told to finish, its controller goes, or its replay ends.
    ///
    /// A sink that gathers records, and is to pass them on before a chunk ends, is flushed every `flush_period_us`.
    pub(crate) fn run(&mut self, controller: &mut impl Controller, flush_period_us: Option<i64>, sink: &mut impl Sink) {
        let mut flush_at = Time::MIN;
        let mut listen_at = Time::MIN;
        loop {
            let next = self.poll(sink);
            if let Some(period_us) = flush_period_us.filter(|_| next > flush_at) {
                sink.flush();
                flush_at = next.plus(period_us);
            }
            if next == Time::MAX {
                return;
            }
            if next < listen_at {
                std::thread::sleep(clock::until(next));
                continue;
            }
            listen_at = next.plus(UNINTERRUPTED_US);
            if clock::wait(&mut [PollFd::new(controller, PollFlags::IN)], next) {
                let Some(command) = controller.receive() else { return };
                listen_at = Time::MIN;
                self.apply(command, sink);
                sink.flush();
                match command {
                    Command::Flush => controller.confirm_flush(),
                    Command::Finish => return,
                    _ => {}
                }
            }
        }
    }
}
