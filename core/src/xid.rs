//! What the NVIDIA driver's common Xid errors mean.

/// A few words on an [Xid](crate::EventKind::Xid), if it is a common one.
///
/// ```
/// use gpulse_core::xid;
///
/// assert_eq!(xid::meaning(79), Some("the GPU has fallen off the bus"));
/// assert!(xid::is_application_fault(31) && !xid::is_application_fault(79));
/// ```
pub const fn meaning(xid: u32) -> Option<&'static str> {
    Some(match xid {
        13 => "a kernel raised an exception, such as an access out of range",
        31 => "a kernel used an illegal memory address",
        32 => "the stream of commands to the GPU was corrupt",
        43 => "the GPU stopped a program after a fault in it",
        45 => "the driver cleaned up after a program was killed, or after an earlier error",
        48 => "a double-bit memory error could not be corrected",
        61 | 62 => "a microcontroller in the GPU has halted",
        63 => "faulty memory will be taken out of use at the next reset",
        64 => "faulty memory could not be taken out of use",
        68 => "the video decoder raised an exception",
        74 => "an NVLink has failed",
        79 => "the GPU has fallen off the bus",
        92 => "single-bit memory errors are frequent",
        94 => "a memory error could not be corrected, and hit one program",
        95 => "a memory error could not be corrected, and hit every program on the GPU",
        109 => "switching from one program to another timed out",
        119 => "the GPU's firmware (GSP) did not answer in time",
        120 => "the GPU's firmware (GSP) has failed",
        154 => "the driver asks for a recovery action, such as a reset",
        _ => return None,
    })
}

/// Whether a program is the usual cause of this Xid, so that it says nothing against the GPU's health.
pub const fn is_application_fault(xid: u32) -> bool {
    matches!(xid, 13 | 31 | 43 | 45 | 68 | 109)
}
