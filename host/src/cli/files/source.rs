//! One file to read, or stdin.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::slice;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use gpulse_core::{ByRef, Sink, Tee};
use gpulse_report::input::{Head, HeadReader, InputInfo, ReadOptions, Reader, WindowPlanner};
use gpulse_report::printable;

use super::joined::{self, OrderCheck, Packing};
use super::progress::Progress;
use super::stored::Stored;
use crate::cli::console;

const PIECE_BYTES: usize = 128 * 1024;
/// A look at the head of each of a thousand small files must cost little beside reading them.
const HEAD_PIECE_BYTES: usize = 2048;
const WHOLE: Range<u64> = 0..u64::MAX;

/// A file that is known to exist, or one of the recordings that were joined to make it.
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
    /// These bytes of a file.
    Stored(Stored, Range<u64>),
    /// What has been read of a stream, and the rest, which can be read only once.
    Stream(Vec<u8>, File),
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
        let content = match metadata.is_file() && !is_stdin {
            true => Content::Stored(Stored::Path(path.to_owned()), WHOLE),
            false => Content::Stream(Vec::new(), file),
        };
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
        if let Content::Stream(..) = self.content {
            let copy = tempfile::tempfile().map_err(|error| self.cannot_copy(&error))?;
            self.keep_copy(self.bytes()?, copy)?;
        }
        Ok(())
    }

    /// The same, if it is a stream that starts as a recording does, and there is a folder for temporary files.
    /// Returns whether it was.
    pub(super) fn keep_recording(&mut self) -> anyhow::Result<bool> {
        let Content::Stream(start, stream) = &mut self.content else { return Ok(false) };
        stream.take(joined::START_BYTES).read_to_end(start)?;
        let Some(copy) = Packing::of(start).and_then(|_| tempfile::tempfile().ok()) else { return Ok(false) };
        self.keep_copy(self.bytes()?, copy).map(|()| true)
    }

    fn keep_copy(&mut self, mut bytes: impl Read, mut copy: File) -> anyhow::Result<()> {
        self.size = Some(io::copy(&mut bytes, &mut copy).map_err(|error| self.cannot_copy(&error))?);
        self.content = Content::Stored(Stored::Temporary(Arc::new(copy)), WHOLE);
        Ok(())
    }

    fn cannot_copy(&self, error: &io::Error) -> anyhow::Error {
        anyhow!("cannot keep a copy of {}: {error}\nhint: set TMPDIR to a folder with room", printable(&self.name))
    }

    /// Its bytes, from the first.
    pub(in crate::cli) fn bytes(&self) -> io::Result<Box<dyn Read>> {
        Ok(match &self.content {
            Content::Stored(file, extent) => Box::new(file.read(slice::from_ref(extent))?),
            Content::Stream(start, stream) => Box::new(io::Cursor::new(start.clone()).chain(stream.try_clone()?)),
        })
    }

    /// Each of the recordings that were joined to make it; `None` if it is not made so, or has not been kept.
    pub(super) fn split(&mut self) -> anyhow::Result<Option<Vec<Self>>> {
        let Content::Stored(_, WHOLE) = self.content else { return Ok(None) };
        let mut bytes = BufReader::new(self.bytes()?);
        // What is wrong with a file is said when it is read in earnest.
        let Some(packing) = bytes.fill_buf().ok().and_then(Packing::of) else { return Ok(None) };
        let Ok(Some(starts)) = joined::starts(packing.unpack(bytes)) else { return Ok(None) };
        if packing == Packing::Gzip {
            let Ok(copy) = tempfile::tempfile() else { return Ok(None) };
            self.keep_copy(packing.unpack(BufReader::new(self.bytes()?)), copy)?;
        }
        let Content::Stored(file, _) = &self.content else { return Ok(None) };
        let ends = starts.iter().copied().skip(1).chain(self.size);
        let recording = |(&start, end): (&u64, u64)| Self {
            name: self.name.clone(),
            identity: self.identity,
            size: Some(end.saturating_sub(start)),
            content: Content::Stored(file.clone(), start..end.max(start)),
            parts: None,
        };
        Ok(Some(starts.iter().zip(ends).map(recording).collect()))
    }

    /// The parts of it that a window needs, if it can be read in parts.
    pub(super) fn plan(&self, planner: &mut WindowPlanner) -> Option<Vec<Range<u64>>> {
        let Content::Stored(file, WHOLE) = &self.content else { return None };
        planner.plan(&mut file.open().ok()?).ok()?
    }

    /// Leaves all but the parts of its [plan](Self::plan) unread.
    pub(super) fn read_only(&mut self, parts: Vec<Range<u64>>) {
        self.size = Some(parts.iter().map(|part| part.end - part.start).sum());
        self.parts = Some(parts);
    }

    /// Reads it into `sink`, until its end or until `is_done`.
    pub(in crate::cli) fn read<S: Sink>(
        &self,
        options: &ReadOptions,
        sink: &mut S,
        progress: &Progress,
        is_done: fn(&S) -> bool,
    ) -> anyhow::Result<InputInfo> {
        let mut sinks = Tee(ByRef(sink), OrderCheck::default());
        let outcome = self.feed(options, &mut sinks, PIECE_BYTES, |Tee(ByRef(sink), _), length| {
            progress.advance(length as u64);
            is_done(sink)
        });
        let mut info = outcome.with_context(|| format!("cannot read {}", printable(&self.name)))?;
        info.warnings.extend(sinks.1.warning());
        Ok(info)
    }

    fn feed<S: Sink>(
        &self,
        options: &ReadOptions,
        sink: &mut S,
        piece_bytes: usize,
        mut is_done_after: impl FnMut(&S, usize) -> bool,
    ) -> anyhow::Result<InputInfo> {
        let mut bytes = match (&self.content, &self.parts) {
            (Content::Stored(file, _), Some(parts)) => Box::new(file.read(parts)?),
            _ => self.bytes()?,
        };
        let mut reader = Reader::new(options);
        let mut piece = vec![0; piece_bytes];
        loop {
            let length = match bytes.read(&mut piece) {
                Ok(0) => return Ok(reader.finish(sink)?),
                Ok(length) => length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error.into()),
            };
            reader.feed(&piece[..length], sink)?;
            // The other end of a pipe may be live, and the next read long in coming.
            if self.size.is_none() && length < piece.len() {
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
    pub(super) fn reaches(&self, unix_us: i64, options: &ReadOptions) -> bool {
        let mut reader = HeadReader::default();
        self.feed(options, &mut reader, PIECE_BYTES, |reader, _| reader.has_reached(unix_us)).ok();
        reader.has_reached(unix_us)
    }
}
