//! Finds the bytes of long recordings that a window needs, so that the rest can be left unread.
//!
//! Each chunk decodes alone and starts with a clock, so bisection finds the window. The start and the end of each file are
//! read too, since they say what it is and whether it was closed.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use gpulse_core::codec::{Decoder, HEADER, MAX_FRAME, find_clock};
use gpulse_core::stats::Span;
use gpulse_core::{Boundary, Clock, EventKind, Record, SECOND, Sample, Series, Sink, Time};

use crate::options::SummaryOptions;

/// How much is read on either side of the window: three of the longest default period, and the lag of late samples.
const MARGIN_US: i64 = 200 * SECOND;
/// About how much is read at each end of a file.
const END_BYTES: u64 = 8 << 10;
/// So many chunks, spread over a file, are checked for being of one recorder and in order.
const PROBES: u64 = 64;
const MIN_PROBE_SPACING: u64 = 256 << 10;
/// How many values a series needs in the margin before the window, and in that after it.
const ENOUGH_VALUES: [u32; 2] = [2, 1];

/// Plans the reading of one window from some recordings, and checks that the plan leaves out nothing that it depends on.
#[derive(Debug)]
pub struct WindowPlanner {
    window: Span,
    /// The window and its margins.
    wanted: Span,
    /// Of the file in hand: its first clock and its host's number.
    clock: Option<Clock>,
    host: usize,
    hosts: Vec<String>,
    /// From the first sample that is read to the last.
    recorded: Span,
    /// For each series of a GPU: how many values it has in the margin before the window, and in that after it.
    margins: HashMap<(usize, Series), [u32; 2]>,
    /// The latest series and margin that was seen to have enough values. Most samples come in runs of one series.
    filled: Option<((usize, Series), bool)>,
    needs_all: bool,
}

impl WindowPlanner {
    /// `None` if the options ask for all of the input, or for phases, which are fitted over all of it.
    pub fn new(options: &SummaryOptions) -> Option<Self> {
        let window = options.window();
        (window != Span::ALL && options.phases.is_empty()).then(|| Self {
            window,
            wanted: Span { start: window.start.plus(-MARGIN_US), end: window.end.plus(MARGIN_US) },
            clock: None,
            host: 0,
            hosts: Vec::new(),
            recorded: Span::EMPTY,
            margins: HashMap::new(),
            filled: None,
            needs_all: false,
        })
    }

    /// The parts of the next file to read, in order. `None` if all the files must be read whole.
    pub fn plan(&mut self, file: &mut (impl Read + Seek)) -> io::Result<Option<Vec<Range<u64>>>> {
        let Some(parts) = parts_of(file, self.wanted)? else { return Ok(None) };
        self.clock = None;
        let mut decoder = Decoder::new(vec![0; MAX_FRAME]);
        let mut piece = Vec::new();
        for part in &parts {
            for start in part.clone().step_by(MAX_FRAME) {
                read_at(file, start..part.end.min(start + MAX_FRAME as u64), &mut piece)?;
                decoder.feed(&piece, self);
                if self.needs_all {
                    return Ok(None);
                }
            }
        }
        decoder.finish(self);
        Ok(Some(parts))
    }

    /// Whether the planned parts give the window's figures. They do not if a series has no values near one of its ends, as
    /// when a GPU is lost or is read very seldom: what lies between its samples then depends on some that are far away.
    pub fn is_enough(&self) -> bool {
        let (has_earlier, has_later) = (self.recorded.start < self.wanted.start, self.recorded.end > self.wanted.end);
        let is_known = |&[before, after]: &[u32; 2]| {
            (before >= ENOUGH_VALUES[0] || !has_earlier) && (after >= ENOUGH_VALUES[1] || !has_later)
        };
        !self.needs_all && self.margins.values().all(is_known)
    }

    fn unix(&self, time: Time) -> Time {
        self.clock.map_or(time, |clock| Time::from_us(clock.to_unix_us(time)))
    }
}

