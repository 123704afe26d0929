//! All that is kept of one series.

use gpulse_core::stats::{Counter, Gauge, Quantiles, Segment, Span, Step, TimeMean};
use gpulse_core::{Absence, Kind, Metric, Reading, Time, Unit};

use super::covered::Covered;
use super::during::During;
use super::timeline::Timeline;
use super::{Frame, rounded};
use crate::Stats;
use crate::summary::Chart;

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
pub(super) struct Track {
    pub(super) metric: Metric,
    pub(super) gauge: Gauge,
    pub(super) during: During,
    /// `during` as it was when this input began, to go back to if what came since turns out to be lead.
    during_before: During,
    pub(super) gap_us: i64,
    pub(super) absence: Option<Absence>,
    detail: Detail,
    timeline: Option<Box<Timeline>>,
    /// The times of its samples in this input.
    pub(super) span: Span,
    /// The times that earlier inputs have given, and those of them that went into `during`. One task's tail may be
    /// the middle of another task.
    earlier: Covered,
    earlier_in_job: Covered,
    /// Times at which a value needs none of the checks: they are within the job, the window and one bin of the chart,
    /// as the latest sample was, and no earlier input has them.
    steady: Span,
}

impl Track {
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
            during: During::default(),
            during_before: During::default(),
            gap_us: 0,
            absence: None,
            detail: Detail::Plain,
            timeline: is_charted.then(|| Box::new(Timeline::new())),
            span: Span::EMPTY,
            earlier: Covered::default(),
            earlier_in_job: Covered::default(),
            steady: Span::EMPTY,
        }
    }

    pub(super) fn steady(&self) -> Span {
        self.steady
    }

    /// The short way to take a value, which serves nearly all of them. If it returns `false`, use [`push`](Self::push).
    #[inline]
    pub(super) fn try_push(&mut self, time: Time, value: i64) -> bool {
        let is_steady = self.steady.contains(time);
        if is_steady {
            self.push_steady(time, Ok(value));
        }
        is_steady
    }

    /// Takes a sample whose time is [steady](Self::steady).
    #[inline(always)]
    pub(super) fn push_steady(&mut self, time: Time, reading: Reading) {
        match (reading, &mut self.detail) {
            (Ok(value), Detail::Level(Some(quantiles))) => quantiles.push(value),
            (Ok(value), _) if self.gauge.current() == Some(value) => {}
            (Ok(value), _) => self.count(value, true),
            (Err(absence), _) => self.note_absence(absence),
        }
        self.span.end = self.span.end.max(time);
        match self.gauge.advance(time, reading) {
            Step::Joined(segment) => {
                let mut mean = TimeMean::new();
                mean.add(&segment);
                self.add_mean(mean);
                self.during.judge(self.metric, &segment);
            }
            Step::Gap(gap) => self.gap_us = self.gap_us.saturating_add(gap.duration_us()),
            Step::Nothing => {}
        }
    }

    /// The same for many values, the latest of which is from `end`.
    #[inline]
    pub(super) fn push_all_steady(&mut self, times: &[Time], values: &[i64], end: Time) {
        match &mut self.detail {
            Detail::Level(Some(quantiles)) => values.iter().for_each(|&value| quantiles.push(value)),
            Detail::Level(None) if values.iter().any(|&value| self.gauge.current() != Some(value)) => {
                return times.iter().zip(values).for_each(|(&time, &value)| self.push_steady(time, Ok(value)));
            }
            _ => {}
        }
        let (mut gauge, mut mean, metric) = (self.gauge, TimeMean::new(), self.metric);
        for (&time, &value) in times.iter().zip(values) {
            match gauge.advance(time, Ok(value)) {
                Step::Joined(segment) => {
                    mean.add(&segment);
                    self.during.judge(metric, &segment);
                }
                Step::Gap(gap) => self.gap_us = self.gap_us.saturating_add(gap.duration_us()),
                Step::Nothing => {}
            }
        }
        (self.gauge, self.span.end) = (gauge, self.span.end.max(end));
        self.add_mean(mean);
    }

    #[inline]
    fn add_mean(&mut self, mean: TimeMean) {
        self.during.mean.merge(mean);
        self.timeline.iter_mut().for_each(|timeline| timeline.add_to_open(mean));
    }

    fn note_absence(&mut self, absence: Absence) {
        if absence != Absence::Gone || self.absence.is_none() {
            self.absence = Some(absence);
        }
    }

    /// Takes any sample, and returns the step to it within the window, less the times of earlier inputs.
    pub(super) fn push(&mut self, time: Option<Time>, reading: Reading, frame: &Frame) -> Step {
        let window = frame.window.overlap(self.earlier.free_around(time));
        let job = frame.job.overlap(self.earlier_in_job.free_around(time));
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
            self.take_during(&whole, job);
        }
        let step = self.gauge.push_within(time, reading, window);
        match &step {
            Step::Joined(segment) => {
                // The time that is bridged from the last input's end is this one's too.
                self.span.include(segment.span.start);
                self.timeline.iter_mut().for_each(|timeline| timeline.add(segment));
            }
            Step::Gap(gap) => self.gap_us = self.gap_us.saturating_add(gap.duration_us()),
            Step::Nothing => {}
        }

        let steady = window.overlap(job).overlap(self.timeline.as_deref().map_or(Span::ALL, Timeline::open));
        let start = time.filter(|&time| steady.contains(time) && !matches!(self.detail, Detail::Counter(..)));
        self.steady = start.map_or(Span::EMPTY, |start| Span { start, ..steady });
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

    fn take_during(&mut self, whole: &Segment, job: Span) {
        match self.detail {
            // Bits have no values in between, so their segment must not be cut along its line.
            Detail::Flags => self.during.add(self.metric, &Segment { span: whole.span.overlap(job), ..*whole }),
            _ => whole.within(job).iter().for_each(|part| self.during.add(self.metric, part)),
        }
    }

    /// Sends the next sample the long way, as when the job's bounds have changed.
    pub(super) fn unsettle(&mut self) {
        self.steady = Span::EMPTY;
    }

    /// With no times every sample weighs the same, which is enough for shares of the time.
    fn count_untimed(&mut self, value: i64) {
        let span = Span { start: Time::ZERO, end: Time::from_us(1) };
        self.during.add(self.metric, &Segment { span, first: value, last: value });
    }

    /// Takes all that this input has given so far as lead.
    pub(super) fn forget_lead(&mut self) {
        self.during = self.during_before;
    }

    pub(super) fn end_input(&mut self, job: Span) {
        self.unsettle();
        self.during_before = self.during;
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
        self.timeline.as_ref().map(|timeline| timeline.chart(whole, scale)).unwrap_or_default()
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
