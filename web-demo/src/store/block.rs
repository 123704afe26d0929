//! A part of a store that can be read alone.
//!
//! Each entry starts with a varint tag. For a sample, that holds its track and says which varints follow: the change
//! in time since the entry before, and the value. For a row, it holds its first track, and after the change in time come
//! the number of its values and the change in each. Its tracks are consecutive.

use gpulse_core::stats::Span;
use gpulse_core::{Absence, Column, Gpu, Job, Mark, Origin, Process, Reading, Record, Time, Watermark};

const FULL_BYTES: usize = 32 << 10;
/// Enough for the last entry, unless that is a very wide row.
const SPARE_BYTES: usize = 256;

const KIND: u64 = 0b111;
const UNCHANGED: u64 = 0;
const CHANGED: u64 = 1;
const WHOLE: u64 = 2;
const ABSENT: u64 = 3;
const WATERMARK: u64 = 4;
const OTHER: u64 = 5;
const ROW: u64 = 6;
const DAMAGE: u64 = 7;
const NEW_TIME: u64 = 1 << 3;
const JOINED: u64 = 1 << 4;
const FLAG_BITS: u32 = 5;

/// A sample as a store keeps it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Point {
    /// Its index in [`Store::tracks`](super::Store::tracks).
    pub(crate) track: usize,
    pub(crate) time: Time,
    pub(crate) value: Reading,
    /// Whether the series is known throughout the time since its previous sample.
    pub(crate) is_joined: bool,
}

#[derive(Debug)]
pub(super) enum Entry<'a> {
    Point(Point),
    /// Points of consecutive tracks, which differ from `first` only in their values.
    Row {
        first: Point,
        values: &'a [Reading],
    },
    Watermark(Watermark),
    /// The next of [`Block::others`].
    Other,
    /// Records were lost here.
    Damage,
}

pub(super) enum Value {
    Whole(i64),
    /// Since the track's previous sample, which is in this block and has a value.
    Change(i64),
    Absent(Absence),
}

#[derive(Debug, Default)]
pub(super) struct Block {
    bytes: Vec<u8>,
    /// Each with its text taken out, and put in `text` with its length in `lengths`.
    others: Vec<Record<'static>>,
    text: String,
    lengths: Vec<usize>,
    span: Span,
    time: Time,
    tracks: usize,
}

impl Block {
    pub(super) fn preallocated() -> Self {
        Self { bytes: Vec::with_capacity(FULL_BYTES + SPARE_BYTES), ..Self::default() }
    }

