//! Which processes are on a GPU, and the memory that each holds.

use super::abi::{Handle, ProcessV1, ProcessV2};
use super::api::Api;
use super::error::Error;
use super::link::Link;
use super::scratch::{Entry, Scratch};

type ListCall<T> = unsafe fn(&Api, Handle, &mut u32, *mut T) -> Result<(), Error>;

/// The newer and the older call of each list. Only the first list is needed for an answer.
const LISTS: [(ListCall<ProcessV2>, ListCall<ProcessV1>); 3] =
    [(Api::compute_v2, Api::compute_v1), (Api::graphics_v2, Api::graphics_v1), (Api::mps_v2, Api::mps_v1)];

/// A process on a GPU.
#[derive(Clone, Copy)]
pub(super) struct GpuProcess {
    pub(super) pid: u32,
    /// `None` where the driver does not know, as on WSL2.
    pub(super) bytes: Option<i64>,
    /// Its SM and memory utilisation in percent, once an entry for it has been found.
    pub(super) percents: Option<[u32; 2]>,
}

/// Which call gives a list.
#[derive(Clone, Copy)]
enum Call {
    Newer,
    Older,
    Neither,
}

/// What has been learnt about how to ask one GPU for its lists.
pub(super) struct Roster {
    calls: [Call; LISTS.len()],
    capacity: usize,
}

impl Roster {
    pub(super) fn new() -> Self {
        Self { calls: [Call::Newer; LISTS.len()], capacity: 32 }
    }

    /// Replaces `tenants` with the processes on any list, in order of pid. It never grows beyond its capacity.
    pub(super) fn list(
        &mut self,
        link: &Link<'_>,
        scratch: &mut Scratch,
        tenants: &mut Vec<GpuProcess>,
    ) -> Result<(), Error> {
        tenants.clear();
        for list in 0..LISTS.len() {
            match self.append(list, link, scratch, tenants) {
                Err(error) if list > 0 && error.is_permanent() => self.calls[list] = Call::Neither,
                result => result?,
            }
        }
        // One process may be on several lists, with the same memory on each.
        tenants.sort_unstable_by_key(|tenant| (tenant.pid, std::cmp::Reverse(tenant.bytes)));
        tenants.dedup_by_key(|tenant| tenant.pid);
        Ok(())
    }

    fn append(
        &mut self,
        list: usize,
        link: &Link<'_>,
        scratch: &mut Scratch,
        tenants: &mut Vec<GpuProcess>,
    ) -> Result<(), Error> {
        let (newer, older) = LISTS[list];
        if let Call::Newer = self.calls[list] {
            match self.fetch(newer, link, scratch) {
                Err(error) if error.is_unsupported() => self.calls[list] = Call::Older,
                entries => admit(entries?.iter().map(|entry| (entry.pid, entry.used_gpu_memory)), tenants),
            }
        }
        if let Call::Older = self.calls[list] {
            admit(self.fetch(older, link, scratch)?.iter().map(|entry| (entry.pid, entry.used_gpu_memory)), tenants);
        }
        Ok(())
    }

    fn fetch<'a, T: Entry>(
        &mut self,
        call: ListCall<T>,
        link: &Link<'_>,
        scratch: &'a mut Scratch,
    ) -> Result<&'a [T], Error> {
        // SAFETY: `fill` gives an array and its length.
        scratch.fill(&mut self.capacity, |count, entries| unsafe { call(link.api, link.handle, count, entries) })
    }
}

/// Room for every list at its longest.
pub(super) fn room_for_tenants() -> Vec<GpuProcess> {
    Vec::with_capacity(LISTS.len() * Scratch::CAPACITY)
}

fn admit(entries: impl Iterator<Item = (u32, u64)>, tenants: &mut Vec<GpuProcess>) {
    // "Unknown" is `u64::MAX`, which no `i64` holds.
    let tenant = |(pid, bytes): (u32, u64)| GpuProcess { pid, bytes: bytes.try_into().ok(), percents: None };
    tenants.extend(entries.filter(|&(pid, _)| pid != 0).map(tenant));
}
