//! The engine itself, in memory of either kind.

use core::fmt::Debug;

use super::accumulator::Accumulator;
use super::error::EngineError;
use super::setup::Setup;
use super::window::{Window, WindowSlot};
use crate::codec::{FrameSink, Writer};
use crate::phase::{Estimate, MeterRef};
use crate::stats::Span;
use crate::watch::{Cell, Field, Slot, Watch, WatchError, WatchId, Watches};
use crate::{
    Clock, Dropped, Event, EventKind, Gpu, Kind, Loss, Mark, Meaning, Metric, Reading, Record, SECOND, Sample, Series,
    Sink, Time, Watermark,
};

const FLUSH_EVERY_US: i64 = SECOND;
const DECLARE_EVERY_US: i64 = 30 * SECOND;
/// What a frame needs beside the text of one record: its own framing, a clock, and that record's numbers.
pub(super) const FRAME_OVERHEAD: usize = 96;

/// The types of an engine's containers: slices, or arrays and vectors of fixed capacity.
pub(super) trait Layout {
    type Device: DeviceSlot;
    type Devices: AsMut<[Self::Device]> + Debug;
    type Accumulators: AsRef<[Accumulator]> + AsMut<[Accumulator]> + Debug;
    type Windows: AsMut<[WindowSlot]> + Debug;
    type Watches: AsRef<[Slot]> + AsMut<[Slot]> + Debug;
    type History: AsRef<[Cell]> + AsMut<[Cell]> + Debug;
    type Frame: AsMut<[u8]> + Debug;

    /// Appends a free accumulator and its window, if the containers can grow.
    fn grow(_: &mut Self::Accumulators, _: &mut Self::Windows) {}
}

/// Room for one GPU.
pub(super) trait DeviceSlot {
    /// `None` while it is free.
    fn index(&self) -> Option<u16>;
    fn declaration(&self) -> Option<Gpu<'_>>;
    /// What its power samples stand for.
    fn power(&self) -> Meaning;
    /// `None` in an engine with no phases.
    fn meter(&mut self) -> Option<MeterRef<'_>>;
}

#[derive(Debug)]
pub(super) struct Inner<'a, L: Layout, O> {
    pub(super) setup: Setup<'a>,
    pub(super) devices: L::Devices,
    pub(super) accumulators: L::Accumulators,
    /// One for each accumulator, or none at all.
    pub(super) windows: L::Windows,
    pub(super) watches: Watches<L::Watches, L::History>,
    pub(super) writer: Writer<L::Frame, O>,
    pub(super) progress: Progress,
}

/// How far an engine has got.
#[derive(Debug)]
pub(super) struct Progress {
    window_start: Time,
    next_flush: Time,
    next_declaration: Time,
    missed_ticks: u32,
    pub(super) stage: Stage,
}

impl Progress {
    pub(super) const fn new(start: Time) -> Self {
        Self { window_start: start, next_flush: start, next_declaration: start, missed_ticks: 0, stage: Stage::Fresh }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// No record has been written. If `new` wrote, the engine would be built and then moved, and take twice the stack.
    Fresh,
    Running,
    Finished,
}

impl<'a, L: Layout, O: FrameSink> Inner<'a, L, O> {
    pub(super) fn watch(&mut self, watch: Watch) -> Result<WatchId, EngineError> {
        self.ensure_unfinished()?;
        let id = self.watches.watch(watch)?;
        self.claim(watch.field, None).map(|_| id).inspect_err(|_| _ = self.watches.unwatch(id))
    }

    pub(super) fn poll(&mut self, now: Time, mut read: impl FnMut(Field) -> Reading) -> Result<Time, EngineError> {
        self.advance(now)?;
        let mut most_missed = 0;
        while let Some((field, missed)) = self.watches.take_due(now) {
            most_missed = most_missed.max(missed);
            // A watched field has its accumulator, so this cannot be refused.
            _ = self.push(now, field, None, read(field));
        }
        let missed = u32::try_from(most_missed).unwrap_or(u32::MAX);
        self.progress.missed_ticks = self.progress.missed_ticks.saturating_add(missed);
        Ok(self.watches.next_tick().min(self.progress.next_flush))
    }

