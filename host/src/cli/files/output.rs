//! Files to write, which appear whole or not at all.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::TempPath;

use super::Source;

/// A file that is being written. Until [`commit`](Self::commit), whatever was at its path is untouched.
#[derive(Debug)]
pub(in crate::cli) struct OutputFile {
    path: PathBuf,
    file: File,
    /// `None` for a device or a pipe, which is written in place.
    draft: Option<TempPath>,
    force: bool,
}

/// Starts a file at `path`. It may replace one that exists only by `force`, and never one of `sources`.
pub(in crate::cli) fn create(path: &Path, force: bool, sources: &[Source]) -> anyhow::Result<OutputFile> {
    let cannot = || format!("cannot write {}", path.display());
    let existing = path.metadata().ok();
    match &existing {
        Some(known) if sources.iter().any(|source| source.identity() == (known.dev(), known.ino())) => {
            bail!("{} is the input\nhint: give -o another name", path.display())
        }
        Some(known) if known.is_dir() => bail!("{} is a folder\nhint: give -o the name of a file", path.display()),
        Some(known) if !known.is_file() => {
            let file = File::options().write(true).open(path).with_context(cannot)?;
            return Ok(OutputFile { path: path.to_owned(), file, draft: None, force });
        }
        Some(_) if !force => {
            bail!("{} exists\nhint: add --force to overwrite it, or choose another name", path.display())
        }
        _ => {}
    }
    // Through a link, it is the target that is replaced.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let permissions = existing.map_or(Permissions::from_mode(0o666), |known| known.permissions());
    let draft =
        tempfile::Builder::new().prefix(".gpulse-").permissions(permissions).tempfile_in(path.with_file_name(""));
    // The draft's own name in the error would only puzzle.
    let (file, draft) = draft.map_err(|error| io::Error::from(error.kind())).with_context(cannot)?.into_parts();
    Ok(OutputFile { path, file, draft: Some(draft), force })
}

impl OutputFile {
    /// Gives the file its name.
    pub(in crate::cli) fn commit(self) -> anyhow::Result<()> {
        let Some(draft) = self.draft else { return Ok(()) };
        let named = if self.force { draft.persist(&self.path) } else { draft.persist_noclobber(&self.path) };
        named.map_err(|failure| failure.error).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
