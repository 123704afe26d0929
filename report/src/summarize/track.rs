//! All that is kept of one series.

use gpulse_core::stats::{Counter, Gauge, Joiner, Quantiles, Segment, Span, Step, TimeMean};
use gpulse_core::{Absence, Kind, Metric, Reading, Time, Unit};

use super::timeline::Timeline;
use super::{Frame, rounded};
use crate::{Stats, ThrottleCause};

/// Utilisation under this is idleness: 1%.
const IDLE_BELOW: i64 = Unit::Percent.scale();

/// What a series did while the job ran.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct During {
    pub(super) mean: TimeMean,
    /// These count each segment once for each of its two ends, so they are twice the time.
    idle: i64,
    throttled: i64,
    throttled_by: [i64; ThrottleCause::ALL.len()],
}

impl During {
    pub(super) fn idle_percent(&self) -> Option<f64> {
        self.percent(self.idle)
    }

    pub(super) fn throttled_s(&self) -> Option<f64> {
        (self.mean.covered_us() > 0).then(|| self.throttled as f64 / 2e6)
    }

    pub(super) fn throttled_percents(&self) -> impl Iterator<Item = (String, f64)> {
        let causes = ThrottleCause::ALL.iter().zip(self.throttled_by).filter(|&(_, twice_us)| twice_us > 0);
        causes.filter_map(|(cause, twice_us)| Some((cause.name.to_owned(), self.percent(twice_us)?)))
    }

    fn percent(&self, twice_us: i64) -> Option<f64> {
        (self.mean.covered_us() > 0).then(|| rounded(50.0 * twice_us as f64 / self.mean.covered_us() as f64))
    }

    #[inline]
    fn add_level(&mut self, segment: &Segment) {
        self.mean.add(segment);
        let idle_ends = i64::from(segment.first < IDLE_BELOW) + i64::from(segment.last < IDLE_BELOW);
        self.idle = self.idle.saturating_add(idle_ends * segment.span.duration_us());
    }

    fn add_flags(&mut self, segment: &Segment, within: Span) {
        let span = segment.span.overlap(within);
        self.mean.add(&Segment { span, first: 0, last: 0 });
        for reasons in [segment.first, segment.last] {
            let mut held_us = 0;
            for (_, total) in ThrottleCause::ALL.iter().zip(&mut self.throttled_by).filter(|(c, _)| c.is_in(reasons)) {
                held_us = span.duration_us();
                *total = total.saturating_add(held_us);
            }
            self.throttled = self.throttled.saturating_add(held_us);
        }
    }
}

/// What only some kinds of series need.
#[derive(Clone, Debug)]
enum Detail {
    /// A process's series: there may be many thousands.
    Plain,
    /// The percentiles are left out for as long as the value has never changed, as most never do.
    Level {
        quantiles: Option<Box<Quantiles<256>>>,
        timeline: Option<Box<Timeline>>,
    },
    Counter(Counter),
    /// Bits have no values in between, so their segments must not be cut along a line.
    Flags(Joiner),
}

/// The accumulators of one series, over every input that holds a part of it.
#[derive(Clone, Debug)]
pub(super) struct Track {
    pub(super) metric: Metric,
    pub(super) gauge: Gauge,
    pub(super) during: During,
    /// `during` as it was when this input began, to go back to if what came since turns out to be lead.
    during_before: During,
    pub(super) gap_us: i64,
    pub(super) absence: Option<Absence>,
    detail: Detail,
    /// The times of its samples in this input.
    pub(super) span: Span,
    /// The times that earlier inputs have given, in order and apart.
    earlier: Vec<Span>,
}

impl Track {
    pub(super) fn of_gpu(metric: Metric) -> Self {
        let is_charted = matches!(metric, Metric::GPU_UTIL | Metric::MEM_USED | Metric::POWER | Metric::TEMPERATURE);
        let detail = match metric.info().map(|info| info.kind) {
            Some(Kind::Counter) => Detail::Counter(Counter::new()),
            Some(Kind::Flags) => Detail::Flags(Joiner::new()),
            _ => Detail::Level { quantiles: None, timeline: is_charted.then(|| Box::new(Timeline::new())) },
        };
        Self { detail, ..Self::of_process(metric) }
    }

    pub(super) fn of_process(metric: Metric) -> Self {
        Self {
            metric,
            gauge: Gauge::new(),
            during: During::default(),
            during_before: During::default(),
            gap_us: 0,
            absence: None,
            detail: Detail::Plain,
            span: Span::EMPTY,
            earlier: Vec::new(),
        }
    }

    /// Whether an earlier input has already given this time of the series.
    #[inline]
    pub(super) fn has_had(&self, time: Option<Time>) -> bool {
        let holder = |time| self.earlier.get(self.earlier.partition_point(|span| span.end < time));
        !self.earlier.is_empty() && time.is_some_and(|time| holder(time).is_some_and(|span| span.contains(time)))
    }

