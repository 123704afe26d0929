//! The whole of gpulse for a machine with no heap: schedule, history, accumulators, phase energy and recording.
//!
//! The caller gives the [`Memory`], the time, a way to read a field and a place for the recording's bytes.
//!
//! ```
//! use gpulse_core::engine::{Accumulator, Device, Engine, Memory, Setup};
//! use gpulse_core::phase::{MarkSlot, NameSlot, SetSlot, Slots, fit_cells};
//! use gpulse_core::watch::{Cell, Field, Slot, Watch};
//! use gpulse_core::{Gpu, MILLISECOND, Meaning, Metric, SECOND, Time};
//!
//! let slots = Slots {
//!     names: &mut [NameSlot::default(); 1],
//!     sets: &mut [SetSlot::default(); 2],
//!     cells: &mut [0.0; fit_cells(2)],
//!     marks: &mut [MarkSlot::default(); 8],
//! };
//! let memory = Memory {
//!     devices: &mut [Device::new(Gpu::new(0), Meaning::Point, slots)],
//!     accumulators: &mut [Accumulator::EMPTY; 1],
//!     watches: &mut [Slot::EMPTY; 1],
//!     history: &mut [Cell::EMPTY; 10],
//!     frame: &mut [0; 256],
//! };
//! let mut setup = Setup::new(Time::ZERO);
//! setup.phases = &["work"];
//! let mut recording = Vec::new();
//! let mut engine = Engine::new(setup, memory, |bytes: &[u8]| recording.extend_from_slice(bytes))?;
//!
//! engine.watch(Watch::new(Field::new(0, Metric::POWER), 100 * MILLISECOND, 10))?;
//! engine.begin(Time::ZERO, 0)?;
//! let mut now = Time::ZERO;
//! while now.as_us() <= 2 * SECOND {
//!     now = engine.poll(now, |_field| Ok(300_000)); // A real caller sleeps until then.
//! }
//! engine.finish(now);
//! assert_eq!(engine.energy(0, Some(0)).unwrap().energy_j.round(), 600.0);
//! # Ok::<(), gpulse_core::engine::EngineError>(())
//! ```

mod parts;
#[cfg(test)]
mod tests;

pub use parts::{Accumulator, Device, EngineError, Memory, Setup};

use crate::codec::{FrameSink, HEADER, MAX_FRAME, Writer};
use crate::phase::Estimate;
use crate::watch::{Cell, Field, Slot, Watch, WatchError, WatchId, Watches};
use crate::{
    Clock, Dropped, Event, EventKind, Loss, Mark, Metric, Reading, Record, SECOND, Sample, Sink, Time, Watermark,
};

const FLUSH_EVERY_US: i64 = SECOND;
const DECLARE_EVERY_US: i64 = 30 * SECOND;
/// What a frame needs beside the text of one record: its own framing, a clock, and that record's numbers.
const FRAME_OVERHEAD: usize = 96;

/// Samples GPUs within the caller's memory. Times must come from one monotonic clock.
///
/// The bytes given to `O`, put end to end, are a recording.
#[derive(Debug)]
pub struct Engine<'a, O> {
    setup: Setup<'a>,
    devices: &'a mut [Device<'a>],
    accumulators: &'a mut [Accumulator],
    watches: Watches<&'a mut [Slot], &'a mut [Cell]>,
    writer: Writer<&'a mut [u8], O>,
    next_flush: Time,
    next_declaration: Time,
    missed_ticks: u64,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// Nothing has been written. If `new` wrote, the engine would be built and then moved, and take twice the stack.
    Fresh,
    Running,
    Finished,
}

