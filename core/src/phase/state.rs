//! Moves through time one interval after another, and chooses how each is charged.

use super::estimate::PowerSeries;
use super::fit::Fit;
use super::marks::MarkQueue;
use super::math::{float_us, saturate};
use super::model::{Kernel, USUAL};
use super::observer::Observer;
use super::readings::{Interval, LONG_US, MARGIN_US, Readings};
use super::sensor::Sensor;
use super::set;
use super::storage::Slots;
use super::totals::{Level, LevelFn, Totals};
use crate::stats::Span;
use crate::{MILLISECOND, Reading, Time};

/// The fit is solved after this many intervals or marks, which keeps its sums precise and lets power drift.
const FIT_INTERVALS: u32 = 4096;
const FIT_MARKS: u32 = 1 << 17;
/// The first and last samples stand for at least this much time beyond them.
const OVERHANG_US: i64 = 100 * MILLISECOND;
/// The blur of a mark between two long stretches: the uncertainty of the sensor's delay.
const SHARP_BLUR_US: u32 = 600;

/// All of a meter's state that is not in its storage.
#[derive(Debug)]
pub(super) struct MeterState {
    pub(super) series: PowerSeries,
    pub(super) totals: Totals,
    pub(super) clock_offset_us: Option<f32>,
    queue: MarkQueue,
    readings: Readings,
    fit: Fit,
    /// How many intervals have been charged since the fit was last solved.
    recent_intervals: u32,
}

/// What a meter borrows for one call.
pub(super) struct Workspace<'a> {
    pub(super) slots: Slots<'a>,
    pub(super) observer: &'a mut dyn Observer,
}

impl MeterState {
    pub(super) const fn new(sensor: Sensor) -> Self {
        Self {
            series: PowerSeries::new(sensor),
            totals: Totals::EMPTY,
            clock_offset_us: None,
            queue: MarkQueue::new(),
            readings: Readings::new(),
            fit: Fit::EMPTY,
            recent_intervals: 0,
        }
    }

    pub(super) fn mark(&mut self, time: Time, name: u16, opens: bool, work: &mut Workspace<'_>) {
        if self.queue.is_full(work.slots.marks) {
            self.make_room(work);
        }
        // The last instant stands for a stretch that has not ended, so no mark may have it.
        let time = time.min(Time::MAX.plus(-1)).max(self.totals.cursor.unwrap_or(Time::MIN));
        self.queue.push(work.slots.marks, time, name, opens);
    }

    pub(super) fn power(&mut self, time: Time, reading: Reading, work: &mut Workspace<'_>) {
        self.readings.push(time.min(Time::MAX.plus(-1)), reading, self.series.sensor);
        if reading.is_ok() {
            self.series.add_sample(self.readings.newest().watts);
        }
        if self.readings.is_due() {
            self.step(work);
        }
    }

    pub(super) fn finish(&mut self, work: &mut Workspace<'_>) {
        while self.step(work) {}
        let (newest, end) = (self.readings.newest().time, self.queue.newest(work.slots.marks));
        self.start(Time::MAX, &work.slots);
        self.hold(end.min(newest.plus(self.overhang_us())), self.readings.held(newest), work);
        self.hold(end, None, work);
        self.solve(work);
    }

    /// Frees a slot for a mark, at the least cost: first the fit's look back, then its look ahead, then the wait.
    fn make_room(&mut self, work: &mut Workspace<'_>) {
        loop {
            self.queue.forget(work.slots.marks, Time::MAX);
            let Some(oldest) = self.queue.next(work.slots.marks).filter(|_| self.queue.is_full(work.slots.marks))
            else {
                return;
            };
            if !self.step(work) {
                self.start(oldest.time(), &work.slots);
                self.hold(oldest.time(), self.readings.held(oldest.time()), work);
                self.solve_if_due(work);
            }
        }
    }

    /// Charges the oldest interval that waits, if one does.
    fn step(&mut self, work: &mut Workspace<'_>) -> bool {
        let has_charged = self.charge_oldest(work);
        self.solve_if_due(work);
        has_charged
    }

    // Solving takes much stack, and these locals must not lie under it.
    #[cfg_attr(target_os = "none", inline(never))]
    fn charge_oldest(&mut self, work: &mut Workspace<'_>) -> bool {
        let Some(interval) = self.readings.current() else { return false };
        self.start(interval.last.time, &work.slots);
        let is_whole = self.totals.cursor == Some(interval.first.time);
        if interval.first.time == Time::MIN {
            self.hold(interval.last.time.plus(-self.overhang_us()), None, work);
            self.hold(interval.last.time, Some((interval.last.time, interval.last.watts)), work);
        } else if !interval.last.joined {
            self.hold(interval.last.time, None, work);
        } else if self.series.sensor.is_measured() && interval.is_sharp() && is_whole {
            self.resolve(&interval, work);
        } else {
            self.integrate(&interval, work);
        }
        self.queue.forget(work.slots.marks, interval.first.time.plus(-MARGIN_US));
        self.readings.advance();
        self.recent_intervals += 1;
        true
    }

    /// Charges an interval of a measured sensor.
    fn resolve(&mut self, interval: &Interval, work: &mut Workspace<'_>) {
        self.series.add_unfiltered(interval);
        let (level_w, stretch) = (interval.level_w(), self.queue.current(work.slots.marks).span);
        // Nearly all intervals lie deep inside a long stretch, and tell the fit nothing.
        let around = Span { start: interval.first.time.plus(-LONG_US), end: interval.last.time.plus(MARGIN_US) };
        if stretch.overlap(around) == around {
            return self.charge_at(interval.last.time, Level { watts: Some(level_w), ..Level::default() }, work);
        }
        let exact = self.readings.exact();
        let span = exact.unwrap_or(*interval).span();
        let span = Span { start: span.start.plus(-MARGIN_US), end: span.end.plus(MARGIN_US) };
        let is_quiet = stretch.overlap(span) == span && self.readings.level_w(stretch).is_some();
        if self.admit(span, work) {
            if let Some(exact) = exact.filter(|_| !is_quiet && self.queue.reaches(span.start)) {
                self.fit.add(&exact, &self.queue, &self.readings, &mut work.slots);
            }
            self.split(interval, work);
        } else {
            let level = Level { watts: Some(level_w), blur_us: self.blur_us(interval), ..Level::default() };
            self.charge_at(interval.last.time, level, work);
        }
    }

