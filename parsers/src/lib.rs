//! Parsers for the logs of `nvidia-smi` and other GPU monitors, and for the files of the amdgpu driver.
//!
//! | Module | Job | Needs |
//! | --- | --- | --- |
//! | [`line`](mod@line) | One line or cell of `nvidia-smi`'s output, borrowed | nothing |
//! | [`rows`] | A stream of `pmon`, `dmon` or a query, in pieces of any size, to typed rows | nothing |
//! | [`log`] | A whole log, in pieces of any size, to [records](gpulse_core::Record) | a heap (feature `alloc`) |
//! | [`amd`] | The contents of amdgpu's files | nothing |

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

#[cfg(feature = "alloc")]
extern crate alloc;

pub mod amd;
pub mod line;
#[cfg(feature = "alloc")]
pub mod log;
mod models;
pub mod rows;

pub use models::power_draw_meaning;
