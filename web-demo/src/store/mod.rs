//! One input's records, kept in memory so that each zoom can go over them again without parsing.
//!
//! Unlike a recording, a store has no checksums, keeps rows together, and says which samples a line joins. The frames of
//! [`gpulse_core::codec`] would take three times the memory and be several times as slow to go over:
//!
//! | For a synthetic 107 MB log of eight GPUs, with 7 million samples | Store | Codec |
//! | --- | --- | --- |
//! | Encoded size | 13.6 MB | 39.9 MB |
//! | Parsing the log into it | 409 ms | 478 ms |
//! | Summarising it, as each zoom does | 121 ms | 421 ms |
//! | Decoding all samples for the charts | 28 ms | 189 ms |
//! | Decoding a tenth of the time | 3 ms | 20 ms |
//!
//! These are from `examples/store_and_codec.rs`: medians of five CPU times, in an optimised native build without LTO.

mod block;
mod row_group;
mod track;

use std::collections::HashMap;

pub(crate) use block::Point;
use block::{Block, Entry, Value};
use gpulse_core::stats::{Joiner, Span, Step};
use gpulse_core::{Boundary, Observation, Record, SECOND, Sample, Series, Sink, Time};
use row_group::RowGroup;
pub(crate) use track::Track;

/// How many samples take as much memory as one record of another kind.
const SAMPLES_PER_RECORD: u64 = 32;

#[derive(Debug, Default)]
pub(crate) struct Store {
    tracks: Vec<Track>,
    indices: HashMap<(Series, bool), usize>,
    full: Vec<Block>,
    open: Block,
    latest_track: usize,
    /// The assigned time of the current round of untimed samples.
    round: Time,
    longest_join_us: i64,
    size_in_samples: u64,
    /// By the index of their GPU.
    row_groups: Vec<RowGroup>,
}

impl Store {
    /// Every series. A [`Point`] names its own by its index here.
    pub(crate) fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    /// The number of samples that would take as much memory as this does.
    pub(crate) fn size_in_samples(&self) -> u64 {
        self.size_in_samples
    }

    #[allow(dead_code, reason = "examples/store_and_codec.rs uses it")]
    pub(crate) fn encoded_bytes(&self) -> usize {
        self.blocks().map(Block::encoded_bytes).sum()
    }

