//! The job: its process tree, and which processes of a stream are its own.

#[cfg(feature = "cli")]
mod attached;
mod attribution;
#[cfg(feature = "cli")]
mod child;
#[cfg(feature = "cli")]
mod signal_probe;
#[cfg(feature = "cli")]
mod tree;

pub use attribution::ThisJob;
pub(crate) use attribution::TrackedJob;
#[cfg(feature = "cli")]
pub(crate) use {
    attached::AttachedTree,
    child::{Child, Launcher},
    signal_probe::run_probe_if_asked,
    tree::Tree,
};
