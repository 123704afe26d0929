//! What is added up for one GPU between scrapes, in bounded space.

use std::collections::BTreeMap;

use gpulse_core::stats::{Cadence, Joiner, Step, TimeMean};
use gpulse_core::{Metric, Reading, SECOND, Sample, Time};
use gpulse_report::ThrottleCause;
use gpulse_report::power::{PowerItem, PowerMerge, source_of};

/// More than the driver has ever defined for one GPU to raise.
const MOST_XIDS: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Counters {
    merge: PowerMerge,
    power: TimeMean,
    /// What the driver's energy counter said when we began.
    energy_before_mj: Option<i64>,
    /// The most power in each second of the window.
    peaks_mw: BTreeMap<i64, i64>,
    throttling: Joiner,
    /// By cause; empty until the GPU has given its reasons once.
    pub(super) throttled_us: BTreeMap<&'static str, i64>,
    pub(super) xids: BTreeMap<u32, Xid>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Xid {
    pub(super) count: u64,
    pub(super) latest_unix_us: i64,
}

impl Counters {
    pub(super) fn sample(&mut self, sample: Sample, window_us: i64) {
        let Sample { time, series, value, .. } = sample;
        if let Some((time, source)) = time.zip(source_of(&sample)) {
            self.merge.push(time, source, value, &mut |item| integrate(&mut self.power, item));
        }
        match (time, series.metric) {
            (Some(time), Metric::POWER) => {
                value.into_iter().for_each(|power_mw| self.note_peak(time, power_mw, window_us));
            }
            // Adding it any later would make our counter leap.
            (_, Metric::ENERGY) if self.power.covered_us() < Cadence::MIN_GAP_US => {
                self.energy_before_mj = self.energy_before_mj.or(value.ok());
            }
            (Some(time), Metric::THROTTLE_REASONS) => self.note_throttling(time, value),
            _ => {}
        }
    }

    /// Takes a watermark.
    pub(super) fn complete_before(&mut self, time: Time) {
        self.merge.complete_before(time, &mut |item| integrate(&mut self.power, item));
    }

    fn note_peak(&mut self, time: Time, power_mw: i64, window_us: i64) {
        let peak_mw = self.peaks_mw.entry(second_of(time)).or_insert(power_mw);
        *peak_mw = power_mw.max(*peak_mw);
        while let Some(oldest) = self.peaks_mw.first_entry().filter(|old| *old.key() < second_of(time.plus(-window_us)))
        {
            oldest.remove();
        }
    }

    fn note_throttling(&mut self, time: Time, reasons: Reading) {
        // A counter that starts at its first rise hides that rise from `rate`, so every cause starts at 0.
        if reasons.is_ok() && self.throttled_us.is_empty() {
            let causes = (0..i64::BITS).flat_map(|bit| ThrottleCause::all_in(1 << bit));
            self.throttled_us = causes.map(|cause| (cause.name, 0)).collect();
        }
        if let Step::Joined(segment) = self.throttling.push(time, reasons) {
            for cause in ThrottleCause::all_in(segment.first) {
                *self.throttled_us.entry(cause.name).or_default() += segment.span.duration_us();
            }
        }
    }

    pub(super) fn note_xid(&mut self, number: u32, unix_us: i64) {
        if self.xids.len() < MOST_XIDS || self.xids.contains_key(&number) {
            let xid = self.xids.entry(number).or_default();
            *xid = Xid { count: xid.count + 1, latest_unix_us: unix_us };
        }
    }

    /// Power, integrated since we began.
    pub(super) fn energy_mj(&self) -> f64 {
        self.power.integral().unwrap_or(0.0).floor()
    }

    /// The same, carried on from the driver's own count.
    pub(super) fn energy_since_driver_load_mj(&self) -> f64 {
        self.energy_before_mj.unwrap_or(0) as f64 + self.energy_mj()
    }

    /// The most power in the window, which is rounded out to whole seconds.
    pub(super) fn peak_mw(&self, now: Time, window_us: i64) -> Option<i64> {
        self.peaks_mw.range(second_of(now.plus(-window_us))..).map(|(_, &peak_mw)| peak_mw).max()
    }
}

/// A counter never falls, so negative power adds nothing.
fn integrate(power: &mut TimeMean, item: PowerItem) {
    if let Some(segment) = item.segment().filter(|segment| segment.area() >= 0.0) {
        power.add(&segment);
    }
}

fn second_of(time: Time) -> i64 {
    time.as_us().div_euclid(SECOND)
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Absence, MILLISECOND, Meaning, Record, Series, throttle};
    use gpulse_scenarios::Scenario;

    use super::*;

    const WINDOW_US: i64 = 10 * SECOND;

    fn give(counters: &mut Counters, ms: i64, metric: Metric, meaning: Meaning, value: Reading) {
        counters
            .sample(Sample::new(Time::from_us(ms * MILLISECOND), Series::new(0, metric, meaning), value), WINDOW_US);
    }

    #[test]
    fn one_sample_s_spike_stays_for_the_window_and_no_longer() {
        let mut counters = Counters::default();
        for ms in (0..60_000).step_by(20) {
            give(&mut counters, ms, Metric::POWER, Meaning::Filtered, Ok(if ms == 20_500 { 690_000 } else { 70_000 }));
            let is_in_window = (20_500..31_000).contains(&ms);
            let peak_mw = counters.peak_mw(Time::from_us(ms * MILLISECOND), WINDOW_US);
            assert_eq!(peak_mw, Some(if is_in_window { 690_000 } else { 70_000 }), "{ms}");
        }
        assert_eq!(counters.peaks_mw.len(), 11);
    }

    #[test]
    fn energy_comes_from_the_buffer_alone_and_a_fault_adds_none() {
        let mut counters = Counters::default();
        give(&mut counters, 0, Metric::ENERGY, Meaning::Counter, Ok(5_000));
        for ms in [0, 1000, 2000, 30_000, 31_000] {
            let reading = |power_mw| if ms == 2000 { Err(Absence::Lost) } else { Ok(power_mw) };
            give(&mut counters, ms, Metric::POWER, Meaning::Filtered, reading(100_000));
            give(&mut counters, ms, Metric::POWER, Meaning::Point, reading(900_000));
        }
        assert_eq!((counters.energy_mj(), counters.energy_since_driver_load_mj()), (300_000.0, 305_000.0));
    }

    #[test]
    fn the_energy_of_a_random_job_is_the_truth() {
        for scenario in (0..12).map(Scenario::new) {
            let mut gpus: Vec<Counters> = scenario.gpus.iter().map(|_| Counters::default()).collect();
            scenario.play(&mut |record: Record<'_>| match record {
                Record::Sample(sample) => gpus[usize::from(sample.series.gpu)].sample(sample, WINDOW_US),
                Record::Watermark(watermark) => gpus[usize::from(watermark.gpu)].complete_before(watermark.time),
                _ => {}
            });
            for (counters, truth) in gpus.iter().zip(&scenario.gpus) {
                let error_j = counters.energy_mj() / 1000.0 - scenario.known_j(truth, 0..scenario.length_ms);
                assert!(error_j.abs() <= scenario.tolerance_j(truth), "{error_j} J off in {truth:?}");
            }
        }
    }

    #[test]
    fn throttled_time_is_kept_by_cause_and_idleness_is_none() {
        let mut counters = Counters::default();
        let reasons = [throttle::IDLE, throttle::POWER_CAP, throttle::POWER_CAP | throttle::SOFTWARE_THERMAL, 0, 0];
        for (second, reasons) in (0..).zip(reasons) {
            give(&mut counters, second * 1000, Metric::THROTTLE_REASONS, Meaning::Point, Ok(reasons));
        }
        let expected = [("power_cap", 2 * SECOND), ("thermal", SECOND)];
        let others = ["hardware_slowdown", "power_brake", "board_limit", "reliability"].map(|cause| (cause, 0));
        assert_eq!(counters.throttled_us, expected.into_iter().chain(others).collect());
    }
}
