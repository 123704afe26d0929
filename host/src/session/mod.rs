//! What every front end shares: the pipeline that records go through, the way to wait, and the latest values.

#[cfg(feature = "cli")]
mod event_loop;
#[cfg(feature = "cli")]
mod latest;
mod pipeline;
mod staleness;

pub(crate) use pipeline::SENSOR_LAG;
pub use pipeline::{Finished, Session};
pub(crate) use staleness::is_stale;
#[cfg(feature = "cli")]
pub(crate) use {
    event_loop::EventLoop,
    latest::{GpuProcess, GpuState, LatestValues},
};
