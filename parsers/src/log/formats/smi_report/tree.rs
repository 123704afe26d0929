//! From the sections and values of one report to rows: one for each GPU, process and MIG instance.
//!
//! A value goes by its label and its section, since `Used`, `Memory` and `Power Draw` each occur in several.

use alloc::string::String;
use alloc::vec::Vec;

use gpulse_core::{Absence, Meaning, Metric, Observation, Reading, Unit, throttle};

use crate::line::{Cell, Measure, Notation, Timestamp};
use crate::log::formats::{Output, Rejection};
use crate::log::labels::{Labels, is_same_label, reading};
use crate::log::outcome::{Flaw, Format, Limit};
use crate::log::row::{Row, push_identity, push_name};

/// Each table has the text's labels, and then those of the XML that differ from them.
const SECTIONS: &[(&[&str], Labels)] = &[
    (&["FB Memory Usage", "Memory Usage"], MEMORY),
    (&["Utilization"], UTILIZATION),
    (&["Temperature"], TEMPERATURE),
    (&["Power Readings", "GPU Power Readings"], POWER),
    (&["Clocks"], CLOCKS),
    (&["Max Clocks"], MAX_CLOCKS),
    // The volatile counts come before the aggregate ones, and the first value stands.
    (&["Single Bit"], Labels(&[("Total", Metric::ECC_CORRECTED, "")])),
    (&["Double Bit"], Labels(&[("Total", Metric::ECC_UNCORRECTED, "")])),
];
const MEMORY: Labels = Labels(&[
    ("Total", Metric::MEM_TOTAL, "MiB"),
    ("Reserved", Metric::MEM_RESERVED, "MiB"),
    ("Used", Metric::MEM_USED, "MiB"),
    ("Free", Metric::MEM_FREE, "MiB"),
]);
const UTILIZATION: Labels = Labels(&[
    ("GPU", Metric::GPU_UTIL, "%"),
    ("Memory", Metric::MEM_UTIL, "%"),
    ("Encoder", Metric::ENC_UTIL, "%"),
    ("Decoder", Metric::DEC_UTIL, "%"),
    ("gpu_util", Metric::GPU_UTIL, "%"),
    ("memory_util", Metric::MEM_UTIL, "%"),
    ("encoder_util", Metric::ENC_UTIL, "%"),
    ("decoder_util", Metric::DEC_UTIL, "%"),
]);
const TEMPERATURE: Labels = Labels(&[
    ("GPU Current Temp", Metric::TEMPERATURE, "C"),
    ("GPU", Metric::TEMPERATURE, "C"),
    ("Memory Current Temp", Metric::MEM_TEMPERATURE, "C"),
    ("gpu_temp", Metric::TEMPERATURE, "C"),
    ("memory_temp", Metric::MEM_TEMPERATURE, "C"),
]);
const POWER: Labels = Labels(&[
    ("Power Draw", Metric::POWER, "W"),
    ("Average Power Draw", Metric::POWER, "W"),
    ("Instantaneous Power Draw", Metric::POWER, "W"),
    ("Power Limit", Metric::POWER_LIMIT, "W"),
    ("Current Power Limit", Metric::POWER_LIMIT, "W"),
    ("Enforced Power Limit", Metric::POWER_LIMIT, "W"),
    ("instant_power_draw", Metric::POWER, "W"),
]);
const CLOCKS: Labels = Labels(&[
    ("Graphics", Metric::GRAPHICS_CLOCK, "MHz"),
    ("SM", Metric::SM_CLOCK, "MHz"),
    ("Memory", Metric::MEM_CLOCK, "MHz"),
    ("graphics_clock", Metric::GRAPHICS_CLOCK, "MHz"),
    ("sm_clock", Metric::SM_CLOCK, "MHz"),
    ("mem_clock", Metric::MEM_CLOCK, "MHz"),
]);
const MAX_CLOCKS: Labels = Labels(&[
    ("Graphics", Metric::MAX_GRAPHICS_CLOCK, "MHz"),
    ("SM", Metric::MAX_SM_CLOCK, "MHz"),
    ("Memory", Metric::MAX_MEM_CLOCK, "MHz"),
    ("graphics_clock", Metric::MAX_GRAPHICS_CLOCK, "MHz"),
    ("sm_clock", Metric::MAX_SM_CLOCK, "MHz"),
    ("mem_clock", Metric::MAX_MEM_CLOCK, "MHz"),
]);
/// Labels that occur once in a GPU's report, so that their section does not matter.
const UNIQUE: Labels = Labels(&[
    ("Fan Speed", Metric::FAN, "%"),
    ("Performance State", Metric::PSTATE, ""),
    ("Tx Throughput", Metric::PCIE_TX, "KB/s"),
    ("Rx Throughput", Metric::PCIE_RX, "KB/s"),
    ("tx_util", Metric::PCIE_TX, "KB/s"),
    ("rx_util", Metric::PCIE_RX, "KB/s"),
]);
const THROTTLE_REASONS: &[(&[&str], i64)] = &[
    (&["Idle", "gpu_idle"], throttle::IDLE),
    (&["Applications Clocks Setting"], throttle::APPLICATION_CLOCKS),
    (&["SW Power Cap"], throttle::POWER_CAP),
    (&["HW Slowdown"], throttle::HARDWARE_SLOWDOWN),
    (&["HW Thermal Slowdown"], throttle::HARDWARE_THERMAL),
    (&["HW Power Brake Slowdown"], throttle::POWER_BRAKE),
    (&["Sync Boost"], throttle::SYNC_BOOST),
    (&["SW Thermal Slowdown"], throttle::SOFTWARE_THERMAL),
    (&["Display Clock Setting", "display_clocks_setting"], throttle::DISPLAY_CLOCK),
];

