//! The engine of gpulse: no heap, no clock, no IO and no `unsafe`.
//!
//! Every input becomes one stream of [`Record`]s, and every output is a [`Sink`] that reads only that stream.
//! Time is always an argument, so the same code runs in the CLI, on a microcontroller and in a browser.
//!
//! | Module | Job |
//! | --- | --- |
//! | the root | What can be said: [`Metric`], [`Sample`], [`Mark`], [`Event`] and the other records |
//! | [`schedule`] | When to read what |
//! | [`buffer`] | Fixed-capacity containers that count what they drop |
//! | [`watch`] | Series that are asked for at run time, with their history |
//! | [`stats`] | Accumulators over one series |
//! | [`phase`] | Energy for each named phase of a program |
//! | [`codec`] | Records to and from the frames of a recording |
//! | [`engine`] | All of those joined, for a caller with no operating system |
//! | [`xid`] | What NVIDIA's Xid errors mean |

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

#[macro_use]
mod pinned;

pub mod buffer;
pub mod codec;
pub mod engine;
mod metric;
mod metric_set;
pub mod phase;
mod record;
pub mod schedule;
mod slices;
pub mod stats;
mod tee;
mod time;
pub mod watch;
pub mod xid;

pub use metric::{Kind, Metric, MetricInfo, Unit, throttle};
pub use metric_set::MetricSet;
pub use record::*;
pub use tee::{ByRef, Tee};
pub use time::{MILLISECOND, SECOND, Time};
