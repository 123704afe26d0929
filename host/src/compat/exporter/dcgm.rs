//! dcgm-exporter's names, units and labels, as of its release 4.8.2.

use gpulse_core::{Metric, Time, xid};

use super::exposition::{Labels, Page, Type};
use super::native::in_base_unit;
use super::state::{ExportedGpu, State};
use crate::GpuInfo;

#[derive(Clone, Copy)]
enum Value {
    /// In the metric's own unit.
    Plain(Metric),
    Total(Metric),
    Ratio(Metric),
    Mebibytes(Metric),
    /// The driver's counter is too expensive to read for each scrape, so it is carried on with integrated power.
    Millijoules,
    ThrottledNanoseconds(&'static str),
}

const FIELDS: &[(&str, Value, &str)] = &[
    ("DCGM_FI_DEV_SM_CLOCK", Value::Plain(Metric::SM_CLOCK), "Clock of the SMs, in MHz"),
    ("DCGM_FI_DEV_MEM_CLOCK", Value::Plain(Metric::MEM_CLOCK), "Clock of the memory, in MHz"),
    ("DCGM_FI_DEV_MEMORY_TEMP", Value::Plain(Metric::MEM_TEMPERATURE), "Temperature of the memory, in C"),
    ("DCGM_FI_DEV_GPU_TEMP", Value::Plain(Metric::TEMPERATURE), "Temperature of the die, in C"),
    ("DCGM_FI_DEV_POWER_USAGE", Value::Plain(Metric::POWER), "Power drawn, in W"),
    ("DCGM_FI_DEV_ENFORCED_POWER_LIMIT", Value::Plain(Metric::POWER_LIMIT), "The power limit in force, in W"),
    ("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", Value::Millijoules, "Energy used, in mJ"),
    ("DCGM_FI_DEV_GPU_UTIL", Value::Plain(Metric::GPU_UTIL), "Time with a kernel running, in %"),
    ("DCGM_FI_DEV_MEM_COPY_UTIL", Value::Plain(Metric::MEM_UTIL), "Time with the memory busy, in %"),
    ("DCGM_FI_DEV_ENC_UTIL", Value::Plain(Metric::ENC_UTIL), "Time with the encoder busy, in %"),
    ("DCGM_FI_DEV_DEC_UTIL", Value::Plain(Metric::DEC_UTIL), "Time with the decoder busy, in %"),
    ("DCGM_FI_DEV_FB_FREE", Value::Mebibytes(Metric::MEM_FREE), "Free memory, in MiB"),
    ("DCGM_FI_DEV_FB_USED", Value::Mebibytes(Metric::MEM_USED), "Memory in use, in MiB"),
    ("DCGM_FI_DEV_FB_RESERVED", Value::Mebibytes(Metric::MEM_RESERVED), "The driver's reserve, in MiB"),
    ("DCGM_FI_DEV_FB_TOTAL", Value::Mebibytes(Metric::MEM_TOTAL), "Memory installed, in MiB"),
    ("DCGM_FI_DEV_FAN_SPEED", Value::Plain(Metric::FAN), "Fan speed, in %"),
    ("DCGM_FI_DEV_PSTATE", Value::Plain(Metric::PSTATE), "Performance state, from 0 to 15"),
    ("DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", Value::Plain(Metric::THROTTLE_REASONS), "Why clocks are low, as bits"),
    ("DCGM_FI_DEV_POWER_VIOLATION", Value::ThrottledNanoseconds("power_cap"), "Time at the power cap, in ns"),
    ("DCGM_FI_DEV_THERMAL_VIOLATION", Value::ThrottledNanoseconds("thermal"), "Time held back by heat, in ns"),
    ("DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", Value::Total(Metric::ECC_CORRECTED), "Memory errors corrected"),
    ("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", Value::Total(Metric::ECC_UNCORRECTED), "Memory errors not corrected"),
    ("DCGM_FI_PROF_GR_ENGINE_ACTIVE", Value::Ratio(Metric::GPU_UTIL), "Share of time with a kernel running"),
    ("DCGM_FI_PROF_SM_ACTIVE", Value::Ratio(Metric::SM_ACTIVITY), "Share of the SMs that had work"),
    ("DCGM_FI_PROF_SM_OCCUPANCY", Value::Ratio(Metric::SM_OCCUPANCY), "Share of the warps that were resident"),
    ("DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", Value::Ratio(Metric::TENSOR_ACTIVITY), "Share of time with tensor work"),
    ("DCGM_FI_PROF_DRAM_ACTIVE", Value::Ratio(Metric::DRAM_ACTIVITY), "Share of the memory's bandwidth in use"),
    ("DCGM_FI_PROF_PCIE_TX_BYTES", Value::Plain(Metric::PCIE_TX), "PCIe traffic from the GPU, in B/s"),
    ("DCGM_FI_PROF_PCIE_RX_BYTES", Value::Plain(Metric::PCIE_RX), "PCIe traffic to the GPU, in B/s"),
    ("DCGM_FI_PROF_NVLINK_TX_BYTES", Value::Plain(Metric::NVLINK_TX), "NVLink traffic from the GPU, in B/s"),
    ("DCGM_FI_PROF_NVLINK_RX_BYTES", Value::Plain(Metric::NVLINK_RX), "NVLink traffic to the GPU, in B/s"),
];

impl Value {
    fn kind(self) -> Type {
        match self {
            Self::Plain(_) | Self::Ratio(_) | Self::Mebibytes(_) => Type::Gauge,
            Self::Total(_) | Self::Millijoules | Self::ThrottledNanoseconds(_) => Type::Counter,
        }
    }

