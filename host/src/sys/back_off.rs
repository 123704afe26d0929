//! How long to wait before trying again.

/// A wait that doubles with each failure, up to a limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BackOff {
    first_us: i64,
    longest_us: i64,
    /// The latest wait; 0 before the first failure.
    latest_us: i64,
}

impl BackOff {
    pub(crate) const fn new(first_us: i64, longest_us: i64) -> Self {
        Self { first_us, longest_us, latest_us: 0 }
    }

    /// Counts a failure, and returns how long to wait.
    pub(crate) fn next_wait_us(&mut self) -> i64 {
        self.latest_us = (2 * self.latest_us).clamp(self.first_us, self.longest_us);
        self.latest_us
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.latest_us > 0
    }

    /// Forgets the failures so far.
    pub(crate) fn reset(&mut self) {
        self.latest_us = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_the_limit_and_starts_again_after_a_reset() {
        let mut back_off = BackOff::new(2, 9);
        assert_eq!([(); 5].map(|()| back_off.next_wait_us()), [2, 4, 8, 9, 9]);
        back_off.reset();
        assert!(!back_off.has_failed());
        assert_eq!(back_off.next_wait_us(), 2);
    }
}
