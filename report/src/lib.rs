//! From any input's bytes to a summary, findings and exports.

#![forbid(unsafe_code)]

pub mod input;
pub mod phases;
