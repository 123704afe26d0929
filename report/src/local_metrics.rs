//! The metrics that inputs define for themselves, numbered so that a column has one id in all the inputs that have it.

use gpulse_core::{Column, Metric, Unit};

/// Far more than any real log has, and few enough that a hostile one cannot exhaust memory.
const MAX_COLUMNS: usize = 1024;

#[derive(Debug, Default)]
pub(crate) struct LocalMetrics {
    known: Vec<(String, Unit)>,
    /// From this input's local ids to those that number `known`.
    of_input: Vec<Option<Metric>>,
}

/// Which of the local metrics it is, if it is one.
#[inline]
pub(crate) fn local_number(metric: Metric) -> Option<usize> {
    metric.id().checked_sub(const { Metric::local(0).id() }).map(usize::from)
}

impl LocalMetrics {
    pub(crate) fn declare(&mut self, column: Column<'_>) {
        let Some(number) = local_number(column.metric) else { return };
        let position = self.known.iter().position(|(name, unit)| name == column.name && *unit == column.unit);
        let position = position.unwrap_or(self.known.len());
        if position == MAX_COLUMNS {
            return;
        }
        if position == self.known.len() {
            self.known.push((column.name.to_owned(), column.unit));
        }
        self.of_input.resize(self.of_input.len().max(number + 1), None);
        self.of_input[number] = Some(Metric::local(position as u16));
    }

    pub(crate) fn end_input(&mut self) {
        self.of_input.clear();
    }

    /// The id that stands for an input's `metric` across all inputs; `None` if nothing says what it is.
    #[inline]
    pub(crate) fn resolve(&self, metric: Metric) -> Option<Metric> {
        match local_number(metric) {
            Some(number) => *self.of_input.get(number)?,
            None => metric.info().map(|_| metric),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    /// Whether a column may have been left out for want of room.
    pub(crate) fn is_full(&self) -> bool {
        self.known.len() == MAX_COLUMNS
    }

    /// The name and unit of a metric that has been [resolved](Self::resolve).
    pub(crate) fn describe(&self, metric: Metric) -> Option<(&str, Unit)> {
        let local = || self.known.get(local_number(metric)?).map(|(name, unit)| (name.as_str(), *unit));
        metric.info().map(|info| (info.short_name(), info.unit)).or_else(local)
    }
}
