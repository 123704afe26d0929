use crate::{Metric, Time};

pinned_enum! {
    /// What the values of a series stand for.
    pub enum Meaning {
        /// The value at the sample's time.
        Point = 0, "point";
        /// The mean over a window that ends at the sample's time.
        Mean = 1, "mean";
        /// A running total.
        Counter = 2, "counter";
        /// The NVIDIA driver's buffered power: point readings behind the sensor's low-pass filter.
        Filtered = 3, "filtered";
    }
}

pinned_enum! {
    /// Why a sample has no value. The previous value of its series holds no longer.
    pub enum Absence {
        /// The read failed, for no more specific reason, or gave a value that cannot be true.
        Failed = 0, "failed";
        /// This GPU or driver does not have the metric.
        Unsupported = 1, "unsupported";
        /// This user may not read it.
        NoPermission = 2, "no_permission";
        /// The GPU cannot be reached.
        Lost = 3, "lost";
        /// The driver did not answer in time.
        TimedOut = 4, "timed_out";
        /// The driver does not say whose it is, as in some containers.
        Unattributable = 5, "unattributable";
        /// The source gave a dash or `N/A`, and no reason.
        NotAvailable = 6, "not_available";
        /// The GPU is suspended, and reading would wake it.
        Asleep = 7, "asleep";
        /// The process has left this GPU.
        Gone = 8, "gone";
        /// The driver does not report it while the GPU is partitioned, or not for one partition.
        Partitioned = 9, "partitioned";
    }
}

/// A value, in steps of its unit's [`scale`](crate::Unit::scale), or the reason that there is none.
pub type Reading = Result<i64, Absence>;

/// What a sample is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Series {
    /// The [index](crate::Gpu::index) of the GPU.
    pub gpu: u16,
    /// The process, as last [declared](crate::Process) with this pid.
    pub pid: Option<u32>,
    /// What was measured.
    pub metric: Metric,
    /// What the values stand for.
    pub meaning: Meaning,
}

impl Series {
    /// A series of a whole GPU.
    #[inline]
    pub const fn new(gpu: u16, metric: Metric, meaning: Meaning) -> Self {
        Self { gpu, pid: None, metric, meaning }
    }

    /// The same series for one process.
    #[inline]
    #[must_use]
    pub const fn of_process(self, pid: u32) -> Self {
        Self { pid: Some(pid), ..self }
    }
}

/// One reading of one series.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// When; `None` in a log that has no times.
    pub time: Option<Time>,
    /// Of what.
    pub series: Series,
    /// The value.
    pub value: Reading,
}

impl Sample {
    /// A sample; `time` is a [`Time`] or an `Option` of one.
    #[inline]
    pub fn new(time: impl Into<Option<Time>>, series: Series, value: Reading) -> Self {
        Self { time: time.into(), series, value }
    }
}

/// One of several samples that share a time and a whole GPU, as the cells of a log's row do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Observation {
    /// What was measured.
    pub metric: Metric,
    /// What the value stands for.
    pub meaning: Meaning,
    /// The value.
    pub value: Reading,
}

impl Observation {
    /// An observation.
    #[inline]
    pub const fn new(metric: Metric, meaning: Meaning, value: Reading) -> Self {
        Self { metric, meaning, value }
    }

    /// The sample that it is, at that time and of that GPU.
    #[inline]
    pub fn at(self, time: impl Into<Option<Time>>, gpu: u16) -> Sample {
        Sample::new(time, Series::new(gpu, self.metric, self.meaning), self.value)
    }
}
