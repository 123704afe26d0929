//! Draining the driver's own buffers of power and utilisation, so that each sample is given once and in order.
//!
//! Every drain asks for the whole buffer. The overlap with the last one shows that nothing was lost. Our position
//! in it is kept in monotonic time, which a step of the wall clock does not move.

use gpulse_core::{Absence, Clock, MILLISECOND, Meaning, Metric, SECOND, Time};

use super::abi::{self, BufferedSample};
use super::api::integer;
use super::calls::Calls;
use super::error::Error;
use super::gauges::{PERCENT, Poll, milli};
use super::scratch::Scratch;
use super::timestamps::{Epoch, JITTER_US, time_of};
use crate::source::{Lost, Output, Request};

/// One of the driver's buffers.
pub(super) struct Buffer {
    pub(super) metric: Metric,
    kind: u32,
    meaning: Meaning,
    /// Well within its depth, which on an H100 is 2.4 s of power and 14 s of utilisation.
    pub(super) drain_us: i64,
    /// With no sample as new as this, the driver has stopped taking them, unless it has been seen to take them seldom.
    stale_us: i64,
    /// It takes no two samples closer than this, so a drain any sooner would be 2.5 ms spent on nothing.
    min_spacing_us: i64,
}

const POWER: Buffer = Buffer {
    metric: Metric::POWER,
    kind: abi::SAMPLES_POWER,
    meaning: Meaning::Filtered,
    drain_us: SECOND,
    stale_us: SECOND / 2,
    min_spacing_us: 0,
};
const GPU_UTIL: Buffer = Buffer {
    metric: Metric::GPU_UTIL,
    kind: abi::SAMPLES_GPU_UTIL,
    meaning: Meaning::Mean,
    drain_us: 10 * SECOND,
    stale_us: 2 * SECOND,
    min_spacing_us: 150 * MILLISECOND,
};
pub(super) static BUFFERS: [Buffer; 3] =
    [POWER, GPU_UTIL, Buffer { metric: Metric::MEM_UTIL, kind: abi::SAMPLES_MEM_UTIL, ..GPU_UTIL }];

/// Samples further apart than this show a buffer that stopped for a while, and not one that fills slowly.
const LONGEST_SPACING_US: i64 = 2 * SECOND;

/// How often a buffer is tried while it gives nothing, and polling stands in for it.
const RETRY_US: i64 = SECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Active,
    /// One drain failed. What it missed is still in the buffer.
    FailedOnce,
    /// It is empty, stale, failing or yet to be tried.
    Inactive,
    /// It has a depth, but refuses to give its samples.
    Refused,
}

/// Our position in one buffer of one GPU.
pub(super) struct History {
    pub(super) buffer: &'static Buffer,
    state: State,
    capacity: usize,
    /// The longest steady spacing seen. An idle RTX 30 or A10 takes one power sample a second, and a busy one fifty.
    slowest_spacing_us: i64,
    /// The time of the last sample given.
    cursor: Option<Time>,
    /// If that sample was the buffer's: its timestamp, and the driver's clock at that drain.
    anchor: Option<(u64, Clock)>,
}

impl History {
    pub(super) fn new(buffer: &'static Buffer) -> Self {
        Self { buffer, state: State::Active, capacity: 256, slowest_spacing_us: 0, cursor: None, anchor: None }
    }

    /// Whether the GPU has this buffer, and the epoch of its timestamps if that is cheap to find.
    pub(super) fn probe(&mut self, calls: &Calls<'_>, scratch: &mut Scratch) -> Result<Option<Epoch>, Error> {
        if self.buffer.metric == Metric::POWER {
            let (samples, _) = self.fetch(calls, scratch).map_err(Error::for_id_argument)?;
            return Ok(samples.last().map(|newest| Epoch::of(newest.time_stamp)));
        }
        // Fetching utilisation takes 2.5 ms, and asking only for the depth takes microseconds.
        // SAFETY: with a null array, the call gives only a count.
        let asked =
            unsafe { calls.api.samples(calls.handle, self.buffer.kind, 0, &mut 0, &mut 0, std::ptr::null_mut()) };
        asked.map(|()| None).map_err(Error::for_id_argument)
    }

    /// Gives what is new in the buffer. While there is nothing, polled values keep the same series going.
    pub(super) fn drain(
        &mut self,
        calls: &mut Calls<'_>,
        scratch: &mut Scratch,
        poll: &mut Poll<'_>,
        request: &Request,
        out: &mut Output<'_>,
    ) -> Result<(), Lost> {
        let Buffer { metric, meaning, drain_us, min_spacing_us, .. } = *self.buffer;
        let now = request.clock.time;
        if self.cursor.is_some_and(|cursor| now.since(cursor) < min_spacing_us) {
            return Ok(());
        }
        let state = match self.state {
            State::Refused => State::Refused,
            // At the start only the latest sample is wanted, and polling gives that without keeping a job waiting.
            _ if self.cursor.is_none() && now.since(request.since) < min_spacing_us => State::Inactive,
            _ => {
                let fetched = self.fetch(calls, scratch);
                let given = calls.classify(fetched)?.map(|(samples, tag)| self.emit(samples, tag, poll, request, out));
                self.state_after(given, now)
            }
        };
        if matches!(state, State::Inactive | State::Refused) && self.cursor < Some(now) {
            out.value(metric, meaning, calls.classify(poll.value(metric))?);
            self.cursor = Some(now);
            self.anchor = None;
        }
        if std::mem::replace(&mut self.state, state) != state {
            out.drain_every(metric, if state == State::Active { drain_us } else { RETRY_US });
        }
        Ok(())
    }

