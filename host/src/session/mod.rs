//! What every front end shares: the pipeline that records go through, the way to wait, and the latest values.

mod event_loop;
mod latest;
mod pipeline;
mod spares;
mod staleness;

pub(crate) use event_loop::{DRIVER_TIMEOUT_US, EventLoop};
pub(crate) use latest::{GpuProcess, GpuState, Identity, LatestValues, Values};
pub(crate) use pipeline::SENSOR_LAG;
pub use pipeline::{Finished, Session};
pub(crate) use staleness::is_stale;
