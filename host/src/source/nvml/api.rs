//! Every function of NVML that we bind. None of them changes anything on a GPU.
//!
//! Functions are found by name, never by the driver's version, and any may be missing.

use std::ffi::c_char;
use std::sync::Arc;

use libloading::Library;

use super::abi::{
    self, BufferedSample, Code, EventData, EventSet, FieldValue, GpmMetrics, GpmSample, GpmSupport, Handle, MemoryV1,
    MemoryV2, PciInfo, ProcessSample, ProcessV1, ProcessV2, ProcessesUtilization, Temperature, Utilization, Value,
};
use super::error::Error;
use crate::sys::Heartbeat;

/// Makes a method of [`Api`] for each line, which calls the first of its symbols that the library has.
macro_rules! functions {
    ($($($symbol:ident)|+ => $([$unsafe:tt])? $name:ident($($argument:ident: $type:ty),*);)+) => {
        /// The library's functions. The `unsafe` ones take an array, which must be as long as the call is told.
        pub(super) struct Api {
            $($name: Option<unsafe extern "C" fn($($type),*) -> Code>,)+
            /// Told of each call that returns.
            pub(super) heartbeat: Option<Arc<Heartbeat>>,
        }

        impl Api {
            /// # Safety
            ///
            /// `library` is NVML, and stays loaded for as long as the result is used.
            pub(super) unsafe fn bind(library: &Library) -> Self {
                Self {$(
                    $name: [$(concat!(stringify!($symbol), "\0")),+].into_iter().find_map(|symbol| {
                        // SAFETY: the type is the header's, which a test checks.
                        unsafe { library.get(symbol) }.ok().map(|function| *function)
                    }),
                )+ heartbeat: None }
            }

            $(pub(super) $($unsafe)? fn $name(&self, $($argument: $type),*) -> Result<(), Error> {
                let function = self.$name.ok_or(Error(abi::FUNCTION_NOT_FOUND))?;
                // SAFETY: NVML writes one value behind each reference. It checks handles, and we use none once it is
                // known to be stale.
                let code = unsafe { function($($argument),*) };
                Heartbeat::beat(self.heartbeat.as_deref());
                Error::check(code)
            })+
        }

        /// The symbols of each function, and the types of its arguments.
        #[cfg(test)]
        pub(super) const FUNCTIONS: &[(&[&str], &[&str])] =
            &[$((&[$(stringify!($symbol)),+], &[$(stringify!($type)),*]),)+];
    };
}

