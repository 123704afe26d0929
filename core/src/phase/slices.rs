//! Cuts each set's stretches into slices, and gives each slice's share in a sample.
//!
//! The unknowns of the fit are the powers of the slices, so power may vary within a phase.

use super::history::Stretches;
use super::response::{Filter, Kernel, Response};
use super::set::SetSlot;

/// A sensor shows little of what is shorter than this.
const SLICE_US: f32 = 4_000.0;
/// A slice that is this share of the sensor's lag hides nearly all that happens within it.
const FINE_SLICE: f32 = 0.4;
const MAX_SLICES: u8 = 12;
/// A stretch that is this many times as long as its set's mean is likely other work, such as a warm-up or a stall.
const LONG: f32 = 2.0;
const ALWAYS_LONG_US: f32 = 100_000.0;
/// Briefer stretches, such as the gaps between phases, are left out of that mean.
const BRIEF_US: i32 = 500;

/// Gives each set its slices, and returns their number. There must be `room` for two each.
pub(super) fn allot(sets: &mut [SetSlot], stretches: Stretches<'_>, room: usize) -> usize {
    for stretch in stretches.filter(|stretch| stretch.duration_us >= BRIEF_US) {
        if let Some(set) = sets.get_mut(usize::from(stretch.set)) {
            set.tally.add(1.0, stretch.duration_us as f32);
        }
    }
    for set in sets.iter_mut() {
        let lengths = core::mem::take(&mut set.tally);
        let mean_us = lengths.sum / lengths.weight.max(1.0);
        set.long_us = (LONG * mean_us.max(BRIEF_US as f32)).min(ALWAYS_LONG_US) as i32;
    }
    for stretch in stretches {
        if let Some(set) = sets.get_mut(usize::from(stretch.set)) {
            set.groups[usize::from(stretch.duration_us > set.long_us)].add(stretch.duration_us);
        }
    }
    let mut most = MAX_SLICES;
    loop {
        let mut slices = 0;
        for group in sets.iter_mut().flat_map(|set| &mut set.groups) {
            let wanted = (group.typical_us() / SLICE_US + 0.5) as u8;
            group.first = slices as u8;
            group.slices = wanted.min(most).max(u8::from(!group.is_empty()));
            slices += usize::from(group.slices);
        }
        if slices <= room || most <= 1 {
            return slices;
        }
        most -= 1;
    }
}

/// How many times as much a set's slices miss as fine ones do.
pub(super) fn coarseness(set: &SetSlot, response: Response) -> f32 {
    let group = set.main_group();
    let length =
        (group.typical_us() / f32::from(group.slices.max(1)) / (FINE_SLICE * response.lag_us())).clamp(1.0, 3.0);
    length * length * length
}

/// A position among the slices of the history.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    later: Stretches<'a>,
    /// The current slice: its unknown, and its end.
    unknown: u8,
    end_us: i32,
    /// The slices of its stretch that follow it, and their length.
    left: u8,
    step_us: i32,
}

impl Cursor<'_> {
    /// Moves to the next slice, if there is one.
    fn advance(&mut self, sets: &[SetSlot]) -> Option<()> {
        if self.left > 0 {
            self.left -= 1;
            self.unknown += 1;
            self.end_us += self.step_us;
        } else {
            let stretch = self.later.next()?;
            let set = sets.get(usize::from(stretch.set))?;
            let group = &set.groups[usize::from(stretch.duration_us > set.long_us)];
            self.unknown = group.first;
            self.left = group.slices.saturating_sub(1);
            self.step_us = stretch.duration_us / (i32::from(self.left) + 1);
            self.end_us += stretch.duration_us - self.step_us * i32::from(self.left);
        }
        Some(())
    }
}

/// Reads the history as a sensor would, one sample after another.
///
/// Each sample is a share of the one before it, which only a low-pass filter keeps, plus shares of the latest slices.
pub(super) struct Reader<'a> {
    response: Response,
    kernel: Kernel,
    cursor: Cursor<'a>,
    /// The newest instant that counts in the latest sample, and how much later that is than in the sample before.
    read_us: i32,
    elapsed_us: i32,
    decay: f32,
}

impl<'a> Reader<'a> {
    pub(super) fn new(response: Response, stretches: Stretches<'a>) -> Self {
        let cursor = Cursor { later: stretches, unknown: 0, end_us: 0, left: 0, step_us: 0 };
        let read_us = (-response.least_delay_us()).min(0);
        Self { response, kernel: Kernel::new(response), cursor, read_us, elapsed_us: 0, decay: 0.0 }
    }

    /// Moves to the sample stamped at `time_us`. Returns the share of the sample before that is left in it.
    pub(super) fn advance(&mut self, time_us: i32) -> f32 {
        self.elapsed_us = time_us - self.response.least_delay_us() - self.read_us;
        self.read_us += self.elapsed_us;
        self.decay = self.kernel.decay(self.elapsed_us);
        self.decay
    }

    /// Calls `add` with the unknown and the share of each slice that makes up the rest of the sample.
    pub(super) fn shares(&mut self, sets: &[SetSlot], mut add: impl FnMut(usize, f32)) {
        let Self { response, kernel, read_us, elapsed_us, decay, .. } = *self;
        let reach_us = if response.filter == Filter::LowPass { elapsed_us } else { response.width_us };
        let from_us = (read_us - reach_us - response.blur_us()).max(0);
        while self.cursor.end_us <= from_us {
            if from_us >= read_us || self.cursor.advance(sets).is_none() {
                return;
            }
        }
        let share_before = |time_us: i32| {
            kernel.share_older(read_us - time_us) - decay * kernel.share_older(read_us - elapsed_us - time_us)
        };
        // The next sample may reach back into these slices.
        let mut cursor = self.cursor;
        let mut before = share_before(from_us);
        loop {
            let through = share_before(cursor.end_us);
            add(cursor.unknown.into(), through - before);
            before = through;
            if cursor.end_us >= read_us || cursor.advance(sets).is_none() {
                return;
            }
        }
    }
}
