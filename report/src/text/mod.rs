//! The report as one screen of text.

pub(crate) mod units;

use std::fmt;

use crate::Summary;

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for gpu in &self.gpus {
            writeln!(f, "GPU {}: {}", gpu.index, gpu.energy_j.map_or("no energy".to_owned(), units::energy))?;
        }
        Ok(())
    }
}
