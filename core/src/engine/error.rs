//! How an engine refuses.

use crate::phase::MarkError;
use crate::watch::WatchError;

/// Why an engine refused a call. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EngineError {
    /// A watch could not be begun or ended, or a metric is not one of a whole GPU.
    #[error(transparent)]
    Watch(#[from] WatchError),
    /// A part of the [`Memory`](super::Memory) is too small.
    #[error("the engine's memory has no room for this")]
    NoRoom,
    /// No [`Device`](super::Device) has that index, or a row does not say which GPU it is of.
    #[error("no such GPU")]
    NoSuchGpu,
    /// The phase has no name, or is not open.
    #[error("no such phase")]
    NoSuchPhase,
    /// The engine has been finished.
    #[error("the engine has been finished")]
    Finished,
    /// The capacity of an [`OwnedEngine`](super::OwnedEngine) that has this name is too small.
    #[error("the engine's {0} is too small")]
    TooSmall(&'static str),
}

impl From<MarkError> for EngineError {
    fn from(error: MarkError) -> Self {
        match error {
            MarkError::NoRoom => Self::NoRoom,
            MarkError::NotOpen => Self::NoSuchPhase,
            MarkError::Finished => Self::Finished,
        }
    }
}
