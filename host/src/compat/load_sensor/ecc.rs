//! Each GPU's ECC errors in the previous clock hour, from differences: the driver's counters are only ever read.

use std::collections::BTreeMap;

use gpulse_core::stats::Counter;
use gpulse_core::{Clock, Metric, SECOND, Sample};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::GpuInfo;

const HOUR_US: i64 = 3600 * SECOND;

#[derive(Debug)]
pub(super) struct History {
    /// How far past the full hours of UTC the local ones begin, as in India.
    offset_us: i64,
    tallies: BTreeMap<(String, Metric), ErrorCounts>,
}

impl Default for History {
    fn default() -> Self {
        let offset_s = TimeZone::system().to_offset(Timestamp::now()).seconds();
        Self { offset_us: i64::from(offset_s) * SECOND % HOUR_US, tallies: BTreeMap::new() }
    }
}

impl History {
    /// Takes any sample. The clock is read only for one that counts ECC errors.
    pub(super) fn note(&mut self, gpu: &GpuInfo, sample: &Sample, clock: impl FnOnce() -> Clock) {
        if let metric @ (Metric::ECC_CORRECTED | Metric::ECC_UNCORRECTED) = sample.series.metric {
            let hour = self.hour(clock());
            let tally = self.tallies.entry((identity(gpu), metric)).or_default();
            *tally = tally.in_hour(hour);
            tally.this_hour += tally.total.push(sample.value);
        }
    }

    /// The errors that were seen in the hour before this one.
    pub(super) fn previous_hour(&self, gpu: &GpuInfo, metric: Metric, now: Clock) -> Option<i64> {
        Some(self.tallies.get(&(identity(gpu), metric))?.in_hour(self.hour(now)).previous_hour)
    }

    fn hour(&self, clock: Clock) -> i64 {
        (clock.unix_us + self.offset_us).div_euclid(HOUR_US)
    }
}

/// A card keeps its history when the driver numbers it anew.
fn identity(gpu: &GpuInfo) -> String {
    if gpu.uuid.is_empty() { gpu.index.to_string() } else { gpu.uuid.clone() }
}

#[derive(Clone, Copy, Debug, Default)]
struct ErrorCounts {
    total: Counter,
    /// Counted from 1970.
    hour: i64,
    this_hour: i64,
    previous_hour: i64,
}

impl ErrorCounts {
    fn in_hour(self, hour: i64) -> Self {
        match hour - self.hour {
            // A clock that is set back loses no errors.
            ..=0 => Self { hour, ..self },
            1 => Self { hour, this_hour: 0, previous_hour: self.this_hour, ..self },
            _ => Self { hour, this_hour: 0, previous_hour: 0, ..self },
        }
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::{Gpu, Meaning, Series, Time};

    use super::*;

    fn at(minutes: i64) -> Clock {
        Clock { time: Time::ZERO, unix_us: 1000 * HOUR_US + minutes * 60 * SECOND }
    }

    fn gpu(index: u16) -> GpuInfo {
        Gpu::new(index).into()
    }

    /// Readings are a GPU, a minute and a total.
    fn history(offset_us: i64, readings: &[(u16, i64, i64)]) -> History {
        let mut history = History { offset_us, tallies: BTreeMap::new() };
        for &(index, minutes, total) in readings {
            let series = Series::new(index, Metric::ECC_CORRECTED, Meaning::Counter);
            history.note(&gpu(index), &Sample::new(Time::ZERO, series, Ok(total)), || at(minutes));
        }
        history
    }

    fn previous(history: &History, index: u16, minutes: i64) -> Option<i64> {
        history.previous_hour(&gpu(index), Metric::ECC_CORRECTED, at(minutes))
    }

    #[test]
    fn each_gpu_has_its_own_hour_of_errors() {
        let history = history(0, &[(0, 10, 100), (1, 10, 5), (0, 59, 103), (1, 59, 12), (0, 61, 150)]);
        assert_eq!([0, 1, 2].map(|index| previous(&history, index, 62)), [Some(3), Some(7), None]);
        assert_eq!(previous(&history, 0, 121), Some(47));
    }

    #[test]
    fn errors_from_before_the_start_and_from_a_day_ago_are_not_the_previous_hour_s() {
        let history = history(0, &[(0, 10, 100), (0, 20, 104)]);
        assert_eq!([30, 70, 24 * 60 + 70].map(|minutes| previous(&history, 0, minutes)), [Some(0), Some(4), Some(0)]);
    }

    #[test]
    fn a_reset_counter_counts_on_from_zero() {
        assert_eq!(previous(&history(0, &[(0, 10, 100), (0, 20, 104), (0, 30, 2)]), 0, 70), Some(6));
    }

    #[test]
    fn hours_are_those_of_the_local_clock() {
        let history = history(HOUR_US / 2, &[(0, 10, 0), (0, 20, 4)]);
        assert_eq!([29, 31].map(|minutes| previous(&history, 0, minutes)), [Some(0), Some(4)]);
    }
}
