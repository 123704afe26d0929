//! One GPU's power through time as its meter makes it out, and each occurrence's share of it.

use std::collections::VecDeque;

use gpulse_core::Time;
use gpulse_core::phase::{Observer, Piece};
use gpulse_core::stats::Span;

use super::grow::get_or_grow;
use super::names::UNMARKED;
use crate::numbers::seconds;

/// How far one short occurrence may draw from its name's mean without a sample showing it, as a share of that mean.
const UNSEEN_SPREAD: f32 = 0.08;
/// The share of an occurrence's energy that is in doubt however long it is.
pub(super) const LEAST_ERROR: f64 = 0.02;
/// The sensor's noise against the spread between occurrences, squared: the more, the nearer they stay to the mean.
const NOISE_RATIO: f32 = 0.25;

#[derive(Clone, Copy, Debug)]
struct Step {
    span: Span,
    watts: Option<f32>,
    error_w: f32,
    blur_us: u32,
}

/// Running sums within the window, whose differences between two marks are an occurrence's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub(super) energy_j: f64,
    pub(super) error_j: f64,
    pub(super) time_us: i64,
    pub(super) covered_us: i64,
    /// The energy that there would be with no window.
    pub(super) uncut_j: f64,
    /// The time in which another occurrence of the same name was open.
    pub(super) overlapped_us: i64,
    /// The blur just inside the mark.
    pub(super) blur_us: u32,
}

/// The time in which any occurrence of a name was open.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NameSums {
    pub(super) energy_j: f64,
    pub(super) uncut_j: f64,
    pub(super) time_us: i64,
    pub(super) covered_us: i64,
    /// The sum of the squares of the bounds of its separate stretches.
    pub(super) squared_errors: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Share {
    open: u32,
    /// What one occurrence would have had if it had been open all along,
    each: Totals,
    /// as of these totals.
    totals: Totals,
    /// The totals when the first of those that are open began.
    since: Totals,
    sums: NameSums,
}

#[derive(Debug, Default)]
pub(super) struct PowerCurve {
    is_kept: bool,
    window: Span,
    pieces: Vec<Piece>,
    fitted: Vec<(f32, f32)>,
    residuals: Residuals,
    steps: VecDeque<Step>,
    /// How far the steps reach.
    pub(super) settled: Time,
    totals: Totals,
    shares: Vec<Share>,
    /// How many occurrences of any name are open.
    open: u32,
}

impl PowerCurve {
    pub(super) fn new(is_kept: bool, window: Span) -> Self {
        let mut curve = Self { is_kept, window, settled: Time::MIN, ..Self::default() };
        curve.toggle(UNMARKED, true);
        curve
    }

    pub(super) fn backlog(&self) -> usize {
        self.steps.len()
    }

    /// Adds the steps before `time` to the totals.
    pub(super) fn advance(&mut self, time: Time) {
        while let Some(step) = self.steps.front_mut().filter(|step| step.span.start < time) {
            let passed = Span { end: step.span.end.min(time), ..step.span };
            let time_us = passed.overlap(self.window).duration_us();
            self.totals.time_us += time_us;
            if let Some(watts) = step.watts {
                self.totals.energy_j += f64::from(watts) * seconds(time_us);
                self.totals.error_j += f64::from(step.error_w) * seconds(time_us);
                self.totals.covered_us += time_us;
                self.totals.uncut_j += f64::from(watts) * seconds(passed.duration_us());
            }
            self.totals.blur_us = step.blur_us;
            step.span.start = time;
            if step.span.end <= time {
                self.steps.pop_front();
            }
        }
    }

    /// The totals of an occurrence of `name` as it begins or ends. Those that are open together share equally.
    pub(super) fn mark(&mut self, time: Time, name: u16, begins: bool) -> Totals {
        self.advance(time);
        let was_unmarked = self.open == 0;
        self.open = if begins { self.open + 1 } else { self.open.saturating_sub(1) };
        if was_unmarked != (self.open == 0) {
            self.toggle(UNMARKED, !begins);
        }
        let blur_us = self.steps.front().filter(|_| begins).map_or(self.totals.blur_us, |step| step.blur_us);
        Totals { blur_us, ..self.toggle(name, begins) }
    }

    /// The sums of a name, up to the time that has been added to the totals.
    pub(super) fn sums(&self, name: u16) -> NameSums {
        let share = self.shares.get(usize::from(name)).copied().unwrap_or_default();
        if share.open > 0 { share.sums.with_stretch(share.since, self.totals) } else { share.sums }
    }

    fn toggle(&mut self, name: u16, begins: bool) -> Totals {
        let (totals, share) = (self.totals, get_or_grow(&mut self.shares, name));
        let before = std::mem::replace(&mut share.totals, totals);
        if share.open == 0 {
            share.since = totals;
        } else {
            share.each.energy_j += (totals.energy_j - before.energy_j) / f64::from(share.open);
            share.each.error_j += (totals.error_j - before.error_j) / f64::from(share.open);
            share.each.covered_us += totals.covered_us - before.covered_us;
            share.each.overlapped_us += if share.open > 1 { totals.time_us - before.time_us } else { 0 };
        }
        share.open = if begins { share.open + 1 } else { share.open.saturating_sub(1) };
        if share.open == 0 {
            share.sums = share.sums.with_stretch(share.since, totals);
        }
        share.each
    }
}

