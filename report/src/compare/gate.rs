//! The conditions of `gpulse compare --fail-if`.

use std::cmp::Ordering;

use super::{Change, Comparison, Failure, Figures, Quantity, Run};
use crate::units;
use crate::words::printable;

/// A figure of a run, or of one of its phases.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// The phase's name.
    pub phase: Option<String>,
    /// What is measured.
    pub quantity: Quantity,
}

/// What a figure is held against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// A value in the figure's own unit. The baseline is held against it too.
    Absolute(f64),
    /// A change from the baseline, in percent.
    Change(f64),
}

/// Something that no run should do.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// As the user wrote it.
    pub text: String,
    /// The left side.
    pub figure: Figure,
    /// It holds if the figure compares so with the limit.
    pub ordering: Ordering,
    /// The right side.
    pub limit: Limit,
}

impl Comparison {
    /// Holds every run against a condition, and adds to `failures` and `undecided`.
    ///
    /// A run passes only if its figure is known and nothing puts that in doubt.
    pub fn check(&mut self, condition: &Condition) {
        let (limit, is_change) = match condition.limit {
            Limit::Absolute(limit) => (limit, false),
            Limit::Change(limit) => (limit, true),
        };
        for run in self.runs.iter().skip(usize::from(is_change)) {
            let reading = condition.read(run);
            let failure = |verdict: &str, reason: &str| Failure {
                run: run.name.clone(),
                condition: condition.text.clone(),
                value: reading.as_ref().map(|(value, _)| *value),
                text: printable(&format!("{} {verdict} for {}: {reason}", condition.text, run.name)).into_owned(),
            };
            let mut involved = [run].into_iter().chain(self.runs.first().filter(|_| is_change));
            match (&reading, involved.find(|run| !run.warnings.is_empty())) {
                (Some((value, text)), _) if value.total_cmp(&limit) == condition.ordering => {
                    self.failures.push(failure("holds", &format!("it is {text}")));
                }
                (None, _) => {
                    let reason = if is_change { "the change is not known" } else { "the figure is not known" };
                    self.undecided.push(failure("cannot be decided", reason));
                }
                (_, Some(run)) => {
                    self.undecided.push(failure("cannot be decided", &format!("{} has a warning", run.name)));
                }
                _ => {}
            }
        }
    }
}

impl Condition {
    /// The value of its left side for a run, and that value as text.
    fn read(&self, run: &Run) -> Option<(f64, String)> {
        let quantity = self.figure.quantity;
        let (figures, change): (Figures, Option<&Change>) = match &self.figure.phase {
            Some(name) => run.phase(name).map(|phase| (Figures::of_phase(&phase.row), phase.change.as_ref()))?,
            None => (run.figures, run.change.as_ref()),
        };
        match self.limit {
            Limit::Absolute(_) => figures.get(quantity).map(|value| (value, quantity.text(value))),
            Limit::Change(_) => change?.get(quantity).map(|difference| {
                let caveat = if difference.within_bounds == Some(true) { ", within the error bounds" } else { "" };
                (difference.percent, units::change(difference.percent) + caveat)
            }),
        }
    }
}