    pub(super) fn encoded_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.encoded_bytes() >= FULL_BYTES
    }

    /// The time that its samples span.
    pub(super) fn span(&self) -> Span {
        self.span
    }

    #[inline]
    pub(super) fn push_sample(&mut self, track: usize, time: Time, value: Value, is_joined: bool) {
        let (kind, number) = match value {
            Value::Change(0) => (UNCHANGED, None),
            Value::Change(change) => (CHANGED, Some(change)),
            Value::Whole(value) => (WHOLE, Some(value)),
            Value::Absent(absence) => (ABSENT, Some(absence.code().into())),
        };
        self.push_tag(track as u64, if is_joined { kind | JOINED } else { kind }, time);
        if let Some(number) = number {
            self.push_signed(number);
        }
        self.span.include(time);
        self.tracks = self.tracks.max(track + 1);
    }

    /// Adds a sample for each track from `first` on, all of which have had one in this block. One that was absent is
    /// absent again.
    #[inline]
    pub(super) fn push_row(
        &mut self,
        first: usize,
        time: Time,
        changes: impl ExactSizeIterator<Item = i64>,
        is_joined: bool,
    ) {
        self.push_tag(first as u64, if is_joined { ROW | JOINED } else { ROW }, time);
        self.push_varint(changes.len() as u64);
        for change in changes {
            self.push_signed(change);
        }
        self.span.include(time);
    }

    pub(super) fn push_watermark(&mut self, Watermark { gpu, time }: Watermark) {
        self.push_tag(gpu.into(), WATERMARK, time);
    }

    pub(super) fn push_damage(&mut self) {
        self.push_varint(DAMAGE);
    }

    pub(super) fn push_other(&mut self, record: Record<'_>) {
        let kept = map_text(record, |text| {
            self.text.push_str(text);
            self.lengths.push(text.len());
            ""
        });
        if let Some(kept) = kept {
            self.others.push(kept);
            self.push_varint(OTHER);
        }
    }

    #[inline(always)]
    fn push_tag(&mut self, subject: u64, flags: u64, time: Time) {
        let step_us = time.since(self.time);
        self.time = time;
        self.push_varint(subject << FLAG_BITS | flags | if step_us == 0 { 0 } else { NEW_TIME });
        if step_us != 0 {
            self.push_signed(step_us);
        }
    }

    #[inline(always)]
    fn push_signed(&mut self, number: i64) {
        self.push_varint((number << 1 ^ number >> 63).cast_unsigned());
    }

    #[inline(always)]
    fn push_varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    pub(super) fn others(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = self.text.as_str();
        let mut lengths = self.lengths.iter();
        self.others.iter().filter_map(move |&record| {
            map_text(record, |_| {
                let text;
                (text, rest) = rest.split_at(lengths.next().copied().unwrap_or_default());
                text
            })
        })
    }

    // A call for each entry would cost as much as decoding it.
    #[inline(always)]
    pub(super) fn decode(&self, mut visit: impl FnMut(Entry<'_>)) {
        let bytes = &mut self.bytes.iter();
        let mut time = Time::ZERO;
        let mut latest: Vec<Reading> = vec![Ok(0); self.tracks];
        while !bytes.as_slice().is_empty() {
            let tag = take_varint(bytes);
            if tag & NEW_TIME != 0 {
                time = time.plus(take_signed(bytes));
            }
            let track = (tag >> FLAG_BITS) as usize;
            let point = |value| Point { track, time, value, is_joined: tag & JOINED != 0 };
            let changed = |old: Reading, change| old.map(|old| old.wrapping_add(change));
            visit(match tag & KIND {
                ROW => {
                    let values = &mut latest[track..][..take_varint(bytes) as usize];
                    values.iter_mut().for_each(|value| *value = changed(*value, take_signed(bytes)));
                    Entry::Row { first: point(values[0]), values }
                }
                WATERMARK => Entry::Watermark(Watermark { gpu: track as u16, time }),
                OTHER => Entry::Other,
                DAMAGE => Entry::Damage,
                kind => {
                    latest[track] = match kind {
                        UNCHANGED => latest[track],
                        CHANGED => changed(latest[track], take_signed(bytes)),
                        WHOLE => Ok(take_signed(bytes)),
                        _ => Err(Absence::from_code(take_signed(bytes) as u8).unwrap_or(Absence::Failed)),
                    };
                    Entry::Point(point(latest[track]))
                }
            });
        }
    }
}

#[inline(always)]
fn take_varint(bytes: &mut std::slice::Iter<'_, u8>) -> u64 {
    let (mut number, mut shift) = (0, 0);
    for &byte in bytes {
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    number
}

#[inline]
fn take_signed(bytes: &mut std::slice::Iter<'_, u8>) -> i64 {
    let number = take_varint(bytes);
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

/// The same record with each text passed through `map`, always in the same order. `None` for an unknown kind.
fn map_text<'a, 'b>(record: Record<'a>, mut map: impl FnMut(&'a str) -> &'b str) -> Option<Record<'b>> {
    Some(match record {
        Record::Origin(old) => {
            let mut new = Origin::new(map(old.source));
            new.driver = map(old.driver);
            new.host = map(old.host);
            new.job_id = map(old.job_id);
            new.replay = old.replay;
            new.rank = old.rank;
            Record::Origin(new)
        }
        Record::Gpu(old) => {
            let mut new = Gpu::new(old.index);
            new.uuid = map(old.uuid);
            new.name = map(old.name);
            new.bus_id = map(old.bus_id);
            new.parent = old.parent;
            new.instance = old.instance;
            new.minor = old.minor;
            Record::Gpu(new)
        }
        Record::Process(old) => {
            let mut new = Process::new(old.pid, map(old.command));
            new.start = old.start;
            new.role = old.role;
            new.owner.uid = old.owner.uid;
            new.owner.user = map(old.owner.user);
            new.owner.label = map(old.owner.label);
            new.owner.job_id = map(old.owner.job_id);
            new.owner.container = map(old.owner.container);
            Record::Process(new)
        }
        Record::Mark(old) => {
            let mut new = Mark::begin(old.time, old.writer, old.id, map(old.name));
            new.edge = old.edge;
            new.gpu = old.gpu;
            new.items = old.items;
            Record::Mark(new)
        }
        Record::Column(old) => Record::Column(Column::new(old.metric, map(old.name), old.unit)),
        Record::Job(old) => {
            let mut new = Job::new(old.start, old.pid, map(old.command));
            new.name = map(old.name);
            Record::Job(new)
        }
        Record::Clock(clock) => Record::Clock(clock),
        Record::Event(event) => Record::Event(event),
        Record::Loss(loss) => Record::Loss(loss),
        _ => return None,
    })
}
