//! Xid errors and changes of MIG, as events.

use crate::abi::{self, EventData, EventSet, Handle};
use crate::call::{Call, Out, exports};
use crate::script::{Key, Scene};

const SUPPORTED: u64 = abi::EVENT_XID | abi::EVENT_MIG_CHANGE;

exports! {
    fn nvmlEventSetCreate(set: Out<EventSet>) |mut call| {
        call.machine.event_sets.push(Vec::new());
        set.set(EventSet(call.machine.event_sets.len()))
    };
    fn nvmlEventSetFree(set: EventSet) |mut call| listeners(&mut call, set).map(Vec::clear);
    fn nvmlDeviceGetSupportedEventTypes(device: Handle, types: Out<u64>) about device |_| types.set(SUPPORTED);
    fn nvmlDeviceRegisterEvents(device: Handle, types: u64, set: EventSet) about device |mut call| {
        if types & !SUPPORTED != 0 {
            return Err(abi::NOT_SUPPORTED);
        }
        let gpu = call.whole()?.gpu();
        // A listener hears nothing of what went before.
        while next_event(&mut call, gpu).is_some() {}
        listeners(&mut call, set).map(|gpus| gpus.push(gpu))
    };
    fn nvmlEventSetWait_v2(set: EventSet, data: Out<EventData>, _timeout_ms: u32) |mut call| {
        let gpus = listeners(&mut call, set)?.clone();
        data.set(gpus.into_iter().find_map(|gpu| next_event(&mut call, gpu)).ok_or(abi::TIMEOUT)?)
    };
}

fn listeners(call: &mut Call, set: EventSet) -> Result<&mut Vec<usize>, abi::Code> {
    call.machine.event_sets.get_mut(set.0.wrapping_sub(1)).ok_or(abi::INVALID_ARGUMENT)
}

fn next_event(call: &mut Call, gpu: usize) -> Option<EventData> {
    call.scene = Scene { gpu: Some(gpu), ..call.scene };
    let (device, instances) = (call.handle(None), call.count(Key::Mig));
    let event = |event_type, event_data| EventData { device, event_type, event_data, ..EventData::ZERO };
    let machine = &mut *call.machine;
    let state = &mut machine.gpus[gpu];
    if std::mem::replace(&mut state.instances, instances) != instances {
        return Some(event(abi::EVENT_MIG_CHANGE, 0));
    }
    let xids = machine.script.rules.iter().enumerate().filter(|(_, rule)| rule.holds(call.scene));
    let mut fresh = xids.filter(|(index, _)| !state.raised.contains(index));
    let (index, xid) = fresh.find_map(|(index, rule)| Some((index, rule.number(Key::Xid)?)))?;
    state.raised.push(index);
    Some(event(abi::EVENT_XID, xid as u64))
}
