//! What a tree of processes has used, from `/proc`.
//!
//! A process's CPU time and IO pass to whoever reaps it. So the job's totals are those of the living, and those that
//! have passed out of the tree: exactly if [`Usage::reap`] took them, and otherwise as of our last look.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::{Add, Sub};

use gpulse_core::JobEnd;

use super::child::Child;
use super::tree::Tree;
use crate::sys::procfs::{self, Stat};

const IO_LABELS: [&str; 4] = ["rchar:", "read_bytes:", "wchar:", "write_bytes:"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    /// System, and user.
    pub(crate) cpu_ticks: [u64; 2],
    /// `rchar`, `read_bytes`, `wchar` and `write_bytes`.
    pub(crate) io_bytes: [u64; 4],
}

impl Totals {
    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            cpu_ticks: zip(self.cpu_ticks, other.cpu_ticks, with),
            io_bytes: zip(self.io_bytes, other.io_bytes, with),
        }
    }

    /// What our own children have left us.
    fn inherited() -> Self {
        let [ours, this_thread] = ["self", "thread-self"].map(|name| io_bytes(name).unwrap_or_default());
        let cpu_ticks = Stat::of(std::process::id()).map(|stat| [stat.system_ticks, stat.user_ticks]);
        Self { cpu_ticks: cpu_ticks.unwrap_or_default(), io_bytes: zip(ours, this_thread, u64::saturating_sub) }
    }
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Totals {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

fn zip<const N: usize>(a: [u64; N], b: [u64; N], with: fn(u64, u64) -> u64) -> [u64; N] {
    std::array::from_fn(|index| with(a[index], b[index]))
}

fn io_bytes(process: impl std::fmt::Display) -> Option<[u64; 4]> {
    let mut bytes = [0; 4];
    for line in procfs::read(format_args!("/proc/{process}/io"), &mut [0; 512])?.split(|&byte| byte == b'\n') {
        procfs::add_figures(&mut bytes, IO_LABELS, line);
    }
    Some(bytes)
}

/// A process as of the last look.
#[derive(Clone, Copy, Debug)]
struct Member {
    start: u64,
    parent: u32,
    totals: Totals,
}

#[derive(Debug)]
pub(crate) struct Usage {
    tree: Tree,
    members: BTreeMap<u32, Member>,
    departed: Totals,
    /// Our own pid, once we count the children that we reap.
    reaper: Option<u32>,
    has_io: bool,
}

impl Usage {
    /// Only `root`, until it is refreshed; `None` if there is no such process.
    pub(crate) fn of(root: u32) -> Option<Self> {
        let tree = Tree::unexplored(root)?;
        Some(Self { tree, members: BTreeMap::new(), departed: Totals::default(), reaper: None, has_io: false })
    }

    /// Reaps the children that have ended, and counts all that they used, unless they were only workers.
    pub(crate) fn reap(&mut self, child: &mut Child, is_worker: impl Fn(u32) -> bool) -> Option<JobEnd> {
        self.reaper = Some(std::process::id());
        let before = Totals::inherited();
        let has_one_of_the_job = Cell::new(false);
        let end = child.reap(|pid| {
            has_one_of_the_job.update(|has| has || !is_worker(pid));
            is_worker(pid)
        });
        if has_one_of_the_job.get() {
            self.departed = self.departed + (Totals::inherited() - before);
        }
        end
    }

    /// Looks again. It allocates only for processes that are new.
    pub(crate) fn refresh(&mut self, is_orphan: &dyn Fn(u32, &Stat) -> bool) -> &Self {
        self.tree.refresh(is_orphan);
        let living = self.tree.members();
        let lives = |pid, member: &Member| living.get(&pid).is_some_and(|stat| stat.start == member.start);
        self.departed = self.departed + lost_to_strangers(&self.members, lives, self.reaper);
        self.members.retain(|&pid, member| lives(pid, member));
        for (&pid, stat) in living {
            let new = Member { start: stat.start, parent: stat.parent, totals: Totals::default() };
            let member = self.members.entry(pid).or_insert(new);
            member.parent = stat.parent;
            member.totals.cpu_ticks = [stat.system_ticks, stat.user_ticks];
            // Only root may read the IO of a process that has ended or has changed its user.
            if let Some(io_bytes) = io_bytes(pid) {
                member.totals.io_bytes = io_bytes;
                self.has_io = true;
            }
        }
        self
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.tree
    }

    pub(crate) fn totals(&self) -> Totals {
        self.members.values().map(|member| member.totals).fold(self.departed, Add::add)
    }

    /// Whether the IO of any process could be read.
    pub(super) fn has_io(&self) -> bool {
        self.has_io
    }
}

/// The totals of the processes that have gone, and have left them to no ancestor that is still counted.
fn lost_to_strangers(
    before: &BTreeMap<u32, Member>,
    lives: impl Fn(u32, &Member) -> bool,
    reaper: Option<u32>,
) -> Totals {
    let is_heir = |pid| Some(pid) == reaper || before.get(&pid).is_some_and(|member| lives(pid, member));
    let is_counted = |pid: u32| {
        let line = std::iter::successors(Some(pid), |pid| Some(before.get(pid)?.parent));
        line.take(before.len() + 1).any(is_heir)
    };
    let lost = before.iter().filter(|&(&pid, _)| !is_counted(pid));
    lost.map(|(_, member)| member.totals).fold(Totals::default(), Add::add)
}

#[cfg(test)]
mod tests {
    use super::*;

    const US: u32 = 5;

    /// Each process is a pid and a parent, and has used as many ticks as its pid.
    fn members(processes: &[(u32, u32)]) -> BTreeMap<u32, Member> {
        let totals = |pid: u32| Totals { cpu_ticks: [0, pid.into()], ..Totals::default() };
        processes.iter().map(|&(pid, parent)| (pid, Member { start: 0, parent, totals: totals(pid) })).collect()
    }

    #[test]
    fn only_what_no_counted_ancestor_inherits_is_kept_apart() {
        let lost = |before, living: &[u32], reaper| {
            lost_to_strangers(&members(before), |pid, _| living.contains(&pid), reaper).cpu_ticks[1]
        };
        assert_eq!(lost(&[(10, 2), (20, 10), (40, 20)], &[10], None), 0, "the root has them");
        assert_eq!(lost(&[(10, 2), (20, 1), (40, 20)], &[10], None), 60, "init has reaped an orphan");
        assert_eq!(lost(&[(10, US), (20, 10)], &[], Some(US)), 0, "we have them");
        assert_eq!(lost(&[(10, US), (20, 10)], &[], None), 30, "we reaped them without counting");
    }
}
