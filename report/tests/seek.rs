//! Reading only what a window needs gives the report that reading everything gives.

use std::io::Cursor;
use std::ops::Range;

use gpulse_core::codec::{HEADER, MAX_FRAME, Writer};
use gpulse_core::{
    Clock, Event, EventKind, Fault, Gpu, Mark, Meaning, Metric, Origin, Process, Record, SECOND, Sample, Series, Sink,
    Time, Watermark,
};
use gpulse_report::input::{ReadOptions, Reader, WindowPlanner};
use gpulse_report::{Summarizer, SummaryOptions};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

const EPOCH_S: i64 = 1_798_192_000;
const LENGTH_S: i64 = 7200;

/// An always-on recorder of two GPUs.
#[derive(Clone, Debug, Default)]
struct Recorder {
    rotations_s: Vec<i64>,
    /// When GPU 1 is lost, and when a process is on it.
    lost_s: Range<i64>,
    process_s: Range<i64>,
    fan_period_s: Option<i64>,
    mark_s: Option<i64>,
}

impl Recorder {
    fn files(&self) -> Vec<Vec<u8>> {
        let mut starts_s = [&[0, LENGTH_S][..], &self.rotations_s].concat();
        starts_s.sort_unstable();
        starts_s.dedup();
        starts_s.windows(2).map(|pair| self.file(pair[0]..pair[1])).collect()
    }

    fn file(&self, seconds: Range<i64>) -> Vec<u8> {
        let mut bytes = HEADER.to_vec();
        let mut writer = Writer::new([0; MAX_FRAME], |frame: &[u8]| bytes.extend_from_slice(frame));
        for second in seconds.clone() {
            let time = Time::from_us(second * SECOND);
            writer.record(Record::Clock(Clock { time, unix_us: (EPOCH_S + second) * SECOND }));
            if (second - seconds.start) % 30 == 0 {
                writer.record(Record::Origin(Origin::new("test")));
                (0..2).for_each(|index| writer.record(Record::Gpu(Gpu::new(index))));
                writer.record(Record::Process(Process::new(7, "python3")));
            }
            self.tick(second, &mut writer);
            if second == seconds.end - 1 {
                writer.record(Record::Event(Event::new(time, None, EventKind::Closed)));
            }
            writer.flush();
        }
        bytes
    }

    fn tick(&self, second: i64, sink: &mut impl Sink) {
        let time = Time::from_us(second * SECOND);
        for (at_s, kind) in
            [(self.lost_s.start, EventKind::Fault(Fault::Lost)), (self.lost_s.end, EventKind::Recovered)]
        {
            if second == at_s && !self.lost_s.is_empty() {
                sink.record(Record::Event(Event::new(time, Some(1), kind)));
            }
        }
        if self.mark_s == Some(second) {
            sink.record(Record::Mark(Mark::begin(time, 0, 0, "work")));
        }
        for gpu in (0..2).filter(|&gpu| gpu == 0 || !self.lost_s.contains(&second)) {
            let mut put = |series, value| sink.sample(Sample::new(time, series, Ok(value)));
            put(Series::new(gpu, Metric::POWER, Meaning::Point), 300_000 + second * second % 1009 * 100);
            put(Series::new(gpu, Metric::GPU_UTIL, Meaning::Mean), second / 100 % 2 * 90_000);
            if second % 60 == 0 {
                put(Series::new(gpu, Metric::ENERGY, Meaning::Counter), second * 350_000);
            }
            if self.fan_period_s.is_some_and(|period_s| second % period_s == 0) {
                put(Series::new(gpu, Metric::FAN, Meaning::Point), second % 97 * 1000);
            }
            if gpu == 1 && self.process_s.contains(&second) {
                put(Series::new(gpu, Metric::PROCESS_MEM_USED, Meaning::Point).of_process(7), 4 << 30);
            }
            sink.record(Record::Watermark(Watermark { gpu, time }));
        }
    }
}

