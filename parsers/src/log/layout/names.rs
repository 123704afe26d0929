//! Which metric each column of a header supplies.

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Metric, Unit};

use crate::line::{Field, Heading};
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

/// The fields of a header, where no two supply the same thing. A column that loses its metric keeps its own name.
pub(super) fn distinct_fields(headings: &[Heading<'_>]) -> Vec<Field> {
    let best_for = |wanted: Metric| {
        let ranks = headings.iter().enumerate().filter_map(|(index, heading)| match heading.field {
            Field::Metric { metric, rank, .. } if metric == wanted => Some((rank, index)),
            _ => None,
        });
        ranks.min().map(|(_, index)| index)
    };
    let has_mask = best_for(Metric::THROTTLE_REASONS).is_some();
    let field = |(index, heading): (usize, &Heading<'_>)| match heading.field {
        Field::Metric { metric, .. } if best_for(metric) == Some(index) => heading.field,
        _ if headings[..index].iter().any(|earlier| earlier.name == heading.name) => Field::Label,
        Field::Metric { .. } => Field::Other,
        Field::ThrottleReason(_) if has_mask => Field::Label,
        field @ (Field::Time | Field::Other) => field,
        field if headings[..index].iter().any(|earlier| earlier.field == field) => Field::Label,
        field => field,
    };
    headings.iter().enumerate().map(field).collect()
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
