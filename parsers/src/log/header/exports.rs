//! The CSVs of GPU-Z, HWiNFO and Weights & Biases: how each is known, and a table of its names.

use alloc::vec::Vec;

use gpulse_core::Metric;
use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{one_of, u16 as index};
use nom::sequence::delimited;

use super::words::Words;
use super::{Column, Header, script};
use crate::line::grammar::Parsed;
use crate::line::{Field, usual_meaning};
use crate::log::labels::{Entry, Labels};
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
pub(super) fn interpret(header: &mut Header<'_>) -> Option<Format> {
    let names_gpus = header.names_gpus();
    let columns = &mut header.columns[..];
    let count = |labels| columns.iter().filter(|column| entry(labels, column).is_some()).count();
    // Both end each line with a comma, which a spreadsheet may have dropped.
    let ends_empty = columns.last()?.text.is_empty();
    let is_wandb = columns.iter().any(|column| wandb_name(column.text).is_ok());
    match [0, 1].map(|position| columns.get(position).map_or("", |column| column.text)) {
        _ if is_wandb => Some(read_wandb(columns)),
        ["Date", "Time"] if count(HWINFO) > 0 && (ends_empty || columns.len() > 30) => Some(read_hwinfo(columns)),
        ["Date", second] if second != "Time" && !names_gpus && count(GPU_Z) >= if ends_empty { 1 } else { 4 } => {
            Some(read_gpu_z(columns))
        }
        _ => None,
    }
}

/// A column's row in a table, if its unit fits: `GPU Memory Usage` is bytes on one card, and a percentage on another.
fn entry(labels: Labels, column: &Column<'_>) -> Option<Entry> {
    let unit = column.text.ends_with(']').then_some(column.heading.measure?.unit());
    labels.find(column.heading.name).filter(|entry| Some(entry.measure.unit()) == unit)
}

fn assign(column: &mut Column<'_>, Entry { metric, rank, .. }: Entry) {
    column.heading.field = Field::Metric { metric, meaning: usual_meaning(metric), rank };
}

fn read_gpu_z(columns: &mut [Column<'_>]) -> Format {
    for column in &mut columns[1..] {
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
    for (position, entry) in
        (0..).zip(&*columns).filter_map(|(position, column)| Some((position, entry(HWINFO, column)?)))
    {
        let ends_device = |&(_, earlier): &(usize, Entry)| {
            let is_past_temperatures = !matches!(earlier.metric, Metric::TEMPERATURE | Metric::MEM_TEMPERATURE);
            earlier.rank == entry.rank || entry.metric == Metric::TEMPERATURE && is_past_temperatures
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
    columns[2..].iter_mut().for_each(Column::leave_out);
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
        } else if column.text == "_timestamp" {
            column.heading.field = Field::Time;
        } else if column.text == "_runtime" {
            column.heading.field = Field::Elapsed(1_000_000_000);
        }
    }
    Format::Wandb
}

/// `system.gpu.0.`, before the name of a metric. `system.gpu.process.0.` is not another GPU.
fn wandb_name(text: &str) -> Parsed<'_, u16> {
    delimited((tag("system"), one_of("./"), tag("gpu.")), index, tag(".")).parse(text)
}
