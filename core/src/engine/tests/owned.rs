use core::time::Duration;

use super::{FAN, POWER, decode, ms, with_engine};
use crate::codec::FrameSink;
use crate::engine::{EngineError, Observations, OwnedEngine, Phases};
use crate::watch::{Field, Watch, WatchError};
use crate::{Gpu, MILLISECOND, Meaning, Metric, Observation, Process, Record, Time, Unit};

const INLET: Field = Field::new(3, Metric::local(0));

#[derive(Debug)]
struct Tape(Vec<u8>);

impl FrameSink for Tape {
    fn frame(&mut self, frame: &[u8]) {
        self.0.extend_from_slice(frame);
    }
}

const TAPE: Tape = Tape(Vec::new());

fn outline(tape: &Tape) -> Vec<String> {
    decode(&tape.0, |record| match record {
        Record::Gpu(gpu) => Some(format!("gpu {} {}{}", gpu.index, gpu.name, gpu.uuid)),
        Record::Column(column) => Some(format!("{} in {}", column.name, column.unit.name())),
        Record::Process(process) => Some(format!("pid {} {}", process.pid, process.command)),
        Record::Sample(sample) => Some(format!("{} {:?} {:?}", sample.series.gpu, sample.series.pid, sample.value)),
        _ => None,
    })
}

#[test]
fn it_writes_the_same_bytes_and_finds_the_same_energy_as_the_borrowed_engine() {
    let watch = Watch::every(POWER, Duration::from_millis(20), 2);
    let read = |now: Time| Ok(if now < ms(2000) { 100_000 } else { 400_000 });
    let ticks = || (0..=250).map(|tick| ms(20 * tick));
    let mut energy = None;
    let recording = with_engine(128, |engine| {
        engine.watch(watch).unwrap();
        for now in ticks() {
            engine.poll(now, |_| read(now));
            (now == ms(2000)).then(|| engine.begin(now, 1).unwrap());
        }
        engine.finish(ms(5000));
        energy = engine.energy(3, Some(1));
    });

    let mut engine = OwnedEngine::<_, 2, 1, Phases<2, 8>, 128>::new(TAPE).with_phases(&["load", "the longest name"]);
    engine.setup_mut().late_us = 100 * MILLISECOND;
    engine.describe_gpu(Gpu { name: "A GPU", ..Gpu::new(3) }, Meaning::Point).unwrap();
    engine.watch(watch).unwrap();
    for now in ticks() {
        engine.poll(now, |_| read(now)).unwrap();
        (now == ms(2000)).then(|| engine.begin(now, 1).unwrap());
    }
    engine.finish(ms(5000)).unwrap();
    assert_eq!(engine.output().0, recording.unwrap());
    assert!(energy.is_some() && engine.energy_so_far(3, Some(1)) == energy);
}

#[test]
fn a_metric_of_ones_own_is_declared_and_can_be_watched() {
    let mut engine = OwnedEngine::<_, 1>::new(TAPE).with_metrics(&[("inlet", Unit::Celsius)]);
    engine.watch(Watch::every(INLET, Duration::from_secs(1), 1)).unwrap();
    engine.poll(ms(7000), |_| Ok(21_500)).unwrap();
    assert_eq!(engine.push(ms(7000), Field::new(3, Metric::local(1)), Ok(1)), Err(WatchError::NotAField.into()));
    engine.finish(ms(7000)).unwrap();
    assert_eq!(engine.watches().latest(INLET).value, Ok(21_500));
    assert_eq!(outline(engine.output()), ["gpu 3 ", "inlet in °C", "3 None Ok(21500)"]);
}

#[test]
fn frames_go_out_each_second_with_no_poll() {
    let mut engine = OwnedEngine::<_, 1>::new(TAPE);
    [500, 1400, 1500].into_iter().for_each(|time| engine.push(ms(time), POWER, Ok(time)).unwrap());
    assert_eq!(outline(engine.output()), ["gpu 3 ", "3 None Ok(500)", "3 None Ok(1400)"]);
}

