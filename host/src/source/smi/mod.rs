//! NVIDIA GPUs, through `nvidia-smi`.

use super::{Source, Unavailable};

pub(crate) fn open(_wanted: gpulse_core::MetricSet, _period_us: i64) -> Result<Box<dyn Source>, Unavailable> {
    Err(Unavailable { cause: "the smi source is not built yet".into(), remedy: String::new() })
}
