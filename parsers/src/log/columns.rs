//! What is known of a log's columns: how each was understood, and metrics for those that the metric table lacks.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Metric, Unit};

use super::outcome::{ColumnNote, Limit};
use super::row::push_name;

/// A column that the metric table has no row for. Its metric is [`Metric::local`] of its index among them.
#[derive(Debug)]
pub(super) struct LocalColumn {
    pub(super) name: String,
    pub(super) unit: Unit,
    /// The unit that stood beside its name, and whether it is a process's. Columns that differ in these are not one.
    key: (Unit, bool),
}

#[derive(Debug, Default)]
pub(super) struct ColumnRegistry {
    pub(super) locals: Vec<LocalColumn>,
    /// The positions in `locals` of each name.
    positions: BTreeMap<String, Vec<usize>>,
    pub(super) notes: Vec<ColumnNote>,
    /// The GPUs that each name in `notes` has been noted for.
    noted: BTreeMap<String, Vec<Option<u16>>>,
}

impl ColumnRegistry {
    pub(super) fn local_metric(&mut self, name: &str, unit: Unit, is_of_process: bool) -> Result<Metric, Limit> {
        let (name, key) = (printable(name), (unit, is_of_process));
        let known = self.positions.get(&name).into_iter().flatten().find(|&&index| self.locals[index].key == key);
        let index = known.copied().unwrap_or(self.locals.len());
        if index == self.locals.len() {
            Limit::Columns.check(index + 1)?;
            self.positions.entry(name.clone()).or_default().push(index);
            self.locals.push(LocalColumn { name, unit, key });
        }
        Ok(Metric::local(index as u16))
    }

    /// Keeps the first note on each column. `describe` fills in one that has only its name and GPU.
    pub(super) fn note(&mut self, name: &str, gpu: Option<u16>, describe: impl FnOnce(&mut ColumnNote)) {
        let is_noted = self.noted.get(name).is_some_and(|gpus| gpus.contains(&gpu));
        if name.is_empty() || is_noted || self.notes.len() == Limit::Columns.most() {
            return;
        }
        self.noted.entry(name.into()).or_default().push(gpu);
        let mut note = ColumnNote { name: printable(name), read_as: None, unit: None, is_unit_assumed: false, gpu };
        describe(&mut note);
        self.notes.push(note);
    }
}

pub(super) fn printable(name: &str) -> String {
    let mut text = String::new();
    push_name(&mut text, name);
    text
}

/// The inverse of [`Metric::local`].
#[inline]
pub(super) fn local_index(metric: Metric) -> Option<usize> {
    metric.id().checked_sub(Metric::local(0).id()).map(usize::from)
}
