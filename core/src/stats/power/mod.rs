//! The one rule for which of a GPU's power series counts.
//!
//! It is decided for each stretch of time: the driver's buffer, then instant power, then mean power, then the energy
//! counter. Time that none of them covers is a gap.

mod counter;
mod item;
mod lane;
#[cfg(test)]
mod tests;
mod waking;

use self::counter::CounterCheck;
pub use self::item::{PowerItem, PowerSample, PowerSource};
pub use self::lane::Backlog;
use self::lane::Lane;
pub(crate) use self::waking::Waking;
use super::{Segment, Span};
use crate::{Reading, Time, Watermark};

/// A sample that has waited behind this many others is taken, whatever may yet come.
const MAX_WAITING: usize = 1 << 16;

/// Merges the power series of one GPU into one.
///
/// A sample waits in a `B` until it is known whether a better series covers its time. With one series, none waits for
/// longer than the stream's first second.
#[derive(Clone, Debug, Default)]
pub struct PowerMerge<B> {
    lanes: [Lane<B>; PowerSource::ALL.len()],
    /// How many samples wait in all of them.
    waiting: usize,
    /// From the first sample of any series to the newest.
    seen: Span,
    /// All samples before this have come.
    complete: Option<Time>,
    /// The series of the latest sample that counted.
    current: Option<PowerSource>,
    /// How far the samples that counted reach.
    cursor: Option<Time>,
    check: CounterCheck,
}

impl<B: Backlog> PowerMerge<B> {
    /// Takes the next sample of a series, and gives `out` all that is then decided.
    #[inline(always)]
    pub fn push(&mut self, time: Time, source: PowerSource, reading: Reading, out: &mut impl FnMut(PowerItem)) {
        let reached = self.lanes[source as usize].newest().max(self.cursor);
        if reached.is_some_and(|reached| reached.since(time) > source.max_lateness_us()) {
            self.finish(out);
        }
        self.seen.include(time);
        self.complete = self.complete.max(Some(time.plus(-Watermark::MAX_LAG_US)));
        // Nearly every sample is of the series that counts, and has nothing to wait for.
        let is_next = self.waiting == 0 && self.current == Some(source);
        if is_next
            && self.is_covered(time, source) == Some(false)
            && !self.lanes[source as usize].may_be_waking(time, reading)
        {
            let segment = self.lanes[source as usize].pass(time, reading);
            return self.count(PowerSample { time, source, reading, segment }, out);
        }
        self.lanes[source as usize].push(time, reading);
        self.waiting += 1;
        self.decide(out);
    }

    /// Takes a [`Watermark`]'s time.
    #[inline]
    pub fn complete_before(&mut self, time: Time, out: &mut impl FnMut(PowerItem)) {
        self.complete = self.complete.max(Some(time));
        if self.waiting > 0 {
            self.decide(out);
        }
    }

    /// Takes the waiting samples in order of time, as far as it is known whether they count.
    #[inline(never)]
    fn decide(&mut self, out: &mut impl FnMut(PowerItem)) {
        while let Some((time, source)) = self.earliest() {
            let Some(lane) = self.lanes.get(source as usize) else { break };
            let is_forced = lane.waiting() > MAX_WAITING;
            // A better series takes over from the current one.
            let before = &self.lanes[self.current.map_or(source, |current| current.max(source)) as usize];
            match self.is_covered(time, source) {
                Some(is_covered) if !lane.needs_next(before, self.horizon()) => self.take(source, is_covered, out),
                is_covered if is_forced => self.take(source, is_covered.unwrap_or(false), out),
                _ => break,
            }
        }
    }

    /// Decides all that waits. What follows is another stream.
    #[cold]
    pub fn finish(&mut self, out: &mut impl FnMut(PowerItem)) {
        self.seen.include(Time::MAX);
        self.complete_before(Time::MAX, out);
        *self = Self::default();
    }

    #[inline]
    fn horizon(&self) -> Time {
        self.complete.unwrap_or(Time::MIN)
    }

    /// Of samples at one time, the best.
    #[inline(always)]
    fn earliest(&self) -> Option<(Time, PowerSource)> {
        let mut earliest = None;
        for (lane, source) in self.lanes.iter().zip(PowerSource::ALL) {
            match (lane.next_time(), earliest) {
                (Some(time), Some((least, _))) if time >= least => {}
                (Some(time), _) => earliest = Some((time, source)),
                (None, _) => {}
            }
        }
        earliest
    }

    /// Whether a series that is better than `source` covers `time`; `None` if that cannot be told yet.
    #[inline(always)]
    fn is_covered(&self, time: Time, source: PowerSource) -> Option<bool> {
        let mut answer = Some(false);
        for (lane, better) in self.lanes.iter().zip(PowerSource::ALL).take(source as usize) {
            // Only the buffer's samples come late. A buffer that gave none at the start is not waited for.
            let is_late = better == PowerSource::Buffer;
            let covers = match lane.newest() {
                None if is_late && self.horizon() <= self.seen.start => None,
                None => Some(false),
                Some(_) => lane.covers(time, if is_late { self.horizon() } else { self.seen.end }),
            };
            match covers {
                Some(true) => return covers,
                Some(false) => {}
                None => answer = None,
            }
        }
        answer
    }

    #[inline]
    fn take(&mut self, source: PowerSource, is_covered: bool, out: &mut impl FnMut(PowerItem)) {
        let Some(mut sample) = self.lanes.get_mut(source as usize).and_then(|lane| lane.take(source)) else { return };
        self.waiting -= 1;
        if source == PowerSource::Counter {
            return self.check.take_reading(sample.time, sample.reading, is_covered, out);
        }
        if self.current != Some(source) {
            let Some(first) = self.hand_over(sample).filter(|_| !is_covered) else { return };
            sample = first;
            self.current = Some(source);
        } else if is_covered {
            return;
        }
        self.count(sample, out);
    }

    #[inline(always)]
    fn count(&mut self, mut sample: PowerSample, out: &mut impl FnMut(PowerItem)) {
        self.cursor = self.cursor.max(Some(sample.time));
        sample.segment = sample.segment.and_then(|segment| self.check.take_segment(segment, out));
        out(PowerItem::Sample(sample));
    }

    /// The sample with which another series would take over, if it can.
    #[cold]
    fn hand_over(&self, sample: PowerSample) -> Option<PowerSample> {
        let (Some(current), Some(cursor)) = (self.current, self.cursor) else { return Some(sample) };
        let (old, new) = (&self.lanes[current as usize], &self.lanes[sample.source as usize]);
        let before = old.value_at(sample.time);
        // One series that has no value does not interrupt another that has.
        if sample.time < cursor || sample.reading.is_err() && before.is_some() {
            return None;
        }
        let span = Span { start: cursor, end: sample.time };
        let seam = before.zip(sample.reading.ok()).map(|(first, last)| Segment { span, first, last });
        let seam =
            seam.map(|line| if old.may_be_waking(sample.time, sample.reading) { new.settle(line) } else { line });
        Some(PowerSample { segment: sample.segment.or(seam).and_then(|segment| segment.within(span)), ..sample })
    }
}
