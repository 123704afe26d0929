//! The engine in arrays of its own.

use core::marker::PhantomData;

use heapless::Vec;

use super::accumulator::Accumulator;
use super::error::EngineError;
use super::inner::{DeviceSlot, FRAME_OVERHEAD, Inner, Layout, Progress, Stage};
use super::owned_device::OwnedDevice;
use super::phases::{MeterMemory, PhaseMemory};
use super::row::Observations;
use super::setup::{Setup, text_len};
use super::window::{Window, WindowSlot};
use crate::codec::{FrameSink, HEADER, MAX_FRAME, Writer};
use crate::phase::Estimate;
use crate::slices::prefix;
use crate::watch::{Cell, Field, Slot, Watch, WatchError, WatchId, Watches};
use crate::{Gpu, Meaning, Metric, MetricSet, Observation, Process, Reading, Record, Sink, Time, Unit, Watermark};

/// An engine that owns its memory, so that it can be a `static` or a field. Its size is `size_of`.
///
/// | Parameter | Is |
/// | --- | --- |
/// | `O` | What takes the recording's bytes: a closure, a `fn(&[u8])`, or a [`FrameSink`] of your own |
/// | `FIELDS` | How many fields are ever pushed or watched. A field is one metric of one GPU. |
/// | `GPUS` | How many GPUs. They may have any indices. |
/// | `P` | [`Phases<N>`](super::Phases) for the energy of phases. Without it, they take neither memory nor code. |
/// | `FRAME` | The largest frame: 96 bytes more than the longest name, or than a GPU's names together |
/// | `WATCHES`, `HISTORY` | How many watches, and their depths added up. With 0, every sample is pushed. |
///
/// Times must come from one monotonic clock. The recording starts at the first time that the engine is given, gets a
/// frame each second, and is closed by [`finish`](Self::finish).
///
/// ```
/// use gpulse_core::engine::{OwnedEngine, Phases};
/// use gpulse_core::watch::{Field, Watch};
/// use gpulse_core::{Metric, SECOND, Time};
/// use std::{sync::Mutex, time::Duration};
///
/// fn send(_bytes: &[u8]) {}
/// static ENGINE: Mutex<OwnedEngine<fn(&[u8]), 4, 1, Phases<2>>> =
///     Mutex::new(OwnedEngine::new(send as fn(&[u8])).with_phases(&["load", "work"]));
///
/// let mut engine = ENGINE.lock().unwrap();
/// engine.watch(Watch::every(Field::new(0, Metric::POWER), Duration::from_millis(100), 1))?;
/// engine.begin(Time::ZERO, 1)?;
/// let mut now = Time::ZERO;
/// while now.as_us() <= 2 * SECOND {
///     now = engine.poll(now, |_field| Ok(300_000))?; // A real caller sleeps until then.
/// }
/// engine.close_window(now, |window| assert_eq!(window.energy_j(), Some(600.0)));
/// assert_eq!(engine.energy_so_far(0, Some(1)).unwrap().watts().unwrap().round(), 300.0);
/// # Ok::<(), gpulse_core::engine::EngineError>(())
/// ```
#[derive(Debug)]
pub struct OwnedEngine<
    O,
    const FIELDS: usize,
    const GPUS: usize = 1,
    P: PhaseMemory = (),
    const FRAME: usize = 256,
    const WATCHES: usize = FIELDS,
    const HISTORY: usize = WATCHES,
> {
    inner: Inner<'static, Inline<P, FIELDS, GPUS, FRAME, WATCHES, HISTORY>, O>,
}

#[derive(Debug)]
struct Inline<P, const FIELDS: usize, const GPUS: usize, const FRAME: usize, const WATCHES: usize, const HISTORY: usize>(
    PhantomData<P>,
);

impl<
    P: PhaseMemory,
    const FIELDS: usize,
    const GPUS: usize,
    const FRAME: usize,
    const WATCHES: usize,
    const HISTORY: usize,
> Layout for Inline<P, FIELDS, GPUS, FRAME, WATCHES, HISTORY>
{
    type Device = OwnedDevice<P::Arrays>;
    type Devices = [Self::Device; GPUS];
    type Accumulators = Vec<Accumulator, FIELDS>;
    type Windows = Vec<WindowSlot, FIELDS>;
    type Watches = [Slot; WATCHES];
    type History = [Cell; HISTORY];
    type Frame = [u8; FRAME];

    fn grow(accumulators: &mut Self::Accumulators, windows: &mut Self::Windows) {
        _ = accumulators.push(Accumulator::EMPTY);
        _ = windows.push(WindowSlot::EMPTY);
    }
}

impl<
    O: FrameSink,
    const FIELDS: usize,
    const GPUS: usize,
    P: PhaseMemory,
    const FRAME: usize,
    const WATCHES: usize,
    const HISTORY: usize,
