//! RDC's field ids, and how each is found.

use gpulse::engine::Metric;

/// Where a field's value comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Supplier {
    GpuCount,
    Name,
    /// A metric, and how many of RDC's unit make one of ours.
    Sampled(Metric, i64),
}

use Supplier::Sampled;

const HZ_IN_MHZ: i64 = 1_000_000;
const MICRO: i64 = 1_000_000;
const MILLI: i64 = 1000;

pub(crate) const FIELDS: [(u32, Supplier); 16] = [
    (1, Supplier::GpuCount),
    (2, Supplier::Name),
    (100, Sampled(Metric::GRAPHICS_CLOCK, HZ_IN_MHZ)),
    (101, Sampled(Metric::MEM_CLOCK, HZ_IN_MHZ)),
    (200, Sampled(Metric::MEM_TEMPERATURE, MILLI)),
    (201, Sampled(Metric::TEMPERATURE, MILLI)),
    (300, Sampled(Metric::POWER, MICRO)),
    (301, Sampled(Metric::ENERGY, MICRO)),
    (400, Sampled(Metric::PCIE_TX, 1)),
    (401, Sampled(Metric::PCIE_RX, 1)),
    (500, Sampled(Metric::GPU_UTIL, 1)),
    (501, Sampled(Metric::MEM_USED, 1)),
    (502, Sampled(Metric::MEM_TOTAL, 1)),
    (505, Sampled(Metric::MEM_UTIL, 1)),
    (600, Sampled(Metric::ECC_CORRECTED, 1)),
    (601, Sampled(Metric::ECC_UNCORRECTED, 1)),
];

pub(crate) fn supplier(field_id: u32) -> Option<Supplier> {
    FIELDS.iter().find(|(id, _)| *id == field_id).map(|(_, supplier)| *supplier)
}

/// A sample's integer in RDC's unit, to the nearest whole number.
pub(crate) fn convert(raw: i64, metric: Metric, factor: i64) -> i64 {
    let scale = i128::from(metric.info().map_or(1, |info| info.unit.scale()));
    let rounded = (i128::from(raw) * i128::from(factor) + scale / 2).div_euclid(scale);
    rounded.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