impl Sink for WindowPlanner {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => self.sample(sample),
            Record::Clock(clock) => self.needs_all |= !follows(*self.clock.get_or_insert(clock), clock),
            Record::Origin(origin) => {
                self.host = self.hosts.iter().position(|host| host == origin.host).unwrap_or_else(|| {
                    self.hosts.push(origin.host.to_owned());
                    self.hosts.len() - 1
                });
            }
            // A job's idle time and a phase's energy depend on all of the run.
            Record::Job(_) | Record::Mark(_) => self.needs_all = true,
            // The recovery from a fault may be left unread.
            Record::Event(event) if matches!(event.kind, EventKind::Fault(_)) => {
                self.needs_all |= event.time.is_none_or(|time| self.unix(time) < self.wanted.start);
            }
            _ => {}
        }
    }

    fn sample(&mut self, sample: Sample) {
        let Some(time) = sample.time.map(|time| self.unix(time)) else { return self.needs_all = true };
        self.recorded.include(time);
        let margin @ (series, is_after) = ((self.host, sample.series), time > self.window.end);
        let is_counted = sample.value.is_ok() && sample.series.pid.is_none() && !self.window.contains(time);
        if is_counted && self.filled != Some(margin) {
            let count = &mut self.margins.entry(series).or_default()[usize::from(is_after)];
            *count += u32::from(self.wanted.contains(time));
            self.filled = Some(margin).filter(|_| *count >= ENOUGH_VALUES[usize::from(is_after)]);
        }
    }

    fn boundary(&mut self, boundary: Boundary) {
        self.needs_all |= boundary == Boundary::NewFile;
    }
}

/// Whether `later` can come after `earlier` in one recording whose wall clock was not stepped.
fn follows(earlier: Clock, later: Clock) -> bool {
    earlier.time <= later.time && earlier.to_unix_us(later.time).abs_diff(later.unix_us) <= SECOND.unsigned_abs()
}

/// Its start, the chunks of the Unix times `wanted`, and its end.
///
/// `None` if it is no recording, is compressed, or is seen to be several that were joined out of order.
fn parts_of<F: Read + Seek>(file: &mut F, wanted: Span) -> io::Result<Option<Vec<Range<u64>>>> {
    let length = file.seek(SeekFrom::End(0))?;
    let mut bytes = Vec::new();
    read_at(file, 0..HEADER.len() as u64, &mut bytes)?;
    let is_recording = bytes == HEADER;
    let mut next_chunk = |from: u64| -> io::Result<Option<(u64, Clock)>> {
        read_at(file, from..from + 2 * MAX_FRAME as u64, &mut bytes)?;
        Ok(find_clock(&bytes).map(|(offset, clock)| (from + offset as u64, clock)))
    };
    let Some((_, first)) = next_chunk(0)?.filter(|_| is_recording) else { return Ok(None) };
    let head = next_chunk(END_BYTES)?;
    let tail = match next_chunk(length.saturating_sub(END_BYTES))? {
        None => next_chunk(length.saturating_sub(2 * MAX_FRAME as u64))?,
        found => found,
    };
    let Some((head, tail)) = head.zip(tail).filter(|(head, tail)| head.0 < tail.0) else {
        return Ok(Some(Vec::from_iter(std::iter::once(0..length))));
    };

    let mut clocks = vec![head.1];
    for from in (head.0..tail.0).step_by((length / PROBES).max(MIN_PROBE_SPACING) as usize).skip(1) {
        clocks.extend(next_chunk(from)?.map(|(_, clock)| clock));
    }
    clocks.push(tail.1);
    let mut is_in_order = clocks.is_sorted_by(|&earlier, &later| follows(earlier, later));

    // The starts of two chunks on either side of a time, as near to it as is worth finding.
    let mut bracket = |unix: Time| -> io::Result<Range<u64>> {
        let time = first.to_time(unix.as_us());
        let (mut low, mut high) = match () {
            () if time <= head.1.time => (head.0, head.0),
            () if time >= tail.1.time => (tail.0, tail.0),
            () => (head.0, tail.0),
        };
        while high - low > END_BYTES {
            let middle = next_chunk(low.midpoint(high))?.filter(|&(start, _)| start < high);
            is_in_order &= middle.is_none_or(|(_, clock)| follows(head.1, clock) && follows(clock, tail.1));
            match middle {
                Some((start, clock)) if clock.time < time => low = start,
                Some((start, _)) => high = start,
                None => break,
            }
        }
        Ok(low..high)
    };
    let parts = vec![0..head.0, bracket(wanted.start)?.start..bracket(wanted.end)?.end, tail.0..length];
    Ok(is_in_order.then_some(parts))
}

fn read_at(file: &mut (impl Read + Seek), range: Range<u64>, bytes: &mut Vec<u8>) -> io::Result<()> {
    bytes.clear();
    bytes.reserve((range.end - range.start) as usize);
    file.seek(SeekFrom::Start(range.start))?;
    file.by_ref().take(range.end - range.start).read_to_end(bytes).map(drop)
}
