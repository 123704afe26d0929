//! The meter: marks and power in, estimates out.

use core::fmt;

use super::estimate::Estimate;
use super::math::seconds;
use super::name::NameSlot;
use super::observer::Observer;
use super::prior::Prior;
use super::response::Response;
use super::sensor::Sensor;
use super::state::{MeterState, Workspace};
use super::storage::{Slots, Storage};
use crate::{Reading, Time};

/// Why a mark was refused. The meter is then as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MarkError {
    /// The storage has no slot for this name, or none for marks.
    #[error("the meter has no room for this name")]
    NoRoom,
    /// No occurrence of the name is open.
    #[error("the phase is not open")]
    NotOpen,
    /// The meter has been finished.
    #[error("the meter has been finished")]
    Finished,
}

/// Tells one GPU's energy apart by the names of the phases that were open.
///
/// Marks must come in order of time, and so must samples. Power may lag behind the marks, for as long as the marks have
/// [room](super::Slots::marks) to wait, and by how much it does changes nothing. A mark that is earlier than the one
/// before it, or than power that has been charged, is taken to be at that time.
///
/// Phases may nest and overlap. A name has all the energy of the time in which any occurrence of it is open.
#[derive(Debug)]
pub struct Meter<S, O = ()> {
    storage: S,
    observer: O,
    state: MeterState,
}

impl<S: Storage> Meter<S> {
    /// A meter for power from `sensor`. Whatever is in `storage` is cleared.
    pub fn new(sensor: Sensor, storage: S) -> Self {
        Self::with_observer(sensor, storage, ())
    }
}

impl<S: Storage, O: Observer> Meter<S, O> {
    /// The same, with an observer of its work.
    #[doc(hidden)]
    pub fn with_observer(sensor: Sensor, mut storage: S, observer: O) -> Self {
        let slots = storage.slots();
        slots.names.fill(NameSlot::default());
        slots.cells.fill(0.0);
        Self { storage, observer, state: MeterState::new(sensor) }
    }

    /// Tells more of the sensor, for a meter that had to take marks before its first sample.
    #[doc(hidden)]
    pub fn set_sensor(&mut self, sensor: Sensor) {
        self.borrowed().set_sensor(sensor);
    }

    /// An occurrence of `name` begins.
    pub fn begin(&mut self, time: Time, name: u16) -> Result<(), MarkError> {
        self.borrowed().mark(time, name, true)
    }

    /// An occurrence of `name` ends.
    pub fn end(&mut self, time: Time, name: u16) -> Result<(), MarkError> {
        self.borrowed().mark(time, name, false)
    }

    /// Takes a sample of power, in milliwatts. One that is no later than the sample before it is ignored.
    pub fn power(&mut self, time: Time, reading: Reading) {
        self.borrowed().power(time, reading);
    }

    /// Charges all that waits. Phases that are open end at the last mark or sample, and nothing more is taken.
    pub fn finish(&mut self) {
        self.borrowed().finish();
    }

    /// The estimate for a name or, for `None`, for the time in which none was open.
    ///
    /// There is none before [`finish`](Self::finish), for a name without a slot, or if no sample had a value.
    pub fn estimate(&mut self, name: Option<u16>) -> Option<Estimate> {
        if self.state.is_finished { self.estimate_so_far(name) } else { None }
    }

    /// The estimate from the start to the time that has been charged, which is about four samples ago. The meter goes on.
    ///
    /// Reading makes the energy so far final, so the next reading differs from this one by the energy in between. It also
    /// ends the current fit: readings less than a few seconds apart widen the bounds of short phases.
    pub fn estimate_so_far(&mut self, name: Option<u16>) -> Option<Estimate> {
        self.borrowed().estimate_so_far(name)
    }

    /// The bound that a [blur](super::Piece::blur_us) at its two marks puts on one occurrence of this length.
    #[doc(hidden)]
    pub fn blur_error_j(&self, duration_us: i64, blurs_us: [u32; 2]) -> f64 {
        let blurred_us: i64 = blurs_us.into_iter().map(|blur_us| duration_us.min(blur_us.into())).sum();
        self.state.series.blur_error_j(0.5 * seconds(blurred_us) as f32, seconds(duration_us) as f32).into()
    }

    /// The most that the GPU is taken to draw, which bounds the energy of time that no sample covers.
    #[doc(hidden)]
    pub fn ceiling_w(&self) -> f64 {
        self.state.series.ceiling_w().into()
    }

    /// By how much the latest fit found the power to lag behind the marks, beyond the sensor's own delay.
    pub fn clock_offset_us(&self) -> Option<i64> {
        let found = self.state.knowledge.latest.filter(|_| self.state.series.sensor.is_measured())?;
        Some((found.delay_us - Prior::HOPPER.usual.delay_us).into())
    }

    /// The sensor's response, as the latest fit that could tell found it. That takes many marks at which power changes.
    pub fn response(&self) -> Option<Response> {
        self.state.knowledge.identified
    }

    /// The storage, to give it more room as [`Storage`] allows.
    pub fn storage_mut(&mut self) -> &mut S {
        &mut self.storage
    }

    /// The observer.
    #[doc(hidden)]
    pub fn observer_mut(&mut self) -> &mut O {
        &mut self.observer
    }

    pub(crate) fn borrowed(&mut self) -> MeterRef<'_> {
        MeterRef::new(&mut self.state, self.storage.slots(), &mut self.observer)
    }
}

/// A [`Meter`] whose parts may be kept apart.
pub struct MeterRef<'a> {
    state: &'a mut MeterState,
    work: Workspace<'a>,
}

impl<'a> MeterRef<'a> {
    pub(crate) fn new(state: &'a mut MeterState, slots: Slots<'a>, observer: &'a mut dyn Observer) -> Self {
        Self { state, work: Workspace { slots, observer } }
    }

    pub(crate) fn set_sensor(&mut self, sensor: Sensor) {
        self.state.set_sensor(sensor, &mut self.work);
    }

    pub(crate) fn power(&mut self, time: Time, reading: Reading) {
        if !self.state.is_finished {
            self.state.power(time, reading, &mut self.work);
        }
    }

    pub(crate) fn finish(&mut self) {
        if !core::mem::replace(&mut self.state.is_finished, true) {
            self.state.finish(&mut self.work);
        }
    }

    pub(crate) fn estimate_so_far(&mut self, name: Option<u16>) -> Option<Estimate> {
        self.state.solve(&mut self.work);
        let MeterState { totals, series, .. } = &*self.state;
        let name = name.map_or(Some(&totals.unmarked), |name| self.work.slots.names.get(usize::from(name)))?;
        series.estimate(&totals.closed(name), totals.all.energy_j, totals.all.covered_us)
    }

    pub(crate) fn mark(&mut self, time: Time, name: u16, opens: bool) -> Result<(), MarkError> {
        if self.state.is_finished {
            return Err(MarkError::Finished);
        }
        let Slots { names, marks, .. } = &mut self.work.slots;
        let slot = names.get_mut(usize::from(name)).filter(|_| !marks.is_empty()).ok_or(MarkError::NoRoom)?;
        let depth = match opens {
            true => slot.depth.checked_add(1).ok_or(MarkError::NoRoom)?,
            false => slot.depth.checked_sub(1).ok_or(MarkError::NotOpen)?,
        };
        slot.count += u64::from(opens);
        // Only the first to open and the last to close change which names are open.
        if core::mem::replace(&mut slot.depth, depth).min(depth) == 0 {
            self.state.mark(time, name, opens, &mut self.work);
        }
        Ok(())
    }
}

impl fmt::Debug for MeterRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.state.fmt(f)
    }
}
