//! Properties of the recording codec.

use gpulse_core::codec::{Decoder, HEADER, MAX_FRAME, Tally, Writer, looks_like_recording};
use gpulse_core::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Records borrow their text, and the strategies have none to lend.
const TEXTS: [&str; 5] = ["", "forward", "NVIDIA H100 80GB HBM3", "größe \u{1b}[31m", "GPU-5f0c3b0e-0000-1111-2222"];

fn text() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&TEXTS[..])
}

fn number() -> impl Strategy<Value = i64> {
    prop_oneof![any::<i64>(), -99..99_i64, (0..900_i64).prop_map(|n| n * 1000), (0..900_i64).prop_map(|n| n << 16)]
}

fn time() -> impl Strategy<Value = Time> {
    number().prop_map(Time::from_us)
}

prop_compose! {
    fn samples()(
        gpu in prop_oneof![Just(0), any::<u16>()],
        pid in any::<Option<u32>>(),
        metric in prop_oneof![(0..36_u16).prop_map(Metric::from_id), (0..0x8000_u16).prop_map(Metric::local)],
        meaning in 0..4_u8,
        readings in vec((prop::option::weighted(0.9, time()), number(), 0..40_u8), 1..6),
    ) -> Vec<Record<'static>> {
        let mut series = Series::new(gpu, metric, Meaning::from_code(meaning).unwrap());
        series.pid = pid;
        let sample = |(time, value, code)| Sample::new(time, series, Absence::from_code(code).map_or(Ok(value), Err));
        readings.into_iter().map(sample).map(Record::Sample).collect()
    }
}

prop_compose! {
    fn other()(
        kind in 0..15, time in time(), texts in [text(), text(), text()], wide in any::<u64>(), signed in number(),
        id in any::<u32>(), index in any::<u16>(), is_set in any::<bool>(),
    ) -> Record<'static> {
        let gpu = is_set.then_some(index);
        let event = |kind| Record::Event(Event::new((index % 4 != 0).then_some(time), gpu, kind));
        match kind {
            0 => Record::Clock(Clock { time, unix_us: signed }),
            1 => {
                let mut origin = Origin::new(texts[0]);
                origin.driver = texts[1];
                origin.host = texts[2];
                origin.job_id = "77";
                origin.replay = is_set;
                origin.rank = is_set.then_some(id);
                Record::Origin(origin)
            }
            2 => {
                let mut device = Gpu::new(index);
                [device.uuid, device.name, device.bus_id] = texts;
                device.parent = gpu;
                device.instance = Some(id);
                device.minor = is_set.then_some(7);
                Record::Gpu(device)
            }
            3 => {
                let mut process = Process::new(id, texts[0]);
                process.start = is_set.then_some(wide);
                process.role = Role::from_code(index as u8 % 3).unwrap();
                process.owner.uid = (index % 2 == 0).then_some(id);
                [process.owner.user, process.owner.label] = [texts[1], texts[2]];
                if is_set {
                    [process.owner.job_id, process.owner.container] = ["77", "c0"];
                }
                Record::Process(process)
            }
            4 => Record::Column(Column::new(Metric::local(index / 2), texts[0], Unit::Watts)),
            5 => Record::Job(Job::new(time, id, texts[0])),
            6 | 7 => {
                let mut mark = if kind == 6 { Mark::begin(time, id, wide, texts[0]) } else { Mark::end(time, id, wide) };
                mark.gpu = gpu;
                mark.items = signed as u64;
                Record::Mark(mark)
            }
            8 => Record::Loss(Loss::new(time, Dropped::Marks, wide)),
            9 => Record::Watermark(Watermark { gpu: index, time }),
            10 => event(EventKind::Fault(Fault::Hung)),
            11 => event(EventKind::Recovered),
            12 => event(EventKind::Xid(id)),
            13 => {
                let mut end = JobEnd::default();
                end.exit_code = Some(id as i32);
                end.cpu_us = is_set.then_some(signed);
                end.peak_rss = Some(1 << 40);
                event(EventKind::JobEnd(end))
            }
            _ => event(EventKind::Closed),
        }
    }
}

