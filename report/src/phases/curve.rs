//! One GPU's power through time as its meter makes it out, and each occurrence's share of it.

use std::collections::VecDeque;

use gpulse_core::Time;
use gpulse_core::phase::{Observer, Piece};
use gpulse_core::stats::Span;

use super::grow::get_or_grow;
use crate::numbers::seconds;

/// How far one short occurrence may draw from its name's mean without a sample showing it, as a share of that mean.
const UNSEEN_SPREAD: f32 = 0.08;
/// The sensor's noise against the spread between occurrences, squared: the more, the nearer they stay to the mean.
const NOISE_RATIO: f32 = 0.25;

#[derive(Clone, Copy, Debug)]
struct Step {
    span: Span,
    watts: Option<f32>,
    error_w: f32,
    blur_us: u32,
}

/// Running sums, whose differences between two marks are an occurrence's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub(super) energy_j: f64,
    pub(super) error_j: f64,
    pub(super) covered_us: i64,
    /// The time in which another occurrence of the same name was open.
    pub(super) overlapped_us: i64,
    /// The blur just inside the mark.
    pub(super) blur_us: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Share {
    open: u32,
    /// What one occurrence would have had if it had been open all along,
    each: Totals,
    /// as of this time and these totals.
    time: Time,
    totals: Totals,
}

#[derive(Debug, Default)]
pub(super) struct PowerCurve {
    is_kept: bool,
    pieces: Vec<Piece>,
    fitted: Vec<(f32, f32)>,
    steps: VecDeque<Step>,
    /// How far the steps reach.
    pub(super) settled: Time,
    totals: Totals,
    shares: Vec<Share>,
}

impl PowerCurve {
    pub(super) fn new(is_kept: bool) -> Self {
        Self { is_kept, settled: Time::MIN, ..Self::default() }
    }

    pub(super) fn backlog(&self) -> usize {
        self.steps.len()
    }

    /// Adds the steps before `time` to the totals.
    pub(super) fn advance(&mut self, time: Time) {
        while let Some(step) = self.steps.front_mut().filter(|step| step.span.start < time) {
            let time_us = step.span.end.min(time).since(step.span.start);
            if let Some(watts) = step.watts {
                self.totals.energy_j += f64::from(watts) * seconds(time_us);
                self.totals.error_j += f64::from(step.error_w) * seconds(time_us);
                self.totals.covered_us += time_us;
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
        let (totals, share) = (self.totals, get_or_grow(&mut self.shares, name));
        if share.open > 0 {
            share.each.energy_j += (totals.energy_j - share.totals.energy_j) / f64::from(share.open);
            share.each.error_j += (totals.error_j - share.totals.error_j) / f64::from(share.open);
            share.each.covered_us += totals.covered_us - share.totals.covered_us;
            share.each.overlapped_us += if share.open > 1 { time.since(share.time) } else { 0 };
        }
        share.time = time;
        share.totals = totals;
        share.open = if begins { share.open + 1 } else { share.open.saturating_sub(1) };
        let blur_us = self.steps.front().filter(|_| begins).map_or(totals.blur_us, |step| step.blur_us);
        Totals { blur_us, ..share.each }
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

    fn settled(&mut self) {
        for interval in self.pieces.chunk_by(|a, b| a.interval_end == b.interval_end) {
            self.steps.extend(steps(interval, &self.fitted));
        }
        self.settled = self.pieces.last().map_or(self.settled, |piece| piece.span.end);
        self.pieces.clear();
    }
}

/// A fitted piece has its set's power, plus its part of what the interval shows beyond that.
fn steps<'a>(interval: &'a [Piece], fitted: &'a [(f32, f32)]) -> impl Iterator<Item = Step> + 'a {
    let fit = |piece: &Piece| fitted.get(usize::from(piece.set?)).copied();
    let sum = |term: &dyn Fn(&Piece) -> f32| interval.iter().map(|piece| piece.weight * term(piece)).sum::<f32>();
    let expected_w = sum(&|piece| fit(piece).map_or(piece.watts.unwrap_or(0.0), |(watts, _)| watts));
    let (weights, squares) = (sum(&|_| 1.0), sum(&|piece| piece.weight));
    interval.iter().map(move |piece| {
        let step = Step { span: piece.span, watts: piece.watts, error_w: 0.0, blur_us: piece.blur_us };
        let Some(((mean_w, error_w), seen_w)) = fit(piece).zip(piece.watts) else { return step };
        let residual_w = if weights > 0.5 { seen_w - expected_w / weights } else { 0.0 };
        let watts = (mean_w + residual_w * piece.weight / (squares + NOISE_RATIO)).max(0.25 * mean_w);
        Step { watts: Some(watts), error_w: error_w + residual_w.abs() + UNSEEN_SPREAD * mean_w, ..step }
    })
}