> OwnedEngine<O, FIELDS, GPUS, P, FRAME, WATCHES, HISTORY>
{
    /// The most text that one record may hold.
    const TEXT_ROOM: usize = FRAME.saturating_sub(FRAME_OVERHEAD);

    /// An engine whose recording goes to `output`.
    #[inline(never)] // So that its temporaries leave the stack when it returns.
    pub const fn new(output: O) -> Self {
        const { assert!(GPUS > 0, "an engine needs room for a GPU") };
        const { assert!(FRAME_OVERHEAD < FRAME && FRAME <= MAX_FRAME, "FRAME is from 97 to 16,384 bytes") };
        let inner = Inner {
            setup: Setup::new(Time::ZERO),
            devices: [OwnedDevice::FREE; GPUS],
            accumulators: Vec::new(),
            windows: Vec::new(),
            watches: Watches::new(Time::ZERO, [Slot::EMPTY; WATCHES], [Cell::EMPTY; HISTORY]),
            writer: Writer::new([0; FRAME], output),
            progress: Progress::new(Time::ZERO),
        };
        Self { inner }
    }

    /// Names metrics of your own, and gives their units. The `n`th is [`Metric::local(n)`](Metric::local).
    #[must_use]
    pub const fn with_metrics(mut self, metrics: &'static [(&'static str, Unit)]) -> Self {
        self.inner.setup.metrics = metrics;
        self
    }

    /// Names the phases. A phase is known by its index here.
    #[must_use]
    pub const fn with_phases(mut self, names: &'static [&'static str]) -> Self {
        self.inner.setup.phases = names;
        self
    }

    /// The other settings, such as the offset to Unix time. Set names before the first sample; `start` is not used.
    pub const fn setup_mut(&mut self) -> &mut Setup<'static> {
        &mut self.inner.setup
    }

    /// Names a GPU, and says what its power samples stand for. Call it before that GPU's first watch or sample.
    ///
    /// Without it a GPU has only its index, and its power is [`Meaning::Point`]. The text is copied, up to 64 bytes of
    /// the name, 48 of the UUID and 16 of the address.
    pub fn describe_gpu(&mut self, gpu: Gpu<'_>, power: Meaning) -> Result<(), EngineError> {
        self.update_gpu(&gpu, Some(power))
    }

    /// Takes a sample, in steps of its unit's [`scale`](Unit::scale): milliwatts, for one.
    ///
    /// Each field's samples must come in order of time, and no more than [`Setup::late_us`] behind the newest of any.
    #[inline]
    pub fn push(&mut self, time: Time, field: Field, reading: Reading) -> Result<(), EngineError> {
        self.advance(time)?;
        self.add_gpu_of(field)?;
        self.inner.push(time, field, None, reading).map_err(name_fields)
    }

    /// Takes a row of `gpulse_parsers::rows`, with all its samples at `time`. Those of a process are only recorded.
    ///
    /// A row with no index is of the GPU that is known by its UUID or its address, or else of the only one. If some of
    /// its values are refused, the others are still taken.
    pub fn push_row<'r>(&mut self, time: Time, row: impl Into<Observations<'r>>) -> Result<(), EngineError> {
        let Observations { index, name, uuid, bus_id, process, values } = row.into();
        self.advance(time)?;
        let mut gpu = Gpu { name, uuid, bus_id, ..Gpu::new(0) };
        gpu.index = index.or_else(|| self.index_of(&gpu)).ok_or(EngineError::NoSuchGpu)?;
        self.update_gpu(&gpu, values.iter().find(|value| value.metric == Metric::POWER).map(|value| value.meaning))?;
        if let Some(process) = process {
            let declaration = Process::new(process.pid, prefix(process.command, Self::TEXT_ROOM));
            self.inner.writer.record(Record::Process(declaration));
        }
        if values.is_empty() {
            // Nothing else would show that the GPU was looked at, as pmon's row for an idle one says.
            let watermark = Watermark { gpu: gpu.index, time: self.inner.setup.complete_at(time) };
            self.inner.writer.record(Record::Watermark(watermark));
        }
        let outcomes = values.iter().map(|value| match process {
            Some(process) => self.record_of_process(time, gpu.index, process.pid, value),
            None => self.inner.push(time, Field::new(gpu.index, value.metric), Some(value.meaning), value.value),
        });
        outcomes.reduce(Result::and).unwrap_or(Ok(())).map_err(name_fields)
    }

    /// Has [`poll`](Self::poll) read a field at a period. The field keeps its share of `FIELDS` after the watch.
    pub fn watch(&mut self, watch: Watch) -> Result<WatchId, EngineError> {
        self.add_gpu_of(watch.field)?;
        self.inner.watch(watch).map_err(|error| match error {
            EngineError::Watch(WatchError::Full { slots, .. }) => {
                EngineError::TooSmall(if slots > WATCHES { "WATCHES" } else { "HISTORY" })
            }
            error => name_fields(error),
        })
    }

    /// Ends a watch.
    pub fn unwatch(&mut self, id: WatchId) -> Result<(), EngineError> {
        Ok(self.inner.watches.unwatch(id).map(drop)?)
    }

    /// The watches, to read their values.
    pub const fn watches(&self) -> &Watches<[Slot; WATCHES], [Cell; HISTORY]> {
        &self.inner.watches
    }

    /// Reads the watched fields that are due, and says when to call again.
    pub fn poll(&mut self, now: Time, read: impl FnMut(Field) -> Reading) -> Result<Time, EngineError> {
        self.advance(now)?;
        self.inner.poll(now, read)
    }

    /// Begins a phase on every GPU. Phases may nest and overlap.
    pub fn begin(&mut self, now: Time, phase: u16) -> Result<(), EngineError> {
        self.advance(now)?;
        self.inner.begin(now, phase)
    }

    /// Ends the latest occurrence of a phase, in which `items` of work were done.
    pub fn end(&mut self, now: Time, phase: u16, items: u64) -> Result<(), EngineError> {
        self.advance(now)?;
        self.inner.end(now, phase, items)
    }

    /// Gives `take` a [`Window`] for each field, and opens the next. The last window is closed after `finish`.
    pub fn close_window(&mut self, now: Time, take: impl FnMut(Window)) {
        // It is no fault that the engine has finished, and `push` tells of any other.
        _ = self.advance(now);
        self.inner.close_window(now, take);
    }

    /// A field's statistics since the start.
    pub fn accumulator(&self, field: Field) -> Option<&Accumulator> {
        self.inner.accumulator(field)
    }

    /// A phase's energy on one GPU or, for `None`, that of the time outside every phase. The engine goes on: see
    /// [`Meter::estimate_so_far`](crate::phase::Meter::estimate_so_far).
    pub fn energy_so_far(&mut self, gpu: u16, phase: Option<u16>) -> Option<Estimate> {
        self.inner.energy_so_far(gpu, phase)
    }

    /// Closes the recording. After this the engine can only be read.
    pub fn finish(&mut self, now: Time) -> Result<(), EngineError> {
        self.advance(now)?;
        self.inner.finish(now);
        Ok(())
    }

    /// Where the frames go.
    pub const fn output(&mut self) -> &mut O {
        self.inner.writer.output()
    }

    #[inline]
    fn advance(&mut self, now: Time) -> Result<(), EngineError> {
        if self.inner.progress.stage == Stage::Fresh {
            self.start(now)?;
        }
        self.inner.advance(now)
    }

    #[cold]
    fn start(&mut self, now: Time) -> Result<(), EngineError> {
        if self.inner.setup.text_len() > Self::TEXT_ROOM {
            return Err(EngineError::TooSmall("FRAME"));
        }
        if self.inner.setup.phases.len() > P::Arrays::NAMES {
            return Err(EngineError::TooSmall("Phases<NAMES>"));
        }
        self.inner.setup.start = now;
        self.inner.progress = Progress::new(now);
        self.output().frame(&HEADER);
        Ok(())
    }

    #[inline]
    fn add_gpu_of(&mut self, field: Field) -> Result<(), EngineError> {
        if self.inner.device(field.gpu).is_ok() {
            Ok(())
        } else if self.inner.setup.has_field(field) {
            self.update_gpu(&Gpu::new(field.gpu), None)
        } else {
            Err(WatchError::NotAField.into())
        }
    }

    #[inline(never)]
    fn update_gpu(&mut self, gpu: &Gpu<'_>, power: Option<Meaning>) -> Result<(), EngineError> {
        self.inner.ensure_unfinished()?;
        // Slots are taken in order and never freed, so a GPU's own comes before any free one.
        let device = self.inner.devices.iter_mut().find(|device| device.index().is_none_or(|index| index == gpu.index));
        let device = device.ok_or(EngineError::TooSmall("GPUS"))?;
        let known = device.declaration().unwrap_or(*gpu);
        let or_known = |new: &str, known: &str| if new.is_empty() { known.len() } else { 0 };
        let kept = or_known(gpu.name, known.name) + or_known(gpu.uuid, known.uuid) + or_known(gpu.bus_id, known.bus_id);
        if text_len(gpu) + kept > Self::TEXT_ROOM {
            return Err(EngineError::TooSmall("FRAME"));
        }
        if device.update(gpu, power)
            && self.inner.progress.stage == Stage::Running
            && let Some(declaration) = device.declaration()
        {
            self.inner.writer.record(Record::Gpu(declaration));
        }
        Ok(())
    }

    fn index_of(&self, gpu: &Gpu<'_>) -> Option<u16> {
        match self.inner.devices.as_slice() {
            [only] if only.is_known_as(gpu).is_none() => Some(only.index().unwrap_or(0)),
            all => all.iter().find(|device| device.is_known_as(gpu) == Some(true))?.index(),
        }
    }

    fn record_of_process(&mut self, time: Time, gpu: u16, pid: u32, value: &Observation) -> Result<(), EngineError> {
        if !MetricSet::PROCESS.contains(value.metric) && !self.inner.setup.is_own(value.metric) {
            return Err(WatchError::NotAField.into());
        }
        let mut sample = value.at(time, gpu);
        sample.series.pid = Some(pid);
        self.inner.writer.sample(sample);
        Ok(())
    }
}

/// When a field is pushed or watched, only the accumulators can lack room.
fn name_fields(error: EngineError) -> EngineError {
    if matches!(error, EngineError::NoRoom) { EngineError::TooSmall("FIELDS") } else { error }
}
