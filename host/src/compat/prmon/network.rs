//! The traffic of whole network devices. The kernel keeps none for a process.

use std::collections::BTreeMap;

use gpulse_core::stats::Counter;

use super::log::{Level, Log};
use super::table::Monitor;

/// Where bytes and packets received, and then sent, are among a device's figures.
const INDICES: [usize; 4] = [0, 1, 8, 9];

#[derive(Debug, Default)]
pub(super) struct Network {
    /// Empty for all.
    wanted: Vec<String>,
    /// Each device is counted apart, since they come and go.
    devices: BTreeMap<String, [Counter; 4]>,
    totals: [u64; 4],
}

impl Network {
    pub(super) fn start(wanted: &[String], log: &Log) -> Self {
        let mut network = Self { wanted: wanted.into(), ..Self::default() };
        network.since_start();
        for name in wanted.iter().filter(|&name| !network.devices.contains_key(name)) {
            log.say(Level::Warning, Some(Monitor::Network), format_args!("there is no network device '{name}'"));
        }
        network
    }

    /// `rx_bytes`, `rx_packets`, `tx_bytes` and `tx_packets`.
    pub(super) fn since_start(&mut self) -> [u64; 4] {
        if let Ok(text) = std::fs::read_to_string("/proc/net/dev") {
            self.take(&text);
        }
        self.totals
    }

    fn take(&mut self, text: &str) {
        let mut before = std::mem::take(&mut self.devices);
        let rows = text.lines().filter_map(|line| line.trim_start().rsplit_once(':'));
        for (name, figures) in
            rows.filter(|(name, _)| self.wanted.is_empty() || self.wanted.iter().any(|it| it == name))
        {
            let mut counters = before.remove(name).unwrap_or_default();
            for ((counter, total), index) in counters.iter_mut().zip(&mut self.totals).zip(INDICES) {
                let figure = figures.split_ascii_whitespace().nth(index).and_then(|figure| figure.parse().ok());
                *total += figure.map_or(0, |figure| counter.push(Ok(figure)).unsigned_abs());
            }
            self.devices.insert(name.into(), counters);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_comes_or_goes_bends_no_total() {
        let mut network = Network::default();
        network.take("Inter-| Receive\n  lo: 100 1 0 0 0 0 0 0 200 2 0\nveth:900 9 0 0 0 0 0 0 900 9 0\n");
        network.take("  lo: 110 2 0 0 0 0 0 0 220 4 0\n new: 5000 50 0 0 0 0 0 0 5000 50 0\n");
        assert_eq!(network.totals, [10, 1, 20, 2]);
    }
}
