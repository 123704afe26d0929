//! Rows of one GPU that follow each other with the same columns. One [`Joiner`] serves all their tracks, which are
//! brought up to date only when the group ends.

use gpulse_core::stats::{Joiner, Step};
use gpulse_core::{Observation, Time};

use super::block::Block;
use super::track::Track;

#[derive(Debug, Default)]
pub(super) struct RowGroup {
    /// The index of its first track. The others follow it.
    first: usize,
    /// The latest row, which is in the open block; empty if there is no group.
    latest: Vec<Observation>,
    end: Time,
    joiner: Joiner,
    rows: u64,
}

impl RowGroup {
    /// Starts from a row that the tracks from `first` on have just been given, if they have.
    pub(super) fn begin(&mut self, first: usize, tracks: &[Track], time: Time, gpu: u16, row: &[Observation]) {
        let has_it = |(track, observation): (&Track, &Observation)| {
            track.is_timed && track.span.end == time && track.series == observation.at(time, gpu).series
        };
        if let Some(tracks @ [leader, ..]) = tracks.get(first..first + row.len())
            && tracks.iter().zip(row).all(has_it)
        {
            self.first = first;
            self.end = time;
            self.joiner = leader.joiner;
            self.joiner.push(time, Ok(0));
            self.latest.extend(row);
        }
    }

    /// Takes a later row in which no column has gained or lost its value, and gives the length of the line to it.
    #[inline]
    pub(super) fn try_push(&mut self, time: Time, row: &[Observation], block: &mut Block) -> Option<i64> {
        let is_alike = |(old, new): (&Observation, &Observation)| {
            (old.metric, old.meaning, old.value.err()) == (new.metric, new.meaning, new.value.err())
        };
        if time <= self.end
            || row.is_empty()
            || row.len() != self.latest.len()
            || !self.latest.iter().zip(row).all(is_alike)
        {
            return None;
        }
        let is_joined = matches!(self.joiner.push(time, Ok(0)), Step::Joined(_));
        let changes = self.latest.iter_mut().zip(row).map(|(old, new)| match (&mut old.value, new.value) {
            (Ok(old), Ok(new)) => new.wrapping_sub(std::mem::replace(old, new)),
            _ => 0,
        });
        block.push_row(self.first, time, changes, is_joined);
        self.rows += 1;
        let since_us = time.since(std::mem::replace(&mut self.end, time));
        Some(if is_joined { since_us } else { 0 })
    }

    #[inline]
    pub(super) fn end(&mut self, tracks: &mut [Track]) {
        let rows = std::mem::take(&mut self.rows);
        for (observation, track) in self.latest.drain(..).zip(tracks.iter_mut().skip(self.first)).filter(|_| rows > 0) {
            track.span.end = self.end;
            track.joiner = self.joiner;
            track.base = None;
            track.joiner.push(self.end, observation.value);
            track.values += if observation.value.is_ok() { rows } else { 0 };
        }
    }
}
