//! Opens the sources, and finds the GPUs that a sampler is to read.

use std::sync::Arc;

use gpulse_core::{Absence, MetricSet, SECOND};

use super::config::SamplerConfig;
use super::selection::{self, Candidate, MAX_GPUS};
use crate::source::{GpuIdentity, Source, Unavailable, amd, nvml, smi};
use crate::sys::{Activity, Heartbeat};
use crate::{Config, Error, ErrorKind, Gpus, Inventory, SourceKind, clock};

/// A whole GPU that is to be read.
pub(super) struct FoundGpu {
    pub(super) index: u16,
    /// Its source's index in [`Discovery::sources`].
    pub(super) source: usize,
    pub(super) slot: usize,
    pub(super) identity: Result<GpuIdentity, Absence>,
    /// Whether it is read only in case the job uses it.
    pub(super) is_spare: bool,
}

pub(super) struct Discovery {
    pub(super) sources: Vec<Box<dyn Source>>,
    pub(super) found: Vec<FoundGpu>,
    /// Without its GPUs.
    pub(super) inventory: Inventory,
}

pub(super) fn discover(sampler: &SamplerConfig, shared: Option<&Arc<Heartbeat>>) -> Result<Discovery, Error> {
    let heartbeat = shared.map(Arc::as_ref);
    let (names, mut sources, fallback) =
        Heartbeat::during(heartbeat, Activity::Opening, || open_sources(&sampler.config, shared))?;
    let slots: Vec<_> = (sources.iter().enumerate())
        .flat_map(|(index, source)| (0..source.slots()).map(move |slot| (index, slot)))
        .collect();
    if slots.len() > MAX_GPUS.into() {
        let cause = format!("there are {} GPUs, and gpulse samples up to {MAX_GPUS}", slots.len());
        return Err(Error::new(ErrorKind::InvalidRequest, cause, "sample one vendor's at a time, with --source"));
    }

    // When a GPU has dropped out of the driver's list, a position in it no longer tells which GPU that is.
    let is_renumbered = sampler.slots.is_some_and(|before| before != slots.len());
    let mut found = Vec::new();
    for (position, &(source, slot)) in (0..).zip(&slots) {
        let identity =
            if is_renumbered || (sampler.scope.contains(position) && may_want(&sampler.config.gpus, position)) {
                Heartbeat::during(heartbeat, Activity::Attaching(position), || sources[source].attach(slot))
            } else {
                Err(Absence::NotAvailable)
            };
        let same_uuid =
            |identity: &GpuIdentity| sampler.chosen.iter().find(|(_, uuid)| !uuid.is_empty() && *uuid == identity.uuid);
        let index = identity.as_ref().ok().and_then(same_uuid).map_or(position, |&(index, _)| index);
        found.push(FoundGpu { index, source, slot, identity, is_spare: false });
    }

    let wanted = choose(sampler, &found, &names)?;
    found.retain(|gpu| wanted.contains(&gpu.index));
    mark_spares(&sampler.config.gpus, &mut found);
    found.retain(|gpu| sampler.scope.contains(gpu.index));
    // A device cgroup hides the GPUs of other jobs in this way.
    found.retain(|gpu| gpu.identity != Err(Absence::NoPermission));
    if found.is_empty() && sampler.scope.is_everything() {
        let remedy = "check the permissions of /dev/nvidia*, or ask the scheduler for a GPU";
        return Err(Error::new(ErrorKind::NoGpu, "this user may not open the GPUs", remedy));
    }

    let drivers: Vec<_> = sources.iter().map(|source| source.driver()).filter(|driver| !driver.is_empty()).collect();
    let inventory = Inventory { source: names.join("+"), driver: drivers.join("+"), fallback, ..Inventory::default() };
    Ok(Discovery { sources, found, inventory })
}

/// An integrated GPU beside a discrete one is seldom the job's, and its power is mostly the CPU's.
fn mark_spares(gpus: &Gpus, found: &mut [FoundGpu]) {
    let is_integrated = |gpu: &FoundGpu| gpu.identity.as_ref().is_ok_and(|identity| identity.is_integrated);
    if matches!(gpus, Gpus::Visible(visibility) if !visibility.names_amd_cards()) && !found.iter().all(is_integrated) {
        found.iter_mut().for_each(|gpu| gpu.is_spare = is_integrated(gpu));
    }
}

/// False if the GPU is surely unwanted, so that it need not be attached, which would wake it.
fn may_want(gpus: &Gpus, index: u16) -> bool {
    let Gpus::Listed(names) = gpus else { return true };
    names.iter().any(|name| name.parse::<u16>().map_or(true, |named| selection::whole(named) == index))
}

fn choose(sampler: &SamplerConfig, found: &[FoundGpu], names: &[&str]) -> Result<Vec<u16>, Error> {
    if sampler.chosen.iter().any(|&(index, _)| sampler.scope.contains(index)) {
        return Ok(sampler.chosen.iter().map(|&(index, _)| index).collect());
    }
    let candidate = |gpu| -> Candidate<'_> {
        let FoundGpu { index, source, identity, .. }: &FoundGpu = gpu;
        Candidate { index: *index, is_amd: names[*source] == "amd", identity: identity.as_ref().ok() }
    };
    let candidates: Vec<_> = found.iter().map(candidate).collect();
    selection::select(&sampler.config.gpus, &candidates, || amd::runtime_order(&sampler.config.sysfs))
}

type Opened = (Vec<&'static str>, Vec<Box<dyn Source>>, Option<Error>);

/// The sources that have GPUs, with their names, and why NVML is not one of them if `nvidia-smi` is.
fn open_sources(config: &Config, heartbeat: Option<&Arc<Heartbeat>>) -> Result<Opened, Error> {
    let (mut names, mut sources, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    let is_auto = config.source == SourceKind::Auto;
    let mut add = |name: &'static str, opened: Result<Box<dyn Source>, Unavailable>| match opened {
        Ok(source) if source.slots() > 0 => {
            names.push(name);
            sources.push(source);
            true
        }
        opened => {
            let none = || Unavailable::new(format!("the {name} source lists no GPU"), "");
            failures.push(opened.err().unwrap_or_else(none));
            false
        }
    };
    let has_nvml = (is_auto || config.source == SourceKind::Nvml) && add("nvml", nvml::open(heartbeat.cloned()));
    let has_smi = ((is_auto && !has_nvml) || config.source == SourceKind::Smi) && add("smi", open_smi(config));
    if is_auto || config.source == SourceKind::Amd {
        add("amd", amd::open(&config.sysfs, heartbeat.cloned()));
    }

    let remedy = failures.first().map_or("", |failure| &failure.remedy);
    if sources.is_empty() {
        let causes: Vec<_> = failures.iter().map(|failure| failure.cause.as_str()).collect();
        return Err(Error::new(ErrorKind::NoGpu, format!("no GPU found: {}", causes.join("; ")), remedy));
    }
    let fallback = failures.first().filter(|_| has_smi).map(|nvml| Error::new(ErrorKind::NoGpu, &nvml.cause, remedy));
    Ok((names, sources, fallback))
}

/// `nvidia-smi` is told its fields and its rate when it starts.
fn open_smi(config: &Config) -> Result<Box<dyn Source>, Unavailable> {
    let wanted: MetricSet = config.metrics.iter().map(|&(metric, _)| metric).collect();
    let periods = config.metrics.iter().filter_map(|&(_, period)| period).chain(config.interval).map(clock::micros);
    smi::open(if wanted.is_empty() { MetricSet::ALL } else { wanted }, periods.fold(SECOND, i64::min))
}
