//! What each column under a header supplies.

use gpulse_core::{Absence, Meaning, Metric, Observation, Reading, Unit};

use crate::line::{Dialect, Field, Heading, Measure, Number};

/// The columns under one header.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Columns<'c> {
    pub(crate) dialect: Dialect,
    pub(crate) all: &'c [Column],
    /// A row needs no cells for the nameless columns that a spreadsheet leaves after these.
    pub(crate) named: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Column {
    /// Anything but readings.
    Field(Field),
    Readings(Readings),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Readings {
    pub(crate) metric: Metric,
    pub(crate) meaning: Meaning,
    /// That of cells with no unit of their own.
    pub(crate) measure: Measure,
}

impl Column {
    /// The column under a heading whose [distinct field](distinct_fields) is `field`.
    ///
    /// If the metric table has no row for it, `local` gives it a metric, and may change its measure.
    pub(crate) fn new<E>(
        heading: &Heading<'_>,
        field: Field,
        local: impl FnOnce(Measure) -> Result<(Metric, Measure), E>,
    ) -> Result<Self, E> {
        let measure = heading.measure.unwrap_or(Measure::of(Unit::Number));
        Ok(match field {
            Field::Metric { metric, meaning, .. } => Self::Readings(Readings { metric, meaning, measure }),
            Field::Other => {
                let (metric, measure) = local(measure)?;
                Self::Readings(Readings { metric, meaning: Meaning::Point, measure })
            }
            field => Self::Field(field),
        })
    }
}

impl Readings {
    /// A number that has the unit `own` after it, or none. `None` if that is not a unit of this column.
    #[inline]
    pub(crate) fn convert(&self, number: Number, own: Option<Measure>) -> Option<Reading> {
        let measure = match own {
            Some(own) if own.unit() == self.measure.unit() => own,
            Some(_) if !self.metric.is_local() => return None,
            _ => self.measure,
        };
        Some(measure.steps(number).ok_or(Absence::Failed))
    }

    #[inline]
    pub(crate) fn observation(&self, reading: Reading) -> Observation {
        Observation::new(self.metric, self.meaning, reading)
    }
}

/// The fields of a header, where no two supply the same thing. A column that loses its metric keeps its own name.
pub(crate) fn distinct_fields(headings: &[Heading<'_>]) -> impl Iterator<Item = Field> {
    let best_for = move |wanted: Metric| {
        let ranks = headings.iter().enumerate().filter_map(|(index, heading)| match heading.field {
            Field::Metric { metric, rank, .. } if metric == wanted => Some((rank, index)),
            _ => None,
        });
        ranks.min().map(|(_, index)| index)
    };
    let has_mask = best_for(Metric::THROTTLE_REASONS).is_some();
    headings.iter().enumerate().map(move |(index, heading)| match heading.field {
        Field::Metric { metric, .. } if best_for(metric) == Some(index) => heading.field,
        _ if headings[..index].iter().any(|earlier| earlier.name == heading.name) => Field::Label,
        Field::Metric { .. } => Field::Other,
        Field::ThrottleReason(_) if has_mask => Field::Label,
        field @ (Field::Time | Field::Other) => field,
        field if headings[..index].iter().any(|earlier| earlier.field == field) => Field::Label,
        field => field,
    })
}