    /// Visits the records that are neither samples nor watermarks.
    pub(crate) fn scan_others(&self, mut visit: impl FnMut(Record<'_>)) {
        self.blocks().flat_map(Block::others).for_each(&mut visit);
    }

    /// Visits the samples within `span`, and those outside it from which a line could lead into it.
    pub(crate) fn scan_around(&self, span: Span, mut visit: impl FnMut(Point)) {
        let reach = Span { start: span.start.plus(-self.longest_join_us), end: span.end.plus(self.longest_join_us) };
        for block in self.blocks().filter(|block| !block.span().overlap(reach).is_empty()) {
            Self::scan_block(block, reach, &mut visit);
        }
    }

    /// Gives `sink` the records as they were, leaving out untimed samples whose assigned times are outside `rounds`.
    pub(crate) fn replay(&self, rounds: Span, sink: &mut impl Sink) {
        self.blocks().for_each(|block| self.replay_block(block, rounds, sink));
    }

    /// Gives `sink` the first of the records: a block of them.
    pub(crate) fn replay_start(&self, sink: &mut impl Sink) {
        self.blocks().take(1).for_each(|block| self.replay_block(block, Span::ALL, sink));
    }

    // A browser swaps in a function's optimised code only at its next call, so each block gets a call of its own.
    #[inline(never)]
    fn scan_block(block: &Block, reach: Span, visit: &mut impl FnMut(Point)) {
        block.decode(|entry| match entry {
            Entry::Point(point) if reach.contains(point.time) => visit(point),
            Entry::Row { first, values } if reach.contains(first.time) => {
                for (track, &value) in (first.track..).zip(values) {
                    visit(Point { track, value, is_joined: first.is_joined && value.is_ok(), ..first });
                }
            }
            _ => {}
        });
    }

    #[inline(never)]
    fn replay_block(&self, block: &Block, rounds: Span, sink: &mut impl Sink) {
        let mut others = block.others();
        let mut row = Vec::new();
        block.decode(|entry| match entry {
            Entry::Point(Point { track, time, value, .. }) => {
                let Track { series, is_timed, .. } = self.tracks[track];
                if is_timed || rounds.contains(time) {
                    sink.sample(Sample::new(is_timed.then_some(time), series, value));
                }
            }
            Entry::Row { first, values } => {
                let series = self.tracks[first.track..].iter().map(|track| track.series);
                row.clear();
                row.extend(series.zip(values).map(|(of, &value)| Observation::new(of.metric, of.meaning, value)));
                sink.row(first.time, self.tracks[first.track].series.gpu, &row);
            }
            Entry::Watermark(watermark) => sink.record(Record::Watermark(watermark)),
            Entry::Damage => sink.boundary(Boundary::Damage),
            Entry::Other => {
                if let Some(record) = others.next() {
                    sink.record(record);
                }
            }
        });
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.full.iter().chain([&self.open])
    }

    fn index_of(&mut self, series: Series, is_timed: bool) -> usize {
        let guess = self.tracks.get(self.latest_track).map(|latest| latest.successor);
        let is_right = |&index: &usize| self.tracks[index].series == series && self.tracks[index].is_timed == is_timed;
        self.latest_track = guess.filter(is_right).unwrap_or_else(|| self.search(series, is_timed));
        self.latest_track
    }

    #[cold]
    fn search(&mut self, series: Series, is_timed: bool) -> usize {
        let index = *self.indices.entry((series, is_timed)).or_insert_with(|| {
            let joiner = Joiner::new();
            self.tracks.push(Track {
                series,
                is_timed,
                span: Span::EMPTY,
                values: 0,
                joiner,
                base: None,
                successor: 0,
            });
            self.size_in_samples += 2 * SAMPLES_PER_RECORD;
            self.tracks.len() - 1
        });
        self.tracks[self.latest_track].successor = index;
        index
    }

    #[inline(never)]
    fn begin_row_group(&mut self, time: Time, gpu: u16, row: &[Observation]) {
        let block = self.full.len();
        row.iter().for_each(|observation| self.sample(observation.at(time, gpu)));
        if let Some(first) = (self.latest_track + 1).checked_sub(row.len()).filter(|_| self.full.len() == block) {
            self.row_groups.resize_with(self.row_groups.len().max(usize::from(gpu) + 1), RowGroup::default);
            self.row_groups[usize::from(gpu)].begin(first, &self.tracks, time, gpu, row);
        }
    }

    #[inline]
    fn close_if_full(&mut self) {
        if self.open.is_full() {
            self.flush();
            self.full.push(std::mem::replace(&mut self.open, Block::preallocated()));
        }
    }
}

impl Sink for Store {
    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Sample(sample) => return self.sample(sample),
            Record::Watermark(watermark) => {
                self.size_in_samples += 1;
                self.open.push_watermark(watermark);
            }
            other => {
                self.size_in_samples += SAMPLES_PER_RECORD;
                self.open.push_other(other);
            }
        }
        self.close_if_full();
    }

    #[inline]
    fn sample(&mut self, sample: Sample) {
        if let Some(row_group) = self.row_groups.get_mut(usize::from(sample.series.gpu)) {
            row_group.end(&mut self.tracks);
        }
        let index = self.index_of(sample.series, sample.time.is_some());
        let track = &mut self.tracks[index];
        let time = sample.time.unwrap_or_else(|| {
            // A round ends when one of its series comes again.
            if track.span.contains(self.round) {
                self.round = self.round.plus(SECOND);
            }
            self.round
        });
        track.span.include(time);
        let join_us = match track.joiner.push(time, sample.value) {
            Step::Joined(segment) => segment.span.duration_us(),
            _ => 0,
        };
        self.longest_join_us = self.longest_join_us.max(join_us);

        let block = self.full.len();
        track.values += u64::from(sample.value.is_ok());
        let value = match (track.base.replace((block, sample.value)), sample.value) {
            (Some((of_block, Ok(base))), Ok(value)) if of_block == block => Value::Change(value.wrapping_sub(base)),
            (_, value) => value.map_or_else(Value::Absent, Value::Whole),
        };
        self.open.push_sample(index, time, value, join_us > 0);
        self.size_in_samples += 1;
        self.close_if_full();
    }

    #[inline]
    fn row(&mut self, time: Time, gpu: u16, observations: &[Observation]) {
        let row_group = self.row_groups.get_mut(usize::from(gpu));
        let Some(join_us) = row_group.and_then(|row_group| row_group.try_push(time, observations, &mut self.open))
        else {
            return self.begin_row_group(time, gpu, observations);
        };
        self.longest_join_us = self.longest_join_us.max(join_us);
        self.size_in_samples += observations.len() as u64;
        self.close_if_full();
    }

    fn boundary(&mut self, boundary: Boundary) {
        if boundary == Boundary::Damage {
            self.open.push_damage();
        }
    }

    /// Brings the [tracks](Self::tracks) up to date.
    #[inline(never)]
    fn flush(&mut self) {
        self.row_groups.iter_mut().for_each(|row_group| row_group.end(&mut self.tracks));
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Absence, Column, Gpu, Job, Mark, Meaning, Metric, Origin, Process, Reading, Unit, Watermark};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const POWER: Series = Series::new(0, Metric::POWER, Meaning::Point);

    fn assert_replays(records: &[Record<'_>]) {
        let mut store = Store::default();
        records.iter().for_each(|&record| store.record(record));
        let mut expected = records.iter();
        store.replay(Span::ALL, &mut |record: Record<'_>| assert_eq!(Some(&record), expected.next()));
        assert_eq!(expected.next(), None);
    }

    fn any_record() -> impl Strategy<Value = Record<'static>> {
        let time = prop_oneof![0..100_i64, any::<i64>()].prop_map(Time::from_us);
        let value = prop_oneof![(0..3_i64).prop_map(Ok), any::<i64>().prop_map(Ok), Just(Err(Absence::Lost))];
        let sample = (proptest::option::of(time.clone()), 0..40_u16, value).prop_map(|(time, gpu, value)| {
            Record::Sample(Sample::new(time, Series::new(gpu, Metric::POWER, Meaning::Point), value))
        });
        let watermark = (any::<u16>(), time.clone()).prop_map(|(gpu, time)| Record::Watermark(Watermark { gpu, time }));
        prop_oneof![8 => sample, 1 => watermark, 1 => time.prop_map(|time| Record::Mark(Mark::begin(time, 1, 2, "é")))]
    }

    /// Seconds since the last row, and three values.
    fn any_row() -> impl Strategy<Value = (i64, [Reading; 3])> {
        let value =
            prop_oneof![20 => (0..3_i64).prop_map(Ok), 5 => any::<i64>().prop_map(Ok), 1 => Just(Err(Absence::Lost))];
        (prop_oneof![50 => Just(1), 1 => -20..100_i64], proptest::array::uniform3(value))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn any_records_come_back_as_they_went_in(records in proptest::collection::vec(any_record(), 0..12_000)) {
            assert_replays(&records);
        }

        #[test]
        fn rows_are_kept_as_their_samples_are(rows in proptest::collection::vec(any_row(), 0..12_000)) {
            let (mut by_rows, mut by_samples, mut time) = (Store::default(), Store::default(), Time::ZERO);
            for (n, (step_s, values)) in (0..).zip(rows) {
                time = time.plus(step_s * SECOND);
                let metrics = [Metric::POWER, Metric::GPU_UTIL, Metric::TEMPERATURE].into_iter().zip(values);
                let mut row: Vec<_> = metrics.map(|(of, value)| Observation::new(of, Meaning::Point, value)).collect();
                row.push(Observation::new(Metric::MEM_USED, Meaning::Point, Err(Absence::Unsupported)));
                by_rows.row(time, n % 2, &row);
                row.iter().for_each(|observation| by_samples.sample(observation.at(time, n % 2)));
            }
            by_rows.flush();
            let scanned = |store: &Store| {
                let (mut points, mut records) = (Vec::new(), Vec::new());
                store.scan_around(Span::ALL, |point| points.push(point));
                store.replay(Span::ALL, &mut |record: Record<'_>| records.push(format!("{record:?}")));
                (points, records, store.tracks().iter().map(|track| (track.span, track.values)).collect::<Vec<_>>())
            };
            prop_assert!(scanned(&by_rows) == scanned(&by_samples));
        }
    }

    #[test]
    fn declarations_keep_all_their_text() {
        let mut gpu = Gpu::new(100);
        gpu.uuid = "u";
        gpu.name = "n";
        gpu.bus_id = "b";
        gpu.parent = Some(0);
        gpu.instance = Some(1);
        gpu.minor = Some(2);
        let mut origin = Origin::new("nvml");
        origin.driver = "580";
        origin.host = "node";
        origin.job_id = "7";
        origin.replay = true;
        origin.rank = Some(3);
        assert_replays(&[
            Record::Origin(origin),
            Record::Gpu(gpu),
            Record::Process(Process::new(1, "python")),
            Record::Column(Column::new(Metric::local(0), "bar1", Unit::Bytes)),
            Record::Job(Job::new(Time::ZERO, 1, "train")),
        ]);
    }

    #[test]
    fn a_span_brings_its_samples_and_their_neighbours() {
        let mut store = Store::default();
        (0..100_000).for_each(|n| store.sample(Sample::new(Time::from_us(n * SECOND), POWER, Ok(n))));
        let mut values = Vec::new();
        let span = Span { start: Time::from_us(70_000 * SECOND + 1), end: Time::from_us(70_002 * SECOND - 1) };
        store.scan_around(span, |point| values.push(point.value));
        assert_eq!(values, [Ok(70_000), Ok(70_001), Ok(70_002)]);
    }

    #[test]
    fn untimed_samples_of_one_round_share_a_time() {
        let mut store = Store::default();
        for gpu in [0, 0, 1, 0, 1] {
            store.sample(Sample::new(None, Series::new(gpu, Metric::POWER, Meaning::Point), Ok(1)));
        }
        let mut rounds = Vec::new();
        store.scan_around(Span::ALL, |point| rounds.push(point.time.as_us() / SECOND));
        assert_eq!(rounds, [0, 1, 1, 2, 2]);
    }
}
