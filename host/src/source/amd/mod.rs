//! AMD GPUs, through sysfs.

use super::{Source, Unavailable};

pub(crate) fn open(_sysfs: &std::path::Path) -> Result<Box<dyn Source>, Unavailable> {
    Err(Unavailable { cause: "the amd source is not built yet".into(), remedy: String::new() })
}