#[test]
fn each_capacity_is_named_when_it_is_passed() {
    let too_small = |name| Some(EngineError::TooSmall(name));
    let mut engine = OwnedEngine::<_, 1, 1, (), 104, 1, 2>::new(TAPE);
    assert_eq!(engine.watch(Watch::new(POWER, 1, 3)).err(), too_small("HISTORY"));
    engine.watch(Watch::new(POWER, 1, 2)).unwrap();
    assert_eq!(engine.watch(Watch::new(POWER, 1, 1)).err(), too_small("WATCHES"));
    assert_eq!(engine.push(ms(0), FAN, Ok(1)).err(), too_small("FIELDS"));
    assert_eq!(engine.push(ms(0), Field::new(4, Metric::POWER), Ok(1)).err(), too_small("GPUS"));
    engine.describe_gpu(Gpu { name: "8 bytes.", ..Gpu::new(3) }, Meaning::Point).unwrap();
    assert_eq!(engine.describe_gpu(Gpu { uuid: "9", ..Gpu::new(3) }, Meaning::Point).err(), too_small("FRAME"));

    let mut engine = OwnedEngine::<_, 1, 1, (), 104>::new(TAPE).with_metrics(&[("nine bytes", Unit::Watts)]);
    assert_eq!(engine.push(ms(0), POWER, Ok(1)).err(), too_small("FRAME"));
    let mut engine = OwnedEngine::<_, 1>::new(TAPE).with_phases(&["work"]);
    assert_eq!(engine.begin(ms(0), 0).err(), too_small("Phases<NAMES>"));
    assert!(engine.output().0.is_empty());
}

#[test]
fn a_phase_is_read_while_it_goes_on_even_on_a_gpu_that_came_after_its_begin() {
    let mut engine = OwnedEngine::<_, 1, 1, Phases<1>>::new(TAPE).with_phases(&["work"]);
    engine.begin(ms(0), 0).unwrap();
    for tick in 0..=1000 {
        engine.push(ms(20 * tick), POWER, Ok(300_000)).unwrap();
        if tick == 500 {
            assert!((2850.0..=3000.0).contains(&engine.energy_so_far(3, Some(0)).unwrap().energy_j));
        }
    }
    engine.end(ms(20_000), 0, 0).unwrap();
    engine.finish(ms(20_000)).unwrap();
    assert_eq!(engine.energy_so_far(3, Some(0)).unwrap().energy_j.round(), 6000.0);
}

#[test]
fn a_row_finds_its_gpu_by_index_or_by_uuid_and_is_never_guessed_at() {
    let power = [Observation::new(Metric::POWER, Meaning::Mean, Ok(1))];
    let memory = [Observation::new(Metric::PROCESS_MEM_USED, Meaning::Point, Ok(2))];
    let of_gpu = |index, uuid| Observations { index, uuid, values: &power, ..Observations::default() };
    let of_process =
        |uuid| Observations { process: Some(Process::new(7, "job")), values: &memory, ..of_gpu(None, uuid) };

    let mut engine = OwnedEngine::<_, 2, 2>::new(TAPE);
    for row in [of_gpu(Some(0), "A"), of_gpu(Some(5), "B"), of_gpu(Some(5), ""), of_process("B")] {
        engine.push_row(ms(0), row).unwrap();
    }
    assert_eq!(engine.push_row(ms(0), of_process("C")), Err(EngineError::NoSuchGpu));
    assert_eq!(engine.push_row(ms(0), of_gpu(None, "")), Err(EngineError::NoSuchGpu));
    engine.finish(ms(0)).unwrap();
    let expected =
        ["gpu 0 A", "0 None Ok(1)", "gpu 5 B", "5 None Ok(1)", "5 None Ok(1)", "pid 7 job", "5 Some(7) Ok(2)"];
    assert_eq!(outline(engine.output()), expected);

    let mut alone = OwnedEngine::<_, 1>::new(TAPE);
    alone.push_row(ms(0), of_process("A")).unwrap();
    alone.push_row(ms(0), of_gpu(None, "")).unwrap();
    assert_eq!(alone.push_row(ms(0), of_process("B")), Err(EngineError::NoSuchGpu));
}

#[test]
fn a_row_with_too_many_values_gives_those_that_fit() {
    let values =
        [Metric::FAN, Metric::POWER, Metric::FAN].map(|metric| Observation::new(metric, Meaning::Point, Ok(1)));
    let mut engine = OwnedEngine::<_, 1>::new(TAPE);
    let row = Observations { index: Some(3), values: &values, ..Observations::default() };
    assert_eq!(engine.push_row(ms(0), row), Err(EngineError::TooSmall("FIELDS")));
    assert_eq!(engine.accumulator(FAN).unwrap().gauge().unwrap().count(), 2);
}
