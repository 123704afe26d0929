//! The engine in memory that the caller lends, for capacities that are known only at run time.

use super::accumulator::Accumulator;
use super::error::EngineError;
use super::inner::{DeviceSlot, FRAME_OVERHEAD, Inner, Layout, Progress, Stage};
use super::setup::{Setup, text_len};
use super::window::{Window, WindowSlot};
use crate::codec::{FrameSink, HEADER, MAX_FRAME, Writer};
use crate::phase::{Estimate, Meter, MeterRef, Sensor, Slots};
use crate::watch::{Cell, Field, Slot, Watch, WatchId, Watches};
use crate::{Gpu, Meaning, Reading, Time};

/// The memory that an engine works in. The lengths of its parts are the engine's capacities.
#[derive(Debug)]
pub struct Memory<'a> {
    /// One for each GPU.
    pub devices: &'a mut [Device<'a>],
    /// One for each field that is ever watched or pushed.
    pub accumulators: &'a mut [Accumulator],
    /// One for each watch.
    pub watches: &'a mut [Slot],
    /// The depths of all watched fields, added up.
    pub history: &'a mut [Cell],
    /// The largest frame: at least 96 bytes more than the longest name, or than a GPU's name and UUID together.
    pub frame: &'a mut [u8],
}

impl<'a> Layout for Memory<'a> {
    type Device = Device<'a>;
    type Devices = &'a mut [Device<'a>];
    type Accumulators = &'a mut [Accumulator];
    type Windows = &'a mut [WindowSlot];
    type Watches = &'a mut [Slot];
    type History = &'a mut [Cell];
    type Frame = &'a mut [u8];
}

/// One GPU, and the meter of its phases' energy.
#[derive(Debug)]
pub struct Device<'a> {
    gpu: Gpu<'a>,
    power: Meaning,
    meter: Meter<Slots<'a>>,
}

impl<'a> Device<'a> {
    /// A GPU whose power samples mean `power`. With the model's name, that decides how phases are told apart.
    #[inline(never)] // So that its temporaries leave the stack when it returns.
    pub fn new(gpu: Gpu<'a>, power: Meaning, slots: Slots<'a>) -> Self {
        Self { gpu, power, meter: Meter::new(Sensor::of(gpu.name, power), slots) }
    }
}

impl<'a> DeviceSlot for Device<'a> {
    #[inline]
    fn index(&self) -> Option<u16> {
        Some(self.gpu.index)
    }

    fn declaration(&self) -> Option<Gpu<'_>> {
        Some(self.gpu)
    }

    fn power(&self) -> Meaning {
        self.power
    }

    #[inline]
    fn meter(&mut self) -> Option<MeterRef<'_>> {
        Some(self.meter.borrowed())
    }
}

/// Samples GPUs within the caller's memory. Times must come from one monotonic clock.
///
/// The bytes given to `O`, put end to end, are a recording. Where the capacities are known when compiling, an
/// [`OwnedEngine`](super::OwnedEngine) is easier.
///
/// ```
/// use gpulse_core::engine::{Accumulator, Device, Engine, Memory, Setup};
/// use gpulse_core::phase::{MarkSlot, NameSlot, SetSlot, Slots, fit_cells};
/// use gpulse_core::watch::{Cell, Field, Slot, Watch};
/// use gpulse_core::{Gpu, MILLISECOND, Meaning, Metric, SECOND, Time};
///
/// let slots = Slots {
///     names: &mut [NameSlot::default(); 1],
///     sets: &mut [SetSlot::default(); 2],
///     cells: &mut [0.0; fit_cells(2)],
///     marks: &mut [MarkSlot::default(); 8],
/// };
/// let memory = Memory {
///     devices: &mut [Device::new(Gpu::new(0), Meaning::Point, slots)],
///     accumulators: &mut [Accumulator::EMPTY; 1],
///     watches: &mut [Slot::EMPTY; 1],
///     history: &mut [Cell::EMPTY; 10],
///     frame: &mut [0; 256],
/// };
/// let mut setup = Setup::new(Time::ZERO);
/// setup.phases = &["work"];
/// let mut recording = Vec::new();
/// let mut engine = Engine::new(setup, memory, |bytes: &[u8]| recording.extend_from_slice(bytes))?;
///
/// engine.watch(Watch::new(Field::new(0, Metric::POWER), 100 * MILLISECOND, 10))?;
/// engine.begin(Time::ZERO, 0)?;
/// let mut now = Time::ZERO;
/// while now.as_us() <= 2 * SECOND {
///     now = engine.poll(now, |_field| Ok(300_000)); // A real caller sleeps until then.
/// }
/// engine.finish(now);
/// assert_eq!(engine.energy(0, Some(0)).unwrap().energy_j.round(), 600.0);
/// # Ok::<(), gpulse_core::engine::EngineError>(())
/// ```
#[derive(Debug)]
pub struct Engine<'a, O> {
    inner: Inner<'a, Memory<'a>, O>,
}

