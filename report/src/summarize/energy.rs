//! One GPU's energy: its merged power, and what the driver's counter adds to that or says of it.

use gpulse_core::stats::{Moments, Segment, Span, TimeMean};
use gpulse_core::{Metric, Reading, SECOND, Time};

use super::bounds::Bounds;
use super::causes::IdleAccount;
use super::distribution::Distribution;
use super::plausible::Limits;
use super::series::SeriesStats;
use super::shares::EnergyShares;
use crate::numbers::{seconds, sum_known};
use crate::power::{PowerItem, PowerMerge, PowerSource};
use crate::spans::SpanSet;
use crate::summary::{EnergySummary, Implausible};

#[derive(Debug)]
pub(super) struct GpuEnergy {
    merge: PowerMerge,
    pub(super) totals: EnergyTotals,
}

#[derive(Debug)]
pub(super) struct EnergyTotals {
    /// The samples that count. Its coverage includes the times that the counter bridged.
    pub(super) power: SeriesStats,
    /// The counter's power in the gaps between those: within the window, and within the job.
    bridged: TimeMean,
    bridged_in_job: TimeMean,
    bridged_gaps: u32,
    /// Both sides of the comparison, over the intervals that the samples cover.
    counter_mj: f64,
    integrated_mj: f64,
    rates: CounterRates,
    /// Kept for recordings only: a log has no job, and seldom both power and processes.
    pub(super) shares: Option<EnergyShares>,
    /// There is one from when a job is followed.
    pub(super) idle: Option<Box<IdleAccount>>,
}

/// The power that the counter implies. It moves in steps of 100 ms, so each value is over a second or more.
#[derive(Debug)]
struct CounterRates {
    pending: TimeMean,
    moments: Moments,
    distribution: Distribution,
}

impl CounterRates {
    fn add(&mut self, span: Span, mean_mw: i64) {
        self.pending.add(&Segment { span, first: mean_mw, last: mean_mw });
        if self.pending.covered_us() >= SECOND {
            let mean_mw = std::mem::take(&mut self.pending).mean().unwrap_or(0.0) as i64;
            self.moments.add_value(mean_mw);
            self.distribution.add(mean_mw);
        }
    }
}

impl Default for GpuEnergy {
    fn default() -> Self {
        let distribution = Distribution::of_gpu(Metric::POWER);
        let totals = EnergyTotals {
            power: SeriesStats::of_gpu(Metric::POWER),
            bridged: TimeMean::new(),
            bridged_in_job: TimeMean::new(),
            bridged_gaps: 0,
            counter_mj: 0.0,
            integrated_mj: 0.0,
            rates: CounterRates { pending: TimeMean::new(), moments: Moments::EMPTY, distribution },
            shares: None,
            idle: None,
        };
        Self { merge: PowerMerge::default(), totals }
    }
}

impl GpuEnergy {
    #[inline]
    pub(super) fn push(&mut self, time: Time, source: PowerSource, reading: Reading, bounds: &Bounds) {
        self.merge.push(time, source, reading, &mut |item| self.totals.take(item, bounds));
    }

    pub(super) fn complete_before(&mut self, time: Time, bounds: &Bounds) {
        self.merge.complete_before(time, &mut |item| self.totals.take(item, bounds));
    }

    /// Takes all that has counted so far as lead.
    pub(super) fn forget_lead(&mut self) {
        if let Some(shares) = &mut self.totals.shares {
            shares.forget_lead();
        }
    }

    /// What the GPU did between two separate recordings belongs to neither.
    pub(super) fn end_recording(&mut self, bounds: &Bounds) {
        self.merge.finish(&mut |item| self.totals.take(item, bounds));
        if let Some(shares) = &mut self.totals.shares {
            shares.finish();
        }
    }
}

impl EnergyTotals {
    #[inline(always)]
    fn take(&mut self, item: PowerItem, bounds: &Bounds) {
        if let (Some(shares), Some(segment)) = (&mut self.shares, item.segment()) {
            if self.power.is_all_new(&segment) {
                shares.add_power(&segment);
            } else {
                self.power.new_in_job(&segment, bounds.job).for_each(|part| shares.add_power(&part));
            }
        }
        if let (Some(idle), Some(segment)) = (&mut self.idle, item.segment()) {
            idle.add_power(segment);
        }
        match item {
            PowerItem::Sample(sample) => self.power.push_merged(sample, bounds),
            PowerItem::Bridged(segment) => self.bridge(&segment, bounds),
            PowerItem::Compared { span, counter_mj, integrated_mj } => {
                self.compare(span, counter_mj, integrated_mj, bounds.window);
            }
        }
    }

