//! The quantities by which runs are compared.

use crate::units;

/// What a figure measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// Seconds.
    Wall,
    /// Joules.
    Energy,
    /// Joules for one occurrence of a phase.
    EnergyEach,
    /// Joules for one item of a phase.
    EnergyPerItem,
    /// Mean watts.
    Power,
    /// Percent.
    GpuUtil,
    /// Bytes.
    PeakMemory,
}

impl Quantity {
    /// Every quantity.
    pub const ALL: [Self; 7] =
        [Self::Wall, Self::Energy, Self::EnergyEach, Self::EnergyPerItem, Self::Power, Self::GpuUtil, Self::PeakMemory];

    /// Its name in a condition.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Wall => "wall",
            Self::Energy => "energy",
            Self::EnergyEach => "energy_each",
            Self::EnergyPerItem => "energy_per_item",
            Self::Power => "power",
            Self::GpuUtil => "gpu_util",
            Self::PeakMemory => "peak_mem",
        }
    }

    /// Whether it is an energy divided by something exact, and so has that energy's relative error.
    pub(super) const fn follows_energy(self) -> bool {
        matches!(self, Self::Energy | Self::EnergyEach | Self::EnergyPerItem | Self::Power)
    }

    pub(super) fn text(self, value: f64) -> String {
        match self {
            Self::Wall => units::fine_duration(value),
            Self::Energy | Self::EnergyEach | Self::EnergyPerItem => units::fine_energy(value),
            Self::Power => units::watts(value),
            Self::GpuUtil => units::percent(value),
            Self::PeakMemory => units::bytes(value),
        }
    }
}
