//! The samples and stretches that wait for the fit.
//!
//! Times here are microseconds on the history's own clock, which starts at 0 and leaves out the middle of long stretches.

use super::set::MAX_SETS;

const SAMPLE_CELLS: usize = 3;
const SET_BITS: u32 = MAX_SETS.ilog2();

/// How much of the cells is in use. Samples fill them from the front, and stretches from the back.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    pub(super) samples: usize,
    stretches: usize,
    /// The end of the latest stretch.
    pub(super) end_us: i32,
}

impl Extent {
    pub(super) const EMPTY: Self = Self { samples: 0, stretches: 0, end_us: 0 };

    /// Whether `cells` cells have room for one more sample and for `stretches` more stretches.
    pub(super) fn has_room(&self, cells: usize, stretches: usize) -> bool {
        SAMPLE_CELLS * (self.samples + 1) + self.stretches + stretches <= cells && self.end_us < i32::MAX / 2
    }

    /// Adds time in which `set` was open. A stretch must stay under a minute.
    pub(super) fn push_time(&mut self, cells: &mut [f32], set: u8, duration_us: i32) {
        let latest = cells.get(cells.len().wrapping_sub(self.stretches)).map(|&cell| PackedStretch::from(cell));
        let before_us = latest.filter(|latest| latest.set == set).map(|latest| latest.duration_us);
        self.stretches += usize::from(before_us.is_none());
        self.end_us += duration_us;
        if let Some(cell) = cells.get_mut(cells.len().wrapping_sub(self.stretches)) {
            *cell = PackedStretch { set, duration_us: before_us.unwrap_or(0) + duration_us }.into();
        }
    }

    /// Adds a sample at the end of the latest stretch.
    pub(super) fn push_sample(&mut self, cells: &mut [f32], watts: f32) {
        if let Some(sample) = cells.as_chunks_mut().0.get_mut(self.samples) {
            *sample = [f32::from_bits(self.end_us as u32), watts, 0.0];
            self.samples += 1;
        }
    }

    pub(super) fn split<'a>(&self, cells: &'a mut [f32]) -> Option<(Samples<'a>, Stretches<'a>)> {
        let (front, back) = cells.split_at_mut_checked(cells.len().checked_sub(self.stretches)?)?;
        Some((Samples(front.as_chunks_mut().0.get_mut(..self.samples)?), Stretches(back)))
    }
}

pub(super) struct Sample<'a> {
    pub(super) time_us: i32,
    pub(super) watts: f32,
    /// The standard deviation of its noise, which the fit estimates.
    pub(super) noise_w: &'a mut f32,
}

pub(super) struct Samples<'a>(&'a mut [[f32; SAMPLE_CELLS]]);

impl Samples<'_> {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = Sample<'_>> {
        self.0.iter_mut().map(|[time, watts, noise_w]| Sample {
            time_us: time.to_bits() as i32,
            watts: *watts,
            noise_w,
        })
    }
}

/// A stretch, which takes one cell.
#[derive(Clone, Copy)]
pub(super) struct PackedStretch {
    pub(super) set: u8,
    pub(super) duration_us: i32,
}

impl From<f32> for PackedStretch {
    fn from(cell: f32) -> Self {
        Self { set: (cell.to_bits() % MAX_SETS as u32) as u8, duration_us: (cell.to_bits() >> SET_BITS) as i32 }
    }
}

impl From<PackedStretch> for f32 {
    fn from(stretch: PackedStretch) -> Self {
        Self::from_bits((stretch.duration_us as u32) << SET_BITS | u32::from(stretch.set))
    }
}

/// The stretches, oldest first.
#[derive(Clone, Copy)]
pub(super) struct Stretches<'a>(&'a [f32]);

impl Iterator for Stretches<'_> {
    type Item = PackedStretch;

    fn next(&mut self) -> Option<PackedStretch> {
        self.0.split_off_last().map(|&cell| cell.into())
    }
}
