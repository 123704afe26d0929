//! The constants and structs of `nvml.h` that we use.
//!
//! Each is declared with its name in the header, so that a test can have a C compiler compare the two.

use std::ffi::{c_char, c_ulong};

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr => $c_name:ident;)+) => {
        $($(#[$doc])* pub(crate) const $name: $type = $value;)+

        /// Each constant's name in the header, and our value for it.
        #[cfg(test)]
        pub(crate) const CONSTANTS: &[(&str, u64)] = &[$((stringify!($c_name), $name as u64),)+];
    };
}

macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident => $c_name:ident { $($field:ident: $type:ty,)+ })+) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy)]
            #[repr(C)]
            pub(crate) struct $name {
                $(pub(crate) $field: $type,)+
            }

            #[allow(dead_code, reason = "the entries of arrays are zeroed in bulk")]
            impl $name {
                // SAFETY: every field is a number, a raw pointer, or an array or union of those.
                pub(crate) const ZERO: Self = unsafe { std::mem::zeroed() };
            }
        )+

        #[cfg(test)]
        pub(crate) const LAYOUTS: &[Layout] = &[$(Layout {
            name: stringify!($name),
            c_name: stringify!($c_name),
            size: size_of_val(&$name::ZERO),
            fields: &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>()),)+],
        },)+];
    };
}

/// How Rust laid a struct out.
#[cfg(test)]
pub(crate) struct Layout {
    pub(crate) name: &'static str,
    pub(crate) c_name: &'static str,
    pub(crate) size: usize,
    /// Name, offset and size.
    pub(crate) fields: &'static [(&'static str, usize, usize)],
}

/// What a call returns. Not an enum, since drivers keep adding values.
pub(crate) type Code = u32;

/// A GPU or a MIG instance. Like the other handles it is a pointer in C, which only the library follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Handle(pub(crate) usize);

/// A queue of events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct EventSet(pub(crate) usize);

/// A snapshot of a GPU's performance counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct GpmSample(pub(crate) usize);

/// A number whose type is told beside it, by one of the `VALUE_` constants.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) union Value {
    pub(crate) f64: f64,
    pub(crate) u32: u32,
    pub(crate) ulong: c_ulong,
    pub(crate) u64: u64,
    pub(crate) i64: i64,
    pub(crate) i32: i32,
    pub(crate) u16: u16,
}

/// The first field of a versioned struct.
const fn version_of<T>(version: u32) -> u32 {
    size_of::<T>() as u32 | version << 24
}

