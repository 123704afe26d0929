//! The processes of a job, orphans included.
//!
//! `/proc` is listed once. After that only the pids that the kernel has handed out since the last look are read, so
//! the cost does not grow with the number of unrelated processes.

use std::collections::BTreeMap;

use crate::sys::procfs::{self, Stat};

/// Past this many new pids, listing `/proc` is cheaper than trying each.
const MOST_NEW_PIDS: u32 = 8192;

#[derive(Debug)]
pub(crate) struct Tree {
    root: u32,
    members: BTreeMap<u32, Stat>,
    last_pid: Option<u32>,
}

impl Tree {
    /// Only `root`, until it is refreshed; `None` if there is no such process.
    pub(crate) fn unexplored(root: u32) -> Option<Self> {
        Some(Self { root, members: BTreeMap::from([(root, Stat::of(root)?)]), last_pid: None })
    }

    /// Takes in the new processes, and lets go of those that have been reaped.
    ///
    /// A caller that inherits the job's orphans knows one when it sees it, and says so with `is_orphan`.
    pub(crate) fn refresh(&mut self, is_orphan: &dyn Fn(u32, &Stat) -> bool) {
        let newest = last_pid();
        match (std::mem::replace(&mut self.last_pid, newest), newest) {
            (Some(before), Some(newest)) if newest.wrapping_sub(before) <= MOST_NEW_PIDS => {
                for (pid, stat) in (before + 1..=newest).filter_map(|pid| Some((pid, Stat::of(pid)?))) {
                    self.consider(pid, stat, is_orphan);
                }
            }
            _ => list().into_iter().for_each(|(pid, stat)| self.consider(pid, stat, is_orphan)),
        }
        self.members.retain(|&pid, known| {
            Stat::of(pid).filter(|now| now.start == known.start).map(|now| *known = now).is_some()
        });
    }

    fn consider(&mut self, pid: u32, stat: Stat, is_orphan: &dyn Fn(u32, &Stat) -> bool) {
        // A job may start its own monitor, which is no part of its work.
        if !stat.is_thread && (self.descends(&stat) || is_orphan(pid, &stat)) && pid != std::process::id() {
            self.members.entry(pid).or_insert(stat);
        }
    }

    /// A process whose parent ended between two looks is still known by its group, if a member leads that.
    fn descends(&self, stat: &Stat) -> bool {
        let is_elder = |pid| self.members.get(&pid).is_some_and(|member: &Stat| member.start <= stat.start);
        // A shell puts the other commands of a pipeline in the first one's group, and they have its parent.
        let is_sibling =
            self.members.get(&self.root).is_some_and(|root| root.parent == stat.parent && root.parent != 1);
        is_elder(stat.parent) || (is_elder(stat.group) && !is_sibling)
    }

    pub(crate) fn includes(&self, pid: u32, stat: &Stat) -> bool {
        self.members.get(&pid).is_some_and(|member| member.start == stat.start)
    }

    /// Whether the first process was running at the last look. Its first thread may end before the others.
    pub(crate) fn is_running(&self) -> bool {
        self.members.get(&self.root).is_some_and(|root| !root.is_zombie || root.threads > 1)
    }

    /// Each process as of the last look, by pid.
    pub(crate) fn members(&self) -> &BTreeMap<u32, Stat> {
        &self.members
    }
}

/// Every process, parents first.
fn list() -> Vec<(u32, Stat)> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let mut all: Vec<(u32, Stat)> = pids.filter_map(|pid| Some((pid, Stat::of(pid)?))).collect();
    // Pids wrap round, but no child starts before its parent.
    all.sort_by_key(|(pid, stat)| (stat.start, *pid));
    all
}

/// The pid that the kernel handed out last. Some sandboxes always say 0.
fn last_pid() -> Option<u32> {
    let mut buffer = [0; 128];
    let text = str::from_utf8(procfs::read(format_args!("/proc/loadavg"), &mut buffer)?).ok()?;
    text.split_ascii_whitespace().nth(4)?.parse().ok().filter(|&pid| pid != 0)
}