    fn of(self, ExportedGpu { gpu, counters, .. }: ExportedGpu<'_>, now: Time) -> Option<f64> {
        let tally_of = |metric| gpu.fresh(metric, now).and(counters);
        Some(match self {
            Self::Plain(metric) | Self::Total(metric) => metric.info()?.unit.quantity(gpu.fresh(metric, now)?),
            Self::Ratio(metric) => in_base_unit(metric.info()?.unit, gpu.fresh(metric, now)?),
            Self::Mebibytes(metric) => (gpu.fresh(metric, now)? >> 20) as f64,
            Self::Millijoules => tally_of(Metric::POWER)?.energy_since_driver_load_mj(),
            Self::ThrottledNanoseconds(cause) => {
                *tally_of(Metric::THROTTLE_REASONS)?.throttled_us.get(cause)? as f64 * 1e3
            }
        })
    }
}

pub(super) fn write(state: &State, host: &str, now: Time, page: &mut Page) {
    // Each series is repeated for each job on its GPU.
    let mut series = Vec::new();
    for device in state.devices(now) {
        let labels = labels(device, state, host);
        let jobs: Vec<_> = state.jobs_on(device).map(|job| (device, labels.with("hpc_job", job))).collect();
        series.extend(if jobs.is_empty() { vec![(device, labels)] } else { jobs });
    }
    for &(name, value, help) in FIELDS {
        let mut family = page.family(name, value.kind(), help);
        series.iter().for_each(|(device, labels)| family.add(labels, value.of(*device, now)));
    }
    let mut family = page.family("DCGM_FI_DEV_XID_ERRORS", Type::Gauge, "The number of the latest Xid error");
    for (device, labels) in &series {
        let xids = device.counters.iter().flat_map(|counters| &counters.xids);
        if let Some((&number, _)) = xids.max_by_key(|(_, xid)| xid.latest_unix_us) {
            let meaning = xid::meaning(number).unwrap_or("Unknown Error");
            family.add(&labels.with("err_code", number).with("err_msg", meaning), f64::from(number));
        }
    }
}

/// A MIG instance has the labels of its whole GPU, and two more.
fn labels(device: ExportedGpu<'_>, state: &State, host: &str) -> Labels {
    let GpuInfo { index, uuid, bus_id, name, minor, .. } = &device.whole.info;
    let is_amd = is_amd(&device.whole.info, &state.latest.source);
    let node = format!("{}{}", if is_amd { "card" } else { "nvidia" }, minor.unwrap_or(u32::from(*index)));
    let mut labels = Labels::default().with("gpu", index).with("UUID", uuid).with("pci_bus_id", bus_id);
    labels = labels.with("device", node).with("modelName", name);
    if let Some(instance) = device.instance() {
        let profile = device.gpu.info.name.rsplit_once("MIG ").map_or("", |(_, profile)| profile);
        labels = labels.with("GPU_I_PROFILE", profile).with("GPU_I_ID", instance);
    }
    // NVIDIA's source comes first.
    let driver = state.latest.driver.split('+').next().filter(|_| !is_amd).unwrap_or_default();
    labels.with("Hostname", host).with("DCGM_FI_DRIVER_VERSION", driver)
}

/// Where both makes are sampled, NVIDIA's are those whose UUID is in groups.
fn is_amd(gpu: &GpuInfo, source: &str) -> bool {
    source.split('+').any(|source| source == "amd") && gpu.uuid.matches('-').count() < 2
}
