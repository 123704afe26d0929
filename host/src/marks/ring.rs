//! The queue in shared memory: any number of writers, one reader.
//!
//! It is a ring of two banks. Writers reserve room in one by a compare-and-swap of the head, and the reader turns
//! them to the other before it reads. Each turn starts at the beginning of its bank, so the memory in use is what
//! the busiest turn wrote, and a job that marks nothing costs one page. A writer owns nothing here, so any number
//! may come and go, and one that dies costs only the entry that it was writing.
//!
//! The reader trusts nothing that it finds: every length is bounded, and every entry has a checksum.
//!
//! `tests/ring_model.rs` runs this file under loom, with its own `segment` module.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::atomic::Ordering;

use gpulse_core::{Edge, MILLISECOND, Time};

use super::entry::{Entry, SCRATCH};
use super::segment::{AtomicU64, BANK_WORDS, HEADER_WORDS, Segment};

/// Part of a ring's address. It changes with the layout, and a writer leaves other versions alone.
const VERSION: &str = "v1";

/// Words of the header: a random number that tells this ring from any other segment, the [`Head`], and a count of
/// the entries that found no room.
const TOKEN: usize = 0;
const HEAD: usize = 8;
const REFUSED: usize = 16;
const RING_WORDS: usize = HEADER_WORDS + 2 * BANK_WORDS;
/// The last of a bank is kept for ends, since a phase that loses its end would seem to go on for ever.
const BEGIN_WORDS: usize = BANK_WORDS - BANK_WORDS / 8;
/// How much of a bank stays in memory after a burst.
const RESIDENT_WORDS: usize = BANK_WORDS / 8;

/// How long the reader waits for a reserved entry before it takes its writer for dead.
pub(super) const TIMEOUT_US: i64 = 800 * MILLISECOND;

/// The state of the present turn, which fits one word.
#[derive(Clone, Copy, Debug, Default)]
struct Head {
    /// Whether anyone reads.
    is_open: bool,
    /// Its parity is the bank.
    turn: u16,
    entries: usize,
    words: usize,
}

impl Head {
    const FIELD: u64 = (1 << 23) - 1;

    #[inline]
    fn unpack(bits: u64) -> Self {
        let field = |shift: u32| (bits >> shift & Self::FIELD) as usize;
        Self { is_open: bits >> 63 == 1, turn: (bits >> 46) as u16, entries: field(23), words: field(0) }
    }

    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.is_open) << 63 | u64::from(self.turn) << 46 | (self.entries as u64) << 23 | self.words as u64
    }
}

/// What an entry's checksum is bound to.
#[inline]
fn position(turn: u16, offset: usize) -> u64 {
    u64::from(turn) << 32 | offset as u64
}

#[inline]
fn bank_start(turn: u16) -> usize {
    HEADER_WORDS + usize::from(turn % 2) * BANK_WORDS
}

/// A ring, as this process sees it.
#[derive(Debug)]
pub(super) struct Ring {
    segment: Segment,
    token: u64,
}

impl Ring {
    /// A ring that is closed until it has a [`Reader`].
    pub(super) fn create() -> io::Result<Self> {
        let ring = Self { segment: Segment::create(RING_WORDS)?, token: RandomState::new().hash_one(()) };
        ring.word(TOKEN).store(ring.token, Ordering::Relaxed);
        Ok(ring)
    }

    /// The ring at `address`, unless that has gone, is on another machine or is of another version.
    pub(super) fn attach(address: &str) -> Option<Self> {
        let (id, token) = address.strip_prefix(VERSION)?.strip_prefix(':')?.split_once(':')?;
        let token = u64::from_str_radix(token, 16).ok()?;
        let ring = Self { segment: Segment::attach(id.parse().ok()?, RING_WORDS).ok()?, token };
        (ring.word(TOKEN).load(Ordering::Relaxed) == token).then_some(ring)
    }

    pub(super) fn address(&self) -> String {
        format!("{VERSION}:{}:{:x}", self.segment.id(), self.token)
    }

    #[inline]
    pub(super) fn word(&self, index: usize) -> &AtomicU64 {
        &self.segment.words()[index]
    }

    #[inline]
    fn bank(&self, turn: u16) -> &[AtomicU64] {
        &self.segment.words()[bank_start(turn)..][..BANK_WORDS]
    }

    #[inline]
    fn head(&self) -> Head {
        Head::unpack(self.word(HEAD).load(Ordering::Relaxed))
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.head().is_open
    }

