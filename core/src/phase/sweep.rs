//! Moves through time one interval after another, and chooses how each is charged.

use super::books::{Books, Price, Pricing};
use super::estimate::Trace;
use super::fit::{self, Fit};
use super::marks::Queue;
use super::model::{Kernel, MARGIN_US, USUAL};
use super::readings::{Interval, LONG_US, Readings};
use super::{Observer, Sensor, Slots, float_us, saturate};
use crate::stats::Span;
use crate::{MILLISECOND, Reading, Time};

/// The fit is settled after this many intervals or marks, which keeps its sums precise and lets power drift.
const FIT_INTERVALS: u32 = 4096;
const FIT_MARKS: u32 = 1 << 17;
/// The first and last samples stand for at least this much time beyond them.
const OVERHANG_US: i64 = 100 * MILLISECOND;
/// The blur of a mark between two long stretches: the doubt about the sensor's delay.
const SHARP_BLUR_US: u32 = 600;

/// All of a meter's state that is not in its storage.
#[derive(Debug)]
pub(super) struct Sweep {
    pub(super) trace: Trace,
    pub(super) books: Books,
    pub(super) clock_offset_us: Option<f32>,
    queue: Queue,
    readings: Readings,
    fit: Fit,
    /// How many intervals have been charged since the fit was last settled.
    recent_intervals: u32,
}

/// What a sweep works on.
pub(super) struct Parts<'a> {
    pub(super) slots: Slots<'a>,
    pub(super) observer: &'a mut dyn Observer,
}

impl Sweep {
    pub(super) fn new(sensor: Sensor) -> Self {
        Self {
            trace: Trace::new(sensor),
            books: Books::default(),
            clock_offset_us: None,
            queue: Queue::new(),
            readings: Readings::new(),
            fit: Fit::default(),
            recent_intervals: 0,
        }
    }

    pub(super) fn mark(&mut self, time: Time, name: u16, opens: bool, parts: &mut Parts<'_>) {
        if self.queue.is_full(parts.slots.marks) {
            self.make_room(parts);
        }
        // The last instant stands for a stretch that has not ended, so no mark may have it.
        let time = time.min(Time::MAX.plus(-1)).max(self.books.cursor.unwrap_or(Time::MIN));
        self.queue.push(parts.slots.marks, time, name, opens);
    }

    pub(super) fn power(&mut self, time: Time, reading: Reading, parts: &mut Parts<'_>) {
        self.readings.push(time.min(Time::MAX.plus(-1)), reading, self.trace.sensor);
        if reading.is_ok() {
            self.trace.see(self.readings.newest().watts);
        }
        if self.readings.is_due() {
            self.step(parts);
        }
    }

    pub(super) fn finish(&mut self, parts: &mut Parts<'_>) {
        while self.step(parts) {}
        let (newest, end) = (self.readings.newest().time, self.queue.newest(parts.slots.marks));
        self.start(Time::MAX, &parts.slots);
        self.hold(end.min(newest.plus(self.overhang_us())), self.readings.held(newest), parts);
        self.hold(end, None, parts);
        self.settle(parts);
        self.books.close(parts.slots.names);
    }

    /// Frees a slot for a mark, at the least cost: first the fit's look back, then its look ahead, then the wait.
    fn make_room(&mut self, parts: &mut Parts<'_>) {
        loop {
            self.queue.forget(parts.slots.marks, Time::MAX);
            let Some(oldest) = self.queue.next(parts.slots.marks).filter(|_| self.queue.is_full(parts.slots.marks))
            else {
                return;
            };
            if !self.step(parts) {
                self.start(oldest.time(), &parts.slots);
                self.hold(oldest.time(), self.readings.held(oldest.time()), parts);
                self.settle_if_due(parts);
            }
        }
    }

    /// Charges the oldest interval that waits, if one does.
    fn step(&mut self, parts: &mut Parts<'_>) -> bool {
        let has_charged = self.charge_oldest(parts);
        self.settle_if_due(parts);
        has_charged
    }

    // Settling takes much stack, and these locals must not lie under it.
    #[cfg_attr(target_os = "none", inline(never))]
    fn charge_oldest(&mut self, parts: &mut Parts<'_>) -> bool {
        let Some(interval) = self.readings.current() else { return false };
        self.start(interval.last.time, &parts.slots);
        let is_whole = self.books.cursor == Some(interval.first.time);
        if interval.first.time == Time::MIN {
            self.hold(interval.last.time.plus(-self.overhang_us()), None, parts);
            self.hold(interval.last.time, Some((interval.last.time, interval.last.watts)), parts);
        } else if !interval.last.joined {
            self.hold(interval.last.time, None, parts);
        } else if self.trace.sensor.is_measured() && interval.is_sharp() && is_whole {
            self.resolve(&interval, parts);
        } else {
            self.integrate(&interval, parts);
        }
        self.queue.forget(parts.slots.marks, interval.first.time.plus(-MARGIN_US));
        self.readings.advance();
        self.recent_intervals += 1;
        true
    }

    /// Charges an interval of a measured sensor.
    fn resolve(&mut self, interval: &Interval, parts: &mut Parts<'_>) {
        self.trace.add_unfiltered(interval);
        let (level_w, stretch) = (interval.level_w(), self.queue.current(parts.slots.marks).span);
        // Nearly all intervals lie deep inside a long stretch, and tell the fit nothing.
        let around = Span { start: interval.first.time.plus(-LONG_US), end: interval.last.time.plus(MARGIN_US) };
        if stretch.overlap(around) == around {
            return self.charge_at(interval.last.time, Price { watts: Some(level_w), ..Price::default() }, parts);
        }
        let exact = self.readings.exact();
        let span = exact.unwrap_or(*interval).span();
        let span = Span { start: span.start.plus(-MARGIN_US), end: span.end.plus(MARGIN_US) };
        let is_quiet = stretch.overlap(span) == span && self.readings.level_w(stretch).is_some();
        if self.admit(span, parts) {
            if let Some(exact) = exact.filter(|_| !is_quiet && self.queue.reaches(span.start)) {
                self.fit.add(&exact, &self.queue, &self.readings, &mut parts.slots);
            }
            self.split(interval, parts);
        } else {
            let price = Price { watts: Some(level_w), blur_us: self.blur_us(interval), ..Price::default() };
            self.charge_at(interval.last.time, price, parts);
        }
    }

