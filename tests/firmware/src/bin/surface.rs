//! Calls every public function of `gpulse-core`, with arguments that the optimiser cannot see through.
//!
//! That this links shows that none of them can panic or allocate, whatever it is given. `check` keeps the list whole.

#![no_std]
#![no_main]

use core::hint::black_box;
use core::time::Duration;

use gpulse_core::buffer::{ProcessTable, Spool};
use gpulse_core::codec::{Decoder, HEADER, Writer, find_clock, looks_like_recording};
use gpulse_core::engine::{
    Accumulator, Device, Engine, Memory, Observations, OwnedEngine, Phases, Setup, Window, WindowSlot,
};
use gpulse_core::phase::{Estimate, MarkSlot, Meter, NameSlot, Sensor, SetSlot, Slots, fit_cells};
use gpulse_core::schedule::{Grid, Schedule};
use gpulse_core::stats::power::{Backlog, PowerItem, PowerMerge, PowerSource};
use gpulse_core::stats::{Cadence, Counter, Gauge, Joiner, Moments, Quantiles, Segment, Shape, Span, TimeMean};
use gpulse_core::watch::{Cell, Field, Slot, Value, Watch, Watches, in_batches};
use gpulse_core::*;
use gpulse_firmware as _;

/// Makes each call with opaque arguments and keeps its result. The value is that of the last.
macro_rules! call {
    ($($($part:ident)::+($($argument:expr),*));+ $(;)?) => {{
        $(let _result = black_box($($part)::+($(black_box($argument)),*));)+
        _result
    }};
}

const NOW: Time = Time::from_us(SECOND);
const POWER: Metric = Metric::POWER;
const FIELD: Field = Field::new(0, POWER);
const SERIES: Series = Series::new(0, POWER, Meaning::Filtered);
const SPAN: Span = Span { start: Time::ZERO, end: NOW };

#[unsafe(no_mangle)]
extern "C" fn main() -> bool {
    let parts = [
        metrics,
        records,
        schedules,
        buffers,
        codec,
        accumulators,
        segments,
        power,
        meter,
        watches,
        engine,
        owned_engine,
        windows,
    ];
    parts.iter().all(|part| part().is_some())
}

fn metrics() -> Option<()> {
    let (mut set, info) = (call!(MetricSet::of(&[POWER][..])), call!(Metric::info(POWER))?);
    call!(Metric::table()).for_each(|row| _ = black_box(row));
    call!(Metric::job_table()).for_each(|row| _ = black_box(row));
    call!(MetricSet::iter(set)).for_each(|metric| _ = black_box(metric));
    black_box((set | (set & (set - black_box(set)))).iter().collect::<MetricSet>());
    call! {
        Unit::scale(Unit::Watts);
        Unit::quantity(Unit::Watts, 1);
        MetricInfo::is_of_process(info);
        MetricInfo::short_name(info);
        Metric::from_id(2);
        Metric::id(POWER);
        Metric::local(1);
        Metric::is_local(POWER);
        Metric::is_of_job(POWER);
        Metric::from_name("power");
        MetricSet::insert(&mut set, POWER);
        MetricSet::remove(&mut set, POWER);
        MetricSet::contains(set, POWER);
        MetricSet::intersects(set, set);
        MetricSet::is_empty(set);
        xid::is_application_fault(13);
        xid::meaning(79);
    }
    .map(drop)
}

fn records() -> Option<()> {
    let clock = Clock { time: NOW, unix_us: 1 };
    call! {
        Time::from_us(1);
        Time::as_us(NOW);
        Time::plus(NOW, 1);
        Time::since(NOW, NOW);
        Clock::to_unix_us(clock, NOW);
        Clock::to_time(clock, 1);
        Origin::has_relative_times(&call!(Origin::new("board")));
        Origin::source_name(&Origin::new("board"));
        Gpu::new(0);
        Process::new(1, "init");
        Column::new(POWER, "power", Unit::Watts);
        Job::new(NOW, 1, "init");
        Event::new(NOW, None, EventKind::Closed);
        Loss::new(NOW, Dropped::Ticks, 1);
        Mark::begin(NOW, 0, 1, "load");
        Mark::end(NOW, 0, 1);
        Series::new(0, POWER, Meaning::Point);
        Series::of_process(SERIES, 1);
        Sample::new(NOW, SERIES, Ok(1));
        Absence::code(Absence::Lost);
        Absence::name(Absence::Lost);
        Absence::from_code(3);
    }
    .map(drop)
}

