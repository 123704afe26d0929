//! Lays an engine out in the caller's memory.

use core::cell::RefCell;
use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;

use gpulse_core::codec::MAX_FRAME;
use gpulse_core::engine::{Accumulator, Device, Engine, Memory, Setup, WindowSlot};
use gpulse_core::phase::{MarkSlot, NameSlot, SetSlot, Slots, fit_cells};
use gpulse_core::watch::{Cell, Slot};
use gpulse_core::{Gpu, Meaning, Watermark};

use super::callbacks::{Callbacks, gpulse_clock_fn, gpulse_read_fn, gpulse_write_fn};
use super::gpulse_engine;
use crate::boundary::{Growable, Out, Outcome, array, checked, guard, optional_text, read_growable, text};
use crate::status::{GPULSE_BAD_VALUE, GPULSE_NO_ROOM, GPULSE_NULL_POINTER, gpulse_status};

/// Power samples are the readings of an instant.
pub const GPULSE_POWER_POINT: u32 = 0;
/// Power samples are means over as much as a second.
pub const GPULSE_POWER_MEAN: u32 = 1;
/// Power samples are those of the NVIDIA driver's 20 ms buffer. On an H100 or H200, even shorter phases are resolved.
pub const GPULSE_POWER_BUFFERED: u32 = 3;

/// Gives an engine room for `gpulse_engine_close_window`: 56 bytes more for each field.
pub const GPULSE_ENGINE_WINDOWS: u32 = 1;

/// An engine's callbacks and capacities. The strings must outlive the engine; the arrays need not. May grow.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_engine_config {
    /// What to add to the clock to get Unix microseconds.
    pub unix_offset_us: i64,
    /// The most by which a pushed sample is late; up to 15 s.
    pub late_us: i64,
    /// Required.
    pub clock: gpulse_clock_fn,
    /// May be null if every sample is pushed.
    pub read: gpulse_read_fn,
    /// Null for no recording.
    pub write: gpulse_write_fn,
    /// Passed to the three callbacks. If they call this engine, they get `GPULSE_WRONG_STATE`.
    pub context: *mut c_void,
    /// The machine's name in the recording, or null.
    pub host: *const c_char,
    /// The model of each GPU, or null.
    pub gpu_names: *const *const c_char,
    /// The UUID of each GPU, or null.
    pub gpu_uuids: *const *const c_char,
    /// The name of each phase. A phase is known by its index here.
    pub phase_names: *const *const c_char,
    /// How many GPUs there are. Their indices run from 0.
    pub gpus: u16,
    /// How many phase names there are.
    pub phases: u16,
    /// How many different sets of phases are open together, the empty set included; up to 64. Without nesting it is
    /// `phases + 1`. With fewer, brief phases get wider bounds.
    pub phase_sets: u16,
    /// How many begins and ends fall within 200 ms plus `late_us`.
    pub marks: u16,
    /// How many fields are ever watched or pushed.
    pub fields: u32,
    /// How many watches there are at once.
    pub watches: u32,
    /// The depths of all watched fields, added up.
    pub history: u32,
    /// The largest frame: at least 96 more than the longest name, or than a GPU's model and UUID together.
    pub frame_bytes: u32,
    /// One of the `GPULSE_POWER_` constants.
    pub power: u32,
    /// `GPULSE_ENGINE_WINDOWS`, or 0.
    pub flags: u32,
}

impl Growable for gpulse_engine_config {}

const ALIGN: usize = 8;
const FEW_SETS: u16 = 6;

/// The bytes that `count` of a type take in the caller's memory. Saturating gives a size that no memory has.
fn room_for<T>(count: usize) -> usize {
    const { assert!(align_of::<T>() <= ALIGN) };
    size_of::<T>().saturating_mul(count).saturating_add(ALIGN - 1) & !(ALIGN - 1)
}

fn total<const N: usize>(parts: [usize; N]) -> usize {
    parts.into_iter().fold(0, usize::saturating_add)
}