    /// Sends a frame if one is due.
    #[inline]
    pub(super) fn advance(&mut self, now: Time) -> Result<(), EngineError> {
        self.ensure_running()?;
        if now >= self.progress.next_flush {
            self.close_second(now, self.setup.complete_at(now));
            self.open_second(now);
        }
        Ok(())
    }

    /// With no `meaning`, the sample has the usual one of its field.
    #[inline]
    pub(super) fn push(
        &mut self,
        time: Time,
        field: Field,
        meaning: Option<Meaning>,
        reading: Reading,
    ) -> Result<(), EngineError> {
        self.ensure_running()?;
        self.keep(time, field, meaning, reading)?;
        if field.metric == Metric::POWER
            && let Some(mut meter) = self.device(field.gpu)?.meter()
        {
            meter.power(time, reading);
        }
        Ok(())
    }

    pub(super) fn begin(&mut self, now: Time, phase: u16) -> Result<(), EngineError> {
        let name = self.name_of(phase)?;
        self.meters().try_for_each(|mut meter| meter.mark(now, phase, true))?;
        self.writer.record(Record::Mark(Mark::begin(now, 0, phase.into(), name)));
        Ok(())
    }

    pub(super) fn end(&mut self, now: Time, phase: u16, items: u64) -> Result<(), EngineError> {
        self.name_of(phase)?;
        self.meters().try_for_each(|mut meter| meter.mark(now, phase, false))?;
        self.writer.record(Record::Mark(Mark { items, ..Mark::end(now, 0, phase.into()) }));
        Ok(())
    }

    #[inline(never)] // So that its locals do not lie under the calls that write a frame.
    pub(super) fn close_window(&mut self, now: Time, mut take: impl FnMut(Window)) {
        let start = self.progress.window_start;
        let span = Span { start, end: now.max(start) };
        self.progress.window_start = span.end;
        let in_use = self.accumulators.as_ref().iter().take_while(|accumulator| !accumulator.is_free());
        for (accumulator, window) in in_use.zip(self.windows.as_mut()) {
            take(accumulator.close_window(window, span));
        }
    }

    pub(super) fn finish(&mut self, now: Time) {
        if self.ensure_running().is_err() {
            return;
        }
        self.progress.stage = Stage::Finished;
        let mut windows = self.windows.as_mut().iter_mut();
        self.accumulators.as_mut().iter_mut().for_each(|accumulator| accumulator.settle(Time::MAX, windows.next()));
        self.meters().for_each(|mut meter| meter.finish());
        self.close_second(now, now);
        self.writer.record(Record::Event(Event::new(now, None, EventKind::Closed)));
        self.writer.flush();
    }

    #[inline]
    pub(super) fn accumulator(&self, field: Field) -> Option<&Accumulator> {
        self.accumulators.as_ref().iter().find(|accumulator| accumulator.is_of(field))
    }

    pub(super) fn energy_so_far(&mut self, gpu: u16, phase: Option<u16>) -> Option<Estimate> {
        let is_known = phase.is_none_or(|phase| usize::from(phase) < self.setup.phases.len());
        self.device(gpu).ok().filter(|_| is_known)?.meter()?.estimate_so_far(phase)
    }

    #[inline]
    pub(super) fn ensure_unfinished(&self) -> Result<(), EngineError> {
        if self.progress.stage == Stage::Finished { Err(EngineError::Finished) } else { Ok(()) }
    }

    /// Comes before anything that is recorded.
    #[inline]
    fn ensure_running(&mut self) -> Result<(), EngineError> {
        if self.progress.stage == Stage::Fresh {
            self.progress.stage = Stage::Running;
            self.open_second(self.setup.start);
        }
        self.ensure_unfinished()
    }

    fn name_of(&mut self, phase: u16) -> Result<&'a str, EngineError> {
        self.ensure_running()?;
        self.setup.phases.get(usize::from(phase)).copied().ok_or(EngineError::NoSuchPhase)
    }

