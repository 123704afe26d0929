//! How far a counter has risen, over inputs that may adjoin or overlap and come in any order.

use gpulse_core::Time;
use gpulse_core::stats::{Counter, Segment, Span};

use crate::spans::{MAX_SPANS, touching};

#[derive(Clone, Debug, Default)]
pub(super) struct Rise {
    /// The time of the counter's latest reading, if it had one.
    latest: Option<Time>,
    counter: Counter,
    /// The stretches whose rise has been counted, in order and apart, with the readings at their ends.
    counted: Vec<Segment>,
    pub(super) total: Option<i64>,
}

impl Rise {
    /// Takes a reading. Its rise since the last one belongs to its own time.
    pub(super) fn add(&mut self, time: Option<Time>, last: i64, window: Span) {
        // Going back in time would look like a reset.
        if time.is_some() && time < self.latest {
            return;
        }
        let before = std::mem::replace(&mut self.latest, time).zip(self.counter.current());
        let step = self.counter.push(Ok(last));
        match (before, time) {
            (Some((start, first)), Some(end)) => {
                self.add_step(Segment { span: Span { start, end }, first, last }, step, window);
            }
            _ if time.is_none_or(|time| window.contains(time)) => self.add_to_total(step),
            _ => {}
        }
    }

    /// Takes the segment that joins two runs. A fall there is no reset, since one recorder may have carried one.
    pub(super) fn add_seam(&mut self, seam: Segment, window: Span) {
        if seam.first <= seam.last {
            self.add_step(seam, rise(&seam), window);
        }
    }

    /// Makes the next reading a first one.
    pub(super) fn interrupt(&mut self) {
        (self.latest, self.counter) = (None, Counter::new());
    }

    fn add_step(&mut self, line: Segment, step: i64, window: Span) {
        let new = self.new_part(line, step);
        if window.contains(line.span.end) {
            self.add_to_total(if line.span.end > window.start { new } else { 0 });
        }
    }

    fn add_to_total(&mut self, step: i64) {
        self.total = Some(self.total.unwrap_or(0).saturating_add(step));
    }

    /// Takes `line` as counted, and returns how much of its `step` had not been.
    fn new_part(&mut self, line: Segment, step: i64) -> i64 {
        let touched = touching(&self.counted, line.span, |known| known.span);
        if touched.is_empty() && self.counted.len() >= MAX_SPANS {
            return step;
        }
        let (mut whole, mut known_rise, mut is_all_new) = (line, 0_i64, true);
        for known in self.counted.drain(touched.clone()) {
            whole = Segment {
                span: whole.span.hull(known.span),
                first: if known.span.start <= whole.span.start { known.first } else { whole.first },
                last: if known.span.end > whole.span.end { known.last } else { whole.last },
            };
            known_rise = known_rise.saturating_add(rise(&known));
            is_all_new &= known.span.end <= line.span.start || line.span.end <= known.span.start;
        }
        self.counted.insert(touched.start, whole);
        if is_all_new { step } else { rise(&whole).saturating_sub(known_rise).min(step).max(0) }
    }
}

fn rise(line: &Segment) -> i64 {
    line.last.saturating_sub(line.first)
}