/// The caller's memory that has not been handed out yet. It starts on a multiple of [`ALIGN`].
struct Arena(&'static mut [MaybeUninit<u8>]);

impl Arena {
    fn reserve<T>(&mut self, count: usize) -> Outcome<&'static mut [MaybeUninit<T>]> {
        let taken;
        (taken, self.0) =
            core::mem::take(&mut self.0).split_at_mut_checked(room_for::<T>(count)).ok_or(GPULSE_NO_ROOM)?;
        // SAFETY: the bytes are ours alone, aligned, and enough.
        Ok(unsafe { core::slice::from_raw_parts_mut(taken.as_mut_ptr().cast(), count) })
    }

    fn build<T>(
        &mut self,
        count: u32,
        mut make: impl FnMut(&mut Self, usize) -> Outcome<T>,
    ) -> Outcome<&'static mut [T]> {
        let slots = self.reserve::<T>(count as usize)?;
        for (index, slot) in slots.iter_mut().enumerate() {
            slot.write(make(self, index)?);
        }
        // SAFETY: every slot has been written.
        Ok(unsafe { &mut *(core::ptr::from_mut(slots) as *mut [T]) })
    }

    fn filled<T: Copy>(&mut self, count: impl Into<u32>, value: T) -> Outcome<&'static mut [T]> {
        self.build(count.into(), |_, _| Ok(value))
    }
}

impl gpulse_engine_config {
    /// The formula in the docs. Programs size static memory by it, so this much must always do.
    fn promised_bytes(&self) -> usize {
        let (engine, name, meter) = if size_of::<usize>() == 8 { (672, 16, 648) } else { (544, 8, 568) };
        let (phases, sets) = (usize::from(self.phases), usize::from(self.phase_sets));
        let fit = room_for::<u8>(24 * sets * sets + 92 * sets);
        let each_gpu = meter + 80 * phases + room_for::<[u8; 12]>(self.marks.into()) + fit;
        total([engine + name * phases, each_gpu.saturating_mul(self.gpus.into()), self.bytes_for_samples()])
    }

    /// What `gpulse_engine_size` gives. For a few sets, the formula would leave the fit too short to be of use.
    fn wanted_bytes(&self) -> Outcome<usize> {
        Ok(self.bytes(fit_cells(self.phase_sets.min(FEW_SETS).into()))?.max(self.promised_bytes()))
    }

    /// The cells of each GPU's fit, which takes the memory that nothing else needs.
    fn cells_within(&self, memory_size: usize) -> Outcome<usize> {
        let spare_bytes = memory_size.checked_sub(self.bytes(0)?).filter(|_| memory_size >= self.promised_bytes());
        let each_bytes = spare_bytes.ok_or(GPULSE_NO_ROOM)?.checked_div(self.gpus.into()).unwrap_or(0) & !(ALIGN - 1);
        Ok(fit_cells(self.phase_sets.into()).min(each_bytes / size_of::<f32>()))
    }

    fn bytes_for_samples(&self) -> usize {
        total([
            room_for::<Accumulator>(self.fields as usize),
            room_for::<WindowSlot>(self.window_slots() as usize),
            room_for::<Slot>(self.watches as usize),
            room_for::<Cell>(self.history as usize),
            room_for::<u8>(self.frame_bytes as usize),
        ])
    }

    /// What [`build`](Self::build) takes from its arena.
    fn bytes(&self, cells: usize) -> Outcome<usize> {
        let is_sound = (0..=Watermark::MAX_LAG_US).contains(&self.late_us)
            && self.gpus > 0
            && self.phase_sets <= 64
            && (self.marks > 0 || self.phases == 0)
            && self.frame_bytes as usize <= MAX_FRAME
            && self.flags & !GPULSE_ENGINE_WINDOWS == 0;
        let meter = total([
            room_for::<NameSlot>(self.phases.into()),
            room_for::<SetSlot>(self.phase_sets.into()),
            room_for::<f32>(cells),
            room_for::<MarkSlot>(self.marks.into()),
        ]);
        let bytes = total([
            room_for::<gpulse_engine>(1),
            room_for::<&str>(self.phases.into()),
            room_for::<Device<'_>>(self.gpus.into()),
            meter.saturating_mul(self.gpus.into()),
            self.bytes_for_samples(),
        ]);
        if is_sound && isize::try_from(bytes).is_ok() { Ok(bytes) } else { Err(GPULSE_BAD_VALUE.into()) }
    }

