//! A process's user.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use crate::sys::procfs;

/// The real user id. The owner of `/proc/PID` is root's for a process that may not be dumped.
pub(super) fn uid_of(pid: u32) -> Option<u32> {
    let mut buffer = [0; 1024];
    let status = String::from_utf8_lossy(procfs::read(format_args!("/proc/{pid}/status"), &mut buffer)?);
    status.lines().find_map(|line| line.strip_prefix("Uid:"))?.split_ascii_whitespace().next()?.parse().ok()
}

/// Asks the name service, which may be on another machine, and may never answer.
pub(super) fn name_of(uid: u32) -> Option<String> {
    let mut entry = MaybeUninit::uninit();
    let mut strings = vec![0; 64 << 10];
    let mut found = std::ptr::null_mut();
    // SAFETY: all three places are valid for writes. `found` stays null, or points to `entry`, whose name is then a C
    // string in `strings`.
    let name = unsafe {
        libc::getpwuid_r(uid, entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len(), &mut found);
        CStr::from_ptr(found.as_ref()?.pw_name)
    };
    Some(name.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_has_a_name_or_none() {
        assert_eq!(uid_of(std::process::id()), Some(rustix::process::getuid().as_raw()));
        assert_eq!((name_of(0).as_deref(), name_of(3_999_999_999)), (Some("root"), None));
    }
}
