//! The metric table.

use core::ffi::c_char;

use gpulse_core::{Kind, Metric};

use crate::boundary::{Growable, Out, guard, text};
use crate::status::{GPULSE_NOT_FOUND, gpulse_status};

/// One of the `GPULSE_METRIC_` constants.
pub type gpulse_metric = u16;

/// A level, with a meaningful minimum, mean and maximum.
pub const GPULSE_KIND_GAUGE: u32 = 0;
/// A running total. A decrease means that it was reset.
pub const GPULSE_KIND_COUNTER: u32 = 1;
/// A set of bits.
pub const GPULSE_KIND_FLAGS: u32 = 2;

/// What a metric is. May grow.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct gpulse_metric_info {
    /// As `gpulse --metrics` takes it.
    pub name: [c_char; 48],
    /// The unit's symbol, in UTF-8; empty for a plain number.
    pub unit: [c_char; 16],
    /// How many steps of a raw value make one unit: 1000 for power, whose raw values are milliwatts.
    pub scale: u32,
    /// One of the `GPULSE_KIND_` constants.
    pub kind: u32,
}

impl Growable for gpulse_metric_info {}

/// Describes a metric. Ids run from 0 with no gaps, and `GPULSE_NOT_FOUND` ends the list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_metric_describe(
    metric: gpulse_metric,
    info: *mut gpulse_metric_info,
    info_size: usize,
) -> gpulse_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let out = unsafe { Out::growable(info, info_size) }?;
        let row = Metric::from_id(metric).info().ok_or(GPULSE_NOT_FOUND)?;
        let kind = match row.kind {
            Kind::Counter => GPULSE_KIND_COUNTER,
            Kind::Flags => GPULSE_KIND_FLAGS,
            _ => GPULSE_KIND_GAUGE,
        };
        let scale = row.unit.scale() as u32;
        out.give(gpulse_metric_info { name: to_array(row.name), unit: to_array(row.unit.name()), scale, kind })
    })
}

/// Finds a metric by its name, such as "power".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gpulse_metric_find(name: *const c_char, metric: *mut gpulse_metric) -> gpulse_status {
    guard(|| {
        // SAFETY: the header's rule for pointers.
        let (name, out) = unsafe { (text(name)?, Out::new(metric)?) };
        out.give(Metric::from_name(name).ok_or(GPULSE_NOT_FOUND)?.id())
    })
}

/// As many whole characters as fit before a NUL.
pub(crate) fn to_array<const N: usize>(text: &str) -> [c_char; N] {
    let fits = (0..N).rev().find(|len| text.is_char_boundary(*len)).unwrap_or(0);
    let mut array = [0; N];
    array.iter_mut().zip(text.bytes().take(fits)).for_each(|(to, byte)| *to = byte as c_char);
    array
}
