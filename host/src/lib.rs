//! Samples GPUs, with no daemon and no root.

#[cfg(feature = "cli")]
pub mod cli;
pub mod clock;
pub mod marks;
mod procfs;
mod source;
pub mod watch;
