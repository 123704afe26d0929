//! Drops the points of a track that cannot change what one column of a chart shows. It compares only integers, and so
//! spares most points the arithmetic of being plotted.

use gpulse_core::Time;
use gpulse_core::stats::Span;

use crate::store::Point;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimator {
    /// For flags, every change counts, and not only the extremes.
    keeps_changes: bool,
    /// From the last point that was passed on to the end of its column; empty if the next point must be passed on.
    open: Span,
    /// The time and the value of the lowest, the highest and the latest of the points since the last that was passed on.
    held: [(Time, i64); 3],
}

impl Decimator {
    pub(crate) fn new(keeps_changes: bool) -> Self {
        Self { keeps_changes, open: Span::EMPTY, held: [(Time::MIN, 0); 3] }
    }

    /// Takes a point if it only carries the line on within its column. If not, [`release`](Self::release) must be called.
    #[inline(always)]
    pub(crate) fn try_hold(&mut self, point: Point) -> bool {
        let (Ok(value), [low, high, latest]) = (point.value, &mut self.held) else { return false };
        if !point.is_joined || !self.open.contains(point.time) || self.keeps_changes && value != latest.1 {
            return false;
        }
        *latest = (point.time, value);
        if value < low.1 {
            *low = *latest;
        } else if value > high.1 {
            *high = *latest;
        }
        true
    }

    /// Gives the points that it has held, in order.
    pub(crate) fn release(&mut self, track: usize) -> impl Iterator<Item = Point> + use<> {
        let mut after = std::mem::take(&mut self.open).start;
        let mut held = self.held;
        if held[0].0 > held[1].0 {
            held.swap(0, 1);
        }
        held.into_iter().filter_map(move |(time, value)| {
            let is_new = time > after;
            after = after.max(time);
            is_new.then_some(Point { track, time, value: Ok(value), is_joined: true })
        })
    }

    /// Starts from a point that has been passed on, and whose column lasts at least until `end`.
    pub(crate) fn begin(&mut self, point: Point, end: Time) {
        if let Ok(value) = point.value {
            self.open = Span { start: point.time, end };
            self.held = [(point.time, value); 3];
        }
    }
}
