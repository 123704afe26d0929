//! Which machine and which task a stream comes from.

use gpulse_core::Origin;

use crate::Inventory;

/// The machine's name, and the scheduler's names for this task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Provenance {
    pub(crate) host: String,
    /// Empty outside a scheduler.
    pub(crate) job_id: String,
    pub(crate) rank: Option<u32>,
}

/// The scheduler's id for the job that has these environment variables.
pub(crate) fn scheduler_job_id(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"].into_iter().find_map(variable)
}

impl Provenance {
    pub(crate) fn here() -> Self {
        let first_of = |names: &[&str]| names.iter().find_map(|name| std::env::var(name).ok());
        Self {
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            job_id: scheduler_job_id(|name| std::env::var(name).ok()).unwrap_or_default(),
            rank: first_of(&["SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "RANK"]).and_then(|n| n.parse().ok()),
        }
    }

    pub(crate) fn origin<'a>(&'a self, inventory: &'a Inventory) -> Origin<'a> {
        let mut origin = Origin::new(&inventory.source);
        origin.driver = &inventory.driver;
        origin.replay = inventory.is_replay;
        origin.host = &self.host;
        origin.job_id = &self.job_id;
        origin.rank = self.rank;
        origin
    }
}
