//! `--format phases`: a row for each occurrence.

use std::io::{self, Write};

use gpulse_core::{Boundary, Record, Sink};

use crate::numbers::seconds;
use crate::output::{Output, csv_cell, joules};
use crate::phases::occurrences::Occurrence;
use crate::phases::options::PhaseOptions;
use crate::phases::table::PhaseTable;
use crate::phases::tracker::PhaseTracker;

const HEADER: &str = "name,start_us,end_us,energy_j,energy_error_j,mean_w,gpu,items,depth,shared_estimate,left_open";

/// Writes each occurrence of each phase as a row of CSV, in the order of their ends. A [`PhaseList`] reads it back.
///
/// [`PhaseList`]: crate::phases::PhaseList
#[derive(Debug)]
pub struct PhasesExport<W> {
    tracker: PhaseTracker,
    output: Output<W>,
}

impl<W: Write> PhasesExport<W> {
    /// Starts an export to `writer`.
    pub fn new(writer: W, options: &PhaseOptions) -> Self {
        let mut output = Output::new(writer);
        output.text(HEADER).end_line();
        Self { tracker: PhaseTracker::new(options, true), output }
    }

    /// Whether a write has failed, so that there is no point in going on.
    pub fn has_failed(&self) -> bool {
        self.output.has_failed()
    }

    /// Writes the rest. The table's notes apply to the rows too.
    pub fn finish(mut self) -> io::Result<PhaseTable> {
        let table = self.tracker.finish(&mut |occurrence| write(&mut self.output, occurrence));
        self.output.finish().map(|()| table)
    }
}

impl<W: Write> Sink for PhasesExport<W> {
    fn record(&mut self, record: Record<'_>) {
        self.tracker.record(record, &mut |occurrence| write(&mut self.output, occurrence));
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.tracker.boundary(boundary);
    }
}

fn write<W: Write>(output: &mut Output<W>, occurrence: &Occurrence<'_>) {
    let Occurrence { name, start_us, end_us, energy_j, .. } = *occurrence;
    let mean_w = energy_j.filter(|_| end_us > start_us).map(|energy_j| energy_j / seconds(end_us - start_us));
    output.text(&csv_cell(name)).text(",").integer(start_us).text(",").integer(end_us);
    for cell in [
        energy_j.map(joules),
        occurrence.energy_error_j.map(joules),
        mean_w.map(|watts| format!("{watts:.1}")),
        occurrence.gpu.map(|index| index.to_string()),
        (occurrence.items > 0).then(|| occurrence.items.to_string()),
    ] {
        output.text(",").text(cell.as_deref().unwrap_or(""));
    }
    output.text(",").integer(occurrence.depth);
    for flag in [occurrence.is_shared, occurrence.is_left_open] {
        output.text(if flag { ",true" } else { ",false" });
    }
    output.end_line();
}
