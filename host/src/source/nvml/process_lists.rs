//! Which processes are on a GPU, and the memory that each holds.

use gpulse_core::Absence;

use super::abi::{Handle, ProcessV1, ProcessV2};
use super::api::Api;
use super::calls::Calls;
use super::error::Error;
use super::scratch::{Entry, Scratch};

type ListCall<T> = unsafe fn(&Api, Handle, &mut u32, *mut T) -> Result<(), Error>;

/// The newer and the older call of each list. Only the first list is needed for an answer.
const LISTS: [(ListCall<ProcessV2>, ListCall<ProcessV1>); 3] =
    [(Api::compute_v2, Api::compute_v1), (Api::graphics_v2, Api::graphics_v1), (Api::mps_v2, Api::mps_v1)];

/// The most processes that the lists can hold together.
pub(super) const MAX_PROCESSES: usize = LISTS.len() * Scratch::CAPACITY;

/// A process on a GPU.
#[derive(Clone, Copy)]
pub(super) struct GpuProcess {
    pub(super) pid: u32,
    /// `None` where the driver does not know, as on WSL2.
    pub(super) bytes: Option<i64>,
    /// Its [`SHARES`](crate::source::SHARES) in percent and in their order, once an entry for it has been found.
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
pub(super) struct ProcessLists {
    calls: [Call; LISTS.len()],
    capacity: usize,
}

impl ProcessLists {
    pub(super) fn new() -> Self {
        Self { calls: [Call::Newer; LISTS.len()], capacity: 32 }
    }

    /// Replaces `processes` with the processes on any list, in order of pid. It never grows beyond its capacity.
    pub(super) fn list(
        &mut self,
        calls: &Calls<'_>,
        scratch: &mut Scratch,
        processes: &mut Vec<GpuProcess>,
    ) -> Result<(), Error> {
        processes.clear();
        for list in 0..LISTS.len() {
            match self.append(list, calls, scratch, processes) {
                Err(error) if list > 0 && error.is_permanent() => self.calls[list] = Call::Neither,
                // The first list holds most processes, and must not be lost with another.
                Err(error) if list > 0 && error.absence() != Absence::Lost => {}
                result => result?,
            }
        }
        // One process may be on several lists, with the same memory on each.
        processes.sort_unstable_by_key(|process| (process.pid, std::cmp::Reverse(process.bytes)));
        processes.dedup_by_key(|process| process.pid);
        Ok(())
    }

    fn append(
        &mut self,
        list: usize,
        calls: &Calls<'_>,
        scratch: &mut Scratch,
        processes: &mut Vec<GpuProcess>,
    ) -> Result<(), Error> {
        let (newer, older) = LISTS[list];
        if let Call::Newer = self.calls[list] {
            match self.fetch(newer, calls, scratch) {
                Err(error) if error.is_unsupported() => self.calls[list] = Call::Older,
                entries => extend(entries?.iter().map(|entry| (entry.pid, entry.used_gpu_memory)), processes),
            }
        }
        if let Call::Older = self.calls[list] {
            extend(
                self.fetch(older, calls, scratch)?.iter().map(|entry| (entry.pid, entry.used_gpu_memory)),
                processes,
            );
        }
        Ok(())
    }

    fn fetch<'a, T: Entry>(
        &mut self,
        call: ListCall<T>,
        calls: &Calls<'_>,
        scratch: &'a mut Scratch,
    ) -> Result<&'a [T], Error> {
        // SAFETY: `fill` gives an array and its length.
        scratch.fill(&mut self.capacity, |count, entries| unsafe { call(calls.api, calls.handle, count, entries) })
    }
}

fn extend(entries: impl Iterator<Item = (u32, u64)>, processes: &mut Vec<GpuProcess>) {
    // "Unknown" is `u64::MAX`, which no `i64` holds.
    let process = |(pid, bytes): (u32, u64)| GpuProcess { pid, bytes: bytes.try_into().ok(), percents: None };
    processes.extend(entries.filter(|&(pid, _)| pid != 0).map(process));
}
