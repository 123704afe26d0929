//! Energy and throttling, from the `gpu_metrics` table.

use std::path::Path;

use gpulse_core::{Absence, Meaning, Metric, MetricSet, Reading, throttle};
use gpulse_parsers::amd::{GpuMetrics, Residency, TableError, Throttling};

use super::attribute::{Attribute, PAGE};
use crate::source::Output;

/// The reasons for which the hardware itself cuts the clocks: PROCHOT, and a regulator's alarm.
const HEAT_ALARM: i64 = throttle::HARDWARE_THERMAL | throttle::HARDWARE_SLOWDOWN;

pub(super) struct MetricsTable {
    file: Result<Attribute, Absence>,
    is_mi200: bool,
    throttle: ThrottleTracker,
}

impl MetricsTable {
    pub(super) const METRICS: MetricSet = MetricSet::of(&[Metric::ENERGY, Metric::THROTTLE_REASONS]);

    pub(super) fn open(device: &Path, is_mi200: bool) -> Self {
        Self { file: Attribute::open(&device.join("gpu_metrics")), is_mi200, throttle: ThrottleTracker::default() }
    }

    pub(super) fn probe(&self, metric: Metric, awake: Result<(), Absence>) -> Result<(), Absence> {
        let table = self.fetch(awake)?;
        match metric {
            Metric::ENERGY => self.energy_mj(&table).map(drop),
            _ => table.throttling.map(drop).ok_or(Absence::Unsupported),
        }
    }

    pub(super) fn read(&mut self, metrics: MetricSet, awake: Result<(), Absence>, out: &mut Output<'_>) {
        let table = self.fetch(awake);
        if metrics.contains(Metric::ENERGY) {
            out.value(Metric::ENERGY, Meaning::Counter, table.and_then(|table| self.energy_mj(&table)));
        }
        if metrics.contains(Metric::THROTTLE_REASONS)
            && let Some(reasons) = self.throttle_reasons(table).transpose()
        {
            out.value(Metric::THROTTLE_REASONS, Meaning::Point, reasons);
        }
    }

    pub(super) fn is_of_an_apu(&self, awake: Result<(), Absence>) -> bool {
        self.fetch(awake).is_ok_and(|table| table.version.0 > 1)
    }

    fn fetch(&self, awake: Result<(), Absence>) -> Result<GpuMetrics, Absence> {
        let file = self.file.as_ref().map_err(|&reason| reason)?;
        awake?;
        GpuMetrics::parse(file.read(&mut [0; PAGE])?).map_err(|error| match error {
            TableError::Unknown { .. } => Absence::Unsupported,
            _ => Absence::Failed,
        })
    }

    /// Before the MI200 and on consumer cards, the counter has 32 bits or another unit. There, power is integrated.
    fn energy_mj(&self, table: &GpuMetrics) -> Reading {
        let energy_mj = table.energy_mj.filter(|_| table.version >= (1, 4) || self.is_mi200);
        energy_mj.and_then(|energy_mj| energy_mj.try_into().ok()).ok_or(Absence::Unsupported)
    }

    /// `None` where counters have yet to say anything.
    fn throttle_reasons(&mut self, table: Result<GpuMetrics, Absence>) -> Result<Option<i64>, Absence> {
        let table = table.inspect_err(|_| self.throttle = ThrottleTracker::default())?;
        match table.throttling {
            Some(Throttling::Status(bits)) => Ok(Some(reasons_of_status(bits, table.junction_celsius))),
            Some(Throttling::Residency(counters)) => Ok(self.throttle.advance(counters)),
            _ => Err(Absence::Unsupported),
        }
    }
}

/// Translates the driver's `SMU_THROTTLER_*` bits.
fn reasons_of_status(mut bits: u64, junction_celsius: Option<u16>) -> i64 {
    const POWER_AND_CURRENT: u64 = 0xFF | 0xFF << 16 | 1 << 56;
    const HEAT: u64 = 0xFFF << 32;
    const ALARMS: u64 = 0xF << 44;
    const JUNCTION: u64 = 1 << 36;
    /// Junction limits lie at 100 °C and above.
    const NEAR_JUNCTION_LIMIT_CELSIUS: u16 = 95;

    // RX 7000 firmware sets this bit on a cold card.
    if junction_celsius.is_some_and(|celsius| celsius < NEAR_JUNCTION_LIMIT_CELSIUS) {
        bits &= !JUNCTION;
    }
    let groups = [(POWER_AND_CURRENT, throttle::POWER_CAP), (HEAT, throttle::SOFTWARE_THERMAL), (ALARMS, HEAT_ALARM)];
    groups.iter().filter(|(group, _)| bits & group != 0).fold(0, |reasons, (_, reason)| reasons | reason)
}

/// Turns counts of throttled ticks into flags.
///
/// Flagging every interval with a throttled tick would make 1 % look like 100 %. So throttled ticks are saved up until
/// they amount to most of an interval, and the share of samples with a flag follows the share of time.
#[derive(Default)]
struct ThrottleTracker {
    latest: Option<Residency>,
    /// For each reason, the throttled ticks that no flag has stood for yet; negative after a flag stood for too many.
    unflagged_ticks: [i64; 3],
}

impl ThrottleTracker {
    fn advance(&mut self, now: Residency) -> Option<i64> {
        let before = self.latest.replace(now)?;
        let elapsed = increase(before.ticks, now.ticks);
        if now.ticks.is_some() && elapsed == 0 {
            return None;
        }
        let most =
            |before: [_; 3], now: [_; 3]| before.into_iter().zip(now).map(|(a, b)| increase(a, b)).fold(0, i64::max);
        let increases = [
            (throttle::POWER_CAP, most(before.power, now.power)),
            (throttle::SOFTWARE_THERMAL, most(before.heat, now.heat)),
            (HEAT_ALARM, increase(before.prochot, now.prochot)),
        ];
        let mut reasons = 0;
        for ((reason, throttled), unflagged) in increases.into_iter().zip(&mut self.unflagged_ticks) {
            // An APU does not count all ticks, so there `elapsed` is 0 and any increase is flagged.
            *unflagged += throttled.min(elapsed);
            if throttled > 0 && *unflagged * 2 >= elapsed {
                *unflagged -= elapsed;
                reasons |= reason;
            }
        }
        Some(reasons)
    }
}

/// How far a wrapping counter has moved. One that went backwards was reset.
fn increase(before: Option<u32>, now: Option<u32>) -> i64 {
    before.zip(now).map_or(0, |(before, now)| now.wrapping_sub(before).cast_signed().max(0).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_bits_become_the_common_reasons() {
        for (bits, junction_celsius, expected) in [
            (0, Some(50), 0),
            (1 << 1, Some(50), throttle::POWER_CAP),
            (1 << 16 | 1 << 34, Some(50), throttle::POWER_CAP | throttle::SOFTWARE_THERMAL),
            (1 << 36, Some(46), 0),
            (1 << 36, Some(108), throttle::SOFTWARE_THERMAL),
            (1 << 47, None, HEAT_ALARM),
        ] {
            assert_eq!(reasons_of_status(bits, junction_celsius), expected, "{bits:#x}");
        }
    }

    #[test]
    fn a_counter_may_wrap_but_a_reset_is_no_increase() {
        assert_eq!(increase(Some(u32::MAX - 1), Some(3)), 5);
        assert_eq!(increase(Some(90_000), Some(3)), 0);
    }
}
