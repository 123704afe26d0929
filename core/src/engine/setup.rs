//! An engine's settings.

use crate::watch::Field;
use crate::{Column, Gpu, Metric, Origin, Time, Unit};

/// An engine's settings. Start from [`new`](Self::new).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The present.
    pub start: Time,
    /// What to add to the clock's microseconds to get Unix time.
    pub unix_offset_us: i64,
    /// The most by which a [pushed](super::Engine::push) sample is late; up to
    /// [`Watermark::MAX_LAG_US`](crate::Watermark::MAX_LAG_US).
    pub late_us: i64,
    /// How the recording describes itself.
    pub origin: Origin<'a>,
    /// The names of the phases. A phase is known by its index here.
    pub phases: &'a [&'a str],
    /// The name and the unit of each metric of your own. The `n`th is [`Metric::local(n)`](Metric::local).
    pub metrics: &'a [(&'a str, Unit)],
}

impl<'a> Setup<'a> {
    /// No phases, nothing late, and a clock that counts from 1970.
    pub const fn new(start: Time) -> Self {
        Self { start, unix_offset_us: 0, late_us: 0, origin: Origin::new("engine"), phases: &[], metrics: &[] }
    }

    /// The time before which all samples have come, when it is `now`.
    pub(super) fn complete_at(&self, now: Time) -> Time {
        now.plus(self.late_us.saturating_neg())
    }

    /// The most text that one of its records holds.
    pub(super) fn text_len(&self) -> usize {
        let Origin { source, driver, host, job_id, .. } = self.origin;
        let names = self.phases.iter().chain(self.metrics.iter().map(|(name, _)| name));
        names.map(|name| name.len()).fold(source.len() + driver.len() + host.len() + job_id.len(), usize::max)
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column<'a>> + use<'a> {
        (0..u16::MAX).zip(self.metrics).map(|(index, &(name, unit))| Column::new(Metric::local(index), name, unit))
    }

    pub(super) fn is_own(&self, metric: Metric) -> bool {
        metric.is_local() && usize::from(metric.id() - Metric::local(0).id()) < self.metrics.len()
    }

    /// Whether an engine can keep statistics of it.
    pub(super) fn has_field(&self, field: Field) -> bool {
        field.is_watchable() || self.is_own(field.metric)
    }
}

/// The text that a GPU's declaration holds.
pub(super) fn text_len(gpu: &Gpu<'_>) -> usize {
    gpu.name.len() + gpu.uuid.len() + gpu.bus_id.len()
}
