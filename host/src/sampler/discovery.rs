//! Opens the sources, and finds the GPUs that a sampler is to read.

use gpulse_core::{Absence, MetricSet, SECOND, Time};
use serde::{Deserialize, Serialize};

use super::selection::{self, Candidate};
use crate::source::{Device, Source, Unavailable, amd, nvml, smi};
use crate::sys::{Activity, Heartbeat};
use crate::{Config, Error, ErrorKind, Gpus, Inventory, SourceKind, clock};

/// Partitions are numbered from here, so whole GPUs must stay below it.
pub(super) const MAX_GPUS: u16 = 100;

/// A configuration, and what a sampler that takes over from another must know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub(crate) config: Config,
    /// When sampling began, in the microseconds of a [`Time`].
    pub(crate) since_us: i64,
    pub(crate) scope: Scope,
    /// How many GPUs the drivers listed before, if they have been asked.
    pub(crate) slots: Option<usize>,
    /// The index and UUID of each GPU that was chosen before. They keep their indices, even if the driver's change.
    pub(crate) chosen: Vec<(u16, String)>,
}

impl Orders {
    pub(crate) fn new(config: Config, since: Time) -> Self {
        Self { config, since_us: since.as_us(), scope: Scope::AllBut(Vec::new()), slots: None, chosen: Vec::new() }
    }
}

/// The indices of the GPUs that a sampler may touch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Scope {
    AllBut(Vec<u16>),
    Only(u16),
}

impl Scope {
    pub(crate) fn contains(&self, index: u16) -> bool {
        match self {
            Self::AllBut(others) => !others.contains(&index),
            Self::Only(only) => *only == index,
        }
    }

    pub(crate) fn is_everything(&self) -> bool {
        matches!(self, Self::AllBut(others) if others.is_empty())
    }
}

/// A whole GPU that is to be read.
pub(super) struct Found {
    pub(super) index: u16,
    /// Its source's place in [`Discovery::sources`].
    pub(super) source: usize,
    pub(super) slot: usize,
    pub(super) device: Result<Device, Absence>,
}

pub(super) struct Discovery {
    pub(super) sources: Vec<Box<dyn Source>>,
    pub(super) found: Vec<Found>,
    /// Without its GPUs.
    pub(super) inventory: Inventory,
}

pub(super) fn discover(orders: &Orders, heartbeat: Option<&Heartbeat>) -> Result<Discovery, Error> {
    let (names, mut sources, fallback) =
        Heartbeat::during(heartbeat, Activity::Opening, || open_sources(&orders.config))?;
    let places: Vec<_> = (sources.iter().enumerate())
        .flat_map(|(place, source)| (0..source.slots()).map(move |slot| (place, slot)))
        .collect();
    if places.len() > MAX_GPUS.into() {
        let cause = format!("there are {} GPUs, and gpulse samples up to {MAX_GPUS}", places.len());
        return Err(Error::new(ErrorKind::InvalidRequest, cause, "sample one vendor's at a time, with --source"));
    }

    // When a GPU has dropped out of the driver's list, a place in it no longer tells which GPU that is.
    let is_renumbered = orders.slots.is_some_and(|before| before != places.len());
    let mut found = Vec::new();
    for (position, &(source, slot)) in (0..).zip(&places) {
        let device = if is_renumbered || (orders.scope.contains(position) && may_want(&orders.config.gpus, position)) {
            Heartbeat::during(heartbeat, Activity::Attaching(position), || sources[source].attach(slot))
        } else {
            Err(Absence::NotAvailable)
        };
        let same_uuid =
            |device: &Device| orders.chosen.iter().find(|(_, uuid)| !uuid.is_empty() && *uuid == device.uuid);
        let index = device.as_ref().ok().and_then(same_uuid).map_or(position, |&(index, _)| index);
        found.push(Found { index, source, slot, device });
    }

    let wanted = choose(orders, &found, &names)?;
    found.retain(|gpu| wanted.contains(&gpu.index) && orders.scope.contains(gpu.index));
    // A device cgroup hides the GPUs of other jobs in this way.
    found.retain(|gpu| gpu.device != Err(Absence::NoPermission));
    if found.is_empty() && orders.scope.is_everything() {
        let remedy = "check the permissions of /dev/nvidia*, or ask the scheduler for a GPU";
        return Err(Error::new(ErrorKind::NoGpu, "this user may not open the GPUs", remedy));
    }

    let drivers: Vec<_> = sources.iter().map(|source| source.driver()).filter(|driver| !driver.is_empty()).collect();
    let inventory = Inventory { source: names.join("+"), driver: drivers.join("+"), fallback, ..Inventory::default() };
    Ok(Discovery { sources, found, inventory })
}

