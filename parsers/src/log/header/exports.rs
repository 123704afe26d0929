//! The CSVs of GPU-Z, HWiNFO, rocm-smi, amd-smi and Weights & Biases: how each is known, and a table of its names.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use gpulse_core::Metric;
use nom::Parser;
use nom::bytes::complete::{tag, tag_no_case};
use nom::character::complete::{one_of, u16 as index};
use nom::sequence::delimited;

use super::column::{Column, name_gpus};
use super::script;
use super::words::Words;
use crate::line::grammar::Parsed;
use crate::line::{Field, Measure, usual_meaning};
use crate::log::formats::ROCM_SMI_LABELS;
use crate::log::labels::{Entry, Labels, is_same_label};
use crate::log::outcome::Format;

const GPU_Z: Labels = Labels(&[
    ("GPU Load", Metric::GPU_UTIL, "%"),
    ("Memory Controller Load", Metric::MEM_UTIL, "%"),
    ("Memory Used", Metric::MEM_USED, "MB"),
    ("Memory Used (Dedicated)", Metric::MEM_USED, "MB"),
    ("Memory Usage", Metric::MEM_USED, "MB"),
    ("Memory Usage (Dedicated)", Metric::MEM_USED, "MB"),
    ("GPU Clock", Metric::GRAPHICS_CLOCK, "MHz"),
    ("GPU Core Clock", Metric::GRAPHICS_CLOCK, "MHz"),
    ("Memory Clock", Metric::MEM_CLOCK, "MHz"),
    ("GPU Memory Clock", Metric::MEM_CLOCK, "MHz"),
    ("GPU Temperature", Metric::TEMPERATURE, "C"),
    ("Memory Temperature", Metric::MEM_TEMPERATURE, "C"),
    ("Fan Speed (%)", Metric::FAN, "%"),
    ("Fan 1 Speed (%)", Metric::FAN, "%"),
    ("Board Power Draw", Metric::POWER, "W"),
    ("Power Consumption (W)", Metric::POWER, "W"),
    ("GPU Power", Metric::POWER, "W"),
    ("GPU Chip Power Draw", Metric::POWER, "W"),
    ("GPU only Power Draw", Metric::POWER, "W"),
]);

const HWINFO: Labels = Labels(&[
    ("GPU Core Load", Metric::GPU_UTIL, "%"),
    ("GPU Utilization", Metric::GPU_UTIL, "%"),
    ("GPU Memory Controller Load", Metric::MEM_UTIL, "%"),
    ("GPU Memory Controller Utilization", Metric::MEM_UTIL, "%"),
    ("GPU Memory Allocated", Metric::MEM_USED, "MB"),
    ("GPU Memory Usage", Metric::MEM_USED, "MB"),
    ("GPU Memory Available", Metric::MEM_FREE, "MB"),
    ("GPU Clock", Metric::GRAPHICS_CLOCK, "MHz"),
    ("GPU Memory Clock", Metric::MEM_CLOCK, "MHz"),
    ("GPU Temperature", Metric::TEMPERATURE, "C"),
    ("GPU Thermal Diode", Metric::TEMPERATURE, "C"),
    ("GPU Memory Junction Temperature", Metric::MEM_TEMPERATURE, "C"),
    ("Total Board Power (TBP)", Metric::POWER, "W"),
    ("GPU Power", Metric::POWER, "W"),
    ("GPU Chip Power", Metric::POWER, "W"),
    ("GPU ASIC Power", Metric::POWER, "W"),
]);

/// `amd-smi monitor --csv`, where a name's words do not say what it is.
const AMD_SMI: Labels = Labels(&[
    ("gfx", Metric::GPU_UTIL, "%"),
    ("mem", Metric::MEM_UTIL, "%"),
    ("encoder", Metric::ENC_UTIL, "%"),
    ("decoder", Metric::DEC_UTIL, "%"),
    ("hotspot_temperature", Metric::TEMPERATURE, "C"),
]);

