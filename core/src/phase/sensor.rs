//! What is known of the way a GPU reports its power.

use super::prior::Prior;
use crate::{MILLISECOND, Meaning};

/// The source of one series of power samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sensor {
    kind: Kind,
    /// The most that the board may draw; 0 if that is not known.
    limit_w: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// The driver's buffer, on a GPU whose filter and delay are known.
    Measured,
    /// The driver's buffer on any other GPU.
    Buffered,
    /// Polled readings, which the driver refreshes every 100 ms.
    Instant,
    /// Polled means over as much as a second.
    Averaged,
}

impl Sensor {
    /// A sensor of which nothing is known, for a `const` meter that is told more later.
    #[doc(hidden)]
    pub const UNKNOWN: Self = Self { kind: Kind::Averaged, limit_w: 0.0 };

    /// The sensor behind power samples with this `meaning`, on the GPU model called `gpu_name`.
    pub fn of(gpu_name: &str, meaning: Meaning) -> Self {
        let mut words = gpu_name.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
        let is_hopper = words.any(|word| matches!(word, b"H100" | b"H200"));
        let kind = match meaning {
            Meaning::Filtered if is_hopper => Kind::Measured,
            Meaning::Filtered => Kind::Buffered,
            Meaning::Point => Kind::Instant,
            Meaning::Mean | Meaning::Counter => Kind::Averaged,
        };
        Self { kind, limit_w: if is_hopper { 700.0 } else { 0.0 } }
    }

    /// The same sensor on a board with this power limit, which caps the bounds of phases too short to be seen.
    #[must_use]
    pub fn with_limit(self, limit_mw: i64) -> Self {
        Self { limit_w: watts(limit_mw), ..self }
    }

    /// Whether its response has been measured on real hardware. That of any other is learned from the run alone.
    pub fn is_measured(self) -> bool {
        self.kind == Kind::Measured
    }

    /// What is believed of its response, when its samples are `spacing_us` apart.
    pub(super) fn prior(self, spacing_us: i32) -> Prior {
        match self.kind {
            Kind::Measured => Prior::HOPPER,
            Kind::Buffered => Prior::BUFFERED,
            Kind::Instant | Kind::Averaged => Prior::polled(spacing_us, self.kind == Kind::Instant),
        }
    }

    pub(super) fn responds_like(self, other: Self) -> bool {
        self.kind == other.kind
    }

    /// Whether its samples come from the driver's buffer.
    pub(super) fn is_buffered(self) -> bool {
        matches!(self.kind, Kind::Measured | Kind::Buffered)
    }

    /// By how much its samples are moved back in time before they are integrated.
    pub(super) fn shift_us(self) -> i32 {
        match self.kind {
            Kind::Measured => 3_500,
            // Whatever its filter, a sample tells of the time since the one before rather than of its own instant.
            Kind::Buffered => 10_000,
            Kind::Instant | Kind::Averaged => 0,
        }
    }

    /// How long a step in the true power may take to show in full.
    pub(super) fn response_us(self) -> i64 {
        MILLISECOND
            * match self.kind {
                Kind::Measured => 20,
                Kind::Buffered => 100,
                Kind::Instant => 200,
                Kind::Averaged => 1200,
            }
    }

    /// The share of any energy that is in doubt however long the phase.
    pub(super) fn min_relative_error(self) -> f32 {
        if self.is_measured() { 0.01 } else { 0.02 }
    }

    /// About what the board draws when it is idle between phases, given the highest power that has been seen.
    pub(super) fn idle_w(self, peak_w: f32) -> f32 {
        (self.limit_w / 6.0).max(peak_w / 5.0)
    }

    /// The most that a brief phase may draw unseen, given the highest power that has been seen.
    pub(super) fn ceiling_w(self, peak_w: f32) -> f32 {
        // An idle board draws about a sixth of its limit, and none draws much over a kilowatt.
        let limit_w = if self.limit_w > 0.0 { self.limit_w } else { (6.0 * peak_w).min(1000.0) };
        limit_w.max(peak_w).max(1.0)
    }
}

pub(super) fn watts(mw: i64) -> f32 {
    mw.clamp(0, i32::MAX.into()) as i32 as f32 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_buffer_of_an_h100_or_h200_is_measured() {
        let measured = |name| Sensor::of(name, Meaning::Filtered).is_measured();
        assert!(["NVIDIA H100 80GB HBM3", "NVIDIA H200", "H100-SXM5"].into_iter().all(measured));
        assert!(!["NVIDIA GH200 480GB", "NVIDIA H20", "NVIDIA A100-SXM4-40GB", ""].into_iter().any(measured));
        assert!(!Sensor::of("NVIDIA H100 80GB HBM3", Meaning::Point).is_measured());
    }
}
