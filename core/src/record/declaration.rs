//! Records that name things. Text that is not known is empty. These may gain fields: start from `new`.

use crate::{Metric, Time, Unit};

/// One instant, on the stream's clock and on the wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    /// The instant on the stream's clock.
    pub time: Time,
    /// The same instant in Unix microseconds.
    pub unix_us: i64,
}

impl Clock {
    /// The Unix microseconds of any instant of the stream.
    pub const fn to_unix_us(self, time: Time) -> i64 {
        self.unix_us.saturating_add(time.since(self.time))
    }

    /// The inverse of [`to_unix_us`](Self::to_unix_us).
    pub const fn to_time(self, unix_us: i64) -> Time {
        self.time.plus(unix_us.saturating_sub(self.unix_us))
    }
}

/// Where a stream comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin<'a> {
    /// What was read: `nvml`, `smi`, `amd`, several joined by `+`, or a kind of log.
    pub source: &'a str,
    /// The GPU driver's version.
    pub driver: &'a str,
    /// The machine's name.
    pub host: &'a str,
    /// Whether the samples are played back from an earlier recording, and so say nothing of a live GPU.
    pub replay: bool,
    /// The scheduler's id for the job.
    pub job_id: &'a str,
    /// This task's rank within the job.
    pub rank: Option<u32>,
    /// Whether the GPUs are known to be simply the machine's, and not given to the job by a scheduler or a variable.
    pub is_unallocated: bool,
}

impl<'a> Origin<'a> {
    /// An origin of which only the source is known.
    pub const fn new(source: &'a str) -> Self {
        Self { source, driver: "", host: "", replay: false, job_id: "", rank: None, is_unallocated: false }
    }

    /// How [`source`](Self::source) ends in a stream with relative times.
    #[doc(hidden)]
    pub const RELATIVE_SUFFIX: &'static str = "+relative";

    /// Whether the stream's times count from no known instant, so that only durations hold.
    pub fn has_relative_times(&self) -> bool {
        self.source.ends_with(Self::RELATIVE_SUFFIX)
    }

    /// What was read, without the mark that [`source`](Self::source) carries for relative times.
    pub fn source_name(&self) -> &'a str {
        self.source.strip_suffix(Self::RELATIVE_SUFFIX).unwrap_or(self.source)
    }
}

/// A GPU, or a partition of one such as a MIG instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gpu<'a> {
    /// The number by which the rest of this stream refers to it; for a whole NVIDIA GPU, the one `nvidia-smi` shows.
    pub index: u16,
    /// Its identity across streams and machines.
    pub uuid: &'a str,
    /// The model.
    pub name: &'a str,
    /// The PCI address.
    pub bus_id: &'a str,
    /// For a partition, the index of the whole GPU, on which power and energy are counted.
    pub parent: Option<u16>,
    /// For a partition, the driver's number for it within its parent: MIG's GPU instance id.
    pub instance: Option<u32>,
    /// The N of its device node, `/dev/nvidiaN` or `/dev/dri/cardN`.
    pub minor: Option<u32>,
    /// Whether it is sampled only in case the job uses it, as an integrated GPU beside a discrete one is.
    pub is_spare: bool,
}

impl Gpu<'_> {
    /// A GPU of which only the index is known.
    pub const fn new(index: u16) -> Self {
        Self { index, uuid: "", name: "", bus_id: "", parent: None, instance: None, minor: None, is_spare: false }
    }
}

pinned_enum! {
    /// How a process stands to the job that is being followed.
    pub enum Role {
        /// No job is followed, or the driver's pid cannot be matched to a process that we can see.
        Unknown = 0, "unknown";
        /// It is part of the job.
        Job = 1, "job";
        /// It is someone else's.
        Other = 2, "other";
    }
}

/// A process that uses a GPU. The same pid with another start is another process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process<'a> {
    /// The pid, as the driver gives it.
    pub pid: u32,
    /// When it started, in the kernel's ticks since boot.
    pub start: Option<u64>,
    /// The program's name.
    pub command: &'a str,
    /// Whether it is the job's.
    pub role: Role,
    /// Whose it is. A later declaration may know more than the first.
    pub owner: Owner<'a>,
}

impl<'a> Process<'a> {
    /// A process of which only the pid and the name are known.
    pub const fn new(pid: u32, command: &'a str) -> Self {
        Self { pid, start: None, command, role: Role::Unknown, owner: Owner::UNKNOWN }
    }
}

/// Whose a process is, and what it runs. Start from [`UNKNOWN`](Self::UNKNOWN).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner<'a> {
    /// The user's number.
    pub uid: Option<u32>,
    /// The user's name.
    pub user: &'a str,
    /// The program, and for an interpreter its script or module: `python3 train.py`. Never another argument.
    pub label: &'a str,
    /// The scheduler's id for its job.
    pub job_id: &'a str,
    /// Its container or pod.
    pub container: &'a str,
}

impl Owner<'_> {
    /// Nothing is known.
    pub const UNKNOWN: Self = Self { uid: None, user: "", label: "", job_id: "", container: "" };
}

/// The meaning of a [local](Metric::local) metric: a column of a log that the metric table has no row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column<'a> {
    /// The id that its samples carry.
    pub metric: Metric,
    /// Its name in the input.
    pub name: &'a str,
    /// What it is measured in.
    pub unit: Unit,
}

impl<'a> Column<'a> {
    /// Declares `metric`.
    pub const fn new(metric: Metric, name: &'a str, unit: Unit) -> Self {
        Self { metric, name, unit }
    }
}

/// The job that a stream follows. It ends with an [`EventKind::JobEnd`](crate::EventKind::JobEnd).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job<'a> {
    /// When it started, or when we began to follow it. Samples before this are lead.
    pub start: Time,
    /// The pid of its first process.
    pub pid: u32,
    /// Its command line.
    pub command: &'a str,
    /// What its user calls this run.
    pub name: &'a str,
}

impl<'a> Job<'a> {
    /// Declares the job.
    pub const fn new(start: Time, pid: u32, command: &'a str) -> Self {
        Self { start, pid, command, name: "" }
    }
}