/// `amd-smi metric --csv`, likewise.
const AMD_SMI_METRIC: Labels = Labels(&[
    ("gfx_activity", Metric::GPU_UTIL, "%"),
    ("umc_activity", Metric::MEM_UTIL, "%"),
    ("socket_power", Metric::POWER, "W"),
    ("edge", Metric::TEMPERATURE, "C"),
    ("hotspot", Metric::TEMPERATURE, "C"),
    ("mem", Metric::MEM_TEMPERATURE, "C"),
]);

/// What follows `system.gpu.N.`.
const WANDB: Labels = Labels(&[
    ("gpu", Metric::GPU_UTIL, "%"),
    ("memory", Metric::MEM_UTIL, "%"),
    ("memoryAllocatedBytes", Metric::MEM_USED, "B"),
    ("temp", Metric::TEMPERATURE, "C"),
    ("powerWatts", Metric::POWER, "W"),
    ("enforcedPowerLimitWatts", Metric::POWER_LIMIT, "W"),
    ("smClock", Metric::SM_CLOCK, "MHz"),
    ("graphicsClock", Metric::GRAPHICS_CLOCK, "MHz"),
    ("memoryClock", Metric::MEM_CLOCK, "MHz"),
    ("encoderUtilization", Metric::ENC_UTIL, "%"),
]);

/// Reads a header if it is one of these programs', and says whose.
pub(super) fn interpret(columns: &mut [Column<'_>]) -> Option<Format> {
    let names_gpus = name_gpus(columns);
    let count = |labels| columns.iter().filter(|column| entry(labels, column).is_some()).count();
    let has = |name| columns.iter().any(|column| column.text.eq_ignore_ascii_case(name));
    // A script may share a name or two with GPU-Z or HWiNFO. They end each line with a comma, until a spreadsheet drops it.
    let enough = if columns.last()?.text.is_empty() { 1 } else { 4 };
    let is_rocm_smi = |column: &Column<'_>| {
        column.text.ends_with([')', ':']) && column.text.contains(' ') && rocm_entry(column).is_some()
    };
    Some(if columns.iter().any(|column| wandb_name(column.text).is_ok()) {
        read_wandb(columns)
    } else if has("gpu") && has("gfx") {
        read_amd_smi(columns, AMD_SMI)
    } else if has("gpu") && has("gfx_activity") {
        read_amd_smi(columns, AMD_SMI_METRIC)
    } else if has("device") && columns.iter().any(is_rocm_smi) {
        read_rocm_smi(columns)
    } else if !has("Date") || names_gpus {
        return None;
    } else if has("Time") && (count(HWINFO) >= enough || count(HWINFO) > 0 && columns.len() > 30) {
        read_hwinfo(columns)
    } else if !has("Time") && count(GPU_Z) >= enough {
        read_gpu_z(columns)
    } else {
        return None;
    })
}

/// A column's row in a table, if its unit fits: `GPU Memory Usage` is bytes on one card, and a percentage on another.
fn entry(labels: Labels, column: &Column<'_>) -> Option<Entry> {
    let unit = column.text.ends_with(']').then_some(column.heading.measure?.unit());
    labels.find(column.heading.name).filter(|entry| Some(entry.measure.unit()) == unit)
}

fn assign(column: &mut Column<'_>, Entry { metric, rank, .. }: Entry) {
    column.heading.field = Field::Metric { metric, meaning: usual_meaning(metric), rank };
}

fn rocm_entry(column: &Column<'_>) -> Option<Entry> {
    let stated = column.heading.measure.map(Measure::unit);
    ROCM_SMI_LABELS.find(column.heading.name).filter(|entry| stated.is_none_or(|unit| unit == entry.measure.unit()))
}

