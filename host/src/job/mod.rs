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

pub(crate) use attribution::Attribution;
pub use attribution::ThisJob;
#[cfg(feature = "cli")]
pub(crate) use {
    attached::AttachedJob,
    attribution::quoted,
    child::{Child, ChildFilter, Launcher},
    signal_probe::run_probe_if_asked,
    tree::Tree,
};
