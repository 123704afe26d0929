//! Signals as data: blocked, and read from a descriptor. No handler runs, and no disposition changes.

use std::mem::MaybeUninit;

/// The signals that would end us, and so are a job's to handle.
///
/// A real fault, such as a bad address, still ends a process that has its signal blocked.
pub(crate) fn for_the_job() -> Vec<i32> {
    // The terminal must be able to stop us along with the job.
    const STOPPING: [i32; 4] = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];
    const HARMLESS: [i32; 4] = [libc::SIGCHLD, libc::SIGCONT, libc::SIGURG, libc::SIGWINCH];
    // These come from our own writes too, and neither ends us.
    const OF_WRITES: [i32; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    let others = [&STOPPING[..], &HARMLESS, &OF_WRITES, &[libc::SIGKILL]].concat();
    (1..=libc::SIGSYS).filter(|signal| !others.contains(signal)).chain(libc::SIGRTMIN()..=libc::SIGRTMAX()).collect()
}

/// Stops this process as Ctrl-Z would have, if `SIGTSTP` were not blocked. Returns once it is continued.
///
/// With no shell that could continue it, the kernel discards the signal.
pub(crate) fn suspend() {
    let mask = Mask::of(&[libc::SIGTSTP]);
    // SAFETY: the set is initialised, and no handler runs.
    unsafe {
        libc::raise(libc::SIGTSTP);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &mask.0, std::ptr::null_mut());
    }
    mask.block();
}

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
