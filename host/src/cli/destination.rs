//! The files that recordings and reports go to. None is overwritten unless that was asked for.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{anyhow, bail};

use super::console::Usage;
use crate::recorder::claim;
use crate::sampler::Provenance;

/// What to do when there is a file already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IfTaken {
    Refuse,
    Number,
    /// Overwrite it, unless another recorder is writing it.
    OverwriteOrRefuse,
    OverwriteOrNumber,
}

/// An output that is ready to be written.
pub(super) struct Destination {
    pub(super) path: PathBuf,
    pub(super) writer: Box<dyn Write + Send>,
}

impl Destination {
    /// Opens `path`, where `-` is stdout. A pipe or a device holds nothing to lose, so it is never refused.
    pub(super) fn open(path: &Path, if_taken: IfTaken) -> anyhow::Result<Self> {
        let named = |path: &Path, writer: Box<dyn Write + Send>| Self { path: path.to_owned(), writer };
        if path == Path::new("-") {
            return Ok(named(path, Box::new(File::from(io::stdout().as_fd().try_clone_to_owned()?))));
        }
        match path.metadata() {
            Ok(found) if found.is_dir() => return Err(anyhow!("cannot write {}: it is a folder", path.display())),
            Ok(found) if !found.is_file() => {
                return Ok(named(path, Box::new(Unopened { path: path.into(), file: None })));
            }
            _ => {}
        }
        let overwrites = matches!(if_taken, IfTaken::OverwriteOrRefuse | IfTaken::OverwriteOrNumber);
        let numbers = matches!(if_taken, IfTaken::Number | IfTaken::OverwriteOrNumber);
        for candidate in numbered_names(path, 1).take(if numbers { usize::MAX } else { 1 }) {
            match create(&candidate, overwrites && candidate == path) {
                Ok(file) => return Ok(named(&candidate, Box::new(file))),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => bail!("cannot write {}: {error}\nhint: choose another place for it", candidate.display()),
            }
        }
        if overwrites {
            bail!("another gpulse is writing {}\nhint: give each its own name, as with %r or %p", path.display());
        }
        Err(anyhow!("{} exists\nhint: choose another name, or overwrite it with --force", path.display()))
    }
}

/// An empty file that no other recorder is writing.
fn create(path: &Path, overwrites: bool) -> io::Result<File> {
    let file = claim(File::options().write(true).create(true).truncate(false).create_new(!overwrites).open(path)?)?;
    file.set_len(0).map(|()| file)
}

/// Whether `path` is one of stdout's names. That is told from the name, since a dead file system would stall a `stat`.
pub(super) fn is_stdout(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].iter().any(|name| path == Path::new(name))
}

/// Opening a pipe waits for its reader, so that is left to the thread that writes.
struct Unopened {
    path: PathBuf,
    file: Option<File>,
}

impl Write for Unopened {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = self.file.take().map_or_else(|| File::options().write(true).open(&self.path), Ok)?;
        self.file.insert(file).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Does `work` on a thread, and gives up on it if a dead file system or a pipe with no reader holds it up.
pub(super) fn without_stalling<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce(&Path) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    const TIMEOUT: Duration = Duration::from_secs(3);
    let (sender, outcome) = std::sync::mpsc::channel();
    let its_path = path.to_owned();
    std::thread::Builder::new().spawn(move || sender.send(work(&its_path)).ok())?;
    outcome.recv_timeout(TIMEOUT).map_err(|_| anyhow!("cannot write {}: it has stalled", path.display()))?
}

/// `path`, and then `path` with each number from `first` on.
pub(super) fn numbered_names(path: &Path, first: u64) -> impl Iterator<Item = PathBuf> {
    std::iter::once(path.to_owned()).chain((first..).map(|number| with_suffix(path, &format!("-{number}"))))
}

/// `path` with `suffix` before its extension.
pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(suffix);
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

/// Fills in `%j` (the job's id), `%h` (the host), `%r` (the rank), `%p` (our pid) and `%%`.
pub(super) fn expand(template: &Path, provenance: &Provenance) -> Result<PathBuf, Usage> {
    let pid = std::process::id().to_string();
    let mut path = Vec::new();
    let mut bytes = template.as_os_str().as_bytes().iter();
    while let Some(&byte) = bytes.next() {
        if byte != b'%' {
            path.push(byte);
            continue;
        }
        let text = match bytes.next() {
            Some(b'j') if !provenance.job_id.is_empty() => provenance.job_id.clone(),
            Some(b'j' | b'p') => pid.clone(),
            Some(b'h') => provenance.host.clone(),
            Some(b'r') => provenance.rank.unwrap_or(0).to_string(),
            Some(b'%') => "%".to_owned(),
            _ => {
                let hint = "hint: %j is the job's id, %h the host, %r the rank, %p the pid, and %% a percent sign";
                return Err(Usage(format!("{} has a % that stands for nothing\n{hint}", template.display())));
            }
        };
        path.extend(text.replace('/', "_").bytes());
    }
    Ok(OsString::from_vec(path).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_names_the_task() {
        let task = Provenance { host: "node7".into(), job_id: "12/3".into(), rank: Some(5), is_allocated: true };
        assert_eq!(expand(Path::new("a/%j-%h-%r-%%.gpulse"), &task).unwrap(), Path::new("a/12_3-node7-5-%.gpulse"));
        assert!(expand(Path::new("100%"), &task).is_err());
    }

    #[test]
    fn a_number_goes_before_the_extension() {
        assert_eq!(with_suffix(Path::new("a.b/job.gpulse"), "-1"), Path::new("a.b/job-1.gpulse"));
        assert_eq!(with_suffix(Path::new("job"), "-1"), Path::new("job-1"));
    }
}