impl PowerCurve {
    /// Scales the steps of the pieces, which begin at `first`, so that each set's occurrences add up to its energy.
    fn keep_fitted_means(&mut self, first: usize) {
        let mut means = vec![(0.0, 0.0); self.fitted.len()];
        for (piece, step) in self.pieces.iter().zip(self.steps.range(first..)) {
            if let Some(((energy, time), watts)) =
                piece.set.and_then(|set| means.get_mut(usize::from(set))).zip(step.watts)
            {
                *energy += f64::from(watts) * seconds(step.span.duration_us());
                *time += seconds(step.span.duration_us());
            }
        }
        for (piece, step) in self.pieces.iter().zip(self.steps.range_mut(first..)) {
            let Some(set) = piece.set.map(usize::from).filter(|&set| means.get(set).is_some_and(|it| it.0 > 0.0))
            else {
                continue;
            };
            let (energy_j, time_s) = means[set];
            step.watts = step.watts.map(|watts| watts * self.fitted[set].0 * (time_s / energy_j) as f32);
        }
    }
}

impl NameSums {
    fn with_stretch(self, start: Totals, end: Totals) -> Self {
        let energy_j = end.energy_j - start.energy_j;
        Self {
            energy_j: self.energy_j + energy_j,
            uncut_j: self.uncut_j + end.uncut_j - start.uncut_j,
            time_us: self.time_us + end.time_us - start.time_us,
            covered_us: self.covered_us + end.covered_us - start.covered_us,
            squared_errors: self.squared_errors + (end.error_j - start.error_j + LEAST_ERROR * energy_j).powi(2),
        }
    }
}

impl Observer for PowerCurve {
    fn piece(&mut self, piece: Piece) {
        if self.is_kept {
            self.pieces.push(piece);
        }
    }

    fn fitted(&mut self, set: u8, watts: f32, error_w: f32) {
        *get_or_grow(&mut self.fitted, set) = (watts, error_w);
    }

    fn residual(&mut self, until_us: i32, watts: f32) {
        if self.is_kept {
            self.residuals.queue.push_back((until_us, watts));
        }
    }

    fn settled(&mut self) {
        let first = self.steps.len();
        for interval in self.pieces.chunk_by(|a, b| a.interval_end == b.interval_end) {
            self.steps.extend(steps(interval, &self.fitted, self.residuals.next(interval)));
        }
        self.keep_fitted_means(first);
        self.settled = self.pieces.last().map_or(self.settled, |piece| piece.span.end);
        self.pieces.clear();
        self.fitted.clear();
        self.residuals = Residuals::default();
    }
}

/// What the samples show beyond the fitted powers, as [`Observer::residual`] tells it.
#[derive(Debug, Default)]
struct Residuals {
    queue: VecDeque<(i32, f32)>,
    /// The time of the pieces with a set that have been passed.
    passed_us: i64,
}

impl Residuals {
    /// The residual in the middle of the next interval.
    fn next(&mut self, interval: &[Piece]) -> f32 {
        let time_us: i64 = interval.iter().filter(|it| it.set.is_some()).map(|it| it.span.duration_us()).sum();
        let middle_us = self.passed_us + time_us / 2;
        self.passed_us += time_us;
        while self.queue.front().is_some_and(|&(until_us, _)| i64::from(until_us) < middle_us) {
            self.queue.pop_front();
        }
        self.queue.front().map_or(0.0, |&(_, watts)| watts)
    }
}

/// A fitted piece has its set's power, plus its part of what the interval shows beyond that.
fn steps<'a>(interval: &'a [Piece], fitted: &'a [(f32, f32)], residual_w: f32) -> impl Iterator<Item = Step> + 'a {
    let squares: f32 = interval.iter().map(|piece| piece.weight * piece.weight).sum();
    // A piece that is alone in its interval has all of the residual.
    let spread = squares + NOISE_RATIO * (1.0 - squares);
    interval.iter().map(move |piece| {
        let step = Step { span: piece.span, watts: piece.watts, error_w: 0.0, blur_us: piece.blur_us };
        let Some(&(mean_w, error_w)) = piece.set.and_then(|set| fitted.get(usize::from(set))) else { return step };
        let watts = (mean_w + residual_w * piece.weight / spread).max(0.25 * mean_w);
        // The samples show a piece in full if it is half as long as the sensor's blur.
        let unseen = (1.0 - 2.0 * piece.span.duration_us() as f32 / piece.blur_us as f32).max(0.0);
        let error_w = error_w + unseen * (residual_w.abs() + UNSEEN_SPREAD * mean_w);
        Step { watts: Some(watts), error_w, blur_us: 0, ..step }
    })
}
