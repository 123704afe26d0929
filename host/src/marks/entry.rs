//! One mark as it lies in a ring.
//!
//! | Word | Content |
//! | --- | --- |
//! | 0 | The checksum (high half), and the shape: edge, length of the device and length of the name, a byte each |
//! | 1 to 3 | Time, phase id, items |
//! | then | The name and the device, each padded to whole words |
//!
//! The checksum covers the rest and the entry's position in the ring, and is stored last. So an entry that is
//! half written, overwritten or left from an earlier turn does not read.

use std::sync::atomic::Ordering;

use gpulse_core::{Edge, Time};

use super::segment::AtomicU64;

const FIXED_WORDS: usize = 4;
const MAX_TEXT_WORDS: usize = (u8::MAX as usize).div_ceil(8);

/// Room for the two texts of any entry.
pub(super) type Scratch = [[u8; 8]; 2 * MAX_TEXT_WORDS];
pub(super) const SCRATCH: Scratch = [[0; 8]; 2 * MAX_TEXT_WORDS];

/// A mark on its way to a collector. Neither text is longer than 255 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry<'a> {
    pub(super) edge: Edge,
    pub(super) time: Time,
    pub(super) id: super::PhaseId,
    pub(super) items: u64,
    pub(super) name: &'a str,
    /// Empty if the phase is tied to no GPU.
    pub(super) device: &'a str,
}

impl<'a> Entry<'a> {
    #[inline]
    pub(super) fn words(&self) -> usize {
        FIXED_WORDS + self.name.len().div_ceil(8) + self.device.len().div_ceil(8)
    }

    /// Fills `room`, which is as long as [`words`](Self::words) says.
    #[inline]
    pub(super) fn store(&self, room: &[AtomicU64], position: u64) {
        let Some((first, rest)) = room.split_first() else { return };
        let shape = u32::from_le_bytes([self.name.len() as u8, self.device.len() as u8, self.edge as u8, 0]);
        let mut checksum = Checksum::new(position, shape);
        let mut slots = rest.iter();
        let mut put = |word| {
            checksum.add(word);
            if let Some(slot) = slots.next() {
                slot.store(word, Ordering::Relaxed);
            }
        };
        [self.time.as_us() as u64, self.id.to_bits(), self.items].into_iter().for_each(&mut put);
        for text in [self.name, self.device] {
            let (whole, tail) = text.as_bytes().as_chunks();
            whole.iter().for_each(|bytes| put(u64::from_le_bytes(*bytes)));
            if !tail.is_empty() {
                put(tail.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
            }
        }
        first.store(checksum.first_word(shape), Ordering::Release);
    }

    /// The entry at the start of `words`, if a whole one is there. Each word is read once, since it may change.
    pub(super) fn load(words: &[AtomicU64], position: u64, scratch: &'a mut Scratch) -> Option<Self> {
        let first = words.first()?.load(Ordering::Acquire);
        let shape = first as u32;
        let [name_bytes, device_bytes, edge, 0] = shape.to_le_bytes().map(usize::from) else { return None };
        let edge = *[Edge::Begin, Edge::End].get(edge)?;
        let name_words = name_bytes.div_ceil(8);
        let device_words = device_bytes.div_ceil(8);
        let ([_, fixed @ ..], text) = words.split_first_chunk::<FIXED_WORDS>()?;

        let mut checksum = Checksum::new(position, shape);
        let mut take = |slot: &AtomicU64| checksum.add(slot.load(Ordering::Relaxed));
        let [time, id, items] = fixed.each_ref().map(&mut take);
        for (bytes, slot) in scratch.iter_mut().zip(text.get(..name_words + device_words)?) {
            *bytes = take(slot).to_le_bytes();
        }
        if checksum.first_word(shape) != first {
            return None;
        }
        let (name, device) = scratch.as_flattened().split_at(8 * name_words);
        Some(Self {
            edge,
            time: Time::from_us(time as i64),
            id: super::PhaseId::from_bits(id),
            items,
            name: str::from_utf8(&name[..name_bytes]).ok()?,
            device: str::from_utf8(&device[..device_bytes]).ok()?,
        })
    }
}

/// A multiplicative hash. It guards against accidents only: a writer is free to make up marks anyway.
struct Checksum(u64);

impl Checksum {
    #[inline]
    fn new(position: u64, shape: u32) -> Self {
        let mut checksum = Self(0);
        checksum.add(position);
        checksum.add(shape.into());
        checksum
    }

    /// Takes `word` in, and hands it back.
    #[inline]
    fn add(&mut self, word: u64) -> u64 {
        self.0 = (self.0.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        word
    }

    /// Never zero, so that untouched memory holds no entry.
    #[inline]
    fn first_word(&self, shape: u32) -> u64 {
        (self.0 >> 32 | 1) << 32 | u64::from(shape)
    }
}
