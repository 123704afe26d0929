//! NVIDIA GPUs, through NVML. It only ever reads.
//!
//! | Modules | Job |
//! | --- | --- |
//! | `abi`, `api`, `error`, `library`, `scratch` | The binding, which holds nearly all the `unsafe` |
//! | this one, `identity`, `device`, `calls` | Which GPUs there are, what each has, and when one is lost |
//! | `gauges`, `history`, `gpm`, `events` | One kind of reading each |
//! | `processes`, `process_lists`, `process_util`, `lone_process` | The readings of processes |

mod abi;
mod api;
mod calls;
mod device;
mod error;
mod events;
mod gauges;
mod gpm;
mod history;
mod identity;
mod library;
mod lone_process;
mod process_lists;
mod process_util;
mod processes;
mod scratch;
#[cfg(test)]
mod tests;
mod timestamps;

use std::sync::Arc;

use gpulse_core::{Absence, Metric};

use self::device::{MigRole, NvmlDevice};
use self::error::Error;
use self::events::Events;
pub(crate) use self::gpm::METRICS as GPM_METRICS;
use self::library::Session;
use self::processes::Workspace;
use super::{GpuIdentity, Lost, Output, ReadMode, Request, Source, Unavailable};
use crate::sys::Heartbeat;

pub(crate) fn open(heartbeat: Option<Arc<Heartbeat>>) -> Result<Box<dyn Source>, Unavailable> {
    Ok(Box::new(Nvml::new(Session::find()?.with_heartbeat(heartbeat))?))
}

struct Nvml {
    session: Arc<Session>,
    driver: String,
    slots: Vec<Slot>,
    workspace: Workspace,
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
    whole: NvmlDevice,
    instances: Vec<NvmlDevice>,
    /// Whether it has been probed. A GPU may be attached only to learn that it is not one of those asked for.
    is_wanted: bool,
    events: Option<Events>,
}

impl Gpu {
    fn device(&mut self, partition: Option<usize>) -> Option<&mut NvmlDevice> {
        partition.map_or(Some(&mut self.whole), |index| self.instances.get_mut(index))
    }
}

impl Nvml {
    /// More than any machine has, in case a count is nonsense.
    const MAX_GPUS: u32 = 256;

    fn new(session: Session) -> Result<Self, Unavailable> {
        let count = match api::get(|count| session.count(count)) {
            Ok(0) => Err(Error(abi::GPU_NOT_FOUND)),
            count => count,
        };
        Ok(Self {
            slots: (0..count.map_err(library::not_started)?.min(Self::MAX_GPUS)).map(|_| Slot::default()).collect(),
            driver: api::text_or_empty(session.driver()),
            session: Arc::new(session),
            workspace: Workspace::new(),
        })
    }

    fn connect(&mut self, index: usize) -> Result<GpuIdentity, Error> {
        let Slot { uuid, has_been_lost, .. } = &self.slots[index];
        let handle = identity::find(&self.session, index, uuid)?;
        let mut identity = identity::describe(&self.session, handle)?;
        // When a GPU is missing, the ones after it move up, and this index may now be another slot's GPU.
        if uuid.is_empty() && !identity.uuid.is_empty() && self.slots.iter().any(|slot| slot.uuid == identity.uuid) {
            return Err(Error(abi::GPU_NOT_FOUND));
        }
        let found = identity::instances(&self.session, handle);
        let mut whole = NvmlDevice::new(handle, if found.is_some() { MigRole::Parent } else { MigRole::Plain });
        if *has_been_lost {
            whole.check_alive(&self.session).map_err(|Lost| Error(abi::GPU_IS_LOST))?;
        }
        let mut instances = Vec::new();
        for (instance, partition) in found.into_iter().flatten() {
            instances.push(NvmlDevice::new(instance, MigRole::Instance { parent: handle, id: partition.instance }));
            identity.partitions.push(partition);
        }
        let slot = &mut self.slots[index];
        slot.uuid.clone_from(&identity.uuid);
        slot.gpu = Some(Gpu { whole, instances, is_wanted: false, events: None });
        Ok(identity)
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

    fn attach(&mut self, slot: usize) -> Result<GpuIdentity, Absence> {
        self.slots.get_mut(slot).ok_or(Absence::Lost)?.gpu = None;
        let connected = match self.connect(slot) {
            Err(_) if self.may_restart_for(slot) => self.restart().and_then(|()| self.connect(slot)),
            connected => connected,
        };
        connected
            .map_err(|error| if error.absence() == Absence::NoPermission { error.absence() } else { Absence::Lost })
    }

    fn probe(&mut self, slot: usize, partition: Option<usize>, metric: Metric) -> Result<ReadMode, Absence> {
        let gpu = self.slots.get_mut(slot).and_then(|slot| slot.gpu.as_mut()).ok_or(Absence::Lost)?;
        if !std::mem::replace(&mut gpu.is_wanted, true) {
            gpu.events = Events::listen(&self.session, gpu.whole.handle);
        }
        gpu.device(partition).ok_or(Absence::Lost)?.probe(&self.session, &mut self.workspace, metric)
    }

    fn read(&mut self, request: &Request, out: &mut Output<'_>) -> Result<(), Lost> {
        let slot = self.slots.get_mut(request.slot).ok_or(Lost)?;
        let gpu = slot.gpu.as_mut().ok_or(Lost)?;
        let now = request.clock.time;
        let mut outcome =
            gpu.device(request.partition).ok_or(Lost)?.read(&self.session, &mut self.workspace, request, out);
        // The Xid that says why a GPU was lost may still be in the queue.
        if let Some(events) = gpu.events.as_mut().filter(|events| outcome.is_err() || events.is_due(now)) {
            outcome = outcome.and(events.poll(now, out));
        }
        if outcome.is_err() {
            slot.gpu = None;
            slot.has_been_lost = true;
        }
        outcome
    }
}
