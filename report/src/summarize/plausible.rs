//! The values that a metric can truly have.

use std::ops::RangeInclusive;

use gpulse_core::stats::Moments;
use gpulse_core::{Kind, Metric, Unit};

use super::distribution::Distribution;
use crate::summary::Implausible;

/// Twice what the largest module draws.
const MAX_WATTS: i64 = 5_000;
const MAX_BYTES: i64 = 4 << 40;

/// What one GPU says of itself, in its samples' own steps.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Limits {
    pub(super) power_limit: Option<i64>,
    pub(super) mem_total: Option<i64>,
}

impl Limits {
    /// What is wrong with a series that has values outside its metric's range.
    pub(super) fn check(self, metric: Metric, moments: &Moments, values: &Distribution) -> Option<Implausible> {
        let unit = metric.info().filter(|info| info.kind == Kind::Gauge && !metric.is_of_job())?.unit;
        let range = self.range(metric, unit)?;
        let (least, most) = moments.min().zip(moments.max())?;
        let worst = [most, least].into_iter().find(|value| !range.contains(value))?;
        let are_all = least > *range.end() || most < *range.start();
        let likely = smaller_units(unit).iter().find(|(factor, _)| worst > 0 && range.contains(&(worst / factor)));
        Some(Implausible {
            samples: values.count_outside(&range).unwrap_or(if are_all { moments.count() } else { 0 }).max(1),
            worst: unit.quantity(worst),
            likely_unit: likely.filter(|_| worst / 10 > *range.end()).map(|&(_, name)| name),
        })
    }

    fn range(self, metric: Metric, unit: Unit) -> Option<RangeInclusive<i64>> {
        let own = |limit: Option<i64>| limit.filter(|&limit| limit > 0);
        let (least, most) = match unit {
            Unit::Watts => (0, MAX_WATTS),
            Unit::Percent if metric == Metric::FAN => (0, 200),
            // Counters of the hardware are read a little apart from their clock.
            Unit::Percent => (0, 101),
            Unit::Bytes => (0, MAX_BYTES),
            Unit::Celsius => (-200, 150),
            Unit::Megahertz => (0, 50_000),
            Unit::BytesPerSecond => (0, 10_000_000_000_000),
            _ => return None,
        };
        let own_most = match metric {
            // Short peaks pass the limit, and a laptop's limit moves.
            Metric::POWER => own(self.power_limit).map(|limit| limit.saturating_mul(2).saturating_add(100_000)),
            Metric::MEM_USED => own(self.mem_total).map(|total| total.saturating_add(total / 50)),
            _ => None,
        };
        Some(least * unit.scale()..=own_most.unwrap_or(i64::MAX).min(most * unit.scale()))
    }
}

/// The units that a column may really be in, with how many of each make the one that it was read in.
fn smaller_units(unit: Unit) -> &'static [(i64, &'static str)] {
    match unit {
        Unit::Watts => &[(1_000, "milliwatts"), (1_000_000, "microwatts")],
        Unit::Bytes => &[(1 << 10, "KiB"), (1 << 20, "bytes")],
        Unit::Celsius => &[(1_000, "thousandths of a degree")],
        Unit::Megahertz => &[(1_000, "kHz"), (1_000_000, "Hz")],
        // Memory in use is often logged under a name that sounds like a share.
        Unit::Percent => &[(10_000, "MiB")],
        _ => &[],
    }
}
