//! The recording of `record` and `serve`: one file, or a bounded number of numbered ones.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use gpulse_core::codec::{HEADER, looks_like_recording};
use gpulse_core::{Clock, Record, SECOND, Sample, Sink, Time};

use super::destination::{Destination, IfTaken, with_suffix};
use super::recording::RecordingFile;
use super::{console, units};
use crate::sampler::Command;
use crate::session::EventLoop;
use crate::{clock, sampler};

/// How long to go on with the old file when a new one cannot be made.
const RETRY_US: i64 = 60 * SECOND;

/// The flags of rotation, for a command whose recording is the argument `output`.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("rotation").multiple(true).requires("output"))]
pub(super) struct RotationArgs {
    /// Start a new numbered file when this size is reached, such as 10MB
    #[arg(long, group = "rotation", value_name = "SIZE", value_parser = units::bytes)]
    rotate_size: Option<u64>,
    /// Start a new numbered file after this long
    #[arg(long, group = "rotation", value_name = "TIME", value_parser = units::period)]
    rotate_age: Option<Duration>,
    /// How many of the numbered files to keep; older ones are removed [default: 10]
    #[arg(long, requires = "rotation", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    keep: Option<u32>,
}

impl RotationArgs {
    pub(super) fn rotation(&self) -> Option<Rotation> {
        let rotation = Rotation { bytes: self.rotate_size, age: self.rotate_age, keep: self.keep.unwrap_or(10) };
        (rotation.bytes.is_some() || rotation.age.is_some()).then_some(rotation)
    }
}

/// When to start a new file, and how many to keep.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rotation {
    bytes: Option<u64>,
    age: Option<Duration>,
    keep: u32,
}

pub(super) struct RotatingFiles {
    /// The name that was given, which rotated files add a number to.
    name: PathBuf,
    rotation: Option<Rotation>,
    pub(super) current: RecordingFile,
    opened: Time,
    clock: Clock,
    /// A file must begin with the declarations, so the cut waits for them.
    is_rotating: bool,
    earliest_rotation: Time,
}

impl RotatingFiles {
    pub(super) fn create(name: PathBuf, if_taken: IfTaken, rotation: Option<Rotation>) -> anyhow::Result<Self> {
        if let Some(folder) = name.parent() {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        }
        let current = match rotation {
            Some(rotation) => open_next(&name, rotation)?,
            None => RecordingFile::new(Destination::open(&name, if_taken)?)?,
        };
        let clock = clock::anchor();
        Ok(Self {
            name,
            rotation,
            current,
            opened: clock.time,
            clock,
            is_rotating: false,
            earliest_rotation: Time::MIN,
        })
    }

    /// If the file is full or old, has the declarations repeated, with which the next one then starts.
    pub(super) fn rotate_if_due(&mut self, event_loop: &mut EventLoop) {
        if self.starts_to_rotate() {
            // What the driver has buffered belongs in the old file.
            event_loop.tell(Command::Flush);
            event_loop.tell(Command::Declare);
        }
    }

    /// True once for each file that is full or old.
    fn starts_to_rotate(&mut self) -> bool {
        let Some(Rotation { bytes, age, .. }) = self.rotation.filter(|_| !self.is_rotating) else { return false };
        let now = clock::now();
        let is_full = bytes.is_some_and(|bytes| self.current.recorder.bytes() >= bytes);
        // The wake-up that is meant to fall on the age may come a moment before it.
        let is_old = age.is_some_and(|age| now.since(self.opened) >= clock::micros(age) - SECOND / 10);
        self.is_rotating = (is_full || is_old) && now >= self.earliest_rotation;
        self.is_rotating
    }

    fn rotate(&mut self, rotation: Rotation) -> anyhow::Result<()> {
        let now = clock::now();
        self.earliest_rotation = now.plus(RETRY_US);
        let mut old = std::mem::replace(&mut self.current, open_next(&self.name, rotation)?);
        self.opened = now;
        // However small the size, a file holds more than its declarations.
        self.earliest_rotation = now.plus(SECOND / 2);
        self.current.record(Record::Clock(self.clock));
        sampler::close(now, &mut old);
        old.finish().map(drop)
    }
}

impl Sink for RotatingFiles {
    fn record(&mut self, record: Record<'_>) {
        match (record, self.rotation) {
            (Record::Clock(clock), _) => self.clock = clock,
            (Record::Origin(_), Some(rotation)) if std::mem::take(&mut self.is_rotating) => {
                self.rotate(rotation).unwrap_or_else(|error| console::warn(format_args!("{error:#}")));
            }
            _ => {}
        }
        self.current.record(record);
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        self.current.sample(sample);
    }

    fn flush(&mut self) {
        self.current.flush();
    }
}

fn numbered(name: &Path, number: u64) -> PathBuf {
    with_suffix(name, &format!("-{number:06}"))
}

/// Opens the file after the last of those there are, also from earlier runs, and removes the oldest.
fn open_next(name: &Path, rotation: Rotation) -> anyhow::Result<RecordingFile> {
    let numbered = |number| numbered(name, number);
    let folder = name.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let number_of = |entry: std::fs::DirEntry| {
        let number = entry.file_name().to_str()?.rsplit(['-', '.']).find_map(|part| part.parse().ok())?;
        (numbered(number).file_name()? == entry.file_name()).then_some(number)
    };
    let mut numbers: Vec<u64> = folder.read_dir().into_iter().flatten().flatten().filter_map(number_of).collect();
    numbers.sort_unstable();

    let next = Destination::open(&numbered(numbers.last().map_or(1, |last| last + 1)), IfTaken::Refuse)?;
    let recordings = numbers.into_iter().rev().map(numbered).filter(|path| is_recording(path));
    for old in recordings.skip(rotation.keep as usize - 1) {
        std::fs::remove_file(&old)
            .unwrap_or_else(|error| console::warn(format_args!("cannot remove {}: {error}", old.display())));
    }
    Ok(RecordingFile::new(next)?)
}

/// Only a recording, or a file that a full disk left empty, is ever removed.
fn is_recording(path: &Path) -> bool {
    let mut start = [0; HEADER.len()];
    let length = std::fs::File::open(path).and_then(|mut file| file.read(&mut start));
    length.is_ok_and(|length| length == 0 || looks_like_recording(&start))
}
