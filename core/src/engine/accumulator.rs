//! One field's statistics, since the start and in the open window.

use super::window::{Window, WindowSlot};
use crate::stats::power::{PowerItem, Waking};
use crate::stats::{Counter, Gauge, Moments, Segment, Shape, Span, Step};
use crate::watch::Field;
use crate::{Meaning, Metric, Reading, Time};

/// The statistics of one field.
#[derive(Clone, Copy, Debug)]
pub struct Accumulator {
    field: Field,
    meaning: Meaning,
    shape: Shape,
    waking: Waking,
    totals: Totals,
}

const _: () = assert!(size_of::<Accumulator>() <= 120, "C programs have set aside this much for each field");

#[derive(Clone, Copy, Debug)]
enum Totals {
    Free,
    Gauge(Gauge),
    /// With the time of its latest value.
    Counter(Counter, Time),
}

impl Accumulator {
    /// What to fill new storage with.
    pub const EMPTY: Self = Self { totals: Totals::Free, ..Self::new(Field::new(0, Metric::GPU_UTIL), Meaning::Point) };

    /// For a field whose samples have this meaning.
    #[doc(hidden)]
    pub const fn new(field: Field, meaning: Meaning) -> Self {
        let totals = match meaning {
            Meaning::Counter => Totals::Counter(Counter::new(), Time::MAX),
            _ => Totals::Gauge(Gauge::new()),
        };
        Self { field, meaning, shape: Shape::of(field.metric, meaning), waking: Waking::START, totals }
    }

    /// The statistics, unless the metric is a counter.
    pub const fn gauge(&self) -> Option<&Gauge> {
        if let Totals::Gauge(gauge) = &self.totals { Some(gauge) } else { None }
    }

    /// The increase, if the metric is a counter.
    pub const fn counter(&self) -> Option<&Counter> {
        if let Totals::Counter(counter, _) = &self.totals { Some(counter) } else { None }
    }

    #[inline]
    pub(super) fn is_free(&self) -> bool {
        matches!(self.totals, Totals::Free)
    }

    #[inline]
    pub(super) fn is_of(&self, field: Field) -> bool {
        self.field == field && !self.is_free()
    }

    #[inline]
    pub(super) fn meaning(&self) -> Meaning {
        self.meaning
    }

    /// Takes the next sample.
    #[doc(hidden)]
    // On a microcontroller its locals must not lie under the writer's calls.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub fn push(&mut self, time: Time, reading: Reading, mut window: Option<&mut WindowSlot>) {
        self.settle(time, window.as_deref_mut());
        let segment = match &mut self.totals {
            Totals::Gauge(gauge) => match gauge.join(time, reading) {
                Step::Joined(line) if self.meaning == Meaning::Filtered => self.waking.hold(line),
                Step::Joined(line) => Some(self.shape.apply(line)),
                Step::Gap(_) | Step::Nothing => None,
            },
            Totals::Counter(counter, latest) if reading.is_ok() => {
                let (start, resets) = (core::mem::replace(latest, time), counter.resets());
                counter.push(reading);
                // A counter that was reset has lost what it had counted until then.
                (resets == counter.resets()).then_some(Segment { span: Span { start, end: time }, first: 0, last: 0 })
            }
            Totals::Counter(..) | Totals::Free => None,
        };
        self.add(reading.ok(), segment, window);
    }

    /// In place of [`push`](Self::push), for the power of a GPU that has several series.
    #[doc(hidden)]
    pub fn push_merged(&mut self, item: PowerItem, window: &mut WindowSlot) {
        let value = if let PowerItem::Sample(sample) = item { sample.reading.ok() } else { None };
        self.add(value, item.segment(), Some(window));
    }

    /// Counts the step that waited for the time of the `next` sample, if one did.
    #[inline]
    pub(super) fn settle(&mut self, next: Time, window: Option<&mut WindowSlot>) {
        if let Totals::Gauge(gauge) = &self.totals
            && let Some(segment) = self.waking.release(gauge.latest(), next)
        {
            self.add(None, Some(segment), window);
        }
    }

    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn add(&mut self, value: Option<i64>, segment: Option<Segment>, window: Option<&mut WindowSlot>) {
        if let (Totals::Gauge(gauge), Some(segment)) = (&mut self.totals, &segment) {
            gauge.add_segment(segment);
        }
        let Some(WindowSlot { moments, .. }) = window else { return };
        if let Some(value) = value {
            moments.add_value(value);
        }
        if let Some(segment) = &segment {
            moments.add_part(segment);
        }
    }

    /// Gives the window that has been open for `span`, and opens the next.
    #[doc(hidden)]
    pub fn close_window(&self, window: &mut WindowSlot, span: Span) -> Window {
        let moments = core::mem::replace(&mut window.moments, Moments::EMPTY);
        let covered_us = moments.over_time().covered_us();
        let mut since_last_close = |total: i64| total.wrapping_sub(core::mem::replace(&mut window.closed_total, total));
        // The integral of a level of many gigabytes can pass 64 bits within some years.
        let integral =
            self.gauge().and_then(Gauge::integral).map(|total| total as i64).filter(|&total| total < i64::MAX);
        let integral = integral.filter(|_| covered_us > 0).map(&mut since_last_close);
        let increase = self.counter().and_then(Counter::increase).map(&mut since_last_close);
        let levels = if self.gauge().is_some() { &moments } else { &Moments::EMPTY };
        Window {
            field: self.field,
            start: span.start,
            end: span.end,
            count: moments.count(),
            covered_us,
            min: levels.min(),
            mean: levels.mean(),
            max: levels.max(),
            integral,
            increase: increase.filter(|&increase| covered_us > 0 || increase > 0),
        }
    }
}
