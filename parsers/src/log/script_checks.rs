//! Signs in a script's values that a name meant something else than it usually does.

use gpulse_core::{Metric, Unit};

use super::outcome::Warning;
use super::row::Row;

#[derive(Debug, Default)]
pub(super) struct ScriptChecks {
    rows: usize,
    /// Of the utilisation, which GPUtil gives from 0 to 1.
    has_fractions: bool,
    passes_one: bool,
}

impl ScriptChecks {
    /// The most GPUs that one machine is likely to have.
    const USUAL_GPUS: usize = 16;

    pub(super) fn note(&mut self, row: &Row) {
        self.rows = self.rows.saturating_add(usize::from(row.host.is_empty()));
        let one = Unit::Percent.scale();
        for value in row.values.iter().filter(|value| value.metric == Metric::GPU_UTIL).flat_map(|value| value.value) {
            self.has_fractions |= value % one != 0;
            self.passes_one |= value > one;
        }
    }

    pub(super) fn warnings(self, gpus: usize) -> impl Iterator<Item = Warning> {
        let may_be_ratio = (self.has_fractions && !self.passes_one).then_some(Warning::UtilisationMayBeRatio);
        let counts_rows = (gpus == self.rows && gpus > Self::USUAL_GPUS).then_some(Warning::IndexMayCountRows);
        may_be_ratio.into_iter().chain(counts_rows)
    }
}