fn schedules() -> Option<()> {
    let (mut grid, mut schedule): (_, Schedule<4>) = (call!(Grid::new(NOW, 10)), call!(Schedule::new(NOW)));
    call! {
        Schedule::set(&mut schedule, POWER, 10);
        Schedule::poll(&mut schedule, NOW);
        Schedule::next_tick(&schedule);
        Schedule::metrics(&schedule);
        Schedule::unset(&mut schedule, POWER);
        Grid::next_tick(&grid);
        Grid::period_us(&grid);
        Grid::poll(&mut grid, NOW);
    }
    .map(drop)
}

/// Gives a sink whatever it may be given.
fn feed(sink: &mut impl Sink) {
    let sample = Sample::new(NOW, SERIES, Ok(1));
    call!(Sink::record(&mut *sink, Record::Sample(sample)); Sink::sample(&mut *sink, sample));
    let observation = call!(Observation::new(POWER, Meaning::Point, Ok(1)));
    call!(Observation::at(observation, NOW, 0); Sink::row(&mut *sink, NOW, 0, &[observation]); Sink::flush(sink));
}

fn buffers() -> Option<()> {
    let mut table: ProcessTable<4> = call!(ProcessTable::new());
    let (chunk, queue) = (&mut [0; 64][..], &mut [0; 128][..]);
    let mut spool = call!(Spool::new(chunk, queue));
    feed(&mut spool);
    call! {
        ProcessTable::mention(&mut table, 1, POWER);
        ProcessTable::redeclare(&mut table);
        ProcessTable::sweep(&mut table, |pid, metric| _ = black_box((pid, metric)));
        Spool::consume(&mut spool, 1);
        Spool::pending(&mut spool);
    }
    .first()
    .map(drop)
}

fn codec() -> Option<()> {
    let (incoming, outgoing) = (&mut [0; 64][..], &mut [0; 64][..]);
    let mut sink = |record: Record<'_>| _ = black_box(record);
    let mut decoder = call!(Decoder::new(incoming));
    call!(looks_like_recording(&HEADER[..]); find_clock(&HEADER[..]); Decoder::feed(&mut decoder, &HEADER[..], &mut sink));
    let mut writer = call!(Writer::new(outgoing, |frame: &[u8]| decoder.feed(black_box(frame), &mut sink)));
    feed(&mut writer);
    call!(Writer::flush(&mut writer); Writer::output(&mut writer); Writer::refused(&writer));
    (call!(Decoder::finish(&mut decoder, &mut sink)).chunks == 1).then_some(())
}

fn accumulators() -> Option<()> {
    let (mut cadence, mut counter, mut gauge) = (call!(Cadence::new()), call!(Counter::new()), call!(Gauge::new()));
    let mut quantiles: Quantiles<16> = call!(Quantiles::new());
    call! {
        Cadence::is_gap(&mut cadence, 1);
        Cadence::limit_us(&cadence);
        Counter::push(&mut counter, Ok(1));
        Counter::current(&counter);
        Counter::increase(&counter);
        Counter::resets(&counter);
        Gauge::push(&mut gauge, Some(Time::ZERO), Ok(1));
        Gauge::push_within(&mut gauge, Some(NOW), Ok(1), SPAN);
        Gauge::advance(&mut gauge, NOW, Ok(1));
        Gauge::step_to(&gauge, NOW, Ok(1));
        Gauge::count(&gauge);
        Gauge::current(&gauge);
        Gauge::min(&gauge);
        Gauge::max(&gauge);
        Gauge::mean(&gauge);
        Gauge::integral(&gauge);
        Gauge::covered_us(&gauge);
        Gauge::gaps(&gauge);
        Gauge::interrupt(&mut gauge);
        Gauge::restart(&mut gauge);
        Quantiles::push(&mut quantiles, 1);
        Quantiles::count_outside(&quantiles, &(0..=1));
        Quantiles::percentile(&quantiles, 50);
    }
    .map(drop)
}

