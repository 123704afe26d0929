//! RDC's structs and numbers, which are the same from ROCm 4.5 to 6.2.

use std::ffi::c_void;

/// An `rdc_status_t`.
pub(crate) type Status = u32;

pub(crate) const OK: Status = 0;
pub(crate) const NOT_SUPPORTED: Status = 1;
pub(crate) const SMI_ERROR: Status = 2;
pub(crate) const FAIL_LOAD_MODULE: Status = 3;
pub(crate) const BAD_PARAMETER: Status = 5;
pub(crate) const NOT_FOUND: Status = 6;
pub(crate) const NO_DATA: Status = 13;
pub(crate) const PERM_ERROR: Status = 14;
pub(crate) const UNKNOWN_ERROR: Status = u32::MAX;

/// An `rdc_gpu_field_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GpuField {
    pub(crate) gpu_index: u32,
    pub(crate) field_id: u32,
}

/// An `rdc_gpu_field_value_t`, with the `rdc_field_value` inside it laid out flat.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct GpuValue {
    gpu_index: u32,
    padding: u32,
    field_id: u32,
    status: Status,
    /// RDC's header says microseconds, but its cache and its own modules all use milliseconds.
    unix_ms: u64,
    kind: u32,
    more_padding: u32,
    /// A union of an integer and a string.
    value: [u8; 256],
}

const _: () = assert!(size_of::<GpuValue>() == 288 && std::mem::offset_of!(GpuValue, value) == 32);

/// An `rdc_field_value_f`. It may write to the array.
pub(crate) type Callback = unsafe extern "C" fn(values: *mut GpuValue, count: u32, user_data: *mut c_void) -> Status;

/// What a field holds.
#[derive(Debug)]
pub(crate) enum Content {
    Integer(i64),
    Text(String),
}

impl GpuValue {
    pub(crate) fn new(field: GpuField, unix_ms: u64, content: Result<Content, Status>) -> Self {
        const INTEGER: u32 = 0;
        const STRING: u32 = 2;
        let (status, kind, bytes) = match &content {
            Ok(Content::Integer(number)) => (OK, INTEGER, &number.to_ne_bytes()[..]),
            Ok(Content::Text(text)) => (OK, STRING, text.as_bytes()),
            Err(status) => (*status, INTEGER, &[][..]),
        };
        let mut value = [0; 256];
        value[..255].iter_mut().zip(bytes).for_each(|(to, byte)| *to = *byte);
        let GpuField { gpu_index, field_id } = field;
        Self { gpu_index, padding: 0, field_id, status, unix_ms, kind, more_padding: 0, value }
    }
}