    /// Takes a sample, and returns the step to it within the window.
    #[inline]
    pub(super) fn push(&mut self, time: Option<Time>, reading: Reading, frame: &Frame) -> Step {
        let counted = time.is_none_or(|time| frame.window.contains(time));
        match (time, reading) {
            (Some(time), _) => self.span.include(time),
            (None, Ok(value)) => self.count_untimed(value),
            (None, Err(_)) => {}
        }
        match (reading, &mut self.detail) {
            (Err(Absence::Gone), _) if self.absence.is_some() => {}
            (Err(absence), _) => self.absence = Some(absence),
            (Ok(value), Detail::Level { quantiles: Some(quantiles), .. }) if counted => quantiles.push(value),
            (Ok(value), Detail::Level { quantiles, .. }) if counted && self.gauge.current() != Some(value) => {
                *quantiles = first_quantiles(&self.gauge, value);
            }
            (Ok(_), Detail::Counter(counter)) if counted => _ = counter.push(reading),
            _ => {}
        }
        let step = self.gauge.push_within(time, reading, frame.window);
        match (&step, &mut self.detail) {
            (_, Detail::Flags(joiner)) => {
                if let Some(Step::Joined(segment)) = time.map(|time| joiner.push(time, reading)) {
                    self.during.add_flags(&segment, frame.job);
                }
            }
            (Step::Joined(segment), detail) => {
                if let Detail::Level { timeline: Some(timeline), .. } = detail {
                    timeline.add(segment);
                }
                if let Some(part) = segment.within(frame.job) {
                    self.during.add_level(&part);
                }
            }
            (Step::Gap(gap), _) => self.gap_us = self.gap_us.saturating_add(gap.duration_us()),
            (Step::Nothing, _) => {}
        }
        step
    }

    /// With no times every sample weighs the same, which is enough for shares of the time.
    fn count_untimed(&mut self, value: i64) {
        let unit = Segment { span: Span { start: Time::ZERO, end: Time::from_us(1) }, first: value, last: value };
        match self.detail {
            Detail::Flags(_) => self.during.add_flags(&unit, Span::ALL),
            _ => self.during.add_level(&unit),
        }
    }

    /// Takes all that this input has given so far as lead.
    pub(super) fn forget_lead(&mut self) {
        self.during = self.during_before;
    }

    pub(super) fn end_input(&mut self) {
        self.during_before = self.during;
        let mut span = std::mem::take(&mut self.span);
        if !span.is_empty() {
            let first = self.earlier.partition_point(|earlier| earlier.end < span.start);
            let last = self.earlier.partition_point(|earlier| earlier.start <= span.end);
            span = self.earlier.drain(first..last).fold(span, Span::hull);
            self.earlier.insert(first, span);
        }
    }

    /// From its first sample to its last, in the inputs that have ended.
    pub(super) fn extent(&self) -> Span {
        self.earlier.first().zip(self.earlier.last()).map_or(Span::EMPTY, |(first, last)| first.hull(*last))
    }

    pub(super) fn timeline(&self) -> Option<&Timeline> {
        if let Detail::Level { timeline, .. } = &self.detail { timeline.as_deref() } else { None }
    }

    pub(super) fn increase(&self) -> Option<i64> {
        if let Detail::Counter(counter) = &self.detail { counter.increase() } else { None }
    }

    /// Its statistics in `unit`; `None` for a set of bits, which has none.
    pub(super) fn stats(&self, unit: Unit) -> Option<Stats> {
        let quantity = |raw: Option<i64>| raw.map(|raw| unit.quantity(raw));
        let percentile = |percent| match &self.detail {
            Detail::Level { quantiles: Some(quantiles), .. } => quantiles.percentile(percent),
            Detail::Level { .. } => self.gauge.current().or(self.gauge.max()),
            _ => None,
        };
        (!matches!(self.detail, Detail::Flags(_))).then(|| Stats {
            count: self.gauge.count(),
            min: quantity(self.gauge.min()),
            mean: self.gauge.mean().map(|mean| rounded(mean / unit.scale() as f64)),
            max: quantity(self.gauge.max()),
            p50: quantity(percentile(50)),
            p95: quantity(percentile(95)),
            increase: quantity(self.increase()),
            status: self.absence.filter(|_| self.gauge.max().is_none()).map(Absence::name),
            unit: Some(unit),
        })
    }
}

/// The percentiles of a series that has had one value only, and now has `value`; `None` if that is the same one.
#[cold]
fn first_quantiles(gauge: &Gauge, value: i64) -> Option<Box<Quantiles<256>>> {
    let constant = gauge.current().or(gauge.max()).filter(|&constant| constant != value)?;
    let mut quantiles = Box::new(Quantiles::new());
    (0..gauge.count()).for_each(|_| quantiles.push(constant));
    quantiles.push(value);
    Some(quantiles)
}
