//! The processes of a job that is not our child, whose orphans therefore go to init.
//!
//! `/proc` is listed once. After that only the pids that the kernel has handed out since the last look are read, so
//! the cost does not grow with the number of unrelated processes.

use std::collections::BTreeMap;

use crate::procfs::{self, Stat};

/// Past this many new pids, listing `/proc` is cheaper than trying each.
const MOST_NEW_PIDS: u32 = 8192;

#[derive(Debug)]
pub(in crate::cli) struct Tree {
    root: u32,
    members: BTreeMap<u32, Stat>,
    last_pid: Option<u32>,
}

impl Tree {
    /// The tree below `root`; `None` if there is no such process.
    pub(in crate::cli) fn of(root: u32) -> Option<Self> {
        let mut tree = Self { root, members: BTreeMap::from([(root, Stat::of(root)?)]), last_pid: None };
        tree.refresh();
        Some(tree)
    }

    /// Takes in the new processes, and lets go of those that have been reaped.
    pub(in crate::cli) fn refresh(&mut self) {
        let newest = last_pid();
        match (std::mem::replace(&mut self.last_pid, newest), newest) {
            (Some(before), Some(newest)) if newest.wrapping_sub(before) <= MOST_NEW_PIDS => {
                (before + 1..=newest).for_each(|pid| _ = self.adopt(pid));
            }
            _ => self.adopt_from_list(),
        }
        self.members.retain(|&pid, known| {
            Stat::of(pid).filter(|now| now.start == known.start).map(|now| *known = now).is_some()
        });
    }

    fn adopt_from_list(&mut self) {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut all: Vec<(u32, Stat)> = pids.filter_map(|pid| Some((pid, Stat::of(pid)?))).collect();
        // Pids wrap round, but no child starts before its parent.
        all.sort_by_key(|(pid, stat)| (stat.start, *pid));
        for (pid, stat) in all {
            if self.descends(&stat) {
                self.members.entry(pid).or_insert(stat);
            }
        }
    }

    fn adopt(&mut self, pid: u32) -> Option<()> {
        let stat = Stat::of(pid).filter(|stat| self.descends(stat) && !stat.is_thread)?;
        self.members.entry(pid).or_insert(stat);
        Some(())
    }

    /// A process whose parent ended between two looks is still known by its group, if a member leads that.
    fn descends(&self, stat: &Stat) -> bool {
        let is_elder = |pid| self.members.get(&pid).is_some_and(|member: &Stat| member.start <= stat.start);
        // A shell puts the other commands of a pipeline in the first one's group, and they have its parent.
        let is_sibling =
            self.members.get(&self.root).is_some_and(|root| root.parent == stat.parent && root.parent != 1);
        is_elder(stat.parent) || (is_elder(stat.group) && !is_sibling)
    }

    pub(in crate::cli) fn includes(&self, pid: u32, stat: &Stat) -> bool {
        self.members.get(&pid).is_some_and(|member| member.start == stat.start)
    }

    /// Whether the first process was running at the last look.
    pub(in crate::cli) fn is_running(&self) -> bool {
        self.members.get(&self.root).is_some_and(|root| !root.is_zombie)
    }

    /// Each process as of the last look, by pid.
    pub(in crate::cli) fn members(&self) -> &BTreeMap<u32, Stat> {
        &self.members
    }
}

/// The pid that the kernel handed out last. Some sandboxes always say 0.
fn last_pid() -> Option<u32> {
    let mut buffer = [0; 128];
    let text = str::from_utf8(procfs::read(format_args!("/proc/loadavg"), &mut buffer)?).ok()?;
    text.split_ascii_whitespace().nth(4)?.parse().ok().filter(|&pid| pid != 0)
}
