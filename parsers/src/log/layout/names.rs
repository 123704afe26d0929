//! Metrics for the columns that the metric table has no row for.

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Metric, Unit};

use crate::log::outcome::Limit;
use crate::log::row::push_name;

/// A column that the metric table has no row for. Its metric is [`Metric::local`] of its index among them.
#[derive(Debug)]
pub(in crate::log) struct LocalColumn {
    pub(in crate::log) name: String,
    pub(in crate::log) unit: Unit,
    /// The unit that stood beside its name, and whether it is a process's. Columns that differ in these are not one.
    key: (Unit, bool),
}

pub(super) fn local_metric(
    name: &str,
    unit: Unit,
    is_of_process: bool,
    locals: &mut Vec<LocalColumn>,
) -> Result<Metric, Limit> {
    let mut own_name = String::new();
    push_name(&mut own_name, name);
    let is_same = |local: &LocalColumn| local.name == own_name && local.key == (unit, is_of_process);
    let index = locals.iter().position(is_same).unwrap_or_else(|| {
        locals.push(LocalColumn { name: own_name.clone(), unit, key: (unit, is_of_process) });
        locals.len() - 1
    });
    Limit::Columns.check(locals.len())?;
    Ok(Metric::local(index as u16))
}

/// The inverse of [`Metric::local`].
#[inline]
pub(in crate::log) fn local_index(metric: Metric) -> Option<usize> {
    metric.id().checked_sub(Metric::local(0).id()).map(usize::from)
}
