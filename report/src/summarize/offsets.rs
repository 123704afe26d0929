//! Where the things of one summary go, when they are appended to those of another.

/// How many of each thing come before them. Their positions move up by these.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offsets {
    pub(super) inputs: usize,
    pub(super) devices: usize,
    pub(super) processes: usize,
    pub(super) tasks: usize,
}
