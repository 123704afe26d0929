use crate::Reading;

/// How far a running total, such as energy or a count of errors, has risen.
///
/// A decrease means that the total was reset to 0, as by a driver reload, and has risen again since. Absent samples
/// change nothing: the next value makes up for them. The increase saturates rather than overflow.
///
/// ```
/// use gpulse_core::stats::Counter;
///
/// let mut errors = Counter::new();
/// let steps = [40, 43, 2].map(|total| errors.push(Ok(total)));
/// assert_eq!((steps, errors.increase(), errors.resets()), ([0, 3, 2], Some(5), 1));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counter {
    latest: Option<i64>,
    increase: i64,
    resets: u32,
}

impl Counter {
    /// A counter before the first sample.
    pub const fn new() -> Self {
        Self { latest: None, increase: 0, resets: 0 }
    }

    /// Takes the next reading of the total, and returns what it adds to the increase.
    #[inline]
    pub fn push(&mut self, reading: Reading) -> i64 {
        let Ok(total) = reading else { return 0 };
        let step = match self.latest.replace(total) {
            None => 0,
            Some(before) if total >= before => total.saturating_sub(before),
            Some(_) => {
                self.resets = self.resets.saturating_add(1);
                total.max(0)
            }
        };
        self.increase = self.increase.saturating_add(step);
        step
    }

    /// The latest total, as the source gave it.
    pub const fn current(&self) -> Option<i64> {
        self.latest
    }

    /// The rise since the first value.
    pub fn increase(&self) -> Option<i64> {
        self.latest.map(|_| self.increase)
    }

    /// How many times the total fell.
    pub const fn resets(&self) -> u32 {
        self.resets
    }
}
