//! The ring under stress, and the calls that write to it.

use std::sync::atomic::Ordering;

use gpulse_core::{Edge, Gpu, Record, Sink, Time, Watermark};

use super::entry::Entry;
use super::ring::{Reader, Ring, TIMEOUT_US};
use super::segment::BANK_WORDS;
use super::*;

fn entry(edge: Edge, items: u64, name: &str) -> Entry<'_> {
    Entry { edge, time: Time::from_us(5), id: PhaseId::from_bits(7), items, name, device: "" }
}

fn open() -> (Ring, Reader) {
    let ring = Ring::create().unwrap();
    let reader = Reader::open(&ring);
    (ring, reader)
}

/// The items of each entry read, and the count lost.
fn read(ring: &Ring, reader: &mut Reader, now_us: i64) -> (Vec<u64>, u64) {
    let mut items = Vec::new();
    let lost = reader.read(ring, Time::from_us(now_us), |entry| items.push(entry.items));
    (items, lost)
}

#[test]
fn texts_of_every_length_survive() {
    let (ring, mut reader) = open();
    let writer = Ring::attach(&ring.address()).unwrap();
    let text: String = ('!'..='~').cycle().take(255).collect();
    for length in 0..=255 {
        let sent = Entry { device: &text[length..], ..entry(Edge::Begin, u64::MAX, &text[..length]) };
        assert!(writer.push(&sent));
        let mut count = 0;
        reader.read(&ring, Time::ZERO, |got| {
            assert_eq!(got, sent);
            count += 1;
        });
        assert_eq!(count, 1);
    }
}

#[test]
fn only_the_exact_address_attaches() {
    let (ring, _) = open();
    let address = ring.address();
    let (position, _) = address.rsplit_once(':').unwrap();
    for wrong in [format!("{position}:1"), address.replace("v1", "v2"), "v1:-1:0".into(), "v1".into(), String::new()] {
        assert!(Ring::attach(&wrong).is_none(), "{wrong}");
    }
    drop(ring);
    assert!(Ring::attach(&address).is_none());
}

#[test]
fn a_slow_writer_is_waited_for() {
    let (ring, mut reader) = open();
    let slow = entry(Edge::Begin, 2, "slow");
    ring.push(&entry(Edge::Begin, 1, "a"));
    let (room, position) = ring.reserve(&slow).unwrap();
    ring.push(&entry(Edge::End, 3, ""));
    assert_eq!(read(&ring, &mut reader, 0), (vec![1], 0));
    ring.push(&entry(Edge::End, 4, ""));
    assert_eq!(read(&ring, &mut reader, TIMEOUT_US - 1), (vec![], 0));
    slow.store(room, position);
    assert_eq!(read(&ring, &mut reader, TIMEOUT_US), (vec![2, 3, 4], 0));
}

#[test]
fn a_dead_writer_costs_one_entry_and_an_earlier_turn_does_not_show_through() {
    let (ring, mut reader) = open();
    for _ in 0..2 {
        ring.push(&entry(Edge::Begin, 1, "same"));
        assert_eq!(read(&ring, &mut reader, 0), (vec![1], 0));
    }
    ring.reserve(&entry(Edge::Begin, 1, "same")).unwrap();
    ring.push(&entry(Edge::End, 2, ""));
    assert_eq!(read(&ring, &mut reader, 0), (vec![], 0));
    assert_eq!(read(&ring, &mut reader, TIMEOUT_US), (vec![2], 1));
}

#[test]
fn a_full_bank_counts_its_losses_and_still_takes_ends() {
    let (ring, mut reader) = open();
    let name = "n".repeat(MAX_NAME_BYTES);
    let offered = BANK_WORDS / 32;
    let taken = (0..offered).filter(|_| ring.push(&entry(Edge::Begin, 0, &name))).count();
    assert!((4 * 20_000..offered).contains(&taken), "{taken}");
    assert!((0..taken).all(|_| ring.push(&entry(Edge::End, 0, ""))));
    let (items, lost) = read(&ring, &mut reader, 0);
    assert_eq!((items.len(), lost as usize), (2 * taken, offered - taken));
    assert!(ring.push(&entry(Edge::Begin, 0, &name)));
}