fn segments() -> Option<()> {
    let (mut span, segment) = (SPAN, Segment { span: SPAN, first: 1, last: 2 });
    let (mut mean, mut joiner, mut moments) = (call!(TimeMean::new()), call!(Joiner::new()), Moments::EMPTY);
    call! {
        Shape::apply(call!(Shape::of(POWER, Meaning::Mean)), segment);
        Moments::add_value(&mut moments, 1);
        Moments::add_segment(&mut moments, &segment);
        Moments::add_part(&mut moments, &segment);
        Moments::add_over_time(&mut moments, mean);
        Moments::count(&moments);
        Moments::min(&moments);
        Moments::max(&moments);
        Moments::mean(&moments);
        Moments::over_time(&moments);
        Span::is_empty(span);
        Span::duration_us(span);
        Span::contains(span, NOW);
        Span::include(&mut span, NOW);
        Span::hull(span, span);
        Span::overlap(span, span);
        Segment::area(&segment);
        Segment::within(&segment, span);
        TimeMean::add(&mut mean, &segment);
        TimeMean::merge(&mut mean, TimeMean::new());
        TimeMean::covered_us(&mean);
        TimeMean::mean(&mean);
        TimeMean::integral(&mean);
        Joiner::push(&mut joiner, NOW, Ok(1));
        Joiner::push_soon_after(&mut joiner, NOW, 1, Span::ALL);
        Joiner::latest(&joiner);
        Joiner::value_at(&joiner, NOW);
    }
    .map(drop)
}

/// A backlog with room for the one sample that it is given.
#[derive(Default)]
struct OneSample(Option<(Time, Reading)>);

impl Backlog for OneSample {
    fn push(&mut self, sample: (Time, Reading)) {
        self.0 = Some(sample);
    }

    fn pop(&mut self) -> Option<(Time, Reading)> {
        self.0.take()
    }

    fn front(&self) -> Option<(Time, Reading)> {
        self.0
    }

    fn count(&self) -> usize {
        self.0.is_some().into()
    }
}

fn power() -> Option<()> {
    let (mut merge, source) = (PowerMerge::<OneSample>::default(), call!(PowerSource::of(POWER, Meaning::Point))?);
    let (mut accumulator, mut window) = (call!(Accumulator::new(FIELD, Meaning::Point)), WindowSlot::EMPTY);
    let mut take =
        |item| call!(PowerItem::segment(&item); Accumulator::push_merged(&mut accumulator, item, &mut window));
    call! {
        PowerSource::meaning(source);
        PowerMerge::push(&mut merge, NOW, source, Ok(1), &mut take);
        PowerMerge::complete_before(&mut merge, NOW, &mut take);
        PowerMerge::finish(&mut merge, &mut take);
    };
    Some(())
}

fn windows() -> Option<()> {
    let (mut accumulator, mut slot) = (call!(Accumulator::new(FIELD, Meaning::Point)), WindowSlot::EMPTY);
    call!(Accumulator::push(&mut accumulator, NOW, Ok(1), Some(&mut slot)));
    let window = call!(Accumulator::close_window(&accumulator, &mut slot, SPAN));
    call!(Window::energy_j(&window); Window::coverage(&window));
    (window.count == 1).then_some(())
}