functions! {
    nvmlInit_v2 | nvmlInit => init();
    nvmlShutdown => shutdown();
    nvmlSystemGetDriverVersion => [unsafe] driver_version(text: *mut c_char, capacity: u32);
    nvmlDeviceGetCount_v2 | nvmlDeviceGetCount => count(count: &mut u32);
    nvmlDeviceGetHandleByIndex_v2 | nvmlDeviceGetHandleByIndex => handle_by_index(index: u32, gpu: &mut Handle);
    nvmlDeviceGetHandleByUUID => [unsafe] handle_by_uuid(uuid: *const c_char, gpu: &mut Handle);
    nvmlDeviceGetUUID => [unsafe] uuid(gpu: Handle, text: *mut c_char, capacity: u32);
    nvmlDeviceGetName => [unsafe] name(gpu: Handle, text: *mut c_char, capacity: u32);
    nvmlDeviceGetMinorNumber => minor_number(gpu: Handle, minor: &mut u32);
    nvmlDeviceGetCudaComputeCapability => compute_capability(gpu: Handle, major: &mut i32, minor: &mut i32);
    nvmlDeviceGetPciInfo_v3 => pci_info(gpu: Handle, info: &mut PciInfo);

    nvmlDeviceGetMigMode => mig_mode(gpu: Handle, current: &mut u32, pending: &mut u32);
    nvmlDeviceGetMaxMigDeviceCount => mig_slots(gpu: Handle, count: &mut u32);
    nvmlDeviceGetMigDeviceHandleByIndex => mig_handle(gpu: Handle, slot: u32, instance: &mut Handle);
    nvmlDeviceGetGpuInstanceId => instance_id(instance: Handle, id: &mut u32);

    nvmlDeviceGetUtilizationRates => utilization(gpu: Handle, rates: &mut Utilization);
    nvmlDeviceGetEncoderUtilization => encoder_utilization(gpu: Handle, percent: &mut u32, period_us: &mut u32);
    nvmlDeviceGetDecoderUtilization => decoder_utilization(gpu: Handle, percent: &mut u32, period_us: &mut u32);
    nvmlDeviceGetMemoryInfo => memory_v1(gpu: Handle, memory: &mut MemoryV1);
    nvmlDeviceGetMemoryInfo_v2 => memory_v2(gpu: Handle, memory: &mut MemoryV2);
    nvmlDeviceGetPowerUsage => power(gpu: Handle, milliwatts: &mut u32);
    nvmlDeviceGetEnforcedPowerLimit => enforced_power_limit(gpu: Handle, milliwatts: &mut u32);
    nvmlDeviceGetPowerManagementLimit => managed_power_limit(gpu: Handle, milliwatts: &mut u32);
    nvmlDeviceGetTotalEnergyConsumption => energy(gpu: Handle, millijoules: &mut u64);
    nvmlDeviceGetTemperature => temperature_v1(gpu: Handle, sensor: u32, celsius: &mut u32);
    nvmlDeviceGetTemperatureV => temperature_v2(gpu: Handle, temperature: &mut Temperature);
    nvmlDeviceGetClockInfo => clock(gpu: Handle, clock: u32, megahertz: &mut u32);
    nvmlDeviceGetMaxClockInfo => max_clock(gpu: Handle, clock: u32, megahertz: &mut u32);
    nvmlDeviceGetFanSpeed => fan(gpu: Handle, percent: &mut u32);
    nvmlDeviceGetPerformanceState => pstate(gpu: Handle, state: &mut u32);
    nvmlDeviceGetCurrentClocksEventReasons => event_reasons(gpu: Handle, bits: &mut u64);
    nvmlDeviceGetCurrentClocksThrottleReasons => throttle_reasons(gpu: Handle, bits: &mut u64);
    nvmlDeviceGetTotalEccErrors => ecc_errors(gpu: Handle, kind: u32, counter: u32, count: &mut u64);
    nvmlDeviceGetFieldValues => [unsafe] field_values(gpu: Handle, count: i32, fields: *mut FieldValue);
    nvmlDeviceGetSamples => [unsafe] samples(
        gpu: Handle, kind: u32, last_seen: u64, value_type: &mut u32, count: &mut u32, samples: *mut BufferedSample
    );

    nvmlDeviceGetComputeRunningProcesses => [unsafe] compute_v1(gpu: Handle, count: &mut u32, list: *mut ProcessV1);
    nvmlDeviceGetGraphicsRunningProcesses => [unsafe] graphics_v1(gpu: Handle, count: &mut u32, list: *mut ProcessV1);
    nvmlDeviceGetMPSComputeRunningProcesses => [unsafe] mps_v1(gpu: Handle, count: &mut u32, list: *mut ProcessV1);
    // `_v3` has the fields of `_v2`, but early R535 wrote longer entries under that name. Every such driver has `_v2`.
    nvmlDeviceGetComputeRunningProcesses_v2 | nvmlDeviceGetComputeRunningProcesses_v3
        => [unsafe] compute_v2(gpu: Handle, count: &mut u32, list: *mut ProcessV2);
    nvmlDeviceGetGraphicsRunningProcesses_v2 | nvmlDeviceGetGraphicsRunningProcesses_v3
        => [unsafe] graphics_v2(gpu: Handle, count: &mut u32, list: *mut ProcessV2);
    nvmlDeviceGetMPSComputeRunningProcesses_v2 | nvmlDeviceGetMPSComputeRunningProcesses_v3
        => [unsafe] mps_v2(gpu: Handle, count: &mut u32, list: *mut ProcessV2);
    nvmlDeviceGetProcessUtilization
        => [unsafe] process_utilization_v1(gpu: Handle, samples: *mut ProcessSample, count: &mut u32, last_seen: u64);
    nvmlDeviceGetProcessesUtilizationInfo
        => [unsafe] process_utilization_v2(gpu: Handle, info: &mut ProcessesUtilization);

    nvmlEventSetCreate => create_event_set(set: &mut EventSet);
    nvmlEventSetFree => free_event_set(set: EventSet);
    nvmlDeviceGetSupportedEventTypes => supported_events(gpu: Handle, types: &mut u64);
    nvmlDeviceRegisterEvents => register_events(gpu: Handle, types: u64, set: EventSet);
    nvmlEventSetWait_v2 => wait_for_event(set: EventSet, event: &mut EventData, timeout_ms: u32);

    nvmlGpmQueryDeviceSupport => gpm_support(gpu: Handle, support: &mut GpmSupport);
    nvmlGpmSampleAlloc => allocate_gpm_sample(sample: &mut GpmSample);
    nvmlGpmSampleFree => free_gpm_sample(sample: GpmSample);
    nvmlGpmSampleGet => take_gpm_sample(gpu: Handle, sample: GpmSample);
    nvmlGpmMigSampleGet => take_gpm_sample_of_instance(gpu: Handle, instance: u32, sample: GpmSample);
    nvmlGpmMetricsGet => gpm_metrics(metrics: &mut GpmMetrics);
}

