//! All that is kept of one series.

use gpulse_core::stats::{Counter, Gauge, Quantiles, Segment, Span, Step};
use gpulse_core::{Absence, Kind, Metric, Reading, Time, Unit};

use super::activity::ActivityStats;
use super::bins::ChartBins;
use super::bounds::Bounds;
use super::spans::SpanSet;
use crate::numbers::rounded;
use crate::summary::{Chart, Stats};

/// What only some kinds of series need.
#[derive(Clone, Debug)]
enum Detail {
    /// A process's series: there may be many thousands.
    Plain,
    /// The percentiles are left out for as long as the value has never changed, as most never do.
    Level(Option<Box<Quantiles<256>>>),
    /// That of this recording, and the increase in those before it. What lies between two is in neither.
    Counter(Counter, Option<i64>),
    Flags,
}

/// The accumulators of one series, over every input that holds a part of it.
#[derive(Clone, Debug)]
pub(super) struct SeriesStats {
    pub(super) metric: Metric,
    pub(super) gauge: Gauge,
    pub(super) activity: ActivityStats,
    /// `activity` as it was when this input began, to go back to if what came since turns out to be lead.
    activity_before: ActivityStats,
    pub(super) gap_us: i64,
    pub(super) absence: Option<Absence>,
    detail: Detail,
    bins: Option<Box<ChartBins>>,
    /// The times of its samples in this input.
    pub(super) span: Span,
    /// The times that earlier inputs have given, and those of them that went into `activity`. One task's tail may be
    /// the middle of another task.
    earlier: SpanSet,
    earlier_in_job: SpanSet,
    /// Times at which a value needs none of the checks: they are within the job, the window and one bin of the chart,
    /// as the latest sample was, and no earlier input has them.
    fast_span: Span,
}

impl SeriesStats {
    pub(super) fn of_gpu(metric: Metric) -> Self {
        let is_charted = matches!(metric, Metric::GPU_UTIL | Metric::MEM_USED | Metric::POWER | Metric::TEMPERATURE);
        let detail = match metric.info().map(|info| info.kind) {
            Some(Kind::Counter) => Detail::Counter(Counter::new(), None),
            Some(Kind::Flags) => Detail::Flags,
            _ => Detail::Level(None),
        };
        Self { detail, ..Self::of_process(metric, is_charted) }
    }

    pub(super) fn of_process(metric: Metric, is_charted: bool) -> Self {
        Self {
            metric,
            gauge: Gauge::new(),
            activity: ActivityStats::default(),
            activity_before: ActivityStats::default(),
            gap_us: 0,
            absence: None,
            detail: Detail::Plain,
            bins: is_charted.then(|| Box::new(ChartBins::new())),
            span: Span::EMPTY,
            earlier: SpanSet::default(),
            earlier_in_job: SpanSet::default(),
            fast_span: Span::EMPTY,
        }
    }

    /// Takes any sample, and returns the step to it within the window, less the times of earlier inputs.
    #[inline]
    pub(super) fn push(&mut self, time: Option<Time>, reading: Reading, bounds: &Bounds) -> Step {
        match (time, reading) {
            (Some(time), Ok(value)) if self.fast_span.contains(time) => self.push_fast(time, value),
            _ => self.push_checked(time, reading, bounds),
        }
    }

    /// What [`push_checked`](Self::push_checked) comes to within `fast_span`, which holds nearly every sample.
    #[inline]
    fn push_fast(&mut self, time: Time, value: i64) -> Step {
        match &mut self.detail {
            Detail::Level(Some(quantiles)) => quantiles.push(value),
            _ if self.gauge.current() == Some(value) => {}
            _ => self.count(value, true),
        }
        self.span.end = self.span.end.max(time);
        let step = self.gauge.advance(time, Ok(value));
        match &step {
            Step::Joined(segment) => {
                self.activity.add(self.metric, segment);
                if let Some(bins) = &mut self.bins {
                    bins.add_to_open(segment);
                }
            }
            Step::Gap(gap) => self.gap_us = self.gap_us.saturating_add(gap.duration_us()),
            Step::Nothing => {}
        }
        step
    }

