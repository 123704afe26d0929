//! Whose a process is.

use gpulse_core::Owner;
use serde::Serialize;

use crate::words::non_empty;

/// Whose a process is, and what it runs: an [`Owner`] that holds its own text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProcessOwner {
    /// The user's name, or the number where there is no name.
    pub user: Option<String>,
    /// The user's number.
    pub uid: Option<u32>,
    /// The program, and for an interpreter its script or module: `python3 train.py`.
    pub label: Option<String>,
    /// The scheduler's id for its job.
    pub job_id: Option<String>,
    /// Its container or pod.
    pub container: Option<String>,
}

impl ProcessOwner {
    /// Takes a later declaration of the same process. One that has just ended is declared with no owner, and keeps its own.
    ///
    /// Returns whether it has changed.
    #[doc(hidden)]
    pub fn update(&mut self, owner: Owner<'_>) -> bool {
        let is_new = owner != Owner::UNKNOWN && owner != self.declaration();
        if is_new {
            *self = owner.into();
        }
        is_new
    }

    /// The same, as a stream has it.
    #[doc(hidden)]
    pub fn declaration(&self) -> Owner<'_> {
        let mut owner = Owner::UNKNOWN;
        owner.uid = self.uid;
        owner.user = self.user.as_deref().unwrap_or_default();
        owner.label = self.label.as_deref().unwrap_or_default();
        owner.job_id = self.job_id.as_deref().unwrap_or_default();
        owner.container = self.container.as_deref().unwrap_or_default();
        owner
    }
}

impl From<Owner<'_>> for ProcessOwner {
    fn from(owner: Owner<'_>) -> Self {
        Self {
            user: non_empty(owner.user).or_else(|| owner.uid.map(|uid| uid.to_string())),
            uid: owner.uid,
            label: non_empty(owner.label),
            job_id: non_empty(owner.job_id),
            container: non_empty(owner.container),
        }
    }
}
