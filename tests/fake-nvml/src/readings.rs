//! The calls that give a GPU's present state.

use crate::abi::{self, Code, FieldValue, Handle, MemoryV1, MemoryV2, Temperature, Utilization};
use crate::buffers::power_mw;
use crate::call::{Call, Out, exports};
use crate::conventions::{UTIL_STEP_US, check_version, last_step_us, narrow_value};
use crate::processes;
use crate::script::Key;

/// How often an H100 refreshes what it gives for power and energy.
const POWER_STEP_US: i64 = 100_000;
const RESERVED_BYTES: u64 = 480 << 20;
const INSTANCE_BYTES: u64 = 9984 << 20;

exports! {
    fn nvmlDeviceGetUtilizationRates(device: Handle, rates: Out<Utilization>) about device |call| {
        let percent = |key| call.undivided()?.setting_at(key, last_step_us(&call, UTIL_STEP_US));
        rates.set(Utilization { gpu: percent(Key::Util)? as u32, memory: percent(Key::MemUtil)? as u32 })
    };
    fn nvmlDeviceGetEncoderUtilization(device: Handle, percent: Out<u32>, period_us: Out<u32>) about device |call| {
        percent.set(call.undivided()?.setting(Key::EncUtil)? as u32).and(period_us.set(UTIL_STEP_US as u32))
    };
    fn nvmlDeviceGetDecoderUtilization(device: Handle, percent: Out<u32>, period_us: Out<u32>) about device |call| {
        percent.set(call.undivided()?.setting(Key::DecUtil)? as u32).and(period_us.set(UTIL_STEP_US as u32))
    };
    fn nvmlDeviceGetMemoryInfo(device: Handle, info: Out<MemoryV1>) about device |call| {
        let MemoryV2 { total, free, used, reserved, .. } = memory(&call)?;
        info.set(MemoryV1 { total, free, used: used + reserved })
    };
    fn nvmlDeviceGetMemoryInfo_v2(device: Handle, info: Out<MemoryV2>) about device |call| {
        check_version(info.get()?.version, abi::MEMORY_VERSION)?;
        info.set(memory(&call)?)
    };
    fn nvmlDeviceGetPowerUsage(device: Handle, milliwatts: Out<u32>) about device |call| {
        let steps = (0..10).map(|age| power_mw(&call, last_step_us(&call, POWER_STEP_US) - age * POWER_STEP_US));
        milliwatts.set(steps.sum::<Result<u32, Code>>()? / 10)
    };
    fn nvmlDeviceGetTotalEnergyConsumption(device: Handle, millijoules: Out<u64>) about device |mut call| {
        let (gpu, time_us) = (call.whole()?.gpu(), last_step_us(&call, POWER_STEP_US));
        millijoules.set((call.machine.energy_j(gpu, time_us).ok_or(abi::NOT_SUPPORTED)? * 1e3).round() as u64)
    };
    fn nvmlDeviceGetEnforcedPowerLimit(device: Handle, milliwatts: Out<u32>) about device |call| {
        milliwatts.set((call.whole()?.setting(Key::PowerLimit)? * 1e3) as u32)
    };
    fn nvmlDeviceGetPowerManagementLimit(device: Handle, milliwatts: Out<u32>) about device |call| {
        milliwatts.set((call.whole()?.setting(Key::PowerLimit)? * 1e3) as u32)
    };
    fn nvmlDeviceGetTemperature(device: Handle, _sensor: u32, celsius: Out<u32>) about device |call| {
        celsius.set(call.whole()?.setting(Key::Temperature)? as u32)
    };
    fn nvmlDeviceGetTemperatureV(device: Handle, info: Out<Temperature>) about device |call| {
        check_version(info.get()?.version, abi::TEMPERATURE_VERSION)?;
        info.set(Temperature { temperature: call.whole()?.setting(Key::Temperature)? as i32, ..info.get()? })
    };
    fn nvmlDeviceGetClockInfo(device: Handle, clock: u32, megahertz: Out<u32>) about device |call| {
        megahertz.set(call.whole()?.setting(clock_key(clock))? as u32)
    };
    fn nvmlDeviceGetMaxClockInfo(device: Handle, clock: u32, megahertz: Out<u32>) about device |call| {
        call.whole()?.setting(clock_key(clock))?;
        megahertz.set(if clock == abi::CLOCK_MEM { 2619 } else { 1980 })
    };
    fn nvmlDeviceGetFanSpeed(device: Handle, percent: Out<u32>) about device |call| {
        percent.set(call.whole()?.setting(Key::Fan)? as u32)
    };
    fn nvmlDeviceGetPerformanceState(device: Handle, state: Out<u32>) about device |call| {
        state.set(call.whole()?.setting(Key::Pstate)? as u32)
    };
    fn nvmlDeviceGetCurrentClocksEventReasons(device: Handle, bits: Out<u64>) about device |call| {
        bits.set(call.whole()?.setting(Key::Throttle)? as u64)
    };
    fn nvmlDeviceGetCurrentClocksThrottleReasons(device: Handle, bits: Out<u64>) about device |call| {
        bits.set(call.whole()?.setting(Key::Throttle)? as u64)
    };
    fn nvmlDeviceGetTotalEccErrors(device: Handle, kind: u32, _counter: u32, count: Out<u64>) about device |call| {
        let key = if kind == abi::ECC_CORRECTED { Key::EccCorrected } else { Key::EccUncorrected };
        count.set(call.whole()?.setting(key)? as u64)
    };
    fn nvmlDeviceGetFieldValues(device: Handle, count: i32, fields: Out<FieldValue>) about device |call| {
        (0..count as usize).try_for_each(|index| fields.at(index).set(answer(call.whole()?, fields.at(index).get()?)))
    };
}

fn clock_key(clock: u32) -> Key {
    if clock == abi::CLOCK_MEM { Key::MemClock } else { Key::SmClock }
}

fn memory(call: &Call) -> Result<MemoryV2, Code> {
    let (total, reserved) = match call.instance {
        Some(_) => (INSTANCE_BYTES, 0),
        None if call.is(Key::Mig) && call.is(Key::Unprivileged) => return Err(abi::NO_PERMISSION),
        None => (call.setting(Key::MemTotal)? as u64, RESERVED_BYTES),
    };
    let of_processes: u64 = processes::at(call, call.scene.time_us).iter().filter_map(|process| process.bytes).sum();
    let used = call.count(Key::Mem) as u64 + of_processes;
    Ok(MemoryV2 { version: abi::MEMORY_VERSION, total, reserved, used, free: total.wrapping_sub(used + reserved) })
}

fn answer(call: &Call, field: FieldValue) -> FieldValue {
    let number = match (field.field_id, field.scope_id) {
        (abi::FIELD_MEMORY_TEMPERATURE, _) => call.setting(Key::MemTemperature).map(|celsius| celsius as u32),
        (abi::FIELD_POWER_INSTANT, abi::SCOPE_GPU) => power_mw(call, last_step_us(call, POWER_STEP_US)),
        (abi::FIELD_POWER_INSTANT, abi::SCOPE_MODULE) => call.setting(Key::ModulePower).map(|w| (w * 1e3) as u32),
        _ => Err(abi::NOT_SUPPORTED),
    };
    FieldValue {
        timestamp: call.stamp(call.scene.time_us) as i64,
        value_type: abi::VALUE_U32,
        nvml_return: number.err().unwrap_or(abi::SUCCESS),
        value: narrow_value(number.unwrap_or(0)),
        ..field
    }
}