    /// How old the newest sample may be, in a buffer that has not stopped.
    fn stale_us(&self) -> i64 {
        self.buffer.stale_us.max(self.slowest_spacing_us * 3 / 2)
    }

    fn state_after(&self, drained: Result<(), Absence>, now: Time) -> State {
        match drained {
            Err(Absence::Unsupported | Absence::NoPermission) => State::Refused,
            _ if self.anchor.is_none() => State::Inactive,
            Ok(()) if self.cursor > Some(now.plus(-self.stale_us())) => State::Active,
            Err(_) if self.state == State::Active => State::FailedOnce,
            _ => State::Inactive,
        }
    }

    /// The whole buffer, oldest first, and the type of its values.
    fn fetch<'a>(&mut self, calls: &Calls<'_>, scratch: &'a mut Scratch) -> Result<(&'a [BufferedSample], u32), Error> {
        let mut value_type = abi::VALUE_U32;
        let samples = scratch.fill(&mut self.capacity, |count, samples| {
            // SAFETY: `fill` gives an array and its length.
            unsafe { calls.api.samples(calls.handle, self.buffer.kind, 0, &mut value_type, count, samples) }
        })?;
        let written = samples.iter().rposition(|sample| sample.time_stamp != 0).map_or(0, |last| last + 1);
        Ok((&samples[..written], value_type))
    }

    fn emit(
        &mut self,
        samples: &[BufferedSample],
        value_type: u32,
        poll: &mut Poll<'_>,
        request: &Request,
        out: &mut Output<'_>,
    ) {
        let Some(newest) = samples.last() else { return };
        let Buffer { metric, meaning, .. } = *self.buffer;
        let clock = Epoch::of(newest.time_stamp).clock(request.clock);
        self.slowest_spacing_us = self.slowest_spacing_us.max(steady_spacing_us(samples).unwrap_or(0));
        let mut cursor = self.cursor.unwrap_or_else(|| self.first_cursor(samples, clock, request.since));
        let after_anchor = self.after_anchor(samples, clock);
        let (unseen, earlier_clock) = after_anchor.unwrap_or((samples, clock));
        if self.anchor.is_some() && after_anchor.is_none() {
            out.dropped(overwritten(samples, clock, cursor));
        }
        for sample in unseen {
            // Of its two possible times, the true one is the first that keeps the samples in order.
            let readings = [clock, earlier_clock].map(|clock| time_of(sample.time_stamp, clock));
            // One that was taken during this very call is left for the next.
            let is_new = |time: &Time| time.since(cursor) >= JITTER_US && *time <= clock.time;
            let Some(time) = readings.into_iter().filter(is_new).min() else { continue };
            let value = integer(sample.sample_value, value_type).and_then(|number| match metric {
                Metric::POWER => poll.plausible_power(number),
                _ => milli(number, PERCENT),
            });
            out.value_at(time, metric, meaning, value.map_err(Error::absence));
            cursor = time;
            self.cursor = Some(time);
            self.anchor = Some((sample.time_stamp, clock));
        }
    }

    /// For a driver that stamps a sample once and for good: the samples after the last one given, and the clock by
    /// which the first of them may have been stamped. That is not `clock` if the wall clock has stepped since.
    fn after_anchor<'a>(&self, samples: &'a [BufferedSample], clock: Clock) -> Option<(&'a [BufferedSample], Clock)> {
        let (stamp, then) = self.anchor?;
        let index = samples.iter().rposition(|sample| sample.time_stamp == stamp)?;
        let has_stepped = clock.to_time(then.unix_us).since(then.time).abs() > JITTER_US;
        Some((&samples[index + 1..], if has_stepped { then } else { clock }))
    }

    /// A time just before the last sample that is not after `since`, unless that one is stale.
    fn first_cursor(&self, samples: &[BufferedSample], clock: Clock, since: Time) -> Time {
        let times = samples.iter().map(|sample| time_of(sample.time_stamp, clock));
        let lead = times.filter(|time| (0..self.stale_us()).contains(&since.since(*time))).max();
        lead.unwrap_or(since).plus(-JITTER_US)
    }
}

/// The spacing of the newest samples. It is the lesser of two, since one alone may be a pause.
fn steady_spacing_us(samples: &[BufferedSample]) -> Option<i64> {
    let [first, second, third] = samples.last_chunk()?.each_ref().map(|sample| sample.time_stamp);
    let spacing_us = second.checked_sub(first)?.min(third.checked_sub(second)?);
    spacing_us.try_into().ok().filter(|&spacing_us| spacing_us <= LONGEST_SPACING_US)
}

/// About how many samples after `cursor` the driver overwrote before we came back for them.
fn overwritten(samples: &[BufferedSample], clock: Clock, cursor: Time) -> u64 {
    let [oldest, .., newest] = samples else { return 0 };
    let [oldest, newest] = [oldest, newest].map(|sample| time_of(sample.time_stamp, clock));
    let spacing_us = newest.since(oldest) / (samples.len() as i64 - 1);
    if spacing_us <= 0 || oldest > clock.time {
        return 0;
    }
    ((oldest.since(cursor) + spacing_us / 2) / spacing_us - 1).try_into().unwrap_or(0)
}
