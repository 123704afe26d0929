//! All that is kept of one series.

use gpulse_core::stats::power::PowerSample;
use gpulse_core::stats::{Moments, Segment, Shape, Span, Step, TimeMean};
use gpulse_core::{Absence, Meaning, Metric, Reading, Time, Unit};

use super::activity::ActivityStats;
use super::bins::ChartBins;
use super::bounds::Bounds;
use super::coverage::Coverage;
use super::distribution::Distribution;
use super::plausible::Limits;
use super::runs::Runs;
use super::usage_times::UsageTimes;
use crate::numbers::{rounded, seconds};
use crate::summary::{Chart, Stats};

/// The reasons for an absent value that are faults of the GPU, the worst first.
pub(super) const FAILURES: [Absence; 2] = [Absence::Lost, Absence::Failed];

/// The accumulators of one series, over every input that holds a part of it.
#[derive(Clone, Debug)]
pub(super) struct SeriesStats {
    pub(super) metric: Metric,
    shape: (Meaning, Shape),
    /// Of the window.
    pub(super) moments: Moments,
    distribution: Distribution,
    bins: Option<Box<ChartBins>>,
    /// Of the job.
    pub(super) activity: ActivityStats,
    /// `activity` as it was when this input began, to go back to if what came since turns out to be lead.
    activity_before: ActivityStats,
    /// The latest sample's reading.
    pub(super) latest: Option<Reading>,
    /// The latest reason that a sample had no value, up to the end of the window.
    absence: Option<Absence>,
    /// The latest error that stood in place of a value by then, and its time.
    failure: Option<(Time, Absence)>,
    runs: Runs,
    pub(super) coverage: Coverage,
    /// Whether time has run back in this input, and how much of the window an input has then given once more.
    has_run_back: bool,
    pub(super) repeated_us: i64,
    /// A segment that lies in this needs none of the checks. It is within the job, the window and one bin of the chart,
    /// and no earlier run has covered it.
    fast_span: Span,
}

impl SeriesStats {
    pub(super) fn of_gpu(metric: Metric) -> Self {
        let is_charted = matches!(metric, Metric::GPU_UTIL | Metric::MEM_USED | Metric::POWER | Metric::TEMPERATURE);
        Self { distribution: Distribution::of_gpu(metric), ..Self::of_process(metric, is_charted) }
    }

    pub(super) fn of_process(metric: Metric, is_charted: bool) -> Self {
        Self {
            metric,
            shape: (Meaning::Point, Shape::of(metric, Meaning::Point)),
            moments: Moments::EMPTY,
            distribution: Distribution::Omitted,
            bins: is_charted.then(|| Box::new(ChartBins::new())),
            activity: ActivityStats::default(),
            activity_before: ActivityStats::default(),
            latest: None,
            absence: None,
            failure: None,
            runs: Runs::default(),
            coverage: Coverage::default(),
            has_run_back: false,
            repeated_us: 0,
            fast_span: Span::EMPTY,
        }
    }