fn stream() -> impl Strategy<Value = Vec<Record<'static>>> {
    vec(prop_oneof![samples(), other().prop_map(|record| vec![record])], 1..50).prop_map(|groups| groups.concat())
}

fn frames(records: &[Record<'_>], buffer_len: usize) -> Vec<Vec<u8>> {
    let mut frames = Vec::new();
    let mut writer = Writer::new(vec![0; buffer_len], |frame: &[u8]| frames.push(frame.to_vec()));
    records.iter().for_each(|&record| writer.record(record));
    writer.flush();
    assert_eq!(writer.refused(), 0);
    frames
}

fn decode(bytes: &[u8], piece_len: usize) -> (Vec<String>, Tally) {
    let mut records = Vec::new();
    let mut sink = |record: Record<'_>| records.push(format!("{record:?}"));
    let mut decoder = Decoder::new(vec![0; MAX_FRAME]);
    bytes.chunks(piece_len).for_each(|piece| decoder.feed(piece, &mut sink));
    let tally = decoder.finish(&mut sink);
    (records, tally)
}

/// Drops each clock record that repeats the one before it, as those at the start of a chunk do.
fn without_repeated_clocks(records: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut clock = String::new();
    let is_news =
        |record: &String| !record.starts_with("Clock") || std::mem::replace(&mut clock, record.clone()) != *record;
    records.into_iter().filter(is_news).collect()
}

/// A frame round any bytes, built from the specification and not by the writer.
fn framed(chunk: &[u8]) -> Vec<u8> {
    let len = chunk.len() as u16;
    let crc = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(chunk);
    [&[0xF7, 0xC1][..], &len.to_le_bytes(), &(!len).to_le_bytes(), chunk, &crc.to_le_bytes()].concat()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_record_comes_back_however_the_bytes_are_split(
        records in stream(), buffer_len in 160..700_usize, piece_len in 1..900_usize,
    ) {
        let (decoded, tally) = decode(&frames(&records, buffer_len).concat(), piece_len);
        let written = records.iter().map(|record| format!("{record:?}"));
        prop_assert_eq!(without_repeated_clocks(decoded), without_repeated_clocks(written));
        prop_assert_eq!((tally.damaged, tally.unknown), (0, 0));
    }

    #[test]
    fn a_damaged_byte_costs_its_own_chunk_and_no_other(
        records in stream(), victim in any::<[prop::sample::Index; 2]>(), flip in 1..=255_u8, piece_len in 1..900_usize,
    ) {
        let mut frames = frames(&records, 160);
        let index = victim[0].index(frames.len());
        *victim[1].get_mut(&mut frames[index]) ^= flip;
        let (decoded, tally) = decode(&frames.concat(), piece_len);
        frames.remove(index);
        prop_assert_eq!(decoded, decode(&frames.concat(), MAX_FRAME).0);
        prop_assert_eq!((tally.chunks, tally.damaged), (frames.len() as u64, 1));
    }

    #[test]
    fn a_chunk_cut_short_does_not_swallow_the_next(records in stream(), kept in any::<prop::sample::Index>()) {
        let frames = frames(&records, 160);
        let stump = &frames[0][..=kept.index(frames[0].len() - 4)];
        let (decoded, tally) = decode(&[stump, &frames.concat()].concat(), 64);
        prop_assert_eq!(decoded, decode(&frames.concat(), MAX_FRAME).0);
        prop_assert_eq!(tally.damaged, 1);
    }

    #[test]
    fn any_bytes_behind_a_sound_crc_are_one_chunk(chunk in vec(prop_oneof![0..18_u8, any::<u8>()], 0..200)) {
        let (_, tally) = decode(&framed(&chunk), 7);
        prop_assert_eq!(tally.chunks + tally.damaged, 1);
    }
}

#[test]
fn the_example_of_the_specification_has_these_bytes() {
    let power = Series::new(0, Metric::POWER, Meaning::Filtered);
    let sample = |us, series, value| Record::Sample(Sample::new(Time::from_us(us), series, value));
    let records = [
        Record::Clock(Clock { time: Time::from_us(1000), unix_us: 5000 }),
        sample(1010, power, Ok(81_980)),
        sample(1030, power, Ok(81_990)),
        sample(1050, power, Err(Absence::Lost)),
        sample(1050, Series::new(1, Metric::TEMPERATURE, Meaning::Point), Ok(41_000)),
    ];
    let clock = [2, 0x84, 0, 0xD0, 0x0F, 0x90, 0x4E];
    let samples =
        [1, 0x90, 0, 0x52, 0x11, 0x18, 0xF8, 0x80, 0x0A, 0xA0, 0x01, 0x14, 0x01, 0x03, 0x02, 0x3B, 0x01, 0x01, 0x52];
    assert_eq!(frames(&records, 256), [framed(&[&clock[..], &samples].concat())]);
}

#[test]
fn an_owner_follows_the_fields_that_every_release_reads() {
    let mut process = Process::new(7, "a");
    assert_eq!(frames(&[Record::Process(process)], 256), [framed(&[5, 0x85, 0, 7, 0, 1, b'a', 0])]);
    process.owner.uid = Some(9);
    [process.owner.user, process.owner.container] = ["u", "c"];
    let with_owner = [5, 0x8D, 0, 7, 0, 1, b'a', 0, 1, 9, 1, b'u', 0, 0, 1, b'c'];
    assert_eq!(frames(&[Record::Process(process)], 256), [framed(&with_owner)]);
}

#[test]
fn what_a_later_release_adds_is_skipped_and_the_rest_is_read() {
    let unknown_kind = [200, 2, 0xAA, 0xBB];
    let watermark_with_a_new_field = [11, 3, 14, 1, 0xCC];
    let unknown_metric_then_power = [1, 7, 0x02, 0x80, 0x08, 0x02, 0x02, 0x10, 0x54];
    let chunk = [&unknown_kind[..], &watermark_with_a_new_field, &unknown_metric_then_power].concat();
    let (records, tally) = decode(&framed(&chunk), MAX_FRAME);
    let expected = [
        Record::Watermark(Watermark { gpu: 1, time: Time::from_us(7) }),
        Record::Sample(Sample::new(Time::ZERO, Series::new(0, Metric::POWER, Meaning::Point), Ok(42))),
    ];
    assert_eq!(records, expected.map(|record| format!("{record:?}")));
    assert_eq!((tally.chunks, tally.damaged, tally.unknown), (1, 0, 2));
}

#[test]
fn a_record_too_large_for_the_buffer_is_counted_and_the_next_is_written() {
    let mut bytes = Vec::new();
    let mut writer = Writer::new([0; 40], |frame: &[u8]| bytes.extend_from_slice(frame));
    writer.record(Record::Job(Job::new(Time::ZERO, 1, &"x".repeat(50))));
    writer.record(Record::Job(Job::new(Time::ZERO, 1, "short")));
    writer.flush();
    assert_eq!(writer.refused(), 1);
    assert_eq!(decode(&bytes, 9).0, [format!("{:?}", Record::Job(Job::new(Time::ZERO, 1, "short")))]);
}

#[test]
fn long_text_is_cut_between_characters() {
    let (long, cut) = ("€".repeat(9000), "€".repeat(341));
    let bytes = frames(&[Record::Job(Job::new(Time::ZERO, 1, &long))], MAX_FRAME).concat();
    assert_eq!(decode(&bytes, MAX_FRAME).0, [format!("{:?}", Record::Job(Job::new(Time::ZERO, 1, &cut)))]);
}

#[test]
fn a_recording_is_recognised_with_or_without_its_beginning() {
    assert!(looks_like_recording(&HEADER));
    assert!(looks_like_recording(&[&b"the end of a frame"[..], &framed(&[])].concat()));
    assert!(!looks_like_recording(b"timestamp, power.draw [W]\n"));
    assert!(!looks_like_recording(b""));
}
