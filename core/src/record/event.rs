use crate::Time;

pinned_enum! {
    /// Why a GPU is no longer sampled.
    pub enum Fault {
        /// The driver says that it cannot reach the GPU.
        Lost = 0, "lost";
        /// A call about the GPU did not return.
        Hung = 1, "hung";
        /// The driver's library crashed in a call about the GPU.
        Crashed = 2, "crashed";
    }
}

/// How a job ended. Start from `default`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JobEnd {
    /// Its exit code, or 128 plus the signal that ended it.
    pub exit_code: Option<i32>,
    /// User and system CPU time of all its processes.
    pub cpu_us: Option<i64>,
    /// The peak resident memory of its largest process, in bytes.
    pub peak_rss: Option<i64>,
}

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// A GPU failed or, with no GPU named, the driver as a whole.
    Fault(Fault),
    /// What had failed answers again.
    Recovered,
    /// The NVIDIA driver reported an Xid error with this number.
    Xid(u32),
    /// The job ended. Samples after this are tail.
    JobEnd(JobEnd),
    /// The recording was closed in good order. Without this, its recorder was killed or the file is cut.
    Closed,
}

/// Something that happened at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// When; `None` in a log that has no times.
    pub time: Option<Time>,
    /// The index of the GPU that it concerns, if one.
    pub gpu: Option<u16>,
    /// What.
    pub kind: EventKind,
}

impl Event {
    /// An event; `time` is a [`Time`] or an `Option` of one.
    pub fn new(time: impl Into<Option<Time>>, gpu: Option<u16>, kind: EventKind) -> Self {
        Self { time: time.into(), gpu, kind }
    }
}

pinned_enum! {
    /// What a [`Loss`] counts.
    pub enum Dropped {
        /// Samples that a buffer had no room for.
        Samples = 0, "samples";
        /// Phase marks that a buffer had no room for.
        Marks = 1, "marks";
        /// Ticks of the schedule that had passed before the sampler could run.
        Ticks = 2, "ticks";
        /// Readings that were left out because the driver was slow, so that power could be kept up.
        Readings = 3, "readings";
    }
}

/// A count of what was dropped since the last such count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// When it was noticed.
    pub time: Time,
    /// What was dropped.
    pub what: Dropped,
    /// How many.
    pub count: u64,
}

impl Loss {
    /// Counts a loss.
    pub const fn new(time: Time, what: Dropped, count: u64) -> Self {
        Self { time, what, count }
    }
}

/// Says that all of a GPU's samples before `time`, and all marks before it, have been given.
///
/// Whatever joins series waits for this. A record that comes later still is kept in the recording, and counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watermark {
    /// The index of the GPU.
    pub gpu: u16,
    /// How far its records are complete.
    pub time: Time,
}

impl Watermark {
    /// The furthest that a watermark lags behind the newest sample.
    pub const MAX_LAG_US: i64 = 15 * crate::SECOND;
}
