//! What a tree of processes has used, from `/proc`.
//!
//! A process's CPU time and IO pass to whoever reaps it. So the job's totals are those of the living, and those that
//! have passed out of the tree: to us, exactly, or to a stranger, as of our last look.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::{Add, Sub};

use gpulse_core::JobEnd;
use rustix::time::{ClockId, clock_gettime};

use crate::job::{Child, Tree};
use crate::sys::procfs::Stat;

const IO_LABELS: [&str; 4] = ["rchar:", "read_bytes:", "wchar:", "write_bytes:"];
const MEMORY_LABELS: [&str; 4] = ["Pss:", "Rss:", "Swap:", "Size:"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Totals {
    /// System, and user.
    cpu_ticks: [u64; 2],
    /// In the order of [`IO_LABELS`].
    io_bytes: [u64; 4],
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
        let [ours, this_thread] =
            ["/proc/self/io", "/proc/thread-self/io"].map(|path| figures(path, IO_LABELS).unwrap_or_default());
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

/// A process as of the last look.
#[derive(Clone, Copy, Debug)]
struct Member {
    start: u64,
    parent: u32,
    totals: Totals,
}

#[derive(Debug)]
pub(super) struct Usage {
    tree: Tree,
    root_start: u64,
    members: BTreeMap<u32, Member>,
    departed: Totals,
}

impl Usage {
    /// `None` if there is no such process.
    pub(super) fn of(root: u32) -> Option<Self> {
        let tree = Tree::unexplored(root)?;
        let root_start = tree.members().get(&root)?.start;
        Some(Self { tree, root_start, members: BTreeMap::new(), departed: Totals::default() })
    }

    /// Reaps the children that have ended, and counts all that they used, unless they were only workers.
    pub(super) fn reap(&mut self, child: &mut Child, is_worker: impl Fn(u32) -> bool) -> Option<JobEnd> {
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

    pub(super) fn refresh(&mut self, is_orphan: &dyn Fn(u32, &Stat) -> bool) {
        self.tree.refresh_with(is_orphan);
        let before = std::mem::take(&mut self.members);
        for (&pid, stat) in self.tree.members() {
            // Only root may read the IO of a process that has ended or has changed its user.
            let earlier = || Some(before.get(&pid).filter(|known| known.start == stat.start)?.totals.io_bytes);
            let io_bytes = figures(&format!("/proc/{pid}/io"), IO_LABELS).or_else(earlier).unwrap_or_default();
            let totals = Totals { cpu_ticks: [stat.system_ticks, stat.user_ticks], io_bytes };
            self.members.insert(pid, Member { start: stat.start, parent: stat.parent, totals });
        }
        self.departed = self.departed + lost_to_strangers(&before, &self.members, std::process::id());
    }

    pub(super) fn is_running(&self) -> bool {
        self.tree.is_running()
    }

    pub(super) fn includes(&self, pid: u32) -> bool {
        self.members.contains_key(&pid)
    }

    fn totals(&self) -> Totals {
        self.members.values().map(|member| member.totals).fold(self.departed, Add::add)
    }

    /// The age of the first process, as prmon rounds it.
    pub(super) fn age_s(&self) -> u64 {
        let uptime_s = clock_gettime(ClockId::Boottime).tv_sec.unsigned_abs();
        uptime_s.saturating_sub(self.root_start / rustix::param::clock_ticks_per_second())
    }

    /// `stime` and `utime`.
    pub(super) fn cpu_s(&self) -> [u64; 2] {
        self.totals().cpu_ticks.map(|ticks| ticks / rustix::param::clock_ticks_per_second())
    }

    /// `rchar`, `read_bytes`, `wchar` and `write_bytes`.
    pub(super) fn io_bytes(&self) -> [u64; 4] {
        self.totals().io_bytes
    }

    /// `pss`, `rss`, `swap` and, unless `is_rough`, `vmem`.
    pub(super) fn memory_kb(&self, is_rough: bool) -> [u64; 4] {
        let of = |pid: &u32| {
            let read = |file| figures(&format!("/proc/{pid}/{file}"), MEMORY_LABELS);
            is_rough.then(|| read("smaps_rollup")).flatten().or_else(|| read("smaps"))
        };
        self.members.keys().filter_map(of).fold([0; 4], |sum, kb| zip(sum, kb, u64::saturating_add))
    }

    /// `nprocs` and `nthreads`.
    pub(super) fn counts(&self) -> [u64; 2] {
        [self.members.len() as u64, self.tree.members().values().map(|stat| stat.threads).sum()]
    }
}

/// The totals of the processes that have gone, and have left them to no ancestor that is still counted.
fn lost_to_strangers(before: &BTreeMap<u32, Member>, now: &BTreeMap<u32, Member>, our_pid: u32) -> Totals {
    let lives = |pid| before.get(&pid).zip(now.get(&pid)).is_some_and(|(then, now)| then.start == now.start);
    let is_counted = |pid: u32| {
        let line = std::iter::successors(Some(pid), |pid| Some(before.get(pid)?.parent));
        line.take(before.len() + 1).any(|pid| pid == our_pid || lives(pid))
    };
    let lost = before.iter().filter(|&(&pid, _)| !is_counted(pid));
    lost.map(|(_, member)| member.totals).fold(Totals::default(), Add::add)
}

/// For each label, the sum of the numbers that follow it at the start of a line. `None` if the file cannot be read.
pub(super) fn figures<const N: usize>(path: &str, labels: [&str; N]) -> Option<[u64; N]> {
    let mut reader = BufReader::new(File::open(path).ok()?);
    let mut line = Vec::new();
    let mut sums = [0_u64; N];
    // A mapped file's name need not be text.
    while reader.read_until(b'\n', &mut line).ok()? > 0 {
        for (label, sum) in labels.iter().zip(&mut sums) {
            let rest = line.strip_prefix(label.as_bytes()).and_then(|rest| str::from_utf8(rest).ok());
            let figure = rest.and_then(|rest| rest.split_ascii_whitespace().next()?.parse().ok());
            *sum = sum.saturating_add(figure.unwrap_or(0));
        }
        line.clear();
    }
    Some(sums)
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
        let lost = |before, now| lost_to_strangers(&members(before), &members(now), US).cpu_ticks[1];
        assert_eq!(lost(&[(10, 2), (20, 10), (40, 20)], &[(10, 2)]), 0, "the root has them");
        assert_eq!(lost(&[(10, 2), (20, 1), (40, 20)], &[(10, 2)]), 60, "init has reaped an orphan");
        assert_eq!(lost(&[(10, US), (20, 10)], &[]), 0, "we have them");
    }

    #[test]
    fn figures_are_summed_by_their_whole_label() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            b"7f /lib/\xff\nSize: 8 kB\nKernelPageSize: 4 kB\nPss: 1 kB\nPss_Dirty: 1 kB\nSize: 4 kB\n",
        )
        .unwrap();
        assert_eq!(figures(file.path().to_str().unwrap(), MEMORY_LABELS), Some([1, 0, 0, 12]));
    }
}
