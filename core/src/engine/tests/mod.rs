mod owned;
mod windows;

use super::inner::FRAME_OVERHEAD;
use super::*;
use crate::codec::{Decoder, MAX_FRAME};
use crate::phase::{MarkSlot, NameSlot, SetSlot, Slots, fit_cells};
use crate::watch::{Cell, Field, Slot, Watch, WatchError};
use crate::{Absence, Gpu, MILLISECOND, Meaning, Metric, Reading, Record, SECOND, Time};

const POWER: Field = Field::new(3, Metric::POWER);
const ENERGY: Field = Field::new(3, Metric::ENERGY);
const FAN: Field = Field::new(3, Metric::FAN);

type TestEngine<'a> = Engine<'a, &'a mut dyn FnMut(&[u8])>;

fn ms(count: i64) -> Time {
    Time::from_us(count * MILLISECOND)
}

/// Runs `script` on an engine with room for two fields, and returns its recording.
fn with_engine(frame_len: usize, script: impl FnOnce(&mut TestEngine<'_>)) -> Result<Vec<u8>, EngineError> {
    let mut recording = Vec::new();
    let mut output = |bytes: &[u8]| recording.extend_from_slice(bytes);
    let slots = Slots {
        names: &mut [NameSlot::default(); 4],
        sets: &mut [SetSlot::default(); 3],
        cells: &mut [0.0; fit_cells(3)],
        marks: &mut [MarkSlot::default(); 8],
    };
    let memory = Memory {
        devices: &mut [Device::new(Gpu { name: "A GPU", ..Gpu::new(3) }, Meaning::Point, slots)],
        accumulators: &mut [Accumulator::EMPTY; 2],
        watches: &mut [Slot::EMPTY; 3],
        history: &mut [Cell::EMPTY; 8],
        frame: &mut vec![0; frame_len],
    };
    let setup = Setup { late_us: 100 * MILLISECOND, phases: &["load", "the longest name"], ..Setup::new(Time::ZERO) };
    script(&mut Engine::new(setup, memory, &mut output as &mut dyn FnMut(&[u8]))?);
    Ok(recording)
}

fn decode<T>(recording: &[u8], mut pick: impl FnMut(Record<'_>) -> Option<T>) -> Vec<T> {
    let mut picked = Vec::new();
    let mut sink = |record: Record<'_>| picked.extend(pick(record));
    let mut decoder = Decoder::new([0; MAX_FRAME]);
    decoder.feed(recording, &mut sink);
    assert_eq!(decoder.finish(&mut sink).damaged, 0);
    picked
}

fn run_until(engine: &mut TestEngine<'_>, end: Time, mut read: impl FnMut(Time, Field) -> Reading) {
    let mut now = Time::ZERO;
    while now <= end {
        now = engine.poll(now, |field| read(now, field));
    }
}

#[test]
fn only_watched_fields_are_read_and_all_of_those_are_recorded() {
    let mut reads = Vec::new();
    let recording = with_engine(128, |engine| {
        engine.watch(Watch::new(POWER, 30 * MILLISECOND, 2)).unwrap();
        let energy = engine.watch(Watch::new(ENERGY, MILLISECOND, 2)).unwrap();
        engine.unwatch(energy).unwrap();
        run_until(engine, ms(3000), |now, field| {
            reads.push((Some(now), field.metric));
            Ok(1)
        });
        engine.finish(ms(3000));
    });
    assert_eq!(reads, (0..=100).map(|tick| (Some(ms(30 * tick)), Metric::POWER)).collect::<Vec<_>>());
    let pick = |record: Record<'_>| if let Record::Sample(s) = record { Some((s.time, s.series.metric)) } else { None };
    assert_eq!(decode(&recording.unwrap(), pick), reads);
}

#[test]
fn a_gauge_and_a_counter_each_get_their_own_statistics() {
    with_engine(128, |engine| {
        for (time, total) in [(0, Ok(50)), (1000, Err(Absence::Failed)), (2000, Ok(80))] {
            engine.push(ms(time), ENERGY, total).unwrap();
            engine.push(ms(time), POWER, Ok(100 + time)).unwrap();
        }
        assert_eq!(engine.accumulator(ENERGY).unwrap().counter().unwrap().increase(), Some(30));
        assert_eq!(engine.accumulator(POWER).unwrap().gauge().unwrap().mean(), Some(1100.0));
    })
    .unwrap();
}

#[test]
fn a_refused_call_changes_nothing() {
    with_engine(128, |engine| {
        engine.push(ms(0), POWER, Ok(1)).unwrap();
        assert_eq!(engine.push(ms(0), Field::new(0, Metric::POWER), Ok(1)), Err(EngineError::NoSuchGpu));
        assert_eq!(engine.push(ms(0), Field::new(3, Metric::from_id(999)), Ok(1)), Err(WatchError::NotAField.into()));
        assert_eq!(engine.watch(Watch::new(FAN, 0, 1)), Err(WatchError::NotPositive.into()));
        engine.push(ms(0), ENERGY, Ok(1)).unwrap();
        assert_eq!(engine.watch(Watch::new(FAN, 1, 1)), Err(EngineError::NoRoom));
        assert_eq!(engine.watches().fields().count(), 0);
        assert_eq!(engine.close_window(ms(0), |_| unreachable!()), Err(EngineError::NoRoom));
        assert_eq!(engine.begin(ms(0), 2), Err(EngineError::NoSuchPhase));
        assert_eq!(engine.end(ms(0), 1, 0), Err(EngineError::NoSuchPhase));
        engine.finish(ms(1));
        assert_eq!(engine.push(ms(2), POWER, Ok(1)), Err(EngineError::Finished));
        assert_eq!(engine.energy(3, Some(2)), None);
    })
    .unwrap();
}

#[test]
fn the_smallest_frame_allowed_holds_any_mark() {
    let smallest = FRAME_OVERHEAD + "the longest name".len();
    assert_eq!(with_engine(smallest - 1, |_| {}), Err(EngineError::NoRoom));
    let recording = with_engine(smallest, |engine| {
        engine.poll(Time::MAX, |_| Ok(0));
        engine.begin(Time::MIN, 1).unwrap();
        engine.end(Time::MIN, 1, u64::MAX).unwrap();
        engine.finish(Time::MAX);
    });
    let items = decode(&recording.unwrap(), |record| if let Record::Mark(m) = record { Some(m.items) } else { None });
    assert_eq!(items, [0, u64::MAX]);
}

#[test]
fn the_recording_has_watermarks_losses_and_repeated_declarations() {
    let recording = with_engine(128, |engine| {
        engine.watch(Watch::new(POWER, SECOND, 1)).unwrap();
        run_until(engine, ms(1000), |_, _| Ok(1));
        engine.poll(ms(31_000), |_| Ok(1));
        engine.finish(ms(31_500));
    });
    let outline = decode(&recording.unwrap(), |record| match record {
        Record::Gpu(gpu) => Some(gpu.name.to_owned()),
        Record::Watermark(watermark) => Some(format!("to {}", watermark.time.as_us() / MILLISECOND)),
        Record::Loss(loss) => Some(format!("{} {}", loss.count, loss.what.name())),
        Record::Event(event) => Some(format!("{:?}", event.kind)),
        _ => None,
    });
    assert_eq!(outline, ["A GPU", "to 900", "to 30900", "A GPU", "29 ticks", "to 31500", "Closed"]);
}