    fn admit(&mut self, span: Span, work: &mut Workspace<'_>) -> bool {
        self.fit.admit(span, &self.queue, &self.readings, &mut work.slots) || {
            self.solve(work);
            self.fit.admit(span, &self.queue, &self.readings, &mut work.slots)
        }
    }

    /// Charges the long stretches in an interval at their own levels, and leaves the short ones to the fit.
    fn split(&mut self, interval: &Interval, work: &mut Workspace<'_>) {
        let (kernel, readings, mean_w) = (Kernel::new(&USUAL, interval), &self.readings, interval.level_w());
        let is_exact = interval.first.on_time && interval.last.on_time;
        let (mut residual_w, mut known) = (0.0, 0.0);
        for stretch in self.queue.stretches(work.slots.marks, kernel.reach()) {
            if let Some(level_w) = readings.level_w(stretch.span) {
                let share = kernel.share(stretch.span);
                residual_w += share * (mean_w - level_w);
                known += share;
            }
        }
        // With no short stretch to speak of, what the levels leave over is the long ones' own.
        let residual_w = if is_exact && known > 0.98 { residual_w } else { 0.0 };
        let unexplained_j = residual_w * float_us(interval.duration_us()) * 1e-6;
        let level_of: LevelFn<'_> = &|stretch, part, sets| {
            let weight = if is_exact { kernel.share(part) } else { 0.0 };
            match readings.level_w(stretch.span) {
                Some(level_w) => {
                    let watts = Some((level_w + residual_w).max(0.25 * level_w));
                    Level { watts, set: None, weight, blur_us: SHARP_BLUR_US, unexplained_j }
                }
                None => Level { watts: Some(mean_w), set: set::find(sets, stretch.key), weight, ..Level::default() },
            }
        };
        self.totals.charge(
            interval.last.time,
            &mut self.queue,
            self.fit.sets,
            &mut work.slots,
            level_of,
            work.observer,
        );
    }

    /// Charges an interval along the straight line between its samples.
    #[cfg_attr(target_os = "none", inline(never))]
    fn integrate(&mut self, interval: &Interval, work: &mut Workspace<'_>) {
        let blur_us = self.blur_us(interval);
        let influence = Span { start: interval.first.time.plus(-self.series.sensor.response_us()), ..interval.span() };
        if self.queue.current(work.slots.marks).span.overlap(influence) == influence {
            self.series.add_swing(interval);
        }
        let level_of: LevelFn<'_> =
            &|_, part, _| Level { watts: Some(interval.line_w(part)), blur_us, ..Level::default() };
        self.charge_as_is(interval.last.time, level_of, work);
    }

    /// Charges the time up to `until`, which no two samples enclose, at the power of one sample or at none.
    fn hold(&mut self, until: Time, sample: Option<(Time, f32)>, work: &mut Workspace<'_>) {
        let response_us = self.series.sensor.response_us();
        let level_of: LevelFn<'_> = &|_, part, _| {
            let Some((time, watts)) = sample else { return Level::default() };
            // Half of a blur counts, and all the time since the sample is in doubt.
            let blur_us = saturate(2 * part.end.since(time).max(time.since(part.start)) + response_us);
            Level { watts: Some(watts), blur_us, ..Level::default() }
        };
        self.charge_as_is(until, level_of, work);
    }

    /// Charges time at levels that are all there is to know of its energy.
    fn charge_as_is(&mut self, until: Time, level_of: LevelFn<'_>, work: &mut Workspace<'_>) {
        let before_j = self.totals.all.energy_j;
        self.totals.charge(until, &mut self.queue, self.fit.sets, &mut work.slots, level_of, work.observer);
        self.series.energy_j += self.totals.all.energy_j - before_j;
    }

    fn charge_at(&mut self, until: Time, level: Level, work: &mut Workspace<'_>) {
        self.totals.charge(until, &mut self.queue, self.fit.sets, &mut work.slots, &|_, _, _| level, work.observer);
    }

    /// Starts counting at the first mark or at `sample`, whichever is earlier.
    fn start(&mut self, sample: Time, slots: &Slots<'_>) {
        let first = self.queue.next(slots.marks).map_or(sample, |mark| mark.time().min(sample));
        if first < Time::MAX {
            self.totals.start(first);
        }
    }

    fn solve_if_due(&mut self, work: &mut Workspace<'_>) {
        if self.recent_intervals >= FIT_INTERVALS || self.totals.recent_marks >= FIT_MARKS {
            self.solve(work);
        }
    }

    pub(super) fn solve(&mut self, work: &mut Workspace<'_>) {
        let offset_us = self.fit.solve(&mut work.slots, &mut self.totals, self.series.ceiling_w(), work.observer);
        self.clock_offset_us = offset_us.or(self.clock_offset_us);
        self.recent_intervals = 0;
        self.totals.recent_marks = 0;
    }

    fn blur_us(&self, interval: &Interval) -> u32 {
        saturate(self.series.sensor.response_us() + interval.duration_us())
    }

    fn overhang_us(&self) -> i64 {
        self.readings.spacing_us().max(OVERHANG_US)
    }
}
