//! What amdgpu writes in its `gpu_metrics` table and in DRM fdinfo. Nothing here allocates.

mod fdinfo;
mod gpu_metrics;

pub use fdinfo::DrmClient;
pub use gpu_metrics::{GpuMetrics, Residency, TableError, Throttling};