    fn note_absence(&mut self, absence: Absence) {
        if absence != Absence::Gone || self.absence.is_none() {
            self.absence = Some(absence);
        }
    }

    fn push_checked(&mut self, time: Option<Time>, reading: Reading, bounds: &Bounds) -> Step {
        let window = bounds.window.overlap(self.earlier.free_around(time));
        let job = bounds.job.overlap(self.earlier_in_job.free_around(time));
        let is_latest = self.is_after_earlier_inputs(time);
        if self.span.is_empty() && !is_latest {
            self.gauge.interrupt();
        }
        match (time, reading) {
            (Some(time), _) => self.span.include(time),
            (None, Ok(value)) => self.count_untimed(value),
            (None, Err(_)) => {}
        }
        match reading {
            Ok(value) if time.is_none_or(|time| window.contains(time)) => self.count(value, is_latest),
            Err(absence) => self.note_absence(absence),
            Ok(_) => {}
        }
        if let Some(Step::Joined(whole)) = time.map(|time| self.gauge.step_to(time, reading)) {
            self.add_activity(&whole, job);
        }
        let step = self.gauge.push_within(time, reading, window);
        match &step {
            Step::Joined(segment) => {
                // The time that is bridged from the last input's end is this one's too.
                self.span.include(segment.span.start);
                if let Some(bins) = &mut self.bins {
                    bins.add(segment);
                }
            }
            Step::Gap(gap) => self.gap_us = self.gap_us.saturating_add(gap.duration_us()),
            Step::Nothing => {}
        }

        let fast_span = window.overlap(job).overlap(self.bins.as_deref().map_or(Span::ALL, ChartBins::open));
        let start = time.filter(|&time| fast_span.contains(time) && !matches!(self.detail, Detail::Counter(..)));
        self.fast_span = start.map_or(Span::EMPTY, |start| Span { start, ..fast_span });
        step
    }

    pub(super) fn is_after_earlier_inputs(&self, time: Option<Time>) -> bool {
        time.is_none_or(|time| time >= self.extent().end)
    }

    /// Takes a first value as having held since `start`, as a mean over a window has, without counting a sample.
    pub(super) fn hold_from(&mut self, start: Time, value: i64) {
        if self.gauge.count() == 0 && self.gauge.covered_us() == 0 {
            self.gauge.push_within(Some(start), Ok(value), Span::EMPTY);
        }
    }

    fn count(&mut self, value: i64, is_latest: bool) {
        match &mut self.detail {
            Detail::Level(Some(quantiles)) => quantiles.push(value),
            Detail::Level(quantiles) => *quantiles = first_quantiles(&self.gauge, value),
            // Going back in time would look like a reset.
            Detail::Counter(counter, _) if is_latest => _ = counter.push(Ok(value)),
            _ => {}
        }
    }

    fn add_activity(&mut self, whole: &Segment, job: Span) {
        match self.detail {
            // Bits have no values in between, so their segment must not be cut along its line.
            Detail::Flags => self.activity.add(self.metric, &Segment { span: whole.span.overlap(job), ..*whole }),
            _ => {
                if let Some(part) = whole.within(job) {
                    self.activity.add(self.metric, &part);
                }
            }
        }
    }

    /// Has the next sample checked in full, as it must be when the job's bounds have changed.
    pub(super) fn leave_fast_path(&mut self) {
        self.fast_span = Span::EMPTY;
    }

    /// With no times every sample weighs the same, which is enough for shares of the time.
    fn count_untimed(&mut self, value: i64) {
        let span = Span { start: Time::ZERO, end: Time::from_us(1) };
        self.activity.add(self.metric, &Segment { span, first: value, last: value });
    }

    /// Takes all that this input has given so far as lead.
    pub(super) fn forget_lead(&mut self) {
        self.activity = self.activity_before;
    }

    pub(super) fn end_input(&mut self, job: Span) {
        self.leave_fast_path();
        self.activity_before = self.activity;
        let span = std::mem::take(&mut self.span);
        self.earlier.insert(span);
        self.earlier_in_job.insert(span.overlap(job));
    }

