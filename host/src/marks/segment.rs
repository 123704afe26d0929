//! Shared memory, seen as atomic words so that no other process can make a read of it unsound.
//!
//! It is a System V segment that is marked for removal at once, which Linux still lets others attach. So it goes
//! when its last user does, however they end. Unlike a file it cannot be truncated under a reader, and unlike a
//! descriptor it reaches a process whose parent closed all of those, or that has its own user and pid namespaces.

use std::io;
use std::mem::MaybeUninit;
pub(super) use std::sync::atomic::AtomicU64;

use rustix::mm::Advice;

/// A ring's header: 64 KiB, so that the banks start on a page of any size.
pub(super) const HEADER_WORDS: usize = 1 << 13;
/// Each of its two banks. 32 MiB are some 20 seconds of 20,000 phases a second, or 4 seconds with the longest names.
pub(super) const BANK_WORDS: usize = 1 << 22;

/// From `<linux/shm.h>`: charge pages when they are touched, not when the segment is made.
const SHM_NORESERVE: libc::c_int = 0o10000;

/// An attached segment. Pages take memory only once they are touched.
#[derive(Debug)]
pub(super) struct Segment {
    id: i32,
    start: *const AtomicU64,
    length: usize,
}

// SAFETY: the pointer stands for a `&[AtomicU64]` that lives as long as the segment.
unsafe impl Send for Segment {}
// SAFETY: as for `Send`.
unsafe impl Sync for Segment {}

impl Segment {
    /// A segment of `length` words, all zero, that only this user can attach.
    pub(super) fn create(length: usize) -> io::Result<Self> {
        // SAFETY: it takes no pointer.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, length * size_of::<u64>(), 0o600 | SHM_NORESERVE) };
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        let segment = Self::attach(id, length);
        // SAFETY: this command does not use the pointer.
        unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) };
        segment
    }

    /// The segment `id`, if it has `length` words.
    pub(super) fn attach(id: i32, length: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks an address that is not in use.
        let start = unsafe { libc::shmat(id, std::ptr::null(), 0) };
        if start as isize == -1 {
            return Err(io::Error::last_os_error());
        }
        // Until its size is known it is empty. Once attached, the id cannot pass to another segment.
        let mut segment = Self { id, start: start.cast(), length: 0 };
        let mut status = MaybeUninit::<libc::shmid_ds>::zeroed();
        // SAFETY: the call fills `status`, which is all integers. If it fails, the size stays zero.
        let status = unsafe {
            libc::shmctl(id, libc::IPC_STAT, status.as_mut_ptr());
            status.assume_init()
        };
        if status.shm_segsz != length * size_of::<u64>() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        segment.length = length;
        // A core dump would otherwise touch, and so allocate, every page.
        advise(segment.words(), Advice::LinuxDontDump);
        Ok(segment)
    }

    pub(super) fn id(&self) -> i32 {
        self.id
    }

    #[inline]
    pub(super) fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is page-aligned, holds `length` words, cannot shrink, and stays until `drop`.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    /// Gives the pages of a range of words back to the system; they then read as zero. The range is page-aligned.
    pub(super) fn release(&self, range: std::ops::Range<usize>) {
        advise(&self.words()[range], Advice::LinuxRemove);
    }
}

fn advise(words: &[AtomicU64], advice: Advice) {
    // SAFETY: the range is ours, and at most its content changes, which atomics allow.
    unsafe { rustix::mm::madvise(words.as_ptr().cast_mut().cast(), size_of_val(words), advice) }.ok();
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: this is the address that `shmat` gave, and no borrow of the words outlives `self`.
        unsafe { libc::shmdt(self.start.cast()) };
    }
}
