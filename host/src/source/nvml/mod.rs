//! NVIDIA GPUs, through NVML.

use super::{Source, Unavailable};

pub(crate) fn open() -> Result<Box<dyn Source>, Unavailable> {
    Err(Unavailable { cause: "the nvml source is not built yet".into(), remedy: String::new() })
}
