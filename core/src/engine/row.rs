//! Samples that come together.

use crate::{Observation, Process};

/// Values of one GPU, or of one process on it, at one time. A `Row` of `gpulse-parsers` converts into this.
///
/// Start from `default`. Text that is not known is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Observations<'a> {
    /// The GPU's index.
    pub index: Option<u16>,
    /// The GPU's model.
    pub name: &'a str,
    /// The GPU's UUID.
    pub uuid: &'a str,
    /// The GPU's PCI address.
    pub bus_id: &'a str,
    /// The process that the values are of, if they are not the GPU's.
    pub process: Option<Process<'a>>,
    /// The values.
    pub values: &'a [Observation],
}
