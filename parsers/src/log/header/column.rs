//! One column of a header.

use crate::line::{Field, Heading};

/// One cell of a header.
#[derive(Clone, Copy, Debug)]
pub(in crate::log) struct Column<'a> {
    pub(in crate::log) text: &'a str,
    pub(in crate::log) heading: Heading<'a>,
    /// The GPU that it is of, in a log that has a column for each.
    pub(in crate::log) gpu: Option<u16>,
    pub(in crate::log) is_unit_assumed: bool,
    /// Whether its numbers are left out, as those of a machine's other sensors are.
    pub(in crate::log) is_left_out: bool,
}

impl Column<'_> {
    /// Whether it is spelt as only `nvidia-smi` spells a field, such as `power.draw`.
    pub(super) fn is_smi_field(&self) -> bool {
        self.heading.name.contains('.') && self.heading.is_known()
    }

    /// Keeps its numbers under its own name.
    pub(super) fn demote(&mut self) {
        self.heading.field = Field::Other;
        self.heading.measure = self.heading.measure.filter(|_| !self.is_unit_assumed);
        self.is_unit_assumed = false;
    }

    pub(super) fn leave_out(&mut self) {
        self.heading.field = Field::Label;
        self.is_left_out = true;
    }
}

/// Whether one of them says which GPU a row is of.
pub(super) fn name_gpus(columns: &[Column<'_>]) -> bool {
    let names_gpu = |field| matches!(field, Field::Index | Field::Device | Field::Uuid | Field::BusId | Field::Serial);
    columns.iter().any(|column| names_gpu(column.heading.field))
}