    /// Takes a sample, and returns the whole of the segment that leads to it.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        time: Option<Time>,
        meaning: Meaning,
        reading: Reading,
        bounds: &Bounds,
    ) -> Option<Segment> {
        let Some(time) = time else {
            self.add_untimed(reading);
            return None;
        };
        if meaning != self.shape.0 && reading.is_ok() {
            self.shape = (meaning, Shape::of(self.metric, meaning));
        }
        if self.runs.is_begun_by(time) {
            self.begin_run(time, reading, bounds);
        }
        let segment = self.join(time, reading);
        self.add(time, reading, segment, bounds);
        segment
    }

    /// Takes a sample of merged power. The merge has joined it to the one before, unless that is of another recording.
    #[inline(always)]
    pub(super) fn push_merged(&mut self, sample: PowerSample, bounds: &Bounds) {
        let PowerSample { time, reading, segment, .. } = sample;
        let begins_run = self.runs.is_begun_by(time);
        if begins_run {
            self.begin_run(time, reading, bounds);
        }
        let seam = self.join(time, reading).filter(|_| begins_run);
        self.add(time, reading, segment.or(seam), bounds);
    }

    #[inline]
    fn join(&mut self, time: Time, reading: Reading) -> Option<Segment> {
        match self.runs.joiner.push(time, reading) {
            Step::Joined(line) => Some(self.shape.1.apply(line)),
            Step::Gap(_) | Step::Nothing => None,
        }
    }

    #[inline(always)]
    fn add(&mut self, time: Time, reading: Reading, segment: Option<Segment>, bounds: &Bounds) {
        self.runs.include(time);
        self.latest = Some(reading);
        match (reading, segment) {
            (Ok(value), Some(segment)) if self.is_all_new(&segment) && segment.span.end == time => {
                self.add_fast(value, &segment, bounds);
            }
            (Err(absence), None) => self.note_absence_at(time, absence, bounds.window),
            _ => self.add_checked(time, reading, segment, bounds),
        }
    }

    /// Whether a segment is sure to lie within the job and the window, and not to have been covered before.
    #[inline]
    pub(super) fn is_all_new(&self, segment: &Segment) -> bool {
        self.fast_span.start <= segment.span.start && segment.span.end <= self.fast_span.end
    }

    /// [`push`](Self::push) for a value at each of `times`. Each is shown to `usage` too.
    pub(super) fn push_values(
        &mut self,
        meaning: Meaning,
        mut times: &[Time],
        mut values: &[i64],
        bounds: &Bounds,
        usage: &mut UsageTimes,
    ) {
        while let (&[time, ..], &[value, ..]) = (times, values) {
            let segment = self.push(Some(time), meaning, Ok(value), bounds);
            usage.note(self.metric, time, Ok(value), segment, bounds);
            let count = 1 + self.join_usual(times, values);
            if count > 1 {
                self.add_usual(&times[..count], &values[..count], bounds, usage);
            }
            (times, values) = (&times[count..], &values[count..]);
        }
    }

    /// Joins the samples after the first, for as long as [`add_fast`](Self::add_fast) would take them. Returns how many.
    fn join_usual(&mut self, times: &[Time], values: &[i64]) -> usize {
        let (mut joiner, mut samples) = (self.runs.joiner, times.iter().copied().zip(values.iter().copied()));
        if samples.next() != joiner.latest() {
            return 0;
        }
        let count = samples.take_while(|&(time, value)| joiner.push_soon_after(time, value, self.fast_span)).count();
        self.runs.joiner = joiner;
        count
    }

    /// [`add_fast`](Self::add_fast) for the samples after the first. Each accumulator has a loop of its own.
    fn add_usual(&mut self, times: &[Time], values: &[i64], bounds: &Bounds, usage: &mut UsageTimes) {
        let (&[start, .., end], [_, new @ ..]) = (times, values) else { return };
        let (metric, shape) = (self.metric, self.shape.1);
        let segments = || {
            let lines = times.windows(2).zip(values.windows(2));
            lines.map(move |(times, values)| {
                shape.apply(Segment {
                    span: Span { start: times[0], end: times[1] },
                    first: values[0],
                    last: values[1],
                })
            })
        };
        let (mut moments, mut mean) = (self.moments, TimeMean::new());
        new.iter().for_each(|&value| moments.add_value(value));
        segments().for_each(|segment| mean.add(&segment));
        moments.add_over_time(mean);
        self.moments = moments;
        self.distribution.add_all(new);
        self.activity.mean.merge(mean);
        if (ActivityStats::TIMED | UsageTimes::METRICS).contains(metric) {
            for (segment, &value) in segments().zip(new) {
                self.activity.add_times(metric, &segment, segment.span);
                usage.note(metric, segment.span.end, Ok(value), Some(segment), bounds);
            }
        }
        if let Some(bins) = &mut self.bins {
            bins.merge_into_open(mean);
        }
        self.coverage.add(Span { start, end }, bounds.window);
        self.runs.include(end);
        self.latest = new.last().copied().map(Ok);
    }

    /// What [`add_checked`](Self::add_checked) comes to within `fast_span`, which holds nearly every sample.
    #[inline(always)]
    fn add_fast(&mut self, value: i64, segment: &Segment, bounds: &Bounds) {
        self.moments.add_value(value);
        self.distribution.add(value);
        self.moments.add_segment(segment);
        self.activity.add(self.metric, segment);
        if let Some(bins) = &mut self.bins {
            bins.add_to_open(segment);
        }
        self.coverage.add(segment.span, bounds.window);
    }

    #[inline(never)]
    fn add_checked(&mut self, time: Time, reading: Reading, segment: Option<Segment>, bounds: &Bounds) {
        if let Some(segment) = segment {
            self.add_segment(&segment, bounds);
        }
        match reading {
            Ok(value) => self.add_value(Some(time), value, bounds.window),
            Err(absence) => self.note_absence_at(time, absence, bounds.window),
        }
        let bin = self.bins.as_deref().map_or(Span::ALL, ChartBins::open);
        let is_counter = matches!(self.distribution, Distribution::Counter(_));
        self.fast_span = if is_counter { Span::EMPTY } else { self.coverage.free_from(time, bounds).overlap(bin) };
    }

    fn add_value(&mut self, time: Option<Time>, value: i64, window: Span) {
        if let Distribution::Counter(rise) = &mut self.distribution {
            rise.add(time, value, window);
        }
        if time.is_none_or(|time| window.contains(time) && !self.coverage.earlier.contains(time)) {
            self.moments.add_value(value);
            self.distribution.add(value);
        }
        if let Some(time) = time {
            self.coverage.add(Span { start: time, end: time }, window);
        }
    }

    /// Adds the parts of a segment that are within the bounds, and that no earlier run has covered.
    pub(super) fn add_segment(&mut self, whole: &Segment, bounds: &Bounds) {
        self.coverage.add(whole.span, bounds.window);
        let mut repeated_us = whole.span.overlap(bounds.window).duration_us();
        if repeated_us == 0 {
            return;
        }
        for part in new_parts(&self.coverage, whole, bounds) {
            repeated_us -= part.span.duration_us();
            self.moments.add_part(&part);
            if let Some(bins) = &mut self.bins {
                bins.add(&part);
            }
        }
        for span in self.coverage.earlier_in_job.free_within(whole.span.overlap(bounds.job)) {
            self.activity.add_part(self.metric, whole, span);
        }
        self.repeated_us = self.repeated_us.saturating_add(if self.has_run_back { repeated_us } else { 0 });
    }

    /// Takes the time of a segment that is not from this series' samples. Returns what is new of it in the window.
    pub(super) fn cover(&mut self, whole: &Segment, bounds: &Bounds) -> TimeMean {
        let mut new = TimeMean::new();
        new_parts(&self.coverage, whole, bounds).for_each(|part| new.add(&part));
        self.coverage.add(whole.span, bounds.window);
        new
    }

    /// The parts of a segment that are within the job, and that no earlier run has covered in a job.
    #[inline]
    pub(super) fn new_in_job<'a>(&'a self, whole: &'a Segment, job: Span) -> impl Iterator<Item = Segment> + 'a {
        self.coverage.earlier_in_job.free_within(whole.span.overlap(job)).filter_map(|span| whole.within(span))
    }

    /// With no times every sample weighs the same, which is enough for shares of the time.
    fn add_untimed(&mut self, reading: Reading) {
        self.latest = Some(reading);
        match reading {
            Ok(value) => {
                self.add_value(None, value, Span::ALL);
                let span = Span { start: Time::ZERO, end: Time::from_us(1) };
                self.activity.add(self.metric, &Segment { span, first: value, last: value });
            }
            Err(absence) => self.note_absence(absence),
        }
    }

    #[inline]
    fn note_absence(&mut self, absence: Absence) {
        if absence != Absence::Gone || self.absence.is_none() {
            self.absence = Some(absence);
        }
    }

    #[inline]
    fn note_absence_at(&mut self, time: Time, absence: Absence, window: Span) {
        if time > window.end {
            return;
        }
        self.note_absence(absence);
        if FAILURES.contains(&absence) && self.failure.is_none_or(|(latest, _)| latest <= time) {
            self.failure = Some((time, absence));
        }
    }

    /// Whether that error was the last of it up to `end`, in the inputs that have ended.
    pub(super) fn has_ended_in(&self, absence: Absence, end: Time) -> bool {
        if self.extent().is_empty() {
            return self.latest == Some(Err(absence));
        }
        let has_value_after = |time| self.coverage.earlier.iter().any(|span| time < span.end && span.start <= end);
        self.failure.is_some_and(|(time, last)| last == absence && !has_value_after(time))
    }

    #[cold]
    fn begin_run(&mut self, time: Time, reading: Reading, bounds: &Bounds) {
        self.has_run_back |= self.runs.is_in_run();
        self.end_run(bounds);
        if self.runs.newest() > Some(time) {
            self.distribution.interrupt();
        }
        self.runs.begin(time, reading);
        self.join_runs(time, reading, bounds.window);
    }

    /// The segment from the latest sample to one of another run, if the two adjoin. A counter's rise there is taken.
    fn join_runs(&mut self, time: Time, reading: Reading, window: Span) -> Option<Segment> {
        let Step::Joined(seam) = { self.runs.joiner }.push(time, reading) else { return None };
        if let Distribution::Counter(rise) = &mut self.distribution {
            rise.add_seam(seam, window);
        }
        Some(seam)
    }

    fn end_run(&mut self, bounds: &Bounds) {
        if let Some((time, reading)) = self.runs.next().filter(|_| self.runs.is_in_run())
            && let Some(line) = self.join_runs(time, reading, bounds.window)
        {
            self.add_segment(&self.shape.1.apply(line), bounds);
        }
        self.runs.end();
        self.coverage.end_run(bounds);
        self.leave_fast_path();
    }

    /// Has the next sample checked in full, as it must be when the job's bounds have changed.
    pub(super) fn leave_fast_path(&mut self) {
        self.fast_span = Span::EMPTY;
    }

    pub(super) fn drop_chart(&mut self) {
        self.bins = None;
    }

    /// Takes all that this input has given so far as lead.
    pub(super) fn forget_lead(&mut self) {
        self.activity = self.activity_before;
    }

    pub(super) fn end_input(&mut self, bounds: &Bounds) {
        self.end_run(bounds);
        self.activity_before = self.activity;
        self.has_run_back = false;
    }

    /// What a counter does in a gap between two recordings belongs to neither.
    pub(super) fn end_recording(&mut self, bounds: &Bounds) {
        self.end_input(bounds);
        self.distribution.interrupt();
    }

    /// The time of its latest sample.
    pub(super) fn newest(&self) -> Option<Time> {
        self.runs.newest()
    }

    /// From its first sample to its last, in the inputs that have ended.
    pub(super) fn extent(&self) -> Span {
        self.runs.extent
    }

    /// For how much of the window it was known.
    pub(super) fn covered_us(&self) -> i64 {
        self.moments.over_time().covered_us()
    }

    /// Its means over the steps of `whole`.
    pub(super) fn chart(&self, whole: Span) -> Chart {
        let scale = self.metric.info().map_or(1, |info| info.unit.scale());
        self.bins.as_ref().map(|bins| bins.chart(whole, scale)).unwrap_or_default()
    }

    pub(super) fn increase(&self) -> Option<i64> {
        self.distribution.increase()
    }

    /// Its statistics in `unit`.
    pub(super) fn stats(&self, unit: Unit, limits: Limits) -> Stats {
        let quantity = |raw: Option<i64>| raw.map(|raw| unit.quantity(raw));
        Stats {
            count: self.moments.count(),
            min: quantity(self.moments.min()),
            mean: self.moments.mean().map(|mean| rounded(mean / unit.scale() as f64)),
            max: quantity(self.moments.max()),
            p50: quantity(self.distribution.percentile(50)),
            p95: quantity(self.distribution.percentile(95)),
            increase: quantity(self.increase()),
            covered_s: Some(seconds(self.covered_us())).filter(|&covered_s| covered_s > 0.0),
            status: self.absence.filter(|_| self.moments.max().is_none()).map(Absence::name),
            unit: Some(unit),
            implausible: limits.check(self.metric, &self.moments, &self.distribution),
        }
    }
}

/// The parts of a segment that are within the window, and that no earlier run has covered.
fn new_parts<'a>(coverage: &'a Coverage, whole: &'a Segment, bounds: &Bounds) -> impl Iterator<Item = Segment> + 'a {
    coverage.earlier.free_within(whole.span.overlap(bounds.window)).filter_map(|span| whole.within(span))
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
            meaning in proptest::sample::select(&[Meaning::Point, Meaning::Mean]),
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
                    fast.end_input(&bounds);
                    checked.end_input(&bounds);
                }
                time = time.plus(step_ms * MILLISECOND);
                checked.leave_fast_path();
                let segment = fast.push(Some(time), meaning, reading, &bounds);
                prop_assert_eq!(segment, checked.push(Some(time), meaning, reading, &bounds));
            }
            fast.leave_fast_path();
            checked.leave_fast_path();
            prop_assert_eq!(format!("{fast:?}"), format!("{checked:?}"));
        }
    }
}
