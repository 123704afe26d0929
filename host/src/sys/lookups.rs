//! Questions to the system that may never be answered, such as to a name service that is down.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Mutex, PoisonError};

use gpulse_core::Time;

use super::clock;

/// Runs each look-up on a thread of its own, so that one which is stuck holds up neither the caller nor the others.
#[derive(Debug)]
pub(crate) struct Lookups<T> {
    thread_name: &'static str,
    sender: Sender<T>,
    /// The mutex is never locked. It lets what holds this be `Sync`.
    answers: Mutex<Receiver<T>>,
    under_way: usize,
}

impl<T: Send + 'static> Lookups<T> {
    pub(crate) fn new(thread_name: &'static str) -> Self {
        let (sender, answers) = channel();
        Self { thread_name, sender, answers: Mutex::new(answers), under_way: 0 }
    }

    /// Starts a look-up. If there is no thread to be had, it goes unanswered.
    pub(crate) fn start(&mut self, look_up: impl FnOnce() -> T + Send + 'static) {
        let sender = self.sender.clone();
        let thread = std::thread::Builder::new().name(self.thread_name.into());
        self.under_way += usize::from(thread.spawn(move || sender.send(look_up()).ok()).is_ok());
    }

    /// The next answer; `None` at the deadline, or at once if none is to come.
    pub(crate) fn next(&mut self, deadline: Time) -> Option<T> {
        let left = self.under_way.checked_sub(1)?;
        let answers = self.answers.get_mut().unwrap_or_else(PoisonError::into_inner);
        let answer = answers.recv_timeout(clock::until(deadline)).ok()?;
        self.under_way = left;
        Some(answer)
    }
}
