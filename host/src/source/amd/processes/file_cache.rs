//! The files of processes, kept open from one read to the next.

use gpulse_core::Absence;

use crate::source::amd::attribute::{Attribute, Folder, ShortPath, short_path};

/// Up to [`CAPACITY`](Self::CAPACITY) open files. Any more are opened for each read.
pub(super) struct FileCache(Vec<CachedFile>);

struct CachedFile {
    /// No two of the folders that are read have a path in common.
    path: ShortPath,
    file: Attribute,
    is_used: bool,
}

impl FileCache {
    /// With eight cards, this leaves most of the usual 1,024 descriptors to the program that we may be part of.
    const CAPACITY: usize = 32;

    pub(super) fn new() -> Self {
        Self(Vec::with_capacity(Self::CAPACITY))
    }

    /// What `read` gets from a file. One that fails is not kept, since its path may come to mean another file.
    pub(super) fn read<T>(
        &mut self,
        folder: &Folder,
        path: std::fmt::Arguments<'_>,
        read: impl FnOnce(&Attribute) -> Result<T, Absence>,
    ) -> Result<T, Absence> {
        let path = short_path(path);
        let file = match self.0.iter().position(|cached| cached.path == path) {
            Some(index) => self.0.swap_remove(index).file,
            None => Attribute::open_in(folder, path.as_str())?,
        };
        let value = read(&file)?;
        if self.0.len() < Self::CAPACITY {
            self.0.push(CachedFile { path, file, is_used: true });
        }
        Ok(value)
    }

    /// Counts a file as used, for a pass that has no need to read it.
    pub(super) fn keep_open(&mut self, path: std::fmt::Arguments<'_>) {
        let path = short_path(path);
        self.0.iter_mut().filter(|cached| cached.path == path).for_each(|cached| cached.is_used = true);
    }

    /// Closes the files that have not been used since the last call.
    pub(super) fn close_unused(&mut self) {
        self.0.retain_mut(|cached| std::mem::take(&mut cached.is_used));
    }
}
