//! All that a report is made from.

use gpulse_core::{Record, Sink};

use super::ecc;
use crate::session::LatestValues;
use crate::sys::stderr::EventWarnings;
use crate::{Config, clock};

pub(super) struct Readings {
    pub(super) latest: LatestValues,
    pub(super) ecc: ecc::History,
}

impl Readings {
    pub(super) fn new(config: &Config) -> Self {
        Self { latest: LatestValues::new(config), ecc: ecc::History::default() }
    }
}

impl Sink for Readings {
    fn record(&mut self, record: Record<'_>) {
        self.latest.record(record);
        EventWarnings.record(record);
        if let Record::Sample(sample) = record {
            self.ecc.note(&self.latest.gpus[&sample.series.gpu].info, &sample, clock::anchor);
        }
    }
}
