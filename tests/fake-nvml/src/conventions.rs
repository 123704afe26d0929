//! What several of NVML's calls have in common.

use crate::abi::{self, Code, Value};
use crate::call::Call;

/// How often an H100 refreshes its utilisation.
pub(crate) const UTIL_STEP_US: i64 = 200_000;

pub(crate) fn check_version(given: u32, expected: u32) -> Result<(), Code> {
    if given == expected { Ok(()) } else { Err(abi::ARGUMENT_VERSION_MISMATCH) }
}

/// When a value that moves in steps last did.
pub(crate) fn last_step_us(call: &Call, step_us: i64) -> i64 {
    call.scene.time_us - call.scene.time_us.rem_euclid(step_us)
}

/// A value whose unused half is not zero, which catches a reader that takes more than its type says.
pub(crate) fn narrow_value(number: u32) -> Value {
    let mut value = Value { u64: u64::MAX };
    value.u32 = number;
    value
}