impl<'a, O: FrameSink> Engine<'a, O> {
    /// Starts the recording. Whatever is in `memory` is cleared.
    #[inline(never)] // So that its temporaries leave the stack when it returns.
    pub fn new(setup: Setup<'a>, memory: Memory<'a>, mut output: O) -> Result<Self, EngineError> {
        let Memory { devices, accumulators, watches, history, frame } = memory;
        let lengths = devices.iter().map(Device::text_len).chain(setup.phases.iter().map(|name| name.len()));
        if lengths.fold(setup.text_len(), usize::max).saturating_add(FRAME_OVERHEAD) > frame.len().min(MAX_FRAME) {
            return Err(EngineError::NoRoom);
        }
        if devices.iter_mut().any(|device| device.name_capacity() < setup.phases.len()) {
            return Err(EngineError::NoRoom);
        }
        accumulators.fill(Accumulator::EMPTY);
        output.frame(&HEADER);
        let start = setup.start;
        Ok(Self {
            setup,
            devices,
            accumulators,
            watches: Watches::new(start, watches, history),
            writer: Writer::new(frame, output),
            next_flush: start,
            next_declaration: start,
            missed_ticks: 0,
            stage: Stage::Fresh,
        })
    }

    /// Begins a watch. The field keeps its accumulator for good, even after the watch.
    pub fn watch(&mut self, watch: Watch) -> Result<WatchId, EngineError> {
        self.ensure_running()?;
        let id = self.watches.watch(watch)?;
        self.claim(watch.field).map(|_| id).inspect_err(|_| _ = self.watches.unwatch(id))
    }

    /// Ends a watch.
    pub fn unwatch(&mut self, id: WatchId) -> Result<(), EngineError> {
        Ok(self.watches.unwatch(id).map(drop)?)
    }

    /// The watches, to read their values.
    pub const fn watches(&self) -> &Watches<&'a mut [Slot], &'a mut [Cell]> {
        &self.watches
    }

    /// Reads the fields that are due, sends a frame once a second, and says when to call again.
    pub fn poll(&mut self, now: Time, mut read: impl FnMut(Field) -> Reading) -> Time {
        if self.ensure_running().is_err() {
            return Time::MAX;
        }
        if now >= self.next_flush {
            self.close_second(now, now.plus(self.setup.late_us.saturating_neg()));
            self.open_second(now);
        }
        let mut most_missed = 0;
        while let Some((field, missed)) = self.watches.take_due(now) {
            most_missed = most_missed.max(missed);
            // A watched field has its accumulator, so this cannot be refused.
            _ = self.push(now, field, read(field));
        }
        self.missed_ticks = self.missed_ticks.saturating_add(most_missed);
        self.watches.next_tick().min(self.next_flush)
    }

    /// Takes a sample that the caller read itself, as from the driver's buffer. The field need not be watched.
    ///
    /// Each field's samples must come in order of time, and no later than [`Setup::late_us`].
    #[inline]
    pub fn push(&mut self, time: Time, field: Field, reading: Reading) -> Result<(), EngineError> {
        self.ensure_running()?;
        self.keep(time, field, reading)?;
        if field.metric == Metric::POWER {
            self.device(field.gpu)?.meter.power(time, reading);
        }
        Ok(())
    }

    /// Begins the phase whose name is at that index in [`Setup::phases`], on every GPU. Phases may nest and overlap.
    pub fn begin(&mut self, now: Time, phase: u16) -> Result<(), EngineError> {
        let name = self.name_of(phase)?;
        self.devices.iter_mut().try_for_each(|device| device.meter.begin(now, phase))?;
        self.writer.record(Record::Mark(Mark::begin(now, 0, phase.into(), name)));
        Ok(())
    }

    /// Ends the latest occurrence of a phase, in which `items` of work were done.
    pub fn end(&mut self, now: Time, phase: u16, items: u64) -> Result<(), EngineError> {
        self.name_of(phase)?;
        self.devices.iter_mut().try_for_each(|device| device.meter.end(now, phase))?;
        self.writer.record(Record::Mark(Mark { items, ..Mark::end(now, 0, phase.into()) }));
        Ok(())
    }

    /// Closes the recording and works out the phases' energy. After this the engine can only be read.
    pub fn finish(&mut self, now: Time) {
        if self.ensure_running().is_ok() {
            self.stage = Stage::Finished;
            self.devices.iter_mut().for_each(|device| device.meter.finish());
            self.close_second(now, now);
            self.writer.record(Record::Event(Event::new(now, None, EventKind::Closed)));
            self.writer.flush();
        }
    }

