//! What there is to sample.

use gpulse_core::{Absence, Gpu, Metric};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind};

/// The GPUs that are being sampled, and how they are reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inventory {
    /// The sources in use, joined by `+`: `nvml`, `smi`, `amd`. For a replay, the source that it was recorded from.
    pub source: String,
    /// The driver's version; empty if unknown.
    pub driver: String,
    /// Whether this describes a replay, and so no live GPU.
    pub is_replay: bool,
    /// Each GPU, followed by its partitions.
    pub gpus: Vec<GpuInfo>,
    /// Why a better source is not in use, if there is one.
    pub fallback: Option<Error>,
}

impl Inventory {
    /// Whether the GPU with this index has the metric.
    pub fn check(&self, gpu: u16, metric: Metric) -> Result<(), Error> {
        let info = self.gpus.iter().find(|info| info.index == gpu).ok_or_else(|| no_such_gpu(gpu))?;
        info.support(metric).map_err(|reason| no_such_metric(gpu, metric, reason))
    }
}

pub(crate) fn no_such_gpu(gpu: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidRequest, format!("there is no GPU {gpu}"), "`gpulse list` shows the GPUs")
}

pub(crate) fn no_such_metric(gpu: u16, metric: Metric, reason: Absence) -> Error {
    let cause = format!("GPU {gpu} has no {metric}: {}", reason.name());
    Error::new(ErrorKind::Unsupported, cause, "`gpulse list` shows what each GPU has")
}

/// A GPU or a partition of one. The fields are those of [`Gpu`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The number by which records refer to it.
    pub index: u16,
    /// Its identity across machines; empty if unknown.
    pub uuid: String,
    /// The model; empty if unknown.
    pub name: String,
    /// The PCI address; empty if unknown.
    pub bus_id: String,
    /// For a partition, the index of the whole GPU.
    pub parent: Option<u16>,
    /// For a partition, the driver's number for it.
    pub instance: Option<u32>,
    /// The N of its device node.
    pub minor: Option<u32>,
    #[serde(skip)]
    pub(crate) is_spare: bool,
    /// For each metric, by id, the code of the reason that it is absent.
    absences: Vec<Option<u8>>,
}

impl GpuInfo {
    /// Whether it has the metric, and if not, why.
    pub fn support(&self, metric: Metric) -> Result<(), Absence> {
        match self.absences.get(usize::from(metric.id())) {
            Some(None) => Ok(()),
            absence => Err(absence.and_then(|&code| Absence::from_code(code?)).unwrap_or(Absence::Unsupported)),
        }
    }

    pub(crate) fn set_support(&mut self, mut support: impl FnMut(Metric) -> Result<(), Absence>) {
        self.absences = Metric::table().map(|(metric, _)| support(metric).err().map(Absence::code)).collect();
    }

    pub(crate) fn declaration(&self) -> Gpu<'_> {
        let mut gpu = Gpu::new(self.index);
        gpu.uuid = &self.uuid;
        gpu.name = &self.name;
        gpu.bus_id = &self.bus_id;
        gpu.is_spare = self.is_spare;
        gpu.parent = self.parent;
        gpu.instance = self.instance;
        gpu.minor = self.minor;
        gpu
    }
}

impl From<Gpu<'_>> for GpuInfo {
    fn from(gpu: Gpu<'_>) -> Self {
        let Gpu { index, parent, instance, minor, is_spare, .. } = gpu;
        let [uuid, name, bus_id] = [gpu.uuid, gpu.name, gpu.bus_id].map(String::from);
        Self { index, uuid, name, bus_id, parent, instance, minor, is_spare, absences: Vec::new() }
    }
}
