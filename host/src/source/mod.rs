//! Where readings come from. A source only reads: the [`Sampler`](crate::Sampler) decides what and when.
//!
//! A source numbers its whole GPUs from 0, and calls that number a *slot*.

#[cfg(test)]
mod allocations;
pub(crate) mod amd;
mod last_samples;
pub(crate) mod nvml;
mod output;
pub(crate) mod smi;

use gpulse_core::{Absence, Clock, Metric, MetricSet, Time};

pub(crate) use last_samples::LastSamples;
pub(crate) use output::{Output, OutputState};

/// A driver interface through which GPUs are read.
pub(crate) trait Source: Send {
    /// The driver's version; empty if unknown.
    fn driver(&self) -> &str;

    /// How many slots there are, reachable or not.
    fn slots(&self) -> usize;

    /// Connects to a slot's GPU. Opening a source touches no GPU, so that a hang can be blamed on the right one.
    ///
    /// It is called again, with back-off, after an error or a [`Lost`]. Once a slot has had a UUID, it stands for the
    /// GPU with that UUID, wherever the driver now lists it.
    fn attach(&mut self, slot: usize) -> Result<GpuIdentity, Absence>;

    /// Whether and how a metric can be read from an attached GPU, or from the partition of it with
    /// that index. It is asked once after each attach, only for metrics that are wanted, and may allocate.
    fn probe(&mut self, slot: usize, partition: Option<usize>, metric: Metric) -> Result<ReadMode, Absence>;

    /// Says that a metric will be polled this often, for a source that must be told its rate ahead.
    fn expect_polls(&mut self, _metric: Metric, _period_us: i64) {}

    /// Reads from an attached GPU or partition, without allocating. A metric that fails alone is an absent value.
    fn read(&mut self, request: &Request, out: &mut Output<'_>) -> Result<(), Lost>;
}

/// Why a source could not be opened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Unavailable {
    /// What happened, such as "cannot load libnvidia-ml.so.1: file not found".
    pub(crate) cause: String,
    /// What to do about it.
    pub(crate) remedy: String,
}

impl Unavailable {
    pub(crate) fn new(cause: impl Into<String>, remedy: &str) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }
}

/// The GPU cannot be reached, or its handles are stale. It will be attached again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lost;

/// What identifies an attached GPU. Text that is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct GpuIdentity {
    pub(crate) uuid: String,
    pub(crate) name: String,
    pub(crate) bus_id: String,
    pub(crate) minor: Option<u32>,
    pub(crate) partitions: Vec<Partition>,
    /// Whether it is part of the CPU, whose power it then reports along with its own.
    pub(crate) is_integrated: bool,
}

/// A part of a GPU, such as a MIG instance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Partition {
    pub(crate) uuid: String,
    pub(crate) name: String,
    pub(crate) instance: Option<u32>,
}

/// How a metric can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReadMode {
    /// By asking for its present value.
    Polled,
    /// Also from a history that the driver keeps, in which nothing is lost if it is drained this often.
    Buffered { drain_us: i64 },
}

/// What to read now. It holds only metrics that a probe found to be supported.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub(crate) slot: usize,
    pub(crate) partition: Option<usize>,
    /// The present, and the means to convert the driver's wall-clock timestamps.
    pub(crate) clock: Clock,
    /// Metrics whose present value is wanted.
    pub(crate) polled: MetricSet,
    /// [`ReadMode::Buffered`] metrics whose new history is wanted: in order, and each sample once.
    pub(crate) drained: MetricSet,
    /// When sampling began. Of the history before this, only the latest sample is wanted.
    pub(crate) since: Time,
    pub(crate) deferral: Deferral,
}

/// The processes' utilisation, which is expensive to read.
pub(crate) const SHARES: MetricSet = MetricSet::of(&[Metric::PROCESS_SM_UTIL, Metric::PROCESS_MEM_UTIL]);

/// When the [`SHARES`] may be left to a later read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deferral {
    Never,
    /// While one process has the GPU to itself. The next value is the mean over all that time, so only detail is lost.
    WhileAlone,
    /// The same, but only while the GPU's own utilisation bears out the last value. The next value is of the present.
    WhileSteady,
}

impl Deferral {
    /// No read is put off once the last is this old. That is well within the 14 s that NVIDIA's driver remembers.
    pub(crate) const LONGEST_US: i64 = 10 * gpulse_core::SECOND;
}
