//! Each process's share of a GPU's utilisation, and whether the driver's figures are valid.
//!
//! The driver has entries only for processes that were active, so a listed process without one was idle. But in some
//! containers the entries carry the host's pids while the lists carry the container's, and on some GPUs every entry
//! says 0. Everyone would then look idle, so a missing entry means idle only while nothing shows otherwise.

use std::ptr::null_mut;

use gpulse_core::{Clock, MILLISECOND, Metric, Time};

use super::abi::{self, ProcessSample, ProcessSampleV2, ProcessesUtilization};
use super::calls::Calls;
use super::error::Error;
use super::gauges::Poll;
use super::process_lists::GpuProcess;
use super::scratch::Scratch;
use super::timestamps::{Epoch, JITTER_US, time_of};

/// The driver adds to its history every 1/6 s to 1 s. Sooner than the first there is nothing new to ask for, and
/// sooner than the second silence does not mean idleness.
const SHORTEST_STEP_US: i64 = 160 * MILLISECOND;
const LONGEST_STEP_US: i64 = 990 * MILLISECOND;
/// From this utilisation of the whole GPU, in thousandths of a percent, some process should have an active entry.
const BUSY: i64 = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Validity {
    /// Nothing has been active yet.
    Unknown,
    /// The GPU was busy and no entry said so, once. Work may have only just begun.
    Doubtful,
    /// A listed process has had an active entry.
    Confirmed,
    /// There has been activity, but never under a listed pid.
    Refuted,
}

impl Validity {
    fn after(self, evidence: &Evidence, is_busy: bool) -> Self {
        match self {
            _ if evidence.has_listed_activity => Self::Confirmed,
            Self::Confirmed | Self::Refuted => self,
            _ if evidence.has_unlisted_activity => Self::Refuted,
            _ if !is_busy => Self::Unknown,
            Self::Unknown => Self::Doubtful,
            Self::Doubtful => Self::Refuted,
        }
    }
}

/// What one call's entries showed.
#[derive(Default)]
struct Evidence {
    newest: Option<Time>,
    has_listed_activity: bool,
    has_unlisted_activity: bool,
}

pub(super) struct ProcessUtil {
    pub(super) validity: Validity,
    /// Set by whichever timestamps of this GPU are seen first.
    pub(super) epoch: Option<Epoch>,
    uses_newer_call: bool,
    capacity: usize,
    /// Where the next window starts.
    cursor: Option<Time>,
    last_asked: Time,
    /// Pids listed since the last window, whose entries count as listed even if they have exited since.
    recent: heapless::Vec<u32, 64>,
}

impl ProcessUtil {
    pub(super) fn new() -> Self {
        Self {
            validity: Validity::Unknown,
            epoch: None,
            uses_newer_call: false,
            capacity: 128,
            cursor: None,
            last_asked: Time::MIN,
            recent: heapless::Vec::new(),
        }
    }

    /// Asks only how much room the entries need, which takes microseconds.
    pub(super) fn probe(&mut self, calls: &Calls<'_>) -> Result<(), Error> {
        // SAFETY: the array is null and its length 0.
        let older = unsafe { calls.api.process_utilization_v1(calls.handle, null_mut(), &mut 0, 0) };
        self.uses_newer_call |= older.is_err_and(Error::is_unsupported);
        // SAFETY: as above.
        if self.uses_newer_call { unsafe { call_newer(calls, null_mut(), &mut 0, 0) } } else { older }
    }

    /// Takes note of a list.
    pub(super) fn remember(&mut self, processes: &[GpuProcess]) {
        for process in processes.iter().take(self.recent.capacity()).filter(|_| self.validity != Validity::Confirmed) {
            if !self.recent.contains(&process.pid) {
                self.recent.push(process.pid).ok();
            }
        }
    }

    /// Has the next window start at `now`.
    pub(super) fn skip_to(&mut self, now: Time) {
        self.cursor = Some(now);
    }

