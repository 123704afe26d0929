//! The one rule for when a GPU, or a process that holds its memory, is idle.

use gpulse_core::Unit;
use gpulse_core::stats::Segment;

/// More memory than a display or an empty context takes.
pub const HELD_BYTES: i64 = 1 << 30;
/// A shorter pause is part of any job.
pub const SHORTEST_US: i64 = 10 * gpulse_core::SECOND;

/// In a stall, utilisation is under this. Copying a checkpoint off the GPU shows as about 5%.
pub(crate) const STALLED_PERCENT: f64 = 10.0;

/// Whether a value of utilisation is idleness: under 1%.
#[inline]
pub const fn is_idle(utilisation: i64) -> bool {
    utilisation < Unit::Percent.scale()
}

/// The same, for the time between two samples.
#[inline]
pub(crate) fn is_idle_throughout(utilisation: &Segment) -> bool {
    is_idle(utilisation.first.max(utilisation.last))
}

/// Whether a process is idle; `None` if the GPU is busy, and the driver does not say with whose work.
pub fn is_process_idle(sm_util: Option<i64>, gpu_util: Option<i64>) -> Option<bool> {
    sm_util.or(gpu_util.filter(|&utilisation| is_idle(utilisation))).map(is_idle)
}