/// Lends the storage of a meter.
fn with_slots<T>(act: impl FnOnce(Slots<'_>) -> T) -> T {
    act(Slots {
        names: &mut [NameSlot::default(); 1],
        sets: &mut [SetSlot::default(); 2],
        cells: &mut [0.0; fit_cells(2)],
        marks: &mut [MarkSlot::default(); 4],
    })
}

fn meter() -> Option<()> {
    let sensor = call!(Sensor::of("NVIDIA H100", Meaning::Filtered));
    call!(fit_cells(2); Sensor::with_limit(sensor, 700_000); Sensor::is_measured(sensor));
    with_slots(|slots| _ = call!(Meter::with_observer(sensor, slots, ())));
    let estimate = with_slots(|slots| {
        let mut meter = call!(Meter::new(sensor, slots));
        call! {
            Meter::set_sensor(&mut meter, sensor);
            Meter::begin(&mut meter, Time::ZERO, 0);
            Meter::power(&mut meter, NOW, Ok(1));
            Meter::end(&mut meter, NOW, 0);
            Meter::finish(&mut meter);
            Meter::blur_error_j(&meter, 1, [1, 1]);
            Meter::ceiling_w(&meter);
            Meter::clock_offset_us(&meter);
            Meter::response(&meter);
            Meter::storage_mut(&mut meter);
            Meter::observer_mut(&mut meter);
            Meter::estimate(&mut meter, Some(0));
            Meter::estimate_so_far(&mut meter, Some(0));
        }
    })?;
    call!(Estimate::watts(&estimate)).map(drop)
}

fn watches() -> Option<()> {
    let (slots, cells) = (&mut [Slot::EMPTY; 2][..], &mut [Cell::EMPTY; 4][..]);
    let mut watches = call!(Watches::new(NOW, slots, cells));
    let id = call!(Watches::watch(&mut watches, call!(Watch::new(FIELD, 10, 2)))).ok()?;
    feed(&mut watches);
    call!(Watches::fields(&watches)).for_each(|field| _ = black_box(field));
    call!(Watches::since(&watches, FIELD, NOW))?.for_each(|value| _ = call!(Value::quantity(&value)));
    call! {
        Field::new(0, POWER);
        Watch::every(FIELD, Duration::from_secs(1), 1);
        Field::is_watchable(FIELD);
        Watches::storage_mut(&mut watches);
        Watches::shared(&watches, FIELD);
        Watches::take_due(&mut watches, NOW);
        Watches::next_tick(&watches);
        Watches::latest(&watches, FIELD);
        Watches::fetch(&watches, &[FIELD][..], |batch: &[Value]| black_box(Err(batch.len())));
        in_batches(0..20, |batch: &[u8]| black_box(Err(batch.len())));
        Watches::unwatch(&mut watches, id);
    }
    .ok()
    .map(drop)
}

fn engine() -> Option<()> {
    with_slots(|slots| {
        let memory = Memory {
            devices: &mut [call!(Device::new(Gpu::new(0), Meaning::Point, slots))],
            accumulators: &mut [Accumulator::EMPTY; 1],
            watches: &mut [Slot::EMPTY; 1],
            history: &mut [Cell::EMPTY; 2],
            frame: &mut [0; 128],
        };
        let setup = call!(Setup::new(NOW));
        let (windows, output) = (&mut [WindowSlot::EMPTY; 1][..], |frame: &[u8]| _ = black_box(frame));
        let mut engine = match black_box(true) {
            true => call!(Engine::with_windows(setup, memory, windows, output)).ok()?,
            false => call!(Engine::new(setup, memory, output)).ok()?,
        };
        let id = call!(Engine::watch(&mut engine, Watch::new(FIELD, 10, 2))).ok()?;
        let accumulator = call! {
            Engine::begin(&mut engine, NOW, 0);
            Engine::poll(&mut engine, NOW, |_| black_box(Ok(1)));
            Engine::push(&mut engine, NOW, FIELD, Ok(1));
            Engine::end(&mut engine, NOW, 0, 1);
            Engine::close_window(&mut engine, NOW, |window| _ = black_box(window));
            Engine::energy_so_far(&mut engine, 0, None);
            Engine::output(&mut engine);
            Engine::watches(&engine);
            Engine::unwatch(&mut engine, id);
            Engine::finish(&mut engine, NOW);
            Engine::is_finished(&engine);
            Engine::energy(&mut engine, 0, None);
            Engine::accumulator(&engine, FIELD);
        }?;
        call!(Accumulator::counter(accumulator); Accumulator::gauge(accumulator)).map(drop)
    })
}

fn owned_engine() -> Option<()> {
    let engine: OwnedEngine<_, 2, 2, Phases<1, 4>> = call!(OwnedEngine::new(|frame: &[u8]| _ = black_box(frame)));
    let engine = call!(OwnedEngine::with_metrics(engine, &[("inlet", Unit::Celsius)][..]));
    let mut engine = call!(OwnedEngine::with_phases(engine, &["work"][..]));
    let id = call!(OwnedEngine::watch(&mut engine, Watch::new(FIELD, 10, 2))).ok()?;
    call! {
        OwnedEngine::setup_mut(&mut engine);
        OwnedEngine::describe_gpu(&mut engine, Gpu::new(0), Meaning::Point);
        OwnedEngine::begin(&mut engine, NOW, 0);
        OwnedEngine::poll(&mut engine, NOW, |_| black_box(Ok(1)));
        OwnedEngine::push(&mut engine, NOW, FIELD, Ok(1));
        OwnedEngine::push_row(&mut engine, NOW, Observations::default());
        OwnedEngine::end(&mut engine, NOW, 0, 1);
        OwnedEngine::close_window(&mut engine, NOW, |window| _ = black_box(window));
        OwnedEngine::energy_so_far(&mut engine, 0, None);
        OwnedEngine::watches(&engine);
        OwnedEngine::unwatch(&mut engine, id);
        OwnedEngine::finish(&mut engine, NOW);
        OwnedEngine::output(&mut engine);
        OwnedEngine::accumulator(&engine, FIELD);
    }
    .map(drop)
}
