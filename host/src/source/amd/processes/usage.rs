//! What each process uses of a card, with DRM's and KFD's figures combined.

use gpulse_core::{Absence, Reading};

use crate::source::amd::sensors::FULL;

/// What DRM or KFD says of a process.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DriverUsage {
    pub(super) memory_bytes: Option<i64>,
    /// How busy it kept the card; `None` if that is not known yet.
    pub(super) share: Option<Reading>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Usage {
    pub(super) pid: u32,
    pub(super) drm: DriverUsage,
    pub(super) kfd: DriverUsage,
}

impl Usage {
    pub(super) fn memory_bytes(&self) -> Reading {
        self.drm.memory_bytes.max(self.kfd.memory_bytes).ok_or(Absence::NotAvailable)
    }

    pub(super) fn busy_share(&self) -> Option<Reading> {
        let share = match (self.drm.share, self.kfd.share) {
            (Some(Ok(drm)), Some(Ok(kfd))) => Ok(drm.max(kfd)),
            (Some(Ok(drm)), Some(Err(_))) if drm > 0 => Ok(drm),
            // ROCm's work adds no engine time, so a 0 from DRM does not mean that the process was idle.
            (drm, kfd) => kfd.or(drm)?,
        };
        Some(share.map(|share| share.min(FULL)))
    }
}

/// The processes that one read finds, in order of pid.
pub(super) struct UsageList {
    pub(super) entries: Vec<Usage>,
    pub(super) dropped: u64,
}

impl UsageList {
    const CAPACITY: usize = 2048;

    pub(super) fn new() -> Self {
        Self { entries: Vec::with_capacity(Self::CAPACITY), dropped: 0 }
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.dropped = 0;
    }

    pub(super) fn contains(&self, pid: u32) -> bool {
        self.entries.binary_search_by_key(&pid, |usage| usage.pid).is_ok()
    }

    pub(super) fn entry(&mut self, pid: u32) -> Option<&mut Usage> {
        let index = match self.entries.binary_search_by_key(&pid, |usage| usage.pid) {
            Ok(index) => index,
            Err(_) if self.entries.len() == Self::CAPACITY => {
                self.dropped += 1;
                return None;
            }
            Err(index) => {
                self.entries.insert(index, Usage { pid, drm: DriverUsage::default(), kfd: DriverUsage::default() });
                index
            }
        };
        self.entries.get_mut(index)
    }
}