impl<'a, O: FrameSink> Engine<'a, O> {
    /// Starts the recording. Whatever is in `memory` is cleared.
    pub fn new(setup: Setup<'a>, memory: Memory<'a>, output: O) -> Result<Self, EngineError> {
        Self::with_windows(setup, memory, &mut [], output)
    }

    /// The same, with room for [windows](Self::close_window): a slot for each accumulator, or none at all.
    #[inline(never)] // So that its temporaries leave the stack when it returns.
    pub fn with_windows(
        setup: Setup<'a>,
        memory: Memory<'a>,
        windows: &'a mut [WindowSlot],
        mut output: O,
    ) -> Result<Self, EngineError> {
        let Memory { devices, accumulators, watches, history, frame } = memory;
        let longest = devices.iter().map(|device| text_len(&device.gpu)).fold(setup.text_len(), usize::max);
        let lacks_names = |device: &mut Device<'_>| device.meter.storage_mut().names.len() < setup.phases.len();
        if longest.saturating_add(FRAME_OVERHEAD) > frame.len().min(MAX_FRAME)
            || devices.iter_mut().any(lacks_names)
            || (1..accumulators.len()).contains(&windows.len())
        {
            return Err(EngineError::NoRoom);
        }
        accumulators.fill(Accumulator::EMPTY);
        windows.fill(WindowSlot::EMPTY);
        output.frame(&HEADER);
        let watches = Watches::new(setup.start, watches, history);
        let (writer, progress) = (Writer::new(frame, output), Progress::new(setup.start));
        Ok(Self { inner: Inner { setup, devices, accumulators, windows, watches, writer, progress } })
    }

    /// Begins a watch. The field keeps its accumulator for good, even after the watch.
    pub fn watch(&mut self, watch: Watch) -> Result<WatchId, EngineError> {
        self.inner.watch(watch)
    }

    /// Ends a watch.
    pub fn unwatch(&mut self, id: WatchId) -> Result<(), EngineError> {
        Ok(self.inner.watches.unwatch(id).map(drop)?)
    }

    /// The watches, to read their values.
    pub const fn watches(&self) -> &Watches<&'a mut [Slot], &'a mut [Cell]> {
        &self.inner.watches
    }

    /// Reads the fields that are due, sends a frame once a second, and says when to call again.
    pub fn poll(&mut self, now: Time, read: impl FnMut(Field) -> Reading) -> Time {
        self.inner.poll(now, read).unwrap_or(Time::MAX)
    }

    /// Takes a sample that the caller read itself, as from the driver's buffer. The field need not be watched.
    ///
    /// Each field's samples must come in order of time, and no later than [`Setup::late_us`].
    #[inline]
    pub fn push(&mut self, time: Time, field: Field, reading: Reading) -> Result<(), EngineError> {
        self.inner.push(time, field, None, reading)
    }

    /// Begins the phase whose name is at that index in [`Setup::phases`], on every GPU. Phases may nest and overlap.
    pub fn begin(&mut self, now: Time, phase: u16) -> Result<(), EngineError> {
        self.inner.begin(now, phase)
    }

    /// Ends the latest occurrence of a phase, in which `items` of work were done.
    pub fn end(&mut self, now: Time, phase: u16, items: u64) -> Result<(), EngineError> {
        self.inner.end(now, phase, items)
    }

    /// Gives `take` a [`Window`] for each field, and opens the next. It needs [`with_windows`](Self::with_windows).
    pub fn close_window(&mut self, now: Time, take: impl FnMut(Window)) -> Result<(), EngineError> {
        if self.inner.windows.len() < self.inner.accumulators.len() {
            return Err(EngineError::NoRoom);
        }
        self.inner.close_window(now, take);
        Ok(())
    }

    /// Closes the recording and works out the phases' energy. After this the engine can only be read.
    pub fn finish(&mut self, now: Time) {
        self.inner.finish(now);
    }

    /// Whether [`finish`](Self::finish) has been called.
    pub const fn is_finished(&self) -> bool {
        matches!(self.inner.progress.stage, Stage::Finished)
    }

    /// The statistics of a field that has been watched or pushed.
    #[inline]
    pub fn accumulator(&self, field: Field) -> Option<&Accumulator> {
        self.inner.accumulator(field)
    }

    /// A phase's energy on one GPU or, for `None`, that of the time outside every phase.
    ///
    /// There is none before [`finish`](Self::finish), for an unknown GPU or phase, or if there was no power.
    pub fn energy(&mut self, gpu: u16, phase: Option<u16>) -> Option<Estimate> {
        if self.is_finished() { self.energy_so_far(gpu, phase) } else { None }
    }

    /// The same at any time, while the engine goes on: see [`Meter::estimate_so_far`].
    pub fn energy_so_far(&mut self, gpu: u16, phase: Option<u16>) -> Option<Estimate> {
        self.inner.energy_so_far(gpu, phase)
    }

    /// Where the frames go.
    pub const fn output(&mut self) -> &mut O {
        self.inner.writer.output()
    }
}
