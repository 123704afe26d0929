//! Which metric each column of a header supplies.

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Metric, Unit};

use crate::line::{Field, Heading};
use crate::log::Limit;
use crate::log::row::push_name;

/// A column that the metric table has no row for. Its metric is [`Metric::local`] of its place among them.
#[derive(Debug)]
pub(in crate::log) struct Local {
    pub(in crate::log) name: String,
    pub(in crate::log) unit: Unit,
    /// The unit that stood beside its name, and whether it is a process's. Columns that differ in these are not one.
    key: (Unit, bool),
}

/// The fields of a header, where no two supply the same thing. A column that loses its metric keeps its own name.
pub(super) fn distinct_fields(headings: &[Heading<'_>]) -> Vec<Field> {
    let best_for = |wanted: Metric| {
        let ranks = headings.iter().enumerate().filter_map(|(place, heading)| match heading.field {
            Field::Metric { metric, rank, .. } if metric == wanted => Some((rank, place)),
            _ => None,
        });
        ranks.min().map(|(_, place)| place)
    };
    let has_mask = best_for(Metric::THROTTLE_REASONS).is_some();
    let field = |(place, heading): (usize, &Heading<'_>)| match heading.field {
        Field::Metric { metric, .. } if best_for(metric) == Some(place) => heading.field,
        _ if headings[..place].iter().any(|earlier| earlier.name == heading.name) => Field::Label,
        Field::Metric { .. } => Field::Other,
        Field::ThrottleReason(_) if has_mask => Field::Label,
        field @ (Field::Time | Field::Other) => field,
        field if headings[..place].iter().any(|earlier| earlier.field == field) => Field::Label,
        field => field,
    };
    headings.iter().enumerate().map(field).collect()
}

pub(super) fn local_metric(
    name: &str,
    unit: Unit,
    is_of_process: bool,
    locals: &mut Vec<Local>,
) -> Result<Metric, Limit> {
    let mut own_name = String::new();
    push_name(&mut own_name, name);
    let is_same = |local: &Local| local.name == own_name && local.key == (unit, is_of_process);
    let place = locals.iter().position(is_same).unwrap_or_else(|| {
        locals.push(Local { name: own_name.clone(), unit, key: (unit, is_of_process) });
        locals.len() - 1
    });
    Limit::Columns.check(locals.len())?;
    Ok(Metric::local(place as u16))
}

/// The inverse of [`Metric::local`].
#[inline]
pub(in crate::log) fn local_place(metric: Metric) -> Option<usize> {
    metric.id().checked_sub(Metric::local(0).id()).map(usize::from)
}
