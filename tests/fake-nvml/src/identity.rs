//! Starting and stopping the library, and finding its GPUs and their MIG instances.

use std::ffi::c_char;
use std::io::Write;

use crate::abi::{self, Code, Handle, PciInfo};
use crate::call::{Call, Out, exports};
use crate::machine::MAX_GPUS;
use crate::script::{Key, Scene};

const MIG_SLOTS: u32 = 7;
const BANNER: &str = "\n!!!!!!!!!!!!!!!!\nWARNING:\n\nThis is the stub of libnvidia-ml.so.\n!!!!!!!!!!!!!!!!\n";

exports! {
    fn nvmlInit_v2() |mut call| init(&mut call);
    fn nvmlShutdown() |mut call| {
        call.machine.clients -= 1;
        Ok(())
    };
    fn nvmlSystemGetDriverVersion(text: Out<c_char>, capacity: u32) |call| {
        text.set_text(capacity, call.text("driver").unwrap_or("580.178.04"))
    };
    fn nvmlDeviceGetCount_v2(count: Out<u32>) |call| count.set(gpus(&call) as u32);
    fn nvmlDeviceGetHandleByIndex_v2(index: u32, handle: Out<Handle>) |call| {
        let (index, count) = (index as usize, gpus(&call));
        let from_the_end = count.checked_sub(index + 1).ok_or(abi::INVALID_ARGUMENT)?;
        let gpu = if call.is(Key::Reversed) { from_the_end } else { index };
        handle.set(call.narrow(gpu)?.handle(None))
    };
    fn nvmlDeviceGetHandleByUUID(text: Out<c_char>, handle: Out<Handle>) |call| {
        let letters = (0..).map_while(|index| text.at(index).get().ok().filter(|&letter| letter != 0));
        let wanted: String = letters.map(|letter| char::from(letter as u8)).collect();
        let gpu = (0..gpus(&call)).find(|&gpu| uuid(gpu, None) == wanted).ok_or(abi::NOT_FOUND)?;
        handle.set(call.narrow(gpu)?.handle(None))
    };
    fn nvmlDeviceGetUUID(device: Handle, text: Out<c_char>, capacity: u32) about device |call| {
        text.set_text(capacity, &uuid(call.gpu(), call.instance))
    };
    fn nvmlDeviceGetName(device: Handle, text: Out<c_char>, capacity: u32) about device |call| {
        let name = call.text("name").unwrap_or("NVIDIA_H100_80GB_HBM3").replace('_', " ");
        text.set_text(capacity, &(name + call.instance.map_or("", |_| " MIG 1g.10gb")))
    };
    fn nvmlDeviceGetMinorNumber(device: Handle, minor: Out<u32>) about device |call| {
        minor.set(call.whole()?.gpu() as u32)
    };
    fn nvmlDeviceGetCudaComputeCapability(device: Handle, major: Out<i32>, minor: Out<i32>) about device |_| {
        major.set(9).and(minor.set(0))
    };
    fn nvmlDeviceGetPciInfo_v3(device: Handle, info: Out<PciInfo>) about device |call| {
        let mut pci = PciInfo { bus: 0x1A + call.whole()?.gpu() as u32, ..PciInfo::ZERO };
        Out(pci.bus_id_legacy.as_mut_ptr()).set_text(16, &format!("0000:{:02X}:00.0", pci.bus))?;
        Out(pci.bus_id.as_mut_ptr()).set_text(32, &format!("00000000:{:02X}:00.0", pci.bus))?;
        info.set(pci)
    };
    fn nvmlDeviceGetMigMode(device: Handle, current: Out<u32>, pending: Out<u32>) about device |call| {
        let mode = call.whole()?.setting(Key::Mig)?.min(1.0) as u32;
        current.set(mode).and(pending.set(mode))
    };
    fn nvmlDeviceGetMaxMigDeviceCount(device: Handle, count: Out<u32>) about device |_| count.set(MIG_SLOTS);
    fn nvmlDeviceGetMigDeviceHandleByIndex(device: Handle, slot: u32, handle: Out<Handle>) about device |call| {
        // Slots are sparse on real GPUs, so the last instance sits in the last one.
        let last = call.whole()?.count(Key::Mig).checked_sub(1).ok_or(abi::NOT_FOUND)?;
        let instance = if slot == MIG_SLOTS - 1 { Some(last) } else { Some(slot as usize).filter(|&n| n < last) };
        handle.set(call.handle(Some(instance.ok_or(abi::NOT_FOUND)?)))
    };
    fn nvmlDeviceGetGpuInstanceId(device: Handle, id: Out<u32>) about device |call| {
        id.set(instance_id(call.instance.ok_or(abi::NOT_SUPPORTED)?))
    };
}

fn init(call: &mut Call) -> Result<(), Code> {
    if call.is(Key::Stub) {
        let mut stdout = std::io::stdout();
        stdout.write_all(BANNER.as_bytes()).and_then(|()| stdout.flush()).ok();
        return Err(abi::DRIVER_NOT_LOADED);
    }
    let machine = &mut *call.machine;
    if machine.clients == 0 {
        machine.session += 1;
        machine.event_sets.iter_mut().for_each(Vec::clear);
        for (index, gpu) in machine.gpus.iter_mut().enumerate() {
            gpu.load =
                machine.script.get(Key::Reload, Scene { gpu: Some(index), ..call.scene }).unwrap_or(0.0) as usize;
        }
    }
    machine.clients += 1;
    Ok(())
}

fn gpus(call: &Call) -> usize {
    call.count(Key::Gpus).min(MAX_GPUS)
}

fn uuid(gpu: usize, instance: Option<usize>) -> String {
    let kind = if instance.is_some() { "MIG" } else { "GPU" };
    format!("{kind}-{gpu:08x}-{:04x}-4000-8000-000000000000", instance.unwrap_or(0))
}

/// The driver's number for an instance. Those of an H100's smallest ones start at 7.
pub(crate) fn instance_id(instance: usize) -> u32 {
    7 + instance as u32
}
