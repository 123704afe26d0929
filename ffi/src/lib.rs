//! The C ABI of gpulse. It only translates: the work is done in `gpulse` and `gpulse-core`.
//!
//! `ffi/generate-header` makes `include/gpulse.h` from the public items here, so their documentation is written for C.
//! The rules for pointers, threads and growth that all of them share are in `cbindgen.toml`.

#![cfg_attr(not(feature = "std"), no_std)]
#![expect(non_camel_case_types, reason = "the names are C's")]
#![expect(clippy::missing_safety_doc, reason = "the header states one rule for all pointers")]

// The header follows this order.
pub mod status;

pub mod metric;

pub mod value;

pub mod window;

#[cfg(feature = "std")]
pub mod last_error;

#[cfg(feature = "std")]
pub mod hosted;

pub mod engine;

mod boundary;

/// A library with no runtime must have one. Nothing calls it, which the tests check.
#[cfg(not(feature = "std"))]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
