use crate::{Metric, MetricSet};

/// What a [`ProcessTable`] makes of a pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mention {
    /// The process is new, or due to be declared again.
    Undeclared,
    /// It has been declared.
    Declared,
    /// There is no room for it.
    Full,
}

/// Up to `N` processes on one GPU. It tells which need declaring, and which have left and need their series ended.
///
/// ```
/// use gpulse_core::Metric;
/// use gpulse_core::buffer::{Mention, ProcessTable};
///
/// let mut table = ProcessTable::<1>::new();
/// assert_eq!(table.mention(614, Metric::PROCESS_MEM_USED), Mention::Undeclared);
/// assert_eq!(table.mention(614, Metric::PROCESS_SM_UTIL), Mention::Declared);
/// assert_eq!(table.mention(615, Metric::PROCESS_MEM_USED), Mention::Full);
///
/// let mut gone = Vec::new();
/// table.sweep(|pid, metric| gone.push((pid, metric)));
/// assert!(gone.is_empty());
/// table.sweep(|pid, metric| gone.push((pid, metric)));
/// assert_eq!(gone, [(614, Metric::PROCESS_MEM_USED), (614, Metric::PROCESS_SM_UTIL)]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct ProcessTable<const N: usize> {
    /// In order of pid.
    entries: heapless::Vec<Entry, N>,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    pid: u32,
    metrics: MetricSet,
    is_mentioned: bool,
    is_declared: bool,
}

impl<const N: usize> ProcessTable<N> {
    /// An empty table.
    pub const fn new() -> Self {
        Self { entries: heapless::Vec::new() }
    }

    /// Notes that `pid` is present and has a sample of `metric`.
    pub fn mention(&mut self, pid: u32, metric: Metric) -> Mention {
        let Some(entry) = self.entry(pid) else { return Mention::Full };
        entry.is_mentioned = true;
        entry.metrics.insert(metric);
        if core::mem::replace(&mut entry.is_declared, true) { Mention::Declared } else { Mention::Undeclared }
    }

    fn entry(&mut self, pid: u32) -> Option<&mut Entry> {
        let index = self.entries.partition_point(|entry| entry.pid < pid);
        if self.entries.get(index).is_none_or(|entry| entry.pid != pid) {
            let mut carried = Entry { pid, metrics: MetricSet::EMPTY, is_mentioned: false, is_declared: false };
            self.entries.push(carried).ok()?;
            self.entries.iter_mut().skip(index).for_each(|entry| core::mem::swap(entry, &mut carried));
        }
        self.entries.get_mut(index)
    }

    /// Forgets the processes that have had no mention since the last sweep, and calls `gone` for each of their series.
    pub fn sweep(&mut self, mut gone: impl FnMut(u32, Metric)) {
        self.entries.retain_mut(|entry| {
            if !entry.is_mentioned {
                entry.metrics.iter().for_each(|metric| gone(entry.pid, metric));
            }
            core::mem::take(&mut entry.is_mentioned)
        });
    }

    /// Makes the next mention of each process [`Mention::Undeclared`].
    pub fn redeclare(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.is_declared = false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pids_in_any_order_are_found_again() {
        let mut table = ProcessTable::<8>::new();
        for expected in [Mention::Undeclared, Mention::Declared] {
            for pid in [50, 10, 90, 30, 70] {
                assert_eq!(table.mention(pid, Metric::PROCESS_MEM_USED), expected);
            }
        }
        table.redeclare();
        assert_eq!(table.mention(30, Metric::PROCESS_MEM_USED), Mention::Undeclared);
    }
}
