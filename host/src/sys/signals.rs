//! Signals as data: blocked, and read from a descriptor. No handler runs, and no disposition changes.

use std::mem::MaybeUninit;

/// The signals by which people and schedulers stop or warn a job.
pub(crate) const FOR_THE_JOB: [i32; 8] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
];

/// A set of signals.
#[derive(Clone, Copy)]
pub(crate) struct Mask(pub(crate) libc::sigset_t);

impl Mask {
    pub(crate) fn of(signals: &[i32]) -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigemptyset` initialises the set, and `sigaddset` refuses a number that is out of range.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            signals.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
            Self(set.assume_init())
        }
    }

    /// Blocks these in this thread, and in the threads and processes that it starts. Returns the mask as it was.
    pub(crate) fn block(&self) -> Self {
        let mut before = Self::of(&[]);
        // SAFETY: both pointers are to initialised sets.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &self.0, &mut before.0) };
        before
    }
}
