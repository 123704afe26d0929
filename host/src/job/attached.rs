//! A job that was running before we were, as for `record --pid`.

use gpulse_core::{JobEnd, MILLISECOND, Time};

use super::usage::Usage;
use crate::sys::procfs::{self, Stat};
use crate::{Visibility, clock};

/// A refresh is due a little before each second's samples wake us, and overdue a little after.
const REFRESH_DUE_US: i64 = 900 * MILLISECOND;
const REFRESH_OVERDUE_US: i64 = 1200 * MILLISECOND;

/// The job's processes, and what they have used since we attached.
#[derive(Debug)]
pub(crate) struct AttachedTree {
    pid: u32,
    usage: Usage,
    refreshed_at: Time,
    first_cpu_ticks: u64,
    peak_rss_pages: u64,
}

impl AttachedTree {
    /// `None` if no such process is running.
    pub(crate) fn find(pid: u32) -> Option<Self> {
        let usage = Usage::of(pid)?;
        let mut job = Self { pid, usage, refreshed_at: clock::now(), first_cpu_ticks: 0, peak_rss_pages: 0 };
        job.first_cpu_ticks = job.refresh().totals().cpu_ticks.iter().sum();
        job.usage.tree().is_running().then_some(job)
    }

    pub(super) fn pid(&self) -> u32 {
        self.pid
    }

    pub(super) fn command_line(&self) -> Vec<String> {
        procfs::strings(self.pid, "cmdline")
    }

    pub(super) fn includes(&self, pid: u32, stat: &Stat) -> bool {
        self.usage.tree().includes(pid, stat)
    }

    /// The GPUs that the job's own environment allows; all of them if we may not read that.
    pub(crate) fn visibility(&self) -> Visibility {
        Visibility::from_lookup(procfs::environment(self.pid))
    }

    pub(crate) fn next_refresh(&self) -> Time {
        self.refreshed_at.plus(REFRESH_OVERDUE_US)
    }

    /// Refreshes the tree, if that is due or `is_urgent`, and says whether its first process has ended.
    pub(crate) fn has_ended(&mut self, is_urgent: bool) -> bool {
        if is_urgent || clock::now().since(self.refreshed_at) >= REFRESH_DUE_US {
            self.refresh();
        }
        !self.usage.tree().is_running()
    }

    pub(super) fn refresh(&mut self) -> &Usage {
        self.refreshed_at = clock::now();
        self.usage.refresh(&|_, _| false);
        let members = self.usage.tree().members().values();
        self.peak_rss_pages = members.map(|member| member.rss_pages).fold(self.peak_rss_pages, u64::max);
        &self.usage
    }

    /// What the job has used. Only its parent learns its exit status.
    pub(crate) fn usage(&self) -> JobEnd {
        let ticks = self.usage.totals().cpu_ticks.iter().sum::<u64>().saturating_sub(self.first_cpu_ticks);
        let mut end = JobEnd::default();
        end.cpu_us = Some(procfs::ticks_to_us(ticks));
        end.peak_rss = Some(self.peak_rss_pages as i64 * rustix::param::page_size() as i64);
        end
    }
}