    pub(super) fn end_recording(&mut self) {
        if let Some(increase) = self.increase() {
            self.detail = Detail::Counter(Counter::new(), Some(increase));
        }
    }

    /// From its first sample to its last, in the inputs that have ended.
    pub(super) fn extent(&self) -> Span {
        self.earlier.extent()
    }

    /// Its means over the steps of `whole`.
    pub(super) fn chart(&self, whole: Span) -> Chart {
        let scale = self.metric.info().map_or(1, |info| info.unit.scale());
        self.bins.as_ref().map(|bins| bins.chart(whole, scale)).unwrap_or_default()
    }

    pub(super) fn increase(&self) -> Option<i64> {
        let Detail::Counter(counter, before) = &self.detail else { return None };
        before.iter().copied().chain(counter.increase()).reduce(i64::saturating_add)
    }

    /// Its statistics in `unit`; `None` for a set of bits, which has none.
    pub(super) fn stats(&self, unit: Unit) -> Option<Stats> {
        let quantity = |raw: Option<i64>| raw.map(|raw| unit.quantity(raw));
        let percentile = |percent| match &self.detail {
            Detail::Level(Some(quantiles)) => quantiles.percentile(percent),
            Detail::Level(None) => constant(&self.gauge),
            _ => None,
        };
        (!matches!(self.detail, Detail::Flags)).then(|| Stats {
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

/// The value of a series that has had only one.
fn constant(gauge: &Gauge) -> Option<i64> {
    gauge.current().or(gauge.max())
}

/// The percentiles of such a series, once it has `value` too; `None` if that is the same one.
fn first_quantiles(gauge: &Gauge, value: i64) -> Option<Box<Quantiles<256>>> {
    let constant = constant(gauge).filter(|&constant| constant != value)?;
    let mut quantiles = Box::new(Quantiles::new());
    (0..gauge.count()).for_each(|_| quantiles.push(constant));
    quantiles.push(value);
    Some(quantiles)
}

#[cfg(test)]
mod tests {
    use gpulse_core::{MILLISECOND, SECOND};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const METRICS: [Metric; 5] =
        [Metric::POWER, Metric::GPU_UTIL, Metric::THROTTLE_REASONS, Metric::MEM_TOTAL, Metric::ENERGY];

    /// Milliseconds since the last sample, a reading, and whether an input ends before it.
    fn any_sample() -> impl Strategy<Value = (i64, Reading, bool)> {
        let step_ms = prop_oneof![200 => Just(10), 1 => -9_000..9_000_i64];
        let value = prop_oneof![30 => (0..3_i64).prop_map(|level| Ok(level * 4_004)), 1 => Just(Err(Absence::Lost))];
        (step_ms, value, proptest::bool::weighted(0.001))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

        #[test]
        fn the_fast_path_gives_what_the_checked_one_gives(
            samples in proptest::collection::vec(any_sample(), 0..4_000),
            metric in proptest::sample::select(&METRICS),
            start_s in 0..10_i64,
            length_s in 0..40_i64,
        ) {
            let window = Span { start: Time::from_us(start_s * SECOND), end: Time::MAX };
            let job = Span { start: window.start.plus(SECOND), end: window.start.plus(length_s * SECOND) };
            let bounds = Bounds { window, job };
            let (mut fast, mut checked) = (SeriesStats::of_gpu(metric), SeriesStats::of_gpu(metric));
            let mut time = Time::ZERO;
            for (step_ms, reading, ends_input) in samples {
                if ends_input {
                    fast.end_input(job);
                    checked.end_input(job);
                }
                time = time.plus(step_ms * MILLISECOND);
                let step = fast.push(Some(time), reading, &bounds);
                prop_assert_eq!(step, checked.push_checked(Some(time), reading, &bounds));
            }
            fast.leave_fast_path();
            checked.leave_fast_path();
            prop_assert_eq!(format!("{fast:?}"), format!("{checked:?}"));
        }
    }
}
