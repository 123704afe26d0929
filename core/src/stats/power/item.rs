//! The series that tell of a GPU's power, and what their merge gives.

use crate::stats::{Cadence, Segment, Span};
use crate::{Meaning, Metric, Reading, Time, Watermark};

/// A series that tells of a GPU's power. The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PowerSource {
    /// The driver's buffer.
    Buffer,
    /// Polled instant power.
    Instant,
    /// Polled mean power.
    Mean,
    /// The energy counter.
    Counter,
}

impl PowerSource {
    pub(super) const ALL: [Self; 4] = [Self::Buffer, Self::Instant, Self::Mean, Self::Counter];

    /// The source that a series of a whole GPU is, if it is one.
    #[inline]
    pub const fn of(metric: Metric, meaning: Meaning) -> Option<Self> {
        match (metric, meaning) {
            (Metric::POWER, Meaning::Filtered) => Some(Self::Buffer),
            (Metric::POWER, Meaning::Point) => Some(Self::Instant),
            (Metric::POWER, _) => Some(Self::Mean),
            (Metric::ENERGY, _) => Some(Self::Counter),
            _ => None,
        }
    }

    /// What its values stand for.
    pub const fn meaning(self) -> Meaning {
        match self {
            Self::Buffer => Meaning::Filtered,
            Self::Instant => Meaning::Point,
            Self::Mean => Meaning::Mean,
            Self::Counter => Meaning::Counter,
        }
    }

    /// A sample that lies further back than this is not late: the stream has started again.
    pub(super) const fn max_lateness_us(self) -> i64 {
        if matches!(self, Self::Buffer) { Watermark::MAX_LAG_US } else { Cadence::MIN_GAP_US }
    }
}

/// A sample of power that counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PowerSample {
    /// When.
    pub time: Time,
    /// Its series.
    pub source: PowerSource,
    /// Milliwatts.
    pub reading: Reading,
    /// The power since the sample before it that counted, unless that is a gap.
    pub segment: Option<Segment>,
}

/// What a [`PowerMerge`](super::PowerMerge) gives. No two of its segments overlap, unless the stream has started again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PowerItem {
    /// These come in order of time.
    Sample(PowerSample),
    /// The mean power that the counter gives for a gap in the samples. It comes with the counter's next reading.
    Bridged(Segment),
    /// The rise of the counter over a time that the samples cover, and their integral over that time.
    Compared {
        /// From one reading of the counter to the next.
        span: Span,
        /// The counter's millijoules.
        counter_mj: f64,
        /// The samples' millijoules.
        integrated_mj: f64,
    },
}

impl PowerItem {
    /// The power that it adds to the GPU's energy.
    pub const fn segment(&self) -> Option<Segment> {
        match *self {
            Self::Sample(sample) => sample.segment,
            Self::Bridged(segment) => Some(segment),
            Self::Compared { .. } => None,
        }
    }
}
