//! A job that we start. It keeps our streams, our process group and our terminal, and so does not notice us.

use std::ffi::OsString;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use gpulse_core::{JobEnd, SECOND};
use rustix::process::Pid;

use super::signal_probe::SignalProbe;
use crate::WorkerCommand;
use crate::sys::procfs::Stat;
use crate::sys::{Received, Signals, is_ignored};

/// Starts a job.
pub(crate) struct Launcher {
    ignores_children: bool,
    probe: Option<SignalProbe>,
}

impl Launcher {
    /// Makes this process fit to be a job's parent. The job's signals must be blocked already.
    pub(crate) fn new(worker: &WorkerCommand) -> Self {
        let ignores_children = is_ignored(libc::SIGCHLD);
        // SAFETY: no handler is installed. While SIGCHLD is ignored, the kernel would discard the job's status.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        // The job's orphans then come to us and not to init, so they are still known to be its own.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
        Self { ignores_children, probe: SignalProbe::start(worker).ok() }
    }

    pub(crate) fn start(
        self,
        words: &[OsString],
        environment: Option<(&str, String)>,
        signals: &Signals,
    ) -> io::Result<Child> {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mask = signals.original_mask;
        let ignores_children = self.ignores_children;
        let restore = move || {
            // SAFETY: both calls are async-signal-safe, and the mask is initialised.
            unsafe {
                libc::signal(libc::SIGCHLD, if ignores_children { libc::SIG_IGN } else { libc::SIG_DFL });
                libc::sigprocmask(libc::SIG_SETMASK, &mask.0, std::ptr::null_mut());
            }
            Ok(())
        };
        let mut command = Command::new(program);
        command.args(arguments).envs(environment);
        // SAFETY: `restore` neither allocates nor locks.
        let pid = unsafe { command.pre_exec(restore) }.spawn()?.id();
        let start = Stat::of(pid).map_or(0, |stat| stat.start);
        let filter = ChildFilter { parent: std::process::id(), first: (start, pid) };
        Ok(Child { pid, filter, probe: self.probe, cpu_us: 0, peak_rss: 0 })
    }
}

/// Tells the job's processes among our children.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ChildFilter {
    parent: u32,
    /// The start and the pid of the job's first process.
    first: (u64, u32),
}

impl ChildFilter {
    /// A child of ours that is older than the job was left to us by a shell's `other & exec gpulse …`.
    pub(crate) fn includes(self, pid: u32, stat: &Stat) -> bool {
        stat.parent == self.parent && (stat.start, pid) >= self.first
    }
}

pub(crate) struct Child {
    pub(crate) pid: u32,
    pub(crate) filter: ChildFilter,
    probe: Option<SignalProbe>,
    cpu_us: i64,
    peak_rss: i64,
}

impl Child {
    /// Sends the job a signal that we got, unless it has had it too.
    pub(crate) fn forward(&mut self, signal: Received) {
        let answer = self.probe.as_ref().and_then(|probe| probe.has_had(signal.number));
        if answer.is_none() {
            self.probe = None;
        }
        let Some(pid) = Pid::from_raw(self.pid as i32) else { return };
        let is_in_our_group = rustix::process::getpgid(Some(pid)) == Ok(rustix::process::getpgrp());
        if !(answer.unwrap_or(signal.is_from_kernel) && is_in_our_group) {
            // SAFETY: it takes no pointer. Unlike rustix's, it takes a real-time signal by its number.
            unsafe { libc::kill(pid.as_raw_pid(), signal.number) };
        }
    }

    /// Reaps the children that have ended, and says how the job did if its first process is among them.
    pub(crate) fn reap(&mut self, is_worker: impl Fn(u32) -> bool) -> Option<JobEnd> {
        let mut exit_code = None;
        while let Some(pid) = ended_child() {
            let is_jobs = !is_worker(pid) && Stat::of(pid).is_none_or(|stat| self.filter.includes(pid, &stat));
            let (status, usage) = reap(pid)?;
            if is_jobs {
                let us = |time: libc::timeval| time.tv_sec * SECOND + time.tv_usec;
                self.cpu_us += us(usage.ru_utime) + us(usage.ru_stime);
                self.peak_rss = self.peak_rss.max(usage.ru_maxrss * 1024);
            }
            if pid == self.pid {
                exit_code = status.code().or(status.signal().map(|signal| 128 + signal));
            }
        }
        let mut end = JobEnd::default();
        end.exit_code = Some(exit_code?);
        end.cpu_us = Some(self.cpu_us);
        end.peak_rss = Some(self.peak_rss);
        Some(end)
    }
}

/// A child that has ended. It is not reaped yet, so `/proc` still has it.
fn ended_child() -> Option<u32> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: `info` is valid for writes, and all zeros are valid for it. Its pid stays 0 if no child has ended.
    let pid = unsafe {
        libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        info.assume_init().si_pid()
    };
    u32::try_from(pid).ok().filter(|&pid| pid != 0)
}

fn reap(pid: u32) -> Option<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: both pointers are valid for writes, and all zeros are valid for `usage`.
    let (reaped, usage) = unsafe { (libc::wait4(pid as i32, &mut status, 0, usage.as_mut_ptr()), usage.assume_init()) };
    (reaped > 0).then(|| (ExitStatus::from_raw(status), usage))
}
