//! What lies between two samples.

use super::segment::Segment;
use crate::{Kind, MILLISECOND, Meaning, Metric};

/// NVIDIA's driver averages utilisation over 167 to 200 ms, however often it is asked.
const DRIVER_WINDOW_US: i64 = 250 * MILLISECOND;

/// The one rule for how a series runs from one sample to the next. Sums and charts both follow it.
///
/// ```
/// use gpulse_core::stats::{Segment, Shape, Span};
/// use gpulse_core::{Meaning, Metric, SECOND, Time};
///
/// let line = Segment { span: Span { start: Time::ZERO, end: Time::from_us(2 * SECOND) }, first: 0, last: 80 };
/// let shape = Shape::of(Metric::PROCESS_SM_UTIL, Meaning::Mean);
/// assert_eq!(shape.apply(line), Segment { first: 80, ..line });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// A straight line.
    Line,
    /// Each value holds until the next. Bits have no values in between.
    Held,
    /// Each value is the mean since the sample before it.
    MeanSinceLast,
    /// Each value is the mean over the driver's own short window. Samples further apart than that are joined by a line.
    DriverMean,
}

impl Shape {
    /// The shape of a series.
    pub const fn of(metric: Metric, meaning: Meaning) -> Self {
        match (metric, meaning) {
            _ if matches!(metric.kind(), Kind::Flags) => Self::Held,
            // A log does not say whether its power is a mean: that depends on the card.
            (Metric::POWER, _) => Self::Line,
            (Metric::GPU_UTIL | Metric::MEM_UTIL | Metric::ENC_UTIL | Metric::DEC_UTIL, Meaning::Mean) => {
                Self::DriverMean
            }
            (_, Meaning::Mean) => Self::MeanSinceLast,
            _ => Self::Line,
        }
    }

    /// The series between two samples, given the straight `line` that joins them.
    #[inline]
    pub fn apply(self, line: Segment) -> Segment {
        match self {
            Self::Line => line,
            Self::Held => Segment { last: line.first, ..line },
            Self::DriverMean if line.span.duration_us() > DRIVER_WINDOW_US => line,
            Self::DriverMean | Self::MeanSinceLast => Segment { first: line.last, ..line },
        }
    }
}
