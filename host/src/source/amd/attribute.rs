//! Files of sysfs and procfs: small, and made anew by each read from their start.

use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use gpulse_core::Absence;
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{CWD, Mode, OFlags, RawDir, SeekFrom};
use rustix::io::Errno;
use rustix::path::Arg;

/// The most that the kernel puts in one attribute.
pub(super) const PAGE: usize = 4096;

/// How the driver's refusal during a reset or a suspend shows. It passes, and says nothing about the file.
pub(super) const BUSY: Absence = Absence::NotAvailable;

/// An open file. Opening one never reaches the hardware; reading may.
#[derive(Debug)]
pub(super) struct Attribute(OwnedFd);

impl Attribute {
    pub(super) fn open(path: &Path) -> Result<Self, Absence> {
        Self::open_in(CWD, path)
    }

    pub(super) fn open_in(folder: impl AsFd, path: impl Arg) -> Result<Self, Absence> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        rustix::fs::openat(folder, path, flags, Mode::empty()).map(Self).map_err(absence)
    }

    /// The present content, in one system call.
    pub(super) fn read<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8], Absence> {
        let length = rustix::io::retry_on_intr(|| rustix::io::pread(&self.0, &mut *buffer, 0)).map_err(absence)?;
        Ok(&buffer[..length])
    }

    /// What `parse` makes of the present text.
    pub(super) fn parse<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, Absence> {
        trimmed(self.read(&mut [0; 512])?).and_then(parse).ok_or(Absence::Failed)
    }
}

fn absence(error: Errno) -> Absence {
    match error {
        Errno::BUSY | Errno::PERM => BUSY,
        Errno::ACCESS => Absence::NoPermission,
        Errno::NOENT | Errno::NOTSUP | Errno::INVAL | Errno::NODATA => Absence::Unsupported,
        Errno::TIME | Errno::TIMEDOUT => Absence::TimedOut,
        _ => Absence::Failed,
    }
}

/// Text without the white space around it, or the NULs with which a copy of sysfs may be padded.
pub(super) fn trimmed(bytes: &[u8]) -> Option<&str> {
    Some(str::from_utf8(bytes).ok()?.trim_matches(|character: char| character == '\0' || character.is_whitespace()))
}

/// The text of a file that is read only once; `None` if it has none.
pub(super) fn text(path: &Path) -> Option<String> {
    trimmed(Attribute::open(path).ok()?.read(&mut [0; PAGE]).ok()?).filter(|text| !text.is_empty()).map(Into::into)
}

/// The value on the line that starts with `key`, which includes its separator.
pub(super) fn field<T: FromStr>(text: &str, key: &str) -> Option<T> {
    text.lines().find_map(|line| line.strip_prefix(key))?.trim().parse().ok()
}

/// The entries of a folder that are named `prefix`, a number and `suffix`, in order of that number.
pub(super) fn numbered(folder: &Path, prefix: &str, suffix: &str) -> std::io::Result<Vec<(u32, PathBuf)>> {
    let number = |name: &str| name.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok();
    let entries = folder.read_dir()?.flatten();
    let mut found: Vec<_> =
        entries.filter_map(|entry| Some((number(entry.file_name().to_str()?)?, entry.path()))).collect();
    found.sort();
    Ok(found)
}

/// An open folder whose entries are named by numbers, such as pids. Listing it does not allocate.
#[derive(Debug)]
pub(super) struct Folder(OwnedFd);

impl Folder {
    pub(super) fn open(path: &Path) -> Option<Self> {
        Self::open_in(CWD, path)
    }

    pub(super) fn open_in(parent: impl AsFd, path: impl Arg) -> Option<Self> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::DIRECTORY;
        rustix::fs::openat(parent, path, flags, Mode::empty()).ok().map(Self)
    }

    /// Visits the numbers from `position` on, while `visit` returns true. Gives the position at which to go on, which
    /// after the last entry is 0, the start.
    pub(super) fn list(&self, position: u64, mut visit: impl FnMut(u32) -> bool) -> u64 {
        if rustix::fs::seek(self, SeekFrom::Start(position)).is_err() {
            return 0;
        }
        // The kernel works for each entry that fits, whether or not we get to it.
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut entries = RawDir::new(self, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            let number = entry.file_name().to_str().ok().and_then(|name| name.parse().ok());
            if number.is_some_and(|number| !visit(number)) {
                return entry.next_entry_cookie();
            }
        }
        0
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> rustix::fd::BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A path within a [`Folder`], on the stack.
pub(super) type ShortPath = heapless::String<64>;

/// Formats a path of a few numbers and names, which always fits.
pub(super) fn short_path(path: std::fmt::Arguments<'_>) -> ShortPath {
    let mut text = ShortPath::new();
    std::fmt::write(&mut text, path).ok();
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_during_a_reset_is_not_a_lack_of_permission() {
        assert_eq!([Errno::PERM, Errno::BUSY, Errno::ACCESS].map(absence), [BUSY, BUSY, Absence::NoPermission]);
    }
}
