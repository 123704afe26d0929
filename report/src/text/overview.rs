//! Many GPUs as a table, with a row for each or for each node.

use super::chart::{self, MERGED, beside};
use super::gpu::{model, peak_memory};
use crate::numbers::sum_known;
use crate::page::{Page, TextTable, listed, shorten};
use crate::summary::{CHART_STEPS, GpuSummary, Summary};
use crate::units::{bytes, celsius, count, energy, percent, ranges, watts};

const MAX_GPU_ROWS: usize = 16;
const MAX_NODES_AS_TITLES: usize = 4;
const MAX_NODE_ROWS: usize = 10;

pub(super) fn write(page: &mut Page, summary: &Summary, gpus: &[&GpuSummary]) {
    let nodes: Vec<_> = gpus.chunk_by(|a, b| a.host == b.host).collect();
    if nodes.len() > MAX_NODES_AS_TITLES || nodes.len() > 1 && gpus.len() > MAX_GPU_ROWS {
        return by_node(page, gpus, nodes);
    }
    let mut table =
        TextTable::new(&[">GPU", ">Utilisation", ">Peak memory", ">Mean power", ">Peak", ">Temp", ">Energy"]);
    for alike in gpus.chunk_by(|a, b| (&a.host, a.status) == (&b.host, b.status) && model(a) == model(b)) {
        let host = alike[0].host.as_ref().filter(|_| summary.has_many_hosts()).map(|host| format!("on {host}"));
        let unused = alike.iter().all(|gpu| gpu.is_outside_job()).then(|| "not used by the job".to_owned());
        table.title(listed([
            Some(title(alike)),
            host,
            unused,
            (alike[0].status != "ok").then(|| alike[0].status.to_uppercase()),
        ]));
        for gpu in alike {
            let mean = |name, spell: fn(f64) -> String| gpu.metrics.mean(name).map(spell);
            table.row(vec![
                Some(gpu.index.to_string()),
                beside(chart::utilisation(gpu, MERGED), mean("gpu_util", percent), 4),
                peak_memory(gpu).map(|peak| peak.replace(" GiB of", " of")),
                beside(chart::power(gpu, MERGED), mean("power", watts), 5),
                gpu.metrics.max("power").map(watts),
                gpu.metrics.max("temperature").map(celsius),
                gpu.energy_j.map(energy),
            ]);
        }
    }
    table.write(page);
}

fn title(alike: &[&GpuSummary]) -> String {
    match (alike.len(), model(alike[0])) {
        (many, model) if alike[0].name.is_none() => {
            listed([Some(count(many as u64, "GPU")), Some(model).filter(|m| !m.is_empty())])
        }
        (1, model) => model,
        (many, model) => format!("{many} × {model}"),
    }
}

fn by_node(page: &mut Page, gpus: &[&GpuSummary], mut nodes: Vec<&[&GpuSummary]>) {
    let utilisation = |node: &[&GpuSummary]| chart::mean(node.iter().filter_map(|gpu| gpu.metrics.mean("gpu_util")));
    let mut table = TextTable::new(&["<Node", ">GPUs", ">Utilisation", ">Peak memory", ">Power", ">Temp", ">Energy"]);
    let is_uniform = gpus.iter().all(|gpu| gpu.name == gpus[0].name);
    table.title(if is_uniform {
        title(gpus)
    } else {
        format!("{} of several models", count(gpus.len() as u64, "GPU"))
    });
    let hidden = nodes.len().saturating_sub(MAX_NODE_ROWS);
    if hidden > 0 {
        nodes.sort_by_cached_key(|node| utilisation(node).map(|mean| (mean * 1000.0) as i64));
    }
    for node in nodes.iter().take(MAX_NODE_ROWS) {
        let peak = |name| node.iter().filter_map(|gpu| gpu.metrics.max(name)).reduce(f64::max);
        let step =
            |step: usize| chart::mean(node.iter().filter_map(|gpu| Some((*gpu.charts.utilisation.get(step)?)?.into())));
        let steps: Vec<_> = (0..CHART_STEPS).map(|number| step(number).map(|mean| mean as f32)).collect();
        table.row(vec![
            node[0].host.as_deref().map(|host| shorten(host, 18)),
            Some(node.len().to_string()),
            beside(chart::draw(&steps, MERGED, 0.0..100.0), utilisation(node).map(percent), 4),
            peak("mem_used").map(bytes),
            sum_known(node.iter().map(|gpu| gpu.metrics.mean("power"))).map(watts),
            peak("temperature").map(celsius),
            sum_known(node.iter().map(|gpu| gpu.energy_j)).map(energy),
        ]);
    }
    if hidden > 0 {
        table.title(format!("  and {}, none less busy: see --json", count(hidden as u64, "more node")));
    }
    table.write(page);
}

/// Which GPUs had no process, where processes are all that is known.
pub(super) fn vacancies(page: &mut Page, summary: &Summary) {
    let mut is_vacant = vec![true; summary.gpus.len()];
    summary.processes.iter().for_each(|process| is_vacant[process.position] = false);
    let vacant: Vec<_> =
        summary.gpus.iter().zip(is_vacant).filter(|&(_, is_vacant)| is_vacant).map(|(gpu, _)| gpu.index).collect();
    let which = match vacant.len() {
        0 => return,
        many if many == summary.gpus.len() => "none with a process".to_owned(),
        many if summary.has_many_hosts() => format!("{many} with no process"),
        _ => format!("no process on {}", ranges(vacant)),
    };
    page.row("GPUs", &format!("{}, {which}", summary.gpus.len()));
}

/// Each GPU at one instant.
pub(super) fn snapshot(page: &mut Page, summary: &Summary) {
    let mut table = TextTable::new(&["<Node", ">GPU", "<Name", ">Util", ">Memory", ">Power", ">Temp"]);
    let has_many_hosts = summary.has_many_hosts();
    for gpu in summary.gpus.iter().flat_map(|gpu| std::iter::once(gpu).chain(&gpu.partitions)) {
        let value = |name, spell: fn(f64) -> String| gpu.metrics.max(name).map(spell);
        let limit = value("power_limit", watts).map(|limit| format!(" of {limit}")).unwrap_or_default();
        let cells = vec![
            gpu.host.as_deref().filter(|_| has_many_hosts).map(|host| shorten(host, 12)),
            Some(gpu.index.to_string()),
            gpu.name.as_deref().map(|name| shorten(name.trim_start_matches("NVIDIA "), 26)),
            value("gpu_util", percent),
            peak_memory(gpu).map(|used| used.replace(" GiB of", " of")),
            value("power", watts).map(|power| (power + &limit).replace(" W of", " of")),
            value("temperature", celsius),
        ];
        if cells[2..].iter().any(Option::is_some) {
            table.row(cells);
        }
    }
    table.write(page);
}