    #[inline]
    pub(super) fn device(&mut self, gpu: u16) -> Result<&mut L::Device, EngineError> {
        self.devices.as_mut().iter_mut().find(|device| device.index() == Some(gpu)).ok_or(EngineError::NoSuchGpu)
    }

    /// Those of free slots too, so that a GPU which comes later knows what is open.
    fn meters(&mut self) -> impl Iterator<Item = MeterRef<'_>> {
        self.devices.as_mut().iter_mut().filter_map(DeviceSlot::meter)
    }

    /// Accumulates a sample, adds it to its history and encodes it.
    // On a microcontroller its locals must not lie under the meter's calls, which are the deepest.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn keep(
        &mut self,
        time: Time,
        field: Field,
        meaning: Option<Meaning>,
        reading: Reading,
    ) -> Result<(), EngineError> {
        let index = match self.accumulators.as_ref().iter().position(|accumulator| accumulator.is_of(field)) {
            Some(index) => index,
            None => self.claim(field, meaning)?,
        };
        let accumulator = self.accumulators.as_mut().get_mut(index).ok_or(EngineError::NoRoom)?;
        accumulator.push(time, reading, self.windows.as_mut().get_mut(index));
        let series = Series::new(field.gpu, field.metric, meaning.unwrap_or(accumulator.meaning()));
        let sample = Sample::new(time, series, reading);
        self.watches.sample(sample);
        self.writer.sample(sample);
        Ok(())
    }

    /// Makes sure that a field has an accumulator, and returns its index.
    #[cold]
    #[inline(never)]
    fn claim(&mut self, field: Field, meaning: Option<Meaning>) -> Result<usize, EngineError> {
        let power = self.device(field.gpu)?.power();
        if !self.setup.has_field(field) {
            return Err(WatchError::NotAField.into());
        }
        let usual = match field.metric {
            Metric::POWER => power,
            metric if metric.kind() == Kind::Counter => Meaning::Counter,
            _ => Meaning::Point,
        };
        if self.accumulator(field).is_none() {
            L::grow(&mut self.accumulators, &mut self.windows);
        }
        // Accumulators are taken in order and never freed, so a field's own comes before any free one.
        let mut all = self.accumulators.as_mut().iter_mut().enumerate();
        let found = all.find(|(_, accumulator)| accumulator.is_of(field) || accumulator.is_free());
        let (index, accumulator) = found.ok_or(EngineError::NoRoom)?;
        if accumulator.is_free() {
            *accumulator = Accumulator::new(field, meaning.unwrap_or(usual));
        }
        Ok(index)
    }

    /// Begins a frame with the clock and, now and then, the declarations, for whoever starts reading late.
    fn open_second(&mut self, now: Time) {
        let unix_us = now.as_us().saturating_add(self.setup.unix_offset_us);
        self.writer.record(Record::Clock(Clock { time: now, unix_us }));
        self.progress.next_flush = now.plus(FLUSH_EVERY_US);
        if now >= self.progress.next_declaration {
            self.progress.next_declaration = now.plus(DECLARE_EVERY_US);
            self.writer.record(Record::Origin(self.setup.origin));
            for gpu in self.devices.as_mut().iter().filter_map(DeviceSlot::declaration) {
                self.writer.record(Record::Gpu(gpu));
            }
            self.setup.columns().for_each(|column| self.writer.record(Record::Column(column)));
        }
    }

    fn close_second(&mut self, now: Time, complete: Time) {
        let missed_ticks = core::mem::take(&mut self.progress.missed_ticks);
        if missed_ticks > 0 {
            self.writer.record(Record::Loss(Loss::new(now, Dropped::Ticks, missed_ticks.into())));
        }
        for gpu in self.devices.as_mut().iter().filter_map(DeviceSlot::index) {
            self.writer.record(Record::Watermark(Watermark { gpu, time: complete }));
        }
        self.writer.flush();
    }
}
