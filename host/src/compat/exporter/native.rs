//! Our own names, which follow Prometheus's conventions: base units, ratios from 0 to 1, and `_total` on counters.

use std::cmp::Reverse;

use gpulse_core::{Kind, Metric, SECOND, Time, Unit, xid};
use gpulse_report::printable;

use super::counters::{Counters, Xid};
use super::exposition::{Labels, Page, Type};
use super::state::{ExportedGpu, STATUSES, State};
use crate::session::Identity;

const READINGS: &[(Metric, &str)] = &[
    (Metric::GPU_UTIL, "gpulse_gpu_utilization_ratio"),
    (Metric::MEM_UTIL, "gpulse_gpu_memory_busy_ratio"),
    (Metric::ENC_UTIL, "gpulse_gpu_encoder_utilization_ratio"),
    (Metric::DEC_UTIL, "gpulse_gpu_decoder_utilization_ratio"),
    (Metric::POWER, "gpulse_gpu_power_watts"),
    (Metric::POWER_LIMIT, "gpulse_gpu_power_limit_watts"),
    (Metric::ENERGY, "gpulse_gpu_driver_energy_joules_total"),
    (Metric::MODULE_ENERGY, "gpulse_gpu_module_energy_joules_total"),
    (Metric::MEM_USED, "gpulse_gpu_memory_used_bytes"),
    (Metric::MEM_FREE, "gpulse_gpu_memory_free_bytes"),
    (Metric::MEM_RESERVED, "gpulse_gpu_memory_reserved_bytes"),
    (Metric::MEM_TOTAL, "gpulse_gpu_memory_total_bytes"),
    (Metric::TEMPERATURE, "gpulse_gpu_temperature_celsius"),
    (Metric::MEM_TEMPERATURE, "gpulse_gpu_memory_temperature_celsius"),
    (Metric::FAN, "gpulse_gpu_fan_speed_ratio"),
    (Metric::PSTATE, "gpulse_gpu_performance_state"),
    (Metric::SM_CLOCK, "gpulse_gpu_sm_clock_hertz"),
    (Metric::MEM_CLOCK, "gpulse_gpu_memory_clock_hertz"),
    (Metric::GRAPHICS_CLOCK, "gpulse_gpu_graphics_clock_hertz"),
    (Metric::MAX_SM_CLOCK, "gpulse_gpu_sm_clock_max_hertz"),
    (Metric::MAX_MEM_CLOCK, "gpulse_gpu_memory_clock_max_hertz"),
    (Metric::MAX_GRAPHICS_CLOCK, "gpulse_gpu_graphics_clock_max_hertz"),
    (Metric::ECC_CORRECTED, "gpulse_gpu_ecc_corrected_errors_total"),
    (Metric::ECC_UNCORRECTED, "gpulse_gpu_ecc_uncorrected_errors_total"),
    (Metric::SM_ACTIVITY, "gpulse_gpu_sm_activity_ratio"),
    (Metric::SM_OCCUPANCY, "gpulse_gpu_sm_occupancy_ratio"),
    (Metric::TENSOR_ACTIVITY, "gpulse_gpu_tensor_activity_ratio"),
    (Metric::DRAM_ACTIVITY, "gpulse_gpu_dram_activity_ratio"),
    (Metric::PCIE_TX, "gpulse_gpu_pcie_transmit_bytes_per_second"),
    (Metric::PCIE_RX, "gpulse_gpu_pcie_receive_bytes_per_second"),
    (Metric::NVLINK_TX, "gpulse_gpu_nvlink_transmit_bytes_per_second"),
    (Metric::NVLINK_RX, "gpulse_gpu_nvlink_receive_bytes_per_second"),
];

const OF_PROCESSES: &[(Metric, &str)] = &[
    (Metric::PROCESS_MEM_USED, "gpulse_process_memory_used_bytes"),
    (Metric::PROCESS_SM_UTIL, "gpulse_process_utilization_ratio"),
    (Metric::PROCESS_MEM_UTIL, "gpulse_process_memory_busy_ratio"),
];

/// A sample's integer in Prometheus's base unit.
pub(super) fn in_base_unit(unit: Unit, raw: i64) -> f64 {
    match unit {
        Unit::Percent => raw as f64 / (100 * unit.scale()) as f64,
        Unit::Megahertz => raw as f64 * (1_000_000 / unit.scale()) as f64,
        _ => unit.quantity(raw),
    }
}

