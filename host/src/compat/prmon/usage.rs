//! A job's usage, in prmon's columns and units.

use std::fs::File;
use std::io::{BufRead, BufReader};

use rustix::time::{ClockId, clock_gettime};

use crate::job::{Tree, Usage};
use crate::sys::procfs;

const MEMORY_LABELS: [&str; 4] = ["Pss:", "Rss:", "Swap:", "Size:"];

/// The age of a process that started at this tick, as prmon rounds it.
pub(super) fn age_s(start: u64) -> u64 {
    let uptime_s = clock_gettime(ClockId::Boottime).tv_sec.unsigned_abs();
    uptime_s.saturating_sub(start / rustix::param::clock_ticks_per_second())
}

/// `stime` and `utime`.
pub(super) fn cpu_s(usage: &Usage) -> [u64; 2] {
    usage.totals().cpu_ticks.map(|ticks| ticks / rustix::param::clock_ticks_per_second())
}

/// `pss`, `rss`, `swap` and, unless `is_rough`, `vmem`.
pub(super) fn memory_kb(tree: &Tree, is_rough: bool) -> [u64; 4] {
    let of = |pid: &u32| {
        let read = |file| figures(&format!("/proc/{pid}/{file}"), MEMORY_LABELS);
        is_rough.then(|| read("smaps_rollup")).flatten().or_else(|| read("smaps"))
    };
    let add = |sums: [u64; 4], kb: [u64; 4]| std::array::from_fn(|index| sums[index].saturating_add(kb[index]));
    tree.members().keys().filter_map(of).fold([0; 4], add)
}

/// `nprocs` and `nthreads`.
pub(super) fn counts(tree: &Tree) -> [u64; 2] {
    [tree.members().len() as u64, tree.members().values().map(|stat| stat.threads).sum()]
}

/// For each label, the sum of the numbers that follow it at the start of a line. `None` if the file cannot be read.
pub(super) fn figures<const N: usize>(path: &str, labels: [&str; N]) -> Option<[u64; N]> {
    let mut reader = BufReader::new(File::open(path).ok()?);
    let mut line = Vec::new();
    let mut sums = [0; N];
    while reader.read_until(b'\n', &mut line).ok()? > 0 {
        procfs::add_figures(&mut sums, labels, &line);
        line.clear();
    }
    Some(sums)
}

#[cfg(test)]
mod tests {
    use super::*;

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
