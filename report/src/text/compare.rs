//! The tables of `gpulse compare`.

use std::collections::HashSet;
use std::fmt;

use crate::compare::{Change, Comparison, Phase, Quantity, Run};
use crate::page::{Page, TextTable, shorten};
use crate::units::{self, bytes, count, duration, energy, fine_energy, percent, watts};

const MAX_NAME_WIDTH: usize = 28;
/// The JSON has any more phases than this.
const MAX_PHASES: usize = 20;

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut page = Page::default();
        runs(&self.runs).write(&mut page);
        let mut seen = HashSet::new();
        let phases = self.runs.iter().flat_map(|run| &run.phases);
        let names: Vec<_> = phases.map(|phase| phase.row.name.as_str()).filter(|&name| seen.insert(name)).collect();
        for name in names.iter().take(MAX_PHASES) {
            phase(name, &self.runs).write(&mut page);
        }
        page.section();
        if names.len() > MAX_PHASES {
            page.line(&format!("--json has {}.", count((names.len() - MAX_PHASES) as u64, "more phase")));
        }
        self.runs.iter().flat_map(caveats).for_each(|caveat| page.paragraph("! ", &caveat, " "));
        let mut legend = "Changes are from the first run.".to_owned();
        if !names.is_empty() {
            legend += " ~ marks one that lies within the two runs' error bounds, which do not cover how much a job \
                       varies from run to run.";
        }
        page.paragraph("", &legend, " ");
        f.write_str(&page.into_text())
    }
}

fn runs(runs: &[Run]) -> TextTable {
    let mut table = TextTable::new(&["<Run", ">Time", ">", ">Energy", ">", ">Power", ">Util", ">Memory", ">"]);
    for run in runs {
        let (figures, change) = (&run.figures, run.change.as_ref());
        let [time, time_change] = with_change(figures.wall_s.map(duration), change, Quantity::Wall);
        let [joules, energy_change] = with_change(figures.energy_j.map(energy), change, Quantity::Energy);
        let peak = figures.peak_mem_used.map(|peak| bytes(peak as f64));
        let [peak, peak_change] = with_change(peak, change, Quantity::PeakMemory);
        let (power, utilisation) = (figures.mean_w.map(watts), figures.gpu_util.map(percent));
        table.row(vec![name(run), time, time_change, joules, energy_change, power, utilisation, peak, peak_change]);
    }
    table
}

fn phase(phase_name: &str, runs: &[Run]) -> TextTable {
    const HEADINGS: &[&str] = &["<Run", ">Count", ">Energy", ">", ">", ">Each", ">", ">Per item", ">"];
    let mut table = TextTable::new(HEADINGS);
    table.title(format!("Phase {}", shorten(phase_name, 70)));
    let is_repeated = runs.iter().filter_map(|run| run.phase(phase_name)).any(|phase| phase.row.count > 1);
    for run in runs {
        let mut cells = vec![name(run)];
        if let Some(Phase { row, change }) = run.phase(phase_name) {
            let cell = |joules: Option<f64>, quantity| with_change(joules.map(fine_energy), change.as_ref(), quantity);
            let [joules, energy_change] = cell(row.energy_j, Quantity::Energy);
            let bound = row.energy_j.zip(row.energy_error_j).map(|(joules, error_j)| units::bound(joules, error_j));
            cells.extend([Some(units::number(row.count)).filter(|_| !row.is_unmarked()), joules, bound, energy_change]);
            cells.extend(cell(row.energy_each_j.filter(|_| is_repeated && !row.is_unmarked()), Quantity::EnergyEach));
            cells.extend(cell(row.energy_per_item_j, Quantity::EnergyPerItem));
        }
        cells.resize(HEADINGS.len(), None);
        table.row(cells);
    }
    table
}

fn name(run: &Run) -> Option<String> {
    Some(shorten(&run.name, MAX_NAME_WIDTH))
}

/// A figure's cell, and the cell of its change.
fn with_change(figure: Option<String>, change: Option<&Change>, quantity: Quantity) -> [Option<String>; 2] {
    let text = change.and_then(|change| change.get(quantity)).map(|difference| {
        let mark = if difference.within_bounds == Some(true) { "~" } else { "" };
        format!("{mark}{}", units::change(difference.percent))
    });
    let text = figure.is_some().then(|| text.unwrap_or_default());
    [figure, text]
}

/// What must be known of a run to read its row.
fn caveats(run: &Run) -> impl Iterator<Item = String> {
    let failed = run.exit_code.filter(|&code| code != 0).map(|code| format!("It failed, with exit code {code}."));
    let replay = run.replay.then(|| super::header::REPLAY.to_owned());
    let caveats = replay.into_iter().chain(failed).chain(run.warnings.iter().cloned());
    caveats.map(|caveat| format!("{}: {caveat}", run.name))
}
