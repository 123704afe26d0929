//! Finding a GPU's handle, and asking what it is and how it is divided.

use std::ffi::CString;

use super::abi::{self, Handle, PciInfo};
use super::api::{Api, decode, get, text_or_empty};
use super::error::Error;
use crate::source::{GpuIdentity, Partition};

/// More than any GPU has, in case a count is nonsense.
const MAX_MIG_SLOTS: u32 = 64;

/// The GPU with this UUID or, where that is empty, the one at this index.
pub(super) fn find(api: &Api, index: usize, uuid: &str) -> Result<Handle, Error> {
    let by_index = || get(|gpu| api.handle_by_index(index as u32, gpu));
    if uuid.is_empty() {
        return by_index();
    }
    let text = CString::new(uuid).expect("it was read up to its first NUL");
    // SAFETY: `text` is a C string.
    match get(|gpu| unsafe { api.handle_by_uuid(text.as_ptr(), gpu) }) {
        Err(error) if error.is_unsupported() => {
            let gpu = by_index()?;
            if text_or_empty(api.uuid_of(gpu)) == uuid { Ok(gpu) } else { Err(Error(abi::GPU_NOT_FOUND)) }
        }
        found => found,
    }
}

/// What a GPU is, without its partitions.
pub(super) fn describe(api: &Api, gpu: Handle) -> Result<GpuIdentity, Error> {
    let uuid = match api.uuid_of(gpu) {
        Err(error) if !error.is_permanent() => return Err(error),
        uuid => text_or_empty(uuid),
    };
    let mut pci = PciInfo::ZERO;
    Ok(GpuIdentity {
        uuid,
        name: text_or_empty(api.name_of(gpu)),
        bus_id: api.pci_info(gpu, &mut pci).map(|()| decode(&pci.bus_id)).unwrap_or_default(),
        minor: get(|minor| api.minor_number(gpu, minor)).ok(),
        ..GpuIdentity::default()
    })
}

/// The MIG instances that we may see; `None` if MIG is off.
pub(super) fn instances(api: &Api, gpu: Handle) -> Option<Vec<(Handle, Partition)>> {
    get(|current| api.mig_mode(gpu, current, &mut 0)).ok().filter(|&mode| mode == abi::MIG_ENABLED)?;
    let slots = get(|count| api.mig_slots(gpu, count)).unwrap_or(0).min(MAX_MIG_SLOTS);
    // An empty slot may lie before a full one.
    let handles = (0..slots).filter_map(|slot| get(|instance| api.mig_handle(gpu, slot, instance)).ok());
    let describe = |handle| Partition {
        uuid: text_or_empty(api.uuid_of(handle)),
        name: text_or_empty(api.name_of(handle)),
        instance: get(|id| api.instance_id(handle, id)).ok(),
    };
    Some(handles.map(|handle| (handle, describe(handle))).collect())
}