    fn bridge(&mut self, segment: &Segment, bounds: &Bounds) {
        self.power.new_in_job(segment, bounds.job).for_each(|part| self.bridged_in_job.add(&part));
        let new = self.power.cover(segment, bounds);
        if new.covered_us() > 0 {
            self.bridged.merge(new);
            self.bridged_gaps = self.bridged_gaps.saturating_add(1);
            self.rates.add(segment.span, segment.first);
        }
    }

    fn compare(&mut self, span: Span, counter_mj: f64, integrated_mj: f64, window: Span) {
        let is_new = !self.power.coverage.earlier.contains(span.end);
        if span.overlap(window) == span && is_new {
            self.counter_mj += counter_mj;
            self.integrated_mj += integrated_mj;
            self.rates.add(span, (counter_mj / seconds(span.duration_us())) as i64);
        }
    }

    /// Within the window.
    pub(super) fn energy_j(&self) -> Option<f64> {
        joules([self.power.moments.over_time().integral(), self.bridged.integral()])
    }

    /// While the job ran.
    pub(super) fn job_energy_j(&self) -> Option<f64> {
        joules([self.power.activity.mean.integral(), self.bridged_in_job.integral()])
    }

    /// The time of the job for which energy is counted.
    pub(super) fn job_covered_us(&self) -> i64 {
        self.power.activity.mean.covered_us().saturating_add(self.bridged_in_job.covered_us())
    }

    /// When energy is counted within the window.
    pub(super) fn times(&self, window: Span) -> Times<'_> {
        let covered_us = self.power.covered_us().saturating_add(self.bridged.covered_us());
        Times { spans: &self.power.coverage.earlier, window, covered_us }
    }

    /// When energy is counted while the job ran.
    pub(super) fn times_in_job(&self) -> Times<'_> {
        Times { spans: &self.power.coverage.earlier_in_job, window: Span::ALL, covered_us: self.job_covered_us() }
    }

    /// What is wrong with the counter, if it implies a power that the GPU cannot draw.
    pub(super) fn implausible_counter(&self, limits: Limits) -> Option<Implausible> {
        limits.check(Metric::POWER, &self.rates.moments, &self.rates.distribution)
    }

    /// The gaps are those of `stand_in` if there is no power.
    pub(super) fn summary(&self, window: Span, stand_in: Option<&SeriesStats>) -> EnergySummary {
        let has_power = self.power.moments.max().is_some() || self.bridged.covered_us() > 0;
        let timed = stand_in.filter(|_| !has_power).unwrap_or(&self.power);
        let gap_us = timed.coverage.earlier.extent().overlap(window).duration_us().saturating_sub(timed.covered_us());
        // With the counter alone, no sample is missing where it gives the energy.
        let (bridged_gaps, sampled_by_counter_us) =
            if self.power.covered_us() > 0 { (self.bridged_gaps, 0) } else { (0, self.bridged.covered_us()) };
        let checked = |millijoules| joules([(self.counter_mj > 0.0).then_some(millijoules)]);
        EnergySummary {
            covered_s: seconds(self.power.covered_us()),
            gaps: timed.coverage.gaps(window).saturating_add(bridged_gaps),
            gap_s: seconds((gap_us - sampled_by_counter_us).max(0)),
            bridged_j: joules([self.bridged.integral()]),
            bridged_s: seconds(self.bridged.covered_us()),
            counter_j: checked(self.counter_mj),
            integrated_j: checked(self.integrated_mj),
            ..EnergySummary::default()
        }
    }
}

/// The sum of whichever parts are known.
fn joules(millijoules: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    sum_known(millijoules).map(|millijoules| millijoules.round() / 1000.0)
}

/// The times for which one GPU's energy is counted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Times<'a> {
    spans: &'a SpanSet,
    window: Span,
    covered_us: i64,
}

/// The time in which any of these GPUs has energy.
pub(super) fn time_with_energy_s<'a>(gpus: impl Iterator<Item = Times<'a>> + Clone) -> f64 {
    let times: SpanSet = gpus.clone().flat_map(|it| it.spans.iter().map(move |span| span.overlap(it.window))).collect();
    // A full set holds more than it was given.
    seconds(times.duration_us().min(gpus.map(|it| it.covered_us).fold(0, i64::saturating_add)))
}
