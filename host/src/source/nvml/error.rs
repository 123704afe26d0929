//! What NVML's return codes mean to a sampler.

use gpulse_core::Absence;

use super::abi::{self, Code};

/// A call's code, other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Error(pub(super) Code);

impl Error {
    /// Ours, not NVML's: the call succeeded, but its value cannot be true.
    pub(super) const IMPLAUSIBLE: Self = Self(Code::MAX);
    pub(super) const UNSUPPORTED: Self = Self(abi::NOT_SUPPORTED);

    pub(super) fn check(code: Code) -> Result<(), Self> {
        if code == abi::SUCCESS { Ok(()) } else { Err(Self(code)) }
    }

    pub(super) fn absence(self) -> Absence {
        match self.0 {
            abi::NOT_SUPPORTED
            | abi::FUNCTION_NOT_FOUND
            | abi::ARGUMENT_VERSION_MISMATCH
            | abi::DEPRECATED
            | abi::VGPU_ECC_NOT_SUPPORTED => Absence::Unsupported,
            abi::NO_PERMISSION | abi::OPERATING_SYSTEM => Absence::NoPermission,
            abi::GPU_IS_LOST
            | abi::RESET_REQUIRED
            | abi::INSUFFICIENT_POWER
            | abi::IRQ_ISSUE
            | abi::DRIVER_NOT_LOADED
            | abi::LIB_RM_VERSION_MISMATCH
            | abi::GPU_NOT_FOUND => Absence::Lost,
            abi::TIMEOUT => Absence::TimedOut,
            abi::NOT_FOUND | abi::NO_DATA => Absence::NotAvailable,
            _ => Absence::Failed,
        }
    }

    /// Whether an older variant of the call is worth a try.
    pub(super) fn is_unsupported(self) -> bool {
        self.absence() == Absence::Unsupported
    }

    /// Whether asking again would be a waste.
    pub(super) fn is_permanent(self) -> bool {
        matches!(self.absence(), Absence::Unsupported | Absence::NoPermission)
    }

    /// Whether it says only that there is nothing new.
    pub(super) fn is_empty(self) -> bool {
        self.absence() == Absence::NotAvailable
    }

    /// Whether it is what a stale handle gives.
    pub(super) fn suggests_stale_handle(self) -> bool {
        matches!(self.0, abi::UNINITIALIZED | abi::INVALID_ARGUMENT)
    }

    /// Whether it gives no reason, which is how a dead GPU often answers. Later drivers' codes count as that too.
    pub(super) fn is_unexplained(self) -> bool {
        const LAST_DOCUMENTED: Code = 30;
        self.0 == abi::UNKNOWN || (self.0 > LAST_DOCUMENTED && self != Self::IMPLAUSIBLE)
    }

    /// For calls that take the id of a field or a kind of sample, where an invalid argument is one that is too new.
    pub(super) fn for_id_argument(self) -> Self {
        if self.0 == abi::INVALID_ARGUMENT { Self::UNSUPPORTED } else { self }
    }
}
