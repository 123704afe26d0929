//! Moves through time one interval after another, and chooses how each is charged.

use super::estimate::PowerSeries;
use super::fit::Fit;
use super::marks::MarkQueue;
use super::math::saturate;
use super::observer::Observer;
use super::readings::{Interval, Readings};
use super::search::Knowledge;
use super::sensor::Sensor;
use super::solve::solve;
use super::storage::Slots;
use super::totals::{Level, LevelFn, Totals};
use crate::stats::Span;
use crate::{MILLISECOND, Reading, Time};

/// The fit is solved after this many intervals or marks at the latest, which lets power drift.
const FIT_INTERVALS: u32 = 4096;
const FIT_MARKS: u32 = 1 << 17;
/// The fit sees this much of a long stretch after the sensor has responded to its start.
const SETTLED_US: i64 = 100 * MILLISECOND;
/// The first and last samples stand for at least this much time beyond them.
const OVERHANG_US: i64 = 100 * MILLISECOND;

/// All of a meter's state that is not in its storage.
#[derive(Debug)]
pub(crate) struct MeterState {
    pub(super) series: PowerSeries,
    pub(super) totals: Totals,
    pub(super) knowledge: Knowledge,
    queue: MarkQueue,
    readings: Readings,
    fit: Fit,
    /// How many intervals have been charged since the fit was last solved.
    recent_intervals: u32,
    pub(super) is_finished: bool,
}

/// What a meter borrows for one call.
pub(super) struct Workspace<'a> {
    pub(super) slots: Slots<'a>,
    pub(super) observer: &'a mut dyn Observer,
}

impl MeterState {
    pub(crate) const fn new(sensor: Sensor) -> Self {
        Self {
            series: PowerSeries::new(sensor),
            totals: Totals::EMPTY,
            knowledge: Knowledge::NONE,
            queue: MarkQueue::new(),
            readings: Readings::new(),
            fit: Fit::EMPTY,
            recent_intervals: 0,
            is_finished: false,
        }
    }

    pub(super) fn set_sensor(&mut self, sensor: Sensor, work: &mut Workspace<'_>) {
        if !sensor.responds_like(self.series.sensor) {
            self.interrupt_fit(work);
            self.knowledge = Knowledge::NONE;
        }
        self.series.sensor = sensor;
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

    /// Frees a slot for a mark, at the least cost: first the look ahead, then the wait for power.
    fn make_room(&mut self, work: &mut Workspace<'_>) {
        while let Some(oldest) = self.queue.next(work.slots.marks).filter(|_| self.queue.is_full(work.slots.marks)) {
            if !self.step(work) {
                self.start(oldest.time(), &work.slots);
                self.hold(oldest.time(), self.readings.held(oldest.time()), work);
                self.solve_if_due(work);
            }
        }
    }

    /// Charges the oldest interval that waits, if one does.
    fn step(&mut self, work: &mut Workspace<'_>) -> bool {
        if self.series.sensor.is_buffered() {
            self.readings.correct_late_stamp();
        }
        let Some(interval) = self.readings.current() else { return false };
        self.start(interval.last.time, &work.slots);
        if interval.first.time == Time::MIN {
            self.hold(interval.last.time.plus(-self.overhang_us()), None, work);
            self.hold(interval.last.time, Some((interval.last.time, interval.last.watts)), work);
        } else if !interval.last.joined {
            self.hold(interval.last.time, None, work);
        } else {
            let is_fitted = !self.is_far_from_marks(&interval, &work.slots) && self.admit(&interval, work);
            self.integrate(&interval, is_fitted, work);
        }
        self.readings.advance();
        self.recent_intervals += 1;
        self.solve_if_due(work);
        true
    }

    /// Whether an interval lies in the middle of a long stretch, where integration needs no correction.
    ///
    /// The marks may be ahead of the samples, or not. Looking only as far as the samples gives the same result either way.
    fn is_far_from_marks(&self, interval: &Interval, slots: &Slots<'_>) -> bool {
        let stretch = self.queue.current(slots.marks).span;
        stretch.start <= interval.first.time.plus(-self.head_us()) && stretch.end > self.readings.newest().time
    }

    /// Makes room in the fit for an interval, if that can be done.
    fn admit(&mut self, interval: &Interval, work: &mut Workspace<'_>) -> bool {
        let (is_whole, head_us) = (self.totals.cursor == Some(interval.first.time), self.head_us());
        is_whole && self.fit.admit(interval.span(), head_us, self.queue, &mut work.slots) || {
            self.interrupt_fit(work);
            is_whole && self.fit.admit(interval.span(), head_us, self.queue, &mut work.slots)
        }
    }

    /// Charges an interval along the straight line between its samples. If it `is_fitted`, the fit will correct that.
    #[cfg_attr(target_os = "none", inline(never))] // Solving takes much stack, and these locals must not lie under it.
    fn integrate(&mut self, interval: &Interval, is_fitted: bool, work: &mut Workspace<'_>) {
        let response_us = self.series.sensor.response_us();
        let influence = Span { start: interval.first.time.plus(-response_us), ..interval.span() };
        if self.queue.current(work.slots.marks).span.overlap(influence) == influence {
            self.series.add_swing(interval);
        }
        let blur_us = saturate(response_us + interval.duration_us());
        let level_of: LevelFn<'_> = &|part| Level { watts: Some(interval.line_w(part)), blur_us };
        let fit = is_fitted.then_some(&mut self.fit);
        self.totals.charge(interval.last.time, &mut self.queue, fit, &mut work.slots, level_of, work.observer);
        if is_fitted && interval.last.is_fresh {
            self.fit.add_sample(interval.last.watts, &mut work.slots);
        }
    }

    /// Charges the time up to `until`, which no two samples enclose, at the power of one sample or at none.
    fn hold(&mut self, until: Time, sample: Option<(Time, f32)>, work: &mut Workspace<'_>) {
        self.interrupt_fit(work);
        let response_us = self.series.sensor.response_us();
        let level_of: LevelFn<'_> = &|part| {
            let Some((time, watts)) = sample else { return Level::default() };
            // Half of a blur counts, and all the time since the sample is in doubt.
            let blur_us = saturate(2 * part.end.since(time).max(time.since(part.start)) + response_us);
            Level { watts: Some(watts), blur_us }
        };
        self.totals.charge(until, &mut self.queue, None, &mut work.slots, level_of, work.observer);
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

    /// Solves the fit if anything waits for it, since what follows cannot join that.
    fn interrupt_fit(&mut self, work: &mut Workspace<'_>) {
        if self.fit.sets > 0 {
            self.solve(work);
        }
    }

    pub(super) fn solve(&mut self, work: &mut Workspace<'_>) {
        let fit = core::mem::replace(&mut self.fit, Fit::EMPTY);
        if fit.sets > 0 {
            solve(&fit, &self.series, &mut self.knowledge, &mut self.totals, &mut work.slots, work.observer);
        }
        work.observer.settled();
        self.recent_intervals = 0;
        self.totals.recent_marks = 0;
    }

    /// How much of the start of a long stretch the fit sees.
    fn head_us(&self) -> i64 {
        self.series.sensor.response_us() + SETTLED_US
    }

    fn overhang_us(&self) -> i64 {
        self.readings.spacing_us().max(OVERHANG_US)
    }
}