constants! {
    SUCCESS: Code = 0 => NVML_SUCCESS;
    UNINITIALIZED: Code = 1 => NVML_ERROR_UNINITIALIZED;
    INVALID_ARGUMENT: Code = 2 => NVML_ERROR_INVALID_ARGUMENT;
    NOT_SUPPORTED: Code = 3 => NVML_ERROR_NOT_SUPPORTED;
    NO_PERMISSION: Code = 4 => NVML_ERROR_NO_PERMISSION;
    NOT_FOUND: Code = 6 => NVML_ERROR_NOT_FOUND;
    INSUFFICIENT_SIZE: Code = 7 => NVML_ERROR_INSUFFICIENT_SIZE;
    INSUFFICIENT_POWER: Code = 8 => NVML_ERROR_INSUFFICIENT_POWER;
    DRIVER_NOT_LOADED: Code = 9 => NVML_ERROR_DRIVER_NOT_LOADED;
    TIMEOUT: Code = 10 => NVML_ERROR_TIMEOUT;
    IRQ_ISSUE: Code = 11 => NVML_ERROR_IRQ_ISSUE;
    LIBRARY_NOT_FOUND: Code = 12 => NVML_ERROR_LIBRARY_NOT_FOUND;
    FUNCTION_NOT_FOUND: Code = 13 => NVML_ERROR_FUNCTION_NOT_FOUND;
    GPU_IS_LOST: Code = 15 => NVML_ERROR_GPU_IS_LOST;
    RESET_REQUIRED: Code = 16 => NVML_ERROR_RESET_REQUIRED;
    OPERATING_SYSTEM: Code = 17 => NVML_ERROR_OPERATING_SYSTEM;
    LIB_RM_VERSION_MISMATCH: Code = 18 => NVML_ERROR_LIB_RM_VERSION_MISMATCH;
    NO_DATA: Code = 21 => NVML_ERROR_NO_DATA;
    VGPU_ECC_NOT_SUPPORTED: Code = 22 => NVML_ERROR_VGPU_ECC_NOT_SUPPORTED;
    ARGUMENT_VERSION_MISMATCH: Code = 25 => NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    DEPRECATED: Code = 26 => NVML_ERROR_DEPRECATED;
    GPU_NOT_FOUND: Code = 28 => NVML_ERROR_GPU_NOT_FOUND;
    UNKNOWN: Code = 999 => NVML_ERROR_UNKNOWN;

    VALUE_F64: u32 = 0 => NVML_VALUE_TYPE_DOUBLE;
    VALUE_U32: u32 = 1 => NVML_VALUE_TYPE_UNSIGNED_INT;
    VALUE_ULONG: u32 = 2 => NVML_VALUE_TYPE_UNSIGNED_LONG;
    VALUE_U64: u32 = 3 => NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    VALUE_I64: u32 = 4 => NVML_VALUE_TYPE_SIGNED_LONG_LONG;
    VALUE_I32: u32 = 5 => NVML_VALUE_TYPE_SIGNED_INT;
    VALUE_U16: u32 = 6 => NVML_VALUE_TYPE_UNSIGNED_SHORT;

    /// Room for a name, a UUID or a version.
    TEXT_BYTES: usize = 96 => NVML_DEVICE_UUID_V2_BUFFER_SIZE;
    MEMORY_VERSION: u32 = version_of::<MemoryV2>(2) => nvmlMemory_v2;
    TEMPERATURE_VERSION: u32 = version_of::<Temperature>(1) => nvmlTemperature_v1;
    PROCESSES_UTILIZATION_VERSION: u32 = version_of::<ProcessesUtilization>(1) => nvmlProcessesUtilizationInfo_v1;

    SAMPLES_POWER: u32 = 0 => NVML_TOTAL_POWER_SAMPLES;
    SAMPLES_GPU_UTIL: u32 = 1 => NVML_GPU_UTILIZATION_SAMPLES;
    SAMPLES_MEM_UTIL: u32 = 2 => NVML_MEMORY_UTILIZATION_SAMPLES;
    CLOCK_GRAPHICS: u32 = 0 => NVML_CLOCK_GRAPHICS;
    CLOCK_SM: u32 = 1 => NVML_CLOCK_SM;
    CLOCK_MEM: u32 = 2 => NVML_CLOCK_MEM;
    SENSOR_DIE: u32 = 0 => NVML_TEMPERATURE_GPU;
    PSTATE_SLOWEST: u32 = 15 => NVML_PSTATE_15;
    ECC_CORRECTED: u32 = 0 => NVML_MEMORY_ERROR_TYPE_CORRECTED;
    ECC_UNCORRECTED: u32 = 1 => NVML_MEMORY_ERROR_TYPE_UNCORRECTED;
    ECC_VOLATILE: u32 = 0 => NVML_VOLATILE_ECC;
    FIELD_MEMORY_TEMPERATURE: u32 = 82 => NVML_FI_DEV_MEMORY_TEMP;
    FIELD_POWER_INSTANT: u32 = 186 => NVML_FI_DEV_POWER_INSTANT;
    SCOPE_GPU: u32 = 0 => NVML_POWER_SCOPE_GPU;
    SCOPE_MODULE: u32 = 1 => NVML_POWER_SCOPE_MODULE;
    MIG_ENABLED: u32 = 1 => NVML_DEVICE_MIG_ENABLE;
    EVENT_XID: u64 = 0x8 => nvmlEventTypeXidCriticalError;
    EVENT_MIG_CHANGE: u64 = 0x100 => nvmlEventMigConfigChange;

    GPM_SUPPORT_VERSION: u32 = 1 => NVML_GPM_SUPPORT_VERSION;
    GPM_METRICS_VERSION: u32 = 1 => NVML_GPM_METRICS_GET_VERSION;
    GPM_SM_ACTIVITY: u32 = 2 => NVML_GPM_METRIC_SM_UTIL;
    GPM_SM_OCCUPANCY: u32 = 3 => NVML_GPM_METRIC_SM_OCCUPANCY;
    GPM_TENSOR_ACTIVITY: u32 = 5 => NVML_GPM_METRIC_ANY_TENSOR_UTIL;
    GPM_DRAM_ACTIVITY: u32 = 10 => NVML_GPM_METRIC_DRAM_BW_UTIL;
    GPM_PCIE_TX: u32 = 20 => NVML_GPM_METRIC_PCIE_TX_PER_SEC;
    GPM_PCIE_RX: u32 = 21 => NVML_GPM_METRIC_PCIE_RX_PER_SEC;
    GPM_NVLINK_RX: u32 = 60 => NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC;
    GPM_NVLINK_TX: u32 = 61 => NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC;
}

