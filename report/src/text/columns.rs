//! How the columns of a log were understood, where that was a matter of judgement.

use std::collections::HashSet;

use crate::input::ColumnInfo;
use crate::page::Page;
use crate::summary::Summary;

/// The formats whose names are anyone's choice, or of which we read only a part.
const JUDGED_FORMATS: &[&str] = &["script-csv", "gpu-z", "hwinfo", "wandb"];
/// The JSON has them all.
const MAX_LISTED: usize = 16;

pub(super) fn write(page: &mut Page, summary: &Summary) {
    let inputs = summary.inputs.iter().filter(|input| JUDGED_FORMATS.contains(&input.info.format));
    let columns = || inputs.clone().flat_map(|input| &input.info.columns);
    page.row("Columns", &list(columns().filter_map(describe)));
    page.row("No metric", &list(columns().filter(|column| column.read_as.is_none()).map(|column| column.name.clone())));

    let hosts = || summary.inputs.iter().flat_map(|input| &input.info.hosts);
    if hosts().any(|gpu| hosts().next().is_some_and(|first| first.host != gpu.host)) {
        page.row("Hosts", &list(hosts().map(|gpu| format!("GPU {} is GPU {} of {}", gpu.gpu, gpu.index, gpu.host))));
    }
}

fn describe(column: &ColumnInfo) -> Option<String> {
    let read_as = column.read_as.filter(|&read_as| read_as != "label")?;
    let unit = match column.unit {
        Some(unit) if column.unit_is_assumed => format!(" ({unit} assumed)"),
        _ => String::new(),
    };
    Some(format!("{} as {read_as}{unit}", column.name))
}

fn list(items: impl Iterator<Item = String>) -> String {
    let mut seen = HashSet::new();
    let mut items: Vec<String> = items.filter(|item| seen.insert(item.clone())).collect();
    if items.len() > MAX_LISTED {
        let rest = items.split_off(MAX_LISTED);
        items.push(format!("and {} more", rest.len()));
    }
    items.join(", ")
}
