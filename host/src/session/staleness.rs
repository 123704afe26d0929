//! When a value may no longer pass for the latest.

use gpulse_core::{SECOND, Time};

/// How long after its successor was due a value still counts. A restarted worker has caught up by then.
const GRACE_US: i64 = 3 * SECOND;

/// Whether a value that was read at `time`, and is read again every `period_us`, is overdue.
pub(crate) fn is_stale(time: Time, period_us: i64, now: Time) -> bool {
    now.since(time) > period_us.saturating_add(GRACE_US)
}
