//! When a row was sampled.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use core::fmt::Debug;

use gpulse_core::{SECOND, Time};

use super::lookahead::{Conventions, order_shown_by};
use super::outcome::{Format, LogError};
use super::row::Row;
use crate::line::{Date, TimeOfDay, Timestamp};

const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

/// A time zone.
pub trait Zone: Debug + Send {
    /// How many seconds the wall clock is ahead of UTC when it shows `wall_s` seconds since 1970.
    ///
    /// The two are equal, except in the hour that comes twice: then they are those of its first and second passing.
    fn offsets_s(&self, wall_s: i64) -> [i32; 2];
}

#[derive(Debug, Default)]
pub(super) struct Timeline {
    zone: Option<Box<dyn Zone>>,
    /// The zone's answer for one minute of the wall clock.
    offsets: Option<(i64, [i32; 2])>,
    period_us: Option<i64>,
    last: Option<Time>,
    last_date: Option<Date>,
    /// The last reading of a clock that names no day.
    last_clock_us: Option<i64>,
    /// Whether the first time named no instant. Then those that do are shifted to follow on from it.
    is_relative: bool,
    shift_us: Option<i64>,
    /// The GPUs and processes that have had a row in this sample.
    sampled: BTreeSet<(u16, Option<u32>)>,
}

impl Timeline {
    pub(super) fn new(zone: Option<Box<dyn Zone>>, period_us: Option<i64>) -> Self {
        Self { zone, period_us, ..Self::default() }
    }

    pub(super) fn is_relative(&self) -> bool {
        self.is_relative
    }

    pub(super) fn last(&self) -> Option<Time> {
        self.last
    }

    #[inline]
    pub(super) fn time_of(&mut self, row: &Row, gpu: u16, conventions: &Conventions) -> Result<Option<Time>, LogError> {
        let is_untimed = row.stamp.is_none() || conventions.ignores_imprecise_stamps && row.has_imprecise_stamp();
        let time = match (row.stamp, self.period_us) {
            (_, None) if is_untimed => return Ok(None),
            // Even a stamp that many samples share says when the first was taken.
            (Some(stamp), _) if !is_untimed || self.last.is_none() => {
                if is_untimed {
                    self.begins_sample(row, gpu);
                }
                self.resolve(stamp, conventions).ok_or(LogError::DateOrder { line: row.line })?
            }
            (_, period_us) => {
                self.is_relative |= self.last.is_none();
                let step_us = if self.begins_sample(row, gpu) { period_us.unwrap_or(0) } else { 0 };
                self.last.map_or(Time::ZERO, |last| last.plus(step_us))
            }
        };
        self.last = Some(time);
        Ok(Some(time))
    }

    /// A sample ends where something comes round again.
    fn begins_sample(&mut self, row: &Row, gpu: u16) -> bool {
        let has_rows_of = |gpu| self.sampled.range((gpu, None)..=(gpu, Some(u32::MAX))).next().is_some();
        // pmon goes through the GPUs in order, and prints a row with no pid only for a GPU that has no other.
        let pmon_went_round = row.format == Format::Pmon
            && (self.sampled.last().is_some_and(|&(highest, _)| gpu < highest)
                || self.sampled.contains(&(gpu, None))
                || row.pid.is_none() && has_rows_of(gpu));
        let is_subject = !row.values.is_empty();
        let repeats = is_subject && self.sampled.contains(&(gpu, row.pid));
        let begins = !self.sampled.is_empty() && (row.opens_sample || repeats || pmon_went_round);
        if begins {
            self.sampled.clear();
        }
        if is_subject {
            self.sampled.insert((gpu, row.pid));
        }
        begins
    }

    /// `None` if the date shows that the conventions have day and month the wrong way round.
    #[inline]
    fn resolve(&mut self, stamp: Timestamp, conventions: &Conventions) -> Option<Time> {
        let clock_us = stamp.face_value_us(conventions.date_order);
        let unix_us = match stamp {
            Timestamp::Civil(date, time) => {
                let earlier = self.last_date.replace(date).unwrap_or(date);
                if !date.is_certain()
                    && order_shown_by(earlier, date).is_some_and(|order| order != conventions.date_order)
                {
                    return None;
                }
                self.last_clock_us = Some(time.us);
                self.unix_us(clock_us, time)
            }
            Timestamp::Unix(us) => us,
            Timestamp::Time(_) => return Some(self.follow(clock_us, Some(24 * HOUR))),
            Timestamp::PastTheHour(_) => return Some(self.follow(clock_us, Some(HOUR))),
            Timestamp::Elapsed(_) => return Some(self.follow(clock_us, None)),
        };
        let time = Time::from_us(unix_us);
        let following_on = || self.last.map_or(0, |last| last.plus(SECOND).since(time));
        Some(if self.is_relative { time.plus(*self.shift_us.get_or_insert_with(following_on)) } else { time })
    }

    #[inline]
    fn unix_us(&mut self, wall_us: i64, time: TimeOfDay) -> i64 {
        let offsets_s = match (time.offset_s, &self.zone, self.offsets) {
            (Some(offset_s), ..) => [offset_s; 2],
            (None, None, _) => [0; 2],
            (None, _, Some((minute, offsets_s))) if minute == wall_us / MINUTE => offsets_s,
            (None, Some(zone), _) => self.offsets.insert((wall_us / MINUTE, zone.offsets_s(wall_us / SECOND))).1,
        };
        let [first, second] = offsets_s.map(|offset_s| wall_us - i64::from(offset_s) * SECOND);
        // In the hour that comes twice, a clock that seems to have gone back is on its second passing.
        if self.last.is_some_and(|last| first < last.as_us() - MINUTE) { second } else { first }
    }

    /// The time of a clock that names no day, and that may come round: the last time plus how far it has moved.
    fn follow(&mut self, clock_us: i64, round_us: Option<i64>) -> Time {
        self.is_relative |= self.last.is_none();
        let earlier_us = self.last_clock_us.replace(clock_us);
        let Some(last) = self.last else { return Time::from_us(clock_us) };
        let moved_us = clock_us - earlier_us.unwrap_or(clock_us);
        // A small step back is a log whose lines were mixed up. A large one is midnight, or a restart on a later day.
        last.plus(match round_us {
            Some(round_us) if moved_us < -round_us / 24 => moved_us.rem_euclid(round_us),
            _ => moved_us,
        })
    }
}
