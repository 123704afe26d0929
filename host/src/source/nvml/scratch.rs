//! Room for the arrays that NVML fills, allocated once.

use super::abi::{self, BufferedSample, ProcessSample, ProcessSampleV2, ProcessV1, ProcessV2};
use super::error::Error;

/// A struct of NVML's arrays.
///
/// # Safety
///
/// Any bits are a valid value, and it is no larger than [`ENTRY_WORDS`] nor more aligned than one of them.
pub(super) unsafe trait Entry: Copy {}

macro_rules! entries {
    ($($type:ty),+) => {$(
        const _: () = assert!(size_of::<$type>() <= ENTRY_WORDS * 8 && align_of::<$type>() <= align_of::<u64>());
        // SAFETY: it holds only numbers, and the assertion covers the rest.
        unsafe impl Entry for $type {}
    )+};
}

entries!(BufferedSample, ProcessSample, ProcessSampleV2, ProcessV1, ProcessV2);

/// The room that an entry of any type gets, which also holds a driver's that is longer than its header says.
const ENTRY_WORDS: usize = 5;

/// Pages that are never used cost no memory.
pub(super) struct Scratch(Box<[u64]>);

impl Scratch {
    /// The most entries that one call can give.
    pub(super) const CAPACITY: usize = 8192;

    pub(super) fn new() -> Self {
        Self(vec![0; Self::CAPACITY * ENTRY_WORDS].into())
    }

    /// Gives `call` a count and an array of that many entries, and returns those that it filled.
    ///
    /// `capacity` is how many to offer, and keeps what it had to grow to. "Nothing found" is an empty array.
    pub(super) fn fill<T: Entry>(
        &mut self,
        capacity: &mut usize,
        mut call: impl FnMut(&mut u32, *mut T) -> Result<(), Error>,
    ) -> Result<&[T], Error> {
        loop {
            // Some drivers leave the count as it was, so what they did not write must not look like an entry.
            self.0[..*capacity * ENTRY_WORDS].fill(0);
            let mut count = *capacity as u32;
            match call(&mut count, self.0.as_mut_ptr().cast()) {
                // A list can grow between two calls, hence the slack.
                Err(Error(abi::INSUFFICIENT_SIZE)) if *capacity < Self::CAPACITY => {
                    *capacity = (*capacity).max(count as usize).saturating_mul(2).min(Self::CAPACITY);
                }
                Err(error) if error.is_empty() => return Ok(&[]),
                Err(error) => return Err(error),
                Ok(()) => {
                    let length = (count as usize).min(*capacity);
                    // SAFETY: `Entry` promises that so many fit, are aligned, and are valid whatever they hold.
                    return Ok(unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), length) });
                }
            }
        }
    }
}
