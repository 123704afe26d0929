//! The file that a run is recorded in. Trouble with it is told once, and never stops the job.

use std::io;
use std::path::{Path, PathBuf};

use crate::Recorder;
use crate::cli::console;
use crate::cli::destination::{self, Destination, IfTaken};

pub(super) struct RecordingFile {
    pub(super) path: PathBuf,
    has_warned: bool,
}

impl RecordingFile {
    pub(super) fn create(path: &Path, if_taken: IfTaken) -> anyhow::Result<(Self, Recorder)> {
        let file = destination::without_stalling(path, move |path| Destination::open(path, if_taken))?;
        mention_renaming(path, &file.path);
        Ok((Self { path: file.path, has_warned: false }, Recorder::new(file.writer)?))
    }

    pub(super) fn warn_once(&mut self, error: &io::Error) {
        if !std::mem::replace(&mut self.has_warned, true) {
            let hint = "hint: make room, or record elsewhere with -o; the job and its report are not affected";
            console::warn(format_args!("cannot write {}: {error}\n{hint}", self.path.display()));
        }
    }

    /// Removes the recording of a job that never started.
    pub(super) fn discard(self) {
        if self.path.symlink_metadata().is_ok_and(|found| found.is_file()) && self.path != Path::new("-") {
            std::fs::remove_file(self.path).ok();
        }
    }
}

pub(super) fn mention_renaming(asked: &Path, taken: &Path) {
    if asked != taken {
        let (asked, taken) = (asked.display(), taken.display());
        console::say(format_args!("gpulse: {asked} exists, so writing {taken} (--force overwrites)"));
    }
}
