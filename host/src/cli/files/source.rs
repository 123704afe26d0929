//! One file to read, or stdin.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use gpulse_core::Sink;
use gpulse_report::input::{Head, HeadReader, InputInfo, ReadOptions, Reader};
use gpulse_report::printable;

use super::progress::Progress;
use crate::cli::console;

const PIECE_BYTES: usize = 128 * 1024;
/// A look at the head of each of a thousand small files must cost little beside reading them.
const HEAD_PIECE_BYTES: usize = 2048;

/// A file that is known to exist.
#[derive(Debug)]
pub(in crate::cli) struct Source {
    name: String,
    /// Its device and inode.
    identity: (u64, u64),
    size: Option<u64>,
    content: Content,
    /// The only bytes that are read into a sink, if not all are.
    parts: Option<Vec<Range<u64>>>,
}

#[derive(Debug)]
enum Content {
    /// Opened for each pass, since there may be more files than descriptors.
    Path(PathBuf),
    /// It can be read only once.
    Stream(File),
    /// A stream's bytes, in a temporary file.
    Spooled(File),
}

impl Source {
    pub(in crate::cli) fn open(path: &Path) -> anyhow::Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".to_owned() } else { path.display().to_string() };
        let file = if is_stdin { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { File::open(path) };
        let cannot_open = || format!("cannot open {}", printable(&name));
        let file = file.with_context(cannot_open)?;
        let metadata = file.metadata().with_context(cannot_open)?;
        if metadata.is_dir() {
            bail!("{0} is a folder\nhint: name the files in it, as in {0}/*", printable(name.trim_end_matches('/')));
        }
        if file.is_terminal() {
            console::say("gpulse: reading from the terminal: paste a log, then press Ctrl-D");
        }
        let content =
            if metadata.is_file() && !is_stdin { Content::Path(path.to_owned()) } else { Content::Stream(file) };
        let size = metadata.is_file().then_some(metadata.len());
        Ok(Self { name, identity: (metadata.dev(), metadata.ino()), size, content, parts: None })
    }

    pub(in crate::cli) fn name(&self) -> &str {
        &self.name
    }

    pub(in crate::cli) fn identity(&self) -> (u64, u64) {
        self.identity
    }

    pub(in crate::cli) fn size(&self) -> Option<u64> {
        self.size
    }

    /// Makes sure that it can be read more than once, in flat memory.
    pub(in crate::cli) fn keep(&mut self) -> anyhow::Result<()> {
        if let Content::Stream(stream) = &mut self.content {
            let copy = tempfile::tempfile().and_then(|mut copy| Ok((io::copy(stream, &mut copy)?, copy)));
            let (size, copy) = copy.map_err(|error| {
                anyhow::anyhow!(
                    "cannot keep a copy of {}: {error}\nhint: set TMPDIR to a folder with room",
                    printable(&self.name)
                )
            })?;
            self.size = Some(size);
            self.content = Content::Spooled(copy);
        }
        Ok(())
    }

    /// Its bytes, from the first.
    pub(in crate::cli) fn bytes(&mut self) -> io::Result<File> {
        match &mut self.content {
            Content::Path(path) => File::open(path),
            Content::Stream(stream) => stream.try_clone(),
            Content::Spooled(copy) => copy.rewind().and_then(|()| copy.try_clone()),
        }
    }

    /// Leaves all but these parts unread. It must have been [kept](Self::keep).
    pub(super) fn read_only(&mut self, parts: Vec<Range<u64>>) {
        self.size = Some(parts.iter().map(|part| part.end - part.start).sum());
        self.parts = Some(parts);
    }

    /// Reads it into `sink`, until its end or until `is_done`.
    pub(in crate::cli) fn read<S: Sink>(
        &mut self,
        options: &ReadOptions,
        sink: &mut S,
        progress: &mut Progress,
        is_done: fn(&S) -> bool,
    ) -> anyhow::Result<InputInfo> {
        let outcome = self.feed(options, sink, PIECE_BYTES, |sink, length| {
            progress.advance(length as u64);
            is_done(sink)
        });
        outcome.with_context(|| format!("cannot read {}", printable(&self.name)))
    }

    fn feed<S: Sink>(
        &mut self,
        options: &ReadOptions,
        sink: &mut S,
        piece_bytes: usize,
        mut is_done_after: impl FnMut(&S, usize) -> bool,
    ) -> anyhow::Result<InputInfo> {
        let is_stream = self.size.is_none();
        let mut parts = self.parts.clone().map(Vec::into_iter);
        let mut file = self.bytes()?.take(if parts.is_some() { 0 } else { u64::MAX });
        let mut reader = Reader::new(options);
        let mut piece = vec![0; piece_bytes];
        loop {
            let length = match file.read(&mut piece) {
                Ok(0) => {
                    let Some(part) = parts.as_mut().and_then(Iterator::next) else { return Ok(reader.finish(sink)?) };
                    file.get_mut().seek(SeekFrom::Start(part.start))?;
                    file.set_limit(part.end - part.start);
                    continue;
                }
                Ok(length) => length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error.into()),
            };
            reader.feed(&piece[..length], sink)?;
            // The other end of a pipe may be live, and the next read long in coming.
            if is_stream && length < piece.len() {
                sink.flush();
            }
            if is_done_after(sink, length) {
                return Ok(InputInfo::default());
            }
        }
    }

    /// Reads as far as the first samples.
    pub(super) fn head(&mut self, options: &ReadOptions) -> anyhow::Result<Head> {
        self.keep()?;
        let mut reader = HeadReader::default();
        // What is wrong with a file is said when it is read in earnest.
        self.feed(options, &mut reader, HEAD_PIECE_BYTES, |reader, _| reader.is_done()).ok();
        Ok(reader.finish())
    }

    /// Whether it goes on until `unix_us`. It is read no further than that, and must have been [kept](Self::keep).
    pub(super) fn reaches(&mut self, unix_us: i64, options: &ReadOptions) -> bool {
        let mut reader = HeadReader::default();
        self.feed(options, &mut reader, PIECE_BYTES, |reader, _| reader.has_reached(unix_us)).ok();
        reader.has_reached(unix_us)
    }
}