/// One report: that is, one sample of every GPU.
#[derive(Debug, Default)]
pub(super) struct Tree {
    stamp: Option<Timestamp>,
    driver: String,
    gpu: Option<Row>,
    /// The process whose memory is still to come, and those of this GPU that are complete.
    process: Option<Row>,
    processes: Vec<Row>,
    /// The MIG instances so far. They wait for the report's end, so that they are numbered after every GPU.
    instances: Vec<Row>,
}

impl Tree {
    pub(super) fn begin_report(&mut self, out: &mut Output<'_>) {
        self.end_report(out);
        self.stamp = None;
        out.context.open_undated_sample();
    }

    pub(super) fn end_report(&mut self, out: &mut Output<'_>) {
        self.end_gpu(out);
        out.rows.append(&mut self.instances);
    }

    /// No index is printed, and the minor number is not the index. So GPUs are numbered as they come.
    pub(super) fn begin_gpu(&mut self, format: Format, bus_id: &str, out: &mut Output<'_>) {
        self.end_gpu(out);
        let mut row = out.begin(format, None);
        row.set_stamp(self.stamp);
        row.driver.clone_from(&self.driver);
        push_identity(&mut row.bus_id, bus_id);
        self.gpu = Some(row);
    }

    pub(super) fn end_gpu(&mut self, out: &mut Output<'_>) {
        self.process = None;
        out.rows.extend(self.gpu.take());
        out.rows.append(&mut self.processes);
    }

    /// Takes a value that is not a MIG instance's.
    pub(super) fn take(
        &mut self,
        section: &str,
        label: &str,
        text: &str,
        out: &mut Output<'_>,
    ) -> Result<(), Rejection> {
        if is_same_label(label, "Timestamp") {
            // With no banner between two reports, this is the first sign of the second.
            self.end_report(out);
            self.stamp = Timestamp::parse(text).filter(|stamp| stamp.names_a_day());
            return self.stamp.map(drop).ok_or(Flaw::BadCell { cell: 2, expected: "a timestamp" }.into());
        }
        match &mut self.gpu {
            None if is_one_of(label, &["Driver Version", "KMD Version"]) => {
                self.driver.clear();
                push_identity(&mut self.driver, text);
                Ok(())
            }
            None => Ok(()),
            Some(_) if is_one_of(section, &["Processes", "Compute Processes", "process_info"]) => {
                self.take_of_process(label, text)
            }
            Some(gpu) => Ok(take_of_gpu(gpu, section, label, text)?),
        }
    }

    fn take_of_process(&mut self, label: &str, text: &str) -> Result<(), Rejection> {
        if is_one_of(label, &["Process ID", "pid"]) {
            self.process = text.parse().ok().zip(self.gpu.as_ref()).map(|(pid, gpu)| gpu.of_process(pid));
        } else if let Some(process) = self.process.as_mut().filter(|_| is_one_of(label, &["Name", "process_name"])) {
            process.command.clear();
            push_name(&mut process.command, text);
        } else if let Some(mut process) =
            self.process.take_if(|_| is_one_of(label, &["Used GPU Memory", "used_memory"]))
        {
            process.put(Metric::PROCESS_MEM_USED, value(text, Measure::MEBIBYTES)?);
            Limit::Processes.check(self.processes.len() + 1)?;
            self.processes.push(process);
        }
        Ok(())
    }

