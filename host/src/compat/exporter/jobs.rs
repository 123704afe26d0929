//! Which jobs have which GPU, from the files that a scheduler's prolog writes for dcgm-exporter.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::sys::stderr;

/// Each job repeats its GPU's series, so a file that has run wild must not make a scrape do the same.
const MOST_JOBS_A_GPU: usize = 64;
const MOST_BYTES: u64 = 16 << 10;

/// Job ids, by a GPU's index and, for a MIG instance, its id.
pub(super) type Jobs = BTreeMap<(u16, Option<u32>), BTreeSet<String>>;

#[derive(Debug)]
pub(super) struct Folder(PathBuf);

impl Folder {
    /// One that is not there is no error: the first prolog may make it.
    pub(super) fn new(path: &Path) -> Self {
        if let Err(error) = path.read_dir() {
            stderr::warn(format_args!("no GPU has a job until {} can be read: {error}", path.display()));
        }
        Self(path.into())
    }

    pub(super) fn read(&self) -> Jobs {
        let paths = self.0.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter_map(|path| Some((gpu_named(path.file_name()?.to_str()?)?, ids_in(&path)?))).collect()
    }
}

fn gpu_named(name: &str) -> Option<(u16, Option<u32>)> {
    Some(match name.split_once('.') {
        Some((gpu, instance)) => (gpu.parse().ok()?, Some(instance.parse().ok()?)),
        None => (name.parse().ok()?, None),
    })
}

fn ids_in(path: &Path) -> Option<BTreeSet<String>> {
    let mut bytes = Vec::new();
    // Opening a pipe would wait for its writer.
    path.is_file().then(|| File::open(path).ok())??.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(text.lines().map(str::trim).filter(|id| !id.is_empty()).take(MOST_JOBS_A_GPU).map(String::from).collect())
}
