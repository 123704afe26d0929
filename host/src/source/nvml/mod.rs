//! NVIDIA GPUs, through NVML. It only ever reads.
//!
//! | Modules | Job |
//! | --- | --- |
//! | `abi`, `api`, `error`, `library`, `scratch` | The binding, which holds nearly all the `unsafe` |
//! | this one, `identity`, `unit`, `link` | Which GPUs there are, what each has, and when one is lost |
//! | `gauges`, `history`, `processes`, `gpm`, `events` | One kind of reading each |

mod abi;
mod api;
mod attribution;
mod error;
mod events;
mod gauges;
mod gpm;
mod history;
mod identity;
mod library;
mod link;
mod processes;
mod roster;
mod scratch;
mod stamps;
#[cfg(test)]
mod tests;
mod unit;

use std::sync::Arc;

use gpulse_core::{Absence, Metric};

use self::error::Error;
use self::events::Events;
use self::library::Session;
use self::processes::Room;
use self::scratch::Scratch;
use self::unit::{Shape, Unit};
use super::{Device, Lost, Output, Request, Source, Supply, Unavailable};

pub(crate) fn open() -> Result<Box<dyn Source>, Unavailable> {
    Ok(Box::new(Nvml::new(Session::find()?)?))
}

struct Nvml {
    session: Arc<Session>,
    driver: String,
    slots: Vec<Slot>,
    room: Room,
}

#[derive(Default)]
struct Slot {
    /// Empty until it is known.
    uuid: String,
    has_been_lost: bool,
    gpu: Option<Gpu>,
}

/// An attached GPU.
struct Gpu {
    whole: Unit,
    instances: Vec<Unit>,
    /// Whether it has been probed. A GPU may be attached only to learn that it is not one of those asked for.
    is_wanted: bool,
    events: Option<Events>,
}

impl Gpu {
    fn unit(&mut self, partition: Option<usize>) -> Option<&mut Unit> {
        partition.map_or(Some(&mut self.whole), |place| self.instances.get_mut(place))
    }
}

impl Nvml {
    /// More than any machine has, in case a count is nonsense.
    const MOST_GPUS: u32 = 256;

    fn new(session: Session) -> Result<Self, Unavailable> {
        let count = match api::get(|count| session.count(count)) {
            Ok(0) => Err(Error(abi::GPU_NOT_FOUND)),
            count => count,
        };
        Ok(Self {
            slots: (0..count.map_err(library::not_started)?.min(Self::MOST_GPUS)).map(|_| Slot::default()).collect(),
            driver: api::text_or_empty(session.driver()),
            session: Arc::new(session),
            room: Room { scratch: Scratch::new(), tenants: roster::room_for_tenants() },
        })
    }

    fn connect(&mut self, index: usize) -> Result<Device, Error> {
        let Slot { uuid, has_been_lost, .. } = &self.slots[index];
        let handle = identity::find(&self.session, index, uuid)?;
        let mut device = identity::describe(&self.session, handle)?;
        // When a GPU is missing, the ones after it move up, and this index may now be another slot's GPU.
        if uuid.is_empty() && !device.uuid.is_empty() && self.slots.iter().any(|slot| slot.uuid == device.uuid) {
            return Err(Error(abi::GPU_NOT_FOUND));
        }
        let found = identity::instances(&self.session, handle);
        let mut whole = Unit::new(handle, if found.is_some() { Shape::Divided } else { Shape::Whole });
        if *has_been_lost {
            whole.check_pulse(&self.session).map_err(|Lost| Error(abi::GPU_IS_LOST))?;
        }
        let mut instances = Vec::new();
        for (instance, partition) in found.into_iter().flatten() {
            instances.push(Unit::new(instance, Shape::Instance { parent: handle, id: partition.instance }));
            device.partitions.push(partition);
        }
        let slot = &mut self.slots[index];
        slot.uuid.clone_from(&device.uuid);
        slot.gpu = Some(Gpu { whole, instances, is_wanted: false, events: None });
        Ok(device)
    }

    /// A reloaded driver needs a new init. That fails while any GPU is bad, so it is never risked beside a good one.
    fn may_restart_for(&self, index: usize) -> bool {
        let is_sampled = |slot: &Slot| slot.gpu.as_ref().is_some_and(|gpu| gpu.is_wanted);
        self.slots[index].has_been_lost && !self.slots.iter().any(is_sampled)
    }

    fn restart(&mut self) -> Result<(), Error> {
        self.slots.iter_mut().for_each(|slot| slot.gpu = None);
        self.session.restart()?;
        self.driver = api::text_or_empty(self.session.driver());
        Ok(())
    }
}

impl Source for Nvml {
    fn driver(&self) -> &str {
        &self.driver
    }

    fn slots(&self) -> usize {
        self.slots.len()
    }

    fn attach(&mut self, slot: usize) -> Result<Device, Absence> {
        self.slots.get_mut(slot).ok_or(Absence::Lost)?.gpu = None;
        let connected = match self.connect(slot) {
            Err(_) if self.may_restart_for(slot) => self.restart().and_then(|()| self.connect(slot)),
            connected => connected,
        };
        connected
            .map_err(|error| if error.absence() == Absence::NoPermission { error.absence() } else { Absence::Lost })
    }

    fn probe(&mut self, slot: usize, partition: Option<usize>, metric: Metric) -> Result<Supply, Absence> {
        let gpu = self.slots.get_mut(slot).and_then(|slot| slot.gpu.as_mut()).ok_or(Absence::Lost)?;
        if !std::mem::replace(&mut gpu.is_wanted, true) {
            gpu.events = Events::listen(&self.session, gpu.whole.handle);
        }
        gpu.unit(partition).ok_or(Absence::Lost)?.probe(&self.session, &mut self.room, metric)
    }

    fn read(&mut self, request: &Request, out: &mut Output<'_>) -> Result<(), Lost> {
        let slot = self.slots.get_mut(request.slot).ok_or(Lost)?;
        let gpu = slot.gpu.as_mut().ok_or(Lost)?;
        let now = request.clock.time;
        let mut outcome = gpu.unit(request.partition).ok_or(Lost)?.read(&self.session, &mut self.room, request, out);
        // The Xid that says why a GPU was lost is worth a last look.
        if let Some(events) = gpu.events.as_mut().filter(|events| outcome.is_err() || events.is_due(now)) {
            outcome = outcome.and(events.look(now, out));
        }
        if outcome.is_err() {
            (slot.gpu, slot.has_been_lost) = (None, true);
        }
        outcome
    }
}
