//! How CUDA and ROCm number a job's GPUs. Choosing what to sample and tying a phase to a GPU both go by this.

use serde::{Deserialize, Serialize};

/// The environment variables by which CUDA and ROCm hide GPUs from a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visibility {
    pub(crate) cuda: Option<String>,
    pub(crate) cuda_order: Option<String>,
    rocr: Option<String>,
    hip: Option<String>,
}

/// A GPU in a list of visible ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry<'a> {
    /// Its number among all of the machine's, in the runtime's own order.
    Index(u16),
    /// Its UUID, or the start of that.
    Uuid(&'a str),
}

impl Visibility {
    /// As this process has them.
    pub fn from_env() -> Self {
        Self::from_lookup(|name| std::env::var(name).ok())
    }

    pub(crate) fn from_lookup(lookup: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            cuda: lookup("CUDA_VISIBLE_DEVICES"),
            cuda_order: lookup("CUDA_DEVICE_ORDER"),
            rocr: lookup("ROCR_VISIBLE_DEVICES"),
            hip: lookup("HIP_VISIBLE_DEVICES"),
        }
    }

    /// The GPUs that CUDA sees, by ordinal; `None` for all.
    pub(crate) fn to_cuda(&self) -> Option<Vec<Entry<'_>>> {
        self.cuda.as_deref().map(entries)
    }

    /// The same for ROCm. HIP's list, or failing that CUDA's, counts within what ROCr's leaves.
    pub(crate) fn to_rocm(&self) -> Option<Vec<Entry<'_>>> {
        let hip = self.hip.as_deref().or(self.cuda.as_deref()).map(entries);
        let Some(rocr) = self.rocr.as_deref().map(entries) else { return hip };
        let Some(hip) = hip else { return Some(rocr) };
        let within_rocr = |entry| match entry {
            Entry::Index(ordinal) => rocr.get(usize::from(ordinal)).copied(),
            Entry::Uuid(_) => Some(entry),
        };
        Some(hip.into_iter().map_while(within_rocr).collect())
    }

    /// Whether a variable that only ROCm reads is set.
    pub(crate) fn names_amd_cards(&self) -> bool {
        self.rocr.is_some() || self.hip.is_some()
    }

    /// Whether any list is set.
    pub(crate) fn is_restricted(&self) -> bool {
        self.cuda.is_some() || self.names_amd_cards()
    }
}

/// As in the runtimes, a bad entry ends the list.
fn entries(list: &str) -> Vec<Entry<'_>> {
    fn entry(text: &str) -> Option<Entry<'_>> {
        let is_uuid = text.starts_with("GPU-") || text.starts_with("MIG-");
        text.parse().ok().map(Entry::Index).or(is_uuid.then_some(Entry::Uuid(text)))
    }
    list.split(',').map(str::trim).map_while(entry).collect()
}
