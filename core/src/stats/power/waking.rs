//! The one rule for a GPU that wakes. An idle RTX 30 or A10 fills its power buffer once a second, and speeds up as soon
//! as it has work. So it was idle until the first sample of the burst, and no line is drawn up to that sample.

use core::num::NonZeroU32;
use core::ops::RangeInclusive;

use crate::stats::{Segment, Span};
use crate::{MILLISECOND, Time};

const IDLE_SPACING_US: RangeInclusive<i64> = 500 * MILLISECOND..=1500 * MILLISECOND;
/// A busy GPU fills its buffer every 20 ms.
pub(super) const MAX_BUSY_SPACING_US: i64 = 50 * MILLISECOND;

/// Whether samples this far apart are those of an idle GPU.
#[inline]
pub(super) fn is_idle_spacing(spacing_us: i64) -> bool {
    IDLE_SPACING_US.contains(&spacing_us)
}

/// Whether power rises by a fifth over a slow step. If the steps before it were idle ones, the GPU may be waking.
#[inline]
pub(super) fn is_slow_rise(line: &Segment) -> bool {
    (MAX_BUSY_SPACING_US..=*IDLE_SPACING_US.end()).contains(&line.span.duration_us())
        && line.last.saturating_sub(line.first) > line.first / 5
}

/// The power during such a rise, given the time of the sample after it.
#[inline]
pub(super) fn settle(line: Segment, next: Time) -> Segment {
    let has_woken = (1..=MAX_BUSY_SPACING_US).contains(&next.since(line.span.end));
    if has_woken { Segment { last: line.first, ..line } } else { line }
}

/// Applies the rule to a series that cannot look ahead. It holds a doubtful rise back until the next sample.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Waking {
    Clear {
        was_idle: bool,
    },
    /// A rise that ends at the latest sample.
    Holding {
        first_mw: i32,
        duration_us: NonZeroU32,
    },
}

impl Waking {
    pub(crate) const START: Self = Self::Clear { was_idle: true };

    /// Passes on the line to the latest sample, or holds it.
    #[inline]
    pub(crate) fn hold(&mut self, line: Segment) -> Option<Segment> {
        let duration_us = line.span.duration_us();
        if matches!(self, Self::Clear { was_idle: true })
            && is_slow_rise(&line)
            && let (Ok(first_mw), Some(duration_us)) = (line.first.try_into(), NonZeroU32::new(duration_us as u32))
        {
            *self = Self::Holding { first_mw, duration_us };
            return None;
        }
        *self = Self::Clear { was_idle: is_idle_spacing(duration_us) };
        Some(line)
    }

    /// Gives what was held, now that the `latest` sample is known to be followed by one at `next`.
    #[inline]
    pub(crate) fn release(&mut self, latest: Option<(Time, i64)>, next: Time) -> Option<Segment> {
        let Self::Holding { first_mw, duration_us } = *self else { return None };
        let duration_us = i64::from(duration_us.get());
        *self = Self::Clear { was_idle: is_idle_spacing(duration_us) };
        let (end, last) = latest?;
        Some(settle(Segment { span: Span { start: end.plus(-duration_us), end }, first: first_mw.into(), last }, next))
    }
}
