//! Error counts, summed over the card's blocks: `ras/umc_err_count`, `ras/gfx_err_count` and so on.
//!
//! A driver with ACA on has `ras/aca_umc`, `ras/aca_gfx` and so on in their place.

use std::path::Path;

use gpulse_core::{Absence, Metric, MetricSet};

use super::attribute::{Attribute, field};

pub(super) struct Ecc(Vec<Result<Attribute, Absence>>);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Errors {
    corrected: i64,
    uncorrected: i64,
}

impl Ecc {
    pub(super) const METRICS: MetricSet = MetricSet::of(&[Metric::ECC_CORRECTED, Metric::ECC_UNCORRECTED]);

    pub(super) fn open(device: &Path) -> Self {
        let ras = device.join("ras");
        let entries = ras.read_dir().into_iter().flatten().flatten();
        let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let is_counted = |name: &&String| match name.strip_prefix("aca_") {
            Some(block) => !names.contains(&format!("{block}_err_count")),
            None => name.ends_with("_err_count"),
        };
        Self(names.iter().filter(is_counted).map(|name| Attribute::open(&ras.join(name))).collect())
    }

    /// A block that does not count is left out. One that fails spoils the sum, which would otherwise seem to be reset.
    pub(super) fn read(&self, awake: Result<(), Absence>) -> Result<Errors, Absence> {
        let read_block = |file: &Result<Attribute, Absence>| {
            let file = file.as_ref().map_err(|&reason| reason)?;
            awake?;
            file.parse(Errors::parse)
        };
        let blocks = self.0.iter().map(read_block).filter(|block| !matches!(block, Err(Absence::Unsupported)));
        blocks.reduce(|sum, block| Ok(sum?.plus(block?))).unwrap_or(Err(Absence::Unsupported))
    }
}

impl Errors {
    fn parse(text: &str) -> Option<Self> {
        let count = |key| field::<u64>(text, key)?.try_into().ok();
        Some(Self { corrected: count("ce:")?, uncorrected: count("ue:")? })
    }

    fn plus(self, other: Self) -> Self {
        Self {
            corrected: self.corrected.saturating_add(other.corrected),
            uncorrected: self.uncorrected.saturating_add(other.uncorrected),
        }
    }

    /// The count for one of [`Ecc::METRICS`].
    pub(super) fn count(self, metric: Metric) -> i64 {
        if metric == Metric::ECC_CORRECTED { self.corrected } else { self.uncorrected }
    }
}
