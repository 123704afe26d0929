//! The signals that a command waits for, on a descriptor.

use std::cell::Cell;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use super::signals::{Mask, for_the_job};

/// A signal that has arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Received {
    pub(crate) number: i32,
    /// Whether the kernel sent it, as for a terminal's Ctrl-C, and not a process.
    pub(crate) is_from_kernel: bool,
}

pub(crate) struct Signals {
    descriptor: OwnedFd,
    caught: Mask,
    /// A signal that was taken and put back.
    returned: Cell<Option<Received>>,
    /// What was blocked before, for a job to get back.
    pub(crate) original_mask: Mask,
}

impl Signals {
    /// Diverts `signals` to here. It must come before any thread is started, or that thread would take them.
    pub(crate) fn catch(signals: &[i32]) -> io::Result<Self> {
        let mask = Mask::of(signals);
        let original_mask = mask.block();
        // A write past `ulimit -f` then fails like one to a full disk, and does not end the process.
        Mask::of(&[libc::SIGXFSZ]).block();
        // SAFETY: the mask is initialised.
        let descriptor = unsafe { libc::signalfd(-1, &mask.0, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let descriptor = unsafe { OwnedFd::from_raw_fd(descriptor) };
        Ok(Self { descriptor, caught: mask, returned: Cell::new(None), original_mask })
    }

    /// The signals that ask a command to stop. Under `nohup`, a hang-up is not one.
    pub(crate) fn stopping() -> Vec<i32> {
        [libc::SIGINT, libc::SIGTERM].into_iter().chain((!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP)).collect()
    }

    /// The signals that the parent of a job needs: those to pass on, and the one that says that a child has ended.
    pub(crate) fn for_a_parent() -> Vec<i32> {
        [for_the_job(), vec![libc::SIGCHLD]].concat()
    }

    /// From now on, a child's end does not make the descriptor readable.
    pub(crate) fn stop_watching_children(&mut self) {
        // SAFETY: the mask is initialised, and the descriptor is a signalfd.
        unsafe {
            libc::sigdelset(&mut self.caught.0, libc::SIGCHLD);
            libc::signalfd(self.descriptor.as_raw_fd(), &self.caught.0, 0);
        }
    }

    /// The next signal that is waiting, if any.
    pub(crate) fn take(&self) -> Option<Received> {
        self.returned.take().or_else(|| self.read())
    }

    /// Makes a signal the next to be taken.
    pub(crate) fn put_back(&self, signal: Received) {
        self.returned.set(Some(signal));
    }

    /// Whether a signal has been put back. The descriptor does not show that one.
    pub(crate) fn has_returned(&self) -> bool {
        self.returned.get().is_some()
    }

    fn read(&self) -> Option<Received> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        rustix::io::read(&self.descriptor, &mut info).ok()?;
        let field = |offset: usize| info[offset..].first_chunk().map(|&bytes| i32::from_ne_bytes(bytes));
        Some(Received {
            number: field(std::mem::offset_of!(libc::signalfd_siginfo, ssi_signo))?,
            is_from_kernel: field(std::mem::offset_of!(libc::signalfd_siginfo, ssi_code))? == libc::SI_KERNEL,
        })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// Whether whoever started us has asked for `signal` to be ignored.
pub(crate) fn is_ignored(signal: i32) -> bool {
    let mut action = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only fills in `action`, for which all zeros are valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