impl Api {
    /// Where `init` lies, which tells the file that it came from.
    pub(super) fn address(&self) -> Option<*const std::ffi::c_void> {
        self.init.map(|function| function as *const _)
    }

    pub(super) fn uuid_of(&self, gpu: Handle) -> Result<Text, Error> {
        // SAFETY: `Text::from_call` gives a buffer and its capacity.
        Text::from_call(|text, capacity| unsafe { self.uuid(gpu, text, capacity) })
    }

    pub(super) fn name_of(&self, gpu: Handle) -> Result<Text, Error> {
        // SAFETY: `Text::from_call` gives a buffer and its capacity.
        Text::from_call(|text, capacity| unsafe { self.name(gpu, text, capacity) })
    }

    pub(super) fn driver(&self) -> Result<Text, Error> {
        // SAFETY: `Text::from_call` gives a buffer and its capacity.
        Text::from_call(|text, capacity| unsafe { self.driver_version(text, capacity) })
    }

    /// One of the values that have an id, and no call of their own.
    pub(super) fn field(&self, gpu: Handle, field_id: u32, scope_id: u32) -> Result<i64, Error> {
        let mut field = FieldValue { field_id, scope_id, nvml_return: abi::NOT_SUPPORTED, ..FieldValue::ZERO };
        // SAFETY: there is one field.
        unsafe { self.field_values(gpu, 1, &raw mut field) }?;
        Error::check(field.nvml_return).map_err(Error::for_id_argument)?;
        integer(field.value, field.value_type)
    }
}

/// Makes a call that writes its result through a pointer.
pub(super) fn get<T: Default>(call: impl FnOnce(&mut T) -> Result<(), Error>) -> Result<T, Error> {
    let mut result = T::default();
    call(&mut result).map(|()| result)
}

/// The number in a union that was zeroed before the driver wrote to it.
pub(super) fn integer(value: Value, value_type: u32) -> Result<i64, Error> {
    // SAFETY: all its bytes are initialised, and any bits are a valid number.
    let number = unsafe {
        match value_type {
            abi::VALUE_F64 => value.f64.is_finite().then(|| value.f64.round() as i64),
            abi::VALUE_U32 => Some(value.u32.into()),
            abi::VALUE_ULONG => value.ulong.try_into().ok(),
            abi::VALUE_U64 => value.u64.try_into().ok(),
            abi::VALUE_I64 => Some(value.i64),
            abi::VALUE_I32 => Some(value.i32.into()),
            abi::VALUE_U16 => Some(value.u16.into()),
            _ => None,
        }
    };
    number.ok_or(Error::IMPLAUSIBLE)
}

/// A C string as the driver wrote it.
pub(super) struct Text([c_char; abi::TEXT_BYTES]);

impl Text {
    fn from_call(call: impl FnOnce(*mut c_char, u32) -> Result<(), Error>) -> Result<Self, Error> {
        let mut text = [0; abi::TEXT_BYTES];
        call(text.as_mut_ptr(), abi::TEXT_BYTES as u32).map(|()| Self(text))
    }
}

/// What a text call gave; empty if it failed.
pub(super) fn text_or_empty(text: Result<Text, Error>) -> String {
    text.map(|text| decode(&text.0)).unwrap_or_default()
}

/// A C string that may lack its NUL, and need not be UTF-8: WSL2's names have not always been.
pub(super) fn decode(text: &[c_char]) -> String {
    let bytes: Vec<u8> = text.iter().map(|letter| letter.to_ne_bytes()[0]).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