    /// Takes a value of a MIG device. The compute instances of one GPU instance share its memory, and so its row.
    pub(super) fn take_of_mig_device(&mut self, section: &str, label: &str, text: &str) -> Result<(), Rejection> {
        let Some(gpu) = &self.gpu else { return Ok(()) };
        if let Some(instance) = text.parse().ok().filter(|_| is_same_label(label, "GPU Instance ID")) {
            let is_same = |row: &Row| row.instance == Some(instance) && row.bus_id == gpu.bus_id;
            if !self.instances.last().is_some_and(is_same) {
                Limit::Gpus.check(self.instances.len() + 1)?;
                self.instances.push(Row { instance: Some(instance), ..gpu.of_same_gpu() });
            }
        } else if let Some(entry) = MEMORY.find(label).filter(|_| is_same_label(section, "FB Memory Usage"))
            && let Some(row) = self.instances.last_mut().filter(|row| row.bus_id == gpu.bus_id)
        {
            row.put(entry.metric, value(text, entry.measure)?);
        }
        Ok(())
    }
}

fn take_of_gpu(gpu: &mut Row, section: &str, label: &str, text: &str) -> Result<(), Flaw> {
    let in_section = SECTIONS.iter().find(|(names, _)| is_one_of(section, names));
    if let Some(entry) = in_section.and_then(|(_, labels)| labels.find(label)).or_else(|| UNIQUE.find(label)) {
        let value = value(text, entry.measure)?;
        if label.starts_with("Instant") || label.starts_with("instant") {
            gpu.put_observation(Observation::new(entry.metric, Meaning::Point, value));
        } else {
            gpu.put(entry.metric, value);
        }
    } else if is_one_of(section, &["Clocks Event Reasons", "Clocks Throttle Reasons"]) {
        let label = label.rsplit_once("reason_").map_or(label, |(_, reason)| reason);
        let bit = THROTTLE_REASONS.iter().find(|(names, _)| is_one_of(label, names)).map(|&(_, bit)| bit);
        match (bit, text) {
            (Some(bit), "Active") => combine(gpu, Metric::THROTTLE_REASONS, |bits| bits | bit),
            (Some(_), "Not Active") => combine(gpu, Metric::THROTTLE_REASONS, |bits| bits),
            _ => {}
        }
    } else if let Some(count) = text.parse::<u32>().ok().filter(|_| is_same_label(section, "Volatile")) {
        // Newer drivers print no totals, but a count for each kind of memory.
        let kinds = [("ncorrectable", Metric::ECC_UNCORRECTED), ("orrectable", Metric::ECC_CORRECTED)];
        if let Some((_, metric)) = kinds.into_iter().find(|(word, _)| label.contains(word)) {
            combine(gpu, metric, |sum| sum.saturating_add(count.into()));
        }
    } else {
        let identities = [
            (&["Product Name"][..], &mut gpu.name),
            (&["GPU UUID", "uuid"], &mut gpu.uuid),
            (&["Serial Number", "serial"], &mut gpu.serial),
        ];
        if let Some((_, to)) = identities.into_iter().find(|(names, to)| to.is_empty() && is_one_of(label, names)) {
            push_identity(to, text);
        }
    }
    Ok(())
}

/// Changes a value that several lines make up. It starts from 0.
fn combine(gpu: &mut Row, metric: Metric, change: impl FnOnce(i64) -> i64) {
    match gpu.values.iter_mut().find(|known| known.metric == metric) {
        Some(known) => known.value = Ok(change(known.value.unwrap_or(0))),
        None => gpu.put(metric, Ok(change(0))),
    }
}

/// A quantity always has its unit here, so one without it has been cut. Words say why there is no value.
fn value(text: &str, measure: Measure) -> Result<Reading, Flaw> {
    match Cell::parse(text, Notation::Decimal) {
        Cell::Number(_, None) if measure.unit() != Unit::Whole => Err(Flaw::Cut),
        Cell::Text if text.starts_with("Not available") => Ok(Err(Absence::NotAvailable)),
        _ => reading(text, measure).ok_or(Flaw::BadCell { cell: 2, expected: "a number" }),
    }
}

pub(super) fn is_one_of(label: &str, names: &[&str]) -> bool {
    names.iter().any(|name| is_same_label(name, label))
}
