//! Signs in a script's CSV that a name meant something else than it usually does.

use gpulse_core::{Metric, Unit};

use super::outcome::{ColumnNote, Warning};
use super::row::Row;

#[derive(Debug, Default)]
pub(super) struct ScriptChecks {
    rows: u64,
    /// The rows that have the same time as their GPU's last.
    repeats: u64,
    highest_index: u16,
    /// Of the utilisation, which GPUtil gives from 0 to 1.
    has_fractions: bool,
    passes_one: bool,
}

impl ScriptChecks {
    /// The most GPUs that one machine is likely to have.
    const USUAL_GPUS: u16 = 16;

    pub(super) fn note(&mut self, row: &Row, repeats_time: bool) {
        self.rows += 1;
        self.repeats += u64::from(repeats_time && row.pid.is_none());
        self.highest_index = self.highest_index.max(row.index.unwrap_or(0));
        let one = Unit::Percent.scale();
        for value in row.values.iter().filter(|value| value.metric == Metric::GPU_UTIL).flat_map(|value| value.value) {
            self.has_fractions |= value % one != 0;
            self.passes_one |= value > one;
        }
    }

    pub(super) fn warnings(self, gpus: usize, columns: &[ColumnNote]) -> impl Iterator<Item = Warning> + use<> {
        let is_sparse_or_counts_rows = gpus <= usize::from(self.highest_index) || gpus as u64 == self.rows;
        let has_odd_indices = gpus > 1 && self.highest_index >= Self::USUAL_GPUS && is_sparse_or_counts_rows;
        let has_unknown_column = columns.iter().any(|column| column.read_as.is_none());
        [
            (self.has_fractions && !self.passes_one, Warning::UtilisationMayBeRatio),
            (has_odd_indices, Warning::IndexMayNotBeGpu),
            (3 * self.repeats > self.rows && has_unknown_column, Warning::RowsShareGpuAndTime),
            (self.rows > 0 && looks_like_results(columns), Warning::RowsMayBeRuns),
        ]
        .into_iter()
        .filter_map(|(holds, warning)| holds.then_some(warning))
    }
}

/// A table of results gives each run's energy beside its duration or its mean power.
fn looks_like_results(columns: &[ColumnNote]) -> bool {
    let says = |column: &ColumnNote, words: &[&str]| {
        let name = column.name.to_ascii_lowercase();
        words.iter().any(|word| name.contains(word))
    };
    let any_says = |words| columns.iter().any(|column| says(column, words));
    let power = columns.iter().find(|column| column.read_as == Some("power"));
    power.is_some_and(|power| says(power, &["avg", "mean", "average"]) || any_says(&["duration", "runtime"]))
        && any_says(&["energy", "joule"])
}
