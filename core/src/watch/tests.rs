use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Absence, Meaning, Metric, Reading, Sample, Series, Sink, Time};

const POWER: Field = Field::new(0, Metric::POWER);
const FAN: Field = Field::new(0, Metric::FAN);

type Table = Watches<[Slot; 6], [Cell; 20]>;

fn table() -> Table {
    Watches::new(Time::ZERO, [Slot::EMPTY; 6], [Cell::EMPTY; 20])
}

fn give(watches: &mut Table, field: Field, time_us: i64, reading: Reading) {
    watches.sample(Sample::new(Time::from_us(time_us), Series::new(field.gpu, field.metric, Meaning::Point), reading));
}

fn due(watches: &mut Table, now_us: i64) -> Vec<(Field, u64)> {
    std::iter::from_fn(|| watches.take_due(Time::from_us(now_us))).collect()
}

fn numbers(watches: &Table, field: Field, since_us: i64) -> Option<Vec<i64>> {
    Some(watches.since(field, Time::from_us(since_us))?.map(|value| value.value.unwrap()).collect())
}

#[test]
fn storage_has_the_documented_size() {
    assert_eq!((size_of::<Slot>(), size_of::<Cell>()), (56, 16));
}

#[test]
fn overlapping_watches_are_read_once_at_the_shortest_period() {
    let mut watches = table();
    let slow = watches.watch(Watch::new(POWER, 100, 1)).unwrap();
    let fast = watches.watch(Watch::new(POWER, 10, 1)).unwrap();
    assert_eq!(due(&mut watches, 0), [(POWER, 0)]);
    assert_eq!(watches.next_tick(), Time::from_us(10));

    watches.unwatch(fast).unwrap();
    due(&mut watches, 5);
    assert_eq!(watches.next_tick(), Time::from_us(100));

    watches.unwatch(slow).unwrap();
    assert_eq!((due(&mut watches, 1000), watches.next_tick()), (vec![], Time::MAX));
    assert_eq!(watches.unwatch(slow), Err(WatchError::NoSuchWatch));
}

#[test]
fn ticks_count_as_missed_only_once_the_watch_has_begun() {
    let mut watches = table();
    watches.watch(Watch::new(POWER, 10, 1)).unwrap();
    assert_eq!(due(&mut watches, 1005), [(POWER, 0)]);
    assert_eq!(due(&mut watches, 1035), [(POWER, 2)]);
}

#[test]
fn a_watch_with_no_period_keeps_samples_and_is_never_due() {
    let mut watches = table();
    watches.watch(Watch::new(POWER, Watch::NEVER, 2)).unwrap();
    give(&mut watches, POWER, 3, Ok(7));
    assert_eq!((due(&mut watches, i64::MAX), watches.latest(POWER).value), (vec![], Ok(7)));
}

#[test]
fn each_value_says_why_it_is_missing() {
    let mut watches = table();
    watches.watch(Watch::new(POWER, 10, 2)).unwrap();
    assert_eq!(watches.latest(FAN).value, Err(Missing::NotWatched));
    assert_eq!(watches.latest(POWER).value, Err(Missing::NotYet));
    give(&mut watches, POWER, -7, Err(Absence::Lost));
    give(&mut watches, POWER, -8, Ok(1));
    let latest = watches.latest(POWER);
    assert_eq!((latest.time, latest.value), (Some(Time::from_us(-7)), Err(Missing::Absent(Absence::Lost))));
}

#[test]
fn bad_watches_are_refused() {
    let mut watches = table();
    let mut refusal = |metric, period_us, depth| watches.watch(Watch::new(Field::new(0, metric), period_us, depth));
    assert_eq!(refusal(Metric::POWER, 0, 1), Err(WatchError::NotPositive));
    assert_eq!(refusal(Metric::POWER, 1, 0), Err(WatchError::NotPositive));
    assert_eq!(refusal(Metric::PROCESS_MEM_USED, 1, 1), Err(WatchError::NotAField));
    assert_eq!(refusal(Metric::from_id(999), 1, 1), Err(WatchError::NotAField));
    assert_eq!(refusal(Metric::POWER, 1, 21), Err(WatchError::Full { slots: 1, cells: 21 }));
}

#[test]
fn a_fetch_comes_in_batches_and_stops_when_told() {
    let fields: Vec<_> = (0..40).map(|gpu| Field::new(gpu, Metric::POWER)).collect();
    let mut batches = Vec::new();
    let mut keep = |batch: &[Value]| batches.push(batch.iter().map(|value| value.field).collect::<Vec<_>>());
    let _ = table().fetch(&fields, |batch| Ok::<_, ()>(batch).map(&mut keep));
    assert_eq!(batches, fields.chunks(BATCH).collect::<Vec<_>>());
    assert_eq!(table().fetch(&fields, |batch| Err(batch.len())), Err(BATCH));
}

#[derive(Clone, Debug)]
enum Step {
    Watch(Watch),
    Unwatch(usize),
    Give(Field),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let field = || (0..3_u16).prop_map(|gpu| Field::new(gpu, Metric::POWER));
    let watch = (field(), 1..5_i64, 1..10_u32).prop_map(|(field, period, depth)| Watch::new(field, period, depth));
    let step = prop_oneof![
        1 => watch.prop_map(Step::Watch),
        1 => (0..6_usize).prop_map(Step::Unwatch),
        5 => field().prop_map(Step::Give),
    ];
    proptest::collection::vec(step, 0..200)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn packed_rings_behave_like_a_vector_for_each_field(steps in steps()) {
        let mut watches = table();
        let mut live: Vec<(WatchId, Watch)> = Vec::new();
        let mut model: BTreeMap<Field, Vec<i64>> = BTreeMap::new();
        for (now, step) in (0..).zip(steps) {
            match step {
                Step::Watch(watch) => live.extend(watches.watch(watch).ok().map(|id| (id, watch))),
                Step::Unwatch(index) if index < live.len() => {
                    let (id, watch) = live.remove(index);
                    prop_assert_eq!(watches.unwatch(id), Ok(watch.field));
                }
                Step::Unwatch(_) => {}
                Step::Give(field) => {
                    give(&mut watches, field, now, Ok(now));
                    model.entry(field).or_default().push(now);
                }
            }
            for (field, history) in &mut model {
                let own = || live.iter().map(|(_, watch)| watch).filter(|watch| watch.field == *field);
                let (period_us, depth) = (own().map(|w| w.period_us).min(), own().map(|w| w.depth).max());
                history.drain(..history.len().saturating_sub(depth.unwrap_or(0) as usize));
                prop_assert_eq!(watches.shared(*field), period_us.zip(depth).map(|(p, d)| Watch::new(*field, p, d)));
                prop_assert_eq!(watches.latest(*field).value.ok(), history.last().copied());
                for since in [0, now - 9] {
                    let expected = history.iter().copied().filter(|time| *time >= since).collect();
                    prop_assert_eq!(numbers(&watches, *field, since), depth.map(|_| expected));
                }
            }
        }
    }
}