    fn admit(&mut self, span: Span, parts: &mut Parts<'_>) -> bool {
        self.fit.admit(span, &self.queue, &self.readings, &mut parts.slots) || {
            self.settle(parts);
            self.fit.admit(span, &self.queue, &self.readings, &mut parts.slots)
        }
    }

    /// Charges the long stretches in an interval at their own levels, and leaves the short ones to the fit.
    fn split(&mut self, interval: &Interval, parts: &mut Parts<'_>) {
        let (kernel, readings, mean_w) = (Kernel::new(&USUAL, interval), &self.readings, interval.level_w());
        let is_exact = interval.first.punctual && interval.last.punctual;
        let (mut residual_w, mut known) = (0.0, 0.0);
        for stretch in self.queue.stretches(parts.slots.marks, kernel.reach()) {
            if let Some(level_w) = readings.level_w(stretch.span) {
                let share = kernel.share(stretch.span);
                (residual_w, known) = (residual_w + share * (mean_w - level_w), known + share);
            }
        }
        // With no short stretch to speak of, what the levels leave over is the long ones' own.
        let residual_w = if is_exact && known > 0.98 { residual_w } else { 0.0 };
        let unexplained_j = residual_w * float_us(interval.duration_us()) * 1e-6;
        let pricing: Pricing<'_> = &|stretch, part, sets| {
            let weight = if is_exact { kernel.share(part) } else { 0.0 };
            match readings.level_w(stretch.span) {
                Some(level_w) => {
                    let watts = Some((level_w + residual_w).max(0.25 * level_w));
                    Price { watts, set: None, weight, blur_us: SHARP_BLUR_US, unexplained_j }
                }
                None => Price { watts: Some(mean_w), set: fit::find(sets, stretch.key), weight, ..Price::default() },
            }
        };
        let queue = (&mut self.queue, self.fit.sets);
        self.books.charge(interval.last.time, queue, &mut parts.slots, pricing, parts.observer);
    }

    /// Charges an interval along the straight line between its samples.
    #[cfg_attr(target_os = "none", inline(never))]
    fn integrate(&mut self, interval: &Interval, parts: &mut Parts<'_>) {
        let blur_us = self.blur_us(interval);
        let felt = Span { start: interval.first.time.plus(-self.trace.sensor.response_us()), ..interval.span() };
        if self.queue.current(parts.slots.marks).span.overlap(felt) == felt {
            self.trace.see_swing(interval);
        }
        let pricing: Pricing<'_> =
            &|_, part, _| Price { watts: Some(interval.line_w(part)), blur_us, ..Price::default() };
        self.charge_as_is(interval.last.time, pricing, parts);
    }

    /// Charges the time up to `until`, which no two samples enclose, at the power of one sample or at none.
    fn hold(&mut self, until: Time, sample: Option<(Time, f32)>, parts: &mut Parts<'_>) {
        let response_us = self.trace.sensor.response_us();
        let pricing: Pricing<'_> = &|_, part, _| {
            let Some((time, watts)) = sample else { return Price::default() };
            // Half of a blur counts, and all the time since the sample is in doubt.
            let blur_us = saturate(2 * part.end.since(time).max(time.since(part.start)) + response_us);
            Price { watts: Some(watts), blur_us, ..Price::default() }
        };
        self.charge_as_is(until, pricing, parts);
    }

    /// Charges time at prices that are all there is to know of its energy.
    fn charge_as_is(&mut self, until: Time, pricing: Pricing<'_>, parts: &mut Parts<'_>) {
        let before_j = self.books.totals.energy_j;
        self.books.charge(until, (&mut self.queue, self.fit.sets), &mut parts.slots, pricing, parts.observer);
        self.trace.energy_j += self.books.totals.energy_j - before_j;
    }

    fn charge_at(&mut self, until: Time, price: Price, parts: &mut Parts<'_>) {
        self.books.charge(until, (&mut self.queue, self.fit.sets), &mut parts.slots, &|_, _, _| price, parts.observer);
    }

    /// Starts the books at the first mark or at `sample`, whichever is earlier.
    fn start(&mut self, sample: Time, slots: &Slots<'_>) {
        let first = self.queue.next(slots.marks).map_or(sample, |mark| mark.time().min(sample));
        if first < Time::MAX {
            self.books.start(first);
        }
    }

    fn settle_if_due(&mut self, parts: &mut Parts<'_>) {
        if self.recent_intervals >= FIT_INTERVALS || self.books.recent_marks >= FIT_MARKS {
            self.settle(parts);
        }
    }

    fn settle(&mut self, parts: &mut Parts<'_>) {
        let offset_us = self.fit.settle(&mut parts.slots, &mut self.books, self.trace.ceiling_w(), parts.observer);
        self.clock_offset_us = offset_us.or(self.clock_offset_us);
        (self.recent_intervals, self.books.recent_marks) = (0, 0);
    }

    fn blur_us(&self, interval: &Interval) -> u32 {
        saturate(self.trace.sensor.response_us() + interval.duration_us())
    }

    fn overhang_us(&self) -> i64 {
        self.readings.spacing_us().max(OVERHANG_US)
    }
}
