//! The figures behind `Monitor.measure`.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use gpulse::marks::{self, PhaseId};
use pyo3::prelude::*;

/// Seconds, joules, the bound on those, and whether they are a share.
type Figures = (f64, Option<f64>, Option<f64>, bool);

/// The figures of those phases among `ids` that have ended in the recording at `path`.
#[pyfunction]
pub(crate) fn find_occurrences(py: Python<'_>, path: PathBuf, ids: Vec<u64>) -> PyResult<HashMap<u64, Figures>> {
    let wanted: Vec<_> = ids.into_iter().map(PhaseId::from_bits).collect();
    let mut found = HashMap::new();
    py.detach(|| {
        marks::find_occurrences(BufReader::new(File::open(path)?), &wanted, |id, occurrence| {
            let seconds = (occurrence.end_us - occurrence.start_us) as f64 / 1e6;
            found.insert(id.to_bits(), (seconds, occurrence.energy_j, occurrence.energy_error_j, occurrence.is_shared));
        })
    })?;
    Ok(found)
}
