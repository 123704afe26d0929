//! A file that can be read many times, and by several threads.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub(super) enum Stored {
    /// Opened for each pass, since there may be more files than descriptors.
    Path(PathBuf),
    Temporary(Arc<File>),
}

impl Stored {
    pub(super) fn open(&self) -> io::Result<File> {
        match self {
            Self::Path(path) => File::open(path),
            Self::Temporary(file) => file.try_clone(),
        }
    }

    /// These parts of it, one after another.
    pub(super) fn read(&self, parts: &[Range<u64>]) -> io::Result<impl Read + use<>> {
        Ok(Parts { file: self.open()?, left: parts.iter().cloned().collect() })
    }
}

struct Parts {
    file: File,
    left: VecDeque<Range<u64>>,
}

impl Read for Parts {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(part) = self.left.front_mut() {
            let wanted = (part.end - part.start).min(buffer.len() as u64) as usize;
            let length = self.file.read_at(&mut buffer[..wanted], part.start)?;
            part.start += length as u64;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            self.left.pop_front();
        }
        Ok(0)
    }
}
