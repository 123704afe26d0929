use super::moments::Moments;
use super::segment::{Joiner, Segment, Span, Step};
use crate::{Reading, Time};

/// The statistics of a level, such as power or temperature.
///
/// Absent samples and gaps add nothing: they only leave time [uncovered](Self::covered_us).
///
/// ```
/// use gpulse_core::{SECOND, Time, stats::Gauge};
///
/// let mut power = Gauge::new();
/// for (seconds, milliwatts) in [(0, 100_000), (1, 100_000), (2, 300_000), (3600, 50_000)] {
///     power.push(Time::from_us(seconds * SECOND), Ok(milliwatts));
/// }
/// assert_eq!(power.integral(), Some(300_000.0)); // Millijoules. The hour of silence adds none.
/// assert_eq!((power.mean(), power.min(), power.gaps()), (Some(150_000.0), Some(50_000), 1));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gauge {
    joiner: Joiner,
    moments: Moments,
    /// With `has_current`, an `Option` that takes no word of its own.
    current: i64,
    has_current: bool,
    gaps: u32,
}

const _: () = assert!(size_of::<Gauge>() <= 128, "firmware keeps one for each series");

impl Gauge {
    /// A gauge before the first sample.
    pub const fn new() -> Self {
        Self { joiner: Joiner::new(), moments: Moments::EMPTY, current: 0, has_current: false, gaps: 0 }
    }

    /// Takes the next sample; `time` is a [`Time`] or an `Option` of one.
    #[inline]
    pub fn push(&mut self, time: impl Into<Option<Time>>, reading: Reading) {
        match time.into() {
            Some(time) => _ = self.advance(time, reading),
            None => self.count_sample(reading),
        }
    }

    /// Takes the next sample, and returns the step to it.
    #[cfg_attr(target_os = "none", inline)]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub fn advance(&mut self, time: Time, reading: Reading) -> Step {
        // Not `push_within(Span::ALL)`, whose code for cutting segments firmware has no room for.
        let step = self.join(time, reading);
        if let Step::Joined(segment) = &step {
            self.add_segment(segment);
        }
        step
    }

    /// Takes the next sample, and leaves the line to it for the caller to shape and to [add](Self::add_segment).
    #[cfg_attr(target_os = "none", inline)]
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(crate) fn join(&mut self, time: Time, reading: Reading) -> Step {
        self.count_sample(reading);
        let step = self.joiner.push(time, reading);
        if let Step::Gap(_) = step {
            self.gaps = self.gaps.saturating_add(1);
        }
        step
    }

    #[inline]
    pub(crate) fn add_segment(&mut self, segment: &Segment) {
        self.moments.add_segment(segment);
    }

    /// The latest value that was joined, and its time.
    #[inline]
    pub(crate) fn latest(&self) -> Option<(Time, i64)> {
        self.joiner.latest()
    }

    /// Takes the next sample, counts only what lies within `window`, and returns that part of the step to it.
    #[inline]
    pub fn push_within(&mut self, time: Option<Time>, reading: Reading, window: Span) -> Step {
        if time.is_none_or(|time| window.contains(time)) {
            self.count_sample(reading);
        }
        match time.map_or(Step::Nothing, |time| self.joiner.push(time, reading)) {
            Step::Joined(whole) => whole.within(window).map_or(Step::Nothing, |part| {
                self.moments.add_part(&part);
                Step::Joined(part)
            }),
            Step::Gap(gap) if gap.overlap(window).duration_us() > 0 => {
                self.gaps = self.gaps.saturating_add(1);
                Step::Gap(gap.overlap(window))
            }
            _ => Step::Nothing,
        }
    }

    #[inline]
    fn count_sample(&mut self, reading: Reading) {
        self.current = reading.unwrap_or(0);
        self.has_current = reading.is_ok();
        if let Ok(value) = reading {
            self.moments.add_value(value);
        }
    }

    /// Forgets the statistics but not the latest sample, so that successive periods tile the series.
    pub fn restart(&mut self) {
        *self = Self { moments: Moments::EMPTY, gaps: 0, ..*self };
    }

    /// The whole step that a sample would make, without taking it.
    #[doc(hidden)]
    pub fn step_to(&self, time: Time, reading: Reading) -> Step {
        let mut joiner = self.joiner;
        joiner.push(time, reading)
    }

    /// Forgets the latest sample but not the statistics, so that the next sample is not joined to it.
    pub fn interrupt(&mut self) {
        self.joiner = Joiner::new();
    }

    /// How many samples had a value.
    pub const fn count(&self) -> u64 {
        self.moments.count()
    }

    /// The latest value, unless the latest sample was absent.
    pub const fn current(&self) -> Option<i64> {
        if self.has_current { Some(self.current) } else { None }
    }

    /// The least value.
    pub fn min(&self) -> Option<i64> {
        self.moments.min()
    }

    /// The greatest value.
    pub fn max(&self) -> Option<i64> {
        self.moments.max()
    }

    /// The mean weighted by time; where no time is covered, the plain mean.
    pub fn mean(&self) -> Option<f64> {
        self.moments.mean()
    }

    /// The value integrated over seconds, so that milliwatts give millijoules; `None` if no time is covered.
    pub fn integral(&self) -> Option<f64> {
        self.moments.over_time().integral()
    }

    /// For how long the value was known.
    pub const fn covered_us(&self) -> i64 {
        self.moments.over_time().covered_us()
    }

    /// How many times two samples were too far apart to join.
    pub const fn gaps(&self) -> u32 {
        self.gaps
    }
}

impl Default for Gauge {
    fn default() -> Self {
        Self::new()
    }
}