#[test]
fn racing_writers_lose_nothing_and_keep_their_order() {
    const EACH: u64 = 10_000;
    let (ring, mut reader) = open();
    let mut next = [0; 4];
    std::thread::scope(|scope| {
        for name in ["0", "1", "2", "3"] {
            scope.spawn(|| (0..EACH).all(|serial| ring.push(&entry(Edge::Begin, serial, name))));
        }
        while next != [EACH; 4] {
            let lost = reader.read(&ring, Time::ZERO, |entry| {
                let expected = &mut next[entry.name.parse::<usize>().unwrap()];
                assert_eq!(entry.items, *expected);
                *expected += 1;
            });
            assert_eq!(lost, 0);
            std::thread::yield_now();
        }
    });
}

#[test]
fn the_ring_works_again_after_any_scribbling() {
    let (ring, mut reader) = open();
    let mut noise = 1_u64;
    for round in 0..4 {
        let now_us = 2 * round * TIMEOUT_US;
        for index in 0..20_000 {
            noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            // Some rounds leave shapes that could be an entry's.
            let mask = [u64::MAX, 0xFFFF_FFFF_0001_FFFF][round as usize % 2];
            ring.word(index).store(noise & mask, Ordering::Relaxed);
        }
        assert_eq!(read(&ring, &mut reader, now_us).0, [0_u64; 0]);
        assert_eq!(read(&ring, &mut reader, now_us + TIMEOUT_US).0, [0_u64; 0]);
        ring.push(&entry(Edge::Begin, 9, "after"));
        assert_eq!(read(&ring, &mut reader, now_us + TIMEOUT_US), (vec![9], 0));
    }
}

#[test]
fn named_ends_find_their_begins() {
    let collector = Collector::new().unwrap();
    let ring = Ring::attach(collector.environment().1.rsplit(',').next().unwrap()).unwrap();
    let (begin, end) = (Edge::Begin, Edge::End);
    let marks =
        [(begin, "a", "0"), (begin, "a", "1"), (begin, "b", ""), (end, "a", "0"), (end, "a", ""), (end, "a", "")];
    for (edge, name, device) in marks {
        ring.push(&Entry { id: PhaseId::NONE, device, ..entry(edge, 0, name) });
    }
    let mut ids = Vec::new();
    collector.finish(&mut |record: Record<'_>| {
        let Record::Mark(mark) = record else { panic!("{record:?}") };
        ids.push(mark.id);
    });
    assert_eq!(ids, [1, 2, 3, 1, 2, 6]);
}

/// The one test that marks through the process's own state, which all threads share.
#[test]
fn a_process_marks_for_each_of_its_collectors() {
    let mut lines = Vec::new();
    let started = crate::clock::now();
    let note = |record: Record<'_>| match record {
        Record::Mark(mark) => {
            assert!((started..=crate::clock::now()).contains(&mark.time));
            assert_eq!(mark.writer, std::process::id());
            lines.push(format!("{:?} {} {:?} {}", mark.edge, mark.name.len(), mark.gpu, mark.items));
        }
        Record::Watermark(_) => lines.push("watermark".into()),
        _ => {}
    };
    let mut sink = WithMarks::new(Collector::for_this_process().unwrap(), note);
    let second = Collector::for_this_process().unwrap();
    let mut gpu = Gpu::new(3);
    gpu.uuid = "GPU-abc";
    sink.record(Record::Gpu(gpu));

    phase_on("step", &Device::uuid("abc").unwrap()).add_items(32);
    sink.record(Record::Watermark(Watermark { gpu: 3, time: started }));
    end_at(Time::MAX, begin_at(Time::MIN, &"é".repeat(200), None), 0);
    end(PhaseId::from_bits(u64::MAX), 0);
    let _ = sink.finish();
    assert_eq!(lines, ["Begin 4 Some(3) 0", "End 0 None 32", "watermark", "Begin 254 None 0", "End 0 None 0"]);

    let (address, mut count) = (second.environment(), 0);
    second.finish(&mut |_: Record<'_>| count += 1);
    assert_eq!(count, 4);
    assert_eq!(Collector::for_this_process().unwrap().environment(), address, "its ring is used again");
}