    /// Writes an entry, or counts it as lost and returns false.
    #[inline]
    pub(super) fn push(&self, entry: &Entry<'_>) -> bool {
        self.reserve(entry).map(|(room, position)| entry.store(room, position)).is_some()
    }

    #[inline]
    pub(super) fn reserve(&self, entry: &Entry<'_>) -> Option<(&[AtomicU64], u64)> {
        let length = entry.words();
        let limit = if entry.edge == Edge::Begin { BEGIN_WORDS } else { BANK_WORDS };
        let reserved = self.word(HEAD).fetch_update(Ordering::Acquire, Ordering::Relaxed, |bits| {
            let head = Head::unpack(bits);
            let next = Head { entries: head.entries + 1, words: head.words + length, ..head };
            (head.is_open && next.words <= limit).then(|| next.pack())
        });
        let head = Head::unpack(reserved.inspect_err(|_| self.count_loss()).ok()?);
        Some((&self.bank(head.turn)[head.words..][..length], position(head.turn, head.words)))
    }

    pub(super) fn count_loss(&self) {
        self.word(REFUSED).fetch_add(1, Ordering::Relaxed);
    }

    /// Turns writers away, and gives the banks' memory back.
    pub(super) fn close(&self) {
        self.word(HEAD).store(Head { turn: self.head().turn, ..Head::default() }.pack(), Ordering::Relaxed);
        self.segment.release(HEADER_WORDS..RING_WORDS);
    }
}

/// A turn that writers have left, and how far it has been read.
#[derive(Clone, Copy, Debug)]
struct Batch {
    turn: u16,
    words: usize,
    offset: usize,
    unread: usize,
    ended: Time,
}

/// The reader's own state, which is out of the writers' reach.
#[derive(Debug)]
pub(super) struct Reader {
    turn: u16,
    /// A turn with an entry that is not yet whole.
    waiting: Option<Batch>,
}

impl Reader {
    pub(super) fn open(ring: &Ring) -> Self {
        let turn = ring.head().turn.wrapping_add(1);
        ring.word(REFUSED).store(0, Ordering::Relaxed);
        ring.word(HEAD).store(Head { is_open: true, turn, ..Head::default() }.pack(), Ordering::Release);
        Self { turn, waiting: None }
    }

    /// Gives `take` the entries in the order of their reservation, and returns how many were lost.
    ///
    /// It stops at an entry that is still being written, until [`TIMEOUT_US`] have passed.
    pub(super) fn read(&mut self, ring: &Ring, now: Time, mut take: impl FnMut(Entry<'_>)) -> u64 {
        let mut lost = ring.word(REFUSED).swap(0, Ordering::Relaxed).min(u32::MAX.into());
        if let Some(batch) = self.waiting.take() {
            lost += self.read_batch(ring, batch, now, &mut take);
        }
        if self.waiting.is_none() {
            let batch = self.end_turn(ring, now);
            lost += self.read_batch(ring, batch, now, &mut take);
        }
        lost
    }

    fn end_turn(&mut self, ring: &Ring, now: Time) -> Batch {
        let turn = self.turn;
        self.turn = turn.wrapping_add(1);
        let next = Head { is_open: true, turn: self.turn, ..Head::default() };
        let head = Head::unpack(ring.word(HEAD).swap(next.pack(), Ordering::AcqRel));
        Batch { turn, words: head.words.min(BANK_WORDS), offset: 0, unread: head.entries, ended: now }
    }

    fn read_batch(&mut self, ring: &Ring, mut batch: Batch, now: Time, take: &mut impl FnMut(Entry<'_>)) -> u64 {
        let words = &ring.bank(batch.turn)[..batch.words];
        let mut scratch = SCRATCH;
        while batch.offset < batch.words {
            match Entry::load(&words[batch.offset..], position(batch.turn, batch.offset), &mut scratch) {
                Some(entry) => {
                    batch.offset += entry.words();
                    batch.unread = batch.unread.saturating_sub(1);
                    take(entry);
                }
                None if now.since(batch.ended) < TIMEOUT_US => {
                    self.waiting = Some(batch);
                    return 0;
                }
                // Its length is unknown, so look for the next checksum.
                None => batch.offset += 1,
            }
        }
        if batch.words > RESIDENT_WORDS {
            let start = bank_start(batch.turn);
            ring.segment.release(start + RESIDENT_WORDS..start + BANK_WORDS);
        }
        batch.unread as u64
    }

    /// Whether some entry was reserved and has been neither read nor given up.
    pub(super) fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }
}
