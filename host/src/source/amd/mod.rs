//! AMD GPUs, through the files of the amdgpu driver, with no ROCm.
//!
//! Slots are in order of PCI address. Files are opened at attach and reread from then on. While a card is suspended,
//! no file that would wake it is read.

mod attribute;
mod card;
mod discovery;
mod ecc;
mod metrics_table;
mod processes;
mod sensors;
#[cfg(test)]
mod tests;
mod topology;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpulse_core::{Absence, Metric, MetricSet};

use self::card::Card;
use self::discovery::CardInfo;
use self::processes::Processes;
use super::{GpuIdentity, Lost, Output, ReadMode, Request, Source, Unavailable};
use crate::sys::Heartbeat;

/// Finds the cards under `sysfs`, which stands for `/sys`.
pub(crate) fn open(sysfs: &Path, heartbeat: Option<Arc<Heartbeat>>) -> Result<Box<dyn Source>, Unavailable> {
    Ok(Box::new(Amd { heartbeat, ..Amd::open(sysfs, Path::new("/proc"))? }))
}

/// The PCI address of each device that ROCm sees, in the order by which `ROCR_VISIBLE_DEVICES` numbers them.
///
/// A partitioned card comes once for each partition. Where the driver gives no order, it is that of the slots.
pub(crate) fn runtime_order(sysfs: &Path) -> Vec<String> {
    let cards = discovery::cards(sysfs).unwrap_or_default();
    let nodes = topology::nodes(sysfs, &cards);
    if nodes.is_empty() {
        return cards.into_iter().map(|card| card.bus_id).collect();
    }
    nodes.into_iter().map(|node| node.bus_id).collect()
}

struct Amd {
    sysfs: PathBuf,
    driver: String,
    slots: Vec<Slot>,
    processes: Processes,
    heartbeat: Option<Arc<Heartbeat>>,
}

struct Slot {
    identity: CardInfo,
    card: Option<Card>,
}

impl Amd {
    fn open(sysfs: &Path, procfs: &Path) -> Result<Self, Unavailable> {
        let folder = sysfs.join(discovery::DRM_CLASS);
        let remedy =
            "on a machine with an AMD GPU, load the amdgpu driver; --sysfs takes a folder that stands for /sys";
        let unavailable = |cause| Unavailable::new(cause, remedy);
        let cards = discovery::cards(sysfs)
            .map_err(|error| unavailable(format!("cannot list {}: {error}", folder.display())))?;
        if cards.is_empty() {
            return Err(unavailable(format!("no card in {} uses the amdgpu driver", folder.display())));
        }
        Ok(Self {
            sysfs: sysfs.to_owned(),
            // Only the packaged driver has a version. The one in the kernel's tree has none of its own.
            driver: attribute::text(&sysfs.join("module/amdgpu/version")).unwrap_or_default(),
            slots: cards.into_iter().map(|identity| Slot { identity, card: None }).collect(),
            processes: Processes::new(sysfs, procfs),
            heartbeat: None,
        })
    }
}

impl Source for Amd {
    fn driver(&self) -> &str {
        &self.driver
    }

    fn slots(&self) -> usize {
        self.slots.len()
    }

    fn attach(&mut self, slot: usize) -> Result<GpuIdentity, Absence> {
        let Slot { identity, card } = self.slots.get_mut(slot).ok_or(Absence::Lost)?;
        *card = None;
        let cards = discovery::cards(&self.sysfs).map_err(|_| Absence::Lost)?;
        *identity = identity.find_among(&cards).ok_or(Absence::Lost)?;
        let is_integrated = card.insert(Card::open(identity)?).is_integrated();
        let nodes = topology::nodes(&self.sysfs, &cards).into_iter().filter(|node| node.bus_id == identity.bus_id);
        self.processes.attach(slot, &identity.bus_id, nodes.collect());
        Ok(GpuIdentity {
            uuid: identity.uuid.clone(),
            name: identity.name.clone(),
            bus_id: identity.bus_id.clone(),
            minor: Some(identity.minor),
            is_integrated,
            ..GpuIdentity::default()
        })
    }

    fn probe(&mut self, slot: usize, _partition: Option<usize>, metric: Metric) -> Result<ReadMode, Absence> {
        let card = self.slots.get_mut(slot).and_then(|slot| slot.card.as_mut()).ok_or(Absence::Lost)?;
        if !Processes::METRICS.contains(metric) {
            card.probe(metric)?;
        }
        Ok(ReadMode::Polled)
    }

    fn read(&mut self, request: &Request, out: &mut Output<'_>) -> Result<(), Lost> {
        let card = self.slots.get_mut(request.slot).and_then(|slot| slot.card.as_mut());
        let card = card.filter(|card| card.is_present()).ok_or(Lost)?;
        let awake = card.check_awake();
        card.read(request.polled - MetricSet::PROCESS, awake, self.heartbeat.as_deref(), out);
        if request.polled.intersects(Processes::METRICS) {
            self.processes.read(request, awake, out);
        }
        Ok(())
    }
}
