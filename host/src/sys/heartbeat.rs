//! One word of shared memory, in which a sampler says what it is asking the driver.
//!
//! It can be read after the sampler has hung or crashed, and costs no system call to write.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use gpulse_core::MILLISECOND;
use rustix::fs::{MemfdFlags, SeekFrom};
use rustix::mm::{MapFlags, ProtFlags};

/// A reading that has been in one call for this long has hung.
pub(crate) const CALL_TIMEOUT_US: i64 = 750 * MILLISECOND;

const LEN: usize = size_of::<AtomicU64>();

/// What a sampler is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    /// Nothing that involves the driver.
    Idle,
    /// Loading and initialising the driver.
    Opening,
    /// Connecting to the GPU with this index.
    Attaching(u16),
    /// Reading from the GPU with this index.
    Reading(u16),
}

impl Activity {
    pub(crate) fn gpu(self) -> Option<u16> {
        match self {
            Self::Attaching(gpu) | Self::Reading(gpu) => Some(gpu),
            Self::Idle | Self::Opening => None,
        }
    }
}

/// A look at a heartbeat. Two are equal only if no call to the driver has returned in between.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Beat(u64);

impl Beat {
    fn followed_by(self, activity: Activity) -> Self {
        let kind = match activity {
            Activity::Idle => 0,
            Activity::Opening => 1,
            Activity::Attaching(_) => 2,
            Activity::Reading(_) => 3,
        };
        Self(((self.0 >> 18) + 1) << 18 | kind << 16 | u64::from(activity.gpu().unwrap_or(0)))
    }

    pub(crate) fn activity(self) -> Activity {
        match self.0 >> 16 & 3 {
            0 => Activity::Idle,
            1 => Activity::Opening,
            2 => Activity::Attaching(self.0 as u16),
            _ => Activity::Reading(self.0 as u16),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Heartbeat(NonNull<AtomicU64>);

// SAFETY: the mapping belongs to no thread, and is only used through an atomic.
unsafe impl Send for Heartbeat {}
// SAFETY: as above.
unsafe impl Sync for Heartbeat {}

impl Heartbeat {
    /// A new heartbeat, and the descriptor by which another process can [`map`](Self::map) it.
    pub(crate) fn create() -> io::Result<(Self, OwnedFd)> {
        let memory = rustix::fs::memfd_create("gpulse-heartbeat", MemfdFlags::CLOEXEC)?;
        rustix::fs::ftruncate(&memory, LEN as u64)?;
        // It travels as the worker's stdout. Whatever a launcher prints there must land behind the word.
        rustix::fs::seek(&memory, SeekFrom::End(0))?;
        Ok((Self::map(&memory)?, memory))
    }

    pub(crate) fn map(memory: impl AsFd) -> io::Result<Self> {
        if rustix::fs::fstat(&memory)?.st_size < LEN as i64 {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so no memory that is in use is replaced.
        let address = unsafe { rustix::mm::mmap(std::ptr::null_mut(), LEN, protection, MapFlags::SHARED, memory, 0)? };
        NonNull::new(address.cast()).map(Self).ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
    }

    fn word(&self) -> &AtomicU64 {
        // SAFETY: the mapping is aligned to a page, is backed for `LEN` bytes, and lives as long as `self`.
        unsafe { self.0.as_ref() }
    }

    pub(crate) fn look(&self) -> Beat {
        Beat(self.word().load(Ordering::Relaxed))
    }

    fn show(&self, activity: Activity) {
        self.word().store(self.look().followed_by(activity).0, Ordering::Relaxed);
    }

    /// Shows, if there is a heartbeat, that one call has returned. So many slow calls do not look like one that hangs.
    #[inline]
    pub(crate) fn beat(heartbeat: Option<&Self>) {
        if let Some(heartbeat) = heartbeat {
            heartbeat.show(heartbeat.look().activity());
        }
    }

    /// Shows `activity`, if there is a heartbeat, while `call` runs.
    pub(crate) fn during<T>(heartbeat: Option<&Self>, activity: Activity, call: impl FnOnce() -> T) -> T {
        heartbeat.inspect(|heartbeat| heartbeat.show(activity));
        let result = call();
        heartbeat.inspect(|heartbeat| heartbeat.show(Activity::Idle));
        result
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and no reference into it outlives `self`.
        unsafe { rustix::mm::munmap(self.0.as_ptr().cast(), LEN) }.ok();
    }
}