fn read_rocm_smi(columns: &mut [Column<'_>]) -> Format {
    const IDENTITIES: [(&str, Field); 3] =
        [("device", Field::Device), ("Card Series", Field::Name), ("PCI Bus", Field::BusId)];
    for column in columns {
        if let Some(entry) = rocm_entry(column) {
            column.heading.measure = column.heading.measure.or(Some(entry.measure));
            assign(column, entry);
        } else if let Some((_, field)) = IDENTITIES.into_iter().find(|(name, _)| is_same_label(name, column.text)) {
            column.heading.field = field;
        }
    }
    Format::RocmSmi
}

fn read_amd_smi(columns: &mut [Column<'_>], labels: Labels) -> Format {
    for column in columns {
        script::read_words(column, &Words::of(column.text));
        column.gpu = None;
        if let Some(entry) = labels.find(column.text) {
            column.heading.measure = Some(entry.measure);
            assign(column, entry);
        }
    }
    Format::AmdSmi
}

fn read_gpu_z(columns: &mut [Column<'_>]) -> Format {
    for column in columns {
        match entry(GPU_Z, column) {
            Some(entry) => assign(column, entry),
            None => script::read_words(column, &Words::of(column.text)),
        }
        column.gpu = Some(0);
    }
    Format::GpuZ
}

/// Each device's sensors stand together, with its temperature first. Only the file's last line names the devices.
fn read_hwinfo(columns: &mut [Column<'_>]) -> Format {
    let mut devices: Vec<Vec<(usize, Entry)>> = Vec::new();
    let ranks: Vec<u8> = columns.iter().filter_map(|column| Some(entry(HWINFO, column)?.rank)).collect();
    let has_several = ranks.iter().collect::<BTreeSet<_>>().len() < ranks.len();
    for (position, entry) in
        (0..).zip(&*columns).filter_map(|(position, column)| Some((position, entry(HWINFO, column)?)))
    {
        let ends_device = |&(_, earlier): &(usize, Entry)| {
            let is_past_temperatures = !matches!(earlier.metric, Metric::TEMPERATURE | Metric::MEM_TEMPERATURE);
            earlier.rank == entry.rank || has_several && entry.metric == Metric::TEMPERATURE && is_past_temperatures
        };
        match devices.last_mut() {
            Some(device) if !device.iter().any(ends_device) => device.push((position, entry)),
            _ => devices.push(alloc::vec![(position, entry)]),
        }
    }
    // A GPU inside the CPU has only a clock and a load. It counts where there is no other.
    let is_card = |device: &Vec<(usize, Entry)>| {
        device.iter().any(|(_, entry)| matches!(entry.metric, Metric::TEMPERATURE | Metric::POWER))
    };
    if devices.iter().any(is_card) {
        devices.retain(is_card);
    }
    columns.iter_mut().filter(|column| column.heading.field != Field::Time).for_each(Column::leave_out);
    for (gpu, device) in (0..=u16::MAX).zip(devices) {
        for (position, entry) in device {
            assign(&mut columns[position], entry);
            columns[position].gpu = Some(gpu);
        }
    }
    Format::HwInfo
}

fn read_wandb(columns: &mut [Column<'_>]) -> Format {
    for column in columns {
        column.leave_out();
        if let Ok((name, gpu)) = wandb_name(column.text) {
            column.gpu = Some(gpu);
            column.heading.name = name;
            column.heading.field = Field::Other;
            column.heading.measure = WANDB.find(name).map(|entry| entry.measure);
            if let Some(entry) = WANDB.find(name) {
                assign(column, entry);
            }
        } else if is_same_label(column.text, "_timestamp") {
            column.heading.field = Field::Time;
        } else if is_same_label(column.text, "_runtime") {
            column.heading.field = Field::Elapsed(1_000_000_000);
        }
    }
    Format::Wandb
}

/// `system.gpu.0.`, before the name of a metric. `system.gpu.process.0.` is not another GPU.
fn wandb_name(text: &str) -> Parsed<'_, u16> {
    delimited((tag_no_case("system"), one_of("./"), tag_no_case("gpu.")), index, tag(".")).parse(text)
}