    unsafe fn build(&self, mut arena: Arena, cells: usize) -> Outcome<&'static mut gpulse_engine> {
        let Self { clock, read, write, context, .. } = *self;
        clock.ok_or(GPULSE_NULL_POINTER)?;
        let callbacks = Callbacks { clock, read, write, context };
        let handle = arena.reserve(1)?.first_mut().ok_or(GPULSE_NO_ROOM)?;

        let mut setup = Setup::new(callbacks.now());
        setup.unix_offset_us = self.unix_offset_us;
        setup.late_us = self.late_us;
        // SAFETY: the header's rule for pointers, and the promise that the strings outlive the engine.
        unsafe {
            setup.origin.host = optional_text(self.host)?.unwrap_or_default();
            setup.phases = arena.build(self.phases.into(), |_, index| name_at(self.phase_names, index))?;
        }
        let memory = Memory {
            // SAFETY: as above.
            devices: arena.build(self.gpus.into(), |arena, index| unsafe { self.device(index, arena, cells) })?,
            accumulators: arena.filled(self.fields, Accumulator::EMPTY)?,
            watches: arena.filled(self.watches, Slot::EMPTY)?,
            history: arena.filled(self.history, Cell::EMPTY)?,
            frame: arena.filled(self.frame_bytes, 0)?,
        };
        let windows = arena.filled(self.window_slots(), WindowSlot::EMPTY)?;
        Ok(handle.write(gpulse_engine { core: RefCell::new(Engine::with_windows(setup, memory, windows, callbacks)?) }))
    }

    fn window_slots(&self) -> u32 {
        if self.flags & GPULSE_ENGINE_WINDOWS == 0 { 0 } else { self.fields }
    }

    unsafe fn device(&self, index: usize, arena: &mut Arena, cells: usize) -> Outcome<Device<'static>> {
        let name_in = |names: *const *const c_char| {
            // SAFETY: the caller's promise is passed on.
            if names.is_null() { Ok("") } else { unsafe { name_at(names, index) } }
        };
        let mut gpu = Gpu::new(index as u16);
        gpu.name = name_in(self.gpu_names)?;
        gpu.uuid = name_in(self.gpu_uuids)?;
        let power = match self.power {
            GPULSE_POWER_POINT => Meaning::Point,
            GPULSE_POWER_MEAN => Meaning::Mean,
            GPULSE_POWER_BUFFERED => Meaning::Filtered,
            _ => return Err(GPULSE_BAD_VALUE.into()),
        };
        let slots = Slots {
            names: arena.filled(self.phases, NameSlot::default())?,
            sets: arena.filled(self.phase_sets, SetSlot::default())?,
            cells: arena.filled(cells as u32, 0.0)?,
            marks: arena.filled(self.marks, MarkSlot::default())?,
        };
        Ok(Device::new(gpu, power, slots))
    }
}

unsafe fn name_at(names: *const *const c_char, index: usize) -> Outcome<&'static str> {
    // SAFETY: the caller's array reaches that far.
    unsafe { text(*array(names, index + 1)?.last().ok_or(GPULSE_BAD_VALUE)?) }
}

/// Says exactly how much memory an engine of this configuration takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_size(
    config: *const gpulse_engine_config,
    config_size: usize,
    bytes: *mut usize,
) -> gpulse_status {
    // SAFETY: the header's rule for pointers.
    guard(|| unsafe { Out::new(bytes)?.give(read_growable(config, config_size)?.wanted_bytes()?) })
}

/// Makes an engine in `memory`, and writes the recording's header. The memory must be aligned to 8 bytes, and must
/// stay in place and be left alone for as long as the engine is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_engine_init(
    config: *const gpulse_engine_config,
    config_size: usize,
    memory: *mut c_void,
    memory_size: usize,
    engine: *mut *mut gpulse_engine,
) -> gpulse_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (config, out) = unsafe { (read_growable(config, config_size)?, Out::new(engine)?) };
        let (first, cells) = (checked(memory.cast::<u64>())?, config.cells_within(memory_size)?);
        let bytes = config.bytes(cells)?;
        // SAFETY: the caller has given us that memory for the engine's life.
        out.give(unsafe { config.build(Arena(core::slice::from_raw_parts_mut(first.cast().as_ptr(), bytes)), cells) }?)
    })
}
