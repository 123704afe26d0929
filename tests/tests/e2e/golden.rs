//! Recordings that every later release must open, whole. They are never made again: only added to.

use std::collections::BTreeMap;

use gpulse_core::codec::{Decoder, HEADER, MAX_FRAME, Tally};
use gpulse_core::{Owner, Process, Record};
use gpulse_tests::{Sandbox, fixture};

/// A real run on an H100, and a run on the fake NVML that has faults, marks and a partition.
const H100: &str = "recordings/format-1-h100.gpulse";
const EVENTFUL: &str = "recordings/format-1-eventful.gpulse";
/// The fields that have been added since, with the values that these recordings must give them.
const LATER_FIELDS: [&str; 3] = [", name: \"\" }", ", is_unallocated: false }", ", is_spare: false }"];

fn decode(bytes: &[u8], mut each: impl FnMut(Record<'_>)) -> Tally {
    let mut decoder = Decoder::new(vec![0; MAX_FRAME]);
    decoder.feed(bytes, &mut each);
    decoder.finish(&mut each)
}

/// Each record but the frequent ones, and for each series its count and sums that any wrong sample would change.
fn digest(name: &str) -> String {
    let (mut lines, mut sums) = (Vec::new(), BTreeMap::<String, (u64, i64, i64)>::new());
    let tally = decode(&std::fs::read(fixture(name)).unwrap(), |record| {
        let (key, time, value) = match record {
            Record::Sample(sample) => {
                let series = sample.series;
                let key =
                    format!("gpu {} pid {:?} {} {}", series.gpu, series.pid, series.metric, series.meaning.name());
                (key, sample.time.unwrap(), sample.value.unwrap_or_else(|reason| -1 - i64::from(reason.code())))
            }
            Record::Clock(clock) => ("clock".to_owned(), clock.time, clock.unix_us),
            Record::Watermark(watermark) => ("watermark".to_owned(), watermark.time, watermark.gpu.into()),
            Record::Process(Process { pid, start, command, role, owner, .. }) => {
                assert_eq!(owner, Owner::UNKNOWN);
                let fields = format!("pid: {pid}, start: {start:?}, command: {command:?}, role: {role:?}");
                return lines.push(format!("Process(Process {{ {fields} }})"));
            }
            _ => {
                return lines
                    .push(LATER_FIELDS.iter().fold(format!("{record:?}"), |line, later| line.replace(later, " }")));
            }
        };
        let (count, times, values) = sums.entry(key).or_default();
        (*count, *times, *values) = (*count + 1, *times + time.as_us(), *values + value);
    });
    assert_eq!((tally.version, tally.damaged, tally.unknown), (Some(1), 0, 0));
    lines.extend(sums.iter().map(|(key, sums)| format!("{key}: {sums:?}")));
    lines.join("\n")
}

#[test]
fn the_golden_recordings_decode_as_they_always_have() {
    insta::assert_snapshot!("h100", digest(H100));
    insta::assert_snapshot!("eventful", digest(EVENTFUL));
}

#[test]
fn a_cut_at_any_byte_gives_every_whole_chunk_before_it() {
    let bytes = std::fs::read(fixture(EVENTFUL)).unwrap();
    let next_end = |&at: &usize| Some(at + 10 + usize::from(u16::from_le_bytes([*bytes.get(at + 2)?, bytes[at + 3]])));
    let ends: Vec<_> = std::iter::successors(Some(HEADER.len()), next_end).collect();
    for cut in HEADER.len()..=ends[4] {
        let tally = decode(&bytes[..cut], |_| {});
        let whole = ends[1..].iter().filter(|&&end| end <= cut).count();
        assert_eq!((tally.chunks, tally.damaged), (whole as u64, u64::from(!ends.contains(&cut))), "cut at {cut}");
    }
}

#[test]
fn a_damaged_recording_is_reported_with_a_warning() {
    let sandbox = Sandbox::without_gpu();
    let mut bytes = std::fs::read(fixture(H100)).unwrap();
    sandbox.write("whole.gpulse", &bytes);
    bytes[3] ^= 1;
    bytes[7000] ^= 1;
    sandbox.write("damaged.gpulse", &bytes);

    let done = sandbox.run("report --json damaged.gpulse");
    assert!(done.stderr.contains("warning"), "{done:?}");
    assert_eq!(done.json()["skipped"], 2);
    let lost = sandbox.series("whole.gpulse", 0, "power").len() - sandbox.series("damaged.gpulse", 0, "power").len();
    assert!((1..=51).contains(&lost), "{lost}");
}
