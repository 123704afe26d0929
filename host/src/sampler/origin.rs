//! Which machine and which task a stream comes from.

use gpulse_core::Origin;

use crate::{Inventory, Visibility};

/// The inner launcher comes first, since its tasks inherit the outer one's variable: torchrun, MPI, and then Slurm.
const RANKS: [&str; 5] = ["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];

/// The machine's name, and the scheduler's names for this task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Provenance {
    pub(crate) host: String,
    /// Empty outside a scheduler.
    pub(crate) job_id: String,
    pub(crate) rank: Option<u32>,
    /// Whether a scheduler, a container runtime or the user has given this task its GPUs.
    pub(crate) is_allocated: bool,
}

/// The scheduler's id for the job that has these environment variables.
pub(crate) fn scheduler_job_id(variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"].into_iter().find_map(variable)
}

impl Provenance {
    pub(crate) fn here() -> Self {
        let variable = |name: &str| std::env::var(name).ok();
        let job_id = scheduler_job_id(variable);
        let has_own_gpus = variable("NVIDIA_VISIBLE_DEVICES").is_some_and(|list| list != "all");
        Self {
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            rank: RANKS.into_iter().find_map(|name| variable(name)?.parse().ok()),
            is_allocated: job_id.is_some() || has_own_gpus || Visibility::from_env().is_restricted(),
            job_id: job_id.unwrap_or_default(),
        }
    }

    pub(crate) fn origin<'a>(&'a self, inventory: &'a Inventory) -> Origin<'a> {
        let mut origin = Origin::new(&inventory.source);
        origin.driver = &inventory.driver;
        origin.replay = inventory.is_replay;
        origin.host = &self.host;
        origin.job_id = &self.job_id;
        origin.rank = self.rank;
        origin.is_unallocated = !self.is_allocated;
        origin
    }
}
