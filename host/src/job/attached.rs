//! The job of `record --pid`.

use std::os::fd::OwnedFd;

use anyhow::anyhow;
use gpulse_core::{Event, EventKind, JobEnd, MILLISECOND, Record, SECOND, Sink, Time};
use rustix::process::{Pid, PidfdFlags};

use super::attribution::{Attribution, quoted};
use super::tree::Tree;
use crate::{Visibility, clock};

/// A look is due a little before each second's samples wake us, and overdue a little after.
const LOOK_DUE_US: i64 = 900 * MILLISECOND;
const LOOK_OVERDUE_US: i64 = 1200 * MILLISECOND;

pub(crate) struct AttachedJob {
    attribution: Attribution,
    tree: Tree,
    looked_at: Time,
    /// The tree's CPU time at the first look, and the most since: it falls when an orphan ends.
    cpu_ticks: (u64, u64),
    peak_rss_pages: u64,
}

impl AttachedJob {
    pub(crate) fn find(pid: u32) -> anyhow::Result<Self> {
        let tree = Tree::of(pid).filter(Tree::is_running);
        let tree =
            tree.ok_or_else(|| anyhow!("there is no process {pid}\nhint: to start a job, use gpulse run -- COMMAND"))?;
        let words = proc_strings(pid, "cmdline");
        let attribution = Attribution { start: clock::now(), pid, command: quoted(words.iter().map(Into::into)) };
        let mut job = Self { looked_at: attribution.start, attribution, tree, cpu_ticks: (0, 0), peak_rss_pages: 0 };
        job.measure();
        job.cpu_ticks.0 = job.cpu_ticks.1;
        Ok(job)
    }

    /// The GPUs that the job's own environment allows; all of them if we may not read that.
    pub(crate) fn visibility(&self) -> Visibility {
        let variables = proc_strings(self.attribution.pid, "environ");
        Visibility::from_lookup(|name| {
            variables.iter().find_map(|entry| Some(entry.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        })
    }

    /// A descriptor that becomes readable when the job ends, if the kernel has such.
    pub(crate) fn exit(&self) -> Option<OwnedFd> {
        rustix::process::pidfd_open(Pid::from_raw(self.attribution.pid.try_into().ok()?)?, PidfdFlags::empty()).ok()
    }

    pub(crate) fn next_look(&self) -> Time {
        self.looked_at.plus(LOOK_OVERDUE_US)
    }

    /// Looks at the job, if that is due or `is_urgent`.
    pub(crate) fn has_ended(&mut self, is_urgent: bool) -> bool {
        let now = clock::now();
        if is_urgent || now.since(self.looked_at) >= LOOK_DUE_US {
            self.looked_at = now;
            self.tree.refresh();
            self.measure();
        }
        !self.tree.is_running()
    }

    fn measure(&mut self) {
        let members = self.tree.members().values();
        self.cpu_ticks.1 =
            self.cpu_ticks.1.max(members.clone().map(|member| member.user_ticks + member.system_ticks).sum());
        self.peak_rss_pages = members.map(|member| member.rss_pages).fold(self.peak_rss_pages, u64::max);
    }

    pub(crate) fn pass(&self, record: Record<'_>, sink: &mut impl Sink) {
        self.attribution.pass(record, |pid, stat| self.tree.includes(pid, stat), sink);
    }

    /// Says that the job has ended, or is no longer followed. Only its parent learns its exit status.
    pub(crate) fn end(&self, sink: &mut impl Sink) {
        let mut end = JobEnd::default();
        let ticks = self.cpu_ticks.1 - self.cpu_ticks.0;
        end.cpu_us = Some(ticks as i64 * SECOND / rustix::param::clock_ticks_per_second() as i64);
        end.peak_rss = Some(self.peak_rss_pages as i64 * rustix::param::page_size() as i64);
        self.attribution.declare(sink);
        sink.record(Record::Event(Event::new(clock::now(), None, EventKind::JobEnd(end))));
    }
}

/// The strings of a file under `/proc/PID` that has a NUL after each.
fn proc_strings(pid: u32, name: &str) -> Vec<String> {
    let bytes = std::fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(Into::into).collect()
}