/// The array in [`GpmMetrics`] has grown from 98 entries to 333 under one version number, so ours has room to spare.
const GPM_METRICS_ROOM: usize = 512;

structs! {
    PciInfo => nvmlPciInfo_t {
        bus_id_legacy: [c_char; 16], domain: u32, bus: u32, device: u32, pci_device_id: u32, pci_sub_system_id: u32,
        bus_id: [c_char; 32],
    }
    /// Its `used` includes the driver's reserve.
    MemoryV1 => nvmlMemory_t { total: u64, free: u64, used: u64, }
    MemoryV2 => nvmlMemory_v2_t { version: u32, total: u64, reserved: u64, free: u64, used: u64, }
    Utilization => nvmlUtilization_t { gpu: u32, memory: u32, }
    Temperature => nvmlTemperature_t { version: u32, sensor_type: u32, temperature: i32, }
    BufferedSample => nvmlSample_t { time_stamp: u64, sample_value: Value, }
    FieldValue => nvmlFieldValue_t {
        field_id: u32, scope_id: u32, timestamp: i64, latency_usec: i64, value_type: u32, nvml_return: Code,
        value: Value,
    }
    ProcessV1 => nvmlProcessInfo_v1_t { pid: u32, used_gpu_memory: u64, }
    ProcessV2 => nvmlProcessInfo_v2_t {
        pid: u32, used_gpu_memory: u64, gpu_instance_id: u32, compute_instance_id: u32,
    }
    ProcessSample => nvmlProcessUtilizationSample_t {
        pid: u32, time_stamp: u64, sm_util: u32, mem_util: u32, enc_util: u32, dec_util: u32,
    }
    ProcessSampleV2 => nvmlProcessUtilizationInfo_v1_t {
        time_stamp: u64, pid: u32, sm_util: u32, mem_util: u32, enc_util: u32, dec_util: u32, jpg_util: u32,
        ofa_util: u32,
    }
    ProcessesUtilization => nvmlProcessesUtilizationInfo_t {
        version: u32, process_samples_count: u32, last_seen_time_stamp: u64, proc_util_array: *mut ProcessSampleV2,
    }
    EventData => nvmlEventData_t {
        device: Handle, event_type: u64, event_data: u64, gpu_instance_id: u32, compute_instance_id: u32,
    }
    GpmSupport => nvmlGpmSupport_t { version: u32, is_supported_device: u32, }
    GpmMetric => nvmlGpmMetric_t { metric_id: u32, nvml_return: Code, value: f64, metric_info: [usize; 3], }
    GpmMetrics => nvmlGpmMetricsGet_t {
        version: u32, num_metrics: u32, sample1: GpmSample, sample2: GpmSample,
        metrics: [GpmMetric; GPM_METRICS_ROOM],
    }
}