/// False if the GPU is surely unwanted, so that it need not be attached, which would wake it.
fn may_want(gpus: &Gpus, index: u16) -> bool {
    let Gpus::Listed(names) = gpus else { return true };
    names.iter().any(|name| name.parse::<u16>().map_or(true, |named| selection::whole(named) == index))
}

fn choose(orders: &Orders, found: &[Found], names: &[&str]) -> Result<Vec<u16>, Error> {
    if orders.chosen.iter().any(|&(index, _)| orders.scope.contains(index)) {
        return Ok(orders.chosen.iter().map(|&(index, _)| index).collect());
    }
    let candidate = |gpu| -> Candidate<'_> {
        let Found { index, source, device, .. }: &Found = gpu;
        Candidate { index: *index, is_amd: names[*source] == "amd", device: device.as_ref().ok() }
    };
    let candidates: Vec<_> = found.iter().map(candidate).collect();
    selection::select(&orders.config.gpus, &candidates, || amd::runtime_order(&orders.config.sysfs))
}

type Opened = (Vec<&'static str>, Vec<Box<dyn Source>>, Option<Error>);

/// The sources that have GPUs, with their names, and why NVML is not one of them if `nvidia-smi` is.
fn open_sources(config: &Config) -> Result<Opened, Error> {
    let (mut names, mut sources, mut failures) = (Vec::new(), Vec::new(), Vec::new());
    let is_auto = config.source == SourceKind::Auto;
    let mut admit = |name: &'static str, opened: Result<Box<dyn Source>, Unavailable>| match opened {
        Ok(source) if source.slots() > 0 => {
            names.push(name);
            sources.push(source);
            true
        }
        opened => {
            let none = || Unavailable { cause: format!("the {name} source lists no GPU"), remedy: String::new() };
            failures.push(opened.err().unwrap_or_else(none));
            false
        }
    };
    let has_nvml = (is_auto || config.source == SourceKind::Nvml) && admit("nvml", nvml::open());
    let has_smi = ((is_auto && !has_nvml) || config.source == SourceKind::Smi) && admit("smi", open_smi(config));
    if is_auto || config.source == SourceKind::Amd {
        admit("amd", amd::open(&config.sysfs));
    }

    let remedy = failures.first().map_or("", |failure| &failure.remedy);
    if sources.is_empty() {
        let causes: Vec<_> = failures.iter().map(|failure| failure.cause.as_str()).collect();
        return Err(Error::new(ErrorKind::NoGpu, format!("no GPU found: {}", causes.join("; ")), remedy));
    }
    let fallback = failures.first().filter(|_| has_smi).map(|nvml| Error::new(ErrorKind::NoGpu, &nvml.cause, remedy));
    Ok((names, sources, fallback))
}

/// `nvidia-smi` is told its fields and its rate once, when it starts.
fn open_smi(config: &Config) -> Result<Box<dyn Source>, Unavailable> {
    let wanted: MetricSet = config.metrics.iter().map(|&(metric, _)| metric).collect();
    let periods = config.metrics.iter().filter_map(|&(_, period)| period).chain(config.interval).map(clock::micros);
    smi::open(if wanted.is_empty() { MetricSet::ALL } else { wanted }, periods.fold(SECOND, i64::min))
}
