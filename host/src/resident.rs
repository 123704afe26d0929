//! Lets go of the code that only start-up needed.

use std::ffi::c_void;

use gpulse_core::{SECOND, Time};
use rustix::mm::Advice;

use crate::clock;

/// Unmaps this program's code pages. Those that are still in use come back from the page cache, a fault each.
///
/// The kernel maps sixteen pages for each one that is touched, so parsing flags and finding GPUs leave nearly all of
/// the binary resident, which is more than everything else that a sampler holds.
pub(crate) fn shed_code() {
    let here = shed_code as fn() as usize;
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let code = |line: &str| {
        let (start, end) = line.split_once(" r-xp ")?.0.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    };
    if let Some(range) = maps.lines().filter_map(code).find(|range| range.contains(&here)) {
        // SAFETY: the mapping is of a file and cannot be written, so each page comes back as it was.
        unsafe { rustix::mm::madvise(range.start as *mut c_void, range.len(), Advice::LinuxDontNeed) }.ok();
    }
}

/// Calls [`shed_code`] once, when start-up is over.
#[derive(Debug)]
pub(crate) struct Shedder(Time);

impl Shedder {
    pub(crate) fn new() -> Self {
        Self(clock::now().plus(SECOND))
    }

    pub(crate) fn poll(&mut self) {
        if self.0 < Time::MAX && clock::now() >= self.0 {
            self.0 = Time::MAX;
            shed_code();
        }
    }
}