    /// Fills in the `percents` of those that were active since the last window. `false` if it is too soon to tell.
    pub(super) fn measure(
        &mut self,
        calls: &Calls<'_>,
        scratch: &mut Scratch,
        poll: &mut Poll<'_>,
        clock: Clock,
        processes: &mut [GpuProcess],
    ) -> Result<bool, Error> {
        let now = clock.time;
        // The call costs 2 ms, so it is skipped when there is no process.
        if processes.is_empty() {
            self.cursor = Some(now);
            self.recent.clear();
            return Ok(true);
        }
        if now.since(self.last_asked) < SHORTEST_STEP_US {
            return Ok(false);
        }
        self.last_asked = now;
        let start = *self.cursor.get_or_insert(now.plus(-LONGEST_STEP_US));
        let first = self.examine(self.uses_newer_call, calls, scratch, clock, start, processes);
        self.uses_newer_call |= first.as_ref().is_err_and(|error| error.is_unsupported());
        let mut evidence = first?;
        // It matters only until the entries are confirmed.
        let is_busy =
            self.validity != Validity::Confirmed && poll.value(Metric::GPU_UTIL).is_ok_and(|util| util >= BUSY);
        if is_busy && !self.uses_newer_call && !evidence.has_listed_activity && !evidence.has_unlisted_activity {
            let second = self.examine(true, calls, scratch, clock, start, processes);
            if let Some(second) = second.ok().filter(|second| second.has_listed_activity) {
                evidence = second;
                self.uses_newer_call = true;
            }
        }
        if evidence.newest.is_none() && now.since(start) < LONGEST_STEP_US {
            return Ok(false);
        }
        self.validity = self.validity.after(&evidence, is_busy);
        if self.validity == Validity::Doubtful {
            return Ok(false);
        }
        // An idle stretch is left behind too, or it would dilute the mean of the window in which work resumes.
        self.cursor = Some(evidence.newest.map_or(now, |newest| newest.plus(JITTER_US)));
        self.recent.clear();
        self.remember(processes);
        Ok(true)
    }

    fn examine(
        &mut self,
        newer_call: bool,
        calls: &Calls<'_>,
        scratch: &mut Scratch,
        host: Clock,
        start: Time,
        processes: &mut [GpuProcess],
    ) -> Result<Evidence, Error> {
        if self.epoch.is_none() {
            let mut stamp = None;
            self.fetch(newer_call, calls, scratch, 0, &mut |one| {
                stamp = stamp.or(is_sane(&one).then_some(one.time_stamp))
            })?;
            self.epoch = stamp.map(Epoch::of);
        }
        let Some(clock) = self.epoch.map(|epoch| epoch.clock(host)) else { return Ok(Evidence::default()) };
        let (mut evidence, recent) = (Evidence::default(), self.recent.clone());
        let last_seen = clock.to_unix_us(start).try_into().unwrap_or(0);
        self.fetch(newer_call, calls, scratch, last_seen, &mut |sample| {
            let time = time_of(sample.time_stamp, clock);
            // A slow call may have entries from after the clock was read.
            if !is_sane(&sample) || time <= start || time.since(clock.time) > 10 * LONGEST_STEP_US {
                return;
            }
            evidence.newest = evidence.newest.max(Some(time.min(clock.time)));
            let process = processes.binary_search_by_key(&sample.pid, |process| process.pid).ok();
            let is_active = sample.sm_util > 0 || sample.mem_util > 0;
            let is_known = process.is_some() || recent.contains(&sample.pid);
            evidence.has_listed_activity |= is_active && is_known;
            evidence.has_unlisted_activity |= is_active && !is_known;
            if let Some(index) = process {
                processes[index].percents = Some([sample.sm_util, sample.mem_util]);
            }
        })?;
        Ok(evidence)
    }

    fn fetch(
        &mut self,
        newer_call: bool,
        calls: &Calls<'_>,
        scratch: &mut Scratch,
        last_seen: u64,
        visit: &mut dyn FnMut(ProcessSample),
    ) -> Result<(), Error> {
        if !newer_call {
            let samples = scratch.fill(&mut self.capacity, |count, samples| {
                // SAFETY: `fill` gives an array and its length.
                unsafe { calls.api.process_utilization_v1(calls.handle, samples, count, last_seen) }
            })?;
            samples.iter().copied().for_each(visit);
            return Ok(());
        }
        let samples = scratch.fill(&mut self.capacity, |count, samples| {
            // SAFETY: `fill` gives an array and its length.
            unsafe { call_newer(calls, samples, count, last_seen) }
        })?;
        for &ProcessSampleV2 { pid, time_stamp, sm_util, mem_util, enc_util, dec_util, .. } in samples {
            visit(ProcessSample { pid, time_stamp, sm_util, mem_util, enc_util, dec_util });
        }
        Ok(())
    }
}

/// The newer call, in the shape of the older.
///
/// # Safety
///
/// `samples` has room for `count` entries.
unsafe fn call_newer(
    calls: &Calls<'_>,
    samples: *mut ProcessSampleV2,
    count: &mut u32,
    last_seen: u64,
) -> Result<(), Error> {
    let mut info = ProcessesUtilization {
        version: abi::PROCESSES_UTILIZATION_VERSION,
        process_samples_count: *count,
        last_seen_time_stamp: last_seen,
        proc_util_array: samples,
    };
    // SAFETY: the caller promises it.
    let result = unsafe { calls.api.process_utilization_v2(calls.handle, &mut info) };
    *count = info.process_samples_count;
    result
}

/// Drivers have padded the array with nonsense.
fn is_sane(sample: &ProcessSample) -> bool {
    let percents = [sample.sm_util, sample.mem_util, sample.enc_util, sample.dec_util];
    sample.pid != 0 && percents.iter().all(|&percent| percent <= 100)
}
