//! What one sampler is to read.

use gpulse_core::Time;
use serde::{Deserialize, Serialize};

use crate::Config;

/// A configuration, and what a sampler that takes over from another must know.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SamplerConfig {
    pub(crate) config: Config,
    /// When sampling began, in the microseconds of a [`Time`].
    pub(crate) since_us: i64,
    pub(crate) scope: Scope,
    /// How many GPUs the drivers listed before, if they have been asked.
    pub(crate) slots: Option<usize>,
    /// The index and UUID of each GPU that was chosen before. They keep their indices, even if the driver's change.
    pub(crate) chosen: Vec<(u16, String)>,
}

impl SamplerConfig {
    pub(crate) fn new(config: Config, since: Time) -> Self {
        Self { config, since_us: since.as_us(), scope: Scope::AllBut(Vec::new()), slots: None, chosen: Vec::new() }
    }
}

/// The indices of the GPUs that a sampler may touch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Scope {
    AllBut(Vec<u16>),
    Only(u16),
}

impl Scope {
    pub(crate) fn contains(&self, index: u16) -> bool {
        match self {
            Self::AllBut(others) => !others.contains(&index),
            Self::Only(only) => *only == index,
        }
    }

    pub(crate) fn is_everything(&self) -> bool {
        matches!(self, Self::AllBut(others) if others.is_empty())
    }
}