    /// Whether [`finish`](Self::finish) has been called.
    pub const fn is_finished(&self) -> bool {
        matches!(self.stage, Stage::Finished)
    }

    /// The statistics of a field that has been watched or pushed.
    #[inline]
    pub fn accumulator(&self, field: Field) -> Option<&Accumulator> {
        self.accumulators.iter().find(|accumulator| accumulator.is_of(field))
    }

    /// A phase's energy on one GPU or, for `None`, that of the time outside every phase.
    ///
    /// There is none before [`finish`](Self::finish), for an unknown GPU or phase, or if there was no power.
    pub fn energy(&mut self, gpu: u16, phase: Option<u16>) -> Option<Estimate> {
        let is_known = phase.is_none_or(|phase| usize::from(phase) < self.setup.phases.len());
        self.device(gpu).ok().filter(|_| is_known)?.meter.estimate(phase)
    }

    /// Comes before anything that is recorded.
    #[inline]
    fn ensure_running(&mut self) -> Result<(), EngineError> {
        if self.stage == Stage::Fresh {
            self.stage = Stage::Running;
            self.open_second(self.setup.start);
        }
        if self.is_finished() { Err(EngineError::Finished) } else { Ok(()) }
    }

    fn name_of(&mut self, phase: u16) -> Result<&'a str, EngineError> {
        self.ensure_running()?;
        self.setup.phases.get(usize::from(phase)).copied().ok_or(EngineError::NoSuchPhase)
    }

    #[inline]
    fn device(&mut self, gpu: u16) -> Result<&mut Device<'a>, EngineError> {
        self.devices.iter_mut().find(|device| device.gpu.index == gpu).ok_or(EngineError::NoSuchGpu)
    }

    /// Accumulates a sample, adds it to its history and encodes it.
    // On a microcontroller its locals must not lie under the meter's calls, which are the deepest.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn keep(&mut self, time: Time, field: Field, reading: Reading) -> Result<(), EngineError> {
        let accumulator = match self.accumulators.iter_mut().find(|accumulator| accumulator.is_of(field)) {
            Some(accumulator) => accumulator,
            None => self.claim(field)?,
        };
        let sample = Sample::new(time, accumulator.push(time, reading), reading);
        self.watches.sample(sample);
        self.writer.sample(sample);
        Ok(())
    }

    /// Makes sure that a field has an accumulator.
    #[cold]
    fn claim(&mut self, field: Field) -> Result<&mut Accumulator, EngineError> {
        let series = self.device(field.gpu)?.series(field).ok_or(WatchError::NotAField)?;
        // Accumulators are taken in order and never freed, so a field's own comes before any free one.
        let found = self.accumulators.iter_mut().find(|accumulator| accumulator.is_of(field) || accumulator.is_free());
        let accumulator = found.ok_or(EngineError::NoRoom)?;
        accumulator.assign(series);
        Ok(accumulator)
    }

    /// Begins a frame with the clock and, now and then, the declarations, for whoever starts reading late.
    fn open_second(&mut self, now: Time) {
        let unix_us = now.as_us().saturating_add(self.setup.unix_offset_us);
        self.writer.record(Record::Clock(Clock { time: now, unix_us }));
        self.next_flush = now.plus(FLUSH_EVERY_US);
        if now >= self.next_declaration {
            self.next_declaration = now.plus(DECLARE_EVERY_US);
            self.writer.record(Record::Origin(self.setup.origin));
            self.devices.iter().for_each(|device| self.writer.record(Record::Gpu(device.gpu)));
        }
    }

    fn close_second(&mut self, now: Time, complete: Time) {
        if self.missed_ticks > 0 {
            self.writer.record(Record::Loss(Loss::new(now, Dropped::Ticks, core::mem::take(&mut self.missed_ticks))));
        }
        for device in self.devices.iter() {
            self.writer.record(Record::Watermark(Watermark { gpu: device.gpu.index, time: complete }));
        }
        self.writer.flush();
    }
}
