//! Separate runs side by side, each with its change from the first.

mod gate;
mod quantity;

use serde::Serialize;

pub use self::gate::{Condition, Figure, Limit};
pub use self::quantity::Quantity;
use crate::numbers::{rounded, sum_known};
use crate::phases::PhaseRow;
use crate::summary::{Severity, Summary};

/// The findings that say that a run's figures are incomplete or wrong, unless they are only notes.
const DOUBTS: [&str; 6] = ["fault", "implausible", "cut", "gap", "uncovered", "partial"];

/// It serializes as the JSON of `gpulse compare`, and displays as its text.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The first is the baseline.
    pub runs: Vec<Run>,
    /// Each run for which a condition holds.
    pub failures: Vec<Failure>,
    /// Each run for which a condition cannot be decided.
    pub undecided: Vec<Failure>,
}

/// One run: its job, or all that its file holds if no job was followed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Run {
    /// What `run --name` called it, or else its file. No two runs have the same.
    pub name: String,
    /// Its file.
    pub file: String,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
    /// The job's exit code.
    pub exit_code: Option<i32>,
    /// Whether any samples were played back, and so say nothing of a live GPU.
    pub replay: bool,
    /// Why its figures may be incomplete or wrong.
    pub warnings: Vec<String>,
    /// The change of each figure from the baseline.
    pub change: Option<Change>,
    /// Its phases.
    pub phases: Vec<Phase>,
}

/// One phase of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Phase {
    /// As in the report.
    #[serde(flatten)]
    pub row: PhaseRow,
    /// The change of each figure from the baseline's phase of this name.
    pub change: Option<Change>,
}

/// What can be compared, of a run or of a phase.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// How long it took.
    pub wall_s: Option<f64>,
    /// The energy of the GPUs that it used.
    pub energy_j: Option<f64>,
    /// Their mean power, summed.
    pub mean_w: Option<f64>,
    /// Their mean utilisation.
    pub gpu_util: Option<f64>,
    /// The peak of its GPU memory, in bytes.
    pub peak_mem_used: Option<i64>,
    /// Of a phase: the energy of one occurrence.
    #[serde(skip)]
    energy_each_j: Option<f64>,
    /// Of a phase: the energy for one item.
    #[serde(skip)]
    energy_per_item_j: Option<f64>,
    /// Of a phase: the bound on its energy, as a share of that.
    #[serde(skip)]
    relative_error: Option<f64>,
}

/// How the figures differ from the baseline's. It serializes as a map from their names.
#[derive(Clone, Debug, Default)]
pub struct Change(Vec<(Quantity, Difference)>);

/// How one figure differs from the baseline's.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// As a share of the baseline's.
    pub percent: f64,
    /// Whether the two error bounds overlap, so that there may be no change. `None` for a figure with no bound.
    pub within_bounds: Option<bool>,
}

/// A run for which a condition holds, or cannot be decided.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The run's name.
    pub run: String,
    /// The condition.
    pub condition: String,
    /// The figure or, for a condition on a change, that change in percent.
    pub value: Option<f64>,
    /// All that as a sentence, safe to print.
    pub text: String,
}

impl Comparison {
    /// Adds the run that `file` holds. The first is the baseline.
    pub fn push(&mut self, file: &str, summary: &Summary) {
        let (figures, baseline) = (Figures::of_run(summary), self.runs.first());
        let phase = |row: &PhaseRow| {
            let before = baseline.and_then(|baseline| baseline.phase(&row.name));
            let change = before.map(|before| Figures::of_phase(row).change_from(&Figures::of_phase(&before.row)));
            Phase { row: row.clone(), change }
        };
        let job = summary.job.as_ref();
        let doubts = summary.findings.iter().filter(|it| it.severity != Severity::Note && DOUBTS.contains(&it.kind));
        self.runs.push(Run {
            name: self.unique_name(job.and_then(|job| job.name.as_deref()).unwrap_or(file)),
            file: file.to_owned(),
            figures,
            exit_code: job.and_then(|job| job.exit_code),
            replay: summary.replay,
            warnings: doubts.map(|finding| finding.text.clone()).collect(),
            change: baseline.map(|baseline| figures.change_from(&baseline.figures)),
            phases: summary.phases.rows.iter().map(phase).collect(),
        });
    }

