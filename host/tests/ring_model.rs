//! The ring of marks under loom, which tries the interleavings of its threads and the orders that memory allows.

#![allow(dead_code, unreachable_pub, reason = "it compiles the crate's own modules, and uses a part of them")]

#[path = "../src/marks/entry.rs"]
mod entry;
#[path = "../src/marks/phase_id.rs"]
mod phase_id;
#[path = "../src/marks/ring.rs"]
mod ring;

/// In place of shared memory: loom's atomics, with room for three entries in a bank.
mod segment {
    pub(super) use loom::sync::atomic::AtomicU64;

    pub(super) const HEADER_WORDS: usize = 17;
    pub(super) const BANK_WORDS: usize = 16;

    #[derive(Debug)]
    pub(super) struct Segment(Vec<AtomicU64>);

    impl Segment {
        pub(super) fn create(length: usize) -> std::io::Result<Self> {
            Ok(Self((0..length).map(|_| AtomicU64::new(0)).collect()))
        }

        pub(super) fn attach(_: i32, _: usize) -> std::io::Result<Self> {
            Err(std::io::ErrorKind::Unsupported.into())
        }

        pub(super) fn id(&self) -> i32 {
            0
        }

        pub(super) fn words(&self) -> &[AtomicU64] {
            &self.0
        }

        pub(super) fn release(&self, _: std::ops::Range<usize>) {}
    }
}

use std::sync::Arc;

use entry::Entry;
use gpulse_core::{Edge, Time};
use phase_id::PhaseId;
use ring::{Reader, Ring};

fn entry(items: u64) -> Entry<'static> {
    Entry { edge: Edge::End, time: Time::from_us(7), id: PhaseId::NONE, items, name: "step", device: "" }
}

/// Each writer pushes its entries while the reader reads twice. Then every entry has been read once, or counted as lost.
fn check(writers: &'static [&'static [u64]]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        let ring = Arc::new(Ring::create().unwrap());
        let mut reader = Reader::open(&ring);
        let spawn = |&all: &&'static [u64]| {
            let ring = Arc::clone(&ring);
            loom::thread::spawn(move || {
                all.iter().copied().filter(|&items| ring.push(&entry(items))).collect::<Vec<_>>()
            })
        };
        let threads: Vec<_> = writers.iter().map(spawn).collect();

        let mut seen = Vec::new();
        let mut read = || {
            reader.read(&ring, Time::ZERO, |found| {
                assert_eq!(found, entry(found.items));
                seen.push(found.items);
            })
        };
        let mut lost = read() + read();
        let written: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        lost += read();

        assert_eq!(seen.len() + lost as usize, writers.concat().len());
        for own in written {
            assert_eq!(seen.iter().copied().filter(|items| own.contains(items)).collect::<Vec<_>>(), own);
        }
    });
}

#[test]
fn two_writers_and_a_reader_lose_nothing() {
    check(&[&[1], &[2]]);
}

#[test]
fn a_writer_keeps_its_order_across_turns_and_a_full_bank_is_counted() {
    check(&[&[1, 2, 3, 4]]);
}
