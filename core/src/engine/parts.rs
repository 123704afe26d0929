//! What an engine is made from, and how it refuses.

use crate::phase::{MarkError, Meter, Sensor, Slots};
use crate::stats::{Counter, Gauge};
use crate::watch::{Cell, Field, Slot, WatchError};
use crate::{Gpu, Meaning, Metric, MetricSet, Origin, Reading, Series, Time};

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
}

impl Setup<'_> {
    /// No phases, nothing late, and a clock that counts from 1970.
    pub const fn new(start: Time) -> Self {
        Self { start, unix_offset_us: 0, late_us: 0, origin: Origin::new("engine"), phases: &[] }
    }

    pub(super) fn text_len(&self) -> usize {
        let Origin { source, driver, host, job_id, .. } = self.origin;
        source.len() + driver.len() + host.len() + job_id.len()
    }
}

/// The memory that an engine works in. The lengths of its parts are the engine's capacities.
#[derive(Debug)]
pub struct Memory<'a> {
    /// One for each GPU.
    pub devices: &'a mut [Device<'a>],
    /// One for each field that is ever watched or pushed.
    pub accumulators: &'a mut [Accumulator],
    /// One for each watch.
    pub watches: &'a mut [Slot],
    /// The depths of all watched fields, added up.
    pub history: &'a mut [Cell],
    /// The largest frame: at least 96 bytes more than the longest name, or than a GPU's name and UUID together.
    pub frame: &'a mut [u8],
}

/// One GPU, and the meter of its phases' energy.
#[derive(Debug)]
pub struct Device<'a> {
    pub(super) gpu: Gpu<'a>,
    power: Meaning,
    pub(super) meter: Meter<Slots<'a>>,
}

impl<'a> Device<'a> {
    /// A GPU whose power samples mean `power`. With the model's name, that decides how phases are told apart.
    #[inline(never)] // So that its temporaries leave the stack when it returns.
    pub fn new(gpu: Gpu<'a>, power: Meaning, slots: Slots<'a>) -> Self {
        Self { gpu, power, meter: Meter::new(Sensor::of(gpu.name, power), slots) }
    }

    pub(super) fn text_len(&self) -> usize {
        self.gpu.name.len() + self.gpu.uuid.len() + self.gpu.bus_id.len()
    }

    pub(super) fn name_capacity(&mut self) -> usize {
        self.meter.storage_mut().names.len()
    }

    /// `None` if the metric is not one of a whole GPU.
    pub(super) fn series(&self, field: Field) -> Option<Series> {
        let meaning = match field.metric {
            Metric::POWER => self.power,
            metric if MetricSet::COUNTERS.contains(metric) => Meaning::Counter,
            _ => Meaning::Point,
        };
        field.is_watchable().then(|| Series::new(field.gpu, field.metric, meaning))
    }
}

/// The statistics of one field.
#[derive(Clone, Copy, Debug)]
pub struct Accumulator {
    field: Field,
    meaning: Meaning,
    totals: Totals,
}

#[derive(Clone, Copy, Debug)]
enum Totals {
    Free,
    Gauge(Gauge),
    Counter(Counter),
}

impl Accumulator {
    /// What to fill new storage with.
    pub const EMPTY: Self =
        Self { field: Field::new(0, Metric::GPU_UTIL), meaning: Meaning::Point, totals: Totals::Free };

    /// The statistics, unless the metric is a counter.
    pub const fn gauge(&self) -> Option<&Gauge> {
        if let Totals::Gauge(gauge) = &self.totals { Some(gauge) } else { None }
    }

    /// The increase, if the metric is a counter.
    pub const fn counter(&self) -> Option<&Counter> {
        if let Totals::Counter(counter) = &self.totals { Some(counter) } else { None }
    }

    #[inline]
    pub(super) fn is_free(&self) -> bool {
        matches!(self.totals, Totals::Free)
    }

    #[inline]
    pub(super) fn is_of(&self, field: Field) -> bool {
        self.field == field && !self.is_free()
    }

    /// Gives it to a series, if it is free.
    pub(super) fn assign(&mut self, Series { gpu, metric, meaning, .. }: Series) {
        if self.is_free() {
            let is_counter = meaning == Meaning::Counter;
            let totals = if is_counter { Totals::Counter(Counter::new()) } else { Totals::Gauge(Gauge::new()) };
            *self = Self { field: Field::new(gpu, metric), meaning, totals };
        }
    }

    #[inline]
    pub(super) fn push(&mut self, time: Time, reading: Reading) -> Series {
        match &mut self.totals {
            Totals::Gauge(gauge) => gauge.push(time, reading),
            Totals::Counter(counter) => _ = counter.push(reading),
            Totals::Free => {}
        }
        Series::new(self.field.gpu, self.field.metric, self.meaning)
    }
}

/// Why an engine refused a call. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// A watch could not be begun or ended, or a metric is not one of a whole GPU.
    #[error(transparent)]
    Watch(#[from] WatchError),
    /// A part of the [`Memory`] is too small.
    #[error("the engine's memory has no room for this")]
    NoRoom,
    /// No [`Device`] has that index.
    #[error("no such GPU")]
    NoSuchGpu,
    /// The phase has no name, or is not open.
    #[error("no such phase")]
    NoSuchPhase,
    /// The engine has been finished.
    #[error("the engine has been finished")]
    Finished,
}

impl From<MarkError> for EngineError {
    fn from(error: MarkError) -> Self {
        match error {
            MarkError::NoRoom => Self::NoRoom,
            MarkError::NotOpen => Self::NoSuchPhase,
            MarkError::Finished => Self::Finished,
        }
    }
}