fn seconds(us: i64) -> f64 {
    us as f64 / SECOND as f64
}

fn truth(is_so: bool) -> f64 {
    u8::from(is_so).into()
}

fn with_identity(labels: &Labels, Identity { command, owner, .. }: &Identity) -> Labels {
    let owner = owner.declaration();
    let texts = [
        ("command", command.as_str()),
        ("user", owner.user),
        ("label", owner.label),
        ("job_id", owner.job_id),
        ("container", owner.container),
    ];
    texts.iter().fold(labels.clone(), |labels, (name, text)| labels.with(name, printable(text)))
}

pub(super) struct Writer<'a> {
    state: &'a State,
    now: Time,
    devices: Vec<(ExportedGpu<'a>, Labels)>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(state: &'a State, now: Time) -> Self {
        let labelled = |device: ExportedGpu<'a>| {
            let labels = Labels::default().with("gpu", device.whole.info.index).with("uuid", &device.gpu.info.uuid);
            (device, device.instance().map_or(labels.clone(), |instance| labels.with("mig_instance", instance)))
        };
        Self { state, now, devices: state.devices(now).map(labelled).collect() }
    }

    fn whole_gpus(&self) -> impl Iterator<Item = &(ExportedGpu<'a>, Labels)> {
        self.devices.iter().filter(|(device, _)| device.instance().is_none())
    }

    /// The counters of the GPUs that have `metric` now.
    fn tallies_of(&self, metric: Metric) -> impl Iterator<Item = (&'a Counters, &Labels)> {
        let current = self.whole_gpus().filter(move |(device, _)| device.gpu.fresh(metric, self.now).is_some());
        current.filter_map(|(device, labels)| Some((device.counters?, labels)))
    }

    /// The latest value of each metric.
    pub(super) fn readings(&self, page: &mut Page) {
        for (metric, name, info) in READINGS.iter().filter_map(|&(metric, name)| Some((metric, name, metric.info()?))) {
            let kind = if info.kind == Kind::Counter { Type::Counter } else { Type::Gauge };
            let mut family = page.family(name, kind, info.description);
            for (device, labels) in &self.devices {
                family.add(labels, device.gpu.fresh(metric, self.now).map(|raw| in_base_unit(info.unit, raw)));
            }
        }
    }

    /// What dcgm-exporter has no name for, and so is the same under either set of names.
    pub(super) fn additions(&self, page: &mut Page) {
        self.totals(page);
        self.xids(page);
        self.health(page);
        self.identities(page);
    }

    fn totals(&self, page: &mut Page) {
        let mut peak = page.family("gpulse_gpu_power_peak_watts", Type::Gauge, "The most power in the last window");
        for (counters, labels) in self.tallies_of(Metric::POWER) {
            peak.add(labels, counters.peak_mw(self.now, self.state.window_us).map(|mw| Unit::Watts.quantity(mw)));
        }
        let help = "Power integrated since the exporter started";
        let mut energy = page.family("gpulse_gpu_energy_joules_total", Type::Counter, help);
        self.tallies_of(Metric::POWER).for_each(|(counters, labels)| energy.add(labels, counters.energy_mj() / 1000.0));

        let help = "Time for which the clocks were held down, by cause";
        let mut throttled = page.family("gpulse_gpu_throttled_seconds_total", Type::Counter, help);
        for (counters, labels) in self.tallies_of(Metric::THROTTLE_REASONS) {
            counters
                .throttled_us
                .iter()
                .for_each(|(cause, &us)| throttled.add(&labels.with("reason", cause), seconds(us)));
        }
    }

    /// These stay when their GPU fails, which is when they matter most.
    fn xids(&self, page: &mut Page) {
        let mut all: Vec<(Labels, &Xid)> = Vec::new();
        for (counters, labels) in self.devices.iter().filter_map(|(device, labels)| Some((device.counters?, labels))) {
            all.extend(counters.xids.iter().map(|(&number, xid)| {
                let cause = if xid::is_application_fault(number) { "application" } else { "system" };
                let meaning = xid::meaning(number).unwrap_or_default();
                (labels.with("xid", number).with("cause", cause).with("meaning", meaning), xid)
            }));
        }
        let mut counts = page.family("gpulse_gpu_xid_errors_total", Type::Counter, "Xid errors, by number");
        all.iter().for_each(|(labels, xid)| counts.add(labels, xid.count as f64));
        let mut times = page.family("gpulse_gpu_xid_last_timestamp_seconds", Type::Gauge, "When each Xid last came");
        all.iter().for_each(|(labels, xid)| times.add(labels, seconds(xid.latest_unix_us)));
    }

    fn health(&self, page: &mut Page) {
        let Self { state, now, .. } = *self;
        let mut up = page.family("gpulse_gpu_up", Type::Gauge, "Whether the GPU is being sampled");
        self.whole_gpus().for_each(|(device, labels)| up.add(labels, truth(device.gpu.is_answering(now))));

        let mut statuses = page.family("gpulse_gpu_status", Type::Gauge, "1 for the state that the GPU is in");
        for (device, labels) in self.whole_gpus() {
            let actual = state.status(device.gpu, now);
            STATUSES.iter().for_each(|&status| statuses.add(&labels.with("status", status), truth(status == actual)));
        }
        let help = "Time since the GPU last gave a value";
        let mut ages = page.family("gpulse_gpu_last_sample_age_seconds", Type::Gauge, help);
        for (device, labels) in self.whole_gpus() {
            ages.add(labels, device.gpu.heard.map(|heard| seconds(now.since(heard).max(0))));
        }
        let none = Labels::default();
        page.family("gpulse_gpus", Type::Gauge, "GPUs found").add(&none, self.whole_gpus().count() as f64);
        let help = "Whether the exporter has let go of the driver on request";
        page.family("gpulse_released", Type::Gauge, help).add(&none, truth(state.is_released));
    }

    fn identities(&self, page: &mut Page) {
        let mut models = page.family("gpulse_gpu_info", Type::Gauge, "What each GPU is");
        for (ExportedGpu { gpu, .. }, labels) in &self.devices {
            models.add(&labels.with("name", &gpu.info.name).with("pci_bus_id", &gpu.info.bus_id), 1.0);
        }
        let mut jobs = page.family("gpulse_gpu_job_info", Type::Gauge, "The scheduler's jobs on each GPU");
        for (device, labels) in &self.devices {
            self.state.jobs_on(*device).for_each(|job| jobs.add(&labels.with("hpc_job", job), 1.0));
        }
        let latest = &self.state.latest;
        let labels = Labels::default().with("version", env!("CARGO_PKG_VERSION"));
        let labels = labels.with("source", &latest.source).with("driver_version", &latest.driver);
        page.family("gpulse_info", Type::Gauge, "The exporter's release, and what it reads").add(&labels, 1.0);
    }

    /// Series for the `most` processes that hold the most memory. One on two GPUs counts twice.
    pub(super) fn processes(&self, most: usize, page: &mut Page) {
        let latest = &self.state.latest;
        let mut processes: Vec<_> = latest.processes(self.now).collect();
        processes.sort_by_cached_key(|process| Reverse(process.values.get(Metric::PROCESS_MEM_USED)));
        let labelled = processes.iter().take(most).filter_map(|process| {
            let (_, labels) =
                self.devices.iter().find(|(device, _)| device.gpu.info.index == process.gpu.info.index)?;
            Some((process.values, with_identity(&labels.with("pid", process.pid), latest.identity(process.pid))))
        });
        let shown: Vec<_> = labelled.collect();
        for (metric, name, info) in
            OF_PROCESSES.iter().filter_map(|&(metric, name)| Some((metric, name, metric.info()?)))
        {
            let mut family = page.family(name, Type::Gauge, info.description);
            for (values, labels) in &shown {
                family.add(labels, values.fresh(metric, self.now).map(|raw| in_base_unit(info.unit, raw)));
            }
        }
        let mut omitted = page.family("gpulse_processes_omitted", Type::Gauge, "Processes that are past the cap");
        omitted.add(&Labels::default(), (processes.len() - shown.len()) as f64);
    }
}

#[cfg(test)]
mod tests {
    use gpulse_core::MetricSet;

    use super::*;

    #[test]
    fn every_metric_is_exported() {
        let named: MetricSet = READINGS.iter().chain(OF_PROCESSES).map(|&(metric, _)| metric).collect();
        // The reasons become throttled time.
        assert!((MetricSet::ALL - named).iter().eq([Metric::THROTTLE_REASONS]));
    }
}
