//! Instants on a stream's clock. Durations are plain `i64` microseconds, in names that end with `_us`.

/// One millisecond, in microseconds.
pub const MILLISECOND: i64 = 1_000;
/// One second, in microseconds.
pub const SECOND: i64 = 1_000_000;

/// An instant, in microseconds on the clock of one stream of records.
///
/// A sampler's clock is monotonic, and [`Clock`](crate::Clock) records tie it to the wall clock. In a stream with no
/// such record, as from a log, it is Unix time.
///
/// Values saturate some 9,000 years either side of zero, so sums and differences of a few never overflow.
///
/// ```
/// use gpulse_core::{SECOND, Time};
///
/// let start = Time::from_us(250);
/// assert_eq!(start.plus(SECOND).since(start), SECOND);
/// assert_eq!(Time::MAX.plus(i64::MAX), Time::MAX);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// The earliest instant.
    pub const MIN: Self = Self(-(1 << 58));
    /// The clock's origin.
    pub const ZERO: Self = Self(0);
    /// The latest instant; as a deadline, never.
    pub const MAX: Self = Self(1 << 58);

    /// The instant `us` microseconds after the origin.
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    pub const fn from_us(us: i64) -> Self {
        if us < Self::MIN.0 {
            Self::MIN
        } else if us > Self::MAX.0 {
            Self::MAX
        } else {
            Self(us)
        }
    }

    /// Microseconds since the origin.
    #[inline]
    pub const fn as_us(self) -> i64 {
        self.0
    }

    /// The instant `us` microseconds later, or earlier if `us` is negative.
    #[inline]
    #[must_use]
    pub const fn plus(self, us: i64) -> Self {
        Self::from_us(self.0.saturating_add(us))
    }

    /// Microseconds from `earlier` to this instant; negative if that was later.
    #[inline]
    pub const fn since(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }
}

/// As its microseconds.
impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for Time {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        i64::deserialize(deserializer).map(Self::from_us)
    }
}
