//! Phases. They belong to the process, so they need no handle.

use std::ffi::c_char;
use std::sync::atomic::{AtomicU64, Ordering};

use gpulse::clock;
use gpulse::marks::{self, Device, PhaseId};

use super::error::because;
use crate::boundary::{Out, guard, optional_text, text};
use crate::status::{GPULSE_BAD_VALUE, gpulse_status};

/// One occurrence of a phase. It is 0 if nothing was recording.
pub type gpulse_phase_id = u64;

/// Begins a phase. The mark reaches every monitor of this process, and a `gpulse run` around it; with neither it does
/// nothing. It never blocks or calls the driver. Phases may nest and overlap. Up to 255 bytes of `name` are copied.
///
/// `device` is null for all GPUs. A CUDA ordinal ("0") or a UUID ties the phase to one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_begin(
    name: *const c_char,
    device: *const c_char,
    phase: *mut gpulse_phase_id,
) -> gpulse_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (name, device, out) = unsafe { (text(name)?, optional_text(device)?, Out::new(phase)?) };
        let device = device.map(str::parse::<Device>).transpose().map_err(|error| because(GPULSE_BAD_VALUE, error))?;
        out.give(marks::begin(name, device.as_ref()).to_bits())
    })
}

/// Ends a phase, from any thread. `items` counts its work, such as tokens, or is 0. Ending phase 0 does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn gpulse_end(phase: gpulse_phase_id, items: u64) -> gpulse_status {
    guard(|| {
        marks::end(PhaseId::from_bits(phase), items);
        Ok(())
    })
}

/// Ends the process's previous state, and begins a phase whose name is this number. State 0 is no phase.
/// A `state-log` export shows the number in its last column.
#[unsafe(no_mangle)]
pub extern "C" fn gpulse_set_state(state: u32) -> gpulse_status {
    static OPEN: AtomicU64 = AtomicU64::new(PhaseId::NONE.to_bits());
    guard(|| {
        let now = clock::now();
        let replace = |new: PhaseId| {
            marks::end_at(now, PhaseId::from_bits(OPEN.swap(new.to_bits(), Ordering::AcqRel)), 0);
        };
        replace(PhaseId::NONE);
        if state != 0 && marks::is_recording() {
            // This also ends a state that another thread has set meanwhile.
            replace(marks::begin_at(now, itoa::Buffer::new().format(state), None));
        }
        Ok(())
    })
}
