//! The columns of a header that a script wrote, or added to. Here a name is judged beside the others.

use alloc::collections::BTreeMap;

use gpulse_core::{Metric, Unit};

use super::column::{Column, name_gpus};
use super::words::Words;
use crate::line::{Field, Measure, usual_log_measure};

/// What `--query-compute-apps` calls a process's memory. With no pid beside it, it is not the GPU's.
const PROCESS_MEMORY: &str = "used_gpu_memory [MiB]";

/// Reads the names that are not `nvidia-smi`'s by their words. `is_given` says that they are the user's.
pub(super) fn interpret(columns: &mut [Column<'_>], is_given: bool) {
    let mut follows_cpu = false;
    for column in columns.iter_mut().filter(|column| !column.is_smi_field() && column.text != PROCESS_MEMORY) {
        let words = Words::of(column.text);
        let lower = column.text.to_ascii_lowercase();
        let is_beside_cpu = follows_cpu && lower == "gpu";
        follows_cpu = lower.contains("cpu") || follows_cpu && !words.names_gpu;
        read_words(column, &words);
        // In `cpu, gpu` the second is no index, and in `cpu_percent, memory_used, gpu_util` the memory is the host's.
        let is_of_host = matches!(column.heading.field, Field::Metric { .. }) && follows_cpu && !lower.contains("gpu");
        if is_beside_cpu || is_of_host && !is_given && !is_metric(column, Metric::POWER) {
            column.demote();
        }
    }
    demote_epoch(columns);
    demote_allocator_memory(columns);
    number_repeats(columns);
    settle_gpus(columns);
}

pub(super) fn read_words(column: &mut Column<'_>, words: &Words) {
    let has_other_unit = has_other_unit(column, words);
    let heading = &mut column.heading;
    column.gpu = words.gpu;
    match (words.field(), heading.field) {
        // The program that prints a process's columns has settled what they are.
        (_, Field::Pid | Field::Command) => {}
        (_, Field::Metric { metric: Metric::PROCESS_MEM_USED, .. }) => {}
        (Some(field @ Field::Metric { metric, .. }), _) => {
            heading.field = field;
            heading.measure = words.measure.or(usual_log_measure(metric));
            column.is_unit_assumed = words.measure.is_none();
        }
        (Some(field), _) => heading.field = field,
        (None, Field::Metric { .. } | Field::Index) if has_other_unit => {
            column.heading.measure = words.measure;
            column.demote();
        }
        (None, Field::Other) => heading.measure = heading.measure.or(words.measure),
        (None, _) => {}
    }
}

/// Whether a name that is known without its punctuation says more with it, as `Memory Used %` and `Power (kWh)` do.
fn has_other_unit(column: &Column<'_>, words: &Words) -> bool {
    let unit = column.heading.measure.map(Measure::unit);
    let has_unknown_unit = column.heading.name.len() < column.text.len() && words.measure.is_none();
    has_unknown_unit || column.text.contains('%') && unit != Some(Unit::Percent)
}

fn is_metric(column: &Column<'_>, wanted: Metric) -> bool {
    matches!(column.heading.field, Field::Metric { metric, .. } if metric == wanted)
}

/// Beside another time, or in a log of training, `epoch` counts passes over the data.
fn demote_epoch(columns: &mut [Column<'_>]) {
    let shows_counter = |column: &Column<'_>| {
        matches!(column.heading.field, Field::Elapsed(_))
            || ["step", "loss", "batch", "iteration"].iter().any(|word| column.text.to_ascii_lowercase().contains(word))
    };
    let is_epoch = |column: &Column<'_>| column.text.eq_ignore_ascii_case("epoch");
    if columns.iter().any(shows_counter) {
        columns.iter_mut().filter(|column| is_epoch(column)).for_each(Column::demote);
    }
}

/// Beside what PyTorch has allocated, what is reserved is its allocator's, and not the driver's.
fn demote_allocator_memory(columns: &mut [Column<'_>]) {
    if columns.iter().any(|column| column.text.to_ascii_lowercase().contains("alloc")) {
        let is_reserved = |column: &Column<'_>| is_metric(column, Metric::MEM_RESERVED) && !column.is_smi_field();
        columns.iter_mut().filter(|column| is_reserved(column)).for_each(Column::demote);
    }
}

/// Where every reading has the same name equally often, and nothing else tells GPUs apart, each time is another GPU.
fn number_repeats(columns: &mut [Column<'_>]) {
    let is_reading = |column: &Column<'_>| matches!(column.heading.field, Field::Metric { .. });
    let mut counts = BTreeMap::<&str, u16>::new();
    for column in columns.iter().filter(|column| is_reading(column)) {
        let count = counts.entry(column.text).or_default();
        *count = count.saturating_add(1);
    }
    let gpus = counts.values().next().copied().unwrap_or(0);
    if gpus > 1 && counts.values().all(|&count| count == gpus) && !name_gpus(columns) {
        for column in columns.iter_mut().rev().filter(|column| is_reading(column)) {
            counts.entry(column.text).and_modify(|left| *left = left.saturating_sub(1));
            column.gpu = counts.get(column.text).copied();
        }
    }
}

/// A reading is of a numbered GPU in a log that has a column for each, and of the row's GPU in any other.
fn settle_gpus(columns: &mut [Column<'_>]) {
    let is_reading = |column: &Column<'_>| matches!(column.heading.field, Field::Metric { .. });
    let numbered = columns.iter().filter(|column| is_reading(column)).filter_map(|column| column.gpu);
    let (lowest, highest) = (numbered.clone().min(), numbered.max());
    let has_column_for_each = lowest.is_some() && !name_gpus(columns);
    for column in columns {
        match column.gpu {
            Some(_) if !has_column_for_each => {
                column.gpu = None;
                column.demote();
            }
            None if has_column_for_each && is_reading(column) && lowest == highest => column.gpu = lowest,
            // It may be the sum of them all.
            None if has_column_for_each && is_reading(column) => column.demote(),
            Some(_) if !(lowest..=highest).contains(&column.gpu) => column.gpu = None,
            _ => {}
        }
    }
}
