//! What pairs the end of a phase with its beginning.

/// One occurrence of a phase, from [`begin`](super::begin) until [`end`](super::end). Any thread of the process may end it.
///
/// Ending it in a forked child does nothing: the phase is still the parent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PhaseId(u64);

impl PhaseId {
    /// The id of a phase that began while nothing was recording. Ending it does nothing.
    pub const NONE: Self = Self(0);

    /// The pid takes the rest; Linux's have 22 bits at most. Serial 0 says that the begin was dropped.
    const SERIAL_BITS: u32 = 42;

    #[inline]
    pub(super) const fn new(pid: u32, serial: u64) -> Self {
        Self((pid as u64) << Self::SERIAL_BITS | serial & ((1 << Self::SERIAL_BITS) - 1))
    }

    /// The id as a number, for other languages. [`NONE`](Self::NONE) is 0.
    #[inline]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits). Any number is safe to end.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline]
    pub(super) const fn pid(self) -> u32 {
        (self.0 >> Self::SERIAL_BITS) as u32
    }

    #[inline]
    pub(super) const fn serial(self) -> u64 {
        Self::new(0, self.0).0
    }
}
