//! ROCm's processes, which KFD lists in sysfs for all to read.

use std::path::Path;

use gpulse_core::{Absence, Reading};

use super::file_cache::FileCache;
use super::usage::{DriverUsage, UsageList};
use crate::source::amd::attribute::{Attribute, Folder};
use crate::source::amd::sensors::FULL;
use crate::source::amd::topology::Node;

/// KFD's view of one card.
pub(super) struct Kfd {
    /// It has a folder for each pid.
    folder: Folder,
    /// One for each partition.
    nodes: Vec<Node>,
}

impl Kfd {
    pub(super) fn open(sysfs: &Path, nodes: Vec<Node>) -> Option<Self> {
        Some(Self { folder: Folder::open(&sysfs.join("class/kfd/kfd/proc"))?, nodes })
    }

    /// Adds the processes that use the card to `usages`. KFD lists all ROCm processes, whichever card they use.
    pub(super) fn read(&self, files: &mut FileCache, may_ask_card: Result<(), Absence>, usages: &mut UsageList) {
        self.folder.list(0, |pid| {
            let memory_bytes = self.memory_bytes(files, pid);
            if (memory_bytes > Some(0) || usages.contains(pid))
                && let Some(usage) = usages.entry(pid)
            {
                usage.kfd = DriverUsage { memory_bytes, share: Some(self.occupied_share(files, pid, may_ask_card)) };
            }
            true
        });
    }

    /// Whether any process holds memory on the card.
    pub(super) fn is_in_use(&self, files: &mut FileCache) -> bool {
        let mut is_in_use = false;
        self.folder.list(0, |pid| {
            is_in_use = self.memory_bytes(files, pid) > Some(0);
            !is_in_use
        });
        is_in_use
    }

    fn memory_bytes(&self, files: &mut FileCache, pid: u32) -> Option<i64> {
        let on_node = |node: &Node| files.read(&self.folder, format_args!("{pid}/vram_{}", node.gpu_id), number).ok();
        self.nodes.iter().filter_map(on_node).reduce(u64::saturating_add)?.try_into().ok()
    }

    /// The share of the card's compute units that the process's waves fill at this instant.
    fn occupied_share(&self, files: &mut FileCache, pid: u32, may_ask_card: Result<(), Absence>) -> Reading {
        let on_node = |node: &Node| {
            let path = format_args!("{pid}/stats_{}/cu_occupancy", node.gpu_id);
            may_ask_card.inspect_err(|_| files.keep_open(path))?;
            files.read(&self.folder, path, number)
        };
        // A process has no files for the partitions that it may not use.
        let sum = |sum: Result<u64, _>, units: Result<u64, _>| Ok(sum?.saturating_add(units?));
        let occupied = self.nodes.iter().map(on_node).filter(|units| *units != Err(Absence::Unsupported)).reduce(sum);
        let occupied = occupied.ok_or(Absence::Unsupported)??;
        let all = self.nodes.iter().try_fold(0u64, |all, node| all.checked_add(node.compute_units?));
        let all = all.filter(|&all| all > 0).ok_or(Absence::Unsupported)?;
        Ok((occupied as f64 / all as f64 * FULL as f64).round() as i64)
    }
}

fn number(file: &Attribute) -> Result<u64, Absence> {
    file.parse(|text| text.parse().ok())
}
