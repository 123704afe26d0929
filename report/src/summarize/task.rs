//! One followed process tree: a whole job, or one task of a job on many nodes.

use gpulse_core::stats::Span;
use gpulse_core::{JobEnd, MILLISECOND, Metric, Observation, Reading, Time};

use super::bounds::Bounds;
use super::series::SeriesStats;
use crate::summary::Chart;

/// Samples of one poll of all GPUs lie no further apart than this.
const ROUND_US: i64 = 100 * MILLISECOND;

#[derive(Debug, Default)]
pub(super) struct Task {
    /// The first input that has it.
    pub(super) input: usize,
    pub(super) command: String,
    pub(super) name: String,
    /// From its start to its end, or to the latest sample while it has no end.
    pub(super) span: Span,
    pub(super) end: Option<JobEnd>,
    pub(super) memory: PeakSum,
    pub(super) sm_use: PeakSum,
    /// Its own use of CPU, memory and IO.
    pub(super) series: Vec<SeriesStats>,
}

impl Task {
    /// When it ran. Until it has ended, that is for ever.
    pub(super) fn life(&self) -> Span {
        Span { start: self.span.start, end: self.end.map_or(Time::MAX, |_| self.span.end) }
    }

    /// Takes a sample of one of its own series.
    pub(super) fn push_own(&mut self, time: Time, of: Observation, bounds: &Bounds) {
        let position = self.series.iter().position(|series| series.metric == of.metric).unwrap_or_else(|| {
            let is_charted = matches!(of.metric, Metric::JOB_CPU | Metric::JOB_READ | Metric::JOB_WRITE);
            self.series.push(SeriesStats::of_process(of.metric, is_charted));
            self.series.len() - 1
        });
        self.series[position].push(Some(time), of.meaning, of.value, bounds);
    }

    pub(super) fn chart(&self, metric: Metric, whole: Span) -> Chart {
        self.series.iter().find(|series| series.metric == metric).map(|series| series.chart(whole)).unwrap_or_default()
    }

    /// Takes a sample of one of its processes, whose `contributions` these are.
    pub(super) fn push(
        &mut self,
        contributions: &mut [Contribution; 2],
        metric: Metric,
        time: Time,
        reading: Reading,
        window: Span,
    ) {
        match metric {
            Metric::PROCESS_MEM_USED => self.memory.push(&mut contributions[0], time, reading, window),
            Metric::PROCESS_SM_UTIL => self.sm_use.push(&mut contributions[1], time, reading, window),
            _ => {}
        }
    }
}

/// One series' part of a [`PeakSum`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Contribution {
    value: i64,
    round: u64,
}

/// The peak of the sum of several series.
///
/// The sum counts only between rounds of polling. Within one, a process that has grown may be read before another that
/// has shrunk, which would make a peak that never was.
#[derive(Debug, Default)]
pub(super) struct PeakSum {
    sum: i64,
    peak: Option<i64>,
    round: u64,
    round_start: Time,
    /// Whether this round has had a value within the window.
    counts: bool,
}

impl PeakSum {
    pub(super) fn push(&mut self, contribution: &mut Contribution, time: Time, reading: Reading, window: Span) {
        if contribution.round == self.round || time.since(self.round_start).abs() > ROUND_US {
            *self = Self { sum: self.sum, peak: self.peak(), round: self.round + 1, round_start: time, counts: false };
        }
        let value = reading.unwrap_or(0);
        self.sum = self.sum.saturating_sub(contribution.value).saturating_add(value);
        self.counts |= reading.is_ok() && window.contains(time);
        *contribution = Contribution { value, round: self.round };
    }

    /// Takes out a series that has ended with no absent sample.
    pub(super) fn remove(&mut self, contribution: &mut Contribution) {
        self.peak = self.peak();
        self.sum = self.sum.saturating_sub(std::mem::take(contribution).value);
    }

    pub(super) fn peak(&self) -> Option<i64> {
        self.peak.max(self.counts.then_some(self.sum))
    }
}