    /// `name`, numbered if an earlier run has it.
    fn unique_name(&self, name: &str) -> String {
        let mut names = [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name} #{number}")));
        names.find(|name| self.runs.iter().all(|run| run.name != *name)).unwrap_or_default()
    }

    /// The JSON, in the same form as the report's.
    pub fn to_json(&self) -> String {
        crate::output::pretty_json(self)
    }
}

impl Run {
    pub(crate) fn phase(&self, name: &str) -> Option<&Phase> {
        self.phases.iter().find(|phase| phase.row.name == name)
    }
}

impl Figures {
    fn of_run(summary: &Summary) -> Self {
        let gpus = || summary.gpus.iter().filter(|gpu| !gpu.is_outside_job());
        let utilisations = || gpus().map(|gpu| gpu.activity.gpu_util);
        let job = summary.job.as_ref();
        let peak_of_gpus = || sum_known(gpus().map(|gpu| gpu.metrics.max("mem_used"))).map(|bytes| bytes as i64);
        Self {
            wall_s: job.filter(|_| !summary.is_windowed).map(|job| job.wall_s).or(summary.duration_s),
            energy_j: job.map_or(summary.energy_j, |job| job.energy_j),
            mean_w: job.map_or(summary.mean_w, |job| job.mean_w),
            gpu_util: sum_known(utilisations()).map(|sum| rounded(sum / utilisations().flatten().count() as f64)),
            peak_mem_used: job.and_then(|job| job.peak_mem_used).or_else(peak_of_gpus),
            ..Self::default()
        }
    }

    fn of_phase(row: &PhaseRow) -> Self {
        Self {
            wall_s: Some(row.seconds),
            energy_j: row.energy_j,
            mean_w: row.mean_w,
            gpu_util: row.gpu_util,
            peak_mem_used: row.peak_mem_used,
            energy_each_j: row.energy_each_j,
            energy_per_item_j: row.energy_per_item_j,
            relative_error: row.energy_error_j.zip(row.energy_j).map(|(error_j, energy_j)| error_j / energy_j),
        }
    }

    fn get(&self, quantity: Quantity) -> Option<f64> {
        match quantity {
            Quantity::Wall => self.wall_s,
            Quantity::Energy => self.energy_j,
            Quantity::EnergyEach => self.energy_each_j,
            Quantity::EnergyPerItem => self.energy_per_item_j,
            Quantity::Power => self.mean_w,
            Quantity::GpuUtil => self.gpu_util,
            Quantity::PeakMemory => self.peak_mem_used.map(|bytes| bytes as f64),
        }
    }

    fn change_from(&self, baseline: &Self) -> Change {
        let difference = |quantity: Quantity| {
            let (now, before) = self.get(quantity).zip(baseline.get(quantity))?;
            let percent = if now == before { 0.0 } else { rounded(100.0 * (now - before) / before) };
            let errors = self.relative_error.zip(baseline.relative_error).filter(|_| quantity.follows_energy());
            let within_bounds = errors.map(|(own, other)| (now - before).abs() <= own * now + other * before);
            percent.is_finite().then_some((quantity, Difference { percent, within_bounds }))
        };
        Change(Quantity::ALL.into_iter().filter_map(difference).collect())
    }
}

impl Change {
    pub(crate) fn get(&self, quantity: Quantity) -> Option<Difference> {
        self.0.iter().find(|(known, _)| *known == quantity).map(|&(_, difference)| difference)
    }
}

impl Serialize for Change {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(quantity, difference)| (quantity.name(), difference)))
    }
}
