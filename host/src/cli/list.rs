//! `gpulse list`.

use std::fmt::Write as _;
use std::io::Write as _;

use gpulse_core::{Absence, Metric};
use gpulse_report::printable;
use serde_json::{Value, json};

use super::sampling::SamplingArgs;
use crate::isolation::Purpose;
use crate::session::EventLoop;
use crate::sys::Signals;
use crate::{GpuInfo, Gpus, Inventory, WorkerCommand};

const LINE_WIDTH: usize = 100;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
}

pub(super) fn run(args: Args, worker: &WorkerCommand) -> anyhow::Result<()> {
    let mut config = args.sampling.config(Gpus::All);
    config.metrics.clear();
    let mut event_loop = EventLoop::new(&Signals::stopping())?;
    event_loop.start_sampling(config, worker, Purpose::Service);
    let inventory = event_loop.inventory()?;
    let text = if args.json { format!("{:#}\n", to_json(&inventory)) } else { to_text(&inventory) };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

/// Why a metric is missing, and what to do about it.
fn explain(reason: Absence, inventory: &Inventory) -> &'static str {
    match reason {
        _ if inventory.is_replay => "the replayed file does not have it",
        Absence::Unsupported if inventory.source.contains("smi") => {
            "nvidia-smi does not give it here; --source nvml may"
        }
        Absence::Unsupported => "this GPU or its driver does not report it; it is left out, and never shown as 0",
        Absence::NoPermission => "this user may not read it; try as root, or outside the container",
        Absence::Lost => "the GPU cannot be reached; look for Xid errors in dmesg, and reset it",
        Absence::TimedOut => "the driver does not answer for this GPU; look for Xid errors in dmesg, and reset it",
        Absence::Unattributable => "the driver's pids are not this container's; run with the host's pid namespace",
        Absence::Asleep => "the GPU is suspended; it is read once something wakes it",
        Absence::Partitioned => "not reported here while MIG is on; look at the whole GPU or at its instances",
        _ => "the driver gave no value and no reason; try again",
    }
}

fn present(gpu: &GpuInfo) -> Vec<&'static str> {
    Metric::table().filter(|&(metric, _)| gpu.support(metric).is_ok()).map(|(_, info)| info.name).collect()
}

fn missing(gpu: &GpuInfo) -> impl Iterator<Item = (&'static str, Absence)> {
    Metric::table().filter_map(|(metric, info)| Some((info.name, gpu.support(metric).err()?)))
}

fn status(gpu: &GpuInfo) -> &'static str {
    match gpu.support(Metric::POWER) {
        Err(Absence::Lost) => "lost",
        Err(Absence::TimedOut) => "hung",
        _ => "ok",
    }
}

fn to_json(inventory: &Inventory) -> Value {
    let known = |text: &str| if text.is_empty() { Value::Null } else { text.into() };
    let gpu = |gpu: &GpuInfo| {
        let why = |(metric, reason): (_, Absence)| json!({"metric": metric, "reason": reason.name(), "advice": explain(reason, inventory)});
        json!({
            "index": gpu.index, "name": known(&gpu.name), "uuid": known(&gpu.uuid), "bus_id": known(&gpu.bus_id),
            "parent": gpu.parent, "status": status(gpu), "metrics": present(gpu), "missing": missing(gpu).map(why).collect::<Value>(),
        })
    };
    json!({
        "schema": 1, "source": inventory.source, "driver": known(&inventory.driver), "replay": inventory.is_replay,
        "fallback": inventory.fallback.as_ref().map(|error| json!({"cause": error.cause(), "advice": error.remedy()})),
        "gpus": inventory.gpus.iter().map(gpu).collect::<Value>(),
    })
}

fn to_text(inventory: &Inventory) -> String {
    let replay = if inventory.is_replay { "a replay, not a live GPU; recorded from " } else { "" };
    let mut text = format!("Source: {replay}{}", printable(&inventory.source));
    if !inventory.driver.is_empty() {
        write!(text, ", driver {}", printable(&inventory.driver)).ok();
    }
    if let Some(error) = &inventory.fallback {
        write!(text, "\nNVML would be cheaper and finer, but: {error}").ok();
    }
    text.push('\n');
    inventory.gpus.iter().for_each(|gpu| describe(gpu, inventory, &mut text));
    text
}

fn describe(gpu: &GpuInfo, inventory: &Inventory, text: &mut String) {
    let part = gpu.parent.map(|parent| format!("part of GPU {parent}")).unwrap_or_default();
    let fault = Some(status(gpu)).filter(|&status| status != "ok").unwrap_or_default();
    let facts: Vec<_> =
        [&gpu.name, &gpu.uuid, &gpu.bus_id, &part, fault].into_iter().filter(|fact| !fact.is_empty()).collect();
    writeln!(text, "\nGPU {}  {}", gpu.index, printable(&facts.join("  "))).ok();

    let is_asked_for = |name: &&str| Metric::from_name(name).and_then(Metric::info).is_some_and(|info| info.on_request);
    let (on_request, usual): (Vec<_>, Vec<_>) = present(gpu).into_iter().partition(is_asked_for);
    paragraph("has", &usual, "", text);
    paragraph("on request", &on_request, "add --metrics default,gpm", text);
    let mut reasons: Vec<_> = missing(gpu).map(|(_, reason)| reason).collect();
    reasons.sort_unstable();
    reasons.dedup();
    for reason in reasons {
        let names: Vec<_> = missing(gpu).filter(|&(_, why)| why == reason).map(|(name, _)| name).collect();
        paragraph("lacks", &names, explain(reason, inventory), text);
    }
}

/// A label with names beside it, wrapped, and a note below. Nothing if there are no names.
fn paragraph(label: &str, names: &[&str], note: &str, text: &mut String) {
    const INDENT: &str = "             ";
    let mut line = format!("  {label:11}");
    for name in names {
        if line.len() + name.len() >= LINE_WIDTH {
            writeln!(text, "{}", std::mem::replace(&mut line, INDENT.to_owned())).ok();
        }
        write!(line, " {name}").ok();
    }
    if !names.is_empty() {
        writeln!(text, "{line}").ok();
        if !note.is_empty() {
            writeln!(text, "{INDENT} ({note})").ok();
        }
    }
}
