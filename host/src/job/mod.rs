//! The job: its process tree and what that uses, which processes of a stream are its own, and whose each is.

mod attached;
mod attribution;
mod child;
mod owner;
mod series;
mod signal_probe;
mod tree;
mod usage;

pub(crate) use attached::AttachedTree;
pub use attribution::ThisJob;
pub(crate) use attribution::TrackedJob;
pub(crate) use child::{Child, Launcher};
pub(crate) use owner::WithOwners;
pub(crate) use signal_probe::run_probe_if_asked;
pub(crate) use tree::Tree;
pub(crate) use usage::Usage;