fn options(window_s: &Range<i64>) -> SummaryOptions {
    let mut options = SummaryOptions::default();
    options.from_us = Some((EPOCH_S + window_s.start) * SECOND + 1234);
    options.to_us = Some((EPOCH_S + window_s.end) * SECOND + 5678);
    options
}

fn report(files: &[Vec<u8>], options: &SummaryOptions) -> String {
    let mut summarizer = Summarizer::new(options.clone());
    for bytes in files {
        let mut reader = Reader::new(&ReadOptions::default());
        reader.feed(bytes, &mut summarizer).unwrap();
        let info = reader.finish(&mut summarizer).unwrap();
        summarizer.end_input("file", &info);
    }
    let summary = summarizer.finish();
    format!("{summary:#}{}", summary.to_json())
}

/// The planned parts of each file, if they are enough.
fn planned(files: &[Vec<u8>], options: &SummaryOptions) -> Option<Vec<Vec<u8>>> {
    let mut planner = WindowPlanner::new(options)?;
    let cut = |bytes: &Vec<u8>| {
        let parts = planner.plan(&mut Cursor::new(bytes)).unwrap()?;
        Some(parts.into_iter().flat_map(|part| bytes[part.start as usize..part.end as usize].to_vec()).collect())
    };
    files.iter().map(cut).collect::<Option<_>>().filter(|_| planner.is_enough())
}

fn span_s(longest_s: i64) -> impl Strategy<Value = Range<i64>> {
    (0..LENGTH_S, 1..longest_s).prop_map(|(start, length)| start..start + length)
}

#[test]
fn the_planned_parts_give_the_same_report() {
    let recorders = (
        prop::collection::vec(1..LENGTH_S, 0..4),
        prop_oneof![Just(0..0), span_s(2000)],
        span_s(LENGTH_S),
        prop::option::weighted(0.3, 5..600_i64),
    );
    let config = ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..<_>::default() };
    let sought = std::cell::Cell::new(0);
    let check = |((rotations_s, lost_s, process_s, fan_period_s), window_s)| {
        let files = Recorder { rotations_s, lost_s, process_s, fan_period_s, mark_s: None }.files();
        let options = options(&window_s);
        if let Some(parts) = planned(&files, &options) {
            sought.set(sought.get() + 1);
            prop_assert_eq!(report(&parts, &options), report(&files, &options));
        }
        Ok(())
    };
    TestRunner::new(config).run(&(recorders, span_s(900)), check).unwrap();
    assert!(sought.get() >= 20, "only {} of the cases were sought", sought.get());
}

#[test]
fn little_is_read_of_a_plain_recording() {
    let files = Recorder::default().files();
    let parts = planned(&files, &options(&(4000..4100))).unwrap();
    assert!(parts[0].len() < files[0].len() / 7, "{} of {} bytes", parts[0].len(), files[0].len());
}

#[test]
fn all_is_read_around_an_outage_or_a_mark_and_of_joined_recordings() {
    let options = options(&(4000..4100));
    assert!(planned(&Recorder { lost_s: 2000..6000, ..Recorder::default() }.files(), &options).is_none());
    assert!(planned(&Recorder { mark_s: Some(3900), ..Recorder::default() }.files(), &options).is_none());
    let joined = Recorder { rotations_s: vec![4050], ..Recorder::default() }.files().concat();
    assert!(planned(&[joined], &options).is_none());
    let mut out_of_order = Recorder { rotations_s: vec![3000, 5000], ..Recorder::default() }.files();
    out_of_order.swap(0, 1);
    assert!(planned(&[out_of_order.concat()], &options).is_none());
}

#[test]
fn all_is_read_if_an_earlier_recording_lies_where_bisection_does_not_look() {
    let mut files = Recorder { rotations_s: vec![2400, 6400], ..Recorder::default() }.files();
    files.swap(0, 1);
    assert!(planned(&[files.concat()], &options(&(2300..2500))).is_none());
}
